//! `larmor maps`.

use std::path::PathBuf;

use larmor::mri::{Axis, Espirit};
use larmor::stream::Pipeline;
use larmor::{Complex32, Result};

use crate::arrays::{Arrays, Description};
use crate::output::Output;
use crate::run::{Options, Run};
use crate::{input, job};

#[derive(clap::Args)]
pub struct Arguments {
    /// A scanner's file, or k-space with a fully sampled centre, as FILE or FILE:NAME
    input: PathBuf,
    /// The maps, with the input's axes and one frame
    output: PathBuf,
    /// The sets of maps, along the map axis or else a new last one
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = crate::values::count)]
    sets: usize,
    /// The longest side of the calibration region [default: 24, or 20 for a volume]
    #[arg(long, value_name = "N", value_parser = crate::values::count)]
    calibration: Option<usize>,
    /// The eigenvalue below which a map is 0
    #[arg(long, default_value_t = 0.8)]
    crop: f32,
    #[command(flatten)]
    description: Description,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let espirit = arguments
        .calibration
        .into_iter()
        .fold(Espirit::default().sets(arguments.sets).crop(arguments.crop), Espirit::calibration_size);
    let arrays = Arrays::open(input::open(&arguments.input)?, &arguments.description, None, arguments.sets)?;
    let mut output = Output::new(&arguments.output)?;
    let mut one_frame = arrays.image_shape.clone();
    arrays.image_axes.position(Axis::Time).into_iter().for_each(|axis| one_frame[axis] = 1);
    (output.default_name, output.picture) =
        ("maps".into(), Some(job::picture(arrays.image_axes.as_slice(), &one_frame)));

    let (apart, shape) = (arrays.axes.independent(), arrays.kspace.shape());
    let whole: Vec<usize> = (0..shape.len()).filter(|axis| !apart.contains(axis)).collect();
    let result_axes: Vec<_> =
        arrays.origins().into_iter().map(|origin| origin.filter(|axis| apart.contains(axis))).collect();
    let result = (arguments.sets * one_frame.iter().product::<usize>()) as f64 / shape.iter().product::<usize>() as f64;
    let pipeline = Pipeline::new(&arrays.kspace)
        .whole_axes(&whole)
        .result_axes(&result_axes)
        .footprint(1.0 + 2.0 * result, result);
    let mut run = Run::new(&arguments.options)?;
    let data = run.load::<Complex32>(&arguments.options.device, &arrays.kspace, pipeline)?;
    let writer =
        data.write(&mut run, &output, &mut |block, kspace| espirit.maps(&arrays.acquisition(block, kspace, false)?))?;
    run.finish(writer)
}
