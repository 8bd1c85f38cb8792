//! The regularisers that the iterative methods know by name.

use std::fmt;
use std::str::FromStr;

use crate::mri::{Axis, ImageLayout};
use crate::ops::Wavelet;
use crate::solve::Penalty;
use crate::{Error, Result};

/// Daubechies' wavelet with this many has four taps.
const VANISHING_MOMENTS: usize = 2;

/// A term of the objective with its weight λ. It parses from `wavelet:0.002` and the like, or from a name alone, which has the
/// usual weight for data scaled to a peak of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Regulariser {
    /// `λ ½‖x‖²`, written `l2`.
    L2(f32),
    /// `λ ‖W x‖₁` for Daubechies' wavelet of four taps, written `wavelet`.
    Wavelet(f32),
    /// Isotropic total variation in space, written `tv`.
    TotalVariation(f32),
    /// `λ ‖x[t] − x[t−1]‖₁`, cyclic, written `tv-time`.
    TemporalVariation(f32),
}

impl Regulariser {
    pub(crate) const USUAL_WAVELET: Self = Self::Wavelet(0.003);
    /// Each kind, with its usual weight.
    const USUAL: [Self; 4] =
        [Self::L2(0.01), Self::USUAL_WAVELET, Self::TotalVariation(0.002), Self::TemporalVariation(0.005)];

    /// Its weight λ.
    pub fn weight(self) -> f32 {
        match self {
            Self::L2(weight)
            | Self::Wavelet(weight)
            | Self::TotalVariation(weight)
            | Self::TemporalVariation(weight) => weight,
        }
    }

    /// A regulariser of the same kind, with `weight`.
    pub(crate) fn with_weight(self, weight: f32) -> Self {
        match self {
            Self::L2(_) => Self::L2(weight),
            Self::Wavelet(_) => Self::Wavelet(weight),
            Self::TotalVariation(_) => Self::TotalVariation(weight),
            Self::TemporalVariation(_) => Self::TemporalVariation(weight),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::L2(_) => "l2",
            Self::Wavelet(_) => "wavelet",
            Self::TotalVariation(_) => "tv",
            Self::TemporalVariation(_) => "tv-time",
        }
    }

    /// Whether it is `l2`, which conjugate gradients can take, and which no scale of the data affects.
    pub(crate) fn is_quadratic(self) -> bool {
        matches!(self, Self::L2(_))
    }

    /// Whether it is `tv-time`, which needs a series.
    pub(crate) fn is_temporal(self) -> bool {
        matches!(self, Self::TemporalVariation(_))
    }

    /// What it amounts to when the data are divided by `factor` more. That leaves `l2` as it is.
    pub(crate) fn strengthened(self, factor: f32) -> Self {
        if self.is_quadratic() { self } else { self.with_weight(self.weight() * factor) }
    }

    /// How many coefficients a solver keeps for it for each pixel of an `image`.
    pub(crate) fn components(self, image: &ImageLayout) -> usize {
        match self {
            Self::L2(_) => 0,
            Self::TotalVariation(_) => image.space().len(),
            Self::Wavelet(_) | Self::TemporalVariation(_) => 1,
        }
    }

    /// Its penalty on an `image` that has a time axis. A wavelet is shifted at random if there is `cycle_spinning`.
    pub(crate) fn penalty(self, image: &ImageLayout, cycle_spinning: bool) -> Result<Penalty<'static>> {
        let wavelet = Wavelet::daubechies(VANISHING_MOMENTS, &image.space());
        let time = image.axes.position(Axis::Time);
        match self {
            Self::L2(weight) => Ok(Penalty::l2(weight)),
            Self::Wavelet(weight) if cycle_spinning => Ok(Penalty::spinning_wavelet(weight, wavelet, 0)),
            Self::Wavelet(weight) => Ok(Penalty::wavelet(weight, wavelet)),
            Self::TotalVariation(weight) => Penalty::total_variation(weight, &image.shape, &image.space()),
            Self::TemporalVariation(weight) => Penalty::total_variation(weight, &image.shape, time.as_slice()),
        }
    }
}

impl FromStr for Regulariser {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refusal = || {
            Error::invalid(
                "a regulariser is wavelet, tv, tv-time or l2, and then a weight of 0 or more, as in wavelet:0.002",
            )
        };
        let usual = |name: &str| Self::USUAL.into_iter().find(|usual| usual.name() == name.trim()).ok_or_else(refusal);
        let Some((name, weight)) = text.split_once(':') else { return usual(text) };
        match weight.trim().parse() {
            Ok(weight) if (0.0..f32::INFINITY).contains(&weight) => Ok(usual(name)?.with_weight(weight)),
            _ => Err(refusal()),
        }
    }
}

impl fmt::Display for Regulariser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name(), self.weight())
    }
}
