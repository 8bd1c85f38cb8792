//! `larmor fft`.

use std::path::PathBuf;

use larmor::device::{self, Selector};
use larmor::io::{SaveOptions, Variable};
use larmor::layout::Block;
use larmor::ops::{Fft, Norm};
use larmor::stream::Pipeline;
use larmor::{Complex, DType, Device, Error, Float, NDArray, Result};

use crate::output::Output;
use crate::run::{Options, Run};
use crate::{convert, input, note, overwrite};

const BART_AXES: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// The array, as FILE or FILE:NAME
    input: PathBuf,
    /// Its transform, in the format that the extension names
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
    let run = Run::new(&arguments.options)?;
    let input = input::open(&arguments.input)?;
    let named_in_cfl = arguments.axes.iter().filter(|&&axis| input::is_cfl(&input) && axis < BART_AXES);
    let rank = named_in_cfl.max().map_or(0, |last| last + 1);
    let (input, mut output) = (input::with_rank(input, rank)?, Output::new(&arguments.output)?);
    // So that a transform there and back ends where it started.
    output.options = input.geometry().cloned().into_iter().fold(output.options, SaveOptions::geometry);
    if overwrite::is_same_file(&output.path, input.file().path()) {
        output.default_name = convert::own_name(&input, output.format);
    }
    let selector = &arguments.options.device;
    if input.dtype().widens_to(DType::C32) || arguments.single {
        return transform::<f32>(arguments, run, selector, &input, &output);
    }
    if *selector != Selector::Cpu && selector.choose(&device::adapters())?.is_some() {
        let cause = format!("the {} data need double precision, which a GPU lacks", input.dtype());
        if *selector != Selector::Auto {
            return Err(Error::invalid(format!("{cause}; cast them with --single, or use --device cpu")));
        }
        note(format!("{cause}; using the CPU (--single would use the GPU)"));
    }
    transform::<f64>(arguments, run, &Selector::Cpu, &input, &output)
}

fn transform<F: Float>(
    arguments: &Arguments,
    mut run: Run,
    selector: &Selector,
    input: &Variable,
    output: &Output,
) -> Result<()> {
    let fft = arguments.fft();
    let order = input.entry().order;
    let workspace = move |shape: &[usize], device: &Device| fft.workspace_bytes::<F>((shape, order), device);
    let pipeline = Pipeline::new(input).whole_axes(&arguments.axes).footprint(1.0, 1.0).workspace(workspace);
    let mut is_finite = true;
    let mut transform_block = |_: Option<&Block>, mut array: NDArray<Complex<F>>| {
        arguments.fft().apply_in_place(&mut array)?;
        let array = array.on(&Device::cpu());
        is_finite &= (1 - array.is_finite()).sum(..).item()? == 0;
        Ok(array)
    };
    let writer = run.or_on_cpu(|run| run.load(selector, input, &pipeline)?.write(run, output, &mut transform_block))?;
    run.finish(writer)?;
    if !is_finite {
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
