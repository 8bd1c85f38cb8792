//! The basis of a subspace that the signals of a series lie in.

use std::sync::Arc;

use crate::linalg::{self, Mode};
use crate::ops::{Axes, MatMul};
use crate::{ArrayRef, Complex32, Complex64, Device, Element, Error, NDArray, Order, Result};

/// Single precision leaves the coefficients of columns that are nearer to dependent than this with fewer than three digits.
const GREATEST_CONDITION: f64 = 1e4;

/// A few curves, of which the signal in every pixel of a series is a mixture: `series[frame] = Σ basis[frame, k] coefficients[k]`.
///
/// The frames may be echoes, inversion times or the like. The curves may be real or complex, and need not be orthonormal. Clones share
/// them.
///
/// ```
/// use larmor::{NDArray, mri::Basis};
/// let decay_times = [40.0, 120.0, 800.0];
/// let decays = NDArray::from_fn([16, 3], |index| (-10.0 * index[0] as f32 / decay_times[index[1]]).exp())?;
/// let basis = Basis::new(&decays)?;
/// assert_eq!((basis.frames(), basis.coefficients()), (16, 3));
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
pub struct Basis(Arc<Matrices>);

/// A basis as it was given, and as a solver uses it.
struct Matrices {
    given: NDArray<Complex32>,
    orthonormal: NDArray<Complex32>,
    to_given: NDArray<Complex32>,
}

impl Basis {
    /// The basis whose curves are the columns of `matrix`, which is frames × coefficients. Further axes of length 1 are ignored.
    ///
    /// There cannot be more coefficients than frames, so a matrix with more columns than rows is transposed, without conjugation.
    ///
    /// # Errors
    /// If more than two axes are longer than 1, there are fewer than two frames, a value is not finite, or the curves are not
    /// linearly independent.
    pub fn new<T: Element>(matrix: &ArrayRef<T>) -> Result<Self> {
        let shape = matrix.shape();
        let long: Vec<usize> = shape.iter().copied().filter(|&len| len != 1).collect();
        let sides = match long[..] {
            [frames] if frames > 0 => [frames, 1],
            [rows, columns] if rows > 0 && columns > 0 => [rows, columns],
            _ => {
                let fault = format!("a basis is several echoes or frames × coefficients, and its shape is {shape:?}");
                return Err(Error::invalid(fault));
            }
        };
        let on_host = matrix.to_order(Order::RowMajor)?.on(&Device::cpu()).reshape(sides)?;
        let mut given = on_host.cast::<Complex32>().eval()?;
        if sides[0] < sides[1] {
            given = given.view().transpose()?.to_order(Order::RowMajor)?;
        }
        Self::of_columns(given)
    }

    /// The basis of the columns of `given`, with the orthonormal ones that are nearest to them.
    fn of_columns(given: NDArray<Complex32>) -> Result<Self> {
        if given.is_finite().min(..).item()? == 0 {
            return Err(Error::invalid("the basis holds NaN, infinity, or values beyond single precision"));
        }
        let dependent = || {
            Error::invalid(format!(
                "the {} curves of the basis are not independent: one is 0, or nearly a mixture of the others; \
                 take fewer, from their singular vectors",
                given.shape()[1]
            ))
        };
        let wide = given.cast::<Complex64>().eval()?;
        let lengths = wide.rss(Axes::keep(0)).eval()?;
        if lengths.min(..).item()? == 0.0 {
            return Err(dependent());
        }

        // With columns of unit length as U Σ Vᴴ, the nearest orthonormal ones are U Vᴴ.
        let svd = linalg::svd(&(&wide / &lengths).eval()?, Mode::Reduced)?;
        if svd.s.max(..).item()? > GREATEST_CONDITION * svd.s.min(..).item()? {
            return Err(dependent());
        }
        let orthonormal = svd.u.matmul(&svd.vh)?;
        let v_over_sigma = (svd.vh.view().transpose()? / &svd.s).eval()?;
        let to_unit_columns = MatMul::default().conj_left().apply(&v_over_sigma, &svd.vh)?;
        let to_given = (&to_unit_columns / lengths.view().transpose()?).cast().eval()?;
        Ok(Self(Arc::new(Matrices { given, orthonormal: orthonormal.cast().eval()?, to_given })))
    }

    /// How many echoes or frames each curve has.
    pub fn frames(&self) -> usize {
        self.0.given.shape()[0]
    }

    /// How many curves there are.
    pub fn coefficients(&self) -> usize {
        self.0.given.shape()[1]
    }

    /// The curves, as frames × coefficients. [`Linop::matrix`](crate::linop::Linop::matrix) with them takes coefficients to their series.
    pub fn matrix(&self) -> &NDArray<Complex32> {
        &self.0.given
    }

    /// Orthonormal curves that span the same subspace, as frames × coefficients. They are the given ones, if those are orthonormal.
    pub(crate) fn orthonormal(&self) -> &NDArray<Complex32> {
        &self.0.orthonormal
    }

    /// The matrix that takes the coefficients of the [orthonormal](Self::orthonormal) curves to those of the given ones.
    pub(crate) fn orthonormal_to_given(&self) -> &NDArray<Complex32> {
        &self.0.to_given
    }
}

impl std::fmt::Debug for Basis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "basis of {} frames and {} coefficients", self.frames(), self.coefficients())
    }
}
