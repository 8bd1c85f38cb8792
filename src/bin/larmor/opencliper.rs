//! `--opencliper`, for `recon`.

use larmor::mri::{Axis, AxisNames};
use larmor::picture::Picture;
use larmor::{Error, Result};

use crate::arrangement::Arrangement;

/// The axes that [`larmor::mri::opencliper::image_writer`] takes, for coil images of `shape` that are combined.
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
