//! Reconstructing the replicas of one piece, with all that was calibrated held as it is for the piece's own image.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames. A replica is its k-space plus new noise.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rayon::prelude::*;

use super::source::NoiseSource;
use crate::mri::calibrate::noise::Noise;
use crate::mri::calibrate::survey::piece_peaks;
use crate::mri::correct::compression::HeldCompression;
use crate::mri::pieces::batch::{Batch, data_axes};
use crate::mri::pieces::division::{Division, LONGEST_BATCH};
use crate::mri::scan::copy_of_part;
use crate::mri::scan::description::HeldLevels;
use crate::mri::{Acquisition, Axis, AxisNames, Image, Method, Reconstruction, Scope, correct};
use crate::ops::stack;
use crate::solve::{Solver, Stop};
use crate::{ArrayRef, Complex32, Element, Error, NDArray, Result};

/// Where a solver is taken to have converged on noise alone. The noise's weakest parts are then within about 2% of their end.
const CONVERGED: Stop = Stop { tolerance: Some(1e-3), max_iterations: 1000 };

/// One piece, with its calibration.
pub(super) struct Held<'a> {
    /// The settings that replicas are reconstructed with.
    pub settings: Reconstruction,
    /// The piece as it was measured.
    pub measured: Acquisition,
    /// The piece as its algorithm gets it: corrected and compressed, with its maps and its levels.
    pub prepared: Acquisition,
    /// The image of the piece itself, before any cropping.
    pub image: Image,
    pub source: NoiseSource<'a>,
    pub compression: Option<HeldCompression>,
    /// Whether replicas are noise alone, as they may be for a linear method.
    leaves_signal_out: bool,
}

/// The one batch of a scan of one `piece`.
pub(super) fn only_batch(piece: &Acquisition) -> Result<Batch<'_>> {
    let (_, batch) = Division::new(piece, &piece.check()?, 1)?.next_batch()?.expect("a scan has a piece");
    Ok(batch)
}

impl<'a> Held<'a> {
    /// Calibrates and reconstructs the `measured` piece with `settings`, in which nothing is left to the data.
    pub fn new(settings: &Reconstruction, mut measured: Acquisition, source: NoiseSource<'a>) -> Result<Self> {
        let mut settings = settings.clone();
        let mut prepared = settings.correct(measured.copy()?)?;
        settings.calibrate(&mut prepared)?;
        let virtual_coils = settings.virtual_coils.filter(|count| (1..prepared.len_of(Axis::Coil)).contains(count));
        let compression = virtual_coils.map(HeldCompression::new);
        if let Some(compression) = &compression {
            prepared = correct::apply(compression, prepared, 1)?;
        }
        hold_calibration(&mut settings, &mut prepared)?;
        let image = solve(&settings, prepared.copy()?)?;
        hold_iterations(&mut settings, &image);

        if measured.noise.is_some() {
            measured.noise = copy_of_part(source.level.few_samples.as_ref(), &[])?;
        }
        if settings.corrections.is_empty() {
            measured.maps = None;
        }
        Ok(Self { settings, measured, prepared, image, source, compression, leaves_signal_out: false })
    }

    /// Makes the replicas noise alone, and has them solved until they converge. Returns whether they do.
    pub fn converge_on_noise_alone(&mut self) -> Result<bool> {
        let stop_of_image = self.settings.solving.stop.replace(CONVERGED);
        self.leaves_signal_out = true;
        let trial = solve(&self.settings, self.replicas(0..1)?)?;
        if has_stopped_at_limit(&trial) {
            self.settings.solving.stop = stop_of_image;
            self.leaves_signal_out = false;
        } else {
            hold_iterations(&mut self.settings, &trial);
        }
        Ok(self.leaves_signal_out)
    }

    /// Gives `visit` the images of `count` replicas, in their sequence.
    ///
    /// The CPU reconstructs one on each thread. A GPU takes several as the pieces of one scan, in the dispatches of one.
    pub fn each_image(&self, count: usize, visit: &mut dyn FnMut(&ArrayRef<Complex32>) -> Result<()>) -> Result<()> {
        let is_on_gpu = self.measured.working_device().adapter().is_some();
        let mut at_once = self.settings.at_once().min(self.most_at_once(is_on_gpu));
        let image_of = |numbers| Ok(solve(&self.settings, self.replicas(numbers)?)?.values);

        let mut done = 0;
        while done < count {
            let numbers = done..count.min(done + at_once);
            if !is_on_gpu || numbers.len() == 1 {
                let each = numbers.clone().into_par_iter().map(|number| image_of(number..number + 1));
                for image in each.collect::<Result<Vec<NDArray<Complex32>>>>()? {
                    visit(&image)?;
                }
            } else {
                let images = match image_of(numbers.clone()) {
                    Err(Error::OutOfMemory { .. } | Error::Limit { .. }) => {
                        at_once = numbers.len() / 2;
                        continue;
                    }
                    images => images?,
                };
                for index in 0..numbers.len() {
                    visit(&images.view().index_axis(images.rank() - 1, index)?)?;
                }
            }
            done = numbers.end;
        }
        Ok(())
    }

    /// The most replicas that it is of use to work on at once.
    fn most_at_once(&self, is_on_gpu: bool) -> usize {
        if !is_on_gpu {
            return rayon::current_num_threads();
        }
        // A user's steps get a scan with the axes that they know.
        let has_own_steps = self.settings.chosen_method().is_none() || !self.settings.corrections.is_empty();
        let takes_many = self.settings.chosen_algorithm().is_some_and(|algorithm| algorithm.scope() != Scope::OnePiece);
        if takes_many && !has_own_steps { LONGEST_BATCH } else { 1 }
    }

