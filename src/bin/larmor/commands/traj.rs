//! `larmor traj`, which writes one of the usual non-Cartesian trajectories.

use std::path::PathBuf;

use larmor::device::Selector;
use larmor::io::{Drafts, Format};
use larmor::job::Output;
use larmor::mri::{Axis, AxisNames};
use larmor::ops::{TrajectoryDesign, Units};
use larmor::{Error, NDArray, Order, Result};

use crate::memory::{UNCOUNTED_BYTES, check_fits};
use crate::messages::note;
use crate::options::computing::ComputingOptions;
use crate::options::{array_path, values};
use crate::run::Run;

const USUAL_SIDE: usize = 256;
/// BART's axes up to that of time.
const BART_AXES: usize = 11;
/// The axes of a series outside a `.cfl`. The coordinates stand where the data have x.
const SERIES_AXES: [Axis; 5] = [Axis::X, Axis::Sample, Axis::Shot, Axis::Coil, Axis::Time];
/// A sample's three coordinates are held in double and in single precision.
const BYTES_PER_SAMPLE: u64 = 3 * (8 + 4);

#[derive(clap::Args)]
pub struct Arguments {
    /// The trajectory, as 3,samples,shots. Frames are on BART's axis 10 in a .cfl, and otherwise on axis 4
    output: PathBuf,
    /// What the shots are [default: radial, or golden-angle with --tiny]
    #[arg(long)]
    sampling: Option<Shots>,
    /// The image's matrix; one number gives a square [default: that of a spoke's samples and oversampling, or 256]
    #[arg(long, value_delimiter = ',', value_name = "X[,Y]", value_parser = values::count)]
    size: Vec<usize>,
    /// The spokes or interleaves in each frame and partition [default: enough spokes for --acceleration, or 16 interleaves]
    #[arg(long, value_name = "N", value_parser = values::count)]
    shots: Option<usize>,
    /// The samples of a shot [default: by --oversampling]
    #[arg(long, value_name = "N", value_parser = values::count)]
    samples: Option<usize>,
    /// A shot's samples in each cycle per field of view [default: 2, or 1 with --bart]
    #[arg(long, value_name = "F")]
    oversampling: Option<f64>,
    /// Frames, each with its shots turned further
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = values::count)]
    frames: usize,
    /// Stack the shots at N positions along z, one whole partition after another: a stack of stars or of spirals
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = values::count)]
    partitions: usize,
    /// Sample R times less than Nyquist asks for [default: 1]
    #[arg(long, value_name = "R")]
    acceleration: Option<f64>,
    /// Give a spiral a variable density, with this acceleration at the edge
    #[arg(long, value_name = "R")]
    edge_acceleration: Option<f64>,
    /// Turn by the Nth tiny golden angle: 1 is 111.25 degrees, and 7 is 23.63
    #[arg(long, value_name = "N", value_parser = values::count)]
    tiny: Option<usize>,
    /// What the spokes' angles go round [default: half for radial, and full for golden-angle]
    #[arg(long)]
    circle: Option<Circle>,
    /// Give the numbers of `bart traj -r`: samples symmetric about the centre, and the first spoke along y
    #[arg(long)]
    bart: bool,
    /// fov (cycles per field of view), cycles or radians (per pixel), or nyquist (from -1 to 1)
    #[arg(long, visible_alias = "units", value_name = "UNITS", default_value = "fov")]
    traj_units: Units,
    /// Write it for data with these axes, such as time,coil,shot,sample: without their coil, and with the coordinates last
    #[arg(long, value_name = "NAMES")]
    axes: Option<AxisNames>,
    #[command(flatten)]
    computing: ComputingOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Shots {
    Radial,
    GoldenAngle,
    Spiral,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Circle {
    Half,
    Full,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut output = Output::new(array_path::parse(&arguments.output))?;
    output.default_name = "traj".into();
    if output.is_picture() {
        return Err(Error::invalid(format!("{}: a picture cannot hold a trajectory", arguments.output.display())));
    }
    let axes = arguments.file_axes(output.format())?;
    let size = arguments.size()?;
    let design = arguments.design(size);

    let mut run = Run::with_selector(&arguments.computing, Selector::Cpu);
    let shape = design.shape()?;
    let needed = (BYTES_PER_SAMPLE * shape.iter().product::<usize>() as u64).saturating_sub(UNCOUNTED_BYTES);
    check_fits(
        &format!("a trajectory of {shape:?} frames, shots and samples needs"),
        needed,
        run.runner.memory_limit(),
    )?;
    let points = run.runner.stage("compute", || design.build()?.points())?;
    let advice = arguments.advice(&points, size);

    let mut drafts = Drafts::default();
    run.runner.stage("write", || {
        let points = if arguments.axes.is_some() { points } else { with_three_coordinates(points)? };
        let own_axes = AxisNames::new(&[Axis::Time, Axis::Shot, Axis::Sample, Axis::X])?;
        output.draft(&mut drafts, &own_axes.arrange(points.view(), &axes)?)
    })?;
    run.publish(drafts)?;

    if let Some(options) = advice {
        note(format!("the trajectory does not tell its image's size, so reconstruct with {options}"));
    }
    if arguments.axes.is_none() && output.format() != Format::Cfl {
        note("the trajectory is for data whose samples come before their shots; for others, give their --axes");
    }
    Ok(())
}

/// `points`, which are frames × shots × samples × coordinates, with a third coordinate of 0 if they have only two.
fn with_three_coordinates(points: NDArray<f32>) -> Result<NDArray<f32>> {
    let shape = points.shape();
    let mut padded = NDArray::zeros(([shape[0], shape[1], shape[2], 3].as_slice(), Order::RowMajor))?;
    padded.view_mut().slice(3, ..shape[3])?.assign(&points)?;
    Ok(padded)
}

impl Arguments {
    fn shots(&self) -> Shots {
        self.sampling.unwrap_or(if self.tiny.is_some() { Shots::GoldenAngle } else { Shots::Radial })
    }

    /// The image's size in x and y.
    fn size(&self) -> Result<[usize; 2]> {
        match (&self.size[..], self.samples) {
            ([], Some(samples)) if self.shots() != Shots::Spiral => {
                let oversampling = self.oversampling.unwrap_or(if self.bart { 1.0 } else { 2.0 });
                let side = samples as f64 / oversampling;
                if side.round() >= 1.0 && (side - side.round()).abs() < 1e-6 {
                    return Ok([side.round() as usize; 2]);
                }
                Err(Error::invalid(format!(
                    "{samples} samples at an oversampling of {oversampling} make no whole size; give --size and --samples"
                )))
            }
            ([], _) => Ok([USUAL_SIDE; 2]),
            (&[side], _) => Ok([side; 2]),
            (&[x, y], _) => Ok([x, y]),
            _ => Err(Error::invalid("--size takes x and y, and --partitions gives the length along z")),
        }
    }

    /// The design that the arguments describe for an image of `size`. It has an axis of frames even for one.
    fn design(&self, size: [usize; 2]) -> TrajectoryDesign {
        let mut design = match self.shots() {
            Shots::Radial => TrajectoryDesign::radial(size),
            Shots::GoldenAngle => TrajectoryDesign::golden_angle(size),
            Shots::Spiral => TrajectoryDesign::spiral(size),
        };
        design = design.frames(self.frames).partitions(self.partitions).units(self.traj_units);
        if let Some(shots) = self.shots {
            design = design.shots(shots);
        }
        if let Some(samples) = self.samples {
            design = design.samples(samples);
        }
        let has_set_size = self.size.is_empty() && self.samples.is_some() && self.shots() != Shots::Spiral;
        if let Some(oversampling) = self.oversampling
            && !has_set_size
        {
            design = design.oversampling(oversampling);
        }
        if let Some(acceleration) = self.acceleration {
            design = design.acceleration(acceleration);
        }
        if let Some(acceleration) = self.edge_acceleration {
            design = design.edge_acceleration(acceleration);
        }
        if let Some(number) = self.tiny {
            design = design.tiny_golden_angle(number);
        }
        if let Some(circle) = self.circle {
            design = design.full_circle(circle == Circle::Full);
        }
        if self.bart {
            design = design.bart_conventions();
        }
        design
    }

    /// The axes that the trajectory has in a file of `format`, where x stands for its coordinates.
    fn file_axes(&self, format: Format) -> Result<Vec<Axis>> {
        let Some(given) = &self.axes else {
            return Ok(match format {
                Format::Cfl => AxisNames::bart_non_cartesian(BART_AXES).as_slice().to_vec(),
                _ if self.frames > 1 => SERIES_AXES.to_vec(),
                _ => vec![Axis::X, Axis::Sample, Axis::Shot],
            });
        };
        let has = |axis| given.position(axis).is_some();
        if format == Format::Cfl {
            return Err(Error::invalid("a .cfl has BART's axes, so --axes is for the other formats"));
        }
        if !has(Axis::Sample) || !has(Axis::Shot) || (self.frames > 1 && !has(Axis::Time)) {
            return Err(Error::invalid(format!("--axes {given} needs 'sample', 'shot', and for a series 'time'")));
        }

        let mut axes = Vec::new();
        for &axis in given.as_slice() {
            match axis {
                Axis::Coil => {}
                Axis::X => axes.push(Axis::Other),
                _ => axes.push(axis),
            }
        }
        axes.push(Axis::X);
        Ok(axes)
    }

    /// The options that `recon` needs in order to make an image of `size` from `points`, if it needs any.
    fn advice(&self, points: &NDArray<f32>, size: [usize; 2]) -> Option<String> {
        let mut size = size.to_vec();
        if self.partitions > 1 {
            size.push(self.partitions);
        }
        if self.traj_units.image_size(points).is_ok_and(|told| told == size) {
            return None;
        }

        let lengths: Vec<String> = size.iter().map(usize::to_string).collect();
        let mut options = format!("--size {}", lengths.join(","));
        if self.traj_units != Units::FieldOfView {
            options += &format!(" --traj-units {}", self.traj_units);
        }
        Some(options)
    }
}
