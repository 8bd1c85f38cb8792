//! The options that ask `recon` and `batch` for outputs besides the image. In a batch, each names a folder.

use std::path::{Path, PathBuf};

use larmor::job::{ArrayPath, Job};

/// The ids of those options, which are the names of their fields.
pub const IDS: &[&str] = &[];

#[derive(clap::Args)]
#[command(next_help_heading = "Further outputs (for batch, each is a folder like OUTDIR)")]
pub struct FurtherOptions {}

/// The method of a job that asks it for one further output.
type Setter = fn(Job, ArrayPath) -> Job;

impl FurtherOptions {
    /// Each option, with the setter that it stands for.
    fn table(&self) -> Vec<(&Option<PathBuf>, Setter)> {
        vec![]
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
        job
    }
}
