//! The real number that a picture shows of each complex element.

use std::str::FromStr;

use crate::{Complex64, Error, Result};

/// What is shown of each element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Part {
    /// The magnitude, from 0 as black.
    #[default]
    Magnitude,
    /// The phase, from -π as black to π as white.
    Phase,
    /// The real part. If any is negative, 0 is middle grey.
    Real,
    /// The imaginary part. If any is negative, 0 is middle grey.
    Imag,
    /// The logarithm of the magnitude, up to the greatest, which suits k-space.
    Log,
}

impl FromStr for Part {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "magnitude" | "abs" => Ok(Self::Magnitude),
            "phase" => Ok(Self::Phase),
            "real" => Ok(Self::Real),
            "imag" => Ok(Self::Imag),
            "log" => Ok(Self::Log),
            _ => Err(Error::invalid(format!(
                "'{}' is not one of magnitude, phase, real, imag and log",
                name.escape_debug()
            ))),
        }
    }
}

impl Part {
    /// This part of `element`.
    #[inline]
    pub(super) fn of(self, element: Complex64) -> f64 {
        match self {
            Self::Magnitude => element.norm(),
            Self::Phase => element.arg(),
            Self::Real => element.re,
            Self::Imag => element.im,
            Self::Log => element.norm().ln(),
        }
    }
}
