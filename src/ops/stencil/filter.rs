//! The settings that all filters share, and their checks.

use super::stage::{MOST_TAPS, Outside, Reach};
use crate::array::{RawRef, cast};
use crate::error::check_limit;
use crate::layout::axis_flags;
use crate::ops::Border;
use crate::{Complex64, DType, Element, Error, Result};

/// The standard deviations at which a Gaussian is cut off, unless the caller says otherwise. It is SciPy's default.
const DEFAULT_TRUNCATE: f64 = 4.0;

/// How a [convolution](Filter::convolve) or a correlation is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FilterMethod {
    /// The fastest of the others for the kernel's size. Only a kernel that is on the host is tested for being separable.
    ///
    /// A result of the FFT that is not finite is computed again directly, so NaN and infinities spread only as far as the kernel reaches.
    #[default]
    Auto,
    /// A sum over the kernel for each element, whose rounding error is relative to the elements under the kernel.
    Direct,
    /// One axis after another, for a kernel that is an outer product of vectors, up to rounding. A kernel that is only on a GPU is read
    /// back.
    Separable,
    /// A product of spectra, whose cost hardly grows with the kernel. It takes memory for about four copies of the image.
    ///
    /// Its rounding error is relative to the whole image, so a dark region beside a bright one has fewer correct digits, and a result
    /// that should be 0 may be slightly negative. One element that is not finite spoils all of its image.
    Fft,
}

/// The settings of a filter, with the meanings and defaults that they have in `scipy.ndimage`.
///
/// A filter works along some axes of an array, and takes the others as a batch. Its result has the array's shape, type and memory order.
/// A list of sizes or of other settings has one entry for each of those axes, in the order in which they were named, or one for all.
///
/// Arrays have shorthands for the defaults, such as [`gaussian_filter`](crate::ArrayRef::gaussian_filter).
///
/// ```
/// use larmor::{NDArray, ops::{Border, Filter}};
/// let rows = NDArray::from_vec([2, 4], vec![1.0f32, 2.0, 3.0, 4.0, 0.0, 9.0, 0.0, 0.0])?;
/// let filter = Filter::along(&[1]).border(Border::Wrap);
/// assert_eq!(filter.median(&rows, &[3])?.to_vec()?, [2.0, 2.0, 3.0, 3.0, 0.0, 0.0, 0.0, 0.0]);
/// let difference = NDArray::from_vec(3, vec![1.0, 0.0, -1.0])?;
/// assert_eq!(filter.convolve(&rows, &difference)?.to_vec()?, [-2.0, 2.0, 2.0, -2.0, 9.0, 0.0, -9.0, 0.0]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// Every filter fails if an axis is missing or named twice, a list has the wrong length, a window is empty or has more than 2²⁶ elements,
/// an origin is outside its window, or the constant is complex and the array is not. It also fails if the array's GPU lacks its type or
/// is lost, or if memory runs out.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Filter {
    /// `None` stands for all axes.
    axes: Option<Vec<usize>>,
    pub(super) border: Border,
    /// What takes the place of the zeros of [`Border::Zero`].
    pub(super) constant: Complex64,
    origin: Vec<isize>,
    pub(super) method: FilterMethod,
    pub(super) truncate: f64,
    pub(super) orders: Vec<usize>,
}

impl Default for Filter {
    fn default() -> Self {
        Self::new()
    }
}

/// One axis that is filtered, and the window along it.
#[derive(Clone, Copy)]
pub(super) struct FilteredAxis {
    pub axis: usize,
    pub reach: Reach,
}

impl Filter {
    /// A filter along all axes.
    pub fn new() -> Self {
        Self {
            axes: None,
            border: Border::Reflect,
            constant: Complex64::ZERO,
            origin: vec![0],
            method: FilterMethod::Auto,
            truncate: DEFAULT_TRUNCATE,
            orders: vec![0],
        }
    }

    /// A filter along `axes`, for which the other axes are a batch.
    pub fn along(axes: &[usize]) -> Self {
        Self { axes: Some(axes.to_vec()), ..Self::new() }
    }

