//! `larmor show`, which draws an array as a picture.

use std::path::PathBuf;
use std::time::Duration;

use larmor::io::{Drafts, Format};
use larmor::job::Output;
use larmor::picture::{Part, Picture};
use larmor::{Complex32, Complex64, DType, Error, Result};

use crate::options::{array_path, values};

#[derive(clap::Args)]
pub struct Arguments {
    /// The array, as FILE or FILE:NAME
    input: PathBuf,
    /// The picture. Further axes become a montage in a .png, and frames in a .gif
    output: PathBuf,
    /// magnitude, phase, real, imag or log
    #[arg(long, default_value = "magnitude")]
    part: Part,
    /// The percentile of the values that is white
    #[arg(long, default_value_t = 99.5, value_parser = values::percentile)]
    percentile: f64,
    /// The axes that run down and across, counted from 0 [default: the two longest]
    #[arg(long, value_name = "DOWN,ACROSS", value_parser = values::plane)]
    plane: Option<[usize; 2]>,
    /// The axis that a .gif runs through; the rest become a montage [default: the slowest in the file]
    #[arg(long, value_name = "AXIS")]
    frame_axis: Option<usize>,
    /// A .gif's frames per second
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=50))]
    fps: u32,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let input = array_path::open(&arguments.input)?;
    if !matches!(Format::for_output(&arguments.output), Ok(Format::Png | Format::Gif)) {
        return Err(Error::invalid(format!("{}: a picture must be a .png or a .gif", arguments.output.display())));
    }
    let mut output = Output::new(array_path::parse(&arguments.output))?;
    let mut picture = Picture::default().part(arguments.part).percentile(arguments.percentile);
    if let Some([down, across]) = arguments.plane {
        picture = picture.plane(down, across);
    }
    if let Some(axis) = arguments.frame_axis {
        picture = picture.frame_axis(axis);
    }
    output.picture = Some(picture);
    output.options = output.options.frame_time(Duration::from_secs(1) / arguments.fps);

    let mut drafts = Drafts::default();
    match input.dtype() {
        dtype if dtype.widens_to(DType::F32) => output.draft(&mut drafts, &input.read::<f32>()?)?,
        DType::C32 => output.draft(&mut drafts, &input.read::<Complex32>()?)?,
        _ => output.draft(&mut drafts, &input.read_cast::<Complex64>()?)?,
    }
    drafts.publish()
}
