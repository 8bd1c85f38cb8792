//! The `larmor` program: arguments and messages around the library.

mod devices;
mod fft;
mod input;
mod output;
mod phantom;
mod recon;
mod run;
mod show;
mod values;

use std::io::Write;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

/// FFTs, pictures and MRI reconstruction, on any GPU or none.
///
/// Inputs are .npy, .cfl or .mat files; FILE:NAME picks an array, as in scan.mat:raw.data. Outputs are .npy, .cfl or .png.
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
    /// Fourier-transform an array
    Fft(fft::Arguments),
    /// Simulate a multi-coil scan
    Phantom(phantom::Arguments),
    /// Reconstruct an image from k-space
    Recon(recon::Arguments),
    /// Make a picture of an array
    Show(show::Arguments),
}

/// Writes one line to standard error, with control characters escaped. Nothing more can be done if that is closed.
fn note(message: impl std::fmt::Display) {
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    writeln!(std::io::stderr(), "larmor: {}", message.to_string().chars().map(escape).collect::<String>()).ok();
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
        Command::Fft(arguments) => fft::run(&arguments),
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
