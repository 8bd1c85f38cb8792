//! The settings of a fit of relaxation times, and its maps.

use std::fmt;
use std::str::FromStr;

use super::findings::Overview;
use super::fitter::Fitter;
use super::rows::{AMPLITUDE, INVERSION, RESIDUAL, TIME};
use crate::layout::check_axis;
use crate::mri::{Basis, Relaxation, RelaxationModel};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result};

/// Three magnitudes of an inversion recovery are fitted exactly by several curves.
const FEWEST_TIMES_FOR_MAGNITUDES: usize = 4;

/// How a pixel's relaxation time is found. It parses from `least-squares` and `dictionary`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FitMethod {
    /// The time with the least squared residual. No first guess is needed, since a coarse dictionary gives it.
    #[default]
    LeastSquares,
    /// The best match among curves whose times are 1% apart.
    Dictionary,
}

impl FitMethod {
    const ALL: [Self; 2] = [Self::LeastSquares, Self::Dictionary];

    fn name(self) -> &'static str {
        match self {
            Self::LeastSquares => "least-squares",
            Self::Dictionary => "dictionary",
        }
    }
}

impl FromStr for FitMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|method| method.name() == name);
        let unknown = || format!("'{}' is not one of least-squares and dictionary", name.escape_debug());
        known.ok_or_else(|| Error::invalid(unknown()))
    }
}

impl fmt::Display for FitMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The settings for mapping T2 or T1, pixel by pixel. [`FitJob`](crate::job::FitJob) does that from file to file.
///
/// ```
/// use larmor::mri::{Relaxation, RelaxationFit, RelaxationModel};
/// use larmor::{Complex32, NDArray};
/// let times = [10.0, 20.0, 40.0, 80.0];
/// let echoes = NDArray::from_fn([4, 8, 8], |index| Complex32::from((-times[index[0]] / 60.0f64).exp() as f32))?;
/// let maps = RelaxationFit::new(Relaxation::new(RelaxationModel::T2, &times)?).run(&echoes, 0)?;
/// assert!((maps.times.host()?[[0, 3, 5]] - 60.0).abs() < 0.01);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RelaxationFit {
    pub(crate) relaxation: Relaxation,
    pub(crate) basis: Option<Basis>,
    pub(super) method: FitMethod,
    pub(super) takes_magnitude: bool,
    pub(super) corrects_look_locker: bool,
    pub(super) threshold: Option<f64>,
}

/// The maps of a [`RelaxationFit`]. Each has the axes of the series, with length 1 on that of its echoes, and is 0 in the background.
#[derive(Debug)]
#[non_exhaustive]
pub struct RelaxationMaps {
    /// T2 or T1, in the unit of the experiment's times.
    pub times: NDArray<f32>,
    /// The magnitude of the model's `A`: the signal at time 0 for T2, and after full recovery for T1.
    pub amplitude: NDArray<f32>,
    /// For inversion recovery, `B / A`, which is 2 after a perfect inversion.
    pub inversion: Option<NDArray<f32>>,
    /// The norm of what the curve misses of a pixel's values, as a share of their norm.
    pub residual: NDArray<f32>,
    /// What the user should know of the fit, in sentences.
    pub remarks: Vec<String>,
}

impl RelaxationFit {
    /// A least-squares fit of the series that `relaxation` describes.
    pub fn new(relaxation: Relaxation) -> Self {
        Self {
            relaxation,
            basis: None,
            method: FitMethod::default(),
            takes_magnitude: false,
            corrects_look_locker: false,
            threshold: None,
        }
    }

    /// Sets how the time is found.
    pub fn method(self, method: FitMethod) -> Self {
        Self { method, ..self }
    }

    /// Fits the coefficients of a series in `basis`, rather than the series. They are compared with the coefficients of the model's
    /// curves, so what the basis leaves out of those causes no error.
    pub fn basis(self, basis: Basis) -> Self {
        Self { basis: Some(basis), ..self }
    }

    /// Sets whether only the magnitudes are fitted, as they must be if the phase changes along the series. A series with no negative or
    /// complex value is always fitted as magnitudes.
    pub fn magnitude(self, takes_magnitude: bool) -> Self {
        Self { takes_magnitude, ..self }
    }

    /// Sets whether the fitted time is taken for the apparent T1* of a Look-Locker readout, so that T1 is `T1* (B / A − 1)`.
    pub fn look_locker(self, corrects_look_locker: bool) -> Self {
        Self { corrects_look_locker, ..self }
    }

