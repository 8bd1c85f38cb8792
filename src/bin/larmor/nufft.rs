//! `larmor nufft`.

use std::path::PathBuf;

use larmor::layout::{Blocks, broadcast_shapes};
use larmor::ops::{Accuracy, Nufft, Trajectory, Units};
use larmor::{Complex32, Error, NDArray, Order, Result, View};

use crate::output::Output;
use crate::run::{Options, Run};
use crate::{arrays, input};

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
    /// fov (cycles per field of view), cycles or radians (per pixel)
    #[arg(long, value_name = "UNITS", default_value = "fov")]
    traj_units: Units,
    /// From data to images, without density compensation
    #[arg(long)]
    adjoint: bool,
    /// The size of those [default: what the trajectory reaches]
    #[arg(long, value_name = "X,Y[,Z]", value_delimiter = ',', value_parser = crate::values::count, requires = "adjoint")]
    size: Option<Vec<usize>>,
    /// The relative error, from 0.1 to 1e-6
    #[arg(long, default_value_t = 1e-4)]
    tolerance: f64,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut run = Run::new(&arguments.options)?;
    let (input, points, output) =
        (input::open(&arguments.input)?, input::open(&arguments.traj)?, Output::new(&arguments.output)?);
    let rank = ENCODED.max(input.shape().len()).max(points.shape().len());
    let (input, points) = (input::with_rank(input, rank)?, input::with_rank(points, rank)?);
    let (given, samples) = (input.shape(), [1, points.shape()[1], points.shape()[2]]);
    let batch = broadcast_shapes(&given[ENCODED..], &points.shape()[ENCODED..]).ok();
    let Some(batch) =
        batch.filter(|_| (1..=3).contains(&points.shape()[0]) && (!arguments.adjoint || given[..ENCODED] == samples))
    else {
        return Err(Error::invalid(format!(
            "a trajectory of shape {:?} does not fit an input of shape {given:?}: it is 3 x samples x shots, and data are 1 x samples x shots",
            points.shape()
        )));
    };
    // The coordinates that are left out are 0. The frames come first from here on, and the coordinates last.
    let mut all_points = NDArray::<f32>::zeros([&[3], &points.shape()[1..]].concat())?;
    all_points.view_mut().slice(0, ..points.shape()[0])?.assign(points.read_cast::<Complex32>()?.real())?;
    let all_points = all_points.permute(&(ENCODED..rank).chain([1, 2, 0]).collect::<Vec<_>>())?;
    let mut size = if arguments.adjoint {
        arrays::image_size(&all_points, arguments.traj_units, arguments.size.clone())?
    } else {
        given[..ENCODED].to_vec()
    };
    size.resize(size.len().max(ENCODED), 1);
    let shape = [if arguments.adjoint { &size[..] } else { &samples }, &batch].concat();

    let operand_shape = [&given[..ENCODED], &batch].concat();
    let result = run.or_on_cpu(|run| {
        let operand =
            run.open_device_beside(&arguments.options.device, || input.read_cast::<Complex32>())?.on(&run.device);
        let mut result = NDArray::zeros((&shape, Order::ColumnMajor))?.on(&run.device);
        run.stage("compute", |_| {
            if !operand.norm().item()?.is_finite() {
                return Err(Error::invalid("the input holds NaN, infinity, or values beyond single precision"));
            }
            transform(arguments, &all_points, &size, operand.view().broadcast(&operand_shape)?, &mut result)
        })?;
        Ok(result)
    })?;
    run.finish_all(|drafts| output.draft(drafts, &result))
}

/// `points` have the frames' axes first, and the other arrays have them last.
fn transform(
    arguments: &Arguments,
    points: &NDArray<f32>,
    size: &[usize],
    operand: View<Complex32>,
    result: &mut NDArray<Complex32>,
) -> Result<()> {
    let frames = &points.shape()[..result.rank() - ENCODED];
    let frames_first: Vec<usize> = (ENCODED..result.rank()).chain(0..ENCODED).collect();
    let accuracy = Accuracy::default().tolerance(arguments.tolerance);
    for frame in Blocks::new(frames, &vec![1; frames.len()], 0)? {
        let mut own_points = points.view();
        for &index in &frame.start {
            own_points = own_points.index_axis(0, index)?;
        }
        let trajectory = Trajectory::new(&own_points.insert_axis(0)?, arguments.traj_units)?;
        let nufft = Nufft::with_accuracy(&trajectory, size, accuracy)?;

        let mut from = operand.clone().permute(&frames_first)?;
        let mut to = result.view_mut().permute(&frames_first)?;
        for axis in (0..frames.len()).filter(|&axis| frames[axis] > 1) {
            from = from.slice(axis, frame.range(axis))?;
            to = to.slice(axis, frame.range(axis))?;
        }
        if arguments.adjoint { nufft.adjoint_into(&from, &mut to) } else { nufft.forward_into(&from, &mut to) }?;
    }
    Ok(())
}
