//! What makes a ghost: how the profiles of reversed lines differ from those of forward ones. x runs from -1/2 to 1/2 across a profile.

use std::f64::consts::TAU;

use crate::mri::read::readouts::epi::profiles::position_of;
use crate::{Complex32, Complex64};

/// The most pixels of k-space by which the echoes of the two directions are looked for apart.
const WIDEST_SHIFT: f64 = 12.0;
/// The step between the slopes that are tried. Half of it is an error of π/16 at a profile's edge.
const SLOPE_STEP: f64 = TAU / 8.0;
/// How often a fit is improved by regression.
const REGRESSIONS: usize = 3;

/// A phase that is linear in x. A gradient's delay gives it a slope, and eddy currents a constant.
#[derive(Clone, Copy, Default)]
pub(super) struct LinearPhase {
    /// The radians at the centre.
    pub constant: f64,
    /// The radians across the profile. 2π of them are a shift by one point of k-space.
    pub slope: f64,
}

/// All that is corrected in the lines of one shot.
#[derive(Clone, Default)]
pub(in crate::mri::read::readouts::epi) struct Ghost {
    /// The phase of the reversed lines against the forward ones.
    pub(super) phase: LinearPhase,
    /// For each coil or for none, the logarithm of a further ratio of the two, per unit of x. Each receiver has a delay of its own and a
    /// gain that changes with frequency, and in a reversed line the frequencies run the other way.
    pub(super) coil_slopes: Vec<Complex32>,
    /// The phase of the whole shot against the image's first.
    pub(super) shot_phase: LinearPhase,
}

impl LinearPhase {
    pub fn at(self, x: f64) -> f64 {
        self.constant + self.slope * x
    }

    pub fn plus(self, other: Self) -> Self {
        Self { constant: self.constant + other.constant, slope: self.slope + other.slope }
    }

    /// Adds the whole multiple of `period` to the constant that brings it nearest to the constant of `other`.
    pub fn nearest_to(self, other: Self, period: f64) -> Self {
        Self { constant: self.constant - period * ((self.constant - other.constant) / period).round(), ..self }
    }

    /// The slopes that a search tries in profiles of `width`, from the gentlest to the steepest.
    pub fn slopes_to_try(width: usize) -> impl Iterator<Item = f64> {
        let steps = (TAU * WIDEST_SHIFT.min(width as f64 / 4.0) / SLOPE_STEP) as i32;
        (0..=steps).flat_map(|step| [step, -step]).skip(1).map(|step| f64::from(step) * SLOPE_STEP)
    }

    /// The phase of `products`, one for each pixel, and the magnitude of their sum once it is taken out.
    pub fn fitted_to(products: &[Complex64]) -> (Self, f64) {
        let width = products.len();
        let without = |phase: Self| {
            products.iter().enumerate().map(move |(pixel, product)| {
                let x = position_of(pixel, width);
                (x, product * Complex64::cis(-phase.at(x)))
            })
        };
        let sum_without = |phase: Self| without(phase).map(|(_, rest)| rest).sum::<Complex64>();

        let mut best = Self::default();
        let mut most = 0.0;
        for slope in Self::slopes_to_try(width) {
            let sum = sum_without(Self { constant: 0.0, slope });
            if sum.norm() > most {
                most = sum.norm();
                best = Self { constant: sum.arg(), slope };
            }
        }
        for _ in 0..REGRESSIONS {
            let mut regression = Regression::default();
            for (x, rest) in without(best) {
                regression.add(x, rest.re.max(0.0), rest.im);
            }
            best = best.plus(regression.line());
        }
        (best, sum_without(best).norm())
    }
}

/// The sums from which a straight line is fitted to weighted values.
#[derive(Default)]
pub(super) struct Regression {
    /// The sums of the weights times 1, x and x².
    weights: [f64; 3],
    /// The sums of the weighted values times 1 and x.
    values: [f64; 2],
}

impl Regression {
    /// Adds a point at `x`, whose value has been multiplied by its `weight`.
    pub fn add(&mut self, x: f64, weight: f64, weighted_value: f64) {
        self.weights[0] += weight;
        self.weights[1] += weight * x;
        self.weights[2] += weight * x * x;
        self.values[0] += weighted_value;
        self.values[1] += weighted_value * x;
    }

    /// The line that fits best. It is 0 if the points do not determine one.
    pub fn line(&self) -> LinearPhase {
        let [total, moment, inertia] = self.weights;
        let determinant = total * inertia - moment * moment;
        if determinant.is_nan() || determinant <= 1e-9 * total * inertia {
            return LinearPhase::default();
        }
        LinearPhase {
            constant: (inertia * self.values[0] - moment * self.values[1]) / determinant,
            slope: (total * self.values[1] - moment * self.values[0]) / determinant,
        }
    }
}

impl Ghost {
    pub(super) fn of_phase(phase: LinearPhase) -> Self {
        Self { phase, ..Self::default() }
    }

    /// The factors that take it out of a line's profiles, as coils × pixels. The two directions meet halfway, where the echo belongs.
    pub fn remedy(&self, is_reversed: bool, coils: usize, width: usize) -> Vec<Complex32> {
        let share = if is_reversed { -0.5 } else { 0.5 };
        let mut factors = Vec::with_capacity(coils * width);
        for coil in 0..coils {
            let own = self.coil_slopes.get(coil).copied().unwrap_or_default();
            let constant = Complex64::new(0.0, share * self.phase.constant - self.shot_phase.constant);
            let phase_slope = share * (self.phase.slope + f64::from(own.im)) - self.shot_phase.slope;
            let slope = Complex64::new(share * f64::from(own.re), phase_slope);

            let step = (slope / width as f64).exp();
            let mut factor = (constant + slope * position_of(0, width)).exp();
            for _ in 0..width {
                factors.push(Complex32::new(factor.re as f32, factor.im as f32));
                factor *= step;
            }
        }
        factors
    }
}
