//! Which dispatches, or *passes*, make up a convolution, as plain data.
//!
//! There are six arrays: the four operands, the *spectra* that lie between passes, and the *partial images*, each of
//! which is the sum over some of the coils.

use crate::Result;
use crate::device::{Limits, MOST_ELEMENTS};
use crate::error::check_limit;
use crate::layout::{Loop, loop_count};
use crate::ops::fft::convolution_problem::{INPUT, MAPS, OUTPUT, Problem, TransformedAxis, WEIGHTS};
use crate::ops::fft::gpu::tile::{SECTOR, Tile};

// The places of the temporary arrays' strides in a loop, after those of the operands.
pub(super) const SPECTRA: usize = 4;
pub(super) const PARTIAL_IMAGES: usize = 5;
/// The workgroups that keep a large card busy: four for each of its multiprocessors.
const ENOUGH_WORKGROUPS: usize = 4 * 132;
/// The elements in a line of all coils, below which going through them takes less than another dispatch would.
const FEWEST_TO_SHARE_OUT: usize = 512;
/// The most sets of maps. Each has its own sums in registers.
const MOST_SETS: usize = 4;

/// The passes of one convolution, in the order in which they run.
pub(super) struct Recipe {
    pub passes: Vec<Pass>,
    /// The elements of the spectra, or 0 if there is only one pass.
    pub spectra_len: usize,
    /// The loops over a partial image, in its memory order. Their one stride is the output's.
    pub image: Vec<Loop>,
    /// The factor that makes the two transforms each other's inverse.
    pub scale: f32,
}

/// One dispatch. All its strides are those of the source, the target, the maps and the weights.
pub(super) struct Pass {
    pub tile: Tile,
    /// Which arrays are its source and its target.
    pub sides: [usize; 2],
    pub direction: Direction,
    /// Whether neighbouring threads take neighbouring lines, in the source and in the target.
    pub side_by_side: [bool; 2],
    /// The loop along a line, without its padding.
    pub line: Loop,
    /// The loops over the lines.
    pub parts: Vec<Loop>,
    /// The loop over the sets of maps.
    pub sets: Loop,
    /// The loops over the coils that it sums.
    pub coils: Vec<Loop>,
    /// How many of those coils one workgroup takes.
    pub coils_per_group: usize,
    /// The distance between partial images.
    pub image_len: usize,
}

/// Which transforms a pass does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    /// The forward transform, the multiplication by the weights, and the inverse.
    RoundTrip,
    Back,
}

impl Direction {
    pub fn goes_forward(self) -> bool {
        self != Self::Back
    }

    pub fn goes_back(self) -> bool {
        self != Self::Forward
    }
}

/// A loop of the whole problem, with the strides of all six arrays.
struct Dimension {
    along: Loop,
    /// The length that it has in the spectra.
    spectra_len: usize,
    role: Role,
}

/// What an axis is to the convolution.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A transformed axis, with its place among those.
    Transformed(usize),
    Batch,
    Coil,
}

impl Recipe {
    /// Chooses the passes, or gives `None` if a line does not fit a workgroup, or the sets a thread's registers.
    pub fn new(problem: &Problem, limits: &Limits) -> Result<Option<Self>> {
        if problem.sets.len > MOST_SETS {
            return Ok(None);
        }

        // Both temporary arrays are packed in the order of the dimensions, and each loop gets their strides.
        let mut dimensions = dimensions(problem);
        let mut spectra_len = 1usize;
        let mut image = Vec::new();
        for Dimension { along, spectra_len: len, role } in &mut dimensions {
            along.strides.push(spectra_len as isize);
            spectra_len = spectra_len.saturating_mul(*len);
            if *role == Role::Coil {
                along.strides.push(0);
            } else {
                along.strides.push(loop_count(&image) as isize);
                image.push(Loop { len: along.len, strides: vec![along.strides[OUTPUT]] });
            }
        }
        check_limit("the element count of an operation on a GPU", spectra_len as u64, MOST_ELEMENTS)?;

        // The sets are the slowest axis of a partial image, and the spectra have none.
        let mut sets = problem.sets.clone();
        sets.strides.extend([0, loop_count(&image) as isize]);
        image.push(Loop { len: sets.len, strides: vec![sets.strides[OUTPUT]] });
        image.retain(|each| each.len > 1);

        let planner = Planner { problem, dimensions, sets, image_len: loop_count(&image), limits };
        let last = problem.axes.len() - 1;
        let mut passes = Vec::new();
        for axis in 0..last {
            passes.push(planner.pass(axis, Direction::Forward));
        }
        passes.push(planner.pass(last, Direction::RoundTrip));
        for axis in (0..last).rev() {
            passes.push(planner.pass(axis, Direction::Back));
        }
        let Some(passes) = passes.into_iter().collect() else { return Ok(None) };

        let points: f64 = problem.axes.iter().map(|axis| axis.padded_len as f64).product();
        let spectra_len = if last > 0 { spectra_len } else { 0 };
        Ok(Some(Self { passes, spectra_len, image, scale: points.recip() as f32 }))
    }
}

