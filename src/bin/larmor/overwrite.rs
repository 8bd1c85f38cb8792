//! Refusing, before a command does anything, an output that cannot be written or that would destroy an input.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use larmor::Result;
use larmor::job::{FileUse, Output, is_same_file};

use crate::options::array_path;

/// Checks the files that the `arguments` of `command` name.
pub fn check_command(command: &str, arguments: &ArgMatches) -> Result<()> {
    let mut files = FileUse::default();
    for id in arguments.ids().map(clap::Id::as_str) {
        let Ok(Some(path)) = arguments.try_get_one::<PathBuf>(id) else { continue };
        match (command, id) {
            (_, "cache" | "outdir") => {}
            (_, "stats") => add_stats(&mut files, path)?,
            (_, "output") | ("phantom", _) => {
                // The command itself says what is wrong with an output's name.
                Output::new(array_path::parse(path)).and_then(|output| files.writes(&output)).ok();
            }
            ("fft" | "convert", _) => files.transforms(array_path::parse(path)),
            // Any other file is taken to be read, so that a new option is safe without a word here.
            _ => files.reads(array_path::parse(path)),
        }
    }
    files.check()
}

/// Adds the statistics at `path` to `files`, unless they go to standard output or standard error.
pub fn add_stats(files: &mut FileUse, path: &Path) -> Result<()> {
    if standard_stream(path).is_some() { Ok(()) } else { files.writes_report(path) }
}

/// Standard output or standard error, if `path` is where that goes. A job's log must be added to, and not replaced.
pub fn standard_stream(path: &Path) -> Option<Box<dyn Write>> {
    if is_same_file(path, "/dev/stdout") {
        Some(Box::new(std::io::stdout()))
    } else if is_same_file(path, "/dev/stderr") {
        Some(Box::new(std::io::stderr()))
    } else {
        None
    }
}
