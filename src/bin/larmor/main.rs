//! The `larmor` program: arguments and messages around the library.

mod arrangement;
mod arrays;
mod batch;
mod blank;
mod compare;
mod convert;
mod data;
mod devices;
mod dialects;
mod fft;
mod findings;
mod given_maps;
mod gpu;
mod info;
mod input;
mod job;
mod map_options;
mod maps;
mod needs;
mod nufft;
mod opencliper;
mod output;
mod overwrite;
mod phantom;
mod progress;
mod recon;
mod run;
mod scan;
mod show;
mod stats;
mod trajectory;
mod values;
mod voxel_size;

use std::io::Write;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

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

/// glibc reserves 64 MB of addresses for each thread's heap, which on many cores would use up what `ulimit -v` allows.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn share_one_heap_under_an_address_limit() {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the first call writes only to `limit`, and the second is made before any other thread exists.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

fn main() -> ExitCode {
    silence_mesa_without_a_session();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    share_one_heap_under_an_address_limit();
    let matches = match Arguments::command().try_get_matches() {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::ValueValidation => {
            note(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "));
            return ExitCode::from(2);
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

fn run_command(matches: &ArgMatches) -> larmor::Result<()> {
    let arguments = Arguments::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
    larmor::io::Drafts::remove_on_interrupt()?;
    if let Some((command, its_arguments)) = matches.subcommand() {
        if its_arguments.ids().any(|id| id == "device") {
            run::Options::from_arg_matches(its_arguments).unwrap_or_else(|error| error.exit()).start_threads()?;
        }
        overwrite::check_command(command, its_arguments)?;
    }

    match arguments.command {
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
    }
}
