//! Generates the kernels of a convolution, around `shaders/convolution.wgsl` and `shaders/coil_sum.wgsl`.

use super::recipe::{Direction, Pass};
use crate::device::{Access, Extent, Gpu, WORK_PER_BYTE};
use crate::layout::{Loop, loop_count};
use crate::ops::fft::convolution_problem::INPUT;
use crate::ops::fft::gpu::planned::{Code, PlannedKernel, given_at_launch};
use crate::ops::fft::gpu::stages::Stages;
use crate::ops::fft::gpu::table::Table;
use crate::ops::fft::gpu::transform::emit_transform;
use crate::ops::kernel_builder::WORKGROUP_SIZE;
use crate::ops::parameters::Parameters;
use crate::ops::wgsl::{COMPLEX, FOR_EACH, emit};
use crate::{Complex32, DType, Result};

/// The names of the arrays in WGSL, in the order of a pass's strides.
const ARRAYS: [&str; 4] = ["source", "target", "maps", "weights"];

/// The kernel of `pass`, whose twiddles are added to `table`. A launch gives it the start of each array.
pub(super) fn for_pass(gpu: &Gpu, pass: &Pass, scale: f32, table: &mut Table) -> Result<PlannedKernel> {
    let parts = loop_count(&pass.parts);
    let coils = loop_count(&pass.coils);
    let mut parameters = given_at_launch(&["source_start", "target_start", "maps_start", "weights_start"]);
    parameters.count("parts", parts)?;
    parameters.count("line_groups", pass.line_groups())?;
    parameters.count("coils", coils)?;
    parameters.count("coils_per_group", pass.coils_per_group)?;
    parameters.count("image_len", pass.image_len)?;
    parameters.named("scale", scale.to_bits());
    // The shader uses this to keep its compiler from hoisting values out of the loop over the coils.
    parameters.named("zero", 0);

    let mut body = COMPLEX.to_owned();
    emit_constants(&mut body, pass, &mut parameters);
    body.push_str(include_str!("../../../../../shaders/convolution.wgsl"));
    emit_locate(&mut body, pass, &mut parameters);
    let is_round_trip = pass.direction == Direction::RoundTrip;
    let stages = Stages { tile: &pass.tile, side_by_side: pass.side_by_side, is_round_trip };
    emit_transform(&mut body, table, &stages);
    let entry = if pass.coils.is_empty() { "transform" } else { "sum_over_coils" };
    emit!(body, "fn run(group: u32, thread: u32) {{ {entry}(group, thread); }}");

    let bindings = vec![
        DType::C32.binding("source", Access::Read)?,
        DType::C32.binding("target", Access::Write)?,
        DType::C32.binding("maps", Access::Read)?,
        DType::F32.binding("weights", Access::Read)?,
        DType::C32.binding("table", Access::Read)?,
    ];
    let code = Code { label: "convolution", bindings, threads: pass.tile.threads(), body };
    let extent = Extent::new(pass.line_groups() * pass.coil_groups(), parts * coils, 2 * pass.tile.work_per_line());
    Ok(PlannedKernel::new(gpu, code, parameters, extent))
}

/// Writes the steps and the constants that `convolution.wgsl` expects.
fn emit_constants(code: &mut String, pass: &Pass, parameters: &mut Parameters) {
    for (array, name) in ARRAYS.into_iter().enumerate() {
        emit!(code, "fn {name}_step() -> u32 {{ return {}; }}", parameters.stride(pass.line.strides[array]));
        emit!(code, "fn {name}_set_step() -> u32 {{ return {}; }}", parameters.stride(pass.sets.strides[array]));
    }
    emit!(code, "const LEN = {}u;\nconst PADDED_LEN = {}u;", pass.line.len, pass.tile.len);
    emit!(code, "const SETS = {}u;", pass.sets.len);
    let flags = [
        ("TRANSFORMS_FORWARD", pass.direction.goes_forward()),
        ("TRANSFORMS_BACK", pass.direction.goes_back()),
        ("READS_IMAGE", pass.sides[0] == INPUT),
        ("WRITES_IMAGE", pass.writes_image()),
        ("SUMS_COILS", !pass.coils.is_empty()),
    ];
    for (name, value) in flags {
        emit!(code, "const {name} = {value};");
    }
}

/// Writes `locate`, which finds a line of the current coil in each array from the line's number.
fn emit_locate(code: &mut String, pass: &Pass, parameters: &mut Parameters) {
    emit!(code, "fn locate(wanted: u32) -> Part {{\nlet index = min(wanted, params.parts - 1u);");
    let of_part = parameters.loops(&pass.parts, ARRAYS.len()).emit_offsets(code, "index");
    let of_coil = parameters.loops(&pass.coils, ARRAYS.len()).emit_offsets(code, "coil");
    let start = |array: usize| format!("params.{}_start + {} + {}", ARRAYS[array], of_part[array], of_coil[array]);
    emit!(code, "return Part({}, wanted == index);\n}}", [0, 1, 2, 3].map(start).join(", "));
}

/// The kernel that adds up `count` partial images. A launch gives it the start of the output.
pub(super) fn for_sum(gpu: &Gpu, image: &[Loop], count: usize) -> Result<PlannedKernel> {
    let pixels = loop_count(image);
    let mut parameters = given_at_launch(&["output_start"]);
    parameters.count("count", pixels)?;
    parameters.count("partial_images", count)?;

    let mut body = "fn output_offset(index: u32) -> u32 {\n".to_owned();
    let offsets = parameters.loops(image, 1).emit_offsets(&mut body, "index");
    emit!(body, "return {};\n}}", offsets[0]);
    body.push_str(include_str!("../../../../../shaders/coil_sum.wgsl"));
    body.push_str(FOR_EACH);

    let bindings = vec![DType::C32.binding("partial", Access::Read)?, DType::C32.binding("output", Access::Write)?];
    let code = Code { label: "coil sum", bindings, threads: WORKGROUP_SIZE, body };
    let work_per_pixel = ((count + 1) * size_of::<Complex32>()) as u64 * WORK_PER_BYTE;
    Ok(PlannedKernel::new(gpu, code, parameters, Extent::new(pixels.div_ceil(WORKGROUP_SIZE), pixels, work_per_pixel)))
}
