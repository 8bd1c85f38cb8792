//! Which values are black and white.

use std::f64::consts::PI;

use super::part::Part;

/// The values that are shown as black and as white. Those between them are greys.
pub(super) struct Window {
    black: f64,
    white: f64,
}

impl Window {
    /// The window for `values`, which are `part` of an array's elements, with the value at `percentile` as white.
    pub fn new(values: &[f64], part: Part, percentile: f64) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite()).collect();
        match part {
            Part::Phase => Self { black: -PI, white: PI },
            Part::Log => Self::logarithmic(finite(), percentile),
            Part::Magnitude | Part::Real | Part::Imag => Self::linear(finite(), percentile),
        }
    }

    /// A window up to the greatest of `values`, in which the share beyond `percentile` is lost at the dark end.
    fn logarithmic(mut values: Vec<f64>, percentile: f64) -> Self {
        let least = at_percentile(&mut values, 100.0 - percentile);
        let white = at_percentile(&mut values, 100.0);
        Self { black: if least < white { least } else { white - 1.0 }, white }
    }

    /// A window from 0, or around 0 if any of `values` is negative.
    fn linear(mut values: Vec<f64>, percentile: f64) -> Self {
        let is_signed = values.iter().any(|&value| value < 0.0);
        for value in &mut values {
            *value = value.abs();
        }

        let mut white = at_percentile(&mut values, percentile);
        // In a picture of a few dots, the percentile is background.
        if white == 0.0 {
            white = at_percentile(&mut values, 100.0);
        }
        if white == 0.0 {
            white = 1.0;
        }
        Self { black: if is_signed { -white } else { 0.0 }, white }
    }

    /// The grey level of `value`, from 0 for black to 255 for white.
    pub fn grey(&self, value: f64) -> u8 {
        // The cast saturates, and takes NaN to 0.
        ((value - self.black) / (self.white - self.black) * 255.0).round() as u8
    }
}

/// The one of `values` that is nearest to `percentile`, or 0 if there are none. It reorders them.
fn at_percentile(values: &mut [f64], percentile: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let rank = (percentile / 100.0 * last as f64).round() as usize;
    let (_, value, _) = values.select_nth_unstable_by(rank, f64::total_cmp);
    *value
}
