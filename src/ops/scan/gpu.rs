//! Scans on a GPU: one dispatch if each workgroup can take whole lines, and otherwise three, or five for the very longest.
//!
//! `shaders/scan_lanes.wgsl` explains lanes, and `shaders/scan.wgsl` tiles. A running total is called a *partial*. It has the element's type, except in products
//! of floats, where it also has an exponent of its own.

use super::lines::{INPUT, Lines, OUTPUT, Operation};
use crate::array::{Coverage, RawArray, RawRef};
use crate::device::{Access, Binding, Extent, Field, Gpu, WORK_PER_BYTE};
use crate::layout::Layout;
use crate::ops::kernel_builder::{KernelBuilder, Recipe, WORKGROUP_SIZE};
use crate::ops::parameters::LoopNest;
use crate::ops::wgsl::emit;
use crate::{DType, Device, Order, Result};

/// This many interleaved lines fill a memory transaction.
const INTERLEAVED_LINES: usize = 32;
/// A workgroup takes tiles one after another, so more would let rounding errors grow.
const MOST_TILES_PER_PART: usize = 32;
/// So few tiles take less time in sequence than two more dispatches would.
const FEW_TILES: usize = 4;
/// With this many workgroups of whole lines, cutting the lines would gain less than reading them twice costs.
const ENOUGH_GROUPS: usize = 256;
/// Lines that are cut are shared among about this many workgroups, which keeps a large card busy.
const WANTED_GROUPS: usize = 2048;

/// Queues the launches that write the scan of `input` to `output`. The rest of the output's storage is lost.
pub(super) fn scan(
    device: &Device,
    gpu: &Gpu,
    operation: Operation,
    lines: &Lines,
    input: &RawRef,
    output: &mut RawRef,
) -> Result<()> {
    // A type that the GPU lacks is refused before anything is uploaded.
    input.dtype().wgsl()?;
    let arithmetic = Arithmetic { operation, dtype: input.dtype(), elements_are_partials: false };
    Scan::new(device, gpu, arithmetic, lines).run(input, output)
}

/// What is combined, and how.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Arithmetic {
    operation: Operation,
    /// The type of the caller's array.
    dtype: DType,
    /// Whether the input and the output are partials with exponents, in place of that type.
    elements_are_partials: bool,
}

impl Arithmetic {
    fn has_exponents(self) -> bool {
        self.operation == Operation::Product && !self.dtype.is_integer()
    }

    /// A type of the size of a partial, for arrays that hold them.
    fn partial_storage(self) -> DType {
        match self.dtype {
            DType::F32 if self.has_exponents() => DType::C32,
            DType::C32 if self.has_exponents() => DType::C64,
            dtype => dtype,
        }
    }

    /// The elements of a tile that each thread has. An odd number spreads the threads over the banks of workgroup memory.
    fn items(self) -> usize {
        let element = if self.elements_are_partials { self.partial_storage() } else { self.dtype };
        match element.size() {
            4 => 9,
            8 => 5,
            _ => 3,
        }
    }

    /// The WGSL that the shaders expect of the arithmetic.
    fn wgsl(self) -> String {
        let number = self.dtype.wgsl().expect("the type has been checked");
        let mut code = format!("alias Number = {number};\nconst ITEMS = {}u;\n", self.items());
        if self.has_exponents() {
            let is_complex = self.dtype.is_complex();
            let product = if is_complex { "c_mul(a, b)" } else { "a * b" };
            emit!(code, "const ONE = {};", if is_complex { "vec2(1f, 0f)" } else { "1f" });
            emit!(code, "fn multiply(a: Number, b: Number) -> Number {{ return {product}; }}");
            code += include_str!("../../../shaders/scan_product.wgsl");
        } else {
            let (neutral, operator) = match self.operation {
                Operation::Sum if self.dtype.is_integer() => ("0", '+'),
                Operation::Sum => ("-0f", '+'),
                Operation::Product => ("1", '*'),
            };
            emit!(code, "alias Partial = Number;\nconst NEUTRAL = Number({neutral});");
            emit!(code, "fn combine(a: Partial, b: Partial) -> Partial {{ return a {operator} b; }}");
        }

        let (element, to_partial, to_element) = if self.has_exponents() && !self.elements_are_partials {
            ("Number", "normalised(x, 0.0)", "rounded(x)")
        } else {
            ("Partial", "x", "x")
        };
        emit!(code, "alias Element = {element};");
        emit!(code, "fn to_partial(x: Element) -> Partial {{ return {to_partial}; }}");
        emit!(code, "fn to_element(x: Partial) -> Element {{ return {to_element}; }}");
        code
    }
}

/// One scan, and how it is shared among workgroups.
struct Scan<'a> {
    device: &'a Device,
    gpu: &'a Gpu,
    arithmetic: Arithmetic,
    lines: &'a Lines,
    /// The threads that share a line.
    lanes: usize,
    /// The workgroups that it takes to cover one part of every line.
    groups_per_part: usize,
    /// The elements in each part of a line but the last: some whole tiles.
    part_len: usize,
    parts: usize,
}

impl<'a> Scan<'a> {
    fn new(device: &'a Device, gpu: &'a Gpu, arithmetic: Arithmetic, lines: &'a Lines) -> Self {
        let len = lines.along.len;
        let side_by_side = if lines.are_interleaved() { lines.across[0].len.min(INTERLEAVED_LINES) } else { 1 };
        let lanes = len.div_ceil(arithmetic.items()).min(WORKGROUP_SIZE / side_by_side);
        let groups_per_part = lines.count().div_ceil(WORKGROUP_SIZE / lanes);

        let tile_len = lanes * arithmetic.items();
        let tiles = len.div_ceil(tile_len);
        let is_whole = tiles <= FEW_TILES || groups_per_part >= ENOUGH_GROUPS;
        let wanted_tiles = if is_whole { tiles } else { tiles * groups_per_part / WANTED_GROUPS };
        let part_len = wanted_tiles.clamp(1, MOST_TILES_PER_PART) * tile_len;
        Self { device, gpu, arithmetic, lines, lanes, groups_per_part, part_len, parts: len.div_ceil(part_len) }
    }

