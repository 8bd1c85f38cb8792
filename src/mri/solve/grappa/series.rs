//! Filling each frame of one piece, with a kernel from the best reference lines that there are for it.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames. The reference lines are the scan's separate ones, or else
//! the frame's own, or else an earlier frame's, or else the average of all the frames.

use std::sync::{Arc, Mutex};

use super::fit::Fit;
use super::frame::Frame;
use super::held::{FrameFilling, HeldFilling};
use super::kernel::{Examples, MOST_SOURCES};
use super::lattice::Lattice;
use super::pattern::{self, Pattern, Sampled};
use super::{Grappa, anchors, apply};
use crate::mri::calibrate::frame_phases::turns_into_phase;
use crate::mri::pieces::batch::narrowed;
use crate::mri::{Acquisition, Axis, AxisNames};
use crate::ops::Axes;
use crate::{Complex32, Element, Error, NDArray, Result, View};

/// The axes that a piece is seen with.
pub(super) const AXES: [Axis; 5] = [Axis::Time, Axis::Coil, Axis::X, Axis::Y, Axis::Z];
/// The side of the centre of k-space by which frames are brought into phase.
const PHASE_SIDE: usize = 24;
/// The most sources of all coils together. Their equations take 16 bytes times the square of that.
const MOST_UNKNOWNS: usize = 4096;

/// The latest fit to separate reference lines. It serves the next frames, echoes and repetitions, as long as they have the same.
#[derive(Default)]
pub(super) struct LatestFit(Mutex<Option<Arc<SeparateFit>>>);

struct SeparateFit {
    reference: Frame,
    fit: Arc<Fit>,
}

/// A piece whose frames are being filled.
struct Series<'a> {
    settings: &'a Grappa,
    /// The separate reference lines, with [`AXES`].
    calibration: Option<View<'a, Complex32>>,
    latest: &'a LatestFit,
    /// The average over time, for a series without separate reference lines.
    average: Option<Frame>,
    /// The fit that the frame before had, without separate reference lines.
    earlier: Option<Arc<Fit>>,
    /// How the frames so far were filled, if that is to be kept.
    fillings: Option<Vec<FrameFilling>>,
    remarks: Vec<String>,
}

/// Fills the k-space of `scan`, which is one piece and is 0 where it was not sampled. `progress` is told how many of how many frames are
/// done. How that was done is kept in `held`, if there is one. Returns the remarks for the user.
pub(super) fn fill(
    scan: &mut Acquisition,
    settings: &Grappa,
    latest: &LatestFit,
    held: Option<&HeldFilling>,
    progress: &mut dyn FnMut(usize, usize) -> Result<()>,
) -> Result<Vec<String>> {
    if let Some(device) = scan.kspace.device() {
        scan.calibration = scan.calibration.take().map(|calibration| calibration.on(&device));
    }
    let (permutation, shape) = scan.axes.arrangement(scan.kspace.shape(), &AXES)?;
    let mut kspace = scan.kspace.view_mut().permute(&permutation)?.reshape(shape)?;
    let frames = kspace.shape()[0];

    let fillings = held.map(|_| Vec::new());
    let mut series =
        Series { settings, calibration: None, latest, average: None, earlier: None, fillings, remarks: Vec::new() };
    if let Some(calibration) = &scan.calibration {
        series.calibration = Some(scan.axes.arrange(calibration.view(), &AXES)?);
    } else if frames > 1 {
        series.average = Some(time_average(&kspace.view())?);
    }

    for time in 0..frames {
        let mut frame = frame_at(kspace.view(), scan.mask.as_ref(), &scan.axes, time)?;
        if let Some(pattern) = series.pattern_of(&frame)? {
            series.fill_frame(&mut frame, time, pattern)?;
            kspace.view_mut().index_axis(0, time)?.assign(frame.kspace()?)?;
        }
        progress(time + 1, frames)?;
    }
    if let Some((held, fillings)) = held.zip(series.fillings) {
        held.0.get_or_init(|| fillings);
    }
    Ok(series.remarks)
}

