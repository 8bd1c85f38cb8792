//! Which eight problems share the lanes, and the maps and weights laid out in the sequence that they are used.

use std::collections::HashMap;

use rayon::prelude::*;

use super::rows::{LANES, Row};
use crate::array::RawRef;
use crate::layout::{Loop, add_offsets, loop_count, offset_at};
use crate::ops::fft::convolution::{MAPS, Problem, WEIGHTS};
use crate::ops::pointer::SharedPointer;
use crate::{Complex32, NDArray, Result};

/// Images that are convolved together: up to eight neighbours, or one whose coils fill the lanes.
pub(super) struct Group {
    /// Of the first, in each operand.
    pub offsets: [isize; 4],
    pub images: usize,
    /// Which of the packed maps and weights are its own.
    pub packs: [usize; 2],
}

pub(super) struct Packing {
    pub groups: Vec<Group>,
    /// The free loop that runs across the lanes. Without one, the coils do.
    pub across: Option<Loop>,
    /// How often a group is transformed: once for each coil, or for each eight.
    pub rounds: usize,
    /// Packs × rounds × lines × sets × the first axis × lanes.
    pub maps: NDArray<Complex32>,
    /// Packs × lines × the last axis × 1 or 16, in the FFT's own order and with its scale.
    pub weights: NDArray<f32>,
}

/// The share of the lanes that `count` problems keep busy.
fn busy(count: usize) -> f64 {
    count as f64 / count.next_multiple_of(LANES) as f64
}

pub(super) fn fills_lanes(count: usize) -> bool {
    busy(count) >= 0.3
}

/// Lanes of neighbours need no sum across them, so those win unless the coils fit clearly better.
pub(super) fn prefers_neighbours(neighbours: usize, coils: usize) -> bool {
    busy(neighbours) >= 0.8 * busy(coils)
}

impl Packing {
    /// `None` if most of the lanes would idle.
    pub fn new(problem: &Problem, maps: &RawRef, weights: &RawRef) -> Result<Option<Self>> {
        let (coils, mut outer) = (loop_count(&problem.coils), problem.free.clone());
        let best = (0..outer.len()).rev().max_by_key(|&place| (busy(outer[place].len) * 5.0) as usize);
        let across = best.filter(|&place| prefers_neighbours(outer[place].len, coils)).map(|place| outer.remove(place));
        if !fills_lanes(across.as_ref().map_or(coils, |across| across.len)) {
            return Ok(None);
        }
        let lanes = across.clone().unwrap_or(Loop::unit(4));
        let (mut groups, mut distinct) = (Vec::new(), [HashMap::new(), HashMap::new()]);
        for (first, index) in
            (0..lanes.len).step_by(LANES).flat_map(|first| (0..loop_count(&outer)).map(move |index| (first, index)))
        {
            let (mut offsets, images) =
                (std::array::from_fn(|operand| first as isize * lanes.strides[operand]), LANES.min(lanes.len - first));
            add_offsets(&outer, index, &mut offsets);
            let packs = [MAPS, WEIGHTS].map(|operand| {
                let (known, filled) =
                    (&mut distinct[operand - MAPS], if lanes.strides[operand] == 0 { LANES } else { images });
                let next = known.len();
                *known.entry((offsets[operand], filled)).or_insert(next)
            });
            groups.push(Group { offsets, images, packs });
        }
        let [map_packs, weight_packs] = distinct.map(|known| {
            let mut packs: Vec<_> = known.into_iter().collect();
            packs.sort_by_key(|&(_, number)| number);
            packs.into_iter().map(|(pack, _)| pack).collect::<Vec<_>>()
        });
        let rounds = if across.is_some() { coils } else { coils.div_ceil(LANES) };
        let maps = pack_maps(problem, across.as_ref(), rounds, &map_packs, maps)?;
        let weights = pack_weights(problem, lanes.strides[WEIGHTS], &weight_packs, weights)?;
        Ok(Some(Self { groups, across, rounds, maps, weights }))
    }
}

/// Each of `packs` is an offset, and the number of lanes that it fills.
fn pack_maps(
    problem: &Problem,
    across: Option<&Loop>,
    rounds: usize,
    packs: &[(isize, usize)],
    maps: &RawRef,
) -> Result<NDArray<Complex32>> {
    let (first, sets, source) = (&problem.axes[0].0, &problem.sets, SharedPointer::<Complex32>::to_read(maps)?);
    let lines: Vec<Loop> = problem.axes[1..].iter().map(|(axis, _)| axis.clone()).collect();
    let (line_count, coils) = (loop_count(&lines), loop_count(&problem.coils));
    let mut packed = NDArray::zeros([packs.len(), rounds, line_count, sets.len, first.len, LANES])?;
    let rows: &mut [Row] = packed.host_mut()?.storage().as_chunks_mut().0;
    rows.par_chunks_mut(first.len).with_min_len(16).enumerate().for_each(|(number, rows)| {
        let (set, line, round) = (number % sets.len, number / sets.len % line_count, number / sets.len / line_count);
        let ((offset, filled), round) = (packs[round / rounds], round % rounds);
        let coil = |coil: usize| offset_at(&problem.coils, MAPS, coil);
        let lanes: Vec<isize> = match across {
            Some(across) => (0..filled as isize).map(|lane| coil(round) + lane * across.strides[MAPS]).collect(),
            None => (round * LANES..coils.min((round + 1) * LANES)).map(coil).collect(),
        };
        let start = source.offset(offset + set as isize * sets.strides[MAPS] + offset_at(&lines, MAPS, line));
        for (position, row) in rows.iter_mut().enumerate() {
            for (slot, lane) in row.iter_mut().zip(&lanes) {
                // SAFETY: the loops are those of the maps.
                *slot = unsafe { *start.offset(position as isize * first.strides[MAPS] + lane).get() };
            }
        }
    });
    Ok(packed)
}

fn pack_weights(
    problem: &Problem,
    lane_stride: isize,
    packs: &[(isize, usize)],
    weights: &RawRef,
) -> Result<NDArray<f32>> {
    let ((last, len), earlier) = problem.axes.split_last().expect("there is an axis");
    let (line_count, width) =
        (earlier.iter().map(|(_, padded)| padded).product::<usize>(), if lane_stride == 0 { 1 } else { 2 * LANES });
    let (source, scale) = (SharedPointer::<f32>::to_read(weights)?, ((line_count * len) as f64).recip() as f32);
    let centred =
        |axis: &Loop, len: usize, frequency: usize| ((frequency + len / 2) % len) as isize * axis.strides[WEIGHTS];
    let mut packed = NDArray::zeros([packs.len(), line_count, *len, width])?;
    packed.host_mut()?.storage().par_chunks_mut(len * width).with_min_len(16).enumerate().for_each(|(number, line)| {
        let ((mut offset, filled), mut rest) = (packs[number / line_count], number % line_count);
        for (axis, len) in earlier {
            offset += centred(axis, *len, rest % len);
            rest /= len;
        }
        for (frequency, row) in line.chunks_exact_mut(width).enumerate() {
            for (part, slot) in row.iter_mut().take(2 * filled).enumerate() {
                // SAFETY: the loops are those of the weights.
                *slot = scale
                    * unsafe {
                        *source
                            .offset(offset + centred(last, *len, frequency) + (part / 2) as isize * lane_stride)
                            .get()
                    };
            }
        }
    });
    Ok(packed)
}
