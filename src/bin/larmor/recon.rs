//! `larmor recon`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use larmor::io::Format;
use larmor::mri::{Method, Reconstruction, Regulariser};
use larmor::solve::Solver;
use larmor::{Error, Result};

use crate::job::Job;
use crate::map_options::MapOptions;
use crate::output::Output;
use crate::run::{Options, Run};
use crate::scan::{Description, Request, Scan};
use crate::{input, note};

#[derive(clap::Args)]
pub struct Arguments {
    /// A scanner's file, or k-space with its centre in the middle, as FILE or FILE:NAME
    input: PathBuf,
    /// The image, in the format that the extension names
    output: PathBuf,
    /// Write the .mat, .cfl or .raw as OpenCLIPER does
    #[arg(long, conflicts_with = "magnitude")]
    opencliper: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, clap::Args)]
pub struct Settings {
    /// rss, combine, sense, cs or mc [default: if fully sampled, combine with maps and rss without; else cs]
    #[arg(long)]
    method: Option<Method>,
    /// wavelet, tv, tv-time or l2, with its weight or else one from the noise; may be repeated
    /// [default for cs: wavelet, and for a series tv-time too]
    #[arg(long, value_name = "NAME[:WEIGHT]")]
    reg: Vec<RegulariserOption>,
    /// cg, fista, admm or nesta [default: chosen for the problem]
    #[arg(long)]
    solver: Option<Solver>,
    /// Exactly this many iterations [default: until convergence]
    #[arg(long, value_name = "N", value_parser = crate::values::count)]
    iters: Option<usize>,
    /// Apply the weights to the data as they are, not scaled to a peak of 1
    #[arg(long)]
    no_scale: bool,
    /// Leave a scan's noise readouts unused
    #[arg(long)]
    no_whiten: bool,
    /// Keep the wavelet in one place, rather than shifting it in each iteration
    #[arg(long)]
    no_spin: bool,
    /// How often mc estimates the motion and reconstructs again [default: 2]
    #[arg(long, value_name = "N", value_parser = crate::values::count)]
    motion_rounds: Option<usize>,
    /// Coil maps with the input's axes, as FILE or FILE:NAME [default: estimated, if they are needed]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sets", "calibration_size", "crop"])]
    maps: Option<PathBuf>,
    /// Write one image, the root sum of squares of those of all the sets of maps
    #[arg(long)]
    pub combine_sets: bool,
    /// Write the magnitude, as a scanner's file does to NIfTI by default
    #[arg(long)]
    pub magnitude: bool,
    /// Write complex values even there
    #[arg(long, conflicts_with = "magnitude")]
    pub complex: bool,
    #[command(flatten)]
    map_options: MapOptions,
    #[command(flatten)]
    pub description: Description,
}

/// One `--reg`.
#[derive(Clone, Copy)]
struct RegulariserOption {
    regulariser: Regulariser,
    has_weight: bool,
}

impl FromStr for RegulariserOption {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { regulariser: text.parse()?, has_weight: text.contains(':') })
    }
}

impl Settings {
    /// The files that it names.
    pub fn shared_files(&self) -> impl Iterator<Item = &Path> {
        [&self.maps, &self.description.mask, &self.description.traj].into_iter().filter_map(Option::as_deref)
    }

    pub fn scan(&self, path: &Path, name: Option<&str>, output: Format) -> Result<Scan> {
        let is_rss = self.method == Some(Method::Rss);
        let (maps, sets) = if is_rss { (None, 1) } else { (self.maps.as_deref(), self.map_options.sets) };
        let mut scan = Scan::open(path, name, &Request { description: &self.description, maps, sets, output })?;
        scan.stored
            .remarks
            .extend((is_rss && self.maps.is_some()).then(|| "--method rss leaves the maps unused".into()));
        Ok(scan)
    }

    /// Whether it says how to estimate maps.
    pub fn has_map_options(&self) -> bool {
        !self.map_options.are_default()
    }

    pub fn reconstruction(&self) -> Reconstruction {
        // `l2` never follows the noise, so its weight keeps its meaning either way.
        let is_fixed =
            |option: &RegulariserOption| option.has_weight && !matches!(option.regulariser, Regulariser::L2(_));
        let mut reconstruction = Reconstruction::default()
            .whiten(!self.no_whiten)
            .cycle_spinning(!self.no_spin)
            .weights_from_noise(!self.reg.iter().any(is_fixed))
            .espirit(self.map_options.espirit());

        for option in &self.reg {
            reconstruction = reconstruction.regulariser(option.regulariser);
        }
        if let Some(method) = self.method {
            reconstruction = reconstruction.method(method);
        }
        if let Some(solver) = self.solver {
            reconstruction = reconstruction.solver(solver);
        }
        if let Some(iterations) = self.iters {
            reconstruction = reconstruction.iterations(iterations);
        }
        if let Some(rounds) = self.motion_rounds {
            reconstruction = reconstruction.motion_rounds(rounds);
        }
        if self.no_scale {
            reconstruction = reconstruction.scale(1.0);
        }
        reconstruction
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (path, name) = input::split(&arguments.input);
    let output = Output::new(&arguments.output)?.opencliper(arguments.opencliper)?;
    let mut run = Run::new(&arguments.options)?;
    let settings = &arguments.settings;
    let selector = &arguments.options.device;

    let mut notes = Vec::new();
    let writer = run.or_on_cpu(|run| {
        notes.clear();
        let limit = run.memory_limit();
        let job =
            run.open_device_beside(selector, || Job::load(settings, &path, name.as_deref(), output.clone(), limit))?;
        job.run(run, &mut |message| notes.push(message))
    })?;
    run.finish(writer)?;
    notes.into_iter().for_each(note);
    Ok(())
}
