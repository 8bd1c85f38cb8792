//! Coil maps by non-linear inversion, NLINV (Uecker and others, Magnetic Resonance in Medicine, 2008).
//!
//! The image and the coils' sensitivities are both unknown, and their product is fitted to the samples by the Gauss-Newton method. So
//! every sample helps to calibrate, and no fully sampled block is needed. Sensitivities are smooth, so the centre of k-space tells all
//! about them, and the fit is done on a coarse grid.
//!
//! `centre.rs` takes those samples, `model.rs` is the product, `smooth.rs` makes sensitivities of a few coefficients, `fit.rs` solves,
//! and `doubts.rs` says when not to trust the result. A piece is a slice, an echo or the like, and a batch is several pieces in one set
//! of arrays.

mod centre;
mod doubts;
mod fit;
mod model;
mod smooth;

use self::centre::CentralData;
pub(crate) use self::centre::coarse_grid;
pub(crate) use self::fit::CoarseImage;
use self::fit::Fit;
use super::estimator::{Estimate, MapEstimator};
use crate::mri::pieces::batch::{Batch, PIECES};
use crate::mri::{Acquisition, Espirit, EstimatedMaps};
use crate::{Complex32, Error, NDArray, Result};

/// The maps hardly change after this many Newton steps, whatever the noise.
const USUAL_NEWTON_STEPS: usize = 10;

/// The settings of NLINV, which estimates coil maps together with a coarse image. It needs only a few neighbouring lines at the centre
/// of k-space, where [`Espirit`] needs a fully sampled block.
///
/// It gives one set of maps, which all the frames of a series share. They have a root sum of squares of 1 and are not cropped. Their
/// phase is relative to the coils' first principal component.
///
/// ```
/// use larmor::mri::{Nlinv, Phantom, Sampling};
/// let scan = Phantom::new(&[48, 48])?.coils(4).sampling(Sampling::Regular(2)).simulate()?;
/// let maps = Nlinv::default().estimate(&scan.acquisition)?.values;
/// assert!((maps.rss(3).min(..).item()? - 1.0).abs() < 1e-3);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Nlinv {
    newton_steps: usize,
}

impl Default for Nlinv {
    fn default() -> Self {
        Self { newton_steps: USUAL_NEWTON_STEPS }
    }
}

impl Nlinv {
    /// Sets the number of Newton steps, which is 10 by default.
    pub fn newton_steps(self, newton_steps: usize) -> Self {
        Self { newton_steps }
    }

    /// Estimates the coil maps of `scan`. They have its [image axes](Acquisition::image_axes) and one frame, and come with remarks on
    /// whatever is doubtful.
    ///
    /// # Errors
    /// If the centre of k-space has no two neighbouring samples along some axis, is far weaker than the rest, or holds NaN or infinity.
    /// Also if there are no Newton steps, or the scan's arrays do not fit one another.
    pub fn estimate(&self, scan: &Acquisition) -> Result<EstimatedMaps> {
        MapEstimator::Nlinv(*self, &Espirit::default()).estimate(scan)
    }

    /// Refuses settings that are out of range, and more `sets` of maps than one.
    pub(crate) fn check(&self, sets: usize) -> Result<()> {
        if self.newton_steps == 0 {
            return Err(Error::invalid("NLINV needs at least one Newton step"));
        }
        if sets != 1 {
            return Err(Error::invalid(format!("NLINV estimates one set of maps, not {sets}; ESPIRiT takes several")));
        }
        Ok(())
    }

    /// Estimates the maps of some `pieces` of `batch`. The other pieces keep what they have in the estimate `of_others`.
    pub(super) fn maps_of_pieces(
        &self,
        batch: &Batch,
        pieces: &[usize],
        of_others: Option<Estimate>,
    ) -> Result<Estimate> {
        let centres = CentralData::of(batch)?;
        let (mut values, mut needs_another_set) = match of_others {
            Some(estimate) => (Some(estimate.values), estimate.needs_another_set),
            None => (None, vec![false; batch.len()]),
        };
        let mut remarks = Vec::new();
        let mut coarse_images = Vec::new();
        for &piece in pieces {
            let centre = &centres[piece];
            let fit = if centre.norm == 0.0 && batch.norm_of(piece)? == 0.0 {
                // A slice that an interrupted scan never came to gets maps of 0.
                Fit::empty(batch)?
            } else {
                remarks.extend(doubts::check_centre(centre, batch, piece)?);
                remarks.extend(doubts::warning_of_acceleration(centre, batch)?);
                Fit::new(centre, batch, self.newton_steps)?
            };
            remarks.extend(doubts::warning_of_misfit(fit.misfit, centre, batch, piece)?);
            needs_another_set[piece] = false;
            coarse_images.push(fit.coarse);
            values = Some(with_piece(values, fit.maps, batch, piece)?);
        }

        let values = values.expect("there is a piece");
        Ok(Estimate { values, needs_another_set, remarks, coarse_images })
    }
}

/// The maps of `batch` so far, with those of one `piece` in their place. Those are coils × x × y × z.
fn with_piece(
    so_far: Option<NDArray<Complex32>>,
    of_piece: NDArray<Complex32>,
    batch: &Batch,
    piece: usize,
) -> Result<NDArray<Complex32>> {
    let of_piece = of_piece.insert_axis(0)?.insert_axis(0)?.insert_axis(0)?;
    if batch.len() == 1 {
        return Ok(of_piece);
    }
    let mut all = match so_far {
        Some(all) => all,
        None => NDArray::zeros(crate::shape![1, batch.len(), 1, batch.coils(), batch.size])?.on(&batch.device),
    };
    all.view_mut().slice(PIECES, piece..piece + 1)?.assign(&of_piece)?;
    Ok(all)
}
