//! One input's way to its image, for `recon` and `batch`.

use larmor::io::{File, Format, Writer};
use larmor::layout::Block;
use larmor::mri::{Acquisition, Axis, AxisNames, Method, Reconstruction, Survey};
use larmor::picture::Picture;
use larmor::stream::Pipeline;
use larmor::{Complex32, Device, Error, Inexact, NDArray, Result};

use crate::arrays::Arrays;
use crate::data::Data;
use crate::output::Output;
use crate::progress::Bar;
use crate::recon::Settings;
use crate::run::Run;

/// The images that a solver holds, at most.
const WORKING_IMAGES: f64 = 14.0;

pub struct Job {
    reconstruction: Reconstruction,
    arrays: Arrays,
    data: Data<Complex32>,
    output: Output,
    remarks: Vec<String>,
}

impl Job {
    /// Reads the input now, if it fits in `limit`.
    pub fn load(settings: &Settings, file: File, name: Option<&str>, mut output: Output, limit: u64) -> Result<Self> {
        let kspace = name.map_or_else(|| file.sole_variable(), |name| file.variable(name))?;
        let mut arrays = Arrays::open(kspace, &settings.description, settings.maps(), settings.sets)?;
        let (reconstruction, remarks) =
            (settings.reconstruction(), [arrays.doubt.take(), settings.remark()].into_iter().flatten().collect());
        let kept = kept_axes(&arrays, output.format);
        let names: Vec<Axis> = kept.iter().map(|&axis| arrays.image_axes.as_slice()[axis]).collect();
        output.default_name = "image".into();
        output.picture = Some(picture(&names, &kept.iter().map(|&axis| arrays.image_shape[axis]).collect::<Vec<_>>()));
        let data =
            Data::load(&arrays.kspace, pipeline(&arrays, reconstruction.chosen_method(), output.format, limit)?)?;
        Ok(Self { reconstruction, arrays, data, output, remarks })
    }

    pub fn run(self, run: &mut Run, note: &mut dyn FnMut(String)) -> Result<Writer> {
        let Self { mut reconstruction, arrays, mut data, output, remarks } = self;
        remarks.into_iter().for_each(&mut *note);
        let (has_maps, limit) = (arrays.maps.is_some(), run.memory_limit());
        let replan = |data: Data<Complex32>, method, run: &Run| {
            data.replan(pipeline(&arrays, method, output.format, limit)?, &run.device)
        };
        let survey = |data: &mut Data<Complex32>, run: &mut Run| {
            let mut all = Survey::default();
            data.survey(run, &mut |block, kspace| {
                let scan = arrays.acquisition(block, kspace, false)?;
                all = all.merge(Survey::of(&scan)?);
                Ok(scan.kspace)
            })
            .map(|()| all)
        };
        data = replan(data, reconstruction.chosen_method(), run)?;
        if reconstruction.chosen_method().is_none() {
            let found = survey(&mut data, run)?;
            let method = reconstruction.settled(&found, has_maps).chosen_method();
            method.into_iter().for_each(|method| note(report(&found, method)));
            reconstruction = method.into_iter().fold(reconstruction, Reconstruction::method);
            data = replan(data, method, run)?;
        }
        // In one piece, the library finds the scale by itself.
        if reconstruction.needs_survey() && !data.is_whole() {
            reconstruction = reconstruction.settled(&survey(&mut data, run)?, has_maps);
        }
        let wanted: Vec<Axis> =
            kept_axes(&arrays, output.format).into_iter().map(|axis| arrays.image_axes.as_slice()[axis]).collect();
        let bar = Bar::new(arrays.axes.independent().into_iter().map(|axis| arrays.kspace.shape()[axis]).product());
        let image = |block: Option<&Block>, kspace| {
            reconstruct(&reconstruction, arrays.acquisition(block, kspace, true)?, &bar)
        };
        match reconstruction.chosen_method() {
            Some(Method::Rss) => data.write(run, &output, &mut |block, kspace| {
                deliver(image(block, kspace)?.real().eval()?, &arrays.image_axes, &wanted)
            }),
            _ => data
                .write(run, &output, &mut |block, kspace| deliver(image(block, kspace)?, &arrays.image_axes, &wanted)),
        }
    }
}

pub fn reconstruct(reconstruction: &Reconstruction, scan: Acquisition, bar: &Bar) -> Result<NDArray<Complex32>> {
    let image = reconstruction.run_with(scan, |piece, _, progress| bar.show(piece, progress))?;
    bar.end_block();
    Ok(image.values)
}

pub fn report(survey: &Survey, method: Method) -> String {
    match method.is_iterative() {
        true => format!("{:.0}% of k-space is sampled, so the method is {method}", 100.0 * survey.sampled_fraction()),
        false => format!("the data are fully sampled, so the method is {method}"),
    }
}

