//! The `larmor` program: arguments and messages around the library.

mod arrangement;
mod arrays;
mod batch;
mod compare;
mod convert;
mod data;
mod devices;
mod dialects;
mod fft;
mod gpu;
mod info;
mod input;
mod job;
mod maps;
mod needs;
mod nufft;
mod output;
mod phantom;
mod progress;
mod recon;
mod run;
mod scan;
mod show;
mod stats;
mod trajectory;
mod values;

use std::io::Write;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

/// FFTs, pictures and MRI reconstruction, on any GPU or none.
///
/// Inputs are ISMRMRD, fastMRI, OpenCLIPER, MAT, HDF5, .npy, .cfl, NIfTI, PNG or JPEG files; FILE:NAME picks an array, as in scan.mat:raw.data or
/// scan.h5:/group/set. Outputs go by extension: .npy, .cfl, .mat, .h5, .nii, .nii.gz, .raw, .png or .gif.
#[derive(Parser)]
#[command(name = "larmor", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the adapters with their limits, and say which `auto` picks
    Devices,
    /// List a file's arrays, without reading them
    Info(info::Arguments),
    /// Copy an array to another format or type
    Convert(convert::Arguments),
    /// Measure how close an array is to a reference: NRMSE, PSNR and SSIM
    Compare(compare::Arguments),
    /// Fourier-transform an array
    Fft(fft::Arguments),
    /// Fourier-transform at non-Cartesian samples, or back
    Nufft(nufft::Arguments),
    /// Estimate coil maps, by ESPIRiT
    Maps(maps::Arguments),
    /// Simulate a multi-coil scan
    Phantom(phantom::Arguments),
    /// Reconstruct an image from k-space
    Recon(recon::Arguments),
    /// Reconstruct many files, shared among the ranks of a cluster job
    Batch(batch::Arguments),
    /// Make a picture of an array
    Show(show::Arguments),
    /// Print a shell's completions for this program
    Completions { shell: clap_complete::Shell },
}

/// Names from a file may hold anything, and a terminal would act on control characters and changes of direction.
fn escaped(text: &str) -> String {
    let is_active = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Writes one line to standard error, in one piece so that ranks do not mix theirs. Nothing can be done if that is closed.
fn note(message: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("larmor: {}\n", escaped(&message.to_string())).as_bytes()).ok();
}

/// Writes to standard output, whose reader may have had enough.
fn print(text: &str) -> larmor::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(larmor::Error::invalid(format!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Mesa's device-selection layer looks for a Wayland session to rank the adapters by, and complains on standard error
/// where there is none. larmor ranks them itself.
fn silence_mesa_without_a_session() {
    if cfg!(target_os = "linux")
        && std::env::var_os("XDG_RUNTIME_DIR").is_none()
        && std::env::var_os("MESA_VK_DEVICE_SELECT").is_none()
    {
        // SAFETY: it is called before any other thread exists.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

fn main() -> ExitCode {
    silence_mesa_without_a_session();
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.kind() == ErrorKind::ValueValidation => {
            note(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let outcome = match arguments.command {
        Command::Devices => devices::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "larmor", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Info(arguments) => info::run(&arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Batch(arguments) => batch::run(&arguments),
        Command::Fft(arguments) => fft::run(&arguments),
        Command::Nufft(arguments) => nufft::run(&arguments),
        Command::Maps(arguments) => maps::run(&arguments),
        Command::Phantom(arguments) => phantom::run(&arguments),
        Command::Recon(arguments) => recon::run(&arguments),
        Command::Show(arguments) => show::run(&arguments),
    };
    outcome.map_or_else(
        |error| {
            note(error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
