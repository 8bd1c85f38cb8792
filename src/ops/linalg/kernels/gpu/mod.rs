//! Many small factorisations on a GPU, each in one kernel from start to end. `plan` explains teams, slabs, footprints and items.

mod plan;

use std::ops::Range;

use self::plan::Plan;
pub(super) use self::plan::takes;
use super::problem::{Problem, Results, Task, split_matrix};
use crate::array::{Coverage, RawArray};
use crate::device::{Access, Extent, Gpu};
use crate::layout::{Layout, Loop};
use crate::ops::kernel_builder::{KernelBuilder, Prepared, Recipe, WORKGROUP_SIZE};
use crate::ops::parameters::LoopNest;
use crate::ops::wgsl::emit;
use crate::{Order, Result};

/// The most memory for footprints in a storage buffer. Items that need more take turns, in several launches.
const MOST_SCRATCH_BYTES: u64 = 128 << 20;
/// The names of each operand, and of the parameters for its strides between rows and between columns.
const OPERAND_NAMES: [[&str; 3]; 2] =
    [["input", "input_down", "input_across"], ["right", "right_down", "right_across"]];
const RESULT_NAMES: [&str; 3] = ["first", "second", "values"];

const REAL_ARITHMETIC: &str = "
alias Element = f32;
fn times(a: Element, b: Element) -> Element { return a * b; }
fn as_complex(a: Element) -> vec2<f32> { return vec2(a, 0.0); }
fn as_element(a: vec2<f32>) -> Element { return a.x; }
";
const COMPLEX_ARITHMETIC: &str = "
alias Element = vec2<f32>;
fn times(a: Element, b: Element) -> Element { return c_mul(a, b); }
fn as_complex(a: Element) -> vec2<f32> { return a; }
fn as_element(a: vec2<f32>) -> Element { return a; }
";

/// What the extra columns start as, for a task that has right-hand sides and for the others.
const RIGHT_HAND_SIDES: &str = "
fn extra_element(row: u32, column: u32) -> Element {
    let start = params.right_start + batch_offsets(team.matrix).y;
    return load_right(start + row * params.right_down + column * params.right_across);
}
";
const IDENTITY: &str = "fn extra_element(row: u32, column: u32) -> Element { return from_real(f32(row == column)); }\n";

/// The recipe of a kernel.
#[derive(PartialEq, Eq, Hash)]
struct Factorisation {
    task: Task,
    is_complex: bool,
    workgroup_elements: Option<usize>,
    batch: LoopNest,
}

/// Queues the launches that fill the results.
pub(super) fn run(gpu: &Gpu, problem: &Problem, results: &mut Results) -> Result<()> {
    let plan = Plan::new(problem, gpu.limits());
    let items = problem.count * plan.slabs;
    let mut per_launch = items;
    let mut scratch = None;
    if plan.workgroup_elements.is_none() {
        let dtype = problem.matrices.dtype();
        let bytes = MOST_SCRATCH_BYTES.min(gpu.limits().binding_bytes) as usize;
        per_launch = (bytes / (plan.footprint * dtype.size())).clamp(1, items);
        let layout = Layout::packed(&[per_launch, plan.footprint], Order::RowMajor)?;
        scratch = Some(RawArray::zeros(dtype, layout, Some(problem.device.clone()))?);
    }

    let mut launches = None;
    for first in (0..items).step_by(per_launch) {
        let own_items = first..items.min(first + per_launch);
        launches = Some(prepare(gpu, problem, &plan, own_items, results, scratch.as_mut())?.after(launches));
    }

    let mut outputs = own_results(problem.task, results);
    if let (Some(launches), Some((_, output))) = (launches, outputs.next()) {
        launches.write(output)?;
    }
    for (_, output) in outputs {
        output.buffer_written();
    }
    Ok(())
}

/// Which of the three results a task has. They are bound even if they are empty, so that one kernel serves with and without vectors.
fn has_results(task: Task) -> [bool; 3] {
    match task {
        Task::Solve | Task::Invert | Task::Cholesky => [true, false, true],
        Task::Qr => [true, true, false],
        Task::Eigh => [false, true, true],
        Task::Determinant | Task::Svd => [true; 3],
    }
}

/// The results that `task` has, with their names.
fn own_results(task: Task, results: &mut Results) -> impl Iterator<Item = (&'static str, &mut RawArray)> {
    let named = RESULT_NAMES.into_iter().zip([&mut results.first, &mut results.second, &mut results.values]);
    named.zip(has_results(task)).filter_map(|(result, is_own)| is_own.then_some(result))
}

