//! What a reconstruction must know of a whole scan before it starts on any piece of it, such as a slice.
//!
//! One pass over the scan finds the image's peak, which scales the data, and how fully k-space is sampled, which picks the method.
//! Every piece is then treated alike, however the scan is divided into blocks.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use super::centre::Centre;
use super::measured;
use super::sampled_fraction::least_sampled_fraction;
use crate::mri::pieces::batch::Batch;
use crate::mri::pieces::division::{Division, LONGEST_BATCH};
use crate::mri::scan::gaps::{Gaps, Reported};
use crate::mri::{Acquisition, CoilMatrix};
use crate::{Error, Result};

/// The side of the centre of k-space that the peak is estimated from.
const CENTRE_SIDE: usize = 24;

/// How fully a scan is sampled, and how bright its image is. The surveys of a scan's parts [merge](Self::merge) to that of the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Survey {
    /// The least sampled fraction of any piece, or `None` until there is a piece with any sample.
    sampled_fraction: Option<f64>,
    peak: f32,
    energy: CentreEnergy,
    gaps: Gaps,
    /// The gaps that the scan's own remarks tell of.
    reported: Reported,
    pub(crate) has_field_map: bool,
}

/// The energy in the centre of k-space, before and after prewhitening. Both are 0 for a scan that has no noise samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct CentreEnergy {
    raw: f64,
    whitened: f64,
}

impl CentreEnergy {
    /// The energy of one piece's `centre`, as it is and after the matrix `whitening`.
    fn of(centre: &Centre, whitening: Option<&CoilMatrix>) -> Result<Self> {
        let Some(whitening) = whitening else { return Ok(Self::default()) };
        let raw_norm = centre.data.norm().item()?;
        let whitened_norm = whitening.apply(&centre.data, 0)?.norm().item()?;
        Ok(Self { raw: f64::from(raw_norm).powi(2), whitened: f64::from(whitened_norm).powi(2) })
    }

    /// The energy of two parts of a scan together.
    fn plus(self, other: Self) -> Self {
        Self { raw: self.raw + other.raw, whitened: self.whitened + other.whitened }
    }
}

impl Survey {
    /// Surveys `scan`.
    ///
    /// # Errors
    /// If the scan's arrays do not fit one another, if its noise samples are too few or not finite, or if the device fails or has no
    /// room for one slice. Non-Cartesian data must also be finite near the centre of k-space.
    pub fn of(scan: &Acquisition) -> Result<Self> {
        // The centre of non-Cartesian data is found in a copy of them, so they go one piece at a time.
        let pieces_at_once = if scan.axes.is_cartesian() { LONGEST_BATCH } else { 1 };
        Self::of_all(scan, pieces_at_once)
    }

    /// Surveys `scan` as [`Self::of`] does, in batches of up to `pieces_at_once`.
    pub(crate) fn of_all(scan: &Acquisition, pieces_at_once: usize) -> Result<Self> {
        let counts_samples = true;
        Self::in_batches(scan, counts_samples, pieces_at_once)
    }

    /// Surveys `scan` for its peak and the gain of prewhitening alone, which is quicker than counting its samples too.
    pub(crate) fn of_levels(scan: &Acquisition, pieces_at_once: usize) -> Result<Self> {
        let counts_samples = false;
        Self::in_batches(scan, counts_samples, pieces_at_once)
    }

    /// Surveys `scan` in batches of up to `pieces_at_once`. Unless it `counts_samples`, which takes longest, the result has neither a
    /// sampled fraction nor gaps.
    fn in_batches(scan: &Acquisition, counts_samples: bool, pieces_at_once: usize) -> Result<Self> {
        let layout = scan.check()?;
        let whitening = scan.whitening()?;
        let mut division = Division::new(scan, &layout, pieces_at_once)?;

        let mut survey = Self { reported: scan.internal.reported, ..Self::default() };
        survey.has_field_map = scan.internal.off_resonance.is_some();
        while let Some((block, batch)) = division.next_batch()? {
            let mut of_batch = match Self::of_batch(&batch, counts_samples, whitening.as_ref()) {
                Ok(of_batch) => of_batch,
                Err(Error::OutOfMemory { .. } | Error::Limit { .. }) if batch.len() > 1 => {
                    division.put_back_in_halves(block);
                    continue;
                }
                Err(error) => return Err(error),
            };
            if counts_samples {
                of_batch.gaps = measured::gaps(scan, &batch)?;
            }
            survey = survey.merge(of_batch);
        }
        Ok(survey)
    }

