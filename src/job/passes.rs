//! The passes over a scan that lead to its image: a survey if anything is left to the data, and then the reconstruction itself.
//!
//! A survey is a first pass over the data, which finds their peak and how fully they are sampled. It settles what the user has not set,
//! such as the method or the scale. A block is the part of the scan that is in memory at one time, and `None` for a block stands for all
//! of the scan.

use std::path::Path;
use std::sync::Arc;

use super::data::{Compute, Data};
use super::destination::{Destination, Unfinished, write_series};
use super::input::OpenScan;
use super::needs::Needs;
use super::{Job, Outcome, Product, Runner};
use crate::io::Format;
use crate::layout::Block;
use crate::mri::finish::blank::BlankImageCheck;
use crate::mri::finish::finite_on_host;
use crate::mri::reconstruction::Callback;
use crate::mri::scan::frame_log::NO_STACK;
use crate::mri::write::arrangement::{Arrangement, Coils};
use crate::mri::write::series::Series;
use crate::mri::{Acquisition, Axis, Espirit, Method, Reconstruction, Status, Survey};
use crate::solve::Progress;
use crate::{Complex32, Device, Element, Error, NDArray, Result};

type Kspace = NDArray<Complex32>;

/// A job whose scan is open, and is in memory if it fits.
pub(super) struct Loaded {
    plan: Plan,
    data: Data<Complex32>,
}

/// What stays the same in each pass over the data.
struct Plan {
    job: Job,
    scan: OpenScan,
    arrangement: Arrangement,
    destination: Destination,
}

/// An image that has been written, and what there is to say of it.
type Written = (Unfinished, Outcome);

impl Loaded {
    /// Opens the scan of `job`, and reads it now if it fits in `limit`. A volume that does not fit in the `greatest_limit` that the
    /// work can be given is divided into planes.
    pub fn new(job: &Job, mut destination: Destination, limit: u64, greatest_limit: u64) -> Result<Self> {
        let mut scan = OpenScan::for_image(job, destination.format(), limit)?;
        let arrangement = arrangement(job, &scan, &destination)?;
        if let Destination::Array(output) = &mut destination {
            output.default_name = "image".into();
            output.picture = Some(arrangement.picture.clone());
            if let Some(geometry) = &scan.stored.geometry {
                output.options = output.options.clone().geometry(geometry.clone());
            }
        } else {
            scan.stored.remarks.retain(|remark| remark != NO_STACK);
        }
        let mut plan = Plan { job: job.clone(), scan, arrangement, destination };
        plan.divide_if_too_large(&job.reconstruction, greatest_limit)?;
        let data = plan.load(&job.reconstruction, limit)?;
        Ok(Self { plan, data })
    }

    /// What the reader of the scan chose, left out or found missing.
    pub fn remarks_of_reader(&self) -> Vec<String> {
        self.plan.scan.stored.remarks.clone()
    }

    /// Reconstructs the scan and writes its image.
    pub fn write_image(self, runner: &mut Runner, callback: Callback) -> Result<Written> {
        let Self { mut plan, data } = self;
        let settings = &plan.job.reconstruction.clone();
        let mut data = plan.replan(data, runner, settings)?;
        let is_method_open = settings.chosen_algorithm().is_none();
        // With all of the scan before it and a method, a reconstruction finds the rest by itself.
        if !is_method_open && (data.is_whole() || !settings.needs_survey(&plan.scan.stored)) {
            return plan.write(runner, settings, data, &mut |_| Ok(()), callback);
        }

        // A series is surveyed as a whole where it fits, as it must be for any method that has a use for its peak.
        let with_whole_series = settings.clone().method(Method::Sense);
        if !data.is_whole()
            && Needs::of(&plan.scan, &with_whole_series)?.fit_in(runner.greatest_limit(), runner.device())
        {
            data = plan.replan(data, runner, &with_whole_series)?;
        }
        if is_method_open
            && !data.is_whole()
            && let Some(written) = plan.write_if_fully_sampled(runner, data.another_stream(), callback)?
        {
            return Ok(written);
        }

        let (settled, survey) = plan.survey(runner, &mut data)?;
        if plan.divide_if_too_large(&settled, runner.greatest_limit())? {
            drop(data);
            data = plan.load(&settled, runner.greatest_limit())?;
        }
        let data = plan.replan(data, runner, &settled)?;
        let (writer, mut outcome) = plan.write(runner, &settled, data, &mut |_| Ok(()), callback)?;
        if is_method_open {
            plan.explain_method(&mut outcome, &survey);
        }
        Ok((writer, outcome))
    }
}