/// On the host, with the axes `wanted`.
pub fn deliver<T: Inexact>(image: NDArray<T>, axes: &AxisNames, wanted: &[Axis]) -> Result<NDArray<T>> {
    let image = image.on(&Device::cpu());
    // The FFT spreads any such value over its whole image.
    if image.is_finite().min(..).item()? == 0 {
        return Err(Error::invalid("the k-space or the maps hold NaN, infinity, or values beyond single precision"));
    }
    axes.arrange(image.view(), wanted)?.copy()
}

/// It shows the two longest axes of space, and a GIF runs through time.
pub fn picture(axes: &[Axis], shape: &[usize]) -> Picture {
    let mut longest: Vec<usize> = (0..axes.len()).filter(|&axis| axes[axis].is_spatial()).collect();
    longest.sort_by_key(|&axis| std::cmp::Reverse(shape[axis]));
    let [a, b, ..] = longest[..] else { return Picture::default() };
    let time = (0..axes.len()).find(|&axis| axes[axis] == Axis::Time && shape[axis] > 1);
    time.into_iter().fold(Picture::default().plane(a.min(b), a.max(b)), Picture::frame_axis)
}

/// The image's axes that the output has.
fn kept_axes(arrays: &Arrays, format: Format) -> Vec<usize> {
    const NIFTI_AXES: usize = 7;
    let (names, shape) = (arrays.image_axes.as_slice(), &arrays.image_shape);
    let is_spare = |axis: usize| shape[axis] == 1 && !names[axis].is_spatial() && names[axis] != Axis::Map;
    // Several `_` go by their sequence, so only trailing ones can be left out.
    let is_left_out = |axis: usize| match format {
        Format::Cfl => false,
        Format::Nifti if names.len() > NIFTI_AXES && is_spare(axis) => {
            names[axis] != Axis::Other
                || (axis..names.len()).all(|later| names[later] != Axis::Other || is_spare(later))
        }
        _ => names[axis] == Axis::Coil,
    };
    (0..names.len()).filter(|&axis| !is_left_out(axis)).collect()
}

/// The blocks for `method`. Until that is known, it is taken to be direct.
fn pipeline(arrays: &Arrays, method: Option<Method>, format: Format, limit: u64) -> Result<Pipeline> {
    let (axes, shape) = (&arrays.axes, arrays.kspace.shape());
    let is_iterative = method.is_some_and(Method::is_iterative);
    let joins_frames = is_iterative || method == Some(Method::Combine) && arrays.maps.is_none();
    let mut apart = axes.independent();
    apart.extend(axes.position(Axis::Time).filter(|_| !joins_frames));
    let whole: Vec<usize> = (0..shape.len()).filter(|axis| !apart.contains(axis)).collect();
    let (origins, len) = (arrays.origins(), |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>());
    let result_axes: Vec<_> = kept_axes(arrays, format)
        .into_iter()
        .map(|axis| origins[axis].filter(|origin| apart.contains(origin)))
        .collect();

    // In multiples of the k-space.
    let coil_images = len(&arrays.image_shape) / len(shape);
    let image = coil_images / axes.len_of(Axis::Coil, shape) as f64;
    let piece_bytes = size_of::<Complex32>() as f64 * whole.iter().map(|&axis| shape[axis] as f64).product::<f64>();
    let maps = if method == Some(Method::Rss) {
        0.0
    } else {
        coil_images / if joins_frames { axes.len_of(Axis::Time, shape) as f64 } else { 1.0 }
    };
    let grids = if axes.is_cartesian() { 0.0 } else { 6.0 * coil_images };
    let working = 1.0 + 2.0 * image + if arrays.maps.is_some() { maps } else { 0.0 };
    // Pieces are solved one at a time, however many a block has.
    let for_piece = piece_bytes * (grids + if joins_frames { 1.0 + 2.0 * maps + WORKING_IMAGES * image } else { 0.0 });
    let needed = (for_piece + piece_bytes * working).ceil() as u64;
    if needed > limit {
        let piece: Vec<usize> =
            (0..shape.len()).map(|axis| if apart.contains(&axis) { 1 } else { shape[axis] }).collect();
        return Err(Error::invalid(format!(
            "the smallest independent piece, of shape {piece:?}, needs {needed} bytes ({} MiB), above the memory limit of {limit} bytes",
            needed.div_ceil(1 << 20)
        )));
    }
    Ok(Pipeline::new(&arrays.kspace)
        .whole_axes(&whole)
        .result_axes(&result_axes)
        .footprint(working, image)
        .max_memory(limit - for_piece as u64))
}
