//! `larmor phantom`.

use std::f64::consts::FRAC_PI_2;
use std::path::{Path, PathBuf};

use larmor::io::{Drafts, Format};
use larmor::mri::{Axis, AxisNames, Phantom, Sampling};
use larmor::ops::Trajectory;
use larmor::picture::Picture;
use larmor::{Element, Error, NDArray, Result, View};

use crate::note;
use crate::output::Output;
use crate::run::{Options, Run};

#[derive(clap::Args)]
pub struct Arguments {
    /// The k-space: a .cfl with BART's axes, or another format with the axes [time,]coil,x,y[,z]
    output: PathBuf,
    /// The matrix; one number gives a square
    #[arg(long, value_delimiter = ',', default_value = "256", value_name = "X[,Y[,Z]]", value_parser = crate::values::count)]
    size: Vec<usize>,
    /// Receiver coils
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = crate::values::count)]
    coils: usize,
    /// Frames, over which parts of the head pulse once
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = crate::values::count)]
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
    #[arg(long, value_name = "N", value_parser = crate::values::count)]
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
    options: Options,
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
    let kspace = output(&arguments.output, "kspace")?;
    let [maps, truth, points] = [(&arguments.maps, "maps"), (&arguments.truth, "truth"), (&arguments.traj, "traj")]
        .map(|(path, name)| path.as_deref().map(|path| output(path, name)).transpose());
    let (maps, truth, points, phantom) = (maps?, truth?, points?, arguments.phantom()?);
    let mut run = Run::new(&arguments.options)?;
    run.open_device_beside(&arguments.options.device, || Ok(()))?;
    let simulation = run.stage("compute", |device| phantom.on(device).simulate())?;
    let (scan, image_axes) = (&simulation.acquisition, simulation.acquisition.image_axes());

    let usual = |axes: &AxisNames, shape: &[usize], left_out: Option<Axis>| -> Vec<Axis> {
        let is_always_there = |axis| {
            matches!(axis, Axis::Coil | Axis::Shot | Axis::Sample)
                || matches!(axis, Axis::X | Axis::Y) && axes.is_cartesian()
        };
        let is_there = |&axis: &Axis| {
            Some(axis) != left_out && axes.position(axis).is_some_and(|at| shape[at] > 1 || is_always_there(axis))
        };
        [Axis::Time, Axis::Coil, Axis::X, Axis::Y, Axis::Z, Axis::Shot, Axis::Sample]
            .into_iter()
            .filter(is_there)
            .collect()
    };
    let data_axes = usual(&scan.axes, scan.kspace.shape(), None);
    let mut truth_axes = usual(&image_axes, simulation.truth.shape(), Some(Axis::Coil));
    // As `recon` writes a series, since viewers take the fourth axis for time.
    if truth.as_ref().is_some_and(|truth| truth.format == Format::Nifti) && truth_axes.contains(&Axis::Time) {
        truth_axes = vec![Axis::X, Axis::Y, Axis::Z, Axis::Time];
    }
    run.finish_all(|drafts| {
        let files = [
            (Some(&kspace), &scan.kspace, &scan.axes, data_axes.clone()),
            (maps.as_ref(), &simulation.maps, &image_axes, usual(&image_axes, simulation.truth.shape(), None)),
            (truth.as_ref(), &simulation.truth, &image_axes, truth_axes),
        ];
        for (output, array, axes, usual) in files {
            output.map(|output| draft(drafts, output, array.view(), axes, &usual)).transpose()?;
        }
        let Some((output, points)) = points.as_ref().zip(scan.trajectory.as_ref()) else { return Ok(()) };
        // The coordinates take the place of the first axis in a .cfl, and come last elsewhere.
        let mut three = NDArray::<f32>::zeros([&[3], &points.shape()[1..5]].concat())?;
        three.view_mut().slice(0, ..2)?.assign(points.view().index_axis(0, 0)?.permute(&[4, 0, 1, 2, 3])?)?;
        let coordinates_last = [usual(&scan.axes, &points.shape()[..5], Some(Axis::Coil)), vec![Axis::X]].concat();
        draft(
            drafts,
            output,
            three.view().slice(0, ..if output.format == Format::Cfl { 3 } else { 2 })?,
            &scan.axes,
            &coordinates_last,
        )
    })?;
    if kspace.format != Format::Cfl && !kspace.is_picture() {
        note(format!("reconstruct {} with --axes {}", arguments.output.display(), AxisNames::new(&data_axes)?));
    }
    Ok(())
}

