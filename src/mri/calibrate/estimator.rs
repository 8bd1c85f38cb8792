//! Which method estimates the coil maps of a scan: ESPIRiT, NLINV, or NLINV for just those pieces whose centre is too small for ESPIRiT.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays. Each piece's own samples decide, so its
//! maps do not depend on the batch that it is in.

use super::espirit::steps::{self, Region};
use super::nlinv::CoarseImage;
use crate::mri::pieces::batch::Batch;
use crate::mri::pieces::division::Division;
use crate::mri::{Acquisition, Axis, Espirit, EstimatedMaps, Nlinv};
use crate::{Complex32, Error, NDArray, Result, View};

/// With fewer lines ESPIRiT's kernel shrinks, and its maps leave ghosts that NLINV's do not.
const ENOUGH_ACS_LINES: usize = 10;
/// On a shorter axis so few lines are no sign of a thin centre, but a good part of k-space.
const LONG_AXIS: usize = 64;

const FALLBACK_REMARK: &str = "the calibration region is too small for ESPIRiT, so NLINV estimates the coil maps";
const UNUSED_OPTIONS_REMARK: &str =
    "NLINV has no calibration size, threshold or crop, so those options are left unused";

/// How maps are estimated where they are needed and absent. Each variant has the user's settings of ESPIRiT.
#[derive(Clone, Copy)]
pub(crate) enum MapEstimator<'a> {
    /// A centre that is too small is an error.
    Espirit(&'a Espirit),
    /// A piece whose centre is too small for ESPIRiT gets the maps of NLINV.
    EspiritOrNlinv(&'a Espirit),
    Nlinv(Nlinv, &'a Espirit),
}

/// The coil maps of a batch, whether given or estimated.
pub(crate) type BatchMaps<'a> = Maps<View<'a, Complex32>>;
/// The coil maps that have been estimated for a batch.
pub(super) type Estimate = Maps<NDArray<Complex32>>;

/// The coil maps of a batch, in an array or a view, with what their estimation showed.
pub(crate) struct Maps<Values> {
    /// One frame × pieces × sets × coils × x × y × z.
    pub values: Values,
    /// Whether each piece seems to need another set of maps.
    pub needs_another_set: Vec<bool>,
    /// What the user should know of the maps. A sentence may come several times.
    pub remarks: Vec<String>,
    /// For each piece that NLINV has calibrated, the image that it fitted on its coarse grid.
    pub coarse_images: Vec<CoarseImage>,
}

impl<Values> Maps<Values> {
    /// Maps of `batch` of which there is nothing to say.
    pub fn new(values: Values, batch: &Batch) -> Self {
        Self { values, needs_another_set: vec![false; batch.len()], remarks: Vec::new(), coarse_images: Vec::new() }
    }
}

impl<'e> MapEstimator<'e> {
    /// The user's settings of ESPIRiT.
    pub fn espirit(self) -> &'e Espirit {
        match self {
            Self::Espirit(espirit) | Self::EspiritOrNlinv(espirit) | Self::Nlinv(_, espirit) => espirit,
        }
    }

    /// How many sets of maps are asked for.
    pub fn sets(self) -> usize {
        self.espirit().sets
    }

    /// Checks that the settings are in range, and suit `scan`.
    pub fn check(self, scan: &Acquisition) -> Result<()> {
        if let Self::Nlinv(nlinv, _) = self {
            nlinv.check(self.sets())?;
        }
        self.espirit().check(scan)
    }

    /// Estimates the maps of all of `scan`, with its image axes and one frame.
    pub fn estimate(self, scan: &Acquisition) -> Result<EstimatedMaps> {
        let layout = scan.check()?;
        self.check(scan)?;
        let shape = layout.clone().with_len(Axis::Time, 1).with_len(Axis::Map, self.sets()).shape;

        let mut folded_pieces = Vec::new();
        let mut remarks = Vec::new();
        let mut coarse_images = Vec::new();
        let values = Division::new(scan, &layout, 1)?.join(&shape, &mut |batches| {
            let batch = &batches[0];
            let maps = self.estimate_batch(batch)?;
            for (&number, needs_another_set) in batch.numbers.iter().zip(maps.needs_another_set) {
                if needs_another_set {
                    folded_pieces.push(number);
                }
            }
            for remark in maps.remarks {
                if !remarks.contains(&remark) {
                    remarks.push(remark);
                }
            }
            coarse_images.extend(maps.coarse_images);
            Ok(vec![maps.values])
        })?;
        folded_pieces.sort_unstable();
        Ok(EstimatedMaps { values, folded_pieces, remarks, coarse_images })
    }

    /// The maps that `batch` was given, or else estimated ones.
    pub fn unless_given<'a>(self, batch: &Batch<'a>) -> Result<BatchMaps<'a>> {
        if let Some(maps) = &batch.maps {
            return Ok(Maps::new(maps.clone(), batch));
        }
        let Estimate { values, needs_another_set, remarks, coarse_images } = self.estimate_batch(batch)?;
        Ok(Maps { values: values.into(), needs_another_set, remarks, coarse_images })
    }

    fn estimate_batch(self, batch: &Batch) -> Result<Estimate> {
        if let Self::Nlinv(nlinv, espirit) = self {
            let all: Vec<usize> = (0..batch.len()).collect();
            return nlinv_maps(nlinv, espirit, batch, &all, None);
        }
        let espirit = self.espirit();
        if batch.coils() == 1 {
            let ones = NDArray::full(crate::shape![1, batch.len(), espirit.sets, 1, batch.size], Complex32::ONE)?;
            return Ok(Maps::new(ones.on(&batch.device), batch));
        }

        let regions = steps::regions(espirit, batch)?;
        let mut too_small = Vec::new();
        for (piece, region) in regions.iter().enumerate() {
            match region {
                Region::TooSmall(fault) => {
                    self.check_may_fall_back(fault)?;
                    too_small.push(piece);
                }
                Region::Acs(acs) if self.prefers_nlinv(&acs.shape()[1..], batch) => too_small.push(piece),
                Region::Acs(_) | Region::NoData => {}
            }
        }
        if too_small.is_empty() {
            return steps::estimate(espirit, batch, &regions);
        }

        let mut of_others = None;
        if too_small.len() < batch.len() {
            of_others = Some(steps::estimate(espirit, batch, &regions)?);
        }
        let mut estimate = nlinv_maps(Nlinv::default(), espirit, batch, &too_small, of_others)?;
        estimate.remarks.insert(0, FALLBACK_REMARK.into());
        Ok(estimate)
    }

    /// Whether NLINV takes over although ESPIRiT could work with a Cartesian calibration region of `sides`. A user who has set anything
    /// of ESPIRiT gets that.
    fn prefers_nlinv(self, sides: &[usize], batch: &Batch) -> bool {
        let is_left_open = matches!(self, Self::EspiritOrNlinv(espirit) if *espirit == Espirit::default());
        let is_thin = |axis: usize| sides[axis] < ENOUGH_ACS_LINES && batch.size[axis] >= LONG_AXIS;
        is_left_open && batch.points.is_none() && (0..3).any(is_thin)
    }

    /// Passes on the `fault` that ESPIRiT finds with a calibration region, unless NLINV may take over.
    fn check_may_fall_back(self, fault: &Error) -> Result<()> {
        if self.sets() > 1 {
            return Err(Error::invalid(format!(
                "{fault}. NLINV needs fewer lines, but estimates only one set of maps"
            )));
        }
        if let Self::Espirit(_) = self {
            return Err(Error::invalid(format!("{fault}. The method nlinv estimates maps from fewer lines")));
        }
        Ok(())
    }
}

/// The maps of `batch`, with those of `nlinv` for some `pieces` and those `of_others` for the rest.
fn nlinv_maps(
    nlinv: Nlinv,
    espirit: &Espirit,
    batch: &Batch,
    pieces: &[usize],
    of_others: Option<Estimate>,
) -> Result<Estimate> {
    let mut estimate = nlinv.maps_of_pieces(batch, pieces, of_others)?;
    if *espirit != Espirit::default() {
        estimate.remarks.push(UNUSED_OPTIONS_REMARK.into());
    }
    Ok(estimate)
}
