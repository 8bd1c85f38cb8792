//! Orthonormal wavelet transforms of any size.

mod cpu;
mod fused;
mod gpu;

use crate::array::{Placement, RawRef, Spares};
use crate::layout::{Loop, axes_fastest_first, axis_flags, merged_loops};
use crate::{ArrayRef, Complex32, Device, Error, Inexact, NDArray, Result};

/// Daubechies' low-pass filters, for 1 to 4 vanishing moments.
const FILTERS: [&[f64]; 4] = [
    &[std::f64::consts::FRAC_1_SQRT_2; 2],
    &[0.482_962_913_144_534, 0.836_516_303_737_808, 0.224_143_868_042_013, -0.129_409_522_551_260],
    &[
        0.332_670_552_950_083,
        0.806_891_509_311_093,
        0.459_877_502_118_492,
        -0.135_011_020_010_255,
        -0.085_441_273_882_027,
        0.035_226_291_885_710,
    ],
    &[
        0.230_377_813_308_897,
        0.714_846_570_552_916,
        0.630_880_767_929_859,
        -0.027_983_769_416_860,
        -0.187_034_811_719_093,
        0.030_841_381_835_561,
        0.032_883_011_666_885,
        -0.010_597_401_785_069,
    ],
];
/// By default, an axis is halved once and then while its coarse band stays this long.
const SHORTEST_BAND: usize = 8;

/// An orthonormal wavelet transform over some axes, which wraps around at the edges.
///
/// Each level puts the coarse band first on each axis and the details after it, and the next level transforms the corner that
/// is coarse on all. At an odd length the last sample passes to the coarse band as it is.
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

/// Soft thresholding of the coefficients of an array.
pub(crate) struct Shrinkage<'a> {
    /// How far the array is rolled back first: one for each of its axes, or none at all.
    pub shifts: &'a [usize],
    pub threshold: f32,
}

/// The low-pass filter and the high-pass one.
fn filters(moments: usize) -> [Vec<f64>; 2] {
    let low = FILTERS[moments - 1];
    let high = low.iter().rev().zip([1.0, -1.0].into_iter().cycle()).map(|(tap, sign)| tap * sign).collect();
    [low.to_vec(), high]
}

/// One level along one axis, from one array to another.
struct Step {
    len: usize,
    /// Along the axis, in each array.
    steps: [isize; 2],
    /// Over the lines.
    lines: Vec<Loop>,
    /// Sample `i` is the signal's element `i + shift`, wrapped around.
    shift: usize,
    is_inverse: bool,
    /// The low-pass filter and the high-pass one.
    filters: [Vec<f32>; 2],
}

/// Both directions turn pairs into pairs: two neighbouring samples, or a coarse coefficient and its detail.
impl Step {
    /// Overwrites `output`. The two arrays have the layouts that the step was made for.
    fn run(&self, device: &Device, input: &RawRef, output: &mut RawRef) -> Result<()> {
        match device.as_gpu() {
            Some(gpu) => gpu::run(device, gpu, self, input, output),
            None => cpu::run(self, input, output),
        }
    }

    /// What `member` of a pair of results takes of member `tap % 2` of the input pair that is `tap / 2` after the first.
    fn factor(&self, member: usize, tap: usize) -> f32 {
        match self.is_inverse {
            false => self.filters[member][tap],
            true => self.filters[tap % 2][self.filters[0].len() - 2 - tap / 2 * 2 + member],
        }
    }

    /// How far that first pair is before the results' own.
    fn lead(&self) -> usize {
        if self.is_inverse { self.filters[0].len() / 2 - 1 } else { 0 }
    }
}

impl Wavelet {
    /// Haar's, over `axes`.
    pub fn haar(axes: &[usize]) -> Self {
        Self::daubechies(1, axes)
    }

    /// Daubechies', with 1 to 4 vanishing `moments` and twice as many taps.
    pub fn daubechies(moments: usize, axes: &[usize]) -> Self {
        Self { axes: axes.to_vec(), moments, levels: None, spares: Spares::default() }
    }

