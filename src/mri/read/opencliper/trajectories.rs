//! A container's `Trajectories`, which make its `KData` non-Cartesian, with a shot in each row and a sample in each column.
//!
//! OpenCLIPER publishes neither their layout nor their units. A layout is taken only if no other fits `KData`, units only if the
//! trajectory's reach allows no others, and the scan's remarks say what was taken.

use super::stored::Stored;
use crate::io::{File, Variable};
use crate::layout::Block;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::ops::{Units, stack};
use crate::{Complex32, Error, NDArray, Order, Result, View};

pub(super) const NAME: &str = "Trajectories";
/// How to reconstruct a container that is refused here.
const WAY_ROUND: &str =
    "or name the arrays, as in FILE:KData --axes shot,sample,coil --traj FILE:Trajectories --size X,Y";
/// Where the coordinates are if they stand in the place of the coils.
const AFTER_SAMPLES: usize = 2;

/// Whether the container `file` has trajectories, in any form and however little of it can be read.
pub(super) fn are_in(file: &File) -> bool {
    let mut entries = file.entries().iter();
    entries.any(|entry| entry.name.split(['.', '{', '(']).next() == Some(NAME) && !entry.shape.contains(&0))
}

/// The scan in a container with trajectories. They have the `given` units, or else those that their reach tells.
pub(super) fn scan(stored: &Stored, given: Option<Units>) -> Result<StoredScan> {
    let file = stored.data.file();
    let mut scan = StoredScan::new(stored.data.clone(), shots_and_samples(&stored.axes)?)?;
    let points = read_points(&file.variable(NAME)?, &scan)?;
    scan.units = match given {
        Some(units) => units,
        None => Units::told_by(&points)?,
    };

    let coordinates = points.shape()[points.rank() - 1];
    let size = match &stored.maps {
        Some(maps) => size_of_maps(maps, coordinates),
        None if scan.units == Units::FieldOfView => scan.units.image_size(&points)?,
        None => {
            return Err(Error::invalid(format!(
                "its {NAME} are in the units '{}', which do not tell the image's size; give it SensitivityMaps, {WAY_ROUND}",
                scan.units
            )));
        }
    };
    scan.remarks.push(format!(
        "its {NAME} are taken to be in the units '{}', with the first coordinate along the width, for a centred image of {size:?}",
        scan.units
    ));
    scan.remarks.extend(scan.units.check_reach(&points, &size)?);
    scan.size = Some(size);
    scan.trajectory = Some(points);

    if let Some(maps) = &stored.maps {
        scan.maps = Some(width_first(maps, &scan)?);
    }
    if let Some(mask) = &stored.mask {
        scan.mask = Some(Variable::holding(file.path(), mask.copy()?));
    }
    Ok(scan)
}

/// A container's `axes`, with shots in place of the height and samples in place of the width.
fn shots_and_samples(axes: &AxisNames) -> Result<AxisNames> {
    if axes.position(Axis::Z).is_some() {
        return Err(Error::invalid(format!(
            "its KData have {NAME} and a depth, which could be further shots or partitions; store all shots as rows, {WAY_ROUND}"
        )));
    }
    AxisNames::new(&[&[Axis::Shot, Axis::Sample], &axes.as_slice()[2..]].concat())
}

/// Reads `stored` with the axes of the k-space of `scan`, and a last one for two or three coordinates.
fn read_points(stored: &Variable, scan: &StoredScan) -> Result<NDArray<f32>> {
    let numbers = if stored.dtype().is_complex() {
        let values = stored.read_cast::<Complex32>()?;
        stack(&[&values.real().eval()?, &values.imag().eval()?], values.rank())?
    } else {
        stored.read_cast::<f32>()?
    };

    let last = numbers.rank().saturating_sub(1);
    let mut readings = Vec::new();
    for axis in 0..numbers.rank() {
        let may_be_coordinates = axis == last || (!stored.dtype().is_complex() && matches!(axis, 0 | AFTER_SAMPLES));
        if may_be_coordinates && let Some(reading) = with_coordinates_last(numbers.view(), axis, scan)? {
            readings.push(reading);
        }
    }

    let shapes = format!("its {NAME} of shape {:?} and its KData of shape {:?}", stored.shape(), scan.kspace.shape());
    match &readings[..] {
        [only] => without_zero_depth(only),
        [] => Err(Error::invalid(format!(
            "{shapes} do not fit; they need its rows and columns, perhaps its frames, and 2 or 3 coordinates first, third or \
             last, or kx + i ky"
        ))),
        _ => Err(Error::invalid(format!("{shapes} fit in more than one way; store the coordinates first"))),
    }
}