impl Plan {
    /// Divides a volume into planes, if it can be and a reconstruction with `settings` needs more than `limit`. Returns whether it has.
    fn divide_if_too_large(&mut self, settings: &Reconstruction, limit: u64) -> Result<bool> {
        if !self.scan.can_be_divided_into_planes(&self.job)
            || Needs::of(&self.scan, settings)?.fit_in(limit, &Device::cpu())
        {
            return Ok(false);
        }
        let folder = self.job.output.path.parent().unwrap_or(Path::new(""));
        self.scan.divide_into_planes(&Path::new(".").join(folder), limit)?;
        Ok(true)
    }

    /// The k-space for a reconstruction with `settings`, which is read now if it fits in `limit`.
    fn load(&self, settings: &Reconstruction, limit: u64) -> Result<Data<Complex32>> {
        Data::load(&self.scan.stored.kspace, Needs::of(&self.scan, settings)?.pipeline(&self.arrangement, limit))
    }

    /// Plans the blocks of `data` for a reconstruction with `settings`.
    fn replan(&self, data: Data<Complex32>, runner: &mut Runner, settings: &Reconstruction) -> Result<Data<Complex32>> {
        let needs = Needs::of(&self.scan, settings)?;
        data.replan(runner, &|limit| needs.pipeline(&self.arrangement, limit))
    }

    /// Surveys the whole scan, after any corrections. Returns the settings with nothing left to the data, and the survey.
    fn survey(&self, runner: &mut Runner, data: &mut Data<Complex32>) -> Result<(Reconstruction, Survey)> {
        let stored = &self.scan.stored;
        let mut settings = self.job.reconstruction.clone();
        if settings.corrections.is_empty() {
            let survey = self.survey_as_stored(runner, data)?;
            return Ok((settings.settled(stored, &survey), survey));
        }

        // The corrections must see the same data in every pass, so the gain of prewhitening comes first.
        if settings.needs_whitening_gain(stored.noise.is_some()) {
            settings.whitening_gain = Some(self.survey_as_stored(runner, data)?.whitening_gain());
        }
        let mut survey = Survey::default();
        if !settings.depends_on_data(false) {
            return Ok((settings, survey));
        }
        let correcting = self.within_limit(&settings, runner)?;
        let mut has_maps = false;
        data.survey(runner, &mut |block, kspace| {
            // Data that stay in memory are needed again as they are.
            let kept = if block.is_none() { Some(kspace.copy()?) } else { None };
            let corrected = correcting.corrected(stored.complete(block, kspace)?)?;
            survey = survey.merge(Survey::of(&corrected)?);
            has_maps = corrected.maps.is_some();
            Ok(kept.unwrap_or(corrected.kspace))
        })?;
        Ok((settings.settled_by(&survey, has_maps), survey))
    }

    /// Surveys the whole scan as it is in its file, before prewhitening and any correction.
    fn survey_as_stored(&self, runner: &mut Runner, data: &mut Data<Complex32>) -> Result<Survey> {
        let mut survey = Survey::default();
        data.survey(runner, &mut |block, kspace| {
            // Completing separates a multi-band scan, and data that stay in memory are needed again as they are.
            let is_changed = self.scan.stored.internal.bands.pending().is_some();
            let kept = if is_changed && block.is_none() { Some(kspace.copy()?) } else { None };
            let part = self.scan.stored.complete_for_survey(block, kspace)?;
            survey = survey.merge(Survey::of(&part)?);
            Ok(kept.unwrap_or(part.kspace))
        })?;
        Ok(survey)
    }