/// All loops of `problem` but that over the sets, in the input's memory order. Those that the input lacks come last.
fn dimensions(problem: &Problem) -> Vec<Dimension> {
    let mut dimensions = Vec::new();
    for (axis, TransformedAxis { along, padded_len }) in problem.axes.iter().enumerate() {
        // The last axis is never stored transformed.
        let spectra_len = if axis + 1 < problem.axes.len() { *padded_len } else { along.len };
        dimensions.push(Dimension { along: along.clone(), spectra_len, role: Role::Transformed(axis) });
    }
    for (loops, role) in [(&problem.batch, Role::Batch), (&problem.coils, Role::Coil)] {
        dimensions.extend(loops.iter().map(|along| Dimension { along: along.clone(), spectra_len: along.len, role }));
    }
    // A stride of 0 wraps around to the greatest key.
    dimensions.sort_by_key(|dimension| dimension.along.strides[INPUT].unsigned_abs().wrapping_sub(1));
    dimensions
}

/// What all passes of a convolution are made from.
struct Planner<'a> {
    problem: &'a Problem,
    dimensions: Vec<Dimension>,
    sets: Loop,
    image_len: usize,
    limits: &'a Limits,
}

impl Planner<'_> {
    /// The pass along `axis`. If it sums the coils and would have too few workgroups, it writes partial images instead.
    fn pass(&self, axis: usize, direction: Direction) -> Option<Pass> {
        let source = if axis == 0 && direction.goes_forward() { INPUT } else { SPECTRA };
        let target = if axis == 0 && direction.goes_back() { OUTPUT } else { SPECTRA };
        let direct = self.pass_between([source, target], axis, direction)?;

        let coils = loop_count(&direct.coils);
        let line_groups = direct.line_groups();
        if line_groups >= ENOUGH_WORKGROUPS || coils == 1 || coils * direct.tile.len < FEWEST_TO_SHARE_OUT {
            return Some(direct);
        }
        let coils_per_group = (coils / ENOUGH_WORKGROUPS.div_ceil(line_groups)).max(1);
        Some(Pass { coils_per_group, ..self.pass_between([source, PARTIAL_IMAGES], axis, direction)? })
    }

    /// A pass whose workgroups go through all the coils that it sums.
    fn pass_between(&self, sides: [usize; 2], axis: usize, direction: Direction) -> Option<Pass> {
        let strides = |along: &Loop| [sides[0], sides[1], MAPS, WEIGHTS].map(|array| along.strides[array]).to_vec();
        let mut line = Loop::unit(4);
        let mut parts = Vec::new();
        let mut coils = Vec::new();
        for Dimension { along, spectra_len, role } in &self.dimensions {
            let mut each = Loop { len: along.len, strides: strides(along) };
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

        // Lines are taken side by side in an array where they are closer together than their own elements.
        let is_closer = |inner: &Loop, side: usize| {
            (1..line.strides[side].unsigned_abs()).contains(&inner.strides[side].unsigned_abs())
        };
        let side_by_side = [0, 1].map(|side| parts.first().is_some_and(|inner| is_closer(inner, side)));
        let mut tile = Tile::new(self.problem.axes[axis].padded_len, side_by_side.contains(&true), self.limits)?;
        // Sums take registers, so small workgroups pack a multiprocessor better.
        let fewest_lines =
            SECTOR.max(self.limits.tuning.fft_threads.div_ceil(tile.threads_per_line).next_power_of_two());
        if !coils.is_empty() && tile.lines > fewest_lines {
            tile.lines = fewest_lines;
        }
        Some(Pass {
            tile,
            sides,
            direction,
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
    /// The workgroups that it takes to cover all lines once.
    pub fn line_groups(&self) -> usize {
        loop_count(&self.parts).div_ceil(self.tile.lines)
    }

    /// The workgroups among which the coils of one line are shared, which is the number of partial images.
    pub fn coil_groups(&self) -> usize {
        loop_count(&self.coils).div_ceil(self.coils_per_group)
    }

    /// Whether the target is the output or the partial images, rather than the spectra.
    pub fn writes_image(&self) -> bool {
        self.sides[1] != SPECTRA
    }
}
