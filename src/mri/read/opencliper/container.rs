//! The MAT container: `Dims`, `KData` or `XData`, and perhaps `SensitivityMaps`, `SamplingMasks` and `Trajectories`.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::path::Path;

use super::dims::Dims;
use super::output::{COIL, Mask, Output, TIME};
use super::stored::{DataKind, Stored};
use super::trajectories;
use crate::io::{self, Content, Drafts, File, SaveOptions, Variable, Writer};
use crate::mri::Axis;
use crate::{ArrayRef, Complex32, DType, Element, Error, NDArray, Order, Result};

/// The positions of the width and the height in an [`Output`].
const WIDTH: usize = 0;
const HEIGHT: usize = 1;

/// What `file` holds, if it is a container.
pub(super) fn read(file: &File) -> Result<Option<Stored>> {
    let has_kspace = has_numbers(file, "KData");
    if !has_numbers(file, "Dims") || !(has_kspace || has_numbers(file, "XData")) {
        return Ok(None);
    }

    let data = file.variable(if has_kspace { "KData" } else { "XData" })?;
    let mut dims = Dims::decode(&file.read_cast::<f64>("Dims")?.to_vec()?)?;
    dims.adapt_to(data.shape());
    dims.check(&data)?;
    let mut stored = Stored {
        data: data.with_shape(&dims.shape_without(&[]))?,
        axes: dims.axes()?,
        kind: if has_kspace { DataKind::Kspace } else { DataKind::Images },
        maps: None,
        mask: None,
        has_trajectories: trajectories::are_in(file),
    };

    if has_kspace && has_numbers(file, "SensitivityMaps") {
        let maps = file.variable("SensitivityMaps")?;
        stored.maps = Some(if stored.has_trajectories { maps } else { fit_maps(maps, &dims)? });
    }
    if has_kspace && has_numbers(file, "SamplingMasks") {
        stored.mask = Some(read_mask(file.variable("SamplingMasks")?, &dims)?);
    }
    Ok(Some(stored))
}

/// Whether the variable `name` is there, is numeric, and is not empty.
fn has_numbers(file: &File, name: &str) -> bool {
    let mut entries = file.entries().iter();
    entries.any(|entry| entry.name == name && matches!(entry.content, Content::Numeric(_)) && !entry.shape.contains(&0))
}

/// Checks `maps` against the data's `dims`, and gives them all of those axes.
fn fit_maps(maps: Variable, dims: &Dims) -> Result<Variable> {
    let times = [Axis::Time, Axis::Other];
    dims.only(|dim| !times.contains(&dim.axis)).check(&maps)?;
    maps.with_shape(&dims.shape_without(&times))
}

/// Reads a mask of rows or of pixels, with all the axes of the data's `dims`.
fn read_mask(mut mask: Variable, dims: &Dims) -> Result<NDArray<u32>> {
    let count = |shape: &[usize]| shape.iter().product::<usize>();
    let not_in_rows = [Axis::X, Axis::Coil];
    let is_of_rows = mask.dtype() == DType::U32 || count(mask.shape()) == count(&dims.shape_without(&not_in_rows));
    let constant: &[Axis] = if is_of_rows { &not_in_rows } else { &[Axis::Coil] };
    let shape = dims.shape_without(constant);

    // A list has no axes to contradict.
    let long_axes: Vec<usize> = mask.shape().iter().copied().filter(|&len| len != 1).collect();
    let is_list = long_axes == [count(&shape)];
    if !is_list {
        mask = mask.with_shape(&long_axes)?;
        dims.only(|dim| !constant.contains(&dim.axis) && dim.len != 1).check(&mask)?;
    }

    let sampled = mask.read_cast::<Complex32>()?.not_equal(Complex32::ZERO).eval()?.into_vec(Order::ColumnMajor)?;
    NDArray::from_vec((shape, Order::ColumnMajor), sampled)
}

