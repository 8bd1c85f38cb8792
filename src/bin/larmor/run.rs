//! One run of a command that computes: its runner, and what is published and said when it ends.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::time::Instant;

use larmor::device::Selector;
use larmor::io::{Drafts, Writer};
use larmor::job::{Job, Runner};
use larmor::{Device, Error, Result};

use crate::messages::{note, note_all};
use crate::options::computing::ComputingOptions;
use crate::progress::Bar;
use crate::{gpu, overwrite, stats};

/// What a command computes with, and what it gathers on the way for `--stats`.
pub struct Run<'a> {
    pub runner: Runner,
    options: &'a ComputingOptions,
    /// Whether the command chose the CPU, whatever the options say.
    is_bound_to_cpu: bool,
    /// The GPU memory that falls to this process, if other ranks seem to use the same card.
    share_of_card: Option<u64>,
    started: Instant,
    /// What the statistics will say of the jobs that have been done.
    pub findings: stats::Findings,
}

impl<'a> Run<'a> {
    /// A run on the device that the `options` name, which is opened when it is needed.
    pub fn new(options: &'a ComputingOptions) -> Self {
        Self::with_selector(options, options.device.clone())
    }

    /// A run on the device that `selector` names, in place of that of the `options`.
    pub fn with_selector(options: &'a ComputingOptions, selector: Selector) -> Self {
        let started = Instant::now();
        let is_bound_to_cpu = selector == Selector::Cpu;
        let device_options = options.device_options();
        let times_kernels = options.stats.is_some();
        let open_device = move || {
            let device = Device::open_with(&selector, &device_options)?;
            if times_kernels {
                // Without timestamp queries, the statistics have no kernels.
                device.time_kernels(true).ok();
            }
            Ok(device)
        };

        let mut runner = Runner::new(open_device).or_cpu(options.may_use_cpu()).on_remark(|remark| note(remark));
        if let Some(bytes) = options.max_memory {
            runner = runner.max_memory(bytes);
        }
        Self { runner, options, is_bound_to_cpu, share_of_card: None, started, findings: stats::Findings::default() }
    }

    /// Makes it one of so many `ranks` on its machine, to which a `share_of_card` may fall.
    pub fn sharing(self, ranks: usize, share_of_card: Option<u64>) -> Self {
        Self { runner: self.runner.sharing(ranks, share_of_card), share_of_card, ..self }
    }

    /// Does `job` with a progress bar, publishes its output, and passes on its remarks.
    pub fn do_job(mut self, job: &Job) -> Result<()> {
        let mut drafts = Drafts::default();
        let mut bar = Bar::default();
        let outcome = job.draft(&mut self.runner, &mut drafts, |status| Ok(bar.show(status)))?;
        drop(bar);
        if self.options.stats.is_some() {
            self.findings.add(&outcome, None);
        }
        self.publish(drafts)?;
        note_all(&outcome.remarks);
        Ok(())
    }

    /// Finishes the `writer` of the one output, and publishes that.
    pub fn finish(mut self, writer: Writer) -> Result<()> {
        let mut drafts = Drafts::default();
        self.runner.stage("write", || writer.finish_into(&mut drafts))?;
        self.publish(drafts)
    }

    /// Publishes `drafts` together with the statistics, so that a failure changes no file.
    pub fn publish(mut self, mut drafts: Drafts) -> Result<()> {
        // The statistics have this stage even if nothing was written.
        self.runner.stage("write", || Ok(()))?;
        if let Some(path) = &self.options.stats {
            let stats = stats::of_run(&self.runner, self.started.elapsed(), self.share_of_card, self.findings);
            let text = format!("{stats:#}\n");
            match overwrite::standard_stream(path) {
                Some(mut stream) => stream
                    .write_all(text.as_bytes())
                    .map_err(|cause| Error::invalid(format!("{}: {cause}", path.display())))?,
                None => drafts.bytes(path, text.as_bytes())?,
            }
        }
        drafts.publish()?;

        if self.runner.opened_device() == Some(self.runner.device()) {
            gpu::close(self.runner.device(), if self.is_bound_to_cpu { &Selector::Cpu } else { &self.options.device });
        }
        Ok(())
    }
}
