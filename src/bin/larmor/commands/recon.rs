//! `larmor recon`, which reconstructs the image of a scan.

use std::path::PathBuf;

use larmor::Result;

use crate::options::array_path;
use crate::options::computing::ComputingOptions;
use crate::options::further::FurtherOptions;
use crate::options::reconstruction::ReconstructionOptions;
use crate::run::Run;

#[derive(clap::Args)]
pub struct Arguments {
    /// A scanner's file, or k-space with its centre in the middle, as FILE or FILE:NAME
    input: PathBuf,
    /// The image, in the format that the extension names, or with --dicom its folder
    output: PathBuf,
    /// Write the .mat, .cfl or .raw as OpenCLIPER does
    #[arg(long, conflicts_with_all = ["magnitude", "dicom"])]
    opencliper: bool,
    #[command(flatten)]
    reconstruction: ReconstructionOptions,
    #[command(flatten)]
    further: FurtherOptions,
    #[command(flatten)]
    computing: ComputingOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let input = array_path::parse(&arguments.input);
    let output =
        if arguments.reconstruction.dicom { (&arguments.output).into() } else { array_path::parse(&arguments.output) };
    let job = arguments.reconstruction.job(input, output, &arguments.computing).opencliper(arguments.opencliper);
    let job = arguments.further.add_to(job, array_path::parse);
    Run::new(&arguments.computing).do_job(&job)
}
