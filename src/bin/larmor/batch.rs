//! `larmor batch`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use larmor::device::{self, Selector};
use larmor::io::split::{FileInfo, Inputs, Rank, Search};
use larmor::io::{self, Format, Writer};
use larmor::layout::Shard;
use larmor::mri::opencliper;
use larmor::{Error, Result};

use crate::job::Job;
use crate::output::Output;
use crate::overwrite::{self, Input, Target};
use crate::recon::Settings;
use crate::run::{Options, Run};
use crate::{gpu, note};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders, globs or re:EXPRESSION, joined by ;
    #[arg(required = true, num_args = 1..)]
    inputs: Vec<OsString>,
    /// The folder for OUTDIR/<input's stem>.<format>, which is created
    outdir: PathBuf,
    /// The outputs' extension
    #[arg(long, default_value = "npy", value_parser = crate::values::extension)]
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
    settings: Settings,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let rank = if arguments.shard.is_some() {
        Rank::from_environment().unwrap_or_default()
    } else {
        Rank::from_environment()?
    };
    let shard = arguments.shard.unwrap_or(rank.shard);
    let inputs = arguments.find_inputs()?;
    arguments.check_outputs(&inputs)?;
    arguments.check_stats(&inputs)?;
    std::fs::create_dir_all(&arguments.outdir)
        .map_err(|cause| Error::invalid(format!("{}: {cause}", arguments.outdir.display())))?;
    // Shards are dealt before finished work is passed over, so that the ranks agree however far each has come.
    let own = inputs.shard(shard);
    let mut tally = Tally::default();
    let mut waiting = Vec::new();
    for file in own.files() {
        let output = arguments.output_for(&file.path);
        if file.len == 0 {
            tally.fail(&file.path, &why_empty(&file.path));
        } else if arguments.overwrite || !is_finished(&output) {
            waiting.push((file.path.clone(), output));
        } else {
            tally.there_already += 1;
        }
    }

    let mut run = Run::new(&arguments.options)?;
    run.on_machine = rank.on_machine;
    if !waiting.is_empty() {
        // Processes that were given their shards by hand, or by a job array, may share a machine too.
        let place = if rank.on_machine.count() > 1 { rank.on_machine.index() } else { shard.index() };
        let mut selector = arguments.options.device.clone();
        if selector != Selector::Cpu {
            let adapters = device::adapters();
            run.share_of_card = gpu::share_of_card(&selector, place, rank.on_machine.count(), &adapters)?;
            selector = selector.for_rank(place, &adapters)?;
        }
        run.open_device_beside(&selector, || Ok(()))?;
    }
    let share_of_card = run.share_of_card;
    let loader = Loader {
        settings: arguments.settings.clone(),
        name: arguments.name.clone(),
        limit: run.memory_limit(),
        greatest_limit: run.greatest_limit(),
    };
    // One input is read while another is computed.
    let ahead = loader.clone();
    let jobs = waiting.into_iter().map(move |(input, output)| (ahead.load(&input, &output), input, output));
    for (job, input, output) in io::prefetch(jobs, 1) {
        let mut prefetched = Some(job);
        let earlier_pieces = run.pieces.len();
        let outcome = run.or_on_cpu(|run| {
            let job = prefetched.take().unwrap_or_else(|| loader.load(&input, &output))?;
            job.run(run, &mut |message| note(format!("{}: {message}", input.display())))?.finish()
        });
        for piece in &mut run.pieces[earlier_pieces..] {
            piece["input"] = input.display().to_string().into();
        }
        run.return_to_device();
        run.share_of_card = share_of_card;
        match outcome {
            Ok(()) => tally.done += 1,
            Err(lost @ Error::DeviceLost { .. }) => return Err(lost),
            Err(error) => tally.fail(&input, &error),
        }
    }
    run.finish_all(|_| Ok(()))?;

    let Tally { done, there_already, failed } = tally;
    let mut summary = format!("{done} done, {there_already} there already, {failed} failed");
    if shard.count() > 1 {
        summary = format!("shard {shard}: {summary}");
    }
    if own.files().len() < inputs.files().len() {
        summary += &arguments.explain_share(own.files().len(), inputs.files().len());
    }
    if done == 0 && there_already > 0 {
        summary += &format!("; --overwrite replaces the outputs that are in {}", arguments.outdir.display());
    }
    if failed > 0 {
        return Err(Error::invalid(summary));
    }
    note(summary);
    Ok(())
}

/// What became of a shard's inputs.
#[derive(Default)]
struct Tally {
    done: usize,
    there_already: usize,
    failed: usize,
}

impl Tally {
    fn fail(&mut self, input: &Path, error: &Error) {
        self.failed += 1;
        let message = error.to_string();
        let name = input.display().to_string();
        note(if message.starts_with(&name) { message } else { format!("{name}: {message}") });
    }
}

/// For a file without bytes, a broken link or a pipe.
fn why_empty(input: &Path) -> Error {
    match io::open(input) {
        Err(error) if !input.is_file() => error,
        _ => Error::invalid("the file is empty"),
    }
}

#[derive(Clone)]
struct Loader {
    settings: Settings,
    name: Option<String>,
    limit: u64,
    greatest_limit: u64,
}

impl Loader {
    fn load(&self, input: &Path, output: &Path) -> Result<Job> {
        let output = Output::at(output.to_owned(), None)?;
        let target = Target::of(&output)?;
        Input::new(input, self.name.as_deref()).check(&target)?;
        overwrite::check_writable(&[target])?;

        let within = |limit| Job::load(&self.settings, input, self.name.as_deref(), output.clone(), limit);
        match within(self.limit) {
            Err(_) if self.greatest_limit > self.limit => within(self.greatest_limit),
            job => job,
        }
    }
}

