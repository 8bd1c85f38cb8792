//! `larmor fit`, which maps T2 or T1 from a series of images.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use larmor::Result;
use larmor::io::Drafts;
use larmor::job::FitJob;
use larmor::mri::{Axis, AxisNames, FitMethod, RelaxationFit};

use crate::messages::note_all;
use crate::options::computing::ComputingOptions;
use crate::options::relaxation::{RelaxationOptions, Times};
use crate::options::{array_path, values};
use crate::run::Run;

#[derive(clap::Args)]
pub struct Arguments {
    /// The images of a series, or with --basis their coefficients, as FILE or FILE:NAME
    input: PathBuf,
    /// T2 or T1 in the unit of the times, with 0 in the background
    output: PathBuf,
    #[command(flatten)]
    relaxation: RelaxationOptions,
    /// least-squares, or dictionary for the best match among curves that are 1% apart
    #[arg(long, default_value_t)]
    method: FitMethod,
    /// The basis whose coefficients the input holds, as `recon` was given it
    #[arg(long, value_name = "FILE")]
    basis: Option<PathBuf>,
    /// Fit only the magnitudes, as when the phase changes along the series
    #[arg(long)]
    magnitude: bool,
    /// Correct the apparent T1* of a Look-Locker or MOLLI series to T1
    #[arg(long)]
    look_locker: bool,
    /// Background is what is below this share of the strongest pixel; 0 fits all [default: 0.05, unless the curve fits well]
    #[arg(long, value_name = "SHARE", value_parser = values::not_negative)]
    threshold: Option<f64>,
    /// What each axis of a bare array is, such as echo,y,x or coeff,y,x
    #[arg(long, value_name = "NAMES")]
    axes: Option<AxisNames>,
    /// The axis of the series, if several could be it: echo, time, rep or set
    #[arg(long, value_name = "AXIS")]
    series: Option<Axis>,
    /// Also write the amplitude: the signal at time 0 for t2, and after full recovery for t1-ir
    #[arg(long, value_name = "FILE")]
    amplitude: Option<PathBuf>,
    /// Also write B/A of t1-ir, which is 2 after a perfect inversion
    #[arg(long, value_name = "FILE")]
    inversion: Option<PathBuf>,
    /// Also write the share of each pixel's signal that its curve misses
    #[arg(long, value_name = "FILE")]
    residual: Option<PathBuf>,
    #[command(flatten)]
    computing: ComputingOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut run = Run::new(&arguments.computing);
    let job = arguments.job();
    let mut count = None;
    if let Times::Endless { .. } = arguments.relaxation.times {
        count = Some(job.count_of_times(&run.runner)?);
    }
    let mut fit = RelaxationFit::new(arguments.relaxation.relaxation(count)?)
        .method(arguments.method)
        .magnitude(arguments.magnitude)
        .look_locker(arguments.look_locker);
    if let Some(threshold) = arguments.threshold {
        fit = fit.threshold(threshold);
    }

    let mut drafts = Drafts::default();
    let mut bar = None;
    let remarks = job.draft(&fit, &mut run.runner, &mut drafts, |done, pixels| {
        bar.get_or_insert_with(|| new_bar(pixels)).set_position(done as u64);
        Ok(())
    })?;
    drop(bar);
    run.publish(drafts)?;
    note_all(&remarks);
    Ok(())
}

/// A bar over so many `pixels`, which is drawn only on a terminal, and is cleared when it is dropped.
fn new_bar(pixels: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {elapsed}").expect("the template is valid");
    ProgressBar::new(pixels as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

impl Arguments {
    fn job(&self) -> FitJob {
        let mut job = FitJob::new(array_path::parse(&self.input), array_path::parse(&self.output));
        job.axes = self.axes.clone();
        job.series = self.series;
        job.basis = self.basis.as_deref().map(array_path::parse);
        job.amplitude = self.amplitude.as_deref().map(array_path::parse);
        job.inversion = self.inversion.as_deref().map(array_path::parse);
        job.residual = self.residual.as_deref().map(array_path::parse);
        job
    }
}
