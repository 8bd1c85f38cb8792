//! The settings that trade a NUFFT's accuracy against its speed and memory.

use crate::{Error, Result};

/// How exact a [`Nufft`](super::Nufft) is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Accuracy {
    pub(super) tolerance: f64,
    pub(super) oversampling: Option<f64>,
}

impl Default for Accuracy {
    fn default() -> Self {
        Self { tolerance: 1e-4, oversampling: None }
    }
}

impl Accuracy {
    /// Sets the relative error, from 0.1 to 1e-6: 1e-4 by default. Rounding adds up to about 1e-6.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the least ratio of the grid to the image on each axis, from 1.25 to 4. By default it is 1.5, or 1.25 for a
    /// volume.
    ///
    /// A coarse grid amplifies rounding, so one that could not reach the tolerance is made finer.
    pub fn oversampling(self, oversampling: f64) -> Self {
        Self { oversampling: Some(oversampling), ..self }
    }

    /// The oversampling for images of `size`, or an error if either setting is out of its range.
    pub(super) fn checked_oversampling(self, size: &[usize]) -> Result<f64> {
        let is_volume = size.iter().filter(|&&len| len > 1).count() == 3;
        let oversampling = self.oversampling.unwrap_or(if is_volume { 1.25 } else { 1.5 });
        if !(1e-6..=0.1).contains(&self.tolerance) || !(1.25..=4.0).contains(&oversampling) {
            return Err(Error::invalid(format!(
                "a NUFFT takes a tolerance from 1e-6 to 0.1 and an oversampling from 1.25 to 4, not {:e} and {oversampling}",
                self.tolerance
            )));
        }
        Ok(oversampling)
    }
}
