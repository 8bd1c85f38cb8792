//! `larmor nufft`, which computes the non-uniform FFT of a file's array, or its adjoint.

use std::path::PathBuf;

use larmor::io::Variable;
use larmor::job::Output;
use larmor::layout::{Block, Blocks, broadcast_shapes};
use larmor::ops::{Accuracy, Nufft, Trajectory, Units};
use larmor::stream::Pipeline;
use larmor::{Complex32, Device, Error, NDArray, Order, Result};

use crate::memory::{UNCOUNTED_BYTES, check_fits};
use crate::messages::note;
use crate::options::computing::ComputingOptions;
use crate::options::{array_path, values};
use crate::run::Run;
use crate::shapes::with_rank;

/// BART's first three axes are space in an image, and 1 × samples × shots in its data.
const ENCODED: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Images as x,y,z,..., or for the adjoint, data as 1,samples,shots,...
    input: PathBuf,
    /// The data, or the images
    output: PathBuf,
    /// The trajectory, as 3,samples,shots,... Its further axes give each frame its own
    #[arg(long, value_name = "FILE")]
    traj: PathBuf,
    /// fov (cycles per field of view), cycles or radians (per pixel), or nyquist (from -1 to 1) [default: fov]
    #[arg(long, value_name = "UNITS")]
    traj_units: Option<Units>,
    /// From data to images, without density compensation
    #[arg(long)]
    adjoint: bool,
    /// The size of those [default: what the trajectory reaches]
    #[arg(long, value_name = "X,Y[,Z]", value_delimiter = ',', value_parser = values::count, requires = "adjoint")]
    size: Option<Vec<usize>>,
    /// The relative error, from 0.1 to 1e-6
    #[arg(long, default_value_t = 1e-4)]
    tolerance: f64,
    #[command(flatten)]
    computing: ComputingOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut run = Run::new(&arguments.computing);
    let input = array_path::open(&arguments.input)?;
    let stored_points = array_path::open(&arguments.traj)?;
    let output = Output::new(array_path::parse(&arguments.output))?;
    let rank = ENCODED.max(input.shape().len()).max(stored_points.shape().len());
    let input = with_rank(input, rank)?;
    let stored_points = with_rank(stored_points, rank)?;
    check_shapes(input.shape(), stored_points.shape(), arguments.adjoint)?;

    let mut transform = Transform::new(arguments, &input, read_points(&stored_points, run.runner.memory_limit())?)?;
    let warning = match transform.units.check_reach(&transform.points, &transform.size) {
        // Unlike a reconstruction, a transform of only the centre of k-space has its uses.
        Err(doubt) if arguments.traj_units.is_some() => Some(format!("warning: {doubt}")),
        Err(doubt) => return Err(Error::invalid(format!("{doubt}; --traj-units fov takes it as it is"))),
        Ok(warning) => warning,
    };
    let pipeline = transform.pipeline(&input)?;
    let writer = run.runner.save(&input, &pipeline, &output, |block, operand| transform.apply(block, &operand))?;
    run.finish(writer)?;
    if let Some(warning) = warning {
        note(warning);
    }
    Ok(())
}

/// Reads a trajectory of coordinates × samples × shots × frames, if that fits in `limit`. It comes back as the axes of the
/// frames, then samples, shots and three coordinates, of which those that were left out are 0.
fn read_points(stored: &Variable, limit: u64) -> Result<NDArray<f32>> {
    let shape = stored.shape();
    // It is held as it is stored, and then once more.
    let copy_bytes = if stored.dtype().is_complex() { 8.0 } else { 4.0 };
    let elements: f64 = shape.iter().map(|&len| len as f64).product();
    let needed = ((2.0 * copy_bytes * elements) as u64).saturating_sub(UNCOUNTED_BYTES);
    check_fits(&format!("the trajectory alone, of shape {shape:?}, needs"), needed, limit)?;

    let mut points = NDArray::<f32>::zeros([&[3], &shape[1..]].concat())?;
    let mut given = points.view_mut().slice(0, ..shape[0])?;
    if stored.dtype().is_complex() {
        given.assign(stored.read_cast::<Complex32>()?.real())?;
    } else {
        given.assign(&stored.read_cast::<f32>()?)?;
    }
    let frames_first: Vec<usize> = (ENCODED..shape.len()).chain([1, 2, 0]).collect();
    points.permute(&frames_first)
}

