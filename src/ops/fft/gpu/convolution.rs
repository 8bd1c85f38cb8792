//! Convolutions on a GPU: a pass for each axis but the last, there and back, and one that does both for the last.
//!
//! The first pass multiplies by the maps as it loads, and the last sums over the coils as it stores.

use super::stages::Stages;
use super::table::Table;
use super::tile::Tile;
use crate::array::{Coverage, RawArray};
use crate::device::{Access, Gpu, GpuBuffer, Kernel, Limits, MOST_ELEMENTS};
use crate::layout::{Loop, loop_count};
use crate::ops::fft::convolution::{INPUT, MAPS, OUTPUT, Problem, WEIGHTS};
use crate::ops::wgsl::{COMPLEX, emit, emit_offsets};
use crate::{Complex32, DType, Device, Result};

/// The place of the temporary array's strides, after the operands'.
const SPECTRA: usize = 4;
/// With fewer lines than this, a pass that goes through the coils in turn has small workgroups, so as to have enough of them.
const MANY_LINES: usize = 8192;
/// They fill a 32-byte memory sector.
const FEWEST_LINES: usize = 4;

pub struct Convolver {
    passes: Vec<Pass>,
    spectra_len: usize,
    scale: f32,
}

struct Pass {
    kernel: Kernel,
    table: GpuBuffer,
    /// Which arrays are its source and its target.
    sides: [usize; 2],
    parts: usize,
    groups: usize,
    coils: usize,
}

impl Convolver {
    /// `None` if a line does not fit a workgroup.
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Option<Self>> {
        // All loops, each with the length that it has in the spectra. The last axis is never stored transformed.
        let last = problem.axes.len() - 1;
        let axes = problem
            .axes
            .iter()
            .enumerate()
            .map(|(axis, (own, padded))| (own.clone(), if axis < last { *padded } else { own.len }));
        let mut loops: Vec<(Loop, usize)> =
            axes.chain(problem.free.iter().chain(&problem.coils).map(|own| (own.clone(), own.len))).collect();
        let mut sequence: Vec<usize> = (0..loops.len()).collect();
        sequence.sort_by_key(|&place| (loops[place].0.strides[INPUT].unsigned_abs()).wrapping_sub(1));
        let mut spectra_len = 1usize;
        for &place in &sequence {
            loops[place].0.strides.push(spectra_len as isize);
            spectra_len = spectra_len.saturating_mul(loops[place].1);
        }
        crate::error::check_limit("the element count of an operation on a GPU", spectra_len as u64, MOST_ELEMENTS)?;
        let steps = (0..last)
            .map(|axis| (axis, [true, false]))
            .chain([(last, [true; 2])])
            .chain((0..last).rev().map(|axis| (axis, [false, true])));
        let passes = steps.map(|(axis, directions)| Pass::new(gpu, problem, &loops, &sequence, axis, directions));
        let points: f64 = problem.axes.iter().map(|(_, padded)| *padded as f64).product();
        let passes = passes.collect::<Result<Option<Vec<_>>>>()?;
        Ok(passes.map(|passes| Self {
            passes,
            spectra_len: if last > 0 { spectra_len } else { 0 },
            scale: points.recip() as f32,
        }))
    }

    pub fn launch(&self, device: &Device, operands: [&RawArray; 4]) -> Result<()> {
        let gpu = device.gpu_for("this plan")?;
        let coverage = |operand: usize| if operand == OUTPUT { operands[OUTPUT].overwrite() } else { Coverage::Keep };
        let buffers = (0..4)
            .map(|operand| operands[operand].mirror.buffer(device, coverage(operand)))
            .collect::<Result<Vec<_>>>()?;
        let spectra = (self.spectra_len > 0)
            .then(|| gpu.allocate((self.spectra_len * size_of::<Complex32>()) as u64))
            .transpose()?;
        let buffer = |array: usize| {
            buffers.get(array).map(|buffer| &**buffer).or(spectra.as_ref()).expect("a pass that uses it has made it")
        };
        let offset = |array: usize| operands.get(array).map_or(0, |operand| operand.layout.offset());
        let prepare = |pass: &Pass| {
            let [source, target] = pass.sides;
            let counts = [pass.parts, offset(source), offset(target), offset(MAPS), offset(WEIGHTS), pass.coils]
                .map(|count| count as u32);
            let bound = [buffer(source), buffer(target), buffer(MAPS), buffer(WEIGHTS), &pass.table];
            pass.kernel.prepare(
                gpu,
                &bound,
                Vec::new(),
                &[&counts[..], &[self.scale.to_bits()]].concat(),
                pass.groups as u64,
            )
        };
        gpu.enqueue(self.passes.iter().map(prepare).collect::<Result<Vec<_>>>()?)?;
        operands[OUTPUT].mirror.buffer_written();
        Ok(())
    }
}

