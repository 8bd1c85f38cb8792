//! What one axis of a scan can mean, and the name for each meaning.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The meaning of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Axis {
    /// Space or k-space, along the readout.
    X,
    /// Space or k-space, along the first phase encoding.
    Y,
    /// Space or k-space, along the second phase encoding.
    Z,
    /// Receiver coils.
    Coil,
    /// Sets of coil maps.
    Map,
    /// Frames of a series.
    Time,
    /// Separately excited slices.
    Slice,
    /// Echoes.
    Echo,
    /// Repetitions.
    Rep,
    /// Sets of acquisitions.
    Set,
    /// The samples of a non-Cartesian readout.
    Sample,
    /// Non-Cartesian readouts.
    Shot,
    /// Anything else, written `_`.
    Other,
    /// The coefficients of a [basis](crate::mri::Basis), written `coeff`.
    Coefficient,
}

const NAMES: [(&str, Axis); 14] = [
    ("x", Axis::X),
    ("y", Axis::Y),
    ("z", Axis::Z),
    ("coil", Axis::Coil),
    ("map", Axis::Map),
    ("time", Axis::Time),
    ("slice", Axis::Slice),
    ("echo", Axis::Echo),
    ("rep", Axis::Rep),
    ("set", Axis::Set),
    ("coeff", Axis::Coefficient),
    ("sample", Axis::Sample),
    ("shot", Axis::Shot),
    ("_", Axis::Other),
];

impl Axis {
    /// Whether the axis is `X`, `Y` or `Z`.
    pub fn is_spatial(self) -> bool {
        matches!(self, Self::X | Self::Y | Self::Z)
    }

    /// Whether the axis runs through k-space: it is one of space, or of non-Cartesian samples or shots.
    pub(crate) fn is_encoded(self) -> bool {
        self.is_spatial() || matches!(self, Self::Sample | Self::Shot)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, _) = NAMES.iter().find(|(_, axis)| axis == self).expect("every axis has a name");
        f.pad(name)
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        for (name, axis) in NAMES {
            if name.eq_ignore_ascii_case(text.trim()) {
                return Ok(axis);
            }
        }
        let all = NAMES.map(|(name, _)| name).join(" ");
        Err(Error::invalid(format!("'{}' is not the name of an axis; use {all}", text.escape_debug())))
    }
}
