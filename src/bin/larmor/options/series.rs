//! The options that say which images of a scan belong together, for `maps`, `recon` and `batch`.

use std::path::PathBuf;

use larmor::job::Job;
use larmor::mri::{Axis, Reconstruction};

use super::array_path;

#[derive(clap::Args)]
#[command(next_help_heading = "Echoes and frames")]
pub struct SeriesOptions {
    /// echo, time, rep or set: the axis whose images share their maps and are solved jointly
    /// [default: the one that is as long as the basis; else time, or for llr and glr the echoes of a single frame]
    #[arg(long, value_name = "AXIS")]
    series: Option<Axis>,
    /// The curves that each pixel's signal is a mixture of, as echoes or frames × coefficients (in a .cfl, axes 5 and 6).
    /// The image is then their coefficients
    #[arg(long, value_name = "FILE")]
    pub basis: Option<PathBuf>,
}

impl SeriesOptions {
    /// `job` with `reconstruction`, and with the series and the basis that the user has chosen.
    pub fn applied_to(&self, mut job: Job, mut reconstruction: Reconstruction) -> Job {
        if let Some(axis) = self.series {
            reconstruction = reconstruction.series(axis);
        }
        if let Some(basis) = &self.basis {
            job = job.basis(array_path::parse(basis));
        }
        job.reconstruction(reconstruction)
    }
}
