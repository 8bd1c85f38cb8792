//! Reconstructions without iteration: an inverse FFT or gridding, and a sum over the coils.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use rayon::prelude::*;

use super::algorithm::{expected_layout, refusal};
use super::method::Preset;
use super::partial_fourier::Filling;
use super::settings::SolverSettings;
use crate::mri::calibrate::estimator::MapEstimator;
use crate::mri::pieces::batch::{Batch, COILS};
use crate::mri::pieces::division::Division;
use crate::mri::scan::echo_position::{alternating_axes, restore_signs};
use crate::mri::{Acquisition, Algorithm, Axis, Context, ImageLayout, Method, PieceReport, Scope};
use crate::ops::{Axes, Fft};
use crate::{ArrayRef, Complex32, NDArray, Result};

pub(super) const ROOT_SUM_OF_SQUARES: Preset = Preset {
    method: Method::Rss,
    name: "rss",
    is_iterative: false,
    keeps_map_power: false,
    algorithm: |settings| Box::new(Direct::root_sum_of_squares(settings)),
};

pub(super) const COIL_COMBINATION: Preset = Preset {
    method: Method::Combine,
    name: "combine",
    is_iterative: false,
    keeps_map_power: true,
    algorithm: |settings| Box::new(Direct { uses_maps: true, ..Direct::root_sum_of_squares(settings) }),
};

/// The algorithm of the methods `rss` and `combine`.
struct Direct {
    /// Whether the coils are combined by maps, rather than by their root sum of squares.
    uses_maps: bool,
    /// Whether the user has set what only an iterative method can use, which is refused.
    is_asked_for_solver: bool,
    /// What fills a missing side of k-space, unless that stays zero.
    filling: Option<Filling>,
}

/// The image of one batch, with a report for each piece whose maps were estimated.
struct BatchImage {
    values: NDArray<Complex32>,
    reports: Vec<PieceReport>,
    remarks: Vec<String>,
}

impl Algorithm for Direct {
    fn name(&self) -> &str {
        if self.uses_maps { COIL_COMBINATION.name } else { ROOT_SUM_OF_SQUARES.name }
    }

    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let estimates_maps = self.uses_maps && scan.maps.is_none();
        if scan.axes.is_cartesian() && !estimates_maps {
            return self.reconstruct_in_place(scan, &mut context.findings.remarks);
        }

        let shape = expected_layout(self, &scan, context)?.shape;
        let estimator = context.estimator;
        Division::new(&scan, &scan.check()?, context.pieces_at_once)?.join(&shape, &mut |batches| {
            let finished: Vec<BatchImage> =
                batches.par_iter().map(|batch| self.reconstruct_batch(batch, estimator)).collect::<Result<_>>()?;
            let mut images = Vec::new();
            for image in finished {
                images.push(image.values);
                context.findings.reports.extend(image.reports);
                for remark in image.remarks {
                    context.remark(remark);
                }
            }
            Ok(images)
        })
    }

    fn check(&self, _: &Acquisition) -> Result<()> {
        if self.is_asked_for_solver {
            return Err(refusal(self, "is direct, and takes no regulariser, solver or iterations"));
        }
        Ok(())
    }

    fn scope(&self) -> Scope {
        Scope::ManyFrames
    }

    fn uses_maps(&self) -> bool {
        self.uses_maps
    }

    fn uses_scale(&self) -> bool {
        false
    }

    fn working_images(&self, _: &ImageLayout, _: bool) -> f64 {
        0.0
    }
}

impl Direct {
    /// The algorithm of the method `rss`, for the user's `settings`.
    fn root_sum_of_squares(settings: &SolverSettings) -> Self {
        Self { uses_maps: false, is_asked_for_solver: settings.need_iterative_method(), filling: settings.filling() }
    }

    /// Transforms all of a Cartesian `scan` where it lies, which without partial Fourier takes no memory but the image's.
    fn reconstruct_in_place(&self, mut scan: Acquisition, remarks: &mut Vec<String>) -> Result<NDArray<Complex32>> {
        if !self.uses_maps {
            scan.maps = None;
        }
        // The FFT too must run where the maps are, if only they have a device.
        if scan.kspace.device().is_none()
            && let Some(device) = scan.maps.as_ref().and_then(|maps| maps.device())
        {
            scan.kspace = scan.kspace.on(&device);
        }
        scan.clear_unsampled()?;
        if let Some(filling) = self.filling {
            let alternates = scan.centre_echo()?;
            filling.transform_in_place(&mut scan.kspace, &scan.axes, remarks)?;
            restore_signs(&mut scan.kspace, &alternating_axes(&scan.axes, alternates))?;
        } else {
            Fft::inverse(&scan.axes.spatial()).centered().apply_in_place(&mut scan.kspace)?;
        }
        sum_coils(&scan.kspace, scan.maps.as_deref(), scan.axes.position(Axis::Coil).as_slice())
    }

    /// Makes the coil images of `batch` and combines them. Maps that are needed and absent are estimated by `estimator`.
    fn reconstruct_batch(&self, batch: &Batch, estimator: MapEstimator) -> Result<BatchImage> {
        let mut remarks = Vec::new();
        let coil_images = match self.filling {
            Some(filling) if batch.points.is_none() => filling.coil_images(batch, &mut remarks)?,
            _ => batch.coil_images()?,
        };
        if !self.uses_maps {
            return Ok(BatchImage { values: sum_coils(&coil_images, None, &[COILS])?, reports: Vec::new(), remarks });
        }

        let maps = estimator.unless_given(batch)?;
        remarks.extend(maps.remarks);
        let mut reports = Vec::new();
        if batch.maps.is_none() {
            for (&piece, needs_another_set) in batch.numbers.iter().zip(maps.needs_another_set) {
                reports.push(PieceReport { piece, needs_another_set, solver: None });
            }
        }
        Ok(BatchImage { values: sum_coils(&coil_images, Some(&maps.values), &[COILS])?, reports, remarks })
    }
}

/// Combines coil `images` along `coil_axis`, if there is one: by `maps`, or else by their root sum of squares.
fn sum_coils(
    images: &ArrayRef<Complex32>,
    maps: Option<&ArrayRef<Complex32>>,
    coil_axis: &[usize],
) -> Result<NDArray<Complex32>> {
    match maps {
        Some(maps) => (images * maps.conj()).sum(Axes::keep(coil_axis)).eval(),
        None => images.rss(Axes::keep(coil_axis)).cast().eval(),
    }
}