/// A copy of the frame at `time` of `kspace`, which has [`AXES`]. A `mask` has the scan's own `axes`.
pub(super) fn frame_at(
    kspace: View<Complex32>,
    mask: Option<&NDArray<u32>>,
    axes: &AxisNames,
    time: usize,
) -> Result<Frame> {
    let mut mask_of_frame = None;
    if let Some(whole) = mask {
        mask_of_frame = Some(at_time(axes.arrange(whole.view(), &AXES)?, time)?);
    }
    let mut frame = Frame::new(at_time(kspace, time)?, mask_of_frame)?;
    frame.power.forget_wrapped_lines();
    Ok(frame)
}

/// The frame at `time` of an `array` with [`AXES`], in which one frame may stand for all.
fn at_time<T: Element>(array: View<'_, T>, time: usize) -> Result<View<'_, T>> {
    narrowed(array, 0, time..time + 1)?.index_axis(0, 0)
}

/// The mean of each point of `kspace`, which has [`AXES`], over the frames that have measured it.
fn time_average(kspace: &View<Complex32>) -> Result<Frame> {
    let frames = kspace.shape()[0];
    let mut centre_shape = kspace.shape()[1..].to_vec();
    for len in &mut centre_shape[1..] {
        *len = PHASE_SIDE.min(*len);
    }
    let mut centres = Vec::new();
    for time in 0..frames {
        centres.push(at_time(kspace.clone(), time)?.pad_or_crop(&centre_shape)?.to_vec()?);
    }
    let phase_factors = NDArray::from_vec([frames, 1, 1, 1, 1], turns_into_phase(&centres))?;

    let times_measured = kspace.not_equal(Complex32::ZERO).max(Axes::keep(1)).sum(0).eval()?;
    let average = ((kspace * &phase_factors).sum(0) / times_measured.maximum(1).cast::<f32>()).eval()?;
    Frame::new(average.view(), None)
}

impl Series<'_> {
    fn remark(&mut self, remark: impl Into<String>) {
        let remark = remark.into();
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// How `frame` is undersampled, or `None` if there is nothing to fill.
    fn pattern_of(&mut self, frame: &Frame) -> Result<Option<Pattern>> {
        match pattern::find(&frame.power) {
            Sampled::Regularly(pattern) => {
                self.check(&pattern, frame.coils())?;
                return Ok(Some(pattern));
            }
            Sampled::Irregularly => {
                return Err(Error::invalid(
                    "GRAPPA needs regular undersampling, by a factor of up to 16, and the samples lie on no such lattice; \
                     the method cs takes any pattern",
                ));
            }
            Sampled::Nowhere => self.remark("warning: an image has no samples, so GRAPPA leaves it at zero"),
            Sampled::Fully => self.remark("GRAPPA has nothing to fill in the images that are fully sampled"),
            Sampled::NearlyFully => self.remark(
                "warning: a few lines are missing in no regular pattern, and GRAPPA leaves them at zero; the method cs fills them",
            ),
        }
        Ok(None)
    }

    /// Refuses or warns of a `pattern` that so many `coils` cannot fill.
    fn check(&mut self, pattern: &Pattern, coils: usize) -> Result<()> {
        let lattice = &pattern.lattice;
        if coils == 1 {
            return Err(Error::invalid(format!(
                "GRAPPA needs several coils to undo an acceleration of {lattice}, and the scan has one; the method rss gives \
                 its folded image"
            )));
        }
        if coils < lattice.acceleration() {
            self.remark(format!(
                "warning: {coils} coils cannot undo an acceleration of {lattice}, so some folding remains"
            ));
        }
        if pattern.has_lost_lines {
            self.remark("warning: some lines of the regular pattern are missing, and GRAPPA leaves them at zero");
        }
        Ok(())
    }

    /// Fills what `pattern` has skipped of `frame`, which is the one at `time`.
    fn fill_frame(&mut self, frame: &mut Frame, time: usize, pattern: Pattern) -> Result<()> {
        let fit = self.fit_for(frame, time, pattern.lattice)?;
        let anchors = anchors::find(&frame.power, &pattern, &fit.kernel);
        let inspection = anchors::inspect(frame, &anchors, &fit)?;
        if !inspection.agrees_with_reference {
            self.remark(
                "warning: the reference lines do not agree with the image's lines, as if of other coils or another place, \
                 so GRAPPA's image may be wrong",
            );
        }

        let mut steps = Vec::new();
        apply::each_step(&fit, &anchors, inspection.noise, self.settings.regularisation.map(f64::from), &mut |step| {
            step.apply(frame, &pattern)?;
            if self.fillings.is_some() {
                steps.push(step);
            }
            Ok(())
        })?;
        if let Some(fillings) = &mut self.fillings {
            fillings.push(FrameFilling { time, pattern, steps });
        }
        Ok(())
    }

    /// The kernel for `frame`, which is the one at `time` and is sampled on `lattice`.
    fn fit_for(&mut self, frame: &Frame, time: usize, lattice: Lattice) -> Result<Arc<Fit>> {
        if let Some(calibration) = self.calibration.clone() {
            let fit = self.fit_to_separate(at_time(calibration, time)?, lattice)?;
            self.describe(&fit, "the scan's reference lines");
            return Ok(fit);
        }

        let own = Examples::find(&frame.power, frame.coils(), &lattice, self.settings.kernel_size);
        let are_ample = own.as_ref().is_some_and(|examples| examples.are_ample);
        if !are_ample && let Some(earlier) = self.earlier.clone().filter(|fit| fit.lattice == lattice) {
            return Ok(earlier);
        }
        let (fit, source) = match &self.average {
            Some(average) if !are_ample => (self.fit_to(average, lattice)?, "the average over time"),
            _ => (fit_at(own, frame, lattice)?, "the reference lines within the image"),
        };
        self.describe(&fit, source);
        self.earlier = Some(fit.clone());
        Ok(fit)
    }

    /// The fit to the separate reference lines in `calibration`, which is the latest one if that had the same.
    fn fit_to_separate(&self, calibration: View<Complex32>, lattice: Lattice) -> Result<Arc<Fit>> {
        let lock = || self.latest.0.lock().expect("nothing panics while it is locked");
        let latest = lock().clone();
        if let Some(latest) = latest.filter(|latest| latest.fit.lattice == lattice) {
            let known = latest.reference.kspace()?;
            if known.shape() == calibration.shape() && known.not_equal(&calibration).max(..).item()? == 0 {
                return Ok(latest.fit.clone());
            }
        }
        let reference = Frame::new(calibration, None)?;
        let fit = self.fit_to(&reference, lattice)?;
        *lock() = Some(Arc::new(SeparateFit { reference, fit: fit.clone() }));
        Ok(fit)
    }

    fn fit_to(&self, reference: &Frame, lattice: Lattice) -> Result<Arc<Fit>> {
        fit_at(
            Examples::find(&reference.power, reference.coils(), &lattice, self.settings.kernel_size),
            reference,
            lattice,
        )
    }

    /// Tells the user of a `fit` to the reference lines that the words `source` name.
    fn describe(&mut self, fit: &Fit, source: &str) {
        let size = fit.kernel.size;
        self.remark(format!(
            "GRAPPA undoes an acceleration of {}, with a kernel of {} x {} (samples x lines) from {source}",
            fit.lattice, size.samples, size.lines
        ));
        if !fit.had_ample_examples {
            self.remark("warning: the reference lines are few for GRAPPA's kernel, so some folding may remain");
        }
    }
}

/// The fit at the `examples` that were found in `reference`, or the refusal if there are none.
fn fit_at(examples: Option<Examples>, reference: &Frame, lattice: Lattice) -> Result<Arc<Fit>> {
    let Some(examples) = examples else {
        return Err(Error::invalid(format!(
            "GRAPPA has too few reference lines (ACS lines) for an acceleration of {lattice}: it needs a fully sampled block that \
             is larger than its kernel, such as 24 lines; the methods sense and cs can do without, if they are given coil maps"
        )));
    };
    let sources = examples.kernel.sources.len();
    let coils = reference.coils();
    if sources > MOST_SOURCES || sources * coils > MOST_UNKNOWNS {
        return Err(Error::invalid(format!(
            "GRAPPA's kernel has {sources} sources in each of {coils} coils, and may have {MOST_SOURCES} in each and \
             {MOST_UNKNOWNS} in all; choose a smaller kernel, or compress the coils"
        )));
    }
    Fit::new(reference, lattice, examples).map(Arc::new)
}