    /// Takes a pixel for background if its norm is below this `share` of the greatest. With 0, all pixels that are not 0 are fitted.
    ///
    /// By default a pixel is background if it is below 0.05 of the greatest and is also fitted badly: its residual is above a tenth of its
    /// norm, or for magnitudes, of the norm of their departures from their mean. A few values are fitted well by chance, so the
    /// limit is stricter for those.
    pub fn threshold(self, share: f64) -> Self {
        Self { threshold: Some(share), ..self }
    }

    /// Fits each pixel of `series`, whose echoes, inversion times or coefficients lie along `axis`. It runs on that array's device.
    ///
    /// A pixel that holds NaN or infinity is background. A time beyond the [range](Relaxation::range) is held at its end.
    ///
    /// # Errors
    /// If the series is empty or has no such axis, or its length there is not the number of times or of coefficients. If those are too
    /// few: T2 needs 2, and inversion recovery 3, or 4 for magnitudes. Also if the threshold is not from 0 to 1, coefficients are to be
    /// taken as magnitudes, Look and Locker's correction is asked of T2, or the device fails.
    pub fn run(&self, series: &ArrayRef<Complex32>, axis: usize) -> Result<RelaxationMaps> {
        self.check(series.shape(), axis)?;
        let mut overview = Overview::default();
        overview.add(series, axis)?;
        let mut fitter = Fitter::new(self, overview, &series.device().unwrap_or_else(Device::cpu))?;
        let maps = fitter.maps(series, axis, &mut |_| Ok(()))?;

        let map = |row: usize| maps.view().slice(axis, row..=row)?.copy();
        let is_inverted = self.relaxation.model() == RelaxationModel::InversionRecovery;
        Ok(RelaxationMaps {
            times: map(TIME)?,
            amplitude: map(AMPLITUDE)?,
            inversion: if is_inverted { Some(map(INVERSION)?) } else { None },
            residual: map(RESIDUAL)?,
            remarks: fitter.remarks()?,
        })
    }

    /// How many values a pixel must have.
    pub(crate) fn values(&self) -> usize {
        self.basis.as_ref().map_or(self.relaxation.times().len(), Basis::coefficients)
    }

    /// Checks the settings against each other, and against a series of `shape` whose values lie along `axis`.
    pub(crate) fn check(&self, shape: &[usize], axis: usize) -> Result<()> {
        check_axis(shape, axis)?;
        if shape.contains(&0) {
            return Err(Error::invalid(format!("the series is empty: its shape is {shape:?}")));
        }
        let model = self.relaxation.model();
        if self.corrects_look_locker && model != RelaxationModel::InversionRecovery {
            return Err(Error::invalid(format!("Look and Locker's correction is for t1-ir, not {model}")));
        }
        if let Some(threshold) = self.threshold.filter(|threshold| !(0.0..=1.0).contains(threshold)) {
            return Err(Error::invalid(format!("the threshold is a share from 0 to 1, not {threshold}")));
        }

        let values = self.values();
        if shape[axis] != values {
            let what = if self.basis.is_some() { "coefficients in the basis" } else { "times" };
            return Err(Error::invalid(format!(
                "there are {values} {what}, and {} images along axis {axis} of shape {shape:?}",
                shape[axis]
            )));
        }
        let needed = model.parameters();
        let different = self.relaxation.different_times().len();
        if different < needed {
            return Err(Error::invalid(format!("{model} needs at least {needed} different times, not {different}")));
        }

        let Some(basis) = &self.basis else { return Ok(()) };
        if values < needed {
            return Err(Error::invalid(format!("{model} needs at least {needed} coefficients, not {values}")));
        }
        if self.takes_magnitude {
            return Err(Error::invalid(
                "coefficients cannot be fitted as magnitudes, since their signs shape the curve",
            ));
        }
        self.relaxation.missed_by(basis).map(drop)
    }

    /// Refuses too few times for an inversion recovery that has lost its signs.
    pub(super) fn check_times_for_magnitudes(&self) -> Result<()> {
        let different = self.relaxation.different_times().len();
        if different < FEWEST_TIMES_FOR_MAGNITUDES {
            return Err(Error::invalid(format!(
                "t1-ir of magnitudes needs at least {FEWEST_TIMES_FOR_MAGNITUDES} different times to tell the signs, not {different}"
            )));
        }
        Ok(())
    }
}