impl Pass {
    fn new(
        gpu: &Gpu,
        problem: &Problem,
        loops: &[(Loop, usize)],
        sequence: &[usize],
        axis: usize,
        [forward, back]: [bool; 2],
    ) -> Result<Option<Self>> {
        let sides =
            [if axis == 0 && forward { INPUT } else { SPECTRA }, if axis == 0 && back { OUTPUT } else { SPECTRA }];
        let own_strides = |own: &Loop| {
            [sides[0], sides[1], MAPS, WEIGHTS].map(|array| own.strides.get(array).copied().unwrap_or(0)).to_vec()
        };
        let own_loop = |place: usize| Loop {
            len: if place < axis { loops[place].1 } else { loops[place].0.len },
            strides: own_strides(&loops[place].0),
        };
        let is_summed = |place: &usize| sides[1] == OUTPUT && *place >= loops.len() - problem.coils.len();
        let parts: Vec<Loop> = sequence
            .iter()
            .filter(|place| **place != axis && !is_summed(place))
            .map(|&place| own_loop(place))
            .collect();
        let coils: Vec<Loop> = sequence.iter().filter(|place| is_summed(place)).map(|&place| own_loop(place)).collect();

        let (Loop { len, strides: steps }, padded) = (own_loop(axis), problem.axes[axis].1);
        let is_closer =
            |inner: &Loop, side: usize| (1..steps[side].unsigned_abs()).contains(&inner.strides[side].unsigned_abs());
        let side_by_side = [0, 1].map(|side| parts.first().is_some_and(|inner| is_closer(inner, side)));
        let Some(mut tile) = Tile::new(padded, side_by_side.contains(&true), gpu.limits()) else { return Ok(None) };
        if !coils.is_empty() && loop_count(&parts) < MANY_LINES && tile.lines > FEWEST_LINES {
            let small = Limits { workgroup_size: (FEWEST_LINES * tile.threads_per_line) as u32, ..*gpu.limits() };
            tile = Tile::new(padded, side_by_side.contains(&true), &small).unwrap_or(tile);
        }

        let (mut code, mut table, set_steps) = (COMPLEX.to_owned(), Table::default(), own_strides(&problem.sets));
        let names = ["SOURCE", "TARGET", "MAPS", "WEIGHTS"];
        for (name, (step, set_step)) in names.into_iter().zip(steps.iter().zip(set_steps)) {
            emit!(code, "const {name}_STEP = {}u;\nconst {name}_SET_STEP = {}u;", *step as u32, set_step as u32);
        }
        emit!(code, "const LEN = {len}u;\nconst PADDED_LEN = {padded}u;\nconst SETS = {}u;", problem.sets.len);
        emit!(code, "const TRANSFORMS_FORWARD = {forward};\nconst TRANSFORMS_BACK = {back};");
        emit!(code, "const READS_IMAGE = {};\nconst WRITES_IMAGE = {};", sides[0] == INPUT, sides[1] == OUTPUT);
        code.push_str(include_str!("../../../../shaders/convolution.wgsl"));
        emit!(code, "fn locate(wanted: u32) -> Part {{\nlet index = min(wanted, params.parts - 1u);");
        let (of_part, of_coil) =
            (emit_offsets(&mut code, &parts, 4, "index"), emit_offsets(&mut code, &coils, 4, "coil"));
        let start = |array: usize| {
            format!("params.{}_offset + {} + {}", names[array].to_lowercase(), of_part[array], of_coil[array])
        };
        emit!(code, "return Part({}, wanted == index);\n}}", [0, 1, 2, 3].map(start).join(", "));
        Stages { tile: &tile, side_by_side, is_round_trip: forward && back }.emit(&mut code, &mut table);

        let operands = [
            ("source", DType::C32),
            ("target", DType::C32),
            ("maps", DType::C32),
            ("weights", DType::F32),
            ("table", DType::C32),
        ];
        let bindings = operands
            .map(|(name, dtype)| dtype.binding(name, if name == "target" { Access::Write } else { Access::Read }));
        let threads = (tile.lines * tile.threads_per_line) as u32;
        let kernel =
            Kernel::new("convolution", bindings.into_iter().collect::<Result<_>>()?, Vec::new(), threads, code);
        let (parts, coils) = (loop_count(&parts), loop_count(&coils));
        Ok(Some(Self {
            kernel,
            table: gpu.table(&table.values)?,
            sides,
            parts,
            groups: parts.div_ceil(tile.lines),
            coils,
        }))
    }
}
