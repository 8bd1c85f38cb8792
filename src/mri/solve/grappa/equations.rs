//! The least-squares problem of a kernel: which weights turn each row of sources into its row of targets.
//!
//! With the sources `S` and the targets `T`, the weights are `(SᴴS + λ I)⁻¹ SᴴT`. The products run where the rows are, and the small
//! system is solved on the host in double precision. The Tikhonov weight `λ` is always a share of the mean diagonal of `SᴴS`.

use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, Side};

use crate::ops::MatMul;
use crate::{ArrayRef, Complex32, Complex64, Error, Inexact, NDArray, Result};

/// `SᴴS` and `SᴴT`, divided by the mean diagonal of the first.
pub(crate) struct NormalEquations {
    /// `SᴴS`, with `SᴴT` to the right of it.
    products: Mat<Complex64>,
}

/// The directions in which the sources have next to no signal.
pub(crate) struct WeakDirections {
    /// A matrix that keeps the power of a row of white noise for each element, and takes away nearly all signal.
    pub filter: NDArray<Complex32>,
    /// The harmonic mean of the eigenvalues of `SᴴS + λ I`, which is about the power that the sources have in those directions.
    pub power: f64,
}

impl NormalEquations {
    /// `SᴴS` and `SᴴT` side by side, for `rows` in which the first `sources` elements are followed by the targets.
    /// Those of several blocks of rows add up.
    pub fn products<T: Inexact>(rows: &ArrayRef<T>, sources: usize) -> Result<NDArray<T>> {
        MatMul::default().conj_left().apply(&rows.view().slice(1, ..sources)?.transpose()?, rows)
    }

    /// The equations that have these [`products`](Self::products).
    pub fn of_products<T: Inexact>(products: &ArrayRef<T>) -> Result<Self> {
        let sources = products.shape()[0];
        let columns = products.shape()[1];
        let on_host = NDArray::from_vec([sources, columns], products.to_vec()?)?;
        let elements = on_host.cast::<Complex64>().eval()?.to_vec()?;

        let trace: f64 = (0..sources).map(|source| elements[source * columns + source].re).sum();
        if !trace.is_normal() || !elements.iter().all(|element| element.is_finite()) {
            return Err(Error::invalid("the reference lines are all zero, or hold NaN or infinity"));
        }
        let scale = sources as f64 / trace;
        let mut products = Mat::from_fn(sources, columns, |row, column| elements[row * columns + column] * scale);
        for source in 0..sources {
            // A dead coil gets no weight whatever is here, but a 0 would pass for a direction without noise.
            if products[(source, source)] == Complex64::ZERO {
                products[(source, source)] = Complex64::ONE;
            }
        }
        Ok(Self { products })
    }

    /// The numbers of all the sources.
    fn all_sources(&self) -> Vec<usize> {
        (0..self.products.nrows()).collect()
    }

    /// The weights, as sources × targets.
    pub fn solve(&self, tikhonov: f64) -> Result<NDArray<Complex32>> {
        self.solve_from(&self.all_sources(), tikhonov)
    }

    /// The weights of a kernel that has only the sources with the numbers `kept`, as those × targets.
    pub fn solve_from(&self, kept: &[usize], tikhonov: f64) -> Result<NDArray<Complex32>> {
        let Some(factor) = self.factorise(kept, tikhonov) else {
            return Err(Error::invalid(format!(
                "the reference lines do not determine the kernel with a regularisation of only {tikhonov:.1e}"
            )));
        };
        let first_target = self.products.nrows();
        let targets = self.products.ncols() - first_target;
        let mut weights =
            Mat::from_fn(kept.len(), targets, |row, target| self.products[(kept[row], first_target + target)]);
        factor.solve_in_place(weights.as_mut());
        to_array(&weights, 1.0)
    }

    /// Whether `tikhonov` exceeds the rounding errors of the equations.
    pub fn can_be_solved(&self, tikhonov: f64) -> bool {
        self.factorise(&self.all_sources(), tikhonov).is_some()
    }

    /// The directions in which the sources are weakest, unless rounding errors exceed `tikhonov`.
    pub fn weak_directions(&self, tikhonov: f64) -> Result<Option<WeakDirections>> {
        let Some(factor) = self.factorise(&self.all_sources(), tikhonov) else { return Ok(None) };
        let sources = self.products.nrows();
        // With `SᴴS + λ I = L Lᴴ`, the matrix `L⁻ᴴ` divides each direction by the root of its eigenvalue.
        let mut inverse = Mat::<Complex64>::identity(sources, sources);
        factor.L().adjoint().solve_upper_triangular_in_place(inverse.as_mut());
        let norm = inverse.norm_l2();
        Ok(Some(WeakDirections { filter: to_array(&inverse, 1.0 / norm)?, power: sources as f64 / (norm * norm) }))
    }

    /// The Cholesky factor of `SᴴS + λ I` for the sources that are `kept`, if that is positive definite.
    fn factorise(&self, kept: &[usize], tikhonov: f64) -> Option<Llt<Complex64>> {
        let mut matrix = Mat::from_fn(kept.len(), kept.len(), |row, column| self.products[(kept[row], kept[column])]);
        for place in 0..kept.len() {
            matrix[(place, place)] += tikhonov;
        }
        matrix.llt(Side::Lower).ok()
    }
}

/// `matrix` times `scale`, in single precision.
fn to_array(matrix: &Mat<Complex64>, scale: f64) -> Result<NDArray<Complex32>> {
    NDArray::from_fn([matrix.nrows(), matrix.ncols()], |index| {
        let element = matrix[(index[0], index[1])] * scale;
        Complex32::new(element.re as f32, element.im as f32)
    })
}
