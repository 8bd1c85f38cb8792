//! `larmor phantom`, which simulates a scan.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::f64::consts::FRAC_PI_2;
use std::path::{Path, PathBuf};

use larmor::io::{Drafts, Format};
use larmor::job::Output;
use larmor::mri::{Acquisition, Axis, AxisNames, Phantom, Sampling, Simulation};
use larmor::ops::Trajectory;
use larmor::picture::Picture;
use larmor::{Element, Error, NDArray, Result, View};

use crate::messages::note;
use crate::options::computing::ComputingOptions;
use crate::options::{array_path, values};
use crate::run::Run;

/// BART's axes up to that of time.
const BART_AXES: usize = 11;
/// The sequence of the axes in any other format.
const USUAL_AXES: [Axis; 7] = [Axis::Time, Axis::Coil, Axis::X, Axis::Y, Axis::Z, Axis::Shot, Axis::Sample];
/// A spoke has two samples for each pixel along it, so this many pixels on all spokes make 537 million.
const MOST_PIXELS_ON_SPOKES: usize = 1 << 28;
const USUAL_INTERLEAVES: usize = 16;
/// A spiral's samples for each pixel of the image, when it is not accelerated.
const SPIRAL_SAMPLES_PER_PIXEL: f64 = 1.6;

#[derive(clap::Args)]
pub struct Arguments {
    /// The k-space: a .cfl with BART's axes, or another format with the axes [time,]coil,x,y[,z]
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
    /// Acquire R times less than Nyquist asks for
    #[arg(long, default_value_t = 1.0, value_name = "R")]
    acceleration: f64,
    /// How the phase encodes are chosen when accelerated, or which trajectory is followed
    #[arg(long, default_value = "variable-density")]
    sampling: Pattern,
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

/// The files that are written.
struct Outputs {
    kspace: Output,
    maps: Option<Output>,
    truth: Option<Output>,
    trajectory: Option<Output>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let if_named = |path: &Option<PathBuf>, name| path.as_deref().map(|path| output(path, name)).transpose();
    let outputs = Outputs {
        kspace: output(&arguments.output, "kspace")?,
        maps: if_named(&arguments.maps, "maps")?,
        truth: if_named(&arguments.truth, "truth")?,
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

/// The output that `argument` names, whose array is called `name` by default.
fn output(argument: &Path, name: &str) -> Result<Output> {
    let mut output = Output::new(array_path::parse(argument))?;
    output.default_name = name.into();
    output.picture = Some(Picture::default().plane(0, 1));
    Ok(output)
}

impl Outputs {
    /// Saves among `drafts` the k-space of `simulation`, and whichever of its other arrays were asked for.
    fn draft(&self, drafts: &mut Drafts, simulation: &Simulation) -> Result<()> {
        let scan = &simulation.acquisition;
        draft(drafts, &self.kspace, scan.kspace.view(), &scan.axes, &usual_axes(&scan.axes, scan.kspace.shape()))?;

        let image_axes = scan.image_axes();
        let usual = usual_axes(&image_axes, simulation.truth.shape());
        if let Some(output) = &self.maps {
            draft(drafts, output, simulation.maps.view(), &image_axes, &usual)?;
        }
        if let Some(output) = &self.truth {
            let mut wanted = without_coils(usual);
            // A series is written as `recon` writes it, since viewers take the fourth axis for time.
            if output.format() == Format::Nifti && wanted.contains(&Axis::Time) {
                wanted = vec![Axis::X, Axis::Y, Axis::Z, Axis::Time];
            }
            draft(drafts, output, simulation.truth.view(), &image_axes, &wanted)?;
        }
        if let Some(output) = &self.trajectory {
            draft_trajectory(drafts, output, scan)?;
        }
        Ok(())
    }
}

/// The axes that an array with `axes` and `shape` has in a format other than `.cfl`. Most are left out if they have length 1.
fn usual_axes(axes: &AxisNames, shape: &[usize]) -> Vec<Axis> {
    let is_always_there = |axis| match axis {
        Axis::Coil | Axis::Shot | Axis::Sample => true,
        Axis::X | Axis::Y => axes.is_cartesian(),
        _ => false,
    };
    let is_there = |&axis: &Axis| axes.position(axis).is_some_and(|place| shape[place] > 1 || is_always_there(axis));
    USUAL_AXES.into_iter().filter(is_there).collect()
}

fn without_coils(mut axes: Vec<Axis>) -> Vec<Axis> {
    axes.retain(|&axis| axis != Axis::Coil);
    axes
}

/// Saves an `array` that has `axes`: with BART's in a `.cfl`, as it is in a picture, and with those `wanted` in any other format.
fn draft<T: Element>(
    drafts: &mut Drafts,
    output: &Output,
    array: View<T>,
    axes: &AxisNames,
    wanted: &[Axis],
) -> Result<()> {
    if output.is_picture() {
        return output.draft(drafts, &array);
    }
    let barts = if axes.is_cartesian() { AxisNames::bart(BART_AXES) } else { AxisNames::bart_non_cartesian(BART_AXES) };
    let wanted = if output.format() == Format::Cfl { barts.as_slice() } else { wanted };
    output.draft(drafts, &axes.arrange(array, wanted)?)
}

/// Saves the trajectory of `scan`, if it has one. A `.cfl` has three coordinates on its first axis, and any other format two on its last.
fn draft_trajectory(drafts: &mut Drafts, output: &Output, scan: &Acquisition) -> Result<()> {
    let Some(points) = &scan.trajectory else { return Ok(()) };
    let (_, data_shape) = points.shape().split_last().expect("a trajectory has an axis of coordinates");
    let coordinates = if output.format() == Format::Cfl { 3 } else { 2 };
    // The coordinates take the place of the data's first axis, x, which has length 1.
    let mut saved = NDArray::<f32>::zeros([&[coordinates], &data_shape[1..]].concat())?;
    saved.view_mut().slice(0, ..2)?.assign(points.view().index_axis(0, 0)?.permute(&[4, 0, 1, 2, 3])?)?;

    let mut wanted = without_coils(usual_axes(&scan.axes, data_shape));
    wanted.push(Axis::X);
    draft(drafts, output, saved.view(), &scan.axes, &wanted)
}

impl Arguments {
    /// The phantom that the arguments describe, with its sampling pattern or its trajectory.
    fn phantom(&self) -> Result<Phantom> {
        let size = if let [side] = self.size[..] { vec![side; 2] } else { self.size.clone() };
        let phantom = Phantom::new(&size)?.coils(self.coils).frames(self.frames).noise(self.noise).seed(self.seed);
        if matches!(self.sampling, Pattern::Radial | Pattern::GoldenAngle | Pattern::Spiral) {
            return Ok(phantom.trajectory(self.trajectory(&size)?));
        }
        Ok(phantom.sampling(self.cartesian_sampling()?))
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

    /// The non-Cartesian trajectory for an image of `size`.
    fn trajectory(&self, size: &[usize]) -> Result<Trajectory> {
        if size.len() != 2 || self.traj.is_none() || !(1.0..1e6).contains(&self.acceleration) {
            return Err(Error::invalid(
                "non-Cartesian sampling needs a size in x and y, an acceleration of 1 or more, and --traj FILE",
            ));
        }
        let size = [size[0], size[1]];
        let side = size[0].max(size[1]);
        let spokes = self.shots.unwrap_or((FRAC_PI_2 * side as f64 / self.acceleration).ceil() as usize);
        if side.saturating_mul(spokes.max(side)).saturating_mul(self.frames) > MOST_PIXELS_ON_SPOKES {
            return Err(Error::invalid("a phantom's trajectory would have over 500 million samples"));
        }

        Ok(match self.sampling {
            Pattern::Radial => Trajectory::radial(size, spokes, 2 * side),
            Pattern::GoldenAngle => Trajectory::golden_angle(size, self.frames, spokes, 2 * side),
            _ => {
                let interleaves = self.shots.unwrap_or(USUAL_INTERLEAVES);
                let samples = SPIRAL_SAMPLES_PER_PIXEL * (side * side) as f64 / self.acceleration / interleaves as f64;
                Trajectory::spiral(size, interleaves, samples.ceil() as usize, self.acceleration)
            }
        })
    }
}
