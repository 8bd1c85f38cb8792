//! Orthonormal wavelet transforms of any size, with Daubechies' filters and Mallat's pyramid.
//!
//! One *step* splits an axis into a *coarse band* of half its length and as many *details*. A *level* is one step along
//! each axis, and the next level works on the corner of the array that is coarse along all of them.

mod cpu;
mod filters;
mod fused;
mod gpu;
mod step;

use self::filters::MOST_MOMENTS;
use self::step::{Direction, Step};
use crate::array::{Placement, RawRef, Spares};
use crate::layout::axis_flags;
use crate::{ArrayRef, Complex32, Device, Error, Inexact, NDArray, Result};

/// By default, an axis is halved once and then while its coarse band stays this long.
const SHORTEST_BAND: usize = 8;

/// An orthonormal wavelet transform over some axes, which wraps around at the edges.
///
/// Each level puts the coarse band first on each axis and the details after it, and the next level transforms the
/// corner that is coarse on all. At an odd length the last sample passes to the coarse band as it is.
///
/// ```
/// use larmor::{NDArray, ops::Wavelet};
/// let mut a = NDArray::from_vec(4, vec![1.0f32, 1.0, 3.0, 3.0])?;
/// Wavelet::haar(&[0]).levels(2).forward_in_place(&mut a)?;
/// assert_eq!(a.to_vec()?.into_iter().map(f32::round).collect::<Vec<_>>(), [4.0, -2.0, 0.0, 0.0]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Wavelet {
    axes: Vec<usize>,
    moments: usize,
    levels: Option<usize>,
    spares: Spares,
}

/// Soft thresholding of the coefficients or the singular values of an array.
pub(crate) struct Shrinkage<'a> {
    /// How far the array is rolled back first, for cycle spinning: one shift for each of its axes, or none at all.
    pub shifts: &'a [usize],
    pub threshold: f32,
}

/// One level of a transform.
struct Level {
    /// The shape of the corner of the array that it transforms.
    shape: Vec<usize>,
    /// The axes that it halves.
    axes: Vec<usize>,
}

impl Wavelet {
    /// Haar's wavelet over `axes`.
    pub fn haar(axes: &[usize]) -> Self {
        Self::daubechies(1, axes)
    }

    /// Daubechies' wavelet over `axes`, with 1 to 4 vanishing `moments` and twice as many taps.
    pub fn daubechies(moments: usize, axes: &[usize]) -> Self {
        Self { axes: axes.to_vec(), moments, levels: None, spares: Spares::default() }
    }

