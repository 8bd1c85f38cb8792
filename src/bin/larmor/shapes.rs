//! Adding and dropping axes of length 1, as commands do to the arrays that they are given.

use larmor::Result;
use larmor::io::Variable;

/// `array` with trailing axes of length 1 added to reach `rank`. A `.cfl` loses those on loading.
pub fn with_rank(mut array: Variable, rank: usize) -> Result<Variable> {
    for axis in array.shape().len()..rank {
        array = array.insert_axis(axis)?;
    }
    Ok(array)
}

/// The lengths in `shape` that are not 1.
pub fn without_ones(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|&len| len != 1).collect()
}
