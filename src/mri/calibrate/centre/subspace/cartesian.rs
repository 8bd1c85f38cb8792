//! The centre of a Cartesian series that has a basis, in which each point is fitted by itself.
//!
//! A point may have fewer samples than there are coefficients. So it gets Wiener's estimate `C (Ψ C + ε)⁻¹ Φᴴ y`, where `Φ` is the basis,
//! `y` the point's samples, `Ψ` is `Φᴴ M Φ` for the frames `M` that have one, and `C` the covariance of the coefficients at all points.

use super::strongest_mixture;
use crate::mri::Basis;
use crate::mri::calibrate::centre::Centre;
use crate::mri::calibrate::centre::cartesian::crop;
use crate::mri::calibrate::dense::{adjoint_times, covariance, eigenpairs};
use crate::mri::pieces::batch::{Batch, PIECES, SETS};
use crate::{Complex32, NDArray, Order, Result, linalg};

/// How often the covariance is estimated again from the coefficients that it has given.
const COVARIANCE_ROUNDS: usize = 3;
/// What is taken to be noise in one sample, as a share of the signal's power there. It keeps a point with few samples stable.
const NOISE_SHARE: f32 = 1e-3;
/// A point whose expected relative error is above this counts as not sampled. One late echo, say, tells little of the others.
const GREATEST_ERROR: f32 = 0.05;

/// The equations of all the points of one piece's centre.
struct Equations {
    /// `Ψ`, as points × coefficients × coefficients.
    grams: NDArray<Complex32>,
    /// `Φᴴ y`, as points × coefficients × coils.
    projections: NDArray<Complex32>,
    /// `ε`.
    ridge: f32,
    identity: NDArray<Complex32>,
}

/// The centre of each piece of `batch`, with `extent` points along x, y and z.
pub(super) fn centres(batch: &Batch, basis: &Basis, extent: [usize; 3]) -> Result<Vec<Centre>> {
    let cropped = crop(batch, None, extent)?;
    let points: usize = extent.iter().product();
    let mut centres = Vec::new();
    for piece in 0..batch.len() {
        let of_piece = cropped.view().index_axis(SETS, 0)?.index_axis(PIECES, piece)?;
        let samples = of_piece.to_order(Order::RowMajor)?.reshape([basis.frames(), batch.coils(), points])?;
        let equations = Equations::new(&samples, basis)?;
        let covariance = equations.likely_covariance()?;

        let by_coefficient = equations.estimate(&covariance)?.permute(&[1, 2, 0])?.to_order(Order::RowMajor)?;
        let coefficients = by_coefficient.reshape(crate::shape![basis.coefficients(), batch.coils(), extent])?;
        let is_known = equations.expected_errors(&covariance)?.into_iter().map(|error| error <= GREATEST_ERROR);
        centres.push(Centre::new(strongest_mixture(&coefficients, basis)?, is_known.collect()));
    }
    Ok(centres)
}

impl Equations {
    /// The equations of `samples`, which are frames × coils × points, and 0 where there are none.
    fn new(samples: &NDArray<Complex32>, basis: &Basis) -> Result<Self> {
        let curves = basis.orthonormal();
        let count = basis.coefficients();
        let is_sampled = samples.not_equal(Complex32::ZERO).max(1).eval()?;
        let sampled_curves = (curves * is_sampled.view().transpose()?.insert_axis(2)?.cast::<f32>()).eval()?;
        Ok(Self {
            grams: adjoint_times(curves, &sampled_curves)?,
            projections: adjoint_times(curves, &samples.view().permute(&[2, 0, 1])?)?,
            // With a covariance of trace 1, the signal's power in one sample is about 1 over the frames.
            ridge: NOISE_SHARE / basis.frames() as f32,
            identity: NDArray::from_fn([count, count], |index| Complex32::from(f32::from(index[0] == index[1])))?,
        })
    }

    /// `Ψ C + ε` at each point.
    fn systems(&self, covariance: &NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        (&self.grams.matmul(covariance)? + &self.identity * self.ridge).eval()
    }

    /// The likeliest coefficients if they have this `covariance`, as points × coefficients × coils.
    fn estimate(&self, covariance: &NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        covariance.matmul(&linalg::solve(&self.systems(covariance)?, &self.projections)?)
    }

    /// The coefficients' covariance, with a trace of 1.
    fn likely_covariance(&self) -> Result<NDArray<Complex32>> {
        let mut likely = (&self.identity / self.identity.shape()[0] as f32).eval()?;
        for _ in 0..COVARIANCE_ROUNDS {
            let found = covariance(&self.estimate(&likely)?, 1)?;
            let trace = (&found * &self.identity).real().sum(..).item()?;
            // A piece without data tells nothing.
            if !trace.is_normal() {
                break;
            }
            likely = (&found / trace).eval()?;
        }
        Ok(likely)
    }

    /// The relative error to expect in the strongest mixture `v` at each point, which is the root of `ε vᴴ (Ψ C + ε)⁻¹ v`.
    fn expected_errors(&self, covariance: &NDArray<Complex32>) -> Result<Vec<f32>> {
        let (_, mixtures) = eigenpairs(covariance)?;
        let strongest = mixtures.view().slice(1, ..1)?;
        let solved = linalg::solve(&self.systems(covariance)?, &strongest)?;
        let variances = (adjoint_times(&strongest, &solved)?.abs() * self.ridge).eval()?;
        variances.sqrt().eval()?.to_vec()
    }
}
