//! The MAT container: `Dims`, `KData` or `XData`, and perhaps `SensitivityMaps` and `SamplingMasks`.

use std::path::Path;

use super::{COIL, Contents, Mask, Stored, TIME};
use crate::io::{self, Content, Drafts, File, SaveOptions, Variable, Writer};
use crate::mri::{Axis, AxisNames};
use crate::{ArrayRef, Complex32, DType, Element, Error, NDArray, Order, Result};

/// An axis with its length and the word for it.
type Side = (Axis, usize, &'static str);

pub(super) fn read(file: &File) -> Result<Option<Stored>> {
    let has = |name: &str| {
        file.entries().iter().any(|entry| {
            entry.name == name && matches!(entry.content, Content::Numeric(_)) && !entry.shape.contains(&0)
        })
    };
    let Some(name) = ["KData", "XData"].into_iter().find(|name| has(name)).filter(|_| has("Dims")) else {
        return Ok(None);
    };
    let (data, mut sides) = (file.variable(name)?, sides(&file.read_cast::<f64>("Dims")?.to_vec()?)?);
    let space = sides.iter().filter(|side| side.0.is_spatial()).count();
    // A single coil has no axis, though some writers give it one, and others run the axes of time together.
    if sides[space].1 == 1 && (data.shape().get(space) != Some(&1) || sides[space + 1..].iter().all(|side| side.1 == 1))
    {
        sides.remove(space);
    }
    let first_time = sides.iter().position(|side| side.0 == Axis::Time).unwrap_or(sides.len());
    if data.shape().len() == first_time + 1 && sides.len() > first_time + 1 {
        sides[first_time].1 = sides[first_time..].iter().fold(1, |all, side| side.1.saturating_mul(all));
        sides.truncate(first_time + 1);
    }
    while sides.len() > space.max(data.shape().len()) && sides.last().is_some_and(|side| side.1 == 1) {
        sides.pop();
    }
    let lengths = |is_kept: &dyn Fn(Axis) -> bool| -> Vec<usize> {
        sides.iter().map(|side| if is_kept(side.0) { side.1 } else { 1 }).collect()
    };
    let data = fitted(data, &sides)?.with_shape(&lengths(&|_| true))?;
    let is_in_maps = |axis: Axis| axis.is_spatial() || axis == Axis::Coil;
    let maps = || {
        let own: Vec<Side> = sides.iter().copied().filter(|side| is_in_maps(side.0)).collect();
        fitted(file.variable("SensitivityMaps")?, &own)?.with_shape(&lengths(&is_in_maps))
    };
    let mask = || {
        let (mask, rows) = (file.variable("SamplingMasks")?, lengths(&|axis| !matches!(axis, Axis::X | Axis::Coil)));
        let is_of_rows =
            mask.dtype() == DType::U32 || mask.shape().iter().product::<usize>() == rows.iter().product::<usize>();
        let own: Vec<Side> =
            sides.iter().copied().filter(|side| side.0 != Axis::Coil && (side.0 != Axis::X || !is_of_rows)).collect();
        let long: Vec<usize> = mask.shape().iter().copied().filter(|&len| len != 1).collect();
        // A list has no axes to contradict.
        let is_list = long.len() == 1 && long[0] == own.iter().map(|side| side.1).product::<usize>();
        let mask = if is_list {
            mask
        } else {
            fitted(mask.with_shape(&long)?, &own.into_iter().filter(|side| side.1 != 1).collect::<Vec<_>>())?
        };
        let sampled = mask.read_cast::<Complex32>()?.not_equal(Complex32::ZERO).eval()?.into_vec(Order::ColumnMajor)?;
        NDArray::from_vec(
            (if is_of_rows { rows } else { lengths(&|axis| axis != Axis::Coil) }, Order::ColumnMajor),
            sampled,
        )
    };
    Ok(Some(Stored {
        data,
        axes: AxisNames::new(&sides.iter().map(|side| side.0).collect::<Vec<_>>())?,
        has_images: Some(name == "XData"),
        maps: (name == "KData" && has("SensitivityMaps")).then(maps).transpose()?,
        mask: (name == "KData" && has("SamplingMasks")).then(mask).transpose()?,
        has_trajectories: has("Trajectories"),
    }))
}

/// From the number of axes of space, 1, the coils, the number of axes of time, their lengths, and those of space, width first.
fn sides(dims: &[f64]) -> Result<Vec<Side>> {
    let whole: Vec<usize> = dims
        .iter()
        .filter(|number| number.fract() == 0.0 && (0.0..1e9).contains(*number))
        .map(|&number| number as usize)
        .collect();
    let (coils, times, space) = match whole[..] {
        [_, 0, ..] => return Err(Error::invalid("its Dims say that the images differ in size, which is not read")),
        [space @ 2..=3, 1, coils, times, ref lengths @ ..]
            if whole.len() == dims.len() && lengths.len() == space + times =>
        {
            (coils, &lengths[..times], &lengths[times..])
        }
        _ => {
            let start = &dims[..dims.len().min(12)];
            return Err(Error::invalid(format!(
                "its Dims {start:?} are not 2 or 3, then 1, the coils, the number of axes of time, and the lengths of time and of space"
            )));
        }
    };
    let mut sides = vec![(Axis::Y, space[1], "height"), (Axis::X, space[0], "width")];
    sides.extend(space.get(2).map(|&depth| (Axis::Z, depth, "depth")));
    sides.push((Axis::Coil, coils.max(1), "number of coils"));
    let axes = std::iter::once(Axis::Time).chain(std::iter::repeat(Axis::Other));
    sides.extend(axes.zip(times).map(|(axis, &len)| (axis, len, "number of frames (time)")));
    Ok(sides)
}

fn fitted(variable: Variable, sides: &[Side]) -> Result<Variable> {
    let (shape, name) = (variable.shape(), &variable.entry().name);
    let (found, stated) = (
        |axis: usize| shape.get(axis).copied().unwrap_or(1),
        |axis: usize| sides.get(axis).map_or((1, "length of any further axis"), |side| (side.1, side.2)),
    );
    match (0..shape.len().max(sides.len())).find(|&axis| found(axis) != stated(axis).0) {
        Some(axis) => {
            let ((len, what), stored) = (stated(axis), &variable.entry().shape);
            Err(Error::invalid(format!(
                "its Dims say that the {what} is {len}, but in {name}, of shape {stored:?}, it is {}",
                found(axis)
            )))
        }
        None => Ok(variable),
    }
}

pub(super) fn write(path: &Path, contents: &Contents) -> Result<Drafts> {
    let mut writer = Writer::create(path)?;
    write_dims(&mut writer, contents)?;
    write_frames(&mut writer, if contents.has_images { "XData" } else { "KData" }, contents)?;
    if let Some(maps) = &contents.maps {
        write_variable(&mut writer, "SensitivityMaps", maps, 0, true)?;
    }
    let times = times(contents).len();
    match &contents.mask {
        Some(Mask::Rows(rows)) => write_variable(&mut writer, "SamplingMasks", rows, times, false)?,
        Some(Mask::Pixels(pixels)) => write_variable(&mut writer, "SamplingMasks", pixels, times, true)?,
        None => {}
    }
    finished(writer)
}

/// Keeps the file's other variables.
pub(super) fn add_images(path: &Path, name: &str, contents: &Contents) -> Result<Drafts> {
    let mut writer = Writer::append(path)?;
    if name == "XData" {
        if io::open(path).is_ok_and(|earlier| earlier.entries().iter().any(|entry| entry.name == "KData")) {
            return Err(Error::file(path, "its Dims describe its KData, so give the images another name than XData"));
        }
        write_dims(&mut writer, contents)?;
    }
    write_frames(&mut writer, name, contents)?;
    finished(writer)
}

fn finished(writer: Writer) -> Result<Drafts> {
    let mut drafts = Drafts::default();
    writer.finish_into(&mut drafts)?;
    Ok(drafts)
}

/// The lengths of the axes of time, up to the last that is longer than 1.
fn times<'a>(contents: &Contents<'a>) -> &'a [usize] {
    let shape = contents.shape;
    let last = (TIME..shape.len()).rfind(|&axis| shape[axis] > 1).unwrap_or(TIME);
    &shape[TIME..=last]
}

