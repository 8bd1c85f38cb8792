//! The options that describe a scan which does not describe itself, for `maps`, `recon` and `batch`.

use std::path::PathBuf;
use std::str::FromStr;

use larmor::job::{ArrayPath, Job};
use larmor::mri::{AxisNames, Delays};
use larmor::ops::Units;
use larmor::{Error, Result};

use super::field_map::FieldMapOptions;
use super::{array_path, values};

#[derive(clap::Args)]
#[command(next_help_heading = "The scan")]
pub struct ScanOptions {
    /// What each axis of the input is: x y z coil map time slice echo rep set, sample shot if non-Cartesian, or _ for any other
    /// [default: a scanner's file's own, BART's for a .cfl, and x,y for two axes]
    #[arg(long, value_name = "coil,y,x")]
    axes: Option<AxisNames>,
    /// The sampling pattern [default: where the data are not zero]
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
    /// The trajectory of non-Cartesian data, with its coordinates on the first axis or the last
    #[arg(long, value_name = "FILE")]
    pub traj: Option<PathBuf>,
    /// fov (cycles per field of view), cycles or radians (per pixel), or nyquist (from -1 to 1)
    /// [default: fov, or inferred for ISMRMRD]
    #[arg(long, value_name = "UNITS")]
    traj_units: Option<Units>,
    /// Correct the gradient delays of a radial scan: auto estimates them, or give them in samples
    #[arg(long, value_name = "auto|X,Y,XY", allow_hyphen_values = true)]
    delays: Option<DelaysOption>,
    #[command(flatten)]
    pub off_resonance: FieldMapOptions,
    /// Leave the ghosts of EPI in. Its ramps are still regridded
    #[arg(long)]
    no_ghost_correction: bool,
    /// The Pulseq file that a twix or ISMRMRD scan was measured with, which gives its samples' positions and its counters
    #[arg(long, value_name = "FILE")]
    pub seq: Option<PathBuf>,
    /// The image's size for non-Cartesian data [default: the maps', or what the trajectory reaches]
    #[arg(long, value_name = "X,Y[,Z]", value_delimiter = ',', value_parser = values::count)]
    size: Option<Vec<usize>>,
    /// For NIfTI, DICOM or ISMRMRD: millimetres along x, y and z or the slices, and seconds between frames [default: a scanner's file's own]
    #[arg(long, value_name = "X,Y[,Z[,T]]", value_parser = values::voxel_size)]
    voxel_size: Option<std::vec::Vec<f64>>,
}

/// The value of `--delays`.
#[derive(Clone, Copy)]
enum DelaysOption {
    Auto,
    Given(Delays),
}

impl FromStr for DelaysOption {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "auto" { Ok(Self::Auto) } else { text.parse().map(Self::Given) }
    }
}

impl ScanOptions {
    /// A job from `input` to `output`, for a scan as these options describe it.
    pub fn job(&self, input: ArrayPath, output: ArrayPath) -> Job {
        let mut job = Job::new(input, output).spelling(option_for);
        if let Some(axes) = &self.axes {
            job = job.axes(axes.clone());
        }
        if let Some(mask) = &self.mask {
            job = job.mask(array_path::parse(mask));
        }
        if let Some(trajectory) = &self.traj {
            job = job.trajectory(array_path::parse(trajectory));
        }
        if let Some(units) = self.traj_units {
            job = job.trajectory_units(units);
        }
        match self.delays {
            Some(DelaysOption::Auto) => job = job.estimate_delays(),
            Some(DelaysOption::Given(delays)) => job = job.delays(delays),
            None => {}
        }
        job = self.off_resonance.apply(job);
        job = job.ghost_correction(!self.no_ghost_correction);
        if let Some(sequence) = &self.seq {
            job = job.pulseq(sequence);
        }
        if let Some(size) = &self.size {
            job = job.size(size);
        }
        if let Some(steps) = &self.voxel_size {
            job = job.voxel_size(steps);
        }
        job
    }
}

/// The program's option for what the library calls `setting`.
fn option_for(setting: &str) -> String {
    match setting {
        "trajectory" => "--traj".into(),
        "trajectory_units" => "--traj-units".into(),
        "estimate_delays" => "--delays auto".into(),
        "pulseq" => "--seq".into(),
        "g_factor" => "--gfactor".into(),
        "iterations" => "--iters".into(),
        _ => format!("--{}", setting.replace('_', "-")),
    }
}
