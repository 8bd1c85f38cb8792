//! `--opencliper`, for `recon` and `convert`.

use std::path::Path;

use larmor::mri::{Axis, AxisNames, ScanFile, opencliper};
use larmor::picture::Picture;
use larmor::{Complex32, Error, Result};

use crate::arrangement::Arrangement;

/// The copies of its images that reading a file and reordering them take.
const IMAGE_COPIES: u64 = 2;

/// The axes that [`opencliper::image_writer`] takes, for coil images of `shape` that are combined.
pub fn arrangement(axes: &AxisNames, shape: &[usize]) -> Result<Arrangement> {
    let names = axes.as_slice();
    let mut picks = [Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Time].map(|axis| axes.position(axis)).to_vec();
    picks.extend((0..names.len()).filter(|&axis| names[axis] == Axis::Other).map(Some));
    if let Some(axis) = (0..names.len()).find(|&axis| shape[axis] > 1 && !picks.contains(&Some(axis))) {
        return Err(Error::invalid(format!(
            "OpenCLIPER's images have only axes of space and time, and these have {} along '{}'",
            shape[axis], names[axis]
        )));
    }

    // The coil axis only holds its place.
    for pick in &mut picks {
        pick.take_if(|axis| names[*axis] == Axis::Coil);
    }
    Ok(Arrangement { picks, picture: Picture::default() })
}

/// Saves the images of `file` to `path`, if they fit in `limit`.
pub fn convert_images(file: &ScanFile, path: &Path, limit: u64) -> Result<()> {
    let elements: usize = file.data()?.shape().iter().product();
    let needed = (elements as u64).saturating_mul(IMAGE_COPIES * size_of::<Complex32>() as u64);
    if needed > limit {
        return Err(Error::invalid(format!(
            "writing these images for OpenCLIPER needs {needed} bytes ({} MiB), above the memory limit of {limit} bytes",
            needed.div_ceil(1 << 20)
        )));
    }
    opencliper::save_image(path, &file.image()?)
}
