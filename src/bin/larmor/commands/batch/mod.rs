//! `larmor batch`, which reconstructs many files with the same options.

mod files;

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use larmor::device::{self, Selector};
use larmor::io::split::Rank;
use larmor::io::{self, Drafts};
use larmor::job::{ArrayPath, Job, Outcome};
use larmor::layout::Shard;
use larmor::{Error, Result};

use self::files::Files;
use crate::gpu;
use crate::messages::note;
use crate::options::computing::ComputingOptions;
use crate::options::further::FurtherOptions;
use crate::options::reconstruction::ReconstructionOptions;
use crate::options::{array_path, values};
use crate::progress::Bar;
use crate::run::Run;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders, globs or re:EXPRESSION, joined by ;
    #[arg(required = true, num_args = 1..)]
    inputs: Vec<OsString>,
    /// The folder for OUTDIR/<input's stem>.<format>, or with --dicom for the folders OUTDIR/<input's stem>. It is created
    outdir: PathBuf,
    /// The outputs' extension
    #[arg(long, default_value = "npy", default_value_if("ismrmrd", "true", "mrd"), value_parser = values::extension, conflicts_with = "dicom")]
    format: String,
    /// Do part R of N, from 0 [default: from mpirun, srun or a Slurm job array]
    #[arg(long, value_name = "R/N")]
    shard: Option<Shard>,
    /// Search the folders inside folders too
    #[arg(long)]
    recursive: bool,
    /// The k-space's name in files that hold several arrays
    #[arg(long)]
    name: Option<String>,
    /// Do inputs again whose outputs are there
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    reconstruction: ReconstructionOptions,
    #[command(flatten)]
    further: FurtherOptions,
    #[command(flatten)]
    computing: ComputingOptions,
}

/// What became of a shard's inputs.
#[derive(Default)]
struct Tally {
    done: usize,
    there_already: usize,
    failed: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let rank = match Rank::from_environment() {
        // The user's own shard makes up for variables that cannot be understood.
        Err(_) if arguments.shard.is_some() => Rank::default(),
        rank => rank?,
    };
    let shard = arguments.shard.unwrap_or(rank.shard);
    let files = arguments.files();
    files.check_folders()?;
    let inputs = files.find_inputs(&arguments.inputs)?;
    files.check_outputs(&inputs)?;
    if let Some(stats) = &arguments.computing.stats {
        files.check_stats(stats, &inputs)?;
    }
    for folder in files.folders() {
        std::fs::create_dir_all(folder).map_err(|cause| Error::invalid(format!("{}: {cause}", folder.display())))?;
    }

    // Shards are dealt before finished work is passed over, so that the ranks agree however far each has come.
    let own = inputs.shard(shard);
    let mut tally = Tally::default();
    let mut waiting = Vec::new();
    for file in own.files() {
        if file.len == 0 {
            tally.fail(&file.path, &why_empty(&file.path));
        } else if arguments.overwrite || !files.is_finished(&file.path) {
            waiting.push(file.path.as_path());
        } else {
            tally.there_already += 1;
        }
    }

    let run = arguments.start_run(&rank, shard, !waiting.is_empty())?;
    arguments.reconstruct(&waiting, &files, run, &mut tally)?;

    let summary = arguments.summary(&tally, shard, own.files().len(), inputs.files().len());
    if tally.failed > 0 {
        return Err(Error::invalid(summary));
    }
    note(summary);
    Ok(())
}

impl Arguments {
    /// What the arguments say of which files are read and where their images go.
    fn files(&self) -> Files<'_> {
        Files {
            outdir: &self.outdir,
            further: self.further.paths(),
            extension: if self.reconstruction.dicom { None } else { Some(&self.format) },
            is_recursive: self.recursive,
            overwrites: self.overwrite,
            shared: self.reconstruction.named_files().map(|argument| array_path::parse(argument).path).collect(),
        }
    }

    /// The run of this `rank`, which does `shard`. If it `has_work`, it is given one of the machine's GPUs in turn.
    fn start_run(&self, rank: &Rank, shard: Shard, has_work: bool) -> Result<Run<'_>> {
        let ranks = rank.on_machine.count();
        let mut selector = self.computing.device.clone();
        let mut share_of_card = None;
        if has_work && selector != Selector::Cpu {
            // Processes that were given their shards by hand, or by a job array, may share a machine too.
            let place = if ranks > 1 { rank.on_machine.index() } else { shard.index() };
            let adapters = device::adapters();
            share_of_card = gpu::share_of_card(&selector, place, ranks, &adapters)?;
            selector = selector.for_rank(place, &adapters)?;
        }
        Ok(Run::with_selector(&self.computing, selector).sharing(ranks, share_of_card))
    }

    /// Reconstructs each of `inputs`, says what became of it, and publishes the statistics.
    fn reconstruct(&self, inputs: &[&Path], files: &Files, mut run: Run, tally: &mut Tally) -> Result<()> {
        let mut jobs = Vec::new();
        for &path in inputs {
            let mut input = ArrayPath::from(path);
            input.name = self.name.clone();
            let job = self.reconstruction.job(input, files.output_in(&self.outdir, path).into(), &self.computing);
            jobs.push(self.further.add_to(job, |folder| files.output_in(folder, path).into()));
        }

        let bar = RefCell::new(Bar::default());
        let finished = |number: usize, outcome: Result<Outcome>| {
            bar.take();
            let input = inputs[number];
            match outcome {
                Ok(outcome) => {
                    tally.succeed(input, &outcome);
                    if self.computing.stats.is_some() {
                        run.findings.add(&outcome, Some(input));
                    }
                }
                Err(error) => tally.fail(input, &error),
            }
        };
        Job::run_all(jobs, &mut run.runner, |status| Ok(bar.borrow_mut().show(status)), finished)?;
        run.publish(Drafts::default())
    }

    /// The last line of a run that did `shard`, which has `own` of `all` the inputs.
    fn summary(&self, tally: &Tally, shard: Shard, own: usize, all: usize) -> String {
        let Tally { done, there_already, failed } = *tally;
        let mut summary = format!("{done} done, {there_already} there already, {failed} failed");
        if shard.count() > 1 {
            summary = format!("shard {shard}: {summary}");
        }
        if own < all {
            let share = if own == 0 { "none".to_owned() } else { own.to_string() };
            let source = match self.shard {
                Some(_) => "--shard gives",
                None => "the environment variables of MPI or Slurm give",
            };
            summary += &format!("; {source} it {share} of the {all} inputs, and --shard 0/1 would do all");
        }
        if done == 0 && there_already > 0 {
            summary += &format!("; --overwrite replaces the outputs that are in {}", self.outdir.display());
        }
        summary
    }
}

impl Tally {
    /// Counts an `input` that has been reconstructed, and shows its remarks.
    fn succeed(&mut self, input: &Path, outcome: &Outcome) {
        self.done += 1;
        for remark in &outcome.remarks {
            note(format!("{}: {remark}", input.display()));
        }
    }

    /// Counts an `input` that has failed, and shows its error with its name.
    fn fail(&mut self, input: &Path, error: &Error) {
        self.failed += 1;
        let message = error.to_string();
        let name = input.display().to_string();
        note(if message.starts_with(&name) { message } else { format!("{name}: {message}") });
    }
}

/// What is wrong with an `input` that has no bytes: it may also be a broken link or a pipe.
fn why_empty(input: &Path) -> Error {
    match io::open(input) {
        Err(error) if !input.is_file() => error,
        _ => Error::invalid("the file is empty"),
    }
}
