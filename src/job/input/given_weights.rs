//! Density weights in a file of their own: checking them, and fitting their axes to the data's.

use crate::io::Variable;
use crate::mri::StoredScan;
use crate::{Complex32, Error, Result};

/// Gives the non-Cartesian `scan` the density `weights`.
pub(super) fn fit(scan: &mut StoredScan, weights: &Variable) -> Result<()> {
    let axes = &scan.axes;
    let shape = scan.kspace.shape();
    if axes.is_cartesian() {
        return Err(Error::invalid(format!("density weights are for non-Cartesian data, and the axes are {axes}")));
    }
    let Some(aligned) = axes.align_trajectory(weights.shape(), shape) else {
        return Err(Error::invalid(format!(
            "the shape {:?} does not fit data of shape {shape:?} with axes {axes}: it needs all their samples and shots, \
             and no coils",
            weights.shape()
        )));
    };

    // A `.cfl` holds even real numbers as complex ones.
    let values = weights.clone().with_shape(&aligned)?.read_cast::<Complex32>()?;
    if values.imag().norm_max().item()? != 0.0 {
        return Err(Error::invalid("density weights are real, and these are complex"));
    }
    let density = values.real().eval()?;
    if density.is_finite().min(..).item()? == 0 || density.min(..).item()? < 0.0 {
        return Err(Error::invalid("density weights are finite and not negative, and some of these are not"));
    }
    if density.max(..).item()? == 0.0 {
        return Err(Error::invalid("the density weights are all 0"));
    }
    scan.density = Some(density);
    Ok(())
}
