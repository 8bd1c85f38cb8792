//! Which dispatches make up a convolution, as plain data.

use crate::Result;
use crate::device::{Limits, MOST_ELEMENTS};
use crate::error::check_limit;
use crate::layout::{Loop, loop_count};
use crate::ops::fft::convolution::{INPUT, MAPS, OUTPUT, Problem, WEIGHTS};
use crate::ops::fft::gpu::tile::{SECTOR, Tile};

/// The places of the temporary arrays' strides, after the operands'.
pub(super) const SPECTRA: usize = 4;
pub(super) const PARTIAL_IMAGES: usize = 5;
/// Four for each multiprocessor of a large card.
const ENOUGH_WORKGROUPS: usize = 4 * 132;
/// With fewer elements than this in a line of all coils, going through them takes less than another dispatch.
const FEWEST_TO_SHARE_OUT: usize = 512;
/// Each set has its own sums in registers.
const MOST_SETS: usize = 4;

pub(super) struct Recipe {
    pub passes: Vec<Pass>,
    pub spectra_len: usize,
    /// Over a partial image, in its memory order. The stride is the output's.
    pub image: Vec<Loop>,
    pub scale: f32,
}

/// One dispatch. All its strides are those of the source, the target, the maps and the weights.
pub(super) struct Pass {
    pub tile: Tile,
    /// Which arrays are its source and its target.
    pub sides: [usize; 2],
    pub transforms_forward: bool,
    pub transforms_back: bool,
    pub side_by_side: [bool; 2],
    /// Along a line, without its padding.
    pub line: Loop,
    /// Over the lines.
    pub parts: Vec<Loop>,
    pub sets: Loop,
    /// Over the coils that it sums, of which a workgroup takes `coils_per_group`.
    pub coils: Vec<Loop>,
    pub coils_per_group: usize,
    /// The distance between partial images.
    pub image_len: usize,
}

/// A loop of the whole problem, with the strides of all six arrays.
struct Dimension {
    own: Loop,
    /// The length that it has in the spectra.
    spectra_len: usize,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// With its place among the transformed axes.
    Transformed(usize),
    Free,
    Coil,
}

impl Recipe {
    /// `None` if a line does not fit a workgroup, or the sets a thread's registers.
    pub fn new(problem: &Problem, limits: &Limits) -> Result<Option<Self>> {
        if problem.sets.len > MOST_SETS {
            return Ok(None);
        }
        let mut dimensions = dimensions(problem);
        let mut spectra_len = 1usize;
        let mut image = Vec::new();
        for Dimension { own, spectra_len: len, role } in &mut dimensions {
            own.strides.push(spectra_len as isize);
            spectra_len = spectra_len.saturating_mul(*len);
            if *role == Role::Coil {
                own.strides.push(0);
            } else {
                own.strides.push(loop_count(&image) as isize);
                image.push(Loop { len: own.len, strides: vec![own.strides[OUTPUT]] });
            }
        }
        check_limit("the element count of an operation on a GPU", spectra_len as u64, MOST_ELEMENTS)?;
        let mut sets = problem.sets.clone();
        sets.strides.extend([0, loop_count(&image) as isize]);
        image.push(Loop { len: sets.len, strides: vec![sets.strides[OUTPUT]] });
        image.retain(|each| each.len > 1);

        let planner = Planner { problem, dimensions, sets, image_len: loop_count(&image), limits };
        let last = problem.axes.len() - 1;
        let mut passes = Vec::new();
        for axis in 0..last {
            passes.push(planner.pass(axis, true, false));
        }
        passes.push(planner.pass(last, true, true));
        for axis in (0..last).rev() {
            passes.push(planner.pass(axis, false, true));
        }
        let Some(passes) = passes.into_iter().collect() else { return Ok(None) };

        let points: f64 = problem.axes.iter().map(|(_, padded)| *padded as f64).product();
        let spectra_len = if last > 0 { spectra_len } else { 0 };
        Ok(Some(Self { passes, spectra_len, image, scale: points.recip() as f32 }))
    }
}

