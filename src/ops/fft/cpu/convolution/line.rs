//! The FFTs along one axis of a convolution, between a thread's buffer and a line of the plane.
//!
//! A line is made of *rows* of eight lanes, and each lane is transformed by itself. The *plane* holds the lines of a
//! whole image between the passes along different axes.

use pulp::Arch;

use super::rows::{LANES, Row};
use crate::Complex32;
use crate::ops::fft::cpu::lines::Lines;
use crate::ops::fft::cpu::prefetch::Stream;
use crate::ops::fft::cpu::recipe::Recipe;
use crate::ops::fft::cpu::tiled::Tiled;
use crate::ops::fft::problem::Variant;

/// The plan of the FFTs of a line along one axis.
pub(super) struct LinePlan {
    /// The image's length along the axis.
    pub len: usize,
    /// The length of the FFT, to which a line is padded with zeros.
    pub padded_len: usize,
    /// The distance in rows between a line's neighbouring elements in the plane.
    pub step: usize,
    forward: Transforms,
    inverse: Transforms,
}

/// The FFT in one direction, planned for each way that its input and output can lie.
struct Transforms {
    within_buffer: Tiled<f32>,
    plane_to_buffer: Tiled<f32>,
    buffer_to_plane: Tiled<f32>,
}

impl Transforms {
    fn new(arch: Arch, len: usize, step: usize, direction: Direction) -> Option<Self> {
        let recipe = Recipe::new(len, Variant { inverse: direction == Direction::Inverse, centered: false })?;
        let in_buffer = LANES as isize;
        let in_plane = (step * LANES) as isize;
        Some(Self {
            within_buffer: Tiled::new(arch, &recipe, [in_buffer, in_buffer]),
            plane_to_buffer: Tiled::new(arch, &recipe, [in_plane, in_buffer]),
            buffer_to_plane: Tiled::new(arch, &recipe, [in_buffer, in_plane]),
        })
    }
}

/// A thread's memory for one line.
pub(super) struct Buffers<'a> {
    /// The buffer, which holds the line.
    pub line: &'a mut [Row],
    /// The FFT's scratch memory.
    pub tile: &'a mut [Complex32],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Inverse,
}

impl LinePlan {
    /// Plans both directions, or gives `None` if `padded_len` has a prime factor that is too large.
    pub fn new(arch: Arch, len: usize, padded_len: usize, step: usize) -> Option<Self> {
        let forward = Transforms::new(arch, padded_len, step, Direction::Forward)?;
        let inverse = Transforms::new(arch, padded_len, step, Direction::Inverse)?;
        Some(Self { len, padded_len, step, forward, inverse })
    }

    /// Transforms the line of the plane that starts at `from` into the one at `to`. `None` stands for the buffer's
    /// line.
    ///
    /// Rows from `len` on are taken to be 0 by a forward transform, and are dropped after an inverse one. Meanwhile
    /// `ahead` is fetched into the cache.
    ///
    /// # Safety
    /// The lines of the plane have this plan's step and are long enough, and nothing else uses them.
    pub unsafe fn transform(
        &self,
        direction: Direction,
        from: Option<*mut Row>,
        to: Option<*mut Row>,
        buffers: &mut Buffers,
        ahead: Option<Stream>,
    ) {
        let line = &mut buffers.line[..self.padded_len];
        let is_padded = self.len < self.padded_len;
        let is_forward = direction == Direction::Forward;
        // The FFT can use the plane directly on one side, provided that the line there has its full length.
        let direct_from = if is_padded && is_forward { None } else { from };
        let direct_to = if direct_from.is_some() || (is_padded && !is_forward) { None } else { to };

        if is_forward {
            line[self.len..].fill(Row::default());
        }
        if let Some(from) = from
            && direct_from.is_none()
        {
            for (row, slot) in line[..self.len].iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                *slot = unsafe { *from.add(row * self.step) };
            }
        }

        let transforms = if is_forward { &self.forward } else { &self.inverse };
        let fft = match (direct_from, direct_to) {
            (Some(_), _) => &transforms.plane_to_buffer,
            (None, Some(_)) => &transforms.buffer_to_plane,
            (None, None) => &transforms.within_buffer,
        };
        let buffer = line.as_mut_ptr();
        let input = self.lanes_of(direct_from, buffer);
        let output = self.lanes_of(direct_to, buffer);
        // SAFETY: the caller's promise, and the plan was made for these steps.
        unsafe { fft.run_fetching(&input, &output, None, buffers.tile, [ahead, None]) };

        if let Some(to) = to
            && direct_to.is_none()
        {
            let kept_len = if is_forward { self.padded_len } else { self.len };
            for (row, values) in line[..kept_len].iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { *to.add(row * self.step) = *values };
            }
        }
    }

    /// Describes each lane as a line for the FFT: of the line `in_plane` if there is one, and otherwise of `buffer`.
    #[inline]
    fn lanes_of(&self, in_plane: Option<*mut Row>, buffer: *mut Row) -> Lines<Complex32> {
        let first = in_plane.unwrap_or(buffer).cast::<Complex32>();
        let step_in_rows = if in_plane.is_some() { self.step } else { 1 };
        Lines { starts: std::array::from_fn(|lane| first.wrapping_add(lane)), step: (LANES * step_in_rows) as isize }
    }
}
