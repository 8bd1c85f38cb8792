//! The linear filters that have their own weights along each axis: Gaussian, uniform and Sobel's.

use super::apply_stages;
use super::filter::{Filter, FilteredAxis, one_for_each, whole_window};
use super::stage::{Reach, Rule, Stage, ZeroWeights};
use crate::array::{Placement, RawArray, RawRef};
use crate::error::check_limit;
use crate::layout::check_axis;
use crate::{ArrayRef, Complex64, Error, Inexact, NDArray, Result};

/// SciPy leaves an axis alone if its standard deviation is no more than this.
const NEGLIGIBLE_SIGMA: f64 = 1e-15;
const HIGHEST_ORDER: u64 = 32;

impl Filter {
    /// Blurs `image` by a Gaussian with the standard deviations `sigmas`, in pixels: `scipy.ndimage.gaussian_filter`.
    ///
    /// The Gaussian is [cut off](Self::truncate), and scaled to a sum of 1. It can also [differentiate](Self::orders). An axis whose
    /// standard deviation is 0 is left alone, whatever its order.
    ///
    /// # Errors
    /// If a standard deviation or the truncation is negative or not finite, an order is above 32, or for a reason that
    /// [all filters](Self#errors) have.
    pub fn gaussian<T: Inexact>(&self, image: &ArrayRef<T>, sigmas: &[f64]) -> Result<NDArray<T>> {
        self.gaussian_untyped(image.raw(), sigmas).map(NDArray::from_raw)
    }

    /// The mean of `image` over a window of `sizes`: `scipy.ndimage.uniform_filter`.
    ///
    /// Each window is summed afresh, so NaN spreads only as far as the window reaches. In SciPy it spoils the rest of its line.
    ///
    /// # Errors
    /// For a reason that [all filters](Self#errors) have.
    pub fn uniform<T: Inexact>(&self, image: &ArrayRef<T>, sizes: &[usize]) -> Result<NDArray<T>> {
        self.uniform_untyped(image.raw(), sizes).map(NDArray::from_raw)
    }

    /// Sobel's derivative of `image`, with the weights `[-1, 0, 1]` along `axis` and `[1, 2, 1]` along the filter's other axes:
    /// `scipy.ndimage.sobel`.
    ///
    /// # Errors
    /// If `axis` is not one of the filter's, or for a reason that [all filters](Self#errors) have.
    pub fn sobel<T: Inexact>(&self, image: &ArrayRef<T>, axis: usize) -> Result<NDArray<T>> {
        self.sobel_untyped(image.raw(), axis).map(NDArray::from_raw)
    }

    fn gaussian_untyped(&self, image: &RawRef, sigmas: &[f64]) -> Result<RawArray> {
        let axes = self.checked_axes(image)?;
        let sigmas = one_for_each("standard deviations", sigmas, axes.len())?;
        let orders = one_for_each("orders", &self.orders, axes.len())?;
        check_not_negative("truncation", self.truncate)?;
        let mut sizes = Vec::new();
        for (&sigma, &order) in sigmas.iter().zip(&orders) {
            check_not_negative("standard deviation", sigma)?;
            check_limit("the order of a Gaussian's derivative", order as u64, HIGHEST_ORDER)?;
            let radius = (self.truncate * sigma + 0.5) as usize;
            sizes.push(radius.saturating_mul(2).saturating_add(1));
        }

        let mut stages = Vec::new();
        for (number, filtered) in self.centre_window(&axes, &sizes)?.into_iter().enumerate() {
            if sigmas[number] > NEGLIGIBLE_SIGMA {
                let weights = gaussian_weights(sigmas[number], sizes[number] / 2, orders[number]);
                stages.push(self.line_stage(image, filtered, &weights)?);
            }
        }
        apply_stages(&stages, image, &Placement::of([image])?)
    }

    fn uniform_untyped(&self, image: &RawRef, sizes: &[usize]) -> Result<RawArray> {
        let axes = self.checked_axes(image)?;
        let mut stages = Vec::new();
        for filtered in self.centre_window(&axes, sizes)? {
            let Reach { size, .. } = filtered.reach;
            if size > 1 {
                stages.push(self.line_stage(image, filtered, &vec![1.0 / size as f64; size])?);
            }
        }
        apply_stages(&stages, image, &Placement::of([image])?)
    }

