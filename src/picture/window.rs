//! Which values are black and white.

use std::f64::consts::PI;

use super::Part;

pub(super) struct Window {
    black: f64,
    white: f64,
}

impl Window {
    pub fn new(values: &[f64], part: Part, percentile: f64) -> Self {
        let mut finite: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
        let (black, white) = match part {
            Part::Phase => (-PI, PI),
            Part::Log => match (at_percentile(&mut finite, 100.0 - percentile), at_percentile(&mut finite, 100.0)) {
                (least, greatest) if least < greatest => (least, greatest),
                (_, constant) => (constant - 1.0, constant),
            },
            _ => {
                let is_signed = finite.iter().any(|&value| value < 0.0);
                finite.iter_mut().for_each(|value| *value = value.abs());
                // In a picture of a few dots, the percentile is background.
                let levels = [percentile, 100.0].into_iter().map(|percentile| at_percentile(&mut finite, percentile));
                let white = levels.into_iter().find(|&level| level > 0.0).unwrap_or(1.0);
                (if is_signed { -white } else { 0.0 }, white)
            }
        };
        Self { black, white }
    }

    pub fn grey(&self, value: f64) -> u8 {
        // The cast saturates, and takes NaN to 0.
        ((value - self.black) / (self.white - self.black) * 255.0).round() as u8
    }
}

fn at_percentile(values: &mut [f64], percentile: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((percentile / 100.0 * last as f64).round() as usize, f64::total_cmp).1
}
