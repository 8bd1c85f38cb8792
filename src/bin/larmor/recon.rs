//! `larmor recon`.

use std::path::PathBuf;

use larmor::io::Format;
use larmor::mri::{self, Axis, AxisNames};
use larmor::picture::Picture;
use larmor::{ArrayRef, Complex32, Device, Error, Inexact, NDArray, Result};

use crate::input::Input;
use crate::note;
use crate::output::Output;
use crate::run::{Options, Run};

/// A scanner's integers are now and then exactly 0 by chance.
const FULLY_SAMPLED: f64 = 0.95;

#[derive(clap::Args)]
pub struct Arguments {
    /// Cartesian k-space with its centre in the middle, as FILE or FILE:NAME
    input: PathBuf,
    /// The image: .npy, .cfl or .png
    output: PathBuf,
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
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    /// Inverse FFT, and root sum of squares over the coils
    Rss,
    /// Inverse FFT, and sum over the coils of conjugate map times image
    Combine,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let input = Input::open(&arguments.input)?;
    let maps =
        arguments.maps.as_deref().filter(|_| arguments.method != Some(Method::Rss)).map(Input::open).transpose()?;
    let output = Output::new(&arguments.output)?;
    let axes = axes_of(&input, maps.as_ref(), arguments.axes.as_ref())?;
    let rank = if input.is_cfl() { axes.as_slice().len() } else { 0 };
    let shape = [&input.shape[..], &vec![1; rank.saturating_sub(input.shape.len())]].concat();
    axes.check_cartesian(&shape)?;
    let mut notes = Vec::from_iter(check_plausible(&shape, &axes)?);

    let mut run = Run::new(&arguments.options)?;
    let (kspace, maps) =
        run.open_device_beside(|| Ok((input.read::<Complex32>(rank)?, maps.map(|maps| maps.read(0)).transpose()?)))?;
    if arguments.method.is_none() {
        notes.push(choose_method(&kspace, &axes, maps.is_some())?);
    } else if arguments.maps.is_some() && maps.is_none() {
        notes.push("--method rss leaves the maps unused".into());
    }
    let (kspace, maps) = (kspace.on(&run.device), maps.map(|maps| maps.on(&run.device)));
    run.stage("upload", |_| [Some(&kspace), maps.as_ref()].into_iter().flatten().try_for_each(|array| array.upload()))?;
    match maps {
        Some(maps) => deliver(run.stage("compute", |_| mri::combine(kspace, &maps, &axes))?, &axes, &output, run)?,
        None => deliver(run.stage("compute", |_| mri::rss(kspace, &axes))?, &axes, &output, run)?,
    }
    notes.into_iter().for_each(note);
    Ok(())
}

fn axes_of(input: &Input, maps: Option<&Input>, given: Option<&AxisNames>) -> Result<AxisNames> {
    let shape = &input.shape;
    match given {
        Some(axes) => Ok(axes.clone()),
        None if input.is_cfl() => Ok(AxisNames::bart(shape.len().max(maps.map_or(0, |maps| maps.shape.len())))),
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

/// The report of the choice, or an error if no method would give a proper image.
fn choose_method(kspace: &ArrayRef<Complex32>, axes: &AxisNames, has_maps: bool) -> Result<String> {
    let (fraction, method) = (mri::sampled_fraction(kspace, axes)?, if has_maps { "combine" } else { "rss" });
    if fraction < FULLY_SAMPLED {
        let percent = 100.0 * fraction;
        return Err(Error::invalid(format!(
            "only {percent:.0}% of k-space is sampled; --method {method} gives the zero-filled image"
        )));
    }
    Ok(format!("the data are fully sampled, so the method is {method}"))
}

fn deliver<T: Inexact>(image: NDArray<T>, axes: &AxisNames, output: &Output, mut run: Run) -> Result<()> {
    let image = image.on(&Device::cpu());
    run.stage("download", |_| image.host().map(drop))?;
    // The FFT spreads any such value over its whole image.
    if image.is_finite().min(..).item()? == 0 {
        return Err(Error::invalid("the k-space or the maps hold NaN, infinity, or values beyond single precision"));
    }
    let mut longest_in_space = axes.spatial();
    longest_in_space.sort_by_key(|&axis| std::cmp::Reverse(image.shape()[axis]));
    let picture = match longest_in_space[..] {
        [a, b, ..] => Picture::default().plane(a.min(b), a.max(b)),
        _ => Picture::default(),
    };
    let view = match axes.position(Axis::Coil) {
        Some(coil) if output.format == Format::Npy => image.view().index_axis(coil, 0)?,
        _ => image.view(),
    };
    run.finish(|drafts| output.draft(drafts, &view, &picture))
}
