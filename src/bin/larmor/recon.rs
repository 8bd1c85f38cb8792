//! `larmor recon`.

use std::path::{Path, PathBuf};

use larmor::Result;
use larmor::io::Format;
use larmor::mri::{Espirit, Method, Reconstruction, Regulariser};
use larmor::solve::Solver;

use crate::job::Job;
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
    /// wavelet, tv, tv-time or l2, with its weight; may be repeated [default for cs: wavelet, or tv-time for a series]
    #[arg(long, value_name = "NAME:WEIGHT")]
    reg: Vec<Regulariser>,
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
    #[arg(long, value_name = "FILE")]
    maps: Option<PathBuf>,
    /// The sets of maps to estimate, each of which gives an image
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = crate::values::count, conflicts_with = "maps")]
    sets: usize,
    /// Write the magnitude, as a scanner's file does to NIfTI by default
    #[arg(long)]
    pub magnitude: bool,
    /// Write complex values even there
    #[arg(long, conflicts_with = "magnitude")]
    pub complex: bool,
    #[command(flatten)]
    pub description: Description,
}

impl Settings {
    /// The files that it names.
    pub fn shared_files(&self) -> impl Iterator<Item = &Path> {
        [&self.maps, &self.description.mask, &self.description.traj].into_iter().filter_map(Option::as_deref)
    }

    pub fn scan(&self, path: &Path, name: Option<&str>, output: Format) -> Result<Scan> {
        let is_rss = self.method == Some(Method::Rss);
        let (maps, sets) = if is_rss { (None, 1) } else { (self.maps.as_deref(), self.sets) };
        let mut scan = Scan::open(path, name, &Request { description: &self.description, maps, sets, output })?;
        scan.stored
            .remarks
            .extend((is_rss && self.maps.is_some()).then(|| "--method rss leaves the maps unused".into()));
        Ok(scan)
    }

    pub fn reconstruction(&self) -> Reconstruction {
        let plain = Reconstruction::default()
            .whiten(!self.no_whiten)
            .cycle_spinning(!self.no_spin)
            .espirit(Espirit::default().sets(self.sets));
        let mut settings = self.reg.iter().copied().fold(plain, Reconstruction::regulariser);
        settings = self.method.into_iter().fold(settings, Reconstruction::method);
        settings = self.solver.into_iter().fold(settings, Reconstruction::solver);
        settings = self.iters.into_iter().fold(settings, Reconstruction::iterations);
        settings = self.motion_rounds.into_iter().fold(settings, Reconstruction::motion_rounds);
        self.no_scale.then_some(1.0).into_iter().fold(settings, Reconstruction::scale)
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
