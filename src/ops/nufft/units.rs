//! The units of k-space coordinates.

use std::f64::consts::TAU;

use crate::{Error, Result};

/// The units of a [`Trajectory`](super::Trajectory). They parse from `fov`, `cycles`, `radians` and `nyquist`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Units {
    /// Cycles per field of view, from -N/2 to N/2, as in BART and SigPy.
    #[default]
    FieldOfView,
    /// Cycles per pixel, from -1/2 to 1/2.
    Cycles,
    /// Radians per pixel, from -π to π, as in FINUFFT.
    Radians,
    /// Fractions of the Nyquist frequency, from -1 to 1.
    Nyquist,
}

impl Units {
    /// The units whose band does not depend on the image's size, from the narrowest to the widest.
    pub(crate) const PER_PIXEL: [Self; 3] = [Self::Cycles, Self::Nyquist, Self::Radians];

    /// The cycles per field of view in one of these, on an axis of `len` pixels.
    pub fn scale(self, len: usize) -> f64 {
        match self {
            Self::FieldOfView => 1.0,
            Self::Cycles => len as f64,
            Self::Radians => len as f64 / TAU,
            Self::Nyquist => len as f64 / 2.0,
        }
    }

    /// Refuses all units but cycles per field of view, which alone tell an image's size.
    pub(super) fn require_field_of_view(self) -> Result<()> {
        if self == Self::FieldOfView {
            return Ok(());
        }
        Err(Error::invalid(format!("a trajectory in the units '{self}' does not give the image's size, so state it")))
    }
}

impl std::str::FromStr for Units {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::PER_PIXEL.into_iter().chain([Self::FieldOfView]).find(|units| units.to_string() == name);
        known.ok_or_else(|| {
            Error::invalid(format!("'{}' is not one of fov, cycles, radians and nyquist", name.escape_debug()))
        })
    }
}

impl std::fmt::Display for Units {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::FieldOfView => "fov",
            Self::Cycles => "cycles",
            Self::Radians => "radians",
            Self::Nyquist => "nyquist",
        })
    }
}
