//! `larmor phantom`, which simulates a scan.

mod outputs;

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::path::PathBuf;

use larmor::io::{Drafts, Format};
use larmor::mri::{Axis, AxisNames, Phantom, Relaxation, RelaxationModel, Sampling};
use larmor::ops::Trajectory;
use larmor::{Error, NDArray, Result};

use self::outputs::{Outputs, output, usual_axes};
use crate::messages::note;
use crate::options::computing::ComputingOptions;
use crate::options::relaxation::Times;
use crate::options::values;
use crate::run::Run;

/// A spoke has two samples for each pixel along it, so this many pixels on all spokes make 537 million.
const MOST_PIXELS_ON_SPOKES: usize = 1 << 28;
const USUAL_INTERLEAVES: usize = 16;
/// A spiral's samples for each pixel of the image, when it is not accelerated.
const SPIRAL_SAMPLES_PER_PIXEL: f64 = 1.6;
/// The golden section. Steps of this share of a gap never meet, and always fill it evenly.
const GOLDEN_SECTION: f64 = 0.618_033_988_749_895;
/// No tissue relaxes much within this many milliseconds, so times that all lie below it are likely to be seconds.
const SHORTEST_LIKELY_SERIES: f64 = 10.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The k-space: a .cfl with BART's axes, or another format with the axes [time or echo,]coil,x,y[,z]
    output: PathBuf,
    /// The matrix; one number gives a square
    #[arg(long, value_delimiter = ',', default_value = "256", value_name = "X[,Y[,Z]]", value_parser = values::count)]
    size: Vec<usize>,
    /// Receiver coils
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = values::count)]
    coils: usize,
    /// Frames, over which parts of the head pulse once
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = values::count)]
    frames: usize,
    /// Keep the head still, and let it relax over a series: t2, or t1-ir for inversion recovery
    #[arg(long, requires = "times", conflicts_with = "frames")]
    model: Option<RelaxationModel>,
    /// The echo times or inversion times in milliseconds, as 10,20,40 or 10,20,...,160 or a file
    #[arg(long, requires = "model", value_parser = Times::parse)]
    times: Option<Times>,
    /// The axis of that series: echo or time [default: echo]
    #[arg(long, requires = "model", value_name = "AXIS")]
    along: Option<Axis>,
    /// Acquire R times less than Nyquist asks for
    #[arg(long, default_value_t = 1.0, value_name = "R")]
    acceleration: f64,
    /// How the phase encodes are chosen when accelerated, or which trajectory is followed
    #[arg(long, default_value = "variable-density")]
    sampling: Pattern,
    /// The fully sampled lines at the centre of an accelerated Cartesian pattern [default: up to 24]
    #[arg(long, value_name = "N", requires = "acceleration", conflicts_with = "traj")]
    acs: Option<usize>,
    /// The root mean square of the complex noise; the image's peak is near 1
    #[arg(long, default_value_t = 0.0, value_name = "SIGMA")]
    noise: f32,
    /// Seeds the noise and the sampling
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The spokes in a frame, or the interleaves of a spiral
    #[arg(long, value_name = "N", value_parser = values::count)]
    shots: Option<usize>,
    /// Where to write a non-Cartesian trajectory
    #[arg(long, value_name = "FILE")]
    traj: Option<PathBuf>,
    /// Also write the coil maps
    #[arg(long, value_name = "FILE")]
    maps: Option<PathBuf>,
    /// Also write the true image
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
    /// Also write the true T2 or T1, in milliseconds
    #[arg(long, requires = "model", value_name = "FILE")]
    true_times: Option<PathBuf>,
    #[command(flatten)]
    computing: ComputingOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pattern {
    Regular,
    VariableDensity,
    Poisson,
    Radial,
    GoldenAngle,
    Spiral,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let if_named = |path: &Option<PathBuf>, name| path.as_deref().map(|path| output(path, name)).transpose();
    let outputs = Outputs {
        kspace: output(&arguments.output, "kspace")?,
        maps: if_named(&arguments.maps, "maps")?,
        truth: if_named(&arguments.truth, "truth")?,
        true_times: if_named(&arguments.true_times, "times")?,
        trajectory: if_named(&arguments.traj, "traj")?,
    };
    let phantom = arguments.phantom()?;

    let mut run = Run::new(&arguments.computing);
    let device = run.runner.open()?;
    let simulation = run.runner.stage("compute", || phantom.on(&device).simulate())?;
    let mut drafts = Drafts::default();
    run.runner.stage("write", || outputs.draft(&mut drafts, &simulation))?;
    run.publish(drafts)?;

    if outputs.kspace.format() != Format::Cfl && !outputs.kspace.is_picture() {
        let scan = &simulation.acquisition;
        let axes = AxisNames::new(&usual_axes(&scan.axes, scan.kspace.shape()))?;
        note(format!("reconstruct {} with --axes {axes}", arguments.output.display()));
    }
    Ok(())
}

