//! The basis of a subspace, in a file of its own.

use super::ArrayPath;
use crate::io::Format;
use crate::mri::Basis;
use crate::{Complex32, Error, Result};

/// Where a `.cfl` has its coefficients.
const BART_COEFFICIENT_AXIS: usize = 6;
/// No basis comes near this many values. A larger array is k-space or the like, and is not read.
const MOST_VALUES: f64 = 1e7;

/// Reads the basis at `place`.
pub(crate) fn read_basis(place: &ArrayPath) -> Result<Basis> {
    let array = place.open_bare()?;
    let shape = array.shape();
    if shape.iter().map(|&len| len as f64).product::<f64>() > MOST_VALUES {
        return Err(Error::invalid(format!("an array of shape {shape:?} is too large to be a basis")));
    }
    let mut values = array.read_cast::<Complex32>()?;
    // BART's frames come after its coefficients, and a square matrix does not show that by its shape.
    if array.file().format() == Format::Cfl && shape.len() > BART_COEFFICIENT_AXIS + 1 {
        let mut coefficients_last: Vec<usize> = (0..shape.len()).collect();
        coefficients_last[BART_COEFFICIENT_AXIS..].rotate_left(1);
        values = values.permute(&coefficients_last)?;
    }
    Basis::new(&values)
}
