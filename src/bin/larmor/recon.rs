//! `larmor recon`.

use std::path::{Path, PathBuf};

use larmor::io::{File, Format, Variable, Writer};
use larmor::layout::Block;
use larmor::mri::{self, Axis, AxisNames};
use larmor::picture::Picture;
use larmor::stream::Pipeline;
use larmor::{Complex32, Device, Error, Inexact, NDArray, Result};

use crate::data::Data;
use crate::output::Output;
use crate::run::{Options, Run};
use crate::{input, note};

/// A scanner's integers are now and then exactly 0 by chance.
const FULLY_SAMPLED: f64 = 0.95;

#[derive(clap::Args)]
pub struct Arguments {
    /// Cartesian k-space with its centre in the middle, as FILE or FILE:NAME
    input: PathBuf,
    /// The image, in the format that the extension names
    output: PathBuf,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, clap::Args)]
pub struct Settings {
    /// [default for fully sampled data: combine with maps, else rss]
    #[arg(long)]
    method: Option<Method>,
    /// What each axis of the input is: x y z coil map time slice echo rep set, or _ for any other
    /// [default: BART's for a .cfl, and x,y for two axes]
    #[arg(long, value_name = "coil,y,x")]
    axes: Option<AxisNames>,
    /// Coil maps with the input's axes, as FILE or FILE:NAME
    #[arg(long, value_name = "FILE", required_if_eq("method", "combine"))]
    maps: Option<PathBuf>,
}

impl Settings {
    pub fn shared_files(&self) -> impl Iterator<Item = &Path> {
        self.maps.as_deref().into_iter()
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    /// Inverse FFT, and root sum of squares over the coils
    Rss,
    /// Inverse FFT, and sum over the coils of conjugate map times image
    Combine,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (file, name) = input::open_file(&arguments.input)?;
    let mut job = Job::new(&arguments.settings, file, name.as_deref(), Output::new(&arguments.output)?)?;
    let (mut run, mut notes) = (Run::new(&arguments.options)?, Vec::new());
    job.data = Some(run.load(&arguments.options.device, &job.kspace, job.pipeline())?);
    let writer = job.run(&mut run, &mut |message| notes.push(message))?;
    run.finish(writer)?;
    notes.into_iter().for_each(note);
    Ok(())
}

pub struct Job {
    settings: Settings,
    kspace: Variable,
    maps: Option<Variable>,
    axes: AxisNames,
    output: Output,
    data: Option<Data<Complex32>>,
    doubt: Option<String>,
}

impl Job {
    pub fn new(settings: &Settings, file: File, name: Option<&str>, mut output: Output) -> Result<Self> {
        let kspace = name.map_or_else(|| file.sole_variable(), |name| file.variable(name))?;
        let maps =
            settings.maps.as_deref().filter(|_| settings.method != Some(Method::Rss)).map(input::open).transpose()?;
        let axes = axes_of(&kspace, maps.as_ref(), settings.axes.as_ref())?;
        let rank = if input::is_cfl(&kspace) { axes.as_slice().len() } else { 0 };
        let kspace = input::with_rank(kspace, rank)?;
        axes.check_cartesian(kspace.shape())?;
        let doubt = check_plausible(kspace.shape(), &axes)?;
        let fit = |maps: Variable| input::with_shape(maps.clone(), &axes.align_maps(maps.shape(), kspace.shape())?);
        let maps = maps.map(fit).transpose()?;
        output.default_name = "image".into();
        let mut job = Self { settings: settings.clone(), kspace, maps, axes, output, data: None, doubt };
        let (kept, mut longest) = (job.kept_axes(), job.axes.spatial());
        longest.sort_by_key(|&axis| std::cmp::Reverse(job.kspace.shape()[axis]));
        if let [a, b, ..] =
            longest.iter().filter_map(|axis| kept.iter().position(|own| own == axis)).collect::<Vec<_>>()[..]
        {
            job.output.picture = Some(Picture::default().plane(a.min(b), a.max(b)));
        }
        Ok(job)
    }

    pub fn load_ahead(mut self, limit: u64) -> Result<Self> {
        self.data = Some(Data::load(&self.kspace, self.pipeline().max_memory(limit))?);
        Ok(self)
    }

    fn kept_axes(&self) -> Vec<usize> {
        let coil = self.axes.position(Axis::Coil).filter(|_| self.output.format != Format::Cfl);
        (0..self.kspace.shape().len()).filter(|&axis| Some(axis) != coil).collect()
    }

