//! The `larmor` program: arguments and messages around the library.
//!
//! [`commands`] has a module for each command. They share [`options`], and those that compute have a [`run::Run`].

mod commands;
mod environment;
mod gpu;
mod memory;
mod messages;
mod options;
mod overwrite;
mod own_name;
mod progress;
mod run;
mod shapes;
mod stats;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::messages::note;
use crate::options::computing::ComputingOptions;

/// The exit status for arguments that make no sense, as clap has it.
const USAGE_ERROR: u8 = 2;

/// FFTs, pictures and MRI reconstruction, on any GPU or none.
///
/// Inputs are Siemens twix, ISMRMRD, fastMRI, OpenCLIPER, MAT, HDF5, .npy, .npz, .cfl, NIfTI, PNG or JPEG files; FILE:NAME picks an array, as in scan.mat:raw.data or
/// scan.h5:/group/set. Outputs go by extension: .npy, .npz, .cfl, .mat, .h5, .mrd, .nii, .nii.gz, .raw, .png or .gif; with --dicom, a folder.
#[derive(Parser)]
#[command(name = "larmor", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    environment::silence_mesa_without_a_session();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    environment::share_one_heap_under_an_address_limit();

    let matches = match Arguments::command().try_get_matches() {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::ValueValidation => {
            note(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "));
            return ExitCode::from(USAGE_ERROR);
        }
        Err(error) => error.exit(),
    };
    match run_command(&matches) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(error);
            ExitCode::FAILURE
        }
    }
}

/// Does what every command needs first, and then the command.
fn run_command(matches: &ArgMatches) -> larmor::Result<()> {
    let arguments = Arguments::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
    larmor::io::Drafts::remove_on_interrupt()?;
    if let Some((command, its_arguments)) = matches.subcommand() {
        if its_arguments.ids().any(|id| id == "device") {
            ComputingOptions::from_arg_matches(its_arguments).unwrap_or_else(|error| error.exit()).start_threads()?;
        }
        overwrite::check_command(command, its_arguments)?;
    }
    arguments.command.run(Arguments::command)
}
