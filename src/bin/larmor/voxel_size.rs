//! `--voxel-size`, for the image of a scan that states none.

use std::str::FromStr;

use larmor::io::{Format, Geometry};
use larmor::mri::Axis;
use larmor::{Error, Result};

use crate::scan::Scan;

/// Millimetres along x, y and perhaps z or the slices, and then perhaps seconds.
#[derive(Clone)]
pub struct VoxelSize(Vec<f64>);

impl VoxelSize {
    /// The geometry of the image of `scan`, which is written in the format `output`.
    pub fn geometry_for(&self, scan: &Scan, output: Format) -> Result<Geometry> {
        let is_long = |axis| scan.image_axes.len_of(axis, &scan.image_shape) > 1;
        let fault = if output != Format::Nifti {
            "is for images that are written as NIfTI"
        } else if scan.stored.geometry.is_some() {
            "is for scans that state none, and this one does; `convert --voxel-size` changes that of its image"
        } else if self.0.len() == 2 && (is_long(Axis::Z) || is_long(Axis::Slice)) {
            "needs a third number, for z or the slices"
        } else if self.0.len() == 4 && !is_long(Axis::Time) && !is_long(Axis::Rep) {
            "has a time step, and the image is no series"
        } else {
            return Ok(Geometry::new(&self.0));
        };
        Err(Error::invalid(format!("--voxel-size {fault}")))
    }
}

impl FromStr for VoxelSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FAULT: &str = "it is two to four numbers above 0, such as 1,1,5";
        let mut steps = Vec::new();
        for number in text.split(',') {
            // A NIfTI-1 header has single precision.
            let step = number.trim().parse().ok().filter(|&step: &f64| step > 0.0 && (step as f32).is_normal());
            steps.push(step.ok_or(FAULT)?);
        }
        if (2..=4).contains(&steps.len()) { Ok(Self(steps)) } else { Err(FAULT) }
    }
}
