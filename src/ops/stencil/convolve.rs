//! Convolution and correlation with a caller's kernel, and the choice among the ways to compute them.
//!
//! Both are turned into a plain weighted sum over a window. The *weights* of that sum are the kernel reversed for a convolution, and
//! conjugated for a correlation. Costs are counted in *taps*, each of which is one weight applied to the whole image.

use super::factors::{Precision, factorise};
use super::filter::{Filter, FilterMethod, FilteredAxis, whole_window};
use super::stage::{Outside, Reach, Rule, Stage, ZeroWeights};
use super::{apply_stages, by_fft};
use crate::array::{Placement, RawArray, RawRef, RawView, cast, with_dtype};
use crate::layout::Layout;
use crate::{ArrayRef, Complex32, Complex64, DType, Element, Error, Inexact, NDArray, Result};

/// The taps that each further pass over the image costs.
const COST_OF_PASS: f64 = 20.0;
/// The taps that the FFT method costs, if its padding adds nothing.
const COST_OF_FFT: f64 = 500.0;
/// A separable kernel goes by its factors until that is this many times slower than the FFT, which is less precise.
const PREFERENCE_FOR_FACTORS: f64 = 2.0;
/// A GPU is not kept waiting while the host tests a kernel of more weights than this.
const MOST_WEIGHTS_TESTED_FOR_GPU: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Convolve,
    Correlate,
}

impl Filter {
    /// Convolves `image` with `kernel`, which has one axis for each of the filter's: `scipy.ndimage.convolve`.
    ///
    /// Along each axis, `result[i] = Σ kernel[j] image[i - j + size / 2]`. The kernel may be larger than the image, and of any type: it
    /// is converted to the image's precision. A weight of 0 leaves out its element, even if that is NaN. [`FilterMethod`] has the ways
    /// in which the sum is computed, and how precise they are.
    ///
    /// # Errors
    /// If the kernel has another number of axes than the filter, is complex while the image is real, is on another GPU, or is not
    /// separable when that method is asked for. Also for a reason that [all filters](Self#errors) have.
    pub fn convolve<T: Inexact, K: Element>(&self, image: &ArrayRef<T>, kernel: &ArrayRef<K>) -> Result<NDArray<T>> {
        Problem::new(self, Operation::Convolve, image.raw(), kernel.raw())?.solve().map(NDArray::from_raw)
    }

    /// Correlates `image` with `kernel`, which has one axis for each of the filter's: `scipy.ndimage.correlate`.
    ///
    /// Along each axis, `result[i] = Σ conj(kernel[j]) image[i + j - size / 2]`. With the border [`Zero`](crate::ops::Border::Zero) or
    /// [`Wrap`](crate::ops::Border::Wrap) it is the adjoint of [`convolve`](Self::convolve), which says more about kernels.
    ///
    /// # Errors
    /// If the kernel has another number of axes than the filter, is complex while the image is real, is on another GPU, or is not
    /// separable when that method is asked for. Also for a reason that [all filters](Self#errors) have.
    pub fn correlate<T: Inexact, K: Element>(&self, image: &ArrayRef<T>, kernel: &ArrayRef<K>) -> Result<NDArray<T>> {
        Problem::new(self, Operation::Correlate, image.raw(), kernel.raw())?.solve().map(NDArray::from_raw)
    }
}

/// Shorthands for a [`Filter`] along all axes, with the border [`Reflect`](crate::ops::Border::Reflect).
impl<T: Inexact> ArrayRef<T> {
    /// Convolves with a `kernel` of as many axes, into an array of the same shape: `scipy.ndimage.convolve`.
    ///
    /// # Errors
    /// If the kernel has another number of axes, and in the other cases that [`Filter::convolve`] lists.
    pub fn convolve<K: Element>(&self, kernel: &ArrayRef<K>) -> Result<NDArray<T>> {
        Filter::new().convolve(self, kernel)
    }

    /// Correlates with a `kernel` of as many axes, into an array of the same shape: `scipy.ndimage.correlate`.
    ///
    /// # Errors
    /// If the kernel has another number of axes, and in the other cases that [`Filter::correlate`] lists.
    pub fn correlate<K: Element>(&self, kernel: &ArrayRef<K>) -> Result<NDArray<T>> {
        Filter::new().correlate(self, kernel)
    }
}

