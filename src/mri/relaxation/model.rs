//! The curves that a relaxing signal follows, and the times at which it is measured.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The curve that a pixel follows over a series. It parses from `t2` and `t1-ir`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RelaxationModel {
    /// Decay over the echo times, `A exp(−t / T2)`. Gradient echoes give T2* in the same way.
    T2,
    /// Recovery over the inversion times, `A − B exp(−t / T1)`. After a perfect inversion, `B` is `2 A`.
    InversionRecovery,
}

impl RelaxationModel {
    const ALL: [Self; 2] = [Self::T2, Self::InversionRecovery];

    fn name(self) -> &'static str {
        match self {
            Self::T2 => "t2",
            Self::InversionRecovery => "t1-ir",
        }
    }

    /// The signal at `time` of a tissue with an amplitude of 1 and this `relaxation_time`, after a perfect inversion if there is one.
    pub(crate) fn signal(self, time: f64, relaxation_time: f64) -> f64 {
        let decay = (-time / relaxation_time).exp();
        match self {
            Self::T2 => decay,
            Self::InversionRecovery => 1.0 - 2.0 * decay,
        }
    }
}

impl FromStr for RelaxationModel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|model| model.name() == name);
        known.ok_or_else(|| Error::invalid(format!("'{}' is not one of t2 and t1-ir", name.escape_debug())))
    }
}

impl fmt::Display for RelaxationModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A relaxation experiment: a model, and the echo time or the inversion time of each image of a series.
#[derive(Clone, Debug, PartialEq)]
pub struct Relaxation {
    model: RelaxationModel,
    times: Vec<f64>,
}

impl Relaxation {
    /// The experiment whose images follow `model` at `times`. Those are in the order of the images, and need not be sorted or different.
    ///
    /// # Errors
    /// If there are no times, or one is negative or not finite.
    pub fn new(model: RelaxationModel, times: &[f64]) -> Result<Self> {
        if times.is_empty() {
            return Err(Error::invalid("a relaxation series needs at least one time"));
        }
        if let Some(wrong) = times.iter().find(|time| !(0.0..f64::INFINITY).contains(*time)) {
            return Err(Error::invalid(format!("an echo time or an inversion time is 0 or more, not {wrong}")));
        }
        Ok(Self { model, times: times.to_vec() })
    }

    /// The curve that each pixel follows.
    pub fn model(&self) -> RelaxationModel {
        self.model
    }

    /// The time of each image.
    pub fn times(&self) -> &[f64] {
        &self.times
    }
}
