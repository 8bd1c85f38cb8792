//! `larmor phantom`.

use std::path::{Path, PathBuf};

use larmor::io::{Drafts, Format};
use larmor::mri::{Axis, AxisNames, Phantom, Sampling, Simulation};
use larmor::picture::Picture;
use larmor::{ArrayRef, Complex32, Error, Result, View};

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
    /// Acquire one phase encode in R
    #[arg(long, default_value_t = 1.0, value_name = "R")]
    acceleration: f64,
    /// How the phase encodes are chosen when accelerated
    #[arg(long, default_value = "variable-density")]
    sampling: Pattern,
    /// The root mean square of the complex noise; the image's peak is near 1
    #[arg(long, default_value_t = 0.0, value_name = "SIGMA")]
    noise: f32,
    /// Seeds the noise and the sampling
    #[arg(long, default_value_t = 0)]
    seed: u64,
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
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let kspace = output(&arguments.output, "kspace")?;
    let [maps, truth] = [(&arguments.maps, "maps"), (&arguments.truth, "truth")]
        .map(|(path, name)| path.as_deref().map(|path| output(path, name)).transpose());
    let (maps, truth, phantom) = (maps?, truth?, arguments.phantom()?);
    let mut run = Run::new(&arguments.options)?;
    run.open_device_beside(&arguments.options.device, || Ok(()))?;
    let scan = run.stage("compute", |device| phantom.on(device).simulate())?;

    let has_length = |&axis: &Axis| {
        matches!(axis, Axis::Coil | Axis::X | Axis::Y)
            || scan.axes.position(axis).is_some_and(|at| scan.kspace.shape()[at] > 1)
    };
    let axes: Vec<Axis> = [Axis::Time, Axis::Coil, Axis::X, Axis::Y, Axis::Z].into_iter().filter(has_length).collect();
    let image_axes: Vec<Axis> = axes.iter().copied().filter(|&axis| axis != Axis::Coil).collect();
    run.finish_all(|drafts| {
        let files = [
            (Some(&kspace), &scan.kspace, &axes),
            (maps.as_ref(), &scan.maps, &axes),
            (truth.as_ref(), &scan.truth, &image_axes),
        ];
        files.into_iter().try_for_each(|(output, array, axes)| {
            output.map_or(Ok(()), |output| draft(drafts, output, array, &scan, axes))
        })
    })?;
    if kspace.format != Format::Cfl && !kspace.is_picture() {
        note(format!("reconstruct {} with --axes {}", arguments.output.display(), AxisNames::new(&axes)?));
    }
    Ok(())
}

fn draft(
    drafts: &mut Drafts,
    output: &Output,
    array: &ArrayRef<Complex32>,
    scan: &Simulation,
    usual_axes: &[Axis],
) -> Result<()> {
    match output.format {
        Format::Cfl => output.draft(drafts, &arranged(array, &scan.axes, AxisNames::bart(11).as_slice())?),
        _ if output.is_picture() => output.draft(drafts, array),
        _ => output.draft(drafts, &arranged(array, &scan.axes, usual_axes)?),
    }
}

fn output(argument: &Path, name: &str) -> Result<Output> {
    let mut output = Output::new(argument)?;
    (output.default_name, output.picture) = (name.into(), Some(Picture::default().plane(0, 1)));
    Ok(output)
}

/// `array`, whose axes are `own`, with the axes `wanted`. Those that only one side has are of length 1.
fn arranged<'a>(array: &'a ArrayRef<Complex32>, own: &AxisNames, wanted: &[Axis]) -> Result<View<'a, Complex32>> {
    let mut sequence: Vec<usize> = (0..array.rank()).collect();
    sequence.sort_by_key(|&axis| wanted.iter().position(|&name| name == own.as_slice()[axis]));
    let shape: Vec<usize> =
        wanted.iter().map(|&name| own.position(name).map_or(1, |axis| array.shape()[axis])).collect();
    array.view().permute(&sequence)?.reshape(shape)
}

impl Arguments {
    fn phantom(&self) -> Result<Phantom> {
        let sampling = match self.sampling {
            _ if self.acceleration == 1.0 => Sampling::Full,
            Pattern::VariableDensity => Sampling::VariableDensity(self.acceleration),
            Pattern::Regular if self.acceleration.fract() == 0.0 => Sampling::Regular(self.acceleration as usize),
            Pattern::Regular => {
                return Err(Error::invalid(format!(
                    "regular sampling needs a whole acceleration, not {}",
                    self.acceleration
                )));
            }
        };
        let size = if let [side] = self.size[..] { vec![side; 2] } else { self.size.clone() };
        Ok(Phantom::new(&size)?
            .coils(self.coils)
            .frames(self.frames)
            .sampling(sampling)
            .noise(self.noise)
            .seed(self.seed))
    }
}