impl Arguments {
    /// A pair of files is one input, which goes by its data file, since that has its size.
    fn find_inputs(&self) -> Result<Inputs> {
        let all = Search::default().recursive(self.recursive).keep_empty(true).find_all(&self.inputs)?;
        let paths: HashSet<&Path> = all.files().iter().map(|file| &*file.path).collect();
        let is_spare_header = |path: &Path| {
            has_extension(path, "hdr")
                && ["cfl", "CFL", "img", "IMG"].iter().any(|data| paths.contains(&*path.with_extension(data)))
        };
        // What a search finds of earlier outputs, and of the maps, is no input. A file that is named is one, whatever it is.
        let named: HashSet<PathBuf> = self.inputs.iter().filter_map(|entry| identity(Path::new(entry))).collect();
        let may_hold_inputs =
            self.overwrite && (!self.recursive || identity(&self.outdir).is_some_and(|outdir| named.contains(&outdir)));
        let made_from = |file: &FileInfo| {
            identity(&self.output_for(&file.path)).filter(|output| Some(output) != identity(&file.path).as_ref())
        };
        let mut others: HashSet<PathBuf> =
            all.files().iter().filter(|_| !may_hold_inputs).filter_map(made_from).collect();
        others.extend(self.shared_files());
        let is_other = |path: &Path| {
            identity(path)
                .is_some_and(|own| (others.contains(&own) || opencliper::is_companion(path)) && !named.contains(&own))
        };
        let inputs = all.filter(|file| !is_spare_header(&file.path) && !is_other(&file.path));
        if inputs.files().is_empty() {
            return Err(Error::invalid(format!(
                "there is no input: all that was found, such as {}, is maps, masks, trajectories, outputs or parts of other scans",
                all.files()[0].path.display()
            )));
        }
        Ok(inputs)
    }

    /// Why a run has only `own` of `all` the inputs.
    fn explain_share(&self, own: usize, all: usize) -> String {
        let share = if own == 0 { "none".to_owned() } else { own.to_string() };
        let source = match self.shard {
            Some(_) => "--shard gives",
            None => "the environment variables of MPI or Slurm give",
        };
        format!("; {source} it {share} of the {all} inputs, and --shard 0/1 would do all")
    }

    /// Refuses statistics that would replace an input or an output.
    fn check_stats(&self, inputs: &Inputs) -> Result<()> {
        let Some(path) = &self.options.stats else { return Ok(()) };
        let target = Target::report(path)?;
        // JSON is no input, which saves opening them all on a rerun.
        let is_json = std::fs::File::open(path)
            .is_ok_and(|file| serde_json::from_reader::<_, serde_json::Value>(BufReader::new(file)).is_ok());
        let place = resolved(path);
        for FileInfo { path: input, .. } in inputs.files() {
            if !is_json {
                Input::new(input, None).check(&target)?;
            }
            for output in Writer::create(self.output_for(input))?.paths() {
                if output.file_name() == place.file_name() && resolved(&output) == place {
                    return Err(Error::invalid(format!("{}: two outputs would be written to it", path.display())));
                }
            }
        }
        Ok(())
    }

    fn shared_files(&self) -> impl Iterator<Item = PathBuf> {
        self.settings.shared_files().filter_map(|path| identity(&crate::input::split(path).0))
    }

    fn output_for(&self, input: &Path) -> PathBuf {
        let unzipped = if has_extension(input, "gz") { input.with_extension("") } else { input.to_owned() };
        self.outdir.join(unzipped.file_stem().unwrap_or_default()).with_added_extension(&self.format)
    }

    fn check_outputs(&self, inputs: &Inputs) -> Result<()> {
        let read: HashSet<PathBuf> =
            inputs.files().iter().filter_map(|file| identity(&file.path)).chain(self.shared_files()).collect();
        let mut makers = HashMap::new();
        for FileInfo { path: input, .. } in inputs.files().iter().filter(|file| file.len > 0) {
            let output = self.output_for(input);
            if identity(&output).is_some_and(|output| read.contains(&output)) {
                return Err(Error::invalid(format!(
                    "{} is an input, and would be replaced by an output; use another OUTDIR",
                    output.display()
                )));
            }
            if let Some(other) = makers.insert(output.clone(), input) {
                let [other, input, output] = [other, input, &output].map(|path| path.display());
                return Err(Error::invalid(format!("{other} and {input} would both be written to {output}")));
            }
        }
        Ok(())
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The same for every name of a file, and for both files of a `.cfl` pair.
fn identity(path: &Path) -> Option<PathBuf> {
    let data = if has_extension(path, "hdr") { path.with_extension("cfl") } else { path.to_owned() };
    data.canonicalize().or_else(|_| path.with_added_extension("cfl").canonicalize()).ok()
}

/// With links followed, for a file that need not exist.
fn resolved(path: &Path) -> PathBuf {
    if let Ok(existing) = path.canonicalize() {
        return existing;
    }
    match Path::new(".").join(path).with_file_name("").canonicalize() {
        Ok(folder) => folder.join(path.file_name().unwrap_or_default()),
        Err(_) => path.to_owned(),
    }
}

/// Outputs appear whole, and the header of a pair appears last.
fn is_finished(output: &Path) -> bool {
    let is_there = |path: &Path| path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    is_there(output)
        && (Format::for_output(output).ok() != Some(Format::Cfl) || is_there(&output.with_extension("hdr")))
}
