//! `larmor batch`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use larmor::device::{self, Selector};
use larmor::io::split::{FileInfo, Inputs, Rank, Search};
use larmor::io::{self, Format};
use larmor::layout::Shard;
use larmor::{Error, Result};

use crate::note;
use crate::output::Output;
use crate::recon::{Job, Settings};
use crate::run::{Options, Run};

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
    std::fs::create_dir_all(&arguments.outdir)
        .map_err(|cause| Error::invalid(format!("{}: {cause}", arguments.outdir.display())))?;
    // Shards are dealt before finished work is passed over, so that the ranks agree however far each has come.
    let own = inputs.shard(shard);
    let pairs = own.files().iter().map(|file| (file.path.clone(), arguments.output_for(&file.path)));
    let waiting: Vec<(PathBuf, PathBuf)> =
        pairs.filter(|(_, output)| arguments.overwrite || !is_finished(output)).collect();

    let mut run = Run::new(&arguments.options)?;
    run.on_machine = rank.on_machine;
    let (count, mut failures) = (waiting.len(), 0);
    if count > 0 {
        // Processes that were given their shards by hand, or by a job array, may share a machine too.
        let place = if rank.on_machine.count() > 1 { rank.on_machine.index() } else { shard.index() };
        let selector = match &arguments.options.device {
            Selector::Cpu => Selector::Cpu,
            selector => selector.for_rank(place, &device::adapters())?,
        };
        run.open_device_beside(&selector, || Ok(()))?;
    }
    // One input is read while another is computed.
    let (settings, name, limit) = (arguments.settings.clone(), arguments.name.clone(), run.memory_limit());
    let load = move |(input, output): (PathBuf, PathBuf)| {
        let job =
            io::open(&input).and_then(|file| Job::new(&settings, file, name.as_deref(), Output::at(output, None)?));
        (input, job.and_then(|job| job.load_ahead(limit)))
    };
    for (input, job) in io::prefetch(waiting.into_iter().map(load), 1) {
        match job
            .and_then(|job| job.run(&mut run, &mut |message| note(format!("{}: {message}", input.display())))?.finish())
        {
            Ok(()) => {}
            Err(lost @ Error::DeviceLost { .. }) => return Err(lost),
            Err(error) => {
                failures += 1;
                let (message, name) = (error.to_string(), input.display().to_string());
                note(if message.starts_with(&name) { message } else { format!("{name}: {message}") });
            }
        }
    }
    run.finish_all(|_| Ok(()))?;
    let which = if shard.count() > 1 { format!("shard {shard}: ") } else { String::new() };
    let summary =
        format!("{which}{} done, {} there already, {failures} failed", count - failures, own.files().len() - count);
    if failures > 0 {
        return Err(Error::invalid(summary));
    }
    note(summary);
    Ok(())
}

impl Arguments {
    /// A pair of files is one input, which goes by its data file, since that has its size.
    fn find_inputs(&self) -> Result<Inputs> {
        let all = Search::default().recursive(self.recursive).find_all(&self.inputs)?;
        let paths: std::collections::HashSet<&Path> = all.files().iter().map(|file| &*file.path).collect();
        let is_spare_header = |path: &Path| {
            has_extension(path, "hdr")
                && ["cfl", "CFL", "img", "IMG"].iter().any(|data| paths.contains(&*path.with_extension(data)))
        };
        // Outputs in a folder below the inputs must not become inputs of the next run, and nor must the maps.
        let outdir = self.outdir.canonicalize().ok();
        let is_output = |path: &Path| {
            path.parent()
                .and_then(|folder| Path::new(".").join(folder).canonicalize().ok())
                .is_some_and(|folder| Some(folder) == outdir)
        };
        let has_others = all.files().iter().any(|file| !is_output(&file.path));
        let shared: Vec<PathBuf> =
            self.settings.shared_files().filter_map(|path| pair_identity(&crate::input::split(path).0)).collect();
        let is_shared =
            |path: &Path| !shared.is_empty() && pair_identity(path).is_some_and(|own| shared.contains(&own));
        Ok(all.filter(|FileInfo { path, .. }| {
            !(is_spare_header(path) || has_others && is_output(path) || is_shared(path))
        }))
    }

    fn output_for(&self, input: &Path) -> PathBuf {
        let unzipped = if has_extension(input, "gz") { input.with_extension("") } else { input.to_owned() };
        self.outdir.join(unzipped.file_stem().unwrap_or_default()).with_added_extension(&self.format)
    }

    fn check_outputs(&self, inputs: &Inputs) -> Result<()> {
        let mut makers = HashMap::new();
        for FileInfo { path: input, .. } in inputs.files() {
            let output = self.output_for(input);
            let is_input = |output: &Path| {
                output.canonicalize().is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output))
            };
            if is_input(&output) || self.format == "cfl" && is_input(&output.with_extension("hdr")) {
                return Err(Error::invalid(format!(
                    "{} would be replaced by its own output; use another OUTDIR",
                    input.display()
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
fn pair_identity(path: &Path) -> Option<PathBuf> {
    let data = if has_extension(path, "hdr") { path.with_extension("cfl") } else { path.to_owned() };
    data.canonicalize().or_else(|_| path.with_added_extension("cfl").canonicalize()).ok()
}

/// Outputs appear whole, and the header of a pair appears last.
fn is_finished(output: &Path) -> bool {
    let is_there = |path: &Path| path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    is_there(output)
        && (Format::for_output(output).ok() != Some(Format::Cfl) || is_there(&output.with_extension("hdr")))
}