/// In the input's memory order, with what it lacks last.
fn dimensions(problem: &Problem) -> Vec<Dimension> {
    let mut dimensions = Vec::new();
    for (axis, (own, padded)) in problem.axes.iter().enumerate() {
        // The last axis is never stored transformed.
        let spectra_len = if axis + 1 < problem.axes.len() { *padded } else { own.len };
        dimensions.push(Dimension { own: own.clone(), spectra_len, role: Role::Transformed(axis) });
    }
    for (loops, role) in [(&problem.free, Role::Free), (&problem.coils, Role::Coil)] {
        dimensions.extend(loops.iter().map(|own| Dimension { own: own.clone(), spectra_len: own.len, role }));
    }
    dimensions.sort_by_key(|dimension| dimension.own.strides[INPUT].unsigned_abs().wrapping_sub(1));
    dimensions
}

struct Planner<'a> {
    problem: &'a Problem,
    dimensions: Vec<Dimension>,
    sets: Loop,
    image_len: usize,
    limits: &'a Limits,
}

impl Planner<'_> {
    fn pass(&self, axis: usize, forward: bool, back: bool) -> Option<Pass> {
        let source = if axis == 0 && forward { INPUT } else { SPECTRA };
        let target = if axis == 0 && back { OUTPUT } else { SPECTRA };
        let direct = self.pass_between([source, target], axis, forward, back)?;
        let coils = loop_count(&direct.coils);
        let line_groups = direct.line_groups();
        if line_groups >= ENOUGH_WORKGROUPS || coils == 1 || coils * direct.tile.len < FEWEST_TO_SHARE_OUT {
            return Some(direct);
        }
        let coils_per_group = (coils / ENOUGH_WORKGROUPS.div_ceil(line_groups)).max(1);
        Some(Pass { coils_per_group, ..self.pass_between([source, PARTIAL_IMAGES], axis, forward, back)? })
    }

    /// A pass whose workgroups go through all the coils that it sums.
    fn pass_between(&self, sides: [usize; 2], axis: usize, forward: bool, back: bool) -> Option<Pass> {
        let strides = |own: &Loop| [sides[0], sides[1], MAPS, WEIGHTS].map(|array| own.strides[array]).to_vec();
        let mut line = Loop::unit(4);
        let mut parts = Vec::new();
        let mut coils = Vec::new();
        for Dimension { own, spectra_len, role } in &self.dimensions {
            let mut each = Loop { len: own.len, strides: strides(own) };
            match *role {
                Role::Transformed(other) if other == axis => line = each,
                Role::Transformed(other) if other < axis => {
                    each.len = *spectra_len;
                    parts.push(each);
                }
                Role::Coil if sides[1] != SPECTRA => coils.push(each),
                _ => parts.push(each),
            }
        }

        let is_closer = |inner: &Loop, side: usize| {
            (1..line.strides[side].unsigned_abs()).contains(&inner.strides[side].unsigned_abs())
        };
        let side_by_side = [0, 1].map(|side| parts.first().is_some_and(|inner| is_closer(inner, side)));
        let mut tile = Tile::new(self.problem.axes[axis].1, side_by_side.contains(&true), self.limits)?;
        // Sums take registers, so small workgroups pack a multiprocessor better.
        let fewest_lines =
            SECTOR.max(self.limits.tuning.fft_threads.div_ceil(tile.threads_per_line).next_power_of_two());
        if !coils.is_empty() && tile.lines > fewest_lines {
            tile.lines = fewest_lines;
        }
        Some(Pass {
            tile,
            sides,
            transforms_forward: forward,
            transforms_back: back,
            side_by_side,
            line,
            parts,
            sets: Loop { len: self.sets.len, strides: strides(&self.sets) },
            coils_per_group: loop_count(&coils),
            coils,
            image_len: self.image_len,
        })
    }
}

impl Pass {
    pub fn line_groups(&self) -> usize {
        loop_count(&self.parts).div_ceil(self.tile.lines)
    }

    pub fn coil_groups(&self) -> usize {
        loop_count(&self.coils).div_ceil(self.coils_per_group)
    }

    pub fn writes_image(&self) -> bool {
        self.sides[1] != SPECTRA
    }
}