/// Refuses an `input` and a trajectory of `points` whose shapes do not fit each other.
fn check_shapes(input: &[usize], points: &[usize], is_adjoint: bool) -> Result<()> {
    let has_samples = !is_adjoint || input[..ENCODED] == [1, points[1], points[2]];
    if (1..=3).contains(&points[0]) && has_samples && broadcast_shapes(&input[ENCODED..], &points[ENCODED..]).is_ok() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a trajectory of shape {points:?} does not fit an input of shape {input:?}: it is 3 x samples x shots, and data are 1 x samples x shots"
    )))
}

/// The NUFFT or its adjoint, with a trajectory for each frame or one for all.
struct Transform {
    input_shape: Vec<usize>,
    input_order: Order,
    /// The axes of the frames, then samples, shots and three coordinates.
    points: NDArray<f32>,
    units: Units,
    size: Vec<usize>,
    accuracy: Accuracy,
    is_adjoint: bool,
    /// The last plan that was used, which the next block's coils may use too.
    plan: Option<Plan>,
}

/// A NUFFT, with the frame whose trajectory it has and the shape that its grids were made for.
struct Plan {
    frame: Vec<usize>,
    operand_shape: Vec<usize>,
    nufft: Nufft,
}

impl Transform {
    fn new(arguments: &Arguments, input: &Variable, points: NDArray<f32>) -> Result<Self> {
        let units = arguments.traj_units.unwrap_or_default();
        let mut size = match &arguments.size {
            Some(size) => size.clone(),
            None if arguments.adjoint => units.image_size(&points)?,
            None => input.shape()[..ENCODED].to_vec(),
        };
        if size.len() > ENCODED {
            return Err(Error::invalid(format!("the size {size:?} has more than three axes")));
        }
        size.resize(ENCODED, 1);
        let accuracy = Accuracy::default().tolerance(arguments.tolerance);
        Ok(Self {
            input_shape: input.shape().to_vec(),
            input_order: input.entry().order,
            points,
            units,
            size,
            accuracy,
            is_adjoint: arguments.adjoint,
            plan: None,
        })
    }

    /// The lengths of the trajectory's axes after its samples and shots.
    fn frames(&self) -> &[usize] {
        &self.points.shape()[..self.points.rank() - 3]
    }

    /// The first three lengths of the data: 1, samples and shots.
    fn samples(&self) -> [usize; ENCODED] {
        let shape = &self.points.shape()[self.frames().len()..];
        [1, shape[0], shape[1]]
    }

    /// The shape of the result for an `operand` that is the input or a block of it.
    fn result_shape(&self, operand: &[usize]) -> Vec<usize> {
        let mut shape = if self.is_adjoint { self.size.clone() } else { self.samples().to_vec() };
        for (axis, &frames) in (ENCODED..).zip(self.frames()) {
            // One image may serve for the trajectories of all frames.
            shape.push(if self.input_shape[axis] == 1 { frames } else { operand[axis] });
        }
        shape
    }