    /// How often each axis is halved, as far as it can be. By default that is once, and then while 8 or more are left.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels: Some(levels), ..self }
    }

    /// Replaces `array` with its coefficients.
    pub fn forward_in_place<T: Inexact<Real = f32>>(&self, array: &mut ArrayRef<T>) -> Result<()> {
        self.transform(array, &[], false)
    }

    /// Replaces coefficients with their array.
    pub fn inverse_in_place<T: Inexact<Real = f32>>(&self, array: &mut ArrayRef<T>) -> Result<()> {
        self.transform(array, &[], true)
    }

    pub(crate) fn check(&self, shape: &[usize]) -> Result<()> {
        if !(1..=FILTERS.len()).contains(&self.moments) {
            return Err(Error::invalid(format!(
                "a wavelet has 1 to {} vanishing moments, not {}",
                FILTERS.len(),
                self.moments
            )));
        }
        axis_flags(shape, &self.axes).map(drop)
    }

    /// Transforms `array`, thresholds the coefficients, and transforms them back.
    pub(crate) fn shrink(&self, array: &mut ArrayRef<Complex32>, how: &Shrinkage) -> Result<()> {
        self.check(array.shape())?;
        let device = Placement::of([array.raw()])?.device();
        if let Some(gpu) = device.as_gpu()
            && fused::suits(gpu, self, array.raw())
        {
            return fused::shrink(&device, gpu, self, array.raw_mut(), how);
        }
        self.transform(array, how.shifts, false)?;
        array.update(|array| array.soft_threshold(how.threshold))?;
        self.transform(array, how.shifts, true)
    }

    /// That of the array rolled back by `shifts`, one for each axis of the array or none at all.
    fn transform<T: Inexact<Real = f32>>(
        &self,
        array: &mut ArrayRef<T>,
        shifts: &[usize],
        is_inverse: bool,
    ) -> Result<()> {
        self.check(array.shape())?;
        let device = Placement::of([array.raw()])?.device();
        let mut levels: Vec<_> = self.corners(array.shape()).into_iter().enumerate().collect();
        if is_inverse {
            levels.reverse();
        }
        let layout = array.raw().layout().packed_like(array.shape())?;
        self.spares.with(layout, &device, |spare: &mut NDArray<T>| {
            for (level, (shape, axes)) in levels {
                let mut from = array.view_mut().corner(&shape)?;
                let mut to = spare.view_mut().corner(&shape)?;
                for &axis in &axes {
                    let shift = shifts.get(axis).filter(|_| level == 0).map_or(0, |shift| shift % shape[axis]);
                    self.step(from.raw(), to.raw(), axis, shift, is_inverse).run(&device, from.raw(), to.raw_mut())?;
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

    /// For each level, the shape of what it transforms and the axes that it halves.
    fn corners(&self, shape: &[usize]) -> Vec<(Vec<usize>, Vec<usize>)> {
        let (mut corners, mut shape) = (Vec::new(), shape.to_vec());
        loop {
            let goes_on = |len: usize| {
                self.levels.map_or(corners.is_empty() || len >= 2 * SHORTEST_BAND, |levels| corners.len() < levels)
            };
            let axes: Vec<usize> =
                self.axes.iter().copied().filter(|&axis| shape[axis] > 1 && goes_on(shape[axis])).collect();
            if axes.is_empty() || shape.contains(&0) {
                return corners;
            }
            corners.push((shape.clone(), axes.clone()));
            axes.into_iter().for_each(|axis| shape[axis] = shape[axis].div_ceil(2));
        }
    }

    fn step(&self, input: &RawRef, output: &RawRef, axis: usize, shift: usize, is_inverse: bool) -> Step {
        let shape = input.shape();
        let strides = [input.layout().strides(), output.layout().strides()];
        let lines = merged_loops(
            shape,
            &strides,
            axes_fastest_first(shape, &strides).into_iter().filter(|&other| other != axis),
        );
        Step {
            len: shape[axis],
            steps: strides.map(|strides| strides[axis]),
            lines,
            shift,
            is_inverse,
            filters: filters(self.moments).map(|filter| filter.into_iter().map(|tap| tap as f32).collect()),
        }
    }
}
