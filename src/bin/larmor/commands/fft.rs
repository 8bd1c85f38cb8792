//! `larmor fft`, which computes the Fourier transform of a file's array.

use std::path::PathBuf;

use larmor::device::{self, Selector};
use larmor::io::{Format, Variable};
use larmor::job::{Output, is_same_file};
use larmor::ops::{Fft, Norm};
use larmor::stream::Pipeline;
use larmor::{Complex, DType, Device, Error, Float, NDArray, Result};

use crate::messages::note;
use crate::options::computing::ComputingOptions;
use crate::options::{array_path, values};
use crate::own_name::own_name;
use crate::run::Run;
use crate::shapes::with_rank;

/// A `.cfl` has this many axes, of which the trailing ones of length 1 are dropped on loading.
const BART_AXES: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// The array, as FILE or FILE:NAME
    input: PathBuf,
    /// Its transform, in the format that the extension names
    output: PathBuf,
    /// The axes to transform, counted from 0
    #[arg(long, value_name = "0,1", value_parser = values::axes, allow_hyphen_values = true)]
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
    computing: ComputingOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scaling {
    Backward,
    Ortho,
    Forward,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut input = array_path::open(&arguments.input)?;
    if input.file().format() == Format::Cfl
        && let Some(last) = arguments.axes.iter().filter(|&&axis| axis < BART_AXES).max()
    {
        input = with_rank(input, last + 1)?;
    }

    // The geometry and the name are kept, so that a transform there and back ends where it started.
    let mut output = Output::new(array_path::parse(&arguments.output))?;
    if let Some(geometry) = input.geometry() {
        output.options = output.options.geometry(geometry.clone());
    }
    if is_same_file(&output.place().path, input.file().path()) {
        output.default_name = own_name(input.file(), &input.entry().name, output.format());
    }

    let computing = &arguments.computing;
    if input.dtype().widens_to(DType::C32) || arguments.single {
        return arguments.transform::<f32>(Run::new(computing), &input, &output);
    }
    check_may_use_cpu(&computing.device, input.dtype())?;
    arguments.transform::<f64>(Run::with_selector(computing, Selector::Cpu), &input, &output)
}

/// Data of `dtype` need double precision, and so the CPU. That is refused if `selector` asks for a GPU, and said if it would pick one.
fn check_may_use_cpu(selector: &Selector, dtype: DType) -> Result<()> {
    if *selector == Selector::Cpu || selector.choose(&device::adapters())?.is_none() {
        return Ok(());
    }
    let cause = format!("the {dtype} data need double precision, which a GPU lacks");
    if *selector != Selector::Auto {
        return Err(Error::invalid(format!("{cause}; cast them with --single, or use --device cpu")));
    }
    note(format!("{cause}; using the CPU (--single would use the GPU)"));
    Ok(())
}

impl Arguments {
    /// Transforms `input` in the precision of `F`, in blocks if need be.
    fn transform<F: Float>(&self, mut run: Run, input: &Variable, output: &Output) -> Result<()> {
        let fft = self.fft();
        let order = input.entry().order;
        let workspace = move |shape: &[usize], device: &Device| fft.workspace_bytes::<F>((shape, order), device);
        let pipeline = Pipeline::new(input).whole_axes(&self.axes).footprint(1.0, 1.0).workspace(workspace);

        let mut is_finite = true;
        let writer = run.runner.save(input, &pipeline, output, |_, mut array: NDArray<Complex<F>>| {
            self.fft().apply_in_place(&mut array)?;
            let array = array.on(&Device::cpu());
            is_finite &= (1 - array.is_finite()).sum(..).item()? == 0;
            Ok(array)
        })?;
        run.finish(writer)?;
        if !is_finite {
            note(format!(
                "warning: the result holds NaN or infinity, from the input or from values too large for {}",
                F::DTYPE
            ));
        }
        Ok(())
    }

    /// The transform that the arguments ask for.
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
