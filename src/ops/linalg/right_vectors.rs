//! The singular values and right singular vectors of tall matrices, without the left ones.
//!
//! They are those of the triangle `R` of a QR factorisation. A very tall matrix is cut into *panels* of rows, whose triangles, one on
//! top of the other, have the same `R`. So a GPU's kernels take any number of rows, and threads share even one matrix.

use super::factors::{square_svd, tall_qr};
use crate::ops::concatenate;
use crate::{ArrayRef, Complex32, NDArray, Result};

/// A panel has at least this many rows, which is what a GPU's kernels take with 64 columns.
const PANEL_ROWS: usize = 512;
/// A panel is at least this many times as tall as its triangle.
const PANEL_SHRINKAGE: usize = 8;

/// The singular values `[batch, n]` and `Vᴴ` `[batch, n, n]` of `matrices` `[batch, m, n]` that are neither wide nor empty.
pub(crate) fn right_singular_pairs(matrices: &ArrayRef<Complex32>) -> Result<(NDArray<f32>, NDArray<Complex32>)> {
    // The rows of R are nearer to being orthogonal than its columns are.
    let of_transposed = square_svd(&triangles(matrices)?.view().transpose()?, matrices.shape()[2])?;
    Ok((of_transposed.s, of_transposed.u.permute(&[0, 2, 1])?))
}

/// The factor `R` `[batch, n, n]` of `matrices` `[batch, m, n]`.
fn triangles(matrices: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let &[batch, rows, columns] = matrices.shape() else { unreachable!("the caller gives three axes") };
    let panel_rows = PANEL_ROWS.max(PANEL_SHRINKAGE * columns);
    if rows <= panel_rows {
        return Ok(tall_qr(matrices, 0)?.r);
    }

    let panels = rows / panel_rows;
    let in_panels = matrices.view().slice(1, ..panels * panel_rows)?.reshape([batch, panels, panel_rows, columns])?;
    let of_panels = tall_qr(&in_panels, 0)?.r.reshape([batch, panels * columns, columns])?;
    let left_over = matrices.view().slice(1, panels * panel_rows..)?;
    triangles(&concatenate(&[of_panels.view(), left_over], 1)?)
}
