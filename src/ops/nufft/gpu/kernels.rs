//! Generates the kernels of gridding, around `shaders/gridding.wgsl`.
//!
//! The *members* are the images that are gridded together. A thread takes a *chunk* of them, at one sample or one cell.

use super::shares::SAMPLES_PER_THREAD;
use crate::ops::kernel_builder::Recipe;
use crate::ops::nufft::window::{MOST_TAPS, Window};
use crate::ops::wgsl::emit;

/// A thread computes a weight once for this many members of the batch, which are usually coils.
const MOST_MEMBERS_PER_THREAD: usize = 8;

/// The recipe of a gridding kernel: all that its WGSL depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct GriddingKernel {
    /// The function of `gridding.wgsl` that a thread runs.
    entry: &'static str,
    /// The length of the grid along each axis.
    grid: [usize; 3],
    /// The width of the window along each axis, in cells.
    taps: [usize; 3],
    /// The number of coefficients in each window's polynomials.
    coefficient_counts: [usize; 3],
    /// The number of members.
    batch: usize,
}

/// Adds partial sums to the grid.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct MergeKernel;

impl GriddingKernel {
    pub fn new(entry: &'static str, windows: &[Window; 3], batch: usize) -> Self {
        Self {
            entry,
            grid: windows.each_ref().map(|window| window.grid_len),
            taps: windows.each_ref().map(|window| window.taps),
            coefficient_counts: windows.each_ref().map(|window| window.polynomials.len()),
            batch,
        }
    }

    /// How many threads share the batch at one sample or cell.
    pub fn chunks(&self) -> usize {
        self.batch.div_ceil(MOST_MEMBERS_PER_THREAD)
    }

    /// Writes `weight0` to `weight2`, which evaluate a tap's polynomial along each axis by Horner's rule.
    fn emit_weights(&self, code: &mut String) {
        let mut first_row = 0;
        for axis in 0..3 {
            let coefficient = |row: usize| format!("load_polynomials({}u + tap)", (first_row + row) * MOST_TAPS);
            let mut horner = if self.grid[axis] > 1 { coefficient(0) } else { "1.0".to_owned() };
            for row in 1..self.coefficient_counts[axis] {
                horner = format!("({horner} * place + {})", coefficient(row));
            }
            emit!(code, "fn weight{axis}(tap: u32, place: f32) -> f32 {{ return {horner}; }}");
            first_row += self.coefficient_counts[axis];
        }
    }

    /// Writes `add_members` and `store_members` without loops, which keeps the sums in registers. The last chunk may
    /// reach past the batch.
    fn emit_members(&self, code: &mut String) {
        let members = self.batch.div_ceil(self.chunks());
        emit!(code, "const MEMBERS = {members}u;\nalias Sums = array<vec2<f32>, MEMBERS>;");

        emit!(code, "fn add_members(sums: Sums, weight: f32, start: u32, first: u32) -> Sums {{\nreturn Sums(");
        for member in 0..members {
            emit!(code, "sums[{member}] + weight * load_input(start + min(first + {member}u, BATCH - 1u)),");
        }
        emit!(code, ");\n}}");

        emit!(code, "fn store_members(sums: Sums, start: u32, first: u32) {{");
        for member in 0..members {
            emit!(code, "if first + {member}u < BATCH {{ store_output(start + first + {member}u, sums[{member}]); }}");
        }
        emit!(code, "}}");
    }
}

impl Recipe for GriddingKernel {
    fn label(&self) -> &'static str {
        "gridding"
    }

    fn wgsl(&self) -> String {
        let mut code = String::new();
        for (name, [x, y, z]) in [("GRID", self.grid), ("TAPS", self.taps)] {
            emit!(code, "const {name} = vec3({x}u, {y}u, {z}u);");
        }
        emit!(code, "const BATCH = {}u;\nconst CHUNKS = {}u;", self.batch, self.chunks());
        emit!(code, "const SAMPLES_PER_THREAD = {SAMPLES_PER_THREAD}u;");
        self.emit_weights(&mut code);
        self.emit_members(&mut code);
        emit!(code, "fn visit(index: u32) {{ {}(index / CHUNKS, index % CHUNKS * MEMBERS); }}", self.entry);
        code + include_str!("../../../../shaders/gridding.wgsl")
    }
}

impl Recipe for MergeKernel {
    fn label(&self) -> &'static str {
        "gridding"
    }

    fn wgsl(&self) -> String {
        include_str!("../../../../shaders/gridding_merge.wgsl").to_owned()
    }
}