/// A convolution or a correlation whose arguments have been checked.
struct Problem<'a> {
    filter: &'a Filter,
    operation: Operation,
    image: &'a RawRef,
    /// The kernel, reversed if it is convolved with.
    kernel: RawView<'a>,
    /// The image's axis for each of the kernel's, with the window along it.
    filtered: Vec<FilteredAxis>,
    /// The window along each axis of the image.
    window: Vec<Reach>,
    placement: Placement,
}

impl<'a> Problem<'a> {
    fn new(filter: &'a Filter, operation: Operation, image: &'a RawRef, kernel: &'a RawRef) -> Result<Self> {
        let axes = filter.checked_axes(image)?;
        if kernel.shape().len() != axes.len() {
            return Err(Error::invalid(format!(
                "a kernel of shape {:?} does not suit the axes {axes:?} of shape {:?}; `Filter::along` names the axes to filter",
                kernel.shape(),
                image.shape()
            )));
        }
        if kernel.dtype().is_complex() && !image.dtype().is_complex() {
            return Err(Error::invalid(format!(
                "a complex kernel needs a complex image; cast this one from {}",
                image.dtype()
            )));
        }
        let placement = Placement::of([image, kernel])?;
        if placement.device().as_gpu().is_some() {
            image.dtype().wgsl()?;
        }

        let mut filtered = filter.centre_window(&axes, kernel.shape())?;
        let mut kernel = kernel.view();
        if operation == Operation::Convolve {
            for (kernel_axis, FilteredAxis { reach, .. }) in filtered.iter_mut().enumerate() {
                kernel = kernel.relayout(|layout| layout.step(kernel_axis, -1))?;
                reach.before = reach.size - 1 - reach.before;
            }
        }
        let window = whole_window(&filtered, image.shape().len())?;
        Ok(Self { filter, operation, image, kernel, filtered, window, placement })
    }

    fn solve(&self) -> Result<RawArray> {
        let method = self.filter.method;
        // With one axis or none to go along, there is nothing to separate.
        let long_axes = self.kernel.shape().iter().filter(|&&size| size > 1).count();
        if long_axes > 1
            && (method == FilterMethod::Separable || (method == FilterMethod::Auto && self.is_worth_factorising()))
        {
            if let Some(stages) = self.separable_stages()? {
                return apply_stages(&stages, self.image, &self.placement);
            }
            if method == FilterMethod::Separable {
                let shape = self.kernel.shape();
                return Err(Error::invalid(format!(
                    "the kernel of shape {shape:?} is not separable into finite vectors"
                )));
            }
        }

        let weights = self.weights()?;
        let outside = self.filter.outside(self.image.dtype());
        let rule = Rule::Sum { weights: weights.clone(), zeros: ZeroWeights::Skipped };
        let direct = Stage { window: self.window.clone(), rule, outside };
        let wants_fft =
            method == FilterMethod::Fft || (method == FilterMethod::Auto && self.fft_cost() < self.direct_cost());
        if !wants_fft || long_axes == 0 || self.image.layout().len() == 0 {
            return apply_stages(&[direct], self.image, &self.placement);
        }

        let mut result = by_fft::weighted_sum(self.image, &weights, &self.window, outside, &self.placement)?;
        if method == FilterMethod::Auto {
            by_fft::redo_unless_finite(direct, self.image, &mut result, &self.placement.device())?;
        }
        Ok(result)
    }

    fn direct_cost(&self) -> f64 {
        (self.kernel.layout().len() * self.kernel.dtype().scalars()) as f64
    }

    fn fft_cost(&self) -> f64 {
        let mut cost = COST_OF_FFT;
        for &FilteredAxis { axis, reach } in &self.filtered {
            cost *= 1.0 + (reach.size - 1) as f64 / self.image.shape()[axis].max(1) as f64;
        }
        cost
    }

