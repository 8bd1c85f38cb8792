//! The band of frequencies that time segments must serve, and how many that takes.

use super::segments::Segments;
use crate::{Error, Result};

/// The most cycles by which two pixels may drift apart during a readout. 60 ms with 1,000 Hz between the extremes is within it.
const MOST_CYCLES: f64 = 64.0;
/// Below this range single precision decides the error. Above it, least squares amplifies the error until it ruins the image.
const TOLERANCES: std::ops::RangeInclusive<f64> = 1e-5..=1e-3;
/// A normal form's error makes its least eigenvalues negative, and solvers then diverge. So it is never above the NUFFT's own.
const GREATEST_NORMAL_TOLERANCE: f64 = 1e-4;

/// The lowest and the highest frequency of a field map, and the error that is allowed in their phases.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    pub lowest: f64,
    pub highest: f64,
    pub tolerance: f64,
}

/// How many segments the operator has, and how many its normal form.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SegmentCounts {
    pub transform: usize,
    pub normal: usize,
}

impl Band {
    /// The band of the frequencies in `hertz`, for samples at `times`. One that would take absurdly many segments is refused.
    pub fn new(hertz: &[f32], times: &[f64], tolerance: f64) -> Result<Self> {
        if !TOLERANCES.contains(&tolerance) {
            return Err(Error::invalid(format!(
                "the tolerance of time segments is from 1e-5 to 1e-3, not {tolerance}"
            )));
        }
        if !hertz.iter().all(|value| value.is_finite()) || !times.iter().all(|time| time.is_finite()) {
            return Err(Error::invalid("the frequencies or the samples' times hold NaN or infinity"));
        }

        let [lowest, highest] = extremes(hertz.iter().map(|&value| f64::from(value)));
        let [first, last] = extremes(times.iter().copied());
        let cycles = (highest - lowest) * (last - first);
        if cycles > MOST_CYCLES {
            return Err(Error::invalid(format!(
                "the field map runs from {lowest:.0} to {highest:.0} Hz, which in a readout of {:.1} ms is {cycles:.0} cycles, and \
                 the limit is {MOST_CYCLES}; check that the units are hertz and seconds, and that no noise is outside the object",
                1e3 * (last - first)
            )));
        }
        Ok(Self { lowest, highest, tolerance })
    }

    /// The frequency in its middle.
    pub(super) fn centre(&self) -> f64 {
        (self.lowest + self.highest) / 2.0
    }

    /// The segments of the operator, whose frequencies count from the [centre](Self::centre).
    pub(super) fn segments(&self, times: &[f64]) -> Segments {
        Segments::new(times, self.highest - self.lowest, self.tolerance)
    }

    /// The segments of the normal form. Its frequencies are the differences between two pixels', which fill twice the band.
    pub(super) fn segments_of_normal(&self, times: &[f64]) -> Segments {
        Segments::new(times, 2.0 * (self.highest - self.lowest), self.tolerance.min(GREATEST_NORMAL_TOLERANCE))
    }

    /// How many segments there are for samples at `times`.
    pub fn counts(&self, times: &[f64]) -> SegmentCounts {
        SegmentCounts {
            transform: self.segments(times).times.len(),
            normal: self.segments_of_normal(times).times.len(),
        }
    }
}

/// The least and the greatest of `values`.
fn extremes(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut least = f64::INFINITY;
    let mut greatest = f64::NEG_INFINITY;
    for value in values {
        least = least.min(value);
        greatest = greatest.max(value);
    }
    [least, greatest]
}
