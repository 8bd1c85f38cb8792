//! A scan that is given as bare arrays: the axes of its k-space, and its trajectory.

use larmor::io::Variable;
use larmor::mri::{Axis, AxisNames, StoredScan};
use larmor::{Error, NDArray, Result};

use crate::scan::Request;
use crate::{input, trajectory};

/// The `maps` tell only the image's size, and how many of BART's axes there are.
pub fn scan(mut kspace: Variable, request: &Request, maps: Option<&Variable>) -> Result<StoredScan> {
    let description = request.description;
    let points = description.traj.as_deref().map(input::open).transpose()?;
    let least_rank = maps.map_or(0, |maps| maps.shape().len()).max(if request.sets > 1 { 5 } else { 0 });
    let axes = axes_of(&kspace, least_rank, points.as_ref(), description.axes.as_ref())?;
    if input::is_cfl(&kspace) {
        kspace = input::with_rank(kspace, axes.as_slice().len())?;
    }
    if let Some(points) = &points {
        check_non_cartesian(&axes, kspace.shape(), points)?;
    }
    let mut scan = StoredScan::new(kspace, axes.clone())?;
    match points {
        None if axes.is_cartesian() && (description.size.is_some() || description.traj_units.is_some()) => {
            return Err(Error::invalid(format!(
                "--traj-units and --size are for non-Cartesian data, and the axes {axes} have no 'sample'"
            )));
        }
        None if !axes.is_cartesian() => {
            return Err(Error::invalid(format!("the axes {axes} are those of non-Cartesian data, which need --traj")));
        }
        None => {
            // BART's axes go by convention, so many coils there are no slip of the user's.
            let doubt = check_plausible(scan.kspace.shape(), &axes)?;
            scan.remarks.extend(doubt.filter(|_| description.axes.is_some()));
        }
        Some(points) => {
            (scan.trajectory, scan.units) = (
                Some(read_trajectory(&points, &axes, scan.kspace.shape())?),
                description.traj_units.unwrap_or_default(),
            );
            let mut given = description.size.clone();
            if let (None, Some(maps), Some(points)) = (&given, maps, &scan.trajectory) {
                let coordinates = points.shape()[points.rank() - 1];
                given = Some(axes.size_of_maps(maps.shape(), scan.kspace.shape(), coordinates)?);
            }
            trajectory::settle_size(&mut scan, given)?;
        }
    }
    Ok(scan)
}

/// With the axes of data of `shape`, and then its coordinates.
fn read_trajectory(variable: &Variable, axes: &AxisNames, shape: &[usize]) -> Result<NDArray<f32>> {
    let trajectory::Numbers { values, is_planar } = trajectory::read_numbers(variable)?;
    let last = values.rank().saturating_sub(1);
    let coordinates_at = |axis: usize| {
        let mut sequence: Vec<usize> = (0..=last + 1).collect();
        sequence.swap(axis, last + 1);
        let moved = values.view().insert_axis(last + 1).ok()?.permute(&sequence).ok()?;
        // BART's data keep an axis of length 1 where the trajectory has its coordinates.
        let is_bart = axis == 0 && axes.as_slice().first() == Some(&Axis::X);
        if is_bart { Some(moved) } else { moved.index_axis(axis, 0).ok() }
    };
    let ends = if input::is_cfl(variable) { [0, last] } else { [last, 0] };
    let readings = if is_planar { vec![values.view()] } else { ends.into_iter().filter_map(coordinates_at).collect() };
    for points in readings {
        let Some((&count @ 1..=3, own)) = points.shape().split_last() else { continue };
        if let Some(aligned) = axes.align_trajectory(own, shape) {
            return points.copy()?.reshape([&aligned[..], &[count]].concat());
        }
    }
    Err(Error::invalid(format!(
        "a trajectory of shape {:?} does not fit data of shape {shape:?} with axes {axes}; {}",
        variable.shape(),
        advice_for(shape, variable)?
    )))
}

/// The axes with which data of `shape` fit their trajectory, or else what a trajectory needs.
fn advice_for(shape: &[usize], trajectory: &Variable) -> Result<String> {
    let own = trajectory.shape();
    let mut readings = Vec::new();
    if trajectory::read_numbers(trajectory)?.is_planar {
        readings.push(own);
    } else {
        for (count, points) in [own.split_last(), own.split_first()].into_iter().flatten() {
            if (1..=3).contains(count) {
                readings.push(points);
            }
        }
    }
    Ok(match readings.into_iter().find_map(|points| AxisNames::likely_for_trajectory(shape, points)) {
        Some(axes) => format!("likely --axes {axes}"),
        None => format!(
            "the trajectory, of shape {own:?}, needs their samples and shots, and 1 to 3 coordinates first or last"
        ),
    })
}

/// Refuses `axes` that cannot be those of data of `shape` with a trajectory.
fn check_non_cartesian(axes: &AxisNames, shape: &[usize], trajectory: &Variable) -> Result<()> {
    let fault = if axes.position(Axis::Sample).is_none() {
        format!("--traj is for non-Cartesian data, and the axes {axes} have no 'sample'")
    } else if axes.check(shape).is_err() && !shape.contains(&0) {
        format!("the axes {axes} do not fit non-Cartesian data of shape {shape:?}")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{fault}; {}", advice_for(shape, trajectory)?)))
}

fn axes_of(
    input: &Variable,
    least_rank: usize,
    trajectory: Option<&Variable>,
    given: Option<&AxisNames>,
) -> Result<AxisNames> {
    let (shape, rank) = (input.shape(), input.shape().len().max(least_rank));
    match given.map(AxisNames::as_slice) {
        // That first axis becomes x, so that a .cfl of the image has BART's axes.
        Some([Axis::Other, rest @ ..])
            if rest.starts_with(&[Axis::Sample]) && shape.first() == Some(&1) && input::is_cfl(input) =>
        {
            AxisNames::new(&[&[Axis::X], rest].concat())
        }
        Some(axes) => AxisNames::new(axes),
        None if input::is_cfl(input) && trajectory.is_some() => Ok(AxisNames::bart_non_cartesian(rank)),
        None if input::is_cfl(input) => Ok(AxisNames::bart(rank)),
        None if shape.is_empty() => Err(Error::invalid("the input is a single number, not k-space")),
        None if let Some(points) = trajectory => {
            Err(Error::invalid(format!("say what the axes of shape {shape:?} are; {}", advice_for(shape, points)?)))
        }
        None if shape.len() == 2 => AxisNames::new(&[Axis::X, Axis::Y]),
        None => Err(Error::invalid(format!(
            "say what the axes of shape {shape:?} are, and give --traj unless they are Cartesian; likely --axes {}",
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
