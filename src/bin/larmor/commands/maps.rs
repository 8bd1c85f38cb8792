//! `larmor maps`, which estimates the coil maps of a scan.

use std::path::PathBuf;

use larmor::job::Product;
use larmor::mri::{Nlinv, Reconstruction};
use larmor::{Error, Result};

use crate::options::computing::ComputingOptions;
use crate::options::espirit::EspiritOptions;
use crate::options::scan::ScanOptions;
use crate::options::series::SeriesOptions;
use crate::options::{array_path, values};
use crate::run::Run;

#[derive(clap::Args)]
pub struct Arguments {
    /// A scanner's file, or k-space with its centre in the middle, as FILE or FILE:NAME
    input: PathBuf,
    /// The maps, with the input's axes and one frame
    output: PathBuf,
    /// espirit needs a fully sampled centre of 6 lines or more, and nlinv only a few neighbouring lines
    #[arg(long, default_value = "espirit")]
    method: MapMethod,
    /// The Newton steps of nlinv [default: 10]
    #[arg(long, value_name = "N", value_parser = values::count)]
    iters: Option<usize>,
    #[command(flatten)]
    series: SeriesOptions,
    #[command(flatten)]
    espirit: EspiritOptions,
    #[command(flatten)]
    scan: ScanOptions,
    #[command(flatten)]
    computing: ComputingOptions,
}

/// What estimates the maps.
#[derive(Clone, Copy, clap::ValueEnum)]
enum MapMethod {
    Espirit,
    Nlinv,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let job = arguments.scan.job(array_path::parse(&arguments.input), array_path::parse(&arguments.output));
    let mut settings = Reconstruction::default().espirit(arguments.espirit.espirit());
    match (arguments.method, arguments.iters) {
        (MapMethod::Espirit, None) => {}
        (MapMethod::Espirit, Some(_)) => return Err(Error::invalid("--iters is for --method nlinv")),
        (MapMethod::Nlinv, None) => settings = settings.nlinv(Nlinv::default()),
        (MapMethod::Nlinv, Some(steps)) => settings = settings.nlinv(Nlinv::default().newton_steps(steps)),
    }
    Run::new(&arguments.computing).do_job(&arguments.series.applied_to(job, settings).product(Product::Maps))
}