fn draft<T: Element>(
    drafts: &mut Drafts,
    output: &Output,
    array: View<T>,
    axes: &AxisNames,
    usual: &[Axis],
) -> Result<()> {
    let bart = if axes.is_cartesian() { AxisNames::bart(11) } else { AxisNames::bart_non_cartesian(11) };
    match output.format {
        Format::Cfl => output.draft(drafts, &axes.arrange(array, bart.as_slice())?),
        _ if output.is_picture() => output.draft(drafts, &array),
        _ => output.draft(drafts, &axes.arrange(array, usual)?),
    }
}

fn output(argument: &Path, name: &str) -> Result<Output> {
    let mut output = Output::new(argument)?;
    (output.default_name, output.picture) = (name.into(), Some(Picture::default().plane(0, 1)));
    Ok(output)
}

impl Arguments {
    fn phantom(&self) -> Result<Phantom> {
        let size = if let [side] = self.size[..] { vec![side; 2] } else { self.size.clone() };
        let phantom = Phantom::new(&size)?.coils(self.coils).frames(self.frames).noise(self.noise).seed(self.seed);
        let sampling = match self.sampling {
            Pattern::Radial | Pattern::GoldenAngle | Pattern::Spiral => {
                return Ok(phantom.trajectory(self.trajectory(&size)?));
            }
            _ if self.traj.is_some() || self.shots.is_some() => {
                return Err(Error::invalid("--traj and --shots are for radial, golden-angle and spiral sampling"));
            }
            _ if self.acceleration == 1.0 => Sampling::Full,
            Pattern::VariableDensity => Sampling::VariableDensity(self.acceleration),
            Pattern::Poisson => Sampling::PoissonDisc(self.acceleration),
            Pattern::Regular if self.acceleration.fract() == 0.0 => Sampling::Regular(self.acceleration as usize),
            Pattern::Regular => {
                return Err(Error::invalid(format!(
                    "regular sampling needs a whole acceleration, not {}",
                    self.acceleration
                )));
            }
        };
        Ok(phantom.sampling(sampling))
    }

    fn trajectory(&self, size: &[usize]) -> Result<Trajectory> {
        let (&[x, y], Some(_), 1.0..1e6) = (size, &self.traj, self.acceleration) else {
            return Err(Error::invalid(
                "non-Cartesian sampling needs a size in x and y, an acceleration of 1 or more, and --traj FILE",
            ));
        };
        let (side, arms) = (x.max(y), self.shots.unwrap_or(16));
        let spokes = self.shots.unwrap_or((FRAC_PI_2 * side as f64 / self.acceleration).ceil() as usize);
        if side.saturating_mul(spokes.max(side)).saturating_mul(self.frames) > 1 << 28 {
            return Err(Error::invalid("a phantom's trajectory would have over 500 million samples"));
        }
        Ok(match self.sampling {
            Pattern::Radial => Trajectory::radial([x, y], spokes, 2 * side),
            Pattern::GoldenAngle => Trajectory::golden_angle([x, y], self.frames, spokes, 2 * side),
            _ => Trajectory::spiral(
                [x, y],
                arms,
                (1.6 * (side * side) as f64 / self.acceleration / arms as f64).ceil() as usize,
                self.acceleration,
            ),
        })
    }
}
