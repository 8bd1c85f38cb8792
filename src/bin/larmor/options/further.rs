//! The options that ask `recon` and `batch` for outputs besides the image. In a batch, each names a folder.

use std::path::{Path, PathBuf};

use larmor::job::{ArrayPath, Job};
use larmor::mri::Replicas;

use super::values;

/// The ids of those options, which are the names of their fields.
pub const IDS: &[&str] = &["write_maps", "noise_map", "gfactor"];

#[derive(clap::Args)]
#[command(next_help_heading = "Further outputs (for batch, each is a folder like OUTDIR)")]
pub struct FurtherOptions {
    /// Also write the coil maps of --method nlinv, which --maps takes back
    #[arg(long, value_name = "FILE")]
    write_maps: Option<PathBuf>,
    /// Write the noise's standard deviation in each pixel: that of the image's complex values, or of its magnitude if that is written
    #[arg(long, value_name = "FILE")]
    noise_map: Option<PathBuf>,
    /// Write the g-factor: the noise, over that of a fully sampled Cartesian scan that takes as long
    #[arg(long, value_name = "FILE", alias = "g-factor")]
    gfactor: Option<PathBuf>,
    /// How many reconstructions with added noise those two are measured by [default: 100, for an error of 5 to 7% in a pixel]
    #[arg(long, value_name = "N", value_parser = values::replica_count)]
    replicas: Option<usize>,
    /// The root mean square of one coil's complex noise in one sample [default: from the noise samples, or else estimated]
    #[arg(long, value_name = "SIGMA", value_parser = values::above_zero)]
    noise_level: Option<f32>,
}

/// The method of a job that asks it for one further output.
type Setter = fn(Job, ArrayPath) -> Job;

impl FurtherOptions {
    /// Each option, with the setter that it stands for.
    fn table(&self) -> Vec<(&Option<PathBuf>, Setter)> {
        vec![(&self.write_maps, Job::write_maps), (&self.noise_map, Job::noise_map), (&self.gfactor, Job::g_factor)]
    }

    /// The files or folders that have been named.
    pub fn paths(&self) -> Vec<&Path> {
        self.table().into_iter().filter_map(|(path, _)| path.as_deref()).collect()
    }

    /// `job` with its further outputs. `place_of` tells where one goes, from what its option names.
    pub fn add_to(&self, mut job: Job, place_of: impl Fn(&Path) -> ArrayPath) -> Job {
        for (path, setter) in self.table() {
            if let Some(path) = path {
                job = setter(job, place_of(path));
            }
        }

        let mut replicas = Replicas::default();
        if let Some(count) = self.replicas {
            replicas = replicas.count(count);
        }
        if let Some(level) = self.noise_level {
            replicas = replicas.level(level);
        }
        if self.replicas.is_some() || self.noise_level.is_some() { job.replicas(replicas) } else { job }
    }
}
