//! The methods of reconstruction, and their regularisers.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// How an image is made. It parses from `rss`, `combine`, `sense`, `cs` and `mc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// The inverse FFT, or density-compensated gridding, and the root sum of squares over the coils.
    Rss,
    /// The same, and the sum over the coils of conjugate map times image.
    Combine,
    /// Least squares by conjugate gradients, with an optional `l2` regulariser.
    Sense,
    /// Compressed sensing: least squares with regularisers.
    CompressedSensing,
    /// The same for a series, with `tv-time` taken along the estimated motion.
    MotionCompensated,
}

const METHODS: [(&str, Method); 5] = [
    ("rss", Method::Rss),
    ("combine", Method::Combine),
    ("sense", Method::Sense),
    ("cs", Method::CompressedSensing),
    ("mc", Method::MotionCompensated),
];

impl Method {
    /// Whether it needs a solver.
    pub fn is_iterative(self) -> bool {
        !matches!(self, Self::Rss | Self::Combine)
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = METHODS.into_iter().find(|(known, _)| *known == name).map(|(_, method)| method);
        known.ok_or_else(|| {
            Error::invalid(format!("'{}' is not one of rss, combine, sense, cs and mc", name.escape_debug()))
        })
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(METHODS[*self as usize].0)
    }
}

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
    /// Differences in time leave the noise that all frames share.
    pub(crate) const USUAL_FOR_SERIES: [Self; 2] = [Self::TemporalVariation(0.004), Self::Wavelet(0.001)];
    const USUAL: [Self; 4] =
        [Self::L2(0.01), Self::USUAL_WAVELET, Self::TotalVariation(0.002), Self::TemporalVariation(0.005)];

    /// With its weight multiplied by `factor`, unless it is `l2`, which no scale of the data affects.
    pub(crate) fn strengthened(mut self, factor: f32) -> Self {
        if !matches!(self, Self::L2(_)) {
            *self.parts().1 *= factor;
        }
        self
    }

    /// Its weight λ.
    pub fn weight(mut self) -> f32 {
        *self.parts().1
    }

    fn parts(&mut self) -> (&'static str, &mut f32) {
        match self {
            Self::L2(weight) => ("l2", weight),
            Self::Wavelet(weight) => ("wavelet", weight),
            Self::TotalVariation(weight) => ("tv", weight),
            Self::TemporalVariation(weight) => ("tv-time", weight),
        }
    }
}

impl FromStr for Regulariser {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, weight) =
            text.split_once(':').map_or((text, None), |(name, weight)| (name, Some(weight.trim().parse::<f32>())));
        match (Self::USUAL.into_iter().find(|&(mut usual)| usual.parts().0 == name.trim()), weight) {
            (Some(usual), None) => Ok(usual),
            (Some(mut regulariser), Some(Ok(weight))) if (0.0..f32::INFINITY).contains(&weight) => {
                *regulariser.parts().1 = weight;
                Ok(regulariser)
            }
            _ => Err(Error::invalid(
                "a regulariser is wavelet, tv, tv-time or l2, and then a weight of 0 or more, as in wavelet:0.002",
            )),
        }
    }
}

impl fmt::Display for Regulariser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut copy = *self;
        let (name, weight) = copy.parts();
        write!(f, "{name}:{weight}")
    }
}
