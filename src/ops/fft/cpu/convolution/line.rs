//! The transforms along one axis of a convolution, between a line in cache and a line of the plane.

use pulp::Arch;

use super::rows::{LANES, Row};
use crate::Complex32;
use crate::ops::fft::Variant;
use crate::ops::fft::cpu::lines::Lines;
use crate::ops::fft::cpu::recipe::Recipe;
use crate::ops::fft::cpu::tiled::Tiled;

/// The first cache line of what will be needed next, and the step to each further one.
pub(super) type Ahead = Option<(*const u8, isize)>;

pub(super) struct LinePlan {
    pub len: usize,
    pub padded: usize,
    /// The rows between a line's neighbours in the plane.
    pub step: usize,
    /// For the forward and the inverse transform: within the buffer, from the plane to it, and from it to the plane.
    transforms: [[Tiled<f32>; 3]; 2],
}

/// A thread's memory for one line.
pub(super) struct Buffers<'a> {
    pub line: &'a mut [Row],
    pub tile: &'a mut [Complex32],
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Forward,
    Inverse,
}

impl LinePlan {
    pub fn new(arch: Arch, len: usize, padded: usize, step: usize) -> Option<Self> {
        let transforms = |inverse| {
            let recipe = Recipe::new(padded, Variant { inverse, centered: false })?;
            Some(
                [[1, 1], [step, 1], [1, step]]
                    .map(|steps| Tiled::new(arch, &recipe, steps.map(|rows| (rows * LANES) as isize))),
            )
        };
        Some(Self { len, padded, step, transforms: [transforms(false)?, transforms(true)?] })
    }

    /// Transforms the plane's line at `from` to that at `to`. Either is the buffer's line if it is `None`. Rows from `len` on
    /// are taken to be 0 by a forward transform, and are dropped after an inverse one.
    ///
    /// # Safety
    /// The lines of the plane have this plan's step and are long enough, and nothing else uses them.
    pub unsafe fn transform(
        &self,
        direction: Direction,
        from: Option<*mut Row>,
        to: Option<*mut Row>,
        buffers: &mut Buffers,
        ahead: Ahead,
    ) {
        let (line, is_padded) = (&mut buffers.line[..self.padded], self.len < self.padded);
        let is_forward = matches!(direction, Direction::Forward);
        let direct_from = from.filter(|_| !(is_padded && is_forward));
        let direct_to = to.filter(|_| direct_from.is_none() && (is_forward || !is_padded));
        if is_forward {
            line[self.len..].fill(Row::default());
        }
        if let Some(from) = from.filter(|_| direct_from.is_none()) {
            for (row, slot) in line[..self.len].iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                *slot = unsafe { *from.add(row * self.step) };
            }
        }
        let own = line.as_mut_ptr();
        let side = |direct: Option<*mut Row>| Lines {
            starts: std::array::from_fn(|lane| direct.unwrap_or(own).cast::<Complex32>().wrapping_add(lane)),
            step: (LANES * direct.map_or(1, |_| self.step)) as isize,
        };
        let route = if direct_from.is_some() { 1 } else { 2 * usize::from(direct_to.is_some()) };
        // SAFETY: the caller's promise, and the plan was made for these steps.
        unsafe {
            self.transforms[direction as usize][route].run_fetching(
                &side(direct_from),
                &side(direct_to),
                None,
                buffers.tile,
                [ahead, None],
            )
        };
        if let Some(to) = to.filter(|_| direct_to.is_none()) {
            let kept = &line[..if is_forward { self.padded } else { self.len }];
            // SAFETY: the caller's promise.
            kept.iter().enumerate().for_each(|(row, values)| unsafe { *to.add(row * self.step) = *values });
        }
    }
}