    /// Surveys the blocks as it reconstructs them by a direct method, so that a fully sampled scan is read only once. It gives up, with
    /// `None`, at the first block that is undersampled or has partial Fourier.
    fn write_if_fully_sampled(
        &self,
        runner: &mut Runner,
        data: Data<Complex32>,
        callback: Callback,
    ) -> Result<Option<Written>> {
        let stored = &self.scan.stored;
        let undecided = &self.job.reconstruction;
        let method = Method::direct(stored.maps.is_some());
        let direct = undecided.clone().method(method);
        if direct.needs_survey(stored) || !direct.corrections.is_empty() {
            return Ok(None);
        }

        let mut survey = Survey::default();
        let mut is_undersampled = false;
        let mut inspect = |part: &Acquisition| {
            survey = survey.merge(Survey::of(part)?);
            let settled = undecided.settled(stored, &survey);
            is_undersampled =
                settled.chosen_method() != Some(method) || settled.fills_missing_side() != direct.fills_missing_side();
            if is_undersampled { Err(Error::Cancelled) } else { Ok(()) }
        };
        let written = self.write(runner, &direct, data, &mut inspect, callback);
        if is_undersampled {
            return Ok(None);
        }
        let (writer, mut outcome) = written?;
        self.explain_method(&mut outcome, &survey);
        Ok(Some((writer, outcome)))
    }

    /// `settings` that work on no more pieces at once than the runner's memory limit allows.
    fn within_limit(&self, settings: &Reconstruction, runner: &Runner) -> Result<Reconstruction> {
        let affordable = Needs::of(&self.scan, settings)?.pieces_at_once(runner.memory_limit(), runner.device());
        Ok(settings.clone().pieces_at_once(affordable.min(settings.pieces_at_once.unwrap_or(usize::MAX))))
    }

    /// Reconstructs each block of `data` and writes its image. `inspect` sees each block first.
    fn write(
        &self,
        runner: &mut Runner,
        settings: &Reconstruction,
        data: Data<Complex32>,
        inspect: &mut dyn FnMut(&Acquisition) -> Result<()>,
        callback: Callback,
    ) -> Result<Written> {
        let stored = &self.scan.stored;
        let settings = self.within_limit(settings, runner)?;
        let algorithm = settings.chosen_algorithm().expect("the method has been settled");
        let mut outcome = Outcome::new(stored, settings.chosen_method());
        let mut image_of = |block: Option<&Block>, kspace: Kspace| {
            let part = stored.complete(block, kspace)?;
            inspect(&part)?;
            self.reconstruct(&settings, block, part, &mut outcome, callback)
        };

        let mut blank_check = BlankImageCheck::default();
        let writer = if self.writes_magnitude(&settings) {
            self.save(runner, data, &mut |block, kspace| {
                let image = finite_on_host(image_of(block, kspace)?.abs().eval()?)?;
                blank_check.watch(&image)?;
                self.arrangement.apply(image)
            })?
        } else {
            self.save(runner, data, &mut |block, kspace| {
                let image = finite_on_host(image_of(block, kspace)?)?;
                blank_check.watch(&image)?;
                self.arrangement.apply(image)
            })?
        };

        outcome.warn_of_reports(&self.job, self.scan.coil_images.len_of(Axis::Map));
        if let Some(warning) = blank_check.warning(stored, &settings, algorithm.as_ref())? {
            outcome.remarks.push(warning);
        }
        if self.job.is_dicom && self.job.product == Product::Complex && self.writes_magnitude(&settings) {
            let advice = format!("{} combine keeps it", self.job.spell("method"));
            outcome
                .remarks
                .push(format!("a root sum of squares has no phase, so only its magnitude is written; {advice}"));
        }
        if self.scan.is_in_planes && algorithm.uses_maps() && !self.writes_magnitude(&settings) {
            outcome
                .remarks
                .push("warning: each plane has its own coil maps, so the phase may jump between planes".into());
        }
        if !algorithm.uses_maps() && settings.espirit != Espirit::default() {
            let name = algorithm.name();
            outcome
                .remarks
                .push(format!("the method {name} has no use for coil maps, so their options are left unused"));
        }
        if self.job.weights.is_some() && outcome.method.is_some_and(Method::is_iterative) {
            let weights = self.job.spell("weights");
            outcome.remarks.push(format!(
                "the method {} fits the data as they are, so {weights} is left unused",
                algorithm.name()
            ));
        }
        Ok((writer, outcome))
    }

    /// Writes the image that `compute` makes of `data` to its destination.
    fn save<T: Element>(
        &self,
        runner: &mut Runner,
        data: Data<Complex32>,
        compute: Compute<Complex32, T>,
    ) -> Result<Unfinished> {
        let (format, path) = match &self.destination {
            Destination::Array(output) => return Ok(Unfinished::Array(Box::new(data.write(runner, output, compute)?))),
            Destination::Series(format, path) => (*format, path),
        };
        let stored = &self.scan.stored;
        let series = Series {
            layout: self.scan.coil_images.clone(),
            geometry: stored.geometry.clone(),
            log: stored.internal.frame_log.clone(),
            metadata: if self.job.anonymises {
                Arc::new(stored.metadata.anonymised())
            } else {
                stored.metadata.clone()
            },
            is_complex: T::DTYPE.is_complex(),
        };
        // A series is written in whole frames, and each plane has only a line of one.
        let data = data.joining_results(self.scan.is_in_planes);
        write_series(data, runner, format, path, series, &mut |block, kspace| compute(block, kspace)?.cast().eval())
    }

