//! Fitting the magnitudes of an inversion recovery, which has lost its signs.
//!
//! The signal is negative up to its null, and positive after that. So each place for the null gives a series with signs, and the one
//! that is fitted best is the least-squares fit of the magnitudes.

use super::dictionary::Dictionary;
use super::rows::{INVERSION, RESIDUAL, TIME};
use crate::mri::Relaxation;
use crate::ops::Expr;
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// With up to this many different times, the null is tried between each two.
const MOST_TIMES_TRIED: usize = 12;
/// With more, it is tried on both sides of the least magnitude, and then this many times where the best curve so far has it.
const CORRECTIONS: usize = 2;

/// The inversion times, on a device.
pub(super) struct InversionTimes {
    /// The time of each image, as a column.
    column: NDArray<f32>,
    /// The different ones, in ascending order.
    different: Vec<f64>,
}

impl InversionTimes {
    pub fn new(relaxation: &Relaxation, device: &Device) -> Result<Self> {
        let times = relaxation.times();
        let column = NDArray::from_fn([times.len(), 1], |index| times[index[0]] as f32)?.on(device);
        Ok(Self { column, different: relaxation.different_times() })
    }

    /// Does [`Dictionary::search`] on `magnitudes`, with the signs that fit best.
    pub fn search(&self, dictionary: &Dictionary, magnitudes: &ArrayRef<Complex32>) -> Result<NDArray<f32>> {
        let with_signs =
            |is_negative: Expr<u32>| dictionary.search(&is_negative.select(-magnitudes, magnitudes).eval()?);

        if self.different.len() <= MOST_TIMES_TRIED {
            let mut best = dictionary.search(magnitudes)?;
            for &time in &self.different[1..] {
                keep_better(&mut best, &with_signs(self.column.less(time as f32))?)?;
            }
            return Ok(best);
        }

        let least = magnitudes.abs2().argmin(0).eval()?;
        let time_of_least = self.column.view().index_axis(1, 0)?.gather(0, &least)?;
        let mut best = with_signs(self.column.less(&time_of_least))?;
        keep_better(&mut best, &with_signs(self.column.less_equal(&time_of_least))?)?;
        for _ in 0..CORRECTIONS {
            // A curve whose B is below its A has no null.
            let inversion = best.view().index_axis(0, INVERSION)?;
            let null = (best.view().index_axis(0, TIME)? * inversion.maximum(1.0).log()).eval()?;
            keep_better(&mut best, &with_signs(self.column.less(&null))?)?;
        }
        Ok(best)
    }
}

/// Replaces the maps `best` with `other` in the pixels where those have the smaller residual.
fn keep_better(best: &mut NDArray<f32>, other: &ArrayRef<f32>) -> Result<()> {
    let is_better = other.view().index_axis(0, RESIDUAL)?.less(best.view().index_axis(0, RESIDUAL)?).eval()?;
    best.update(|best| is_better.select(other, best))
}
