//! Generates the kernel of one pass of an FFT, around the loads and stores of `shaders/fft.wgsl`.

use super::recipe::{Holding, Pass};
use super::stages::Stages;
use super::table::Table;
use super::transform::emit_transform;
use crate::ops::parameters::Parameters;
use crate::ops::wgsl::{COMPLEX, emit};

/// The body of the pass's kernel. Its strides and its counts of lines are added to `parameters`, and its constants to
/// `table`. `holdings` are those of its source and its target.
pub(super) fn generate(pass: &Pass, holdings: [Holding; 2], parameters: &mut Parameters, table: &mut Table) -> String {
    let mut code = COMPLEX.to_owned();
    emit_constants(&mut code, table, pass);
    emit_accessors(&mut code, holdings);
    emit!(code, "fn source_step() -> u32 {{ return {}; }}", parameters.stride(pass.steps[0]));
    emit!(code, "fn target_step() -> u32 {{ return {}; }}", parameters.stride(pass.steps[1]));
    code.push_str(include_str!("../../../../shaders/fft.wgsl"));
    emit_locate(&mut code, pass, parameters);

    // Bluestein's whole convolution is in this one pass.
    let is_round_trip = pass.applies_filter && pass.is_last();
    let stages = Stages { tile: &pass.tile, side_by_side: pass.side_by_side, is_round_trip };
    emit_transform(&mut code, table, &stages);
    code
}

/// Writes the constants that `fft.wgsl` expects, some of which are the starts of sections that it adds to `table`.
fn emit_constants(code: &mut String, table: &mut Table, pass: &Pass) {
    // A twiddle between passes is the product of a fine and a coarse root, so that two short tables do for a long one.
    let fine_count = pass.total.isqrt().next_power_of_two();
    let coarse_count = pass.total.div_ceil(fine_count);
    let is_twiddled = pass.span > 1;
    let has_chirp = pass.is_bluestein() && (pass.is_first() || pass.is_last());
    let numbers = [
        ("LEN", pass.len),
        ("TOTAL", pass.total),
        ("SPAN", pass.span),
        ("TILE_LEN", pass.tile.len),
        ("FINE_COUNT", fine_count),
        ("FINE_ROOTS", if is_twiddled { table.roots(pass.total, 1, fine_count) } else { 0 }),
        ("COARSE_ROOTS", if is_twiddled { table.roots(pass.total, fine_count, coarse_count) } else { 0 }),
        ("CHIRP", if has_chirp { table.chirp(pass.len) } else { 0 }),
        ("FILTER", if pass.applies_filter { table.filter(pass.len, pass.total) } else { 0 }),
    ];
    for (name, value) in numbers {
        emit!(code, "const {name} = {}u;", value as u32);
    }

    let flags = [
        ("IS_FIRST", pass.is_first()),
        ("IS_LAST", pass.is_last()),
        ("IS_CONVOLUTION", pass.is_bluestein()),
        ("FILTERS", pass.applies_filter),
    ];
    for (name, value) in flags {
        emit!(code, "const {name} = {value};");
    }
}

/// Writes `source_at` and `set_target`, which take both arrays for complex ones, and says which of them is a half spectrum.
fn emit_accessors(code: &mut String, [source, target]: [Holding; 2]) {
    let loaded = if source == Holding::RealParts { "vec2(load_source(i), 0.0)" } else { "load_source(i)" };
    let stored = if target == Holding::RealParts { "value.x" } else { "value" };
    emit!(code, "fn source_at(i: u32) -> vec2<f32> {{ return {loaded}; }}");
    emit!(code, "fn set_target(i: u32, value: vec2<f32>) {{ store_target(i, {stored}); }}");
    emit!(code, "const READS_HALF = {};", source == Holding::HalfSpectrum);
    emit!(code, "const WRITES_HALF = {};", target == Holding::HalfSpectrum);
}

/// Writes `locate`, which finds a part of a line in the source and the target from its number.
fn emit_locate(code: &mut String, pass: &Pass, parameters: &mut Parameters) {
    emit!(code, "fn locate(wanted: u32) -> Part {{\nlet index = min(wanted, params.parts - 1u);");
    let offsets = parameters.loops(&pass.parts, 3).emit_offsets(code, "index");
    let fields = format!("params.source_start + {}, params.target_start + {}, {}", offsets[0], offsets[1], offsets[2]);
    emit!(code, "return Part({fields}, wanted == index);\n}}");
}