    fn run(&self, input: &RawRef, output: &mut RawRef) -> Result<()> {
        let carries = if self.parts > 1 { Some(self.carries(input)?) } else { None };

        let mut kernel = self.start_kernel(input)?;
        if let Some(carries) = &carries {
            kernel.bind(binding("carries", "Partial", carries, Access::Read), carries.mirror().buffer(self.device)?);
        }
        let task = Task::Scan { has_carries: carries.is_some() };
        self.launch(kernel, task, output)
    }

    /// The total of each line up to the end of each part but the last, as `[line, part]`.
    fn carries(&self, input: &RawRef) -> Result<RawArray> {
        let layout = Layout::packed(&[self.lines.count(), self.parts - 1], Order::RowMajor)?;
        let mut totals = RawArray::zeros(self.arithmetic.partial_storage(), layout.clone(), None)?;
        self.launch(self.start_kernel(input)?, Task::Totals, &mut totals)?;

        let mut carries = RawArray::zeros(totals.dtype(), layout, None)?;
        let arithmetic = Arithmetic { elements_are_partials: self.arithmetic.has_exponents(), ..self.arithmetic };
        let lines = Lines::packed(self.lines.count(), self.parts - 1);
        Scan::new(self.device, self.gpu, arithmetic, &lines).run(&totals, &mut carries)?;
        Ok(carries)
    }

    /// Starts a kernel with the input and the parameters that both tasks have.
    fn start_kernel(&self, input: &RawRef) -> Result<KernelBuilder<'a>> {
        let mut kernel = KernelBuilder::new(self.device, self.gpu);
        let parameters = &mut kernel.parameters;
        parameters.count("len", self.lines.along.len)?;
        parameters.count("lines", self.lines.count())?;
        parameters.count("lanes", self.lanes)?;
        parameters.count("groups_per_part", self.groups_per_part)?;
        parameters.count("part_len", self.part_len)?;
        parameters.count("parts", self.parts)?;
        parameters.named("input_step", self.lines.along.strides[INPUT] as u32);
        parameters.named("output_step", self.lines.along.strides[OUTPUT] as u32);
        parameters.push(Field::StartOf("input"), input.layout().offset() as u32);
        kernel.bind(binding("input", "Element", input, Access::Read), input.mirror().buffer(self.device)?);
        Ok(kernel)
    }

    /// Finishes the `kernel` of a `task` that writes `output`, and queues it.
    fn launch(&self, mut kernel: KernelBuilder, task: Task, output: &mut RawRef) -> Result<()> {
        let (element, parts) = match task {
            Task::Totals => ("Partial", self.parts - 1),
            Task::Scan { .. } => ("Element", self.parts),
        };
        let buffer = output.buffer_for_writing(self.device, Coverage::Replace)?;
        kernel.bind(binding("output", element, output, Access::Write), buffer);
        kernel.parameters.push(Field::StartOf("output"), output.layout().offset() as u32);

        let loops = kernel.parameters.loops(&self.lines.across, 2);
        let recipe =
            ScanRecipe { arithmetic: self.arithmetic, task, is_interleaved: self.lines.are_interleaved(), loops };
        let work_per_element = 4 * output.dtype().size() as u64 * WORK_PER_BYTE;
        let extent =
            Extent::new(self.groups_per_part * parts, self.lines.count() * self.lines.along.len, work_per_element);
        kernel.finish(recipe, extent)?.write(output)
    }
}

/// An operand whose elements have the size of those of `array`, and the type that the shader calls `element`.
fn binding(name: &'static str, element: &'static str, array: &RawRef, access: Access) -> Binding {
    Binding { name: name.into(), element, element_bytes: array.dtype().size() as u64, access }
}

/// What a launch writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Task {
    /// The total of each part but the last.
    Totals,
    /// The results.
    Scan { has_carries: bool },
}

#[derive(PartialEq, Eq, Hash)]
struct ScanRecipe {
    arithmetic: Arithmetic,
    task: Task,
    is_interleaved: bool,
    /// The loops over the lines.
    loops: LoopNest,
}

impl Recipe for ScanRecipe {
    fn label(&self) -> &'static str {
        "scan"
    }

    fn wgsl(&self) -> String {
        let mut code = self.arithmetic.wgsl();
        emit!(code, "const IS_INTERLEAVED = {};", self.is_interleaved);

        emit!(code, "fn line_starts(line: u32) -> vec2<u32> {{");
        let offsets = self.loops.emit_offsets(&mut code, "line");
        emit!(
            code,
            "return vec2(params.input_start + {}, params.output_start + {});\n}}",
            offsets[INPUT],
            offsets[OUTPUT]
        );

        code += include_str!("../../../shaders/scan_lanes.wgsl");
        match self.task {
            Task::Totals => code += include_str!("../../../shaders/scan_totals.wgsl"),
            Task::Scan { has_carries } => {
                let lookup = "if part > 0u { return load_carries(line * (params.parts - 1u) + part - 1u); }";
                let lookup = if has_carries { lookup } else { "" };
                emit!(code, "fn carry_into(line: u32, part: u32) -> Partial {{ {lookup} return NEUTRAL; }}");
                code += include_str!("../../../shaders/scan.wgsl");
            }
        }
        code
    }
}