    fn sobel_untyped(&self, image: &RawRef, axis: usize) -> Result<RawArray> {
        let axes = self.checked_axes(image)?;
        check_axis(image.shape(), axis)?;
        if !axes.contains(&axis) {
            return Err(Error::invalid(format!(
                "the derivative's axis {axis} is not among the filter's axes {axes:?}"
            )));
        }

        // With a constant border the order matters, and SciPy differentiates first.
        let mut stages = Vec::new();
        for filtered in self.centre_window(&axes, &[3])? {
            if filtered.axis == axis {
                stages.insert(0, self.line_stage(image, filtered, &[-1.0, 0.0, 1.0])?);
            } else {
                stages.push(self.line_stage(image, filtered, &[1.0, 2.0, 1.0])?);
            }
        }
        apply_stages(&stages, image, &Placement::of([image])?)
    }

    /// The stage that correlates `image` with real `weights` along one axis.
    fn line_stage(&self, image: &RawRef, filtered: FilteredAxis, weights: &[f64]) -> Result<Stage<'static>> {
        let rank = image.shape().len();
        let weights: Vec<Complex64> = weights.iter().map(Complex64::from).collect();
        Ok(Stage {
            window: whole_window(&[filtered], rank)?,
            rule: Rule::sum_along(filtered.axis, rank, &weights, image.dtype().real(), ZeroWeights::Multiplied)?,
            outside: self.outside(image.dtype()),
        })
    }
}

fn check_not_negative(what: &str, value: f64) -> Result<()> {
    if value.is_finite() && value >= 0.0 {
        return Ok(());
    }
    Err(Error::invalid(format!("a Gaussian's {what} must be finite and not negative, but is {value}")))
}

/// The weights whose correlation is a convolution with the derivative of a Gaussian, which is sampled out to `radius`.
fn gaussian_weights(sigma: f64, radius: usize, order: usize) -> Vec<f64> {
    let variance = sigma * sigma;
    let mut weights = Vec::new();
    let mut total = 0.0;
    for tap in 0..=2 * radius {
        let x = radius as f64 - tap as f64;
        let mut derivative = (-0.5 * x * x / variance).exp();
        total += derivative;

        // Each derivative of a Gaussian follows from the two before it, as Hermite's polynomials do.
        let mut previous = 0.0;
        for lower_order in 0..order {
            let next = -(x * derivative + lower_order as f64 * previous) / variance;
            previous = derivative;
            derivative = next;
        }
        weights.push(derivative);
    }
    weights.iter().map(|weight| weight / total).collect()
}

/// Shorthands for a [`Filter`] along all axes, with the border [`Reflect`](crate::ops::Border::Reflect).
impl<T: Inexact> ArrayRef<T> {
    /// Blurs along all axes by a Gaussian whose standard deviation is `sigma` pixels: `scipy.ndimage.gaussian_filter`.
    ///
    /// # Errors
    /// If `sigma` is negative or not finite, and in the other cases that [`Filter::gaussian`] lists.
    pub fn gaussian_filter(&self, sigma: f64) -> Result<NDArray<T>> {
        Filter::new().gaussian(self, &[sigma])
    }

    /// The mean over a window of `size` along all axes: `scipy.ndimage.uniform_filter`.
    ///
    /// # Errors
    /// If `size` is 0, and in the other cases that [`Filter::uniform`] lists.
    pub fn uniform_filter(&self, size: usize) -> Result<NDArray<T>> {
        Filter::new().uniform(self, &[size])
    }

    /// Sobel's derivative along `axis`, smoothed along all other axes: `scipy.ndimage.sobel`.
    ///
    /// # Errors
    /// If there is no such `axis`, and in the other cases that [`Filter::sobel`] lists.
    pub fn sobel(&self, axis: usize) -> Result<NDArray<T>> {
        Filter::new().sobel(self, axis)
    }
}
