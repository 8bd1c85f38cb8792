//! The options that say which images of a scan belong together, for `maps`, `recon` and `batch`.

use larmor::mri::{Axis, Reconstruction};

#[derive(clap::Args)]
#[command(next_help_heading = "Echoes and frames")]
pub struct SeriesOptions {
    /// echo, time, rep or set: the axis whose images share their maps and are solved jointly [default: time]
    #[arg(long, value_name = "AXIS")]
    series: Option<Axis>,
}

impl SeriesOptions {
    /// `reconstruction` with the series that the user has chosen.
    pub fn applied_to(&self, reconstruction: Reconstruction) -> Reconstruction {
        match self.series {
            Some(axis) => reconstruction.series(axis),
            None => reconstruction,
        }
    }
}
