//! Time segmentation: the phase at any time, as a weighted sum of the phases at a few times.
//!
//! For each frequency `f` in a band about 0, `exp(−2πi f t) ≈ Σ b_l(t) exp(−2πi f τ_l)`. Each time `τ_l` with its weights `b_l` is a
//! *segment*. The weights are least-squares interpolators over the whole band (Fessler and others, IEEE Transactions on Signal
//! Processing, 2005). So a rare frequency is served as well as a common one, and the weights are real.
//!
//! Each new segment is put where the error is largest, until that is small enough. This is a pivoted Cholesky factorisation of the
//! phases' correlation between two times, and what is left of its diagonal is the squared error at each time.

use std::f64::consts::PI;

/// The segments for some times.
pub(super) struct Segments {
    /// The time `τ_l` of each, in seconds.
    pub times: Vec<f64>,
    /// The weights `b_l` of each, at all the times.
    pub weights: Vec<Vec<f64>>,
}

impl Segments {
    /// As few segments as keep the root mean square error over a band of `bandwidth` hertz within `tolerance`, at each of `times`.
    pub fn new(times: &[f64], bandwidth: f64, tolerance: f64) -> Self {
        let mut squared_errors = vec![1.0; times.len()];
        let mut pivots = Vec::new();
        let mut rows: Vec<Vec<f64>> = Vec::new();
        while let Some(pivot) = worst_above(&squared_errors, tolerance * tolerance) {
            let mut row: Vec<f64> = times.iter().map(|time| correlation(time - times[pivot], bandwidth)).collect();
            for earlier in &rows {
                subtract(&mut row, earlier[pivot], earlier);
            }
            let error_at_pivot = squared_errors[pivot].sqrt();
            for (value, squared_error) in row.iter_mut().zip(&mut squared_errors) {
                *value /= error_at_pivot;
                *squared_error -= *value * *value;
            }
            pivots.push(pivot);
            rows.push(row);
        }
        Self { times: pivots.iter().map(|&pivot| times[pivot]).collect(), weights: back_substitute(rows, &pivots) }
    }
}

/// The mean of `exp(2πi f lag)` over a band of `bandwidth` about 0.
fn correlation(lag: f64, bandwidth: f64) -> f64 {
    let angle = PI * bandwidth * lag;
    if angle == 0.0 { 1.0 } else { angle.sin() / angle }
}

/// Where the greatest of `errors` is, or the first of equal ones, unless none is above `limit`.
fn worst_above(errors: &[f64], limit: f64) -> Option<usize> {
    let mut worst = None;
    let mut greatest = limit;
    for (place, &error) in errors.iter().enumerate() {
        if error > greatest {
            greatest = error;
            worst = Some(place);
        }
    }
    worst
}

/// Subtracts `factor` times `other` from `row`.
fn subtract(row: &mut [f64], factor: f64, other: &[f64]) {
    for (value, other_value) in row.iter_mut().zip(other) {
        *value -= factor * other_value;
    }
}

/// Turns the `rows` of the Cholesky factor into weights, each of which is 1 at its own pivot and 0 at the other `pivots`.
fn back_substitute(mut rows: Vec<Vec<f64>>, pivots: &[usize]) -> Vec<Vec<f64>> {
    for (segment, &pivot) in pivots.iter().enumerate().rev() {
        let (earlier_rows, rest) = rows.split_at_mut(segment);
        let row = &mut rest[0];
        let diagonal = row[pivot];
        for value in row.iter_mut() {
            *value /= diagonal;
        }
        for earlier in earlier_rows {
            let factor = earlier[pivot];
            subtract(earlier, factor, row);
        }
    }
    rows
}