/// `numbers` with the axes of the k-space of `scan` and then their own `axis`, if they fit with that as the coordinates.
fn with_coordinates_last<'a>(numbers: View<'a, f32>, axis: usize, scan: &StoredScan) -> Result<Option<View<'a, f32>>> {
    let mut lengths = numbers.shape().to_vec();
    let coordinates = lengths.remove(axis);
    if !(2..=3).contains(&coordinates) || lengths.get(..2) != scan.kspace.shape().get(..2) {
        return Ok(None);
    }
    let Some(mut shape) = scan.axes.align_trajectory(&lengths, scan.kspace.shape()) else { return Ok(None) };
    shape.push(coordinates);

    let sequence: Vec<usize> = (0..numbers.rank()).filter(|&other| other != axis).chain([axis]).collect();
    numbers.permute(&sequence)?.reshape(shape).map(Some)
}

/// A copy of `points`, without a third coordinate that is 0 throughout.
fn without_zero_depth(points: &View<f32>) -> Result<NDArray<f32>> {
    let last = points.rank() - 1;
    let is_flat = points.shape()[last] == 3 && points.view().index_axis(last, 2)?.host()?.iter().all(|z| z == 0.0);
    if is_flat { points.view().slice(last, ..2)?.copy() } else { points.copy() }
}

/// The width, the height and perhaps the depth of `maps`, which start with the height.
fn size_of_maps(maps: &Variable, axes_of_space: usize) -> Vec<usize> {
    let mut size = maps.shape().to_vec();
    size.resize(axes_of_space, 1);
    size.swap(0, 1);
    size
}

/// The container's `maps` with the axes of the images of `scan`, which start with the width.
fn width_first(maps: &Variable, scan: &StoredScan) -> Result<Variable> {
    let layout = scan.coil_image_layout()?;
    let mut shape = layout.shape.clone();
    for (len, axis) in shape.iter_mut().zip(layout.axes.as_slice()) {
        if matches!(axis, Axis::Time | Axis::Other) {
            *len = 1;
        }
    }

    let stored = maps.clone().with_shape(&swapped(&shape))?;
    let sequence = swapped(&(0..shape.len()).collect::<Vec<_>>());
    let space = layout.axes.spatial();
    Ok(Variable::computed(maps.file().path(), (shape, Order::ColumnMajor).into(), &space, move |block| {
        let own = Block { start: swapped(&block.start), shape: swapped(&block.shape) };
        let part = stored.clone().block(&own)?.read_cast::<Complex32>()?.permute(&sequence)?;
        part.raw().copy_on_host(Order::ColumnMajor).map(NDArray::<Complex32>::from_raw)
    }))
}

/// `numbers`, one for each axis, with the first two swapped.
fn swapped(numbers: &[usize]) -> Vec<usize> {
    let mut swapped = numbers.to_vec();
    swapped.swap(0, 1);
    swapped
}

/// The `points` of a scan with `axes`, as a container holds them: the coordinates, the shots, the samples, and any frames that
/// differ. They are converted from `units` to cycles per field of view for an image of `size`.
pub(super) fn to_write(points: &NDArray<f32>, axes: &AxisNames, units: Units, size: &[usize]) -> Result<NDArray<f32>> {
    let Some((&coordinates @ 2..=3, lengths)) = points.shape().split_last() else {
        let shape = points.shape();
        return Err(Error::invalid(format!("OpenCLIPER's {NAME} need 2 or 3 coordinates, not shape {shape:?}")));
    };
    let scales = NDArray::from_fn(coordinates, |index| units.scale(size.get(index[0]).copied().unwrap_or(1)) as f32)?;

    let others = axes.as_slice().iter().copied().filter(|&axis| axis == Axis::Other);
    let wanted: Vec<Axis> = [Axis::Shot, Axis::Sample, Axis::Time].into_iter().chain(others).collect();
    let (mut sequence, mut shape) = axes.arrangement(lengths, &wanted)?;
    while shape.len() > 2 && shape.last() == Some(&1) {
        shape.pop();
    }
    sequence.insert(0, lengths.len());
    shape.insert(0, coordinates);
    (points * &scales).eval()?.permute(&sequence)?.reshape(shape)
}