/// The launch for these `items`.
fn prepare<'a>(
    gpu: &'a Gpu,
    problem: &'a Problem,
    plan: &Plan,
    items: Range<usize>,
    results: &mut Results,
    scratch: Option<&mut RawArray>,
) -> Result<Prepared<'a>> {
    let mut kernel = KernelBuilder::new(&problem.device, gpu);
    let mut operands = 0;
    for (array, [name, down, across]) in [problem.matrices].into_iter().chain(problem.right).zip(OPERAND_NAMES) {
        let strides = split_matrix(array.layout().strides()).1;
        kernel.input(name, array)?;
        kernel.parameters.named(down, strides[0] as u32);
        kernel.parameters.named(across, strides[1] as u32);
        operands += 1;
    }
    for (name, output) in own_results(problem.task, results) {
        kernel.writable_array(name, output, Access::Write, Coverage::Replace)?;
    }
    if let Some(scratch) = scratch {
        kernel.writable_array("work", scratch, Access::Write, Coverage::Replace)?;
    }

    let sizes = [
        ("first_item", items.start),
        ("end_item", items.end),
        ("rows", problem.rows),
        ("columns", problem.columns),
        ("extra_columns", problem.extra_columns),
        ("slab", plan.slab),
        ("slabs", plan.slabs),
        ("footprint", plan.footprint),
        ("team", plan.team),
        ("across", plan.across),
    ];
    for (name, value) in sizes {
        kernel.parameters.count(name, value)?;
    }

    // One matrix is given a loop too, so that it has the kernel of a batch.
    let alone = [Loop::unit(operands)];
    let batch = if problem.batch.is_empty() { &alone } else { &problem.batch[..] };
    let recipe = Factorisation {
        task: problem.task,
        is_complex: problem.matrices.dtype().is_complex(),
        workgroup_elements: plan.workgroup_elements,
        batch: kernel.parameters.loops_of_any_strides(batch, operands),
    };
    let groups = items.len().div_ceil(WORKGROUP_SIZE / plan.team);
    kernel.finish(recipe, Extent::new(groups, items.len(), plan.work_per_item))
}

impl Recipe for Factorisation {
    fn label(&self) -> &'static str {
        match self.task {
            Task::Solve | Task::Invert | Task::Determinant | Task::Cholesky => "elimination",
            Task::Qr => "householder",
            Task::Eigh | Task::Svd => "jacobi",
        }
    }

    fn wgsl(&self) -> String {
        let mut code = if self.is_complex { COMPLEX_ARITHMETIC } else { REAL_ARITHMETIC }.to_owned();
        code += include_str!("../../../../../shaders/linalg.wgsl");
        emit!(code, "const IS_HERMITIAN = {};", self.task.is_hermitian());
        emit!(code, "const NEEDS_GAIN = {};", self.task.needs_gain());
        self.emit_memory(&mut code);

        emit!(code, "fn batch_offsets(matrix: u32) -> vec2<u32> {{");
        let offsets = self.batch.emit_offsets(&mut code, "matrix");
        emit!(code, "return vec2({});\n}}", offsets.join(", "));
        code += if self.task == Task::Solve { RIGHT_HAND_SIDES } else { IDENTITY };

        code += match self.task {
            Task::Qr => include_str!("../../../../../shaders/householder.wgsl"),
            Task::Eigh | Task::Svd => include_str!("../../../../../shaders/jacobi.wgsl"),
            _ => include_str!("../../../../../shaders/elimination.wgsl"),
        };
        let method = match self.task {
            Task::Solve | Task::Invert => "solve",
            Task::Determinant => "find_determinant",
            Task::Cholesky => "cholesky",
            Task::Qr => "qr",
            Task::Eigh | Task::Svd => "diagonalise",
        };
        emit!(code, "fn run(group: u32, thread: u32) {{ join_team(group, thread); read_operands(); {method}(); }}");
        code
    }
}

impl Factorisation {
    /// Writes the functions that reach the footprints and the results, and `sync`, after which a team sees what its threads wrote.
    fn emit_memory(&self, code: &mut String) {
        emit!(code, "const IS_IN_STORAGE = {};", self.workgroup_elements.is_none());
        if let Some(elements) = self.workgroup_elements {
            emit!(code, "var<workgroup> work: array<Element, {elements}>;");
            emit!(code, "fn load_work(i: u32) -> Element {{ return work[i]; }}");
            emit!(code, "fn store_work(i: u32, value: Element) {{ work[i] = value; }}");
            emit!(code, "fn sync() {{ workgroupBarrier(); }}");
        } else {
            emit!(code, "fn sync() {{ storageBarrier(); workgroupBarrier(); }}");
        }

        // Tasks share shaders, whose code for a result that this one lacks is never reached, but must compile.
        let elements = RESULT_NAMES.into_iter().zip(["Element", "Element", "f32"]);
        for ((name, element), is_own) in elements.zip(has_results(self.task)) {
            if !is_own {
                emit!(code, "fn store_{name}(i: u32, value: {element}) {{}}");
            }
        }
    }
}