fn write_dims(writer: &mut Writer, contents: &Contents) -> Result<()> {
    let size = contents.size();
    let times = times(contents);
    let coils = if contents.has_images { 0 } else { contents.shape[COIL] };
    let dims = [&[size.len(), 1, coils, times.len()], times, size].concat();
    writer.write("Dims", &NDArray::from_vec([1, dims.len()], crate::layout::convert_indices::<u32, _>(&dims)?)?)
}

fn write_frames(writer: &mut Writer, name: &str, contents: &Contents) -> Result<()> {
    let sequence = height_first(contents.shape.len());
    let stored = stored_axes(contents.shape, times(contents).len(), true);
    let shape = (pick(contents.shape, &stored), Order::ColumnMajor);
    let mut variable = writer.write_blocks::<Complex32>(name, shape, &SaveOptions::default())?;
    for block in contents.frames()? {
        let frames = (contents.read)(&block)?.permute(&sequence)?.reshape(pick(&block.shape, &stored))?;
        variable.write(&pick(&block.start, &stored), &frames)?;
    }
    variable.finish()
}

fn write_variable<T: Element>(
    writer: &mut Writer,
    name: &str,
    array: &ArrayRef<T>,
    times: usize,
    has_width: bool,
) -> Result<()> {
    let shape = pick(array.shape(), &stored_axes(array.shape(), times, has_width));
    writer.write(name, &array.view().permute(&height_first(array.rank()))?.reshape(shape)?)
}

fn height_first(rank: usize) -> Vec<usize> {
    [1, 0].into_iter().chain(2..rank).collect()
}

/// The axes of `shape` that a variable has: the height first, and no depth or coil axis of length 1.
fn stored_axes(shape: &[usize], times: usize, has_width: bool) -> Vec<usize> {
    let is_always_there = |axis: usize| axis == 1 || axis == 0 && has_width || (TIME..TIME + times).contains(&axis);
    height_first(shape.len()).into_iter().filter(|&axis| shape[axis] > 1 || is_always_there(axis)).collect()
}

fn pick(numbers: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|&axis| numbers[axis]).collect()
}