    /// The replicas with `numbers`, as their algorithm gets them. Several lie along a further last axis.
    fn replicas(&self, numbers: Range<usize>) -> Result<Acquisition> {
        let mut kspaces = Vec::new();
        for number in numbers {
            let mut kspace = self.source.draw(&self.measured, number)?;
            if !self.leaves_signal_out {
                kspace.update(|noise| noise + &self.measured.kspace)?;
            }
            kspaces.push(kspace);
        }
        let is_stack = kspaces.len() > 1;
        let mut scan = self.measured.copy_with(kspaces.remove(0))?;
        if is_stack {
            scan = stacked(scan, kspaces)?;
        }

        scan = self.settings.correct(scan)?;
        if let Some(compression) = &self.compression {
            scan = correct::apply(compression, scan, 1)?;
        }
        scan.maps = copy_of_part(self.prepared.maps.as_ref(), &[])?;
        scan.density = copy_of_part(self.prepared.density.as_ref(), &[])?;
        if is_stack {
            add_last_axis(&mut scan.maps)?;
            add_last_axis(&mut scan.density)?;
        }
        scan.internal.levels = self.prepared.internal.levels;
        Ok(scan)
    }
}

/// The image of a `scan` that has been prepared for the algorithm of `settings`.
pub(super) fn solve(settings: &Reconstruction, scan: Acquisition) -> Result<Image> {
    settings.solve(scan, &mut |_| Ok(ControlFlow::Continue(())))
}

/// Whether the solver of the one piece of `image` came to its limit before it had converged.
pub(super) fn has_stopped_at_limit(image: &Image) -> bool {
    image.reports.iter().filter_map(|report| report.solver.as_ref()).any(|solver| solver.stopped_at_limit)
}

/// Gives the `prepared` piece what its algorithm would otherwise estimate from each replica.
fn hold_calibration(settings: &mut Reconstruction, prepared: &mut Acquisition) -> Result<()> {
    let algorithm = settings.chosen_algorithm().expect("the method has been settled");
    settings.check(algorithm.as_ref(), prepared)?;
    if algorithm.uses_maps() && prepared.maps.is_none() {
        let mut estimated = settings.map_estimator().estimate(prepared)?;
        settings.solving.held_coarse_image = estimated.coarse_images.pop().map(Arc::new);
        prepared.maps = Some(estimated.values);
    }
    if settings.chosen_method().is_some_and(Method::is_iterative) {
        let batch = only_batch(prepared)?;
        let held = HeldLevels { noise: Noise::of(&batch, 0)?, peak: piece_peaks(&batch)?[0] };
        drop(batch);
        prepared.internal.levels.held = Some(held);
    } else if settings.chosen_method().is_some() && prepared.density.is_none() {
        prepared.density = estimated_density(prepared)?;
    }
    settings.solving.held_filling = Some(Default::default());
    Ok(())
}

/// The weights that gridding estimates for `piece`, with the axes of its k-space. A Cartesian one has none.
fn estimated_density(piece: &Acquisition) -> Result<Option<NDArray<f32>>> {
    let batch = only_batch(piece)?;
    let Some(nufft) = batch.nufft()? else { return Ok(None) };
    let density = batch.estimated_density(&nufft)?;
    AxisNames::new(data_axes(&piece.axes))?.arrange(density.view(), piece.axes.as_slice())?.copy().map(Some)
}

/// Has replicas run for as many iterations as `image` took. Ten more or fewer can move an image further than its noise does.
fn hold_iterations(settings: &mut Reconstruction, image: &Image) {
    // These run in stages, whose lengths one number does not tell.
    let has_stages =
        settings.chosen_method() == Some(Method::MotionCompensated) || settings.solving.solver == Some(Solver::Nesta);
    if settings.chosen_method().is_some_and(Method::is_iterative)
        && !has_stages
        && let Some(solver) = image.reports.first().and_then(|report| report.solver.as_ref())
    {
        settings.solving.stop = Some(Stop { tolerance: None, max_iterations: solver.iterations });
    }
}

/// The scan of one piece, with the k-spaces of `others` after its own along a new last axis. It has no maps.
fn stacked(mut scan: Acquisition, others: Vec<NDArray<Complex32>>) -> Result<Acquisition> {
    let rank = scan.kspace.rank();
    let mut all: Vec<&ArrayRef<Complex32>> = vec![&scan.kspace];
    all.extend(others.iter().map(|kspace| &**kspace));
    // The new axis is the outermost in memory, so that each replica lies together.
    let first_to_last: Vec<usize> = (1..=rank).chain([0]).collect();
    scan.kspace = stack(&all, 0)?.permute(&first_to_last)?;

    scan.axes = AxisNames::new(&[scan.axes.as_slice(), &[Axis::Other]].concat())?;
    add_last_axis(&mut scan.mask)?;
    add_last_axis(&mut scan.density)?;
    add_last_axis(&mut scan.calibration)?;
    scan.trajectory = scan.trajectory.map(|points| points.insert_axis(rank)).transpose()?;
    if let Some(part_of) = &mut scan.internal.part_of {
        part_of.start.push(0);
        part_of.whole_shape.push(others.len() + 1);
    }
    Ok(scan)
}

fn add_last_axis<T: Element>(array: &mut Option<NDArray<T>>) -> Result<()> {
    if let Some(before) = array.take() {
        let rank = before.rank();
        *array = Some(before.insert_axis(rank)?);
    }
    Ok(())
}
