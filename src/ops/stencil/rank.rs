//! The filters that pick one element of each window by its rank: median, minimum and maximum.

use super::apply_stages;
use super::filter::{Filter, whole_window};
use super::stage::{Rule, Stage};
use crate::array::{Placement, RawArray, RawRef};
use crate::{ArrayRef, NDArray, Ordered, Result};

impl Filter {
    /// The median of `image` over a window of `sizes`: `scipy.ndimage.median_filter`.
    ///
    /// Of an even number of elements it takes the greater of the middle two, as SciPy does. NaN counts as greater than any number, as
    /// in a sort, so a lone one is removed. SciPy has no rule for NaN.
    ///
    /// # Errors
    /// If the array is on a GPU and the window has more than 16,384 elements, or for a reason that [all filters](Self#errors) have.
    pub fn median<T: Ordered>(&self, image: &ArrayRef<T>, sizes: &[usize]) -> Result<NDArray<T>> {
        self.median_untyped(image.raw(), sizes).map(NDArray::from_raw)
    }

    /// The least element of `image` in a window of `sizes`, or NaN if it has one: `scipy.ndimage.minimum_filter`.
    ///
    /// # Errors
    /// For a reason that [all filters](Self#errors) have.
    pub fn minimum<T: Ordered>(&self, image: &ArrayRef<T>, sizes: &[usize]) -> Result<NDArray<T>> {
        self.extreme(image.raw(), sizes, || Rule::Least).map(NDArray::from_raw)
    }

    /// The greatest element of `image` in a window of `sizes`, or NaN if it has one: `scipy.ndimage.maximum_filter`.
    ///
    /// # Errors
    /// For a reason that [all filters](Self#errors) have.
    pub fn maximum<T: Ordered>(&self, image: &ArrayRef<T>, sizes: &[usize]) -> Result<NDArray<T>> {
        self.extreme(image.raw(), sizes, || Rule::Greatest).map(NDArray::from_raw)
    }

    fn median_untyped(&self, image: &RawRef, sizes: &[usize]) -> Result<RawArray> {
        let filtered = self.centre_window(&self.checked_axes(image)?, sizes)?;
        let window = whole_window(&filtered, image.shape().len())?;
        let stage = Stage { window, rule: Rule::Median, outside: self.outside(image.dtype()) };
        apply_stages(&[stage], image, &Placement::of([image])?)
    }

    /// The least or the greatest element of each window, which can be found along one axis after another.
    fn extreme(&self, image: &RawRef, sizes: &[usize], rule: fn() -> Rule<'static>) -> Result<RawArray> {
        let mut stages = Vec::new();
        for filtered in self.centre_window(&self.checked_axes(image)?, sizes)? {
            if filtered.reach.size > 1 {
                let window = whole_window(&[filtered], image.shape().len())?;
                stages.push(Stage { window, rule: rule(), outside: self.outside(image.dtype()) });
            }
        }
        apply_stages(&stages, image, &Placement::of([image])?)
    }
}

/// Shorthands for a [`Filter`] along all axes, with the border [`Reflect`](crate::ops::Border::Reflect).
impl<T: Ordered> ArrayRef<T> {
    /// The median over a window of `size` along all axes: `scipy.ndimage.median_filter`.
    ///
    /// # Errors
    /// If `size` is 0, and in the other cases that [`Filter::median`] lists.
    pub fn median_filter(&self, size: usize) -> Result<NDArray<T>> {
        Filter::new().median(self, &[size])
    }

    /// The least element in a window of `size` along all axes: `scipy.ndimage.minimum_filter`.
    ///
    /// # Errors
    /// If `size` is 0, and in the other cases that [`Filter::minimum`] lists.
    pub fn minimum_filter(&self, size: usize) -> Result<NDArray<T>> {
        Filter::new().minimum(self, &[size])
    }

    /// The greatest element in a window of `size` along all axes: `scipy.ndimage.maximum_filter`.
    ///
    /// # Errors
    /// If `size` is 0, and in the other cases that [`Filter::maximum`] lists.
    pub fn maximum_filter(&self, size: usize) -> Result<NDArray<T>> {
        Filter::new().maximum(self, &[size])
    }
}