    /// The image of `part`, which is `block` of the scan or all of it. What there is to say of it is added to `outcome`.
    fn reconstruct(
        &self,
        settings: &Reconstruction,
        block: Option<&Block>,
        part: Acquisition,
        outcome: &mut Outcome,
        callback: Callback,
    ) -> Result<NDArray<Complex32>> {
        let numbers = self.scan.pieces_in(block);
        let pieces = self.scan.piece_count();
        let mut has_reported = false;
        let mut image = settings.clone().reconstruct(part, &mut |status| {
            has_reported = true;
            callback(&Status { piece: numbers[status.piece], pieces, solver: status.solver })
        })?;
        // Without iterations to tell of, the caller could neither follow a long stream nor end it.
        if let Some(block) = block
            && !has_reported
        {
            let solver = self.frames_done(block);
            for &piece in &numbers {
                let _ = callback(&Status { piece, pieces, solver })?;
            }
        }

        if self.job.combines_sets {
            image = image.combine_sets()?;
        }
        outcome.add(image.reports, image.remarks, &numbers);
        Ok(image.values)
    }

    /// The progress of a piece whose frames are done up to the end of `block`.
    fn frames_done(&self, block: &Block) -> Progress {
        let stored = &self.scan.stored;
        let done = stored.axes.position(Axis::Time).map_or(1, |axis| block.range(axis).end);
        Progress { iteration: done, limit: stored.axes.len_of(Axis::Time, stored.kspace.shape()), change: None }
    }

    /// Whether the image is written as real numbers.
    fn writes_magnitude(&self, settings: &Reconstruction) -> bool {
        let is_root_sum_of_squares =
            self.job.combines_sets || matches!(settings.chosen_method(), Some(Method::Rss | Method::Grappa));
        let is_for_viewer =
            self.job.is_dicom || (self.scan.dialect.is_some() && self.destination.format() == Format::Nifti);
        match self.job.product {
            Product::Magnitude => true,
            Product::Image => is_root_sum_of_squares || is_for_viewer,
            Product::Complex | Product::Maps => is_root_sum_of_squares,
        }
    }

    /// Tells the user what the `survey` found and which method that led to, right after the remarks of the scan's reader.
    fn explain_method(&self, outcome: &mut Outcome, survey: &Survey) {
        let method = outcome.method.expect("the data lead to one of larmor's methods");
        let sampling = if method.is_iterative() {
            format!("{:.0}% of k-space is sampled", 100.0 * survey.sampled_fraction())
        } else if survey.is_incomplete() {
            "the data are incomplete but not accelerated".to_owned()
        } else {
            "the data are fully sampled".to_owned()
        };
        let later = outcome.remarks.split_off(self.scan.stored.remarks.len());
        outcome.remarks.extend(survey.remarks());
        outcome.remarks.push(format!("{sampling}, so the method is {method}"));
        outcome.remarks.extend(later);
    }
}

/// The axes that the image of `scan` has at its `destination`. Sets of maps that are combined leave no last axis behind, as coils leave none.
fn arrangement(job: &Job, scan: &OpenScan, destination: &Destination) -> Result<Arrangement> {
    let Destination::Array(output) = destination else { return Ok(Arrangement::unchanged(&scan.coil_images)) };
    let format = output.format();
    let mut layout = scan.coil_images.clone();
    if job.combines_sets {
        layout = layout.with_len(Axis::Map, 1);
    }
    if job.is_for_opencliper {
        return Arrangement::for_opencliper(&layout);
    }

    let mut arrangement = Arrangement::new(&layout, scan.dialect, format, Coils::Combined);
    if job.combines_sets
        && format != Format::Cfl
        && let Some(sets) = layout.axes.position(Axis::Map)
        && arrangement.picks.last() == Some(&Some(sets))
    {
        arrangement.picks.pop();
    }
    Ok(arrangement)
}
