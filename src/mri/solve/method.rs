//! The table of larmor's own methods of reconstruction.

use std::fmt;
use std::str::FromStr;

use super::settings::SolverSettings;
use super::{compressed_sensing, direct, grappa, motion_compensated, nlinv, sense};
use crate::mri::Algorithm;
use crate::{Error, Result};

/// One of larmor's own [algorithms](Algorithm), by name. It parses from `rss`, `combine`, `sense`, `cs`, `mc`, `grappa` and `nlinv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// The inverse FFT, or density-compensated gridding, and the root sum of squares over the coils.
    Rss,
    /// The inverse FFT or gridding, and the sum over the coils of conjugate map times image.
    Combine,
    /// Least squares by conjugate gradients, with an optional `l2` regulariser.
    Sense,
    /// Compressed sensing: least squares with regularisers.
    CompressedSensing,
    /// Compressed sensing of a series, with `tv-time` taken along the estimated motion.
    MotionCompensated,
    /// GRAPPA, which fills regularly skipped lines from the coils, and then the root sum of squares. See [`Grappa`](crate::mri::Grappa).
    Grappa,
    /// Non-linear inversion, which estimates the coil maps together with the image. See [`Nlinv`](crate::mri::Nlinv).
    Nlinv,
}

/// All that the rest of the library knows of a method.
pub(crate) struct Preset {
    pub method: Method,
    /// What users call it.
    pub name: &'static str,
    pub is_iterative: bool,
    /// Whether its image depends on how strong given maps are, so that prewhitening must not change that.
    pub keeps_map_power: bool,
    /// Makes its algorithm, for the user's settings.
    pub algorithm: fn(&SolverSettings) -> Box<dyn Algorithm>,
}

const PRESETS: &[Preset] = &[
    direct::ROOT_SUM_OF_SQUARES,
    direct::COIL_COMBINATION,
    sense::PRESET,
    compressed_sensing::PRESET,
    motion_compensated::PRESET,
    grappa::PRESET,
    nlinv::PRESET,
];

impl Method {
    /// Whether it needs a solver.
    pub fn is_iterative(self) -> bool {
        self.preset().is_iterative
    }

    /// The method for a fully sampled scan that `has_maps` or not.
    pub(crate) fn direct(has_maps: bool) -> Self {
        if has_maps { Self::Combine } else { Self::Rss }
    }

    /// The method's row in the table.
    pub(crate) fn preset(self) -> &'static Preset {
        PRESETS.iter().find(|preset| preset.method == self).expect("each method has a preset")
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(preset) = PRESETS.iter().find(|preset| preset.name == name) {
            return Ok(preset.method);
        }
        let names: Vec<&str> = PRESETS.iter().map(|preset| preset.name).collect();
        let (last, others) = names.split_last().expect("there are methods");
        Err(Error::invalid(format!("'{}' is not one of {} and {last}", name.escape_debug(), others.join(", "))))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.preset().name)
    }
}
