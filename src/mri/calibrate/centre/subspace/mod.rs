//! The centre of k-space of a series that has a basis.
//!
//! An average over the frames would give each point the contrast of the few frames that sampled it, and would cancel where the signal
//! changes sign. So the coefficients of each coil are fitted to the central samples, and the centre is their strongest mixture.
//!
//! A piece is a slice or the like, and a batch is several pieces in one set of arrays.

mod cartesian;
mod non_cartesian;

use super::Centre;
use crate::mri::Basis;
use crate::mri::calibrate::dense::{covariance, eigenpairs};
use crate::mri::pieces::batch::Batch;
use crate::{ArrayRef, Complex32, NDArray, Result};

/// The centre of each piece of `batch`, with `extent` points along x, y and z.
pub(super) fn centres(batch: &Batch, basis: &Basis, extent: [usize; 3]) -> Result<Vec<Centre>> {
    match &batch.points {
        Some(trajectory) => non_cartesian::centres(batch, basis, trajectory, extent),
        None => cartesian::centres(batch, basis, extent),
    }
}

/// The strongest mixture of one piece's `coefficients`, which are coefficients × coils × x × y × z.
///
/// It is as bright as the frames' root mean square, times `√(coefficients / frames)`. The same samples as more frames make larger
/// coefficients, and that factor lets one weight λ regularise them alike.
fn strongest_mixture(coefficients: &ArrayRef<Complex32>, basis: &Basis) -> Result<NDArray<Complex32>> {
    let (_, mixtures) = eigenpairs(&covariance(coefficients, 0)?)?;
    let strongest = mixtures.view().index_axis(1, 0)?.copy()?.reshape([basis.coefficients(), 1, 1, 1, 1])?;
    let gain = (basis.coefficients() as f32).sqrt() / basis.frames() as f32;
    (coefficients * strongest.conj() * gain).sum(0).eval()
}
