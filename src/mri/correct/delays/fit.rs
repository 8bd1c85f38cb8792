//! How well the central samples of a group of spokes fit one image for each coil, and how other delays would make them fit better.
//!
//! If an image is random within a square of side `w`, two samples `(u, v)` apart have the covariance `sinc(w u) sinc(w v)`. With the
//! noise on its diagonal that is a matrix `C`, and the samples `y` are the likelier the smaller `yᵀ C⁻¹ y` is. That number is the misfit of
//! the best regularised image, which itself is never needed. This is Gaussian process regression, on a few hundred samples.
//!
//! `C` is real, so the real and the imaginary part of each coil are two columns of a real matrix `y`.

use std::f64::consts::PI;

use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, MatRef, Side};

use super::Delays;
use super::groups::Group;
use super::prior::Prior;
use super::spokes::Vector;

/// Below this angle a sinc is its Taylor series, as its quotient would be mostly rounding.
const SMALL_ANGLE: f64 = 1e-3;

/// The samples of one group, fitted under some delays.
pub(super) struct Fit {
    prior: Prior,
    positions: Vec<Position>,
    /// Cholesky's factors of `C`.
    factors: Llt<f64>,
    /// `C⁻¹ y`.
    weights: Mat<f64>,
    /// `yᵀ C⁻¹ y` for each number in `y`.
    mean_misfit: f64,
}

/// Gauss-Newton's equations for a change of x, y and xy: `information × change = pull`.
pub(super) struct Equations {
    /// The inverse of the delays' covariance.
    pub information: Mat<f64>,
    pub pull: Mat<f64>,
    /// How many numbers were fitted, which is also their misfit on the scale of these equations.
    pub numbers: f64,
}

/// Where one sample is.
struct Position {
    /// Along x and y.
    phases: [Phase; 2],
    /// The step of its spoke.
    step: Vector,
}

/// One coordinate of a position times `π w`, with its sine and cosine. Those of a difference follow from these, which is far quicker.
#[derive(Clone, Copy)]
struct Phase {
    angle: f64,
    sin: f64,
    cos: f64,
}

impl Phase {
    fn new(angle: f64) -> Self {
        Self { angle, sin: angle.sin(), cos: angle.cos() }
    }

    /// `sin(a) / a`, for the angle `a` from `other` to this one.
    fn sinc_from(self, other: Self) -> f64 {
        let angle = self.angle - other.angle;
        if angle.abs() < SMALL_ANGLE {
            return 1.0 - angle * angle / 6.0;
        }
        (self.sin * other.cos - self.cos * other.sin) / angle
    }

    /// The derivative of `sin(a) / a`, for the angle `a` from `other` to this one.
    fn slope_from(self, other: Self) -> f64 {
        let angle = self.angle - other.angle;
        if angle.abs() < SMALL_ANGLE {
            return -angle / 3.0;
        }
        (self.cos * other.cos + self.sin * other.sin - self.sinc_from(other)) / angle
    }
}

impl Fit {
    /// Fits the samples of `group`, where `delays` put them.
    pub fn new(group: &Group, delays: Delays, prior: Prior) -> Self {
        let mut positions = Vec::new();
        let mut values = Vec::new();
        for readout in group {
            let shift = delays.shift(readout.step);
            for sample in &readout.samples {
                let coordinate = |axis: usize| readout.nearest[axis] + shift[axis] + sample.steps * readout.step[axis];
                let phases = [0, 1].map(|axis| Phase::new(PI * prior.width * coordinate(axis)));
                positions.push(Position { phases, step: readout.step });
                values.extend(sample.coils.iter().flat_map(|value| [value.re, value.im]));
            }
        }
        let count = positions.len();
        let data = MatRef::from_row_major_slice(&values, count, values.len() / count).to_owned();

        // Only the lower triangle is read.
        let mut covariance = Mat::zeros(count, count);
        for (column, other) in positions.iter().enumerate() {
            let entries = covariance.col_as_slice_mut(column);
            for row in column..count {
                let [x, y] = positions[row].phases;
                entries[row] = x.sinc_from(other.phases[0]) * y.sinc_from(other.phases[1]);
            }
            entries[column] += prior.noise;
        }

        let factors = covariance.llt(Side::Lower).expect("the noise makes it positive definite");
        let weights = factors.solve(&data);
        let mean_misfit = inner_product(&data, &weights) / values.len() as f64;
        Self { prior, positions, factors, weights, mean_misfit }
    }

    /// The negative logarithm of the samples' likelihood, at the likeliest strength of the signal and but for a constant.
    pub fn cost(&self) -> f64 {
        let count = self.positions.len();
        let half_log_determinant: f64 = (0..count).map(|place| self.factors.L()[(place, place)].ln()).sum();
        self.weights.ncols() as f64 * (0.5 * count as f64 * self.mean_misfit.ln() + half_log_determinant)
    }

    /// The equations for the change of the delays that lowers the misfit most. They are divided by the misfit, so that a group which
    /// fits badly counts for little.
    pub fn equations(&self) -> Equations {
        let along_x = self.gradient(0);
        let along_y = self.gradient(1);
        let by_step = |gradient: &Mat<f64>, axis: usize| {
            let entry = |row: usize, column: usize| gradient[(row, column)] * self.positions[row].step[axis];
            Mat::from_fn(gradient.nrows(), gradient.ncols(), entry)
        };
        // How the fitted samples change with x, with y and with xy.
        let changes = [by_step(&along_x, 0), by_step(&along_y, 1), by_step(&along_x, 1) + by_step(&along_y, 0)];
        let solved = changes.each_ref().map(|change| self.factors.solve(change));

        let information = Mat::from_fn(3, 3, |a, b| inner_product(&changes[a], &solved[b]) / self.mean_misfit);
        let pull = Mat::from_fn(3, 1, |a, _| inner_product(&changes[a], &self.weights) / self.mean_misfit);
        Equations { information, pull, numbers: (self.weights.nrows() * self.weights.ncols()) as f64 }
    }

    /// The derivative of the fitted k-space along `axis`, at each sample.
    fn gradient(&self, axis: usize) -> Mat<f64> {
        let across = 1 - axis;
        let count = self.positions.len();
        let mut slopes = Mat::zeros(count, count);
        for (column, other) in self.positions.iter().enumerate() {
            for (entry, own) in slopes.col_as_slice_mut(column).iter_mut().zip(&self.positions) {
                let slope = PI * self.prior.width * own.phases[axis].slope_from(other.phases[axis]);
                *entry = slope * own.phases[across].sinc_from(other.phases[across]);
            }
        }
        slopes * &self.weights
    }
}

/// The sum of the products of the elements of two matrices of one shape.
fn inner_product(a: &Mat<f64>, b: &Mat<f64>) -> f64 {
    let mut sum = 0.0;
    for column in 0..a.ncols() {
        sum += a.col_as_slice(column).iter().zip(b.col_as_slice(column)).map(|(a, b)| a * b).sum::<f64>();
    }
    sum
}