    /// Sets what lies beyond the edges, which is otherwise [`Border::Reflect`]. It is SciPy's `mode`.
    pub fn border(self, border: Border) -> Self {
        Self { border, constant: Complex64::ZERO, ..self }
    }

    /// Has `value` lie beyond the edges, in place of a [`border`](Self::border): SciPy's `mode="constant"` with `cval`. It is converted
    /// to double precision, and then to the array's type as Rust's `as` does.
    pub fn constant<T: Element>(self, value: T) -> Self {
        Self { border: Border::Zero, constant: cast(value), ..self }
    }

    /// Moves the centre of the window or the kernel along each axis, from its element `size / 2` to `size / 2 + origin`.
    pub fn origin(self, origin: &[isize]) -> Self {
        Self { origin: origin.to_vec(), ..self }
    }

    /// Sets how [`convolve`](Self::convolve) and [`correlate`](Self::correlate) are computed.
    pub fn method(self, method: FilterMethod) -> Self {
        Self { method, ..self }
    }

    /// Cuts a [`gaussian`](Self::gaussian) off at this many standard deviations, in place of 4.
    pub fn truncate(self, truncate: f64) -> Self {
        Self { truncate, ..self }
    }

    /// Has [`gaussian`](Self::gaussian) take the derivative of this order along each axis, in place of 0.
    pub fn orders(self, orders: &[usize]) -> Self {
        Self { orders: orders.to_vec(), ..self }
    }

    /// The axes of `image` that are filtered, after the checks that need no window.
    pub(super) fn checked_axes(&self, image: &RawRef) -> Result<Vec<usize>> {
        if self.constant.im != 0.0 && !image.dtype().is_complex() {
            let dtype = image.dtype();
            return Err(Error::invalid(format!(
                "the constant {} is complex, but the array is of {dtype}",
                self.constant
            )));
        }
        let Some(axes) = &self.axes else { return Ok((0..image.shape().len()).collect()) };
        axis_flags(image.shape(), axes)?;
        Ok(axes.clone())
    }

    /// Centres a window of `sizes` along `axes`, at this filter's origin.
    pub(super) fn centre_window(&self, axes: &[usize], sizes: &[usize]) -> Result<Vec<FilteredAxis>> {
        let sizes = one_for_each("sizes", sizes, axes.len())?;
        let origins = one_for_each("origins", &self.origin, axes.len())?;

        let mut filtered = Vec::new();
        for (number, &axis) in axes.iter().enumerate() {
            let size = sizes[number];
            let origin = origins[number];
            if size == 0 {
                return Err(Error::invalid(format!("the filter's window is empty along axis {axis}")));
            }
            check_limit("the length of a filter's window", size as u64, MOST_TAPS)?;
            let Some(before) = (size / 2).checked_add_signed(origin).filter(|&before| before < size) else {
                return Err(Error::invalid(format!(
                    "the origin {origin} is outside the window of {size} along axis {axis}"
                )));
            };
            filtered.push(FilteredAxis { axis, reach: Reach { size, before } });
        }
        Ok(filtered)
    }

    /// What lies outside an array of `dtype`.
    pub(super) fn outside(&self, dtype: DType) -> Outside {
        Outside::converting(self.border, self.constant, dtype)
    }
}

/// The window for each of `rank` axes, which extends along those that are `filtered`.
pub(super) fn whole_window(filtered: &[FilteredAxis], rank: usize) -> Result<Vec<Reach>> {
    let mut window = vec![Reach::NONE; rank];
    let mut taps = 1u64;
    for &FilteredAxis { axis, reach } in filtered {
        window[axis] = reach;
        taps = taps.saturating_mul(reach.size as u64);
    }
    check_limit("the number of elements in a filter's window", taps, MOST_TAPS)?;
    Ok(window)
}

/// One of `values` for each of `count` axes, where a single value serves all. `what` names them in the plural.
pub(super) fn one_for_each<T: Copy>(what: &str, values: &[T], count: usize) -> Result<Vec<T>> {
    match values {
        [value] => Ok(vec![*value; count]),
        _ if values.len() == count => Ok(values.to_vec()),
        _ => Err(Error::invalid(format!(
            "there are {} {what} for {count} axes; give one for each, or one for all",
            values.len()
        ))),
    }
}
