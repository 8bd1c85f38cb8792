//! A problem in the form that the algorithms take: the normal equations, and the penalties that are not quadratic.
//!
//! The arrays may hold several pieces side by side, which are independent problems such as the slices of a scan.

use super::{Array, Penalty};
use crate::linop::{Linop, Pieces};
use crate::ops::Expr;
use crate::{Complex32, Device, NDArray, Result};

/// The function to minimise: the data term `½ xᴴ H x − Re bᴴ x` plus the penalties, where `H x = gains (N x + ridge x)`.
pub(super) struct Objective<'a> {
    /// The normal operator `N`: `Aᴴ A`, plus `λ Gᴴ G` for each `l2` penalty that has an operator `G`.
    pub normal: Linop<'a>,
    /// The weight of the plain `l2` (Tikhonov) penalties. It is added where `N x` is next read, which spares a pass.
    pub ridge: f32,
    /// A factor for each piece, or `None` if all are 1. See [`Self::equalise_pieces`].
    pub gains: Option<NDArray<f32>>,
    /// The right side `b` of the normal equations: `Aᴴ y`, divided by the scale.
    pub right_side: Array,
    /// The penalties that are not quadratic.
    pub penalties: Vec<Penalty<'a>>,
    pub pieces: Pieces,
    pub device: Device,
}

impl<'a> Objective<'a> {
    /// The data term's gradient `H x − b` at `x`. The caller has computed `normal_x`, which is `N x`.
    pub fn gradient<'x>(&'x self, x: &'x Array, normal_x: &Expr<'x, Complex32>) -> Expr<'x, Complex32> {
        let mut hessian_x = normal_x.clone();
        if self.ridge != 0.0 {
            hessian_x = hessian_x + x * self.ridge;
        }
        if let Some(gains) = &self.gains {
            hessian_x = hessian_x * gains;
        }
        hessian_x - &self.right_side
    }

    /// The data term's Hessian `H`, as an operator.
    pub fn hessian(&self) -> Result<Linop<'a>> {
        let shape = self.right_side.shape();
        let mut hessian = self.normal.clone();
        if self.ridge != 0.0 {
            hessian = (hessian + self.ridge * Linop::identity(shape))?;
        }
        if let Some(gains) = &self.gains {
            hessian = (Linop::weights(shape, gains.copy()?)? * hessian)?;
        }
        Ok(hessian)
    }

    /// Sets the gains so that one step length suits all the pieces. Each of `curvatures` is proportional to one piece's Hessian, as
    /// its Lipschitz constant is. The gains raise them all to the greatest, which is returned.
    ///
    /// A piece's solution is then its gain times the iterate. All pieces take steps of one length with one threshold, and yet each
    /// moves as it would alone with its own. That is so for penalties that are norms, and the others are told the gains.
    pub fn equalise_pieces(&mut self, curvatures: &[f32]) -> Result<f32> {
        let curvatures: Vec<f32> = curvatures.iter().map(|&own| if own > 0.0 { own } else { 1.0 }).collect();
        let greatest = curvatures.iter().copied().fold(0.0, f32::max);
        if self.pieces.count() > 1 {
            let gains: Vec<f32> = curvatures.iter().map(|own| greatest / own).collect();
            for penalty in &mut self.penalties {
                penalty.set_gains(&gains);
            }
            self.gains = Some(self.pieces.numbers(gains)?);
        }
        Ok(greatest)
    }

    /// Whether a penalty shifts the image at random in each iteration, so that the solution never comes to rest.
    pub fn has_cycle_spinning(&self) -> bool {
        self.penalties.iter().any(Penalty::has_cycle_spinning)
    }
}
