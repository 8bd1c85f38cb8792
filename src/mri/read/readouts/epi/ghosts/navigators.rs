//! Estimating a ghost from the navigators of one shot, which would all have the same profiles if there were none.

use super::ghost::{Ghost, LinearPhase};
use crate::mri::read::readouts::epi::profiles::{Profiles, position_of};
use crate::{Complex32, Complex64, Result};

/// Navigators whose two directions correlate less than this are mostly noise.
const LEAST_CORRELATION: f64 = 0.5;
/// Two shots whose navigators correlate less than this did not see the same thing.
const SAME_OBJECT: f64 = 0.9;
/// How often the common phase and the coils' own slopes are fitted in turn.
const ROUNDS: usize = 2;
/// A coil's own slope is trusted only where its square is this many times its variance.
const SIGNIFICANCE: f64 = 4.0;
/// No receiver changes its logarithmic gain or its phase by more across a profile.
const STEEPEST_COIL_SLOPE: f64 = 2.0;
/// Of a longer train, as in a reference scan without phase encoding, so many echoes are enough.
const MOST_ECHOES: usize = 33;

/// Profiles of both directions that belong to the same moments, as pairs × coils × pixels.
pub(super) struct EchoPairs {
    forward: Vec<Complex64>,
    reversed: Vec<Complex64>,
    coils: usize,
    width: usize,
}

impl EchoPairs {
    /// Reads the navigators in `rows`, which follow one another in time.
    ///
    /// Off-resonance turns the phase from echo to echo, which is no ghost. So an echo is paired with the mean of its two neighbours, and
    /// with a single one only if none has two.
    pub fn read(profiles: &Profiles, rows: &[usize]) -> Result<Self> {
        let rows = &rows[..rows.len().min(MOST_ECHOES)];
        let all: Vec<Complex64> = profiles.read(rows)?.into_iter().map(widened).collect();
        let echoes: Vec<&[Complex64]> = all.chunks_exact(profiles.len_per_row()).collect();
        let is_reversed = |echo: usize| profiles.sweeps.is_reversed(rows[echo]);
        let turns_at = |echo: usize| is_reversed(echo - 1) != is_reversed(echo);

        let coils = profiles.measured.coils;
        let mut pairs = Self { forward: Vec::new(), reversed: Vec::new(), coils, width: profiles.width };
        for echo in (1..rows.len() - 1).filter(|&echo| turns_at(echo) && turns_at(echo + 1)) {
            let between = echoes[echo - 1].iter().zip(echoes[echo + 1]).map(|(&before, &after)| midway(before, after));
            pairs.add(echoes[echo], between.collect(), is_reversed(echo));
        }
        if pairs.forward.is_empty()
            && let Some(echo) = (1..rows.len()).find(|&echo| turns_at(echo))
        {
            pairs.add(echoes[echo], echoes[echo - 1].to_vec(), is_reversed(echo));
        }
        Ok(pairs)
    }

    /// Adds an `echo` that may be reversed, with its `partner` of the other direction.
    fn add(&mut self, echo: &[Complex64], partner: Vec<Complex64>, is_reversed: bool) {
        if is_reversed {
            self.reversed.extend(echo);
            self.forward.extend(partner);
        } else {
            self.forward.extend(echo);
            self.reversed.extend(partner);
        }
    }

    /// The ghost that they show, unless they are mostly noise.
    pub fn ghost(&self) -> Option<Ghost> {
        let mut ghost = Ghost::of_phase(phase_between(&self.reversed, &self.forward, self.width, LEAST_CORRELATION)?);
        ghost.coil_slopes = vec![Complex32::ZERO; self.coils];
        for _ in 0..ROUNDS {
            let rest = self.without(&ghost);
            for (coil, slope) in ghost.coil_slopes.iter_mut().enumerate() {
                *slope += rest.slope_of(coil);
            }
            let rest = self.without(&ghost);
            ghost.phase = ghost.phase.plus(phase_between(&rest.reversed, &rest.forward, self.width, 0.0)?);
        }
        Some(ghost)
    }

    /// The pairs once `ghost` is taken out.
    pub fn without(&self, ghost: &Ghost) -> Self {
        let corrected = |profiles: &[Complex64], is_reversed: bool| {
            let factors = ghost.remedy(is_reversed, self.coils, self.width);
            profiles.iter().zip(factors.iter().cycle()).map(|(value, &factor)| value * widened(factor)).collect()
        };
        Self { forward: corrected(&self.forward, false), reversed: corrected(&self.reversed, true), ..*self }
    }

    /// The phase of this shot against `other`, if both saw the same thing. Their ghosts have been taken out.
    pub fn phase_against(&self, other: &Self) -> Option<LinearPhase> {
        let len = self.coils * self.width;
        let first_echo = |pairs: &Self| {
            Vec::from_iter(pairs.forward.iter().zip(&pairs.reversed).take(len).map(|(one, other)| one + other))
        };
        phase_between(&first_echo(self), &first_echo(other), self.width, SAME_OBJECT)
    }

    /// The slope along x of the logarithm of reversed over forward in `coil`, as far as it stands out from the noise.
    fn slope_of(&self, coil: usize) -> Complex32 {
        // While the ratio is near 1, the difference of the two is its logarithm times their mean.
        let mut correlation = Complex64::ZERO;
        let mut model_energy = 0.0;
        let mut difference_energy = 0.0;
        let mut count = 0.0;
        for start in (coil * self.width..self.forward.len()).step_by(self.coils * self.width) {
            for pixel in 0..self.width {
                let forward = self.forward[start + pixel];
                let reversed = self.reversed[start + pixel];
                let model = (reversed + forward) / 2.0 * position_of(pixel, self.width);
                correlation += (reversed - forward) * model.conj();
                model_energy += model.norm_sqr();
                difference_energy += (reversed - forward).norm_sqr();
                count += 1.0;
            }
        }

        let slope = correlation / model_energy;
        let variance = (difference_energy / model_energy - slope.norm_sqr()) / count;
        let trusted_share = 1.0 - SIGNIFICANCE * variance / slope.norm_sqr();
        if trusted_share > 0.0 && slope.norm() < STEEPEST_COIL_SLOPE {
            Complex32::new(slope.re as f32, slope.im as f32) * trusted_share as f32
        } else {
            Complex32::ZERO
        }
    }
}

fn widened(value: Complex32) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

/// What a signal is halfway from `before` to `after`, if its phase turns and its magnitude decays steadily.
fn midway(before: Complex64, after: Complex64) -> Complex64 {
    let sum = before + after;
    let gain = ((before.norm_sqr() * after.norm_sqr()).sqrt() / sum.norm_sqr()).sqrt();
    if gain.is_finite() { sum * gain } else { Complex64::ZERO }
}

/// The phase of `profiles` against `others`, if their correlation without it is at least `least_correlation`.
fn phase_between(
    profiles: &[Complex64],
    others: &[Complex64],
    width: usize,
    least_correlation: f64,
) -> Option<LinearPhase> {
    let mut products = vec![Complex64::ZERO; width];
    for (index, (value, other)) in profiles.iter().zip(others).enumerate() {
        products[index % width] += value * other.conj();
    }
    let energy = |values: &[Complex64]| values.iter().map(Complex64::norm_sqr).sum::<f64>();
    let (phase, agreement) = LinearPhase::fitted_to(&products);
    (agreement / (energy(profiles) * energy(others)).sqrt() >= least_correlation).then_some(phase)
}