    fn pipeline(&self) -> Pipeline {
        let whole: Vec<usize> = self
            .axes
            .spatial()
            .into_iter()
            .chain([Axis::Coil, Axis::Map].into_iter().filter_map(|axis| self.axes.position(axis)))
            .collect();
        let result_axes: Vec<_> =
            self.kept_axes().into_iter().map(|axis| (!whole.contains(&axis)).then_some(axis)).collect();
        let result = 1.0 / self.axes.position(Axis::Coil).map_or(1, |axis| self.kspace.shape()[axis]) as f64;
        let working = 1.0 + result + f64::from(self.maps.is_some());
        Pipeline::new(&self.kspace).whole_axes(&whole).result_axes(&result_axes).footprint(working, result)
    }

    pub fn run(mut self, run: &mut Run, note: &mut dyn FnMut(String)) -> Result<Writer> {
        let data = self.data.take().expect("it has been loaded").on(&run.device, run.memory_limit())?;
        self.doubt.take().into_iter().for_each(&mut *note);
        if self.settings.method.is_none() {
            let (mut sampled, mut all) = (0.0, 0.0);
            data.survey(run, &mut |_, kspace| {
                sampled += mri::sampled_fraction(kspace, &self.axes)? * kspace.len() as f64;
                all += kspace.len() as f64;
                Ok(())
            })?;
            let (percent, method) = (100.0 * sampled / all, if self.maps.is_some() { "combine" } else { "rss" });
            if sampled < FULLY_SAMPLED * all {
                return Err(Error::invalid(format!(
                    "only {percent:.0}% of k-space is sampled; --method {method} gives the zero-filled image"
                )));
            }
            note(format!("the data are fully sampled, so the method is {method}"));
        }
        match &self.maps {
            Some(maps) => data.write(run, &self.output, &mut |block, kspace| {
                self.deliver(mri::combine(
                    kspace,
                    &part_for(maps, self.kspace.shape(), block)?.read_cast()?,
                    &self.axes,
                )?)
            }),
            None => data.write(run, &self.output, &mut |_, kspace| self.deliver(mri::rss(kspace, &self.axes)?)),
        }
    }

    fn deliver<T: Inexact>(&self, image: NDArray<T>) -> Result<NDArray<T>> {
        let image = image.on(&Device::cpu());
        // The FFT spreads any such value over its whole image.
        if image.is_finite().min(..).item()? == 0 {
            return Err(Error::invalid(
                "the k-space or the maps hold NaN, infinity, or values beyond single precision",
            ));
        }
        let shape: Vec<usize> = self.kept_axes().into_iter().map(|axis| image.shape()[axis]).collect();
        image.reshape(shape)
    }
}

fn part_for(variable: &Variable, shape: &[usize], block: Option<&Block>) -> Result<Variable> {
    let Some(block) = block else { return Ok(variable.clone()) };
    let mut cut = (0..shape.len()).filter(|&axis| block.shape[axis] < shape[axis] && variable.shape()[axis] > 1);
    cut.try_fold(variable.clone(), |part, axis| part.slice(axis, block.range(axis)))
}

fn axes_of(input: &Variable, maps: Option<&Variable>, given: Option<&AxisNames>) -> Result<AxisNames> {
    let shape = input.shape();
    match given {
        Some(axes) => Ok(axes.clone()),
        None if input::is_cfl(input) => Ok(AxisNames::bart(shape.len().max(maps.map_or(0, |maps| maps.shape().len())))),
        None if shape.is_empty() => Err(Error::invalid("the input is a single number, not k-space")),
        None if shape.len() == 2 => AxisNames::new(&[Axis::X, Axis::Y]),
        None => Err(Error::invalid(format!(
            "say what the axes of shape {shape:?} are; likely --axes {}",
            AxisNames::likely(shape)
        ))),
    }
}

/// Axes in the wrong order still give an image, but a meaningless one. A thin strip with more coils than any scanner would
/// use for it is refused, and what is merely odd gets a warning.
fn check_plausible(shape: &[usize], axes: &AxisNames) -> Result<Option<String>> {
    const MANY_COILS: usize = 64;
    let coils = axes.position(Axis::Coil).map_or(1, |axis| shape[axis]);
    let mut space: Vec<usize> = axes.spatial().into_iter().map(|axis| shape[axis]).filter(|&len| len > 1).collect();
    space.sort_unstable();
    let [.., narrow, long] = space[..] else { return Ok(None) };
    let likely = AxisNames::likely(shape);
    let doubt = format!(
        "the axes {axes} make {coils} coils and an image of {long} by {narrow}; the shape {shape:?} suggests --axes {likely}"
    );
    match coils {
        MANY_COILS.. if coils.min(long) >= 4 * narrow => Err(Error::invalid(doubt)),
        _ => Ok((coils > narrow && likely.position(Axis::Coil) != axes.position(Axis::Coil))
            .then(|| format!("warning: {doubt}"))),
    }
}