    /// Sets how often each axis is halved, as far as it can be. By default that is once, and then while 8 or more are
    /// left.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels: Some(levels), ..self }
    }

    /// Replaces `array` with its coefficients.
    ///
    /// # Errors
    /// If the wavelet does not have 1 to 4 vanishing moments, the array lacks one of the axes, an axis is named twice,
    /// or the device fails or runs out of memory.
    pub fn forward_in_place<T: Inexact<Real = f32>>(&self, array: &mut ArrayRef<T>) -> Result<()> {
        self.transform(array, &[], Direction::Forward)
    }

    /// Replaces coefficients with their array.
    ///
    /// # Errors
    /// If the wavelet does not have 1 to 4 vanishing moments, the array lacks one of the axes, an axis is named twice,
    /// or the device fails or runs out of memory.
    pub fn inverse_in_place<T: Inexact<Real = f32>>(&self, array: &mut ArrayRef<T>) -> Result<()> {
        self.transform(array, &[], Direction::Inverse)
    }

    /// Checks that this wavelet exists, and that an array of `shape` has its axes.
    pub(crate) fn check(&self, shape: &[usize]) -> Result<()> {
        if !(1..=MOST_MOMENTS).contains(&self.moments) {
            return Err(Error::invalid(format!(
                "a wavelet has 1 to {MOST_MOMENTS} vanishing moments, not {}",
                self.moments
            )));
        }
        axis_flags(shape, &self.axes)?;
        Ok(())
    }

    /// Transforms `array`, thresholds the coefficients, and transforms them back.
    pub(crate) fn shrink(&self, array: &mut ArrayRef<Complex32>, shrinkage: &Shrinkage) -> Result<()> {
        self.check(array.shape())?;
        let device = Placement::of([array.raw()])?.device();
        if let Some(gpu) = device.as_gpu()
            && fused::suits(gpu, self, array.raw())
        {
            return fused::shrink(&device, gpu, self, array.raw_mut(), shrinkage);
        }
        self.transform(array, shrinkage.shifts, Direction::Forward)?;
        array.update(|array| array.soft_threshold(shrinkage.threshold))?;
        self.transform(array, shrinkage.shifts, Direction::Inverse)
    }

    /// Transforms `array` in place, as if its samples were rolled back by `shifts`: one for each of its axes, or none
    /// at all.
    fn transform<T: Inexact<Real = f32>>(
        &self,
        array: &mut ArrayRef<T>,
        shifts: &[usize],
        direction: Direction,
    ) -> Result<()> {
        self.check(array.shape())?;
        let device = Placement::of([array.raw()])?.device();
        let mut levels: Vec<(usize, Level)> = self.levels_for(array.shape()).into_iter().enumerate().collect();
        if direction == Direction::Inverse {
            levels.reverse();
        }

        let layout = array.raw().layout().packed_like(array.shape())?;
        self.spares.with(layout, &device, |spare: &mut NDArray<T>| {
            for (number, Level { shape, axes }) in levels {
                let mut from = array.view_mut().corner(&shape)?;
                let mut to = spare.view_mut().corner(&shape)?;
                for &axis in &axes {
                    // Only the finest level sees the samples themselves.
                    let shift = if number == 0 { shift_along(shifts, &shape, axis) } else { 0 };
                    let step = Step::new(from.raw(), to.raw(), axis, self.moments, shift, direction);
                    run_step(&device, &step, from.raw(), to.raw_mut())?;
                    std::mem::swap(&mut from, &mut to);
                }
                // An odd number of steps leaves the result in the spare array.
                if axes.len() % 2 == 1 {
                    to.assign(&from)?;
                }
            }
            Ok(())
        })
    }

    /// The levels of the transform of an array of `shape`, finest first.
    fn levels_for(&self, shape: &[usize]) -> Vec<Level> {
        let mut levels = Vec::new();
        let mut shape = shape.to_vec();
        loop {
            let axes: Vec<usize> =
                self.axes.iter().copied().filter(|&axis| self.halves(shape[axis], levels.len())).collect();
            if axes.is_empty() || shape.contains(&0) {
                return levels;
            }
            levels.push(Level { shape: shape.clone(), axes: axes.clone() });
            for axis in axes {
                shape[axis] = shape[axis].div_ceil(2);
            }
        }
    }

    /// Whether level number `level` halves an axis whose coarse band has come down to `len`.
    fn halves(&self, len: usize, level: usize) -> bool {
        let is_wanted = match self.levels {
            Some(levels) => level < levels,
            None => level == 0 || len >= 2 * SHORTEST_BAND,
        };
        is_wanted && len > 1
    }
}

/// The shift along `axis`, brought below its length in `shape`. It is 0 if there are no `shifts`.
fn shift_along(shifts: &[usize], shape: &[usize], axis: usize) -> usize {
    shifts.get(axis).map_or(0, |shift| shift % shape[axis])
}

/// Runs `step` on `device`, overwriting `output`. The two arrays have the layouts that the step was made for.
fn run_step(device: &Device, step: &Step, input: &RawRef, output: &mut RawRef) -> Result<()> {
    match device.as_gpu() {
        Some(gpu) => gpu::run(device, gpu, step, input, output),
        None => cpu::run(step, input, output),
    }
}