    /// The pipeline for `input`, whose blocks run over the coils, the frames and the like.
    fn pipeline(&self, input: &Variable) -> Result<Pipeline> {
        let shape = input.shape();
        let is_whole = |axis: usize| axis < ENCODED || shape[axis] == 1;
        let whole: Vec<usize> = (0..shape.len()).filter(|&axis| is_whole(axis)).collect();
        let result_axes: Vec<_> = (0..shape.len()).map(|axis| (!is_whole(axis)).then_some(axis)).collect();
        let elements = |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>();
        let result = elements(&self.result_shape(shape)) / elements(shape);

        let samples = self.samples().iter().product();
        let size = self.size.clone();
        let accuracy = self.accuracy;
        // What no NUFFT can do is refused here, before the input is read.
        Nufft::workspace_bytes(&size, samples, 1, accuracy, &Device::cpu())?;
        let frames = self.frames().to_vec();
        let held = (self.points.len() * size_of::<f32>()) as u64;
        let workspace = move |block: &[usize], device: &Device| {
            let sharing_a_trajectory = block[ENCODED..].iter().zip(&frames).filter(|(_, frames)| **frames == 1);
            let batch = sharing_a_trajectory.map(|(&len, _)| len).max().unwrap_or(1);
            held + Nufft::workspace_bytes(&size, samples, batch, accuracy, device).expect("it has been checked")
        };
        Ok(Pipeline::new(input)
            .whole_axes(&whole)
            .result_axes(&result_axes)
            .footprint(1.0 + result, result)
            .workspace(workspace))
    }

    /// Transforms `operand`, which is `block` of the input or else all of it.
    fn apply(&mut self, block: Option<&Block>, operand: &NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        if !operand.norm().item()?.is_finite() {
            return Err(Error::invalid("the input holds NaN, infinity, or values beyond single precision"));
        }
        let shape = self.result_shape(operand.shape());
        let device = operand.device().unwrap_or_else(Device::cpu);
        // A pipeline writes in its input's order, and would copy a result that had the other.
        let order = if block.is_some() { self.input_order } else { Order::ColumnMajor };
        let mut result = NDArray::zeros((&shape, order))?.on(&device);
        let operand = operand.view().broadcast(&[&operand.shape()[..ENCODED], &shape[ENCODED..]].concat())?;

        let frames_first: Vec<usize> = (ENCODED..shape.len()).chain(0..ENCODED).collect();
        let own_trajectories: Vec<usize> = (0..self.frames().len()).filter(|&axis| self.frames()[axis] > 1).collect();
        let mut extent = shape[ENCODED..].to_vec();
        for &axis in &own_trajectories {
            extent[axis] = 1;
        }
        for part in Blocks::new(&shape[ENCODED..], &extent, 0)? {
            let mut from = operand.clone().permute(&frames_first)?;
            let mut to = result.view_mut().permute(&frames_first)?;
            let mut frame = vec![0; extent.len()];
            for &axis in &own_trajectories {
                from = from.slice(axis, part.range(axis))?;
                to = to.slice(axis, part.range(axis))?;
                frame[axis] = part.start[axis] + block.map_or(0, |block| block.start[ENCODED + axis]);
            }
            let nufft = self.nufft(frame, from.shape())?;
            if self.is_adjoint {
                nufft.adjoint_into(&from, &mut to)?;
            } else {
                nufft.forward_into(&from, &mut to)?;
            }
        }
        Ok(result)
    }

    /// The NUFFT for the trajectory of `frame`, which is planned unless it was the last one.
    fn nufft(&mut self, frame: Vec<usize>, operand_shape: &[usize]) -> Result<Nufft> {
        // Any other goes first, so that two are never in memory.
        self.plan.take_if(|plan| plan.frame != frame || plan.operand_shape != operand_shape);
        if let Some(plan) = &self.plan {
            return Ok(plan.nufft.clone());
        }
        let mut points = self.points.view();
        for &index in &frame {
            points = points.index_axis(0, index)?;
        }
        let trajectory = Trajectory::new(&points.insert_axis(0)?, self.units)?;
        let nufft = Nufft::with_accuracy(&trajectory, &self.size, self.accuracy)?;
        self.plan = Some(Plan { frame, operand_shape: operand_shape.to_vec(), nufft: nufft.clone() });
        Ok(nufft)
    }
}
