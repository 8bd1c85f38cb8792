//! `larmor fft`.

use std::path::PathBuf;

use larmor::device::Selector;
use larmor::ops::{Fft, Norm};
use larmor::picture::Picture;
use larmor::{Complex, DType, Device, Error, Float, Result};

use crate::input::Input;
use crate::note;
use crate::output::Output;
use crate::run::{Options, Run};

const BART_AXES: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// The array, as FILE or FILE:NAME
    input: PathBuf,
    /// Its transform: .npy, .cfl or .png
    output: PathBuf,
    /// The axes to transform, counted from 0
    #[arg(long, value_name = "0,1", value_parser = crate::values::axes, allow_hyphen_values = true)]
    axes: std::vec::Vec<usize>,
    /// The inverse transform
    #[arg(long)]
    inverse: bool,
    /// Put the origin at index N/2 on both sides
    #[arg(long)]
    centered: bool,
    /// Which direction is scaled [default: backward, or ortho if centered]
    #[arg(long)]
    norm: Option<Scaling>,
    /// Round double-precision data to single, which a GPU needs
    #[arg(long)]
    single: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scaling {
    Backward,
    Ortho,
    Forward,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let input = Input::open(&arguments.input)?;
    let output = Output::new(&arguments.output)?;
    let needs_double = !input.dtype.widens_to(DType::C32) && !arguments.single;
    if needs_double {
        transform::<f64>(arguments, &input, &output)
    } else {
        transform::<f32>(arguments, &input, &output)
    }
}

fn transform<F: Float>(arguments: &Arguments, input: &Input, output: &Output) -> Result<()> {
    let mut run = Run::new(&arguments.options)?;
    let named_in_cfl = arguments.axes.iter().filter(|&&axis| input.is_cfl() && axis < BART_AXES);
    let rank = named_in_cfl.max().map_or(0, |last| last + 1);
    let array = run.open_device_beside(|| input.read::<Complex<F>>(rank))?;
    if F::DTYPE == DType::F64 && run.device.adapter().is_some() {
        let cause = format!("the {} data need double precision, which a GPU lacks", input.dtype);
        if arguments.options.device != Selector::Auto {
            return Err(Error::invalid(format!("{cause}; cast them with --single, or use --device cpu")));
        }
        note(format!("{cause}; using the CPU (--single would use the GPU)"));
        run.device = Device::cpu();
    }
    let mut array = array.on(&run.device);
    run.stage("upload", |_| array.upload())?;
    run.stage("compute", |_| arguments.fft().apply_in_place(&mut array))?;
    run.stage("download", |_| array.host().map(drop))?;
    let array = array.on(&Device::cpu());
    run.finish(|drafts| output.draft(drafts, &array, &Picture::default()))?;
    if (1 - array.is_finite()).sum(..).item()? > 0 {
        note(format!(
            "warning: the result holds NaN or infinity, from the input or from values too large for {}",
            F::DTYPE
        ));
    }
    Ok(())
}

impl Arguments {
    fn fft(&self) -> Fft {
        let plain = if self.inverse { Fft::inverse(&self.axes) } else { Fft::forward(&self.axes) };
        let fft = if self.centered { plain.centered() } else { plain };
        match self.norm {
            None => fft,
            Some(Scaling::Backward) => fft.norm(Norm::Backward),
            Some(Scaling::Ortho) => fft.norm(Norm::Ortho),
            Some(Scaling::Forward) => fft.norm(Norm::Forward),
        }
    }
}
