//! What the eight SIMD lanes hold, and the maps and weights copied into the sequence in which they are used.
//!
//! The lanes hold either up to eight neighbouring images of the batch, or up to eight coils of one image. A *group* is
//! the images that share the lanes, and it takes one *round* for each coil or each eight coils. A *pack* is the copy of
//! the maps, or of the weights, that one or more groups use.

use std::collections::HashMap;

use rayon::prelude::*;

use super::rows::{LANES, Row};
use crate::array::RawRef;
use crate::layout::{Loop, add_offsets, loop_count, offset_at};
use crate::ops::fft::convolution_problem::{Coupled, MAPS, OPERANDS, Problem, TransformedAxis, WEIGHTS};
use crate::ops::pointer::SharedPointer;
use crate::{Complex32, NDArray, Result};

/// The least fraction of the lanes that must be in use for tiles to be faster than whole FFTs.
const LEAST_OCCUPANCY: f64 = 0.3;
/// Lanes of images need no sum across them, so they are chosen if they are at least this well filled, relative to lanes
/// of coils.
const LEAST_RELATIVE_OCCUPANCY: f64 = 0.8;
/// Occupancies are compared in this many steps, so that among similar loops the fastest in memory wins.
const OCCUPANCY_STEPS: f64 = 5.0;
/// The lines that a thread packs at least.
const FEWEST_LINES_PER_TASK: usize = 16;

/// Images that are convolved together: up to eight neighbours, or one whose coils fill the lanes.
pub(super) struct Group {
    /// The offset of its first image in each operand.
    pub offsets: [isize; OPERANDS],
    pub images: usize,
    /// The number of its pack of maps.
    pub maps_pack: usize,
    /// The number of its pack of weights.
    pub weights_pack: usize,
}

pub(super) struct Packing {
    pub groups: Vec<Group>,
    /// The loop of the batch that runs across the lanes. Without one, the coils do.
    pub across: Option<Loop>,
    /// How often a group is transformed: once for each coil, or for each eight.
    pub rounds: usize,
    /// The packed maps, of shape packs × rounds × lines × sets × the first axis × lanes.
    pub maps: NDArray<Complex32>,
    /// The packed weights, of shape packs × lines × the last axis × 1, 16 or a matrix's entries. They are in the FFT's
    /// own order, and have its scale.
    pub weights: NDArray<f32>,
}

/// The fraction of the lanes that `count` images or coils keep busy.
fn occupancy(count: usize) -> f64 {
    count as f64 / count.next_multiple_of(LANES) as f64
}

/// Whether `count` images or coils keep enough of the lanes busy.
pub(super) fn fills_lanes(count: usize) -> bool {
    occupancy(count) >= LEAST_OCCUPANCY
}

/// Whether the lanes should hold neighbouring images rather than coils.
pub(super) fn prefers_neighbours(neighbours: usize, coils: usize) -> bool {
    occupancy(neighbours) >= LEAST_RELATIVE_OCCUPANCY * occupancy(coils)
}

/// Takes the loop that should run across the lanes out of `batch`, unless the coils fit the lanes better.
fn take_loop_across_lanes(batch: &mut Vec<Loop>, coils: usize) -> Option<Loop> {
    let best = (0..batch.len()).rev().max_by_key(|&place| (occupancy(batch[place].len) * OCCUPANCY_STEPS) as usize)?;
    if prefers_neighbours(batch[best].len, coils) { Some(batch.remove(best)) } else { None }
}

/// The part of the maps or of the weights that a pack is copied from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PackOrigin {
    offset: isize,
    /// How many lanes it fills, if the lanes are images.
    filled_lanes: usize,
}

/// The distinct packs of one operand, numbered in the order of their first use.
#[derive(Default)]
struct Packs {
    origins: Vec<PackOrigin>,
    numbers: HashMap<PackOrigin, usize>,
}

impl Packs {
    /// The number of the pack for `images` whose constants start at `offset` and are `lane_stride` apart.
    fn number(&mut self, offset: isize, lane_stride: isize, images: usize) -> usize {
        // Constants that all images share fill every lane, so that a last, smaller group needs no pack of its own.
        let origin = PackOrigin { offset, filled_lanes: if lane_stride == 0 { LANES } else { images } };
        *self.numbers.entry(origin).or_insert_with(|| {
            self.origins.push(origin);
            self.origins.len() - 1
        })
    }
}

impl Packing {
    /// Forms the groups and packs their constants, or gives `None` if most of the lanes would idle.
    pub fn new(problem: &Problem, maps: &RawRef, weights: &RawRef) -> Result<Option<Self>> {
        let coils = loop_count(&problem.coils);
        let mut outer = problem.batch.clone();
        let across = take_loop_across_lanes(&mut outer, coils);
        if !fills_lanes(across.as_ref().map_or(coils, |across| across.len)) {
            return Ok(None);
        }

        let lanes = across.clone().unwrap_or(Loop::unit(OPERANDS));
        // One matrix serves all the lanes.
        if problem.coupled.is_some() && lanes.strides[WEIGHTS] != 0 {
            return Ok(None);
        }

        let mut groups = Vec::new();
        let mut maps_packs = Packs::default();
        let mut weights_packs = Packs::default();
        for first in (0..lanes.len).step_by(LANES) {
            let images = LANES.min(lanes.len - first);
            for index in 0..loop_count(&outer) {
                let mut offsets = std::array::from_fn(|operand| first as isize * lanes.strides[operand]);
                add_offsets(&outer, index, &mut offsets);
                let maps_pack = maps_packs.number(offsets[MAPS], lanes.strides[MAPS], images);
                let weights_pack = weights_packs.number(offsets[WEIGHTS], lanes.strides[WEIGHTS], images);
                groups.push(Group { offsets, images, maps_pack, weights_pack });
            }
        }

        let rounds = if across.is_some() { coils } else { coils.div_ceil(LANES) };
        let maps = pack_maps(problem, across.as_ref(), rounds, &maps_packs.origins, maps)?;
        let weights = pack_weights(problem, lanes.strides[WEIGHTS], &weights_packs.origins, weights)?;
        Ok(Some(Self { groups, across, rounds, maps, weights }))
    }
}

