//! The program's commands, each with its arguments.

mod basis;
mod batch;
mod compare;
mod convert;
mod devices;
mod fft;
mod fit;
mod info;
mod maps;
mod nufft;
mod phantom;
mod recon;
mod show;
mod traj;

use clap::Subcommand;
use larmor::Result;

use crate::messages::print;

#[derive(Subcommand)]
pub enum Command {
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
    /// Write a radial, golden-angle, stack-of-stars or spiral trajectory
    Traj(traj::Arguments),
    /// Reconstruct an image from k-space
    Recon(recon::Arguments),
    /// Reconstruct many files, shared among the ranks of a cluster job
    Batch(batch::Arguments),
    /// Write a subspace for `recon --basis`, from a relaxation model and its times
    Basis(basis::Arguments),
    /// Map T2 or T1 from a series of images
    Fit(fit::Arguments),
    /// Make a picture of an array
    Show(show::Arguments),
    /// Print a shell's completions for this program
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// Does the command. `grammar` gives that of the whole program, which a shell's completions are made from.
    pub fn run(self, grammar: fn() -> clap::Command) -> Result<()> {
        match self {
            Self::Devices => devices::run(),
            Self::Info(arguments) => info::run(&arguments),
            Self::Convert(arguments) => convert::run(&arguments),
            Self::Compare(arguments) => compare::run(&arguments),
            Self::Fft(arguments) => fft::run(&arguments),
            Self::Nufft(arguments) => nufft::run(&arguments),
            Self::Maps(arguments) => maps::run(&arguments),
            Self::Phantom(arguments) => phantom::run(&arguments),
            Self::Traj(arguments) => traj::run(&arguments),
            Self::Recon(arguments) => recon::run(&arguments),
            Self::Batch(arguments) => batch::run(&arguments),
            Self::Basis(arguments) => basis::run(&arguments),
            Self::Fit(arguments) => fit::run(&arguments),
            Self::Show(arguments) => show::run(&arguments),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut grammar(), "larmor", &mut script);
                print(&String::from_utf8_lossy(&script))
            }
        }
    }
}
