//! `larmor maps`, which estimates the coil maps of a scan.

use std::path::PathBuf;

use larmor::Result;
use larmor::job::Product;
use larmor::mri::Reconstruction;

use crate::options::array_path;
use crate::options::computing::ComputingOptions;
use crate::options::espirit::EspiritOptions;
use crate::options::scan::ScanOptions;
use crate::options::series::SeriesOptions;
use crate::run::Run;

#[derive(clap::Args)]
pub struct Arguments {
    /// A scanner's file, or k-space with a fully sampled centre, as FILE or FILE:NAME
    input: PathBuf,
    /// The maps, with the input's axes and one frame
    output: PathBuf,
    #[command(flatten)]
    series: SeriesOptions,
    #[command(flatten)]
    espirit: EspiritOptions,
    #[command(flatten)]
    scan: ScanOptions,
    #[command(flatten)]
    computing: ComputingOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let job = arguments.scan.job(array_path::parse(&arguments.input), array_path::parse(&arguments.output));
    let settings = Reconstruction::default().espirit(arguments.espirit.espirit());
    Run::new(&arguments.computing).do_job(&arguments.series.applied_to(job, settings).product(Product::Maps))
}