/// Drafts a new container.
pub(super) fn write(path: &Path, output: &Output) -> Result<Drafts> {
    let mut writer = Writer::create(path)?;
    write_dims(&mut writer, output)?;
    write_frames(&mut writer, if output.has_images { "XData" } else { "KData" }, output)?;
    if let Some(maps) = &output.maps {
        write_array(&mut writer, "SensitivityMaps", maps, &[HEIGHT, WIDTH])?;
    }
    match &output.mask {
        Some(Mask::Rows(rows)) => write_array(&mut writer, "SamplingMasks", rows, &with_times(&[HEIGHT], output))?,
        Some(Mask::Pixels(pixels)) => {
            write_array(&mut writer, "SamplingMasks", pixels, &with_times(&[HEIGHT, WIDTH], output))?;
        }
        None => {}
    }
    if let Some(points) = output.trajectory {
        writer.write(trajectories::NAME, points)?;
    }
    into_drafts(writer)
}

/// Drafts a MAT file that has the images under `name`, and keeps the other variables of the one at `path`.
pub(super) fn add_images(path: &Path, name: &str, output: &Output) -> Result<Drafts> {
    let mut writer = Writer::append(path)?;
    if name == "XData" {
        if io::open(path).is_ok_and(|earlier| earlier.entries().iter().any(|entry| entry.name == "KData")) {
            return Err(Error::file(path, "its Dims describe its KData, so give the images another name than XData"));
        }
        write_dims(&mut writer, output)?;
    }
    write_frames(&mut writer, name, output)?;
    into_drafts(writer)
}

/// Finishes `writer`, and gives its file as a draft that is still to be published.
fn into_drafts(writer: Writer) -> Result<Drafts> {
    let mut drafts = Drafts::default();
    writer.finish_into(&mut drafts)?;
    Ok(drafts)
}

/// The lengths of the axes of time, up to the last that is longer than 1.
fn times<'a>(output: &Output<'a>) -> &'a [usize] {
    let shape = output.shape;
    let last = (TIME..shape.len()).rfind(|&axis| shape[axis] > 1).unwrap_or(TIME);
    &shape[TIME..=last]
}

/// `axes`, followed by the axes of time that `Dims` lists.
fn with_times(axes: &[usize], output: &Output) -> Vec<usize> {
    axes.iter().copied().chain(TIME..TIME + times(output).len()).collect()
}

fn write_dims(writer: &mut Writer, output: &Output) -> Result<()> {
    let size = output.size();
    let times = times(output);
    let coils = if output.has_images { 0 } else { output.shape[COIL] };
    let dims = [&[size.len(), 1, coils, times.len()], times, size].concat();
    writer.write("Dims", &NDArray::from_vec([1, dims.len()], crate::layout::convert_indices::<u32, _>(&dims)?)?)
}

/// Writes the k-space or the images as the variable `name`, a few frames at a time.
fn write_frames(writer: &mut Writer, name: &str, output: &Output) -> Result<()> {
    let sequence = height_first(output.shape.len());
    let stored = stored_axes(output.shape, &with_times(&[HEIGHT, WIDTH], output));
    let shape = (on_axes(output.shape, &stored), Order::ColumnMajor);
    let mut variable = writer.write_blocks::<Complex32>(name, shape, &SaveOptions::default())?;
    for block in output.frames()? {
        let frames = (output.read)(&block)?.permute(&sequence)?.reshape(on_axes(&block.shape, &stored))?;
        variable.write(&on_axes(&block.start, &stored), &frames)?;
    }
    variable.finish()
}

/// Writes `array` with the height first. It keeps the axes in `always_there`, and those that are longer than 1.
fn write_array<T: Element>(writer: &mut Writer, name: &str, array: &ArrayRef<T>, always_there: &[usize]) -> Result<()> {
    let shape = on_axes(array.shape(), &stored_axes(array.shape(), always_there));
    writer.write(name, &array.view().permute(&height_first(array.rank()))?.reshape(shape)?)
}

/// The permutation that swaps the width and the height.
fn height_first(rank: usize) -> Vec<usize> {
    [HEIGHT, WIDTH].into_iter().chain(2..rank).collect()
}

/// The axes of `shape` that a variable has, with the height first: those in `always_there`, and those that are longer than 1.
fn stored_axes(shape: &[usize], always_there: &[usize]) -> Vec<usize> {
    height_first(shape.len()).into_iter().filter(|&axis| shape[axis] > 1 || always_there.contains(&axis)).collect()
}

/// Picks the lengths or the indices on `axes` from `numbers`, which has one for every axis.
fn on_axes(numbers: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|&axis| numbers[axis]).collect()
}