    /// Surveys one batch for everything but its gaps.
    fn of_batch(batch: &Batch, counts_samples: bool, whitening: Option<&CoilMatrix>) -> Result<Self> {
        let sampled_fraction = if counts_samples { least_sampled_fraction(batch)? } else { None };
        let mut survey = Self::default();
        for (piece, centre) in batch.centres(CENTRE_SIDE, None)?.iter().enumerate() {
            let peak = piece_peak(batch, piece, centre)?;
            let energy = CentreEnergy::of(centre, whitening)?;
            survey = survey.merge(Self { sampled_fraction, peak, energy, ..Self::default() });
        }
        Ok(survey)
    }

    /// The factor that gives the image of prewhitened data the scale that it had without prewhitening.
    pub(crate) fn whitening_gain(&self) -> f32 {
        let gain = (self.energy.raw / self.energy.whitened).sqrt() as f32;
        if gain.is_normal() { gain } else { 1.0 }
    }

    /// Joins the surveys of two parts of a scan into the survey of both.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        let sampled_fraction = match (self.sampled_fraction, other.sampled_fraction) {
            (Some(own), Some(others)) => Some(own.min(others)),
            (own, others) => own.or(others),
        };
        Self {
            sampled_fraction,
            peak: self.peak.max(other.peak),
            energy: self.energy.plus(other.energy),
            gaps: self.gaps.merge(other.gaps),
            has_field_map: self.has_field_map || other.has_field_map,
            reported: if self.reported == Reported::default() { other.reported } else { self.reported },
        }
    }

    /// Whether the scan lacks one side of k-space, a few lines, or a part of some slice or frame, which is not undersampling.
    pub(crate) fn is_incomplete(&self) -> bool {
        self.reported != Reported::default() || !self.remarks().is_empty()
    }

    /// Whether any slice, frame or the like has the shape of partial Fourier along any axis.
    pub(crate) fn has_partial_fourier(&self) -> bool {
        self.gaps.has_partial_fourier
    }

    /// What an [incomplete](Self::is_incomplete) scan lacks, and in which slices or frames, unless [its own
    /// remarks](Acquisition::remarks) say so already.
    pub(crate) fn remarks(&self) -> Vec<String> {
        self.gaps.remarks(self.reported)
    }

    /// The share of k-space that is sampled, in the slice, echo or the like that has the least and is not empty.
    ///
    /// Margins without any sample, from partial Fourier or zero padding, do not count. For non-Cartesian data, it is the share of the
    /// grid points within their reach that have a sample near them.
    pub fn sampled_fraction(&self) -> f64 {
        self.sampled_fraction.unwrap_or(0.0)
    }

    /// An estimate of the image's peak that a few bright pixels do not sway: the 99th percentile of a blurred root sum of
    /// squares, in the brightest slice, echo or the like.
    pub fn peak(&self) -> f32 {
        self.peak
    }
}

/// The [peak](Survey::peak) of each piece of `batch` by itself.
pub(crate) fn piece_peaks(batch: &Batch) -> Result<Vec<f32>> {
    if let Some(held) = batch.levels.held {
        return Ok(vec![held.peak; batch.len()]);
    }
    let centres = batch.centres(CENTRE_SIDE, None)?;
    centres.iter().enumerate().map(|(piece, centre)| piece_peak(batch, piece, centre)).collect()
}

/// The peak of one `piece` of `batch`, from the `centre` of its k-space.
fn piece_peak(batch: &Batch, piece: usize, centre: &Centre) -> Result<f32> {
    let peak = centre.peak(batch.size)?;
    if peak != 0.0 {
        return Ok(peak);
    }
    // Nothing is known of the centre, so this is the root mean square of the zero-filled image.
    let pixels = batch.image_shape(1, 1).iter().product::<usize>() / batch.len();
    Ok(batch.norm_of(piece)? / (pixels as f32).sqrt())
}
