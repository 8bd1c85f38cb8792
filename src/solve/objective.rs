//! A problem in the form that the algorithms take.

use super::{Array, Penalty};
use crate::linop::{Linop, Pieces};
use crate::ops::Expr;
use crate::{Complex32, Device, NDArray, Result};

/// `½ xᴴ H x − Re bᴴ x` plus the penalties that are not quadratic, where `H x = gains (N x + ridge x)`.
pub(super) struct Objective<'a> {
    /// `N`.
    pub normal: Linop<'a>,
    /// The weight of the plain `l2` penalties. It is added where `N x` is next read, which spares a pass.
    pub ridge: f32,
    /// One for each piece, or `None` if all are 1. See [`Self::equalise`].
    pub gains: Option<NDArray<f32>>,
    /// `b`.
    pub target: Array,
    pub penalties: Vec<Penalty<'a>>,
    pub pieces: Pieces,
    pub device: Device,
}

impl<'a> Objective<'a> {
    /// `H x`, from `product`, which is `N x`.
    pub fn curvature_times<'x>(&'x self, x: &'x Array, product: &Expr<'x, Complex32>) -> Expr<'x, Complex32> {
        let mut sum = product.clone();
        if self.ridge != 0.0 {
            sum = sum + x * self.ridge;
        }
        if let Some(gains) = &self.gains {
            sum = sum * gains;
        }
        sum
    }

    /// `N + ridge`, as an operator.
    pub fn ridged_normal(&self) -> Result<Linop<'a>> {
        if self.ridge == 0.0 {
            return Ok(self.normal.clone());
        }
        &self.normal + self.ridge * Linop::identity(self.target.shape())
    }

    /// Sets the gains so that every piece has the greatest of `curvatures`, and returns that.
    ///
    /// A piece's solution is then its gain times the iterate. All pieces take steps of one length with one threshold, and yet each
    /// moves as it would alone with its own. That is so for penalties that are norms, and the others are told the gains.
    pub fn equalise(&mut self, curvatures: &[f32]) -> Result<f32> {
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

    /// Whether random shifts keep the solution moving.
    pub fn is_jittery(&self) -> bool {
        self.penalties.iter().any(Penalty::is_random)
    }
}
