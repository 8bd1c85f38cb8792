//! The MAT container: `Dims`, `KData` or `XData`, and perhaps `SensitivityMaps` and `SamplingMasks`.

use std::path::Path;

use super::{COIL, Contents, Mask, Stored, TIME};
use crate::io::{Content, File, Variable, Writer};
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

pub(super) fn write(path: &Path, contents: &Contents) -> Result<()> {
    let (shape, size, mut writer) = (contents.data.shape(), contents.size(), Writer::create(path)?);
    let times = &shape[TIME..=(TIME..shape.len()).rfind(|&axis| shape[axis] > 1).unwrap_or(TIME)];
    let dims = [&[size.len(), 1, if contents.has_images { 0 } else { shape[COIL] }, times.len()], times, size].concat();
    writer.write("Dims", &NDArray::from_vec([1, dims.len()], crate::layout::convert_indices::<u32, _>(&dims)?)?)?;
    write_variable(
        &mut writer,
        if contents.has_images { "XData" } else { "KData" },
        &contents.data,
        times.len(),
        true,
    )?;
    contents.maps.iter().try_for_each(|maps| write_variable(&mut writer, "SensitivityMaps", maps, 0, true))?;
    match &contents.mask {
        Some(Mask::Rows(rows)) => write_variable(&mut writer, "SamplingMasks", rows, times.len(), false)?,
        Some(Mask::Pixels(pixels)) => write_variable(&mut writer, "SamplingMasks", pixels, times.len(), true)?,
        None => {}
    }
    writer.finish()
}

/// With the height first, and without a depth or a coil axis of length 1.
fn write_variable<T: Element>(
    writer: &mut Writer,
    name: &str,
    array: &ArrayRef<T>,
    times: usize,
    has_width: bool,
) -> Result<()> {
    let swapped = array.view().permute(&[1, 0].into_iter().chain(2..array.rank()).collect::<Vec<_>>())?;
    let is_kept = |&(axis, &len): &(usize, &usize)| {
        len > 1 || axis <= usize::from(has_width) || (TIME..TIME + times).contains(&axis)
    };
    let shape: Vec<usize> = swapped.shape().iter().enumerate().filter(is_kept).map(|(_, &len)| len).collect();
    writer.write(name, &swapped.reshape(shape)?)
}