    /// Whether the kernel is at hand, and would best be applied by its factors if it has any.
    fn is_worth_factorising(&self) -> bool {
        let is_on_gpu = self.placement.device().as_gpu().is_some();
        if is_on_gpu && (!self.kernel.mirror().is_on_host() || self.kernel.layout().len() > MOST_WEIGHTS_TESTED_FOR_GPU)
        {
            return false;
        }

        let mut cost = -COST_OF_PASS;
        for &size in self.kernel.shape().iter().filter(|&&size| size > 1) {
            cost += (size * self.kernel.dtype().scalars()) as f64 + COST_OF_PASS;
        }
        cost < self.direct_cost() && cost < PREFERENCE_FOR_FACTORS * self.fft_cost()
    }

    /// The type of the weights: the image's, but real if the kernel is.
    fn weights_dtype(&self) -> DType {
        if self.kernel.dtype().is_complex() { self.image.dtype() } else { self.image.dtype().real() }
    }

    /// The weights of the sum, with an axis for each of the image's.
    fn weights(&self) -> Result<RawView<'a>> {
        let dtype = self.weights_dtype();
        let is_conjugated = self.operation == Operation::Correlate && dtype.is_complex();
        let mut weights = self.kernel.clone();
        if weights.dtype() != dtype {
            weights = with_dtype!(weights.dtype(), K => convert(weights.typed::<K>(), dtype))?.into();
        }
        if is_conjugated {
            weights = match dtype {
                DType::C32 => weights.typed::<Complex32>().conj().eval()?.into_raw().into(),
                _ => weights.typed::<Complex64>().conj().eval()?.into_raw().into(),
            };
        }

        let shape = self.window.iter().map(|reach| reach.size).collect();
        let mut strides = vec![0; self.window.len()];
        for (filtered, &stride) in self.filtered.iter().zip(weights.layout().strides()) {
            strides[filtered.axis] = stride;
        }
        weights.relayout(|layout| Layout::new(shape, strides, layout.offset()))
    }

    /// A stage for each long axis of the kernel, if it is separable.
    fn separable_stages(&self) -> Result<Option<Vec<Stage<'static>>>> {
        let mut weights = with_dtype!(self.kernel.dtype(), K => widened(self.kernel.typed::<K>()))?;
        if self.operation == Operation::Correlate {
            for weight in &mut weights {
                *weight = weight.conj();
            }
        }
        let precision = match self.image.dtype().real() {
            DType::F32 => Precision { epsilon: f32::EPSILON.into(), smallest: f32::MIN_POSITIVE.into() },
            _ => Precision { epsilon: f64::EPSILON, smallest: f64::MIN_POSITIVE },
        };
        let long: Vec<FilteredAxis> = self.filtered.iter().copied().filter(|each| each.reach.size > 1).collect();
        let sizes: Vec<usize> = long.iter().map(|each| each.reach.size).collect();
        let Some(factors) = factorise(&weights, &sizes, precision) else { return Ok(None) };

        // The earlier stages would have multiplied a constant border by the sums of their weights.
        let rank = self.window.len();
        let mut gain = Complex64::ONE;
        let mut stages = Vec::new();
        for (filtered, factor) in long.into_iter().zip(factors) {
            let constant =
                if self.filter.constant == Complex64::ZERO { Complex64::ZERO } else { self.filter.constant * gain };
            stages.push(Stage {
                window: whole_window(&[filtered], rank)?,
                rule: Rule::sum_along(filtered.axis, rank, &factor, self.weights_dtype(), ZeroWeights::Skipped)?,
                outside: Outside::converting(self.filter.border, constant, self.image.dtype()),
            });
            gain *= factor.iter().sum::<Complex64>();
        }
        Ok(Some(stages))
    }
}

/// A copy of `kernel` in the floating-point type `dtype`.
fn convert<K: Element>(kernel: &ArrayRef<K>, dtype: DType) -> Result<RawArray> {
    Ok(match dtype {
        DType::F32 => kernel.cast::<f32>().eval()?.into_raw(),
        DType::F64 => kernel.cast::<f64>().eval()?.into_raw(),
        DType::C32 => kernel.cast::<Complex32>().eval()?.into_raw(),
        _ => kernel.cast::<Complex64>().eval()?.into_raw(),
    })
}

/// The elements of `kernel` in row-major order. They are converted on the host, so nothing moves if they are there.
fn widened<K: Element>(kernel: &ArrayRef<K>) -> Result<Vec<Complex64>> {
    Ok(kernel.to_vec()?.into_iter().map(cast).collect())
}
