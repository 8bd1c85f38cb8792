//! Windowing: choosing the values that a picture shows as black and as white. Percentiles run from 0 to 100.

use std::f64::consts::PI;

use super::part::Part;

/// The values that are shown as black and as white. Those between them are greys.
pub(super) struct Window {
    black: f64,
    white: f64,
}

impl Window {
    /// The window for `values`, which are one `part` of an array's elements, such as their magnitudes.
    ///
    /// `percentile` says how many of them lie inside it, so that a few outliers do not take all the contrast. A phase is
    /// always shown from -π to π.
    pub fn new(values: &[f64], part: Part, percentile: f64) -> Self {
        let finite_values = || values.iter().copied().filter(|value| value.is_finite()).collect();
        match part {
            Part::Phase => Self { black: -PI, white: PI },
            Part::Log => Self::logarithmic(finite_values(), percentile),
            Part::Magnitude | Part::Real | Part::Imag => Self::linear(finite_values(), percentile),
        }
    }

    /// The window for logarithms: the greatest of `values` is white, and the lowest `100 - percentile` per cent are black.
    fn logarithmic(mut values: Vec<f64>, percentile: f64) -> Self {
        let least = at_percentile(&mut values, 100.0 - percentile);
        let white = at_percentile(&mut values, 100.0);
        // Equal values still need a window of some width.
        let black = if least < white { least } else { white - 1.0 };
        Self { black, white }
    }

    /// The window in which the magnitude at `percentile` is white. It starts at 0, or lies around 0 if any value is negative.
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
        let black = if is_signed { -white } else { 0.0 };
        Self { black, white }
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
