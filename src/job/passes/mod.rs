//! The passes over a scan that lead to its image: a survey if anything is left to the data, and then the reconstruction itself.
//!
//! A survey is a first pass over the data, which finds their peak and how fully they are sampled. It settles what the user has not set,
//! such as the method or the scale. A block is the part of the scan that is in memory at one time, and `None` for a block stands for all
//! of the scan.

mod image;
mod survey;

use std::path::Path;

use super::data::Data;
use super::destination::{Destination, Unfinished};
use super::further::{self, FurtherOutput};
use super::input::OpenScan;
use super::needs::Needs;
use super::{Job, Outcome, Runner};
use crate::mri::reconstruction::Callback;
use crate::mri::scan::frame_log::NO_STACK;
use crate::mri::write::arrangement::{Arrangement, Coils};
use crate::mri::{Method, Reconstruction};
use crate::{Complex32, Device, Result};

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
    further: Vec<FurtherOutput>,
}

/// The files of an image and of any further outputs, and what there is to say of them.
type Written = (Vec<Unfinished>, Outcome);

impl Loaded {
    /// Opens the scan of `job`, and reads it now if it fits in `limit`. A volume that does not fit in the `greatest_limit` that the
    /// work can be given is divided into planes.
    pub fn new(job: &Job, mut destination: Destination, limit: u64, greatest_limit: u64) -> Result<Self> {
        let job = &job.with_basis_read()?.planned_for_replicas()?;
        let further = further::checked(job, &destination)?;
        let mut scan = OpenScan::for_image(job, destination.format(), limit)?;
        let arrangement = destination.arrange(job, &scan, "image", Coils::Combined)?;
        if matches!(destination, Destination::Series(..)) {
            scan.stored.remarks.retain(|remark| remark != NO_STACK);
        }
        let mut plan = Plan { job: job.clone(), scan, arrangement, destination, further };
        plan.divide_if_too_large(&job.reconstruction, greatest_limit)?;
        let data = plan.load(&job.reconstruction, limit)?;
        plan.scan.correct_delays(job, data.whole())?;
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
        let (files, mut outcome) = plan.write(runner, &settled, data, &mut |_| Ok(()), callback)?;
        if is_method_open {
            plan.explain_method(&mut outcome, &survey);
        }
        Ok((files, outcome))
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

    /// `settings` that work on no more pieces at once than the runner's memory limit allows.
    fn within_limit(&self, settings: &Reconstruction, runner: &Runner) -> Result<Reconstruction> {
        let affordable = Needs::of(&self.scan, settings)?.pieces_at_once(runner.memory_limit(), runner.device());
        Ok(settings.clone().pieces_at_once(affordable.min(settings.pieces_at_once.unwrap_or(usize::MAX))))
    }
}
