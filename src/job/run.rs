//! Running one job, or many in turn.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::ops::ControlFlow;

use super::destination::{Destination, Unfinished, checked_output};
use super::passes::Loaded;
use super::{Job, Outcome, Product, Runner, maps};
use crate::io::{self, Drafts};
use crate::mri::Status;
use crate::mri::reconstruction::Callback;
use crate::{Error, Result};

impl Job {
    /// Does the job on the [default runner](Runner): on a GPU if there is one, and within half of the memory.
    ///
    /// # Errors
    /// If a file cannot be read or written, the settings do not fit the scan, the output would destroy an input, one slice is too large
    /// for the memory limit, or the [reconstruction](crate::mri::Reconstruction::run) fails. No file has then been changed.
    pub fn run(&self) -> Result<Outcome> {
        self.run_with(&mut Runner::default(), |_| Ok(ControlFlow::Continue(())))
    }

    /// Does the job on `runner`, with `watcher` told of each iteration, or of each block that a direct method streams.
    ///
    /// The pieces that it is told of are numbered through the whole scan. If it breaks, that piece's solver ends with what it has. If it
    /// returns an error, such as [`Error::Cancelled`], the whole job ends.
    ///
    /// # Errors
    /// The watcher's error, and those of [`run`](Self::run).
    pub fn run_with(
        &self,
        runner: &mut Runner,
        watcher: impl FnMut(&Status) -> Result<ControlFlow<()>>,
    ) -> Result<Outcome> {
        let mut drafts = Drafts::default();
        let outcome = self.draft(runner, &mut drafts, watcher)?;
        drafts.publish()?;
        Ok(outcome)
    }

    /// Does the job as [`run_with`](Self::run_with) does, but leaves its output among `drafts`, to be published with other files.
    ///
    /// # Errors
    /// The watcher's error, and those of [`run`](Self::run).
    pub fn draft(
        &self,
        runner: &mut Runner,
        drafts: &mut Drafts,
        mut watcher: impl FnMut(&Status) -> Result<ControlFlow<()>>,
    ) -> Result<Outcome> {
        self.draft_from(None, runner, drafts, &mut watcher)
    }

    /// Does `jobs` in turn, as `larmor batch` does: the input of the next is read while one is computed. `finished` is told each job's
    /// number and what became of it, and one that fails does not stop the others. What the reader had to say of its input then goes
    /// to the runner's [listener](Runner::on_remark).
    ///
    /// # Errors
    /// If the device cannot be opened or is lost, or the `watcher` returns an error. The remaining jobs are then not done.
    pub fn run_all(
        jobs: Vec<Self>,
        runner: &mut Runner,
        mut watcher: impl FnMut(&Status) -> Result<ControlFlow<()>>,
        mut finished: impl FnMut(usize, Result<Outcome>),
    ) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        runner.open()?;
        runner.return_to_device();
        let limit = runner.memory_limit();
        let greatest_limit = runner.greatest_limit();
        let read_ahead = jobs.into_iter().map(move |job| (job.load_ahead(limit, greatest_limit), job));

        for (number, (loaded, job)) in io::prefetch(read_ahead, 1).enumerate() {
            let mut has_watcher_failed = false;
            let mut watch = |status: &Status| watcher(status).inspect_err(|_| has_watcher_failed = true);
            let remarks_of_reader = match &loaded {
                Ok(Some(loaded)) => loaded.remarks_of_reader(),
                _ => Vec::new(),
            };
            let mut drafts = Drafts::default();
            let drafted = loaded.and_then(|loaded| job.draft_from(loaded, runner, &mut drafts, &mut watch));
            let outcome = drafted.and_then(|outcome| drafts.publish().map(|()| outcome));
            runner.return_to_device();
            if outcome.is_err() {
                // They may well tell why it failed.
                for remark in remarks_of_reader {
                    runner.tell_listener(&format!("{}: {remark}", job.input.path.display()));
                }
            }
            match outcome {
                Err(error) if has_watcher_failed || matches!(error, Error::DeviceLost { .. }) => return Err(error),
                outcome => finished(number, outcome),
            }
        }
        Ok(())
    }

    /// Reads the input of an image within `limit`, or if one of its pieces is too large for that, plans it within `greatest_limit`.
    fn load_ahead(&self, limit: u64, greatest_limit: u64) -> Result<Option<Loaded>> {
        if self.product == Product::Maps {
            return Ok(None);
        }
        let destination = Destination::checked(self)?;
        match Loaded::new(self, destination.clone(), limit, greatest_limit) {
            Err(_) if greatest_limit > limit => {
                Loaded::new(self, destination, greatest_limit, greatest_limit).map(Some)
            }
            loaded => loaded.map(Some),
        }
    }

    /// Does the job, whose input may have been `loaded` already.
    fn draft_from(
        &self,
        mut loaded: Option<Loaded>,
        runner: &mut Runner,
        drafts: &mut Drafts,
        callback: Callback,
    ) -> Result<Outcome> {
        let (files, mut outcome) = if self.product == Product::Maps {
            if self.is_dicom || self.writes_ismrmrd() {
                return Err(Error::invalid("coil maps are not written as DICOM or as ISMRMRD"));
            }
            if let Some((further, _)) = self.further.first() {
                let setting = self.spell(further.setting);
                return Err(Error::invalid(format!("{setting} goes with an image, and this job writes coil maps")));
            }
            let (writer, outcome) = maps::write(self, checked_output(self)?, runner)?;
            (vec![Unfinished::Array(Box::new(writer))], outcome)
        } else {
            runner.or_on_cpu(|runner| {
                let loaded = match loaded.take() {
                    Some(loaded) => loaded,
                    None => self.load(runner)?,
                };
                loaded.write_image(runner, callback)
            })?
        };
        for file in files {
            let remarks = runner.stage("write", || file.finish_into(drafts))?;
            outcome.add(Vec::new(), remarks, &[]);
        }
        outcome.remarks.extend(runner.take_remarks());
        Ok(outcome)
    }

    /// Opens the scan, and reads it if it fits, while the runner's device is opened.
    fn load(&self, runner: &mut Runner) -> Result<Loaded> {
        let destination = Destination::checked(self)?;
        // The plan is made again for the device, which may have less room.
        let limit = runner.host_limit();
        runner.open_while(|| Loaded::new(self, destination, limit, limit))
    }
}
