//! Puts together the code of the kernels that sort, merge and search.

use super::{LONGEST_TILE, MANY_ITEMS};
use crate::ops::kernel_builder::Recipe;
use crate::ops::sort::lines::Wanted;
use crate::ops::wgsl::emit;

/// The recipe of a kernel of the sort or the search.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SortKernel {
    pub is_float: bool,
    pub task: Task,
}

/// Which of the kernels is meant.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Task {
    SortTiles {
        items: usize,
        wanted: Wanted,
        is_interleaved: bool,
        /// Whether an earlier launch has moved the elements, so that their indices must be looked up.
        has_moved: bool,
    },
    /// Finds which elements of two runs belong in each tile of their merge.
    Split,
    Merge {
        wanted: Wanted,
    },
    Search,
}

impl Recipe for SortKernel {
    fn label(&self) -> &'static str {
        match self.task {
            Task::SortTiles { .. } => "sort",
            Task::Split => "merge split",
            Task::Merge { .. } => "merge",
            Task::Search => "search",
        }
    }

    fn wgsl(&self) -> String {
        let mut code = format!("const IS_FLOAT = {};\n", self.is_float);
        code += include_str!("../../../../shaders/sort_key.wgsl");
        match self.task {
            Task::SortTiles { items, wanted, is_interleaved, has_moved } => {
                emit!(code, "const IS_INTERLEAVED = {is_interleaved};");
                let index = if has_moved { "load_indices(line * params.len + index)" } else { "index" };
                emit!(code, "fn index_of(line: u32, index: u32) -> u32 {{ return {index}; }}");
                emit_sort_of_own_items(&mut code, items);
                emit_tile_kernel(&mut code, include_str!("../../../../shaders/sort.wgsl"), items, wanted);
            }
            Task::Split => {
                emit!(code, "const TILE = {LONGEST_TILE}u;");
                code += include_str!("../../../../shaders/merge_runs.wgsl");
                code += include_str!("../../../../shaders/merge_split.wgsl");
            }
            Task::Merge { wanted } => {
                if !wanted.has_indices() {
                    emit!(code, "fn load_indices(i: u32) -> u32 {{ return 0u; }}");
                }
                code += include_str!("../../../../shaders/merge_runs.wgsl");
                emit_tile_kernel(&mut code, include_str!("../../../../shaders/merge.wgsl"), MANY_ITEMS, wanted);
            }
            Task::Search => code += include_str!("../../../../shaders/search.wgsl"),
        }
        code
    }
}

/// Writes the odd-even transposition sort of a thread's items. It swaps only neighbours, so it is stable.
fn emit_sort_of_own_items(code: &mut String, items: usize) {
    emit!(code, "fn sort_own_items() {{");
    for round in 0..items {
        for first in (round % 2..items - 1).step_by(2) {
            emit!(code, "order_items({first}u);");
        }
    }
    emit!(code, "}}");
}

/// Writes a `kernel` that works on a tile, after the code that those share. A line with `ITEM_NUMBER` is written for each item.
fn emit_tile_kernel(code: &mut String, kernel: &str, items: usize, wanted: Wanted) {
    emit!(code, "const ITEMS = {items}u;\nconst TILE = ITEMS * WORKGROUP_SIZE;");
    emit!(code, "const HAS_VALUES = {};\nconst HAS_INDICES = {};", wanted.has_values(), wanted.has_indices());
    // Code that never runs must compile too.
    if !wanted.has_values() {
        emit!(code, "fn store_sorted_values(i: u32, value: u32) {{}}");
    }
    if !wanted.has_indices() {
        emit!(code, "fn store_sorted_indices(i: u32, index: u32) {{}}");
    }

    for line in include_str!("../../../../shaders/sort_tile.wgsl").lines().chain(kernel.lines()) {
        let copies = if line.contains("ITEM_NUMBER") && !line.starts_with("//") { items } else { 1 };
        for item in 0..copies {
            emit!(code, "{}", line.replace("ITEM_NUMBER", &format!("{item}u")));
        }
    }
}