/// Copies the maps into the layout of [`Packing::maps`]. Lanes without an image or a coil stay 0.
fn pack_maps(
    problem: &Problem,
    across: Option<&Loop>,
    rounds: usize,
    packs: &[PackOrigin],
    maps: &RawRef,
) -> Result<NDArray<Complex32>> {
    let maps = SharedPointer::<Complex32>::to_read(maps)?;
    let first_axis = &problem.axes[0].along;
    let sets = &problem.sets;
    let lines = problem.lines_along_first_axis();
    let line_count = loop_count(&lines);

    let mut packed = NDArray::zeros([packs.len(), rounds, line_count, sets.len, first_axis.len, LANES])?;
    let rows: &mut [Row] = packed.host_mut()?.storage().as_chunks_mut().0;
    rows.par_chunks_mut(first_axis.len).with_min_len(FEWEST_LINES_PER_TASK).enumerate().for_each(|(number, rows)| {
        let set = number % sets.len;
        let line = number / sets.len % line_count;
        let round = number / sets.len / line_count % rounds;
        let pack = packs[number / sets.len / line_count / rounds];

        let lane_offsets = lane_offsets_in_maps(problem, across, round, pack.filled_lanes);
        let start = maps.offset(pack.offset + set as isize * sets.strides[MAPS] + offset_at(&lines, MAPS, line));
        for (position, row) in rows.iter_mut().enumerate() {
            for (slot, lane_offset) in row.iter_mut().zip(&lane_offsets) {
                // SAFETY: the loops are those of the maps.
                *slot = unsafe { *start.offset(position as isize * first_axis.strides[MAPS] + lane_offset).get() };
            }
        }
    });
    Ok(packed)
}

/// The offset in the maps of each lane that is in use in `round`.
fn lane_offsets_in_maps(problem: &Problem, across: Option<&Loop>, round: usize, filled_lanes: usize) -> Vec<isize> {
    let coil_offset = |coil: usize| offset_at(&problem.coils, MAPS, coil);
    match across {
        Some(across) => {
            (0..filled_lanes as isize).map(|lane| coil_offset(round) + lane * across.strides[MAPS]).collect()
        }
        None => (round * LANES..loop_count(&problem.coils).min((round + 1) * LANES)).map(coil_offset).collect(),
    }
}

/// Copies the weights into the layout of [`Packing::weights`]. `lane_stride` is 0 if all lanes have the same ones.
fn pack_weights(problem: &Problem, lane_stride: isize, packs: &[PackOrigin], weights: &RawRef) -> Result<NDArray<f32>> {
    let weights = SharedPointer::<f32>::to_read(weights)?;
    let (last_axis, earlier_axes) = problem.axes.split_last().expect("there is an axis");
    let len = last_axis.padded_len;
    let line_count: usize = earlier_axes.iter().map(|axis| axis.padded_len).product();
    let offsets_in_row: Vec<isize> = match &problem.coupled {
        Some(Coupled { coupling, along }) => {
            (0..coupling.entries() as isize).map(|entry| entry * along.strides[WEIGHTS]).collect()
        }
        None if lane_stride == 0 => vec![0],
        None => (0..2 * LANES as isize).map(|part| part / 2 * lane_stride).collect(),
    };
    let row_width = offsets_in_row.len();
    let scale = ((line_count * len) as f64).recip() as f32;

    let mut packed = NDArray::zeros([packs.len(), line_count, len, row_width])?;
    let lines = packed.host_mut()?.storage().par_chunks_mut(len * row_width);
    lines.with_min_len(FEWEST_LINES_PER_TASK).enumerate().for_each(|(number, line)| {
        let pack = packs[number / line_count];
        let filled_width = if lane_stride == 0 { row_width } else { 2 * pack.filled_lanes };
        let mut line_offset = pack.offset;
        let mut rest = number % line_count;
        for axis in earlier_axes {
            line_offset += offset_in_weights(axis, rest % axis.padded_len);
            rest /= axis.padded_len;
        }

        for (frequency, row) in line.chunks_exact_mut(row_width).enumerate() {
            let start = weights.offset(line_offset + offset_in_weights(last_axis, frequency));
            for (slot, &offset) in row.iter_mut().zip(&offsets_in_row[..filled_width]) {
                // SAFETY: the loops are those of the weights.
                *slot = scale * unsafe { *start.offset(offset).get() };
            }
        }
    });
    Ok(packed)
}

/// The offset of `frequency` along `axis` of the weights, which have frequency 0 in the middle.
#[inline]
fn offset_in_weights(axis: &TransformedAxis, frequency: usize) -> isize {
    ((frequency + axis.padded_len / 2) % axis.padded_len) as isize * axis.along.strides[WEIGHTS]
}
