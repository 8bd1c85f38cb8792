//! The curves that a relaxing signal follows, and the times at which it is measured.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// By default the range starts at this share of the second time. A shorter decay has all but ended by then.
const SHORTEST_SHARE: f64 = 0.2;
/// By default the range ends at this multiple of the last time. A longer decay has hardly begun by then.
const LONGEST_MULTIPLE: f64 = 20.0;
/// The greatest ratio of the ends of a range. It bounds the size of a dictionary.
const WIDEST_RANGE: f64 = 1e8;
/// The most relaxation times that may pass before the first image. Following a decay further back would overflow single precision.
const MOST_DECAY: f64 = 30.0;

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

    /// How many numbers describe one of its curves.
    pub(super) fn parameters(self) -> usize {
        match self {
            Self::T2 => 2,
            Self::InversionRecovery => 3,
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
    pub(super) range: Option<TimeRange>,
}

/// The relaxation times that are looked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TimeRange {
    pub shortest: f64,
    pub longest: f64,
}

impl TimeRange {
    /// Its width on a log scale.
    pub fn log_width(self) -> f64 {
        (self.longest / self.shortest).ln()
    }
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
        Ok(Self { model, times: times.to_vec(), range: None })
    }

    /// Sets the relaxation times that a [fit](crate::mri::RelaxationFit) looks among, and that a [basis](Self::basis) is made for. By
    /// default a fit looks from a fifth of the second earliest time to 20 times the latest.
    ///
    /// # Errors
    /// Unless `shortest` is above 0, above a thirtieth of the earliest time, and below `longest`.
    pub fn range(self, shortest: f64, longest: f64) -> Result<Self> {
        if !(shortest > 0.0 && shortest < longest) {
            return Err(Error::invalid(format!("a range runs upwards from above 0, not from {shortest} to {longest}")));
        }
        let earliest = self.different_times()[0];
        if earliest > MOST_DECAY * shortest {
            return Err(Error::invalid(format!(
                "a relaxation time of {shortest} is too short to be seen from {earliest} on; the range has the unit of the times"
            )));
        }
        Ok(Self { range: Some(TimeRange { shortest, longest }), ..self })
    }

    /// The curve that each pixel follows.
    pub fn model(&self) -> RelaxationModel {
        self.model
    }

    /// The time of each image.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The different times, in ascending order.
    pub(super) fn different_times(&self) -> Vec<f64> {
        let mut times = self.times.clone();
        times.sort_by(f64::total_cmp);
        times.dedup();
        times
    }

    /// The range that was set, or else the one that the times can tell.
    pub(super) fn searched_range(&self) -> Result<TimeRange> {
        let times = self.different_times();
        if times.len() < 2 {
            return Err(Error::invalid("relaxation shows only over two or more different times"));
        }
        let usual =
            TimeRange { shortest: SHORTEST_SHARE * times[1], longest: LONGEST_MULTIPLE * times[times.len() - 1] };
        let range = self.range.unwrap_or(usual);
        let TimeRange { shortest, longest } = range;
        if longest > WIDEST_RANGE * shortest || !(shortest as f32).is_normal() || !(longest as f32).is_normal() {
            return Err(Error::invalid(format!(
                "relaxation times from {shortest:e} to {longest:e} span over eight powers of ten, or are beyond single precision"
            )));
        }
        Ok(range)
    }
}