impl Arguments {
    /// The phantom that the arguments describe, with its sampling pattern or its trajectory.
    fn phantom(&self) -> Result<Phantom> {
        let size = if let [side] = self.size[..] { vec![side; 2] } else { self.size.clone() };
        let mut phantom = Phantom::new(&size)?.coils(self.coils).frames(self.frames).noise(self.noise).seed(self.seed);
        let mut frames = self.frames;
        if let Some(relaxation) = self.relaxation()? {
            frames = relaxation.times().len();
            phantom = phantom.relaxation(relaxation).along(self.along.unwrap_or(Axis::Echo));
        }
        if matches!(self.sampling, Pattern::Radial | Pattern::GoldenAngle | Pattern::Spiral) {
            return Ok(phantom.trajectory(self.trajectory(&size, frames)?));
        }
        if let Some(lines) = self.acs {
            phantom = phantom.acs_lines(lines);
        }
        Ok(phantom.sampling(self.cartesian_sampling()?))
    }

    /// How the head relaxes, if it does.
    fn relaxation(&self) -> Result<Option<Relaxation>> {
        let (Some(model), Some(times)) = (self.model, &self.times) else { return Ok(None) };
        let relaxation = times.relaxation(model, None)?;
        if relaxation.times().iter().all(|&time| time < SHORTEST_LIKELY_SERIES) {
            note("warning: a phantom's --times are milliseconds, and it hardly relaxes within these");
        }
        Ok(Some(relaxation))
    }

    fn cartesian_sampling(&self) -> Result<Sampling> {
        let acceleration = self.acceleration;
        if self.traj.is_some() || self.shots.is_some() {
            return Err(Error::invalid("--traj and --shots are for radial, golden-angle and spiral sampling"));
        }
        match self.sampling {
            _ if acceleration == 1.0 => Ok(Sampling::Full),
            Pattern::VariableDensity => Ok(Sampling::VariableDensity(acceleration)),
            Pattern::Poisson => Ok(Sampling::PoissonDisc(acceleration)),
            _ if acceleration.fract() == 0.0 => Ok(Sampling::Regular(acceleration as usize)),
            _ => Err(Error::invalid(format!("regular sampling needs a whole acceleration, not {acceleration}"))),
        }
    }

    /// The non-Cartesian trajectory for so many `frames` or echoes of an image of `size`.
    fn trajectory(&self, size: &[usize], frames: usize) -> Result<Trajectory> {
        if size.len() != 2 || self.traj.is_none() || !(1.0..1e6).contains(&self.acceleration) {
            return Err(Error::invalid(
                "non-Cartesian sampling needs a size in x and y, an acceleration of 1 or more, and --traj FILE",
            ));
        }
        let size = [size[0], size[1]];
        let side = size[0].max(size[1]);
        let spokes = self.shots.unwrap_or((FRAC_PI_2 * side as f64 / self.acceleration).ceil() as usize);
        if side.saturating_mul(spokes.max(side)).saturating_mul(frames) > MOST_PIXELS_ON_SPOKES {
            return Err(Error::invalid("a phantom's trajectory would have over 500 million samples"));
        }

        let (trajectory, gap) = match self.sampling {
            Pattern::GoldenAngle => return Ok(Trajectory::golden_angle(size, frames, spokes, 2 * side)),
            Pattern::Radial => (Trajectory::radial(size, spokes, 2 * side), PI / spokes as f64),
            _ => {
                let interleaves = self.shots.unwrap_or(USUAL_INTERLEAVES);
                let samples = SPIRAL_SAMPLES_PER_PIXEL * (side * side) as f64 / self.acceleration / interleaves as f64;
                let spiral = Trajectory::spiral(size, interleaves, samples.ceil() as usize, self.acceleration);
                (spiral, TAU / interleaves as f64)
            }
        };
        if self.model.is_none() {
            return Ok(trajectory);
        }
        turned_in_each_echo(&trajectory, size, frames, GOLDEN_SECTION * gap)
    }
}

/// The `trajectory` of an image of `size` for each of so many `echoes`, turned by `angle` from one to the next.
fn turned_in_each_echo(trajectory: &Trajectory, size: [usize; 2], echoes: usize, angle: f64) -> Result<Trajectory> {
    let points = trajectory.points()?;
    let points = points.host()?;
    // It is turned where the band is a square, so that it stays within that.
    let aspect = size[0] as f64 / size[1] as f64;
    let turned = NDArray::from_fn([&[echoes], points.shape()].concat(), |index| {
        let (sin, cos) = (angle * index[0] as f64).sin_cos();
        let kx = f64::from(points[[index[1], index[2], 0]]);
        let ky = f64::from(points[[index[1], index[2], 1]]);
        if index[3] == 0 { kx * cos - ky * aspect * sin } else { kx / aspect * sin + ky * cos }
    })?;
    Trajectory::new(&turned, trajectory.units())?.per_frame()
}
