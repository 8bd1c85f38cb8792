//! Refusing, before a command does anything, an output that cannot be written or that would destroy an input.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use larmor::Result;
use larmor::job::{FileUse, Output, is_same_file};

use crate::options::relaxation::Times;
use crate::options::{array_path, further};

/// Refuses the `arguments` of `command` if an output that they name cannot be written, or would destroy an input. Each argument that is
/// a path is taken as read or as written by its id, which is the name of its field.
pub fn check_command(command: &str, arguments: &ArgMatches) -> Result<()> {
    let is_dicom = matches!(arguments.try_get_one::<bool>("dicom"), Ok(Some(true)));
    let mut files = FileUse::default();
    for id in arguments.ids().map(clap::Id::as_str) {
        let Ok(Some(path)) = arguments.try_get_one::<PathBuf>(id) else { continue };
        match (command, id) {
            // These are folders.
            (_, "cache" | "outdir") => {}
            (_, "output") if is_dicom => {}
            // The job checks these, since they may go into the image's own file. Only the statistics are unknown to it.
            ("recon" | "batch", _) if further::IDS.contains(&id) => check_beside_stats(path, arguments)?,
            (_, "stats") => add_stats(&mut files, path)?,
            (_, "output") | ("phantom", _) | ("fit", "amplitude" | "inversion" | "residual") => {
                // Every file of a phantom is written. Errors are dropped, since the command itself says what is wrong with an output.
                if let Ok(output) = Output::new(array_path::parse(path)) {
                    files.writes(&output).ok();
                }
            }
            // These two may replace their input with its own result.
            ("fft" | "convert", _) => files.transforms(array_path::parse(path)),
            // Any other file is taken to be read, so that a new option is safe without a word here.
            _ => files.reads(array_path::parse(path)),
        }
    }
    if let Ok(Some(Times::File(path))) = arguments.try_get_one("times") {
        files.reads(array_path::parse(path));
    }
    files.check()
}

/// Refuses a further output at `path` that is also the file of `--stats` among the `arguments`.
fn check_beside_stats(path: &Path, arguments: &ArgMatches) -> Result<()> {
    let Some(stats) = arguments.get_one::<PathBuf>("stats") else { return Ok(()) };
    let Ok(output) = Output::new(array_path::parse(path)) else { return Ok(()) };
    let mut files = FileUse::default();
    files.writes(&output)?;
    add_stats(&mut files, stats)?;
    files.check()
}

/// Adds the file of `--stats`, which is at `path`, to the `files` that are written, unless it is standard output or standard error.
pub fn add_stats(files: &mut FileUse, path: &Path) -> Result<()> {
    if standard_stream(path).is_some() { Ok(()) } else { files.writes_report(path) }
}

/// Standard output or standard error, if `path` is where that goes. A cluster sends those to a job's log, which must be added to
/// and not replaced.
pub fn standard_stream(path: &Path) -> Option<Box<dyn Write>> {
    if is_same_file(path, "/dev/stdout") {
        Some(Box::new(std::io::stdout()))
    } else if is_same_file(path, "/dev/stderr") {
        Some(Box::new(std::io::stderr()))
    } else {
        None
    }
}
