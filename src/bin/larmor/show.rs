//! `larmor show`.

use std::path::PathBuf;

use larmor::io::{Drafts, Format};
use larmor::picture::{Part, Picture};
use larmor::{Complex32, Complex64, DType, Error, Result};

use crate::input::Input;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The array, as FILE or FILE:NAME
    input: PathBuf,
    /// The picture: .png. Further axes become a montage
    output: PathBuf,
    /// magnitude, phase, real, imag or log
    #[arg(long, default_value = "magnitude")]
    part: Part,
    /// The percentile of the values that is white
    #[arg(long, default_value_t = 99.5, value_parser = crate::values::percentile)]
    percentile: f64,
    /// The axes that run down and across, counted from 0 [default: the two longest]
    #[arg(long, value_name = "DOWN,ACROSS", value_parser = crate::values::plane)]
    plane: Option<[usize; 2]>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let input = Input::open(&arguments.input)?;
    if Format::for_output(&arguments.output).ok() != Some(Format::Png) {
        return Err(Error::invalid(format!("{}: a picture must be a .png", arguments.output.display())));
    }
    let output = Output::new(&arguments.output)?;
    let mut picture = Picture::default().part(arguments.part).percentile(arguments.percentile);
    if let Some([down, across]) = arguments.plane {
        picture = picture.plane(down, across);
    }
    let mut drafts = Drafts::default();
    if input.dtype.widens_to(DType::C32) {
        output.draft(&mut drafts, &input.read::<Complex32>(0)?, &picture)?;
    } else {
        output.draft(&mut drafts, &input.read::<Complex64>(0)?, &picture)?;
    }
    drafts.publish()
}
