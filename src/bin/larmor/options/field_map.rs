//! The options for correcting off-resonance.

use std::path::PathBuf;

use larmor::job::Job;

use super::array_path;

#[derive(clap::Args)]
pub struct FieldMapOptions {
    /// Off-resonance in Hz on the image's grid, for non-Cartesian data. Sample n of a shot has the phase exp(-2 pi i f n dwell)
    #[arg(long, value_name = "FILE")]
    pub field_map: Option<PathBuf>,
    /// The time from one sample to the next, such as 4e-6 [default: a scanner's file's own]
    #[arg(long, value_name = "SECONDS", requires = "field_map")]
    dwell: Option<f64>,
    /// The error allowed in that phase, from 1e-5 to 1e-3, which sets the number of time segments [default: 1e-4]
    #[arg(long, value_name = "ERROR", requires = "field_map")]
    field_map_tolerance: Option<f64>,
}

impl FieldMapOptions {
    /// `job` with these options.
    pub fn apply(&self, mut job: Job) -> Job {
        if let Some(file) = &self.field_map {
            job = job.field_map(array_path::parse(file));
        }
        if let Some(seconds) = self.dwell {
            job = job.dwell(seconds);
        }
        if let Some(tolerance) = self.field_map_tolerance {
            job = job.field_map_tolerance(tolerance);
        }
        job
    }
}
