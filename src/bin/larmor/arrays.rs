//! A scan that is given as bare arrays: the axes of its k-space, and its trajectory.

use larmor::io::Variable;
use larmor::mri::{Axis, AxisNames, StoredScan};
use larmor::ops::stack;
use larmor::{Complex32, Error, NDArray, Result};

use crate::scan::Request;
use crate::{input, trajectory};

/// The `maps` tell only the image's size, and how many of BART's axes there are.
pub fn scan(mut kspace: Variable, request: &Request, maps: Option<&Variable>) -> Result<StoredScan> {
    let description = request.description;
    let points = description.traj.as_deref().map(input::open).transpose()?;
    let least_rank = maps.map_or(0, |maps| maps.shape().len()).max(if request.sets > 1 { 5 } else { 0 });
    let axes = axes_of(&kspace, least_rank, points.is_some(), description.axes.as_ref())?;
    if input::is_cfl(&kspace) {
        kspace = input::with_rank(kspace, axes.as_slice().len())?;
    }
    let mut scan = StoredScan::new(kspace, axes.clone())?;
    match points {
        _ if axes.is_cartesian()
            && (points.is_some() || description.size.is_some() || description.traj_units.is_some()) =>
        {
            return Err(Error::invalid(format!(
                "--traj, --traj-units and --size are for non-Cartesian data, and the axes {axes} have no 'sample'"
            )));
        }
        None if !axes.is_cartesian() => {
            return Err(Error::invalid(format!("the axes {axes} are those of non-Cartesian data, which need --traj")));
        }
        None => scan.remarks.extend(check_plausible(scan.kspace.shape(), &axes)?),
        Some(points) => {
            (scan.trajectory, scan.units) = (
                Some(read_trajectory(&points, &axes, scan.kspace.shape())?),
                description.traj_units.unwrap_or_default(),
            );
            let of_maps = |maps: &Variable| {
                scan.image_axes()
                    .spatial()
                    .into_iter()
                    .map(|axis| maps.shape().get(axis).copied().unwrap_or(1))
                    .collect()
            };
            let given = description.size.clone().or(maps.map(of_maps));
            trajectory::settle_size(&mut scan, given)?;
        }
    }
    Ok(scan)
}

/// With the axes of data of `shape`, and then its coordinates.
fn read_trajectory(variable: &Variable, axes: &AxisNames, shape: &[usize]) -> Result<NDArray<f32>> {
    let stored = variable.read_cast::<Complex32>()?;
    let (real, last) = (stored.real().eval()?, stored.rank().saturating_sub(1));
    let coordinates_at = |axis: usize| {
        let mut sequence: Vec<usize> = (0..=last + 1).collect();
        sequence.swap(axis, last + 1);
        let moved = real.view().insert_axis(last + 1).ok()?.permute(&sequence).ok()?;
        // BART's data keep an axis of length 1 where the trajectory has its coordinates.
        let is_bart = axis == 0 && axes.as_slice().first() == Some(&Axis::X);
        if is_bart { Some(moved) } else { moved.index_axis(axis, 0).ok() }
    };
    // MATLAB's users often keep a planar trajectory as kx + i ky.
    let planar = (stored.imag().norm_max().item()? > 0.0)
        .then(|| stack(&[&real, &stored.imag().eval()?], stored.rank()))
        .transpose()?;
    let ends = if input::is_cfl(variable) { [0, last] } else { [last, 0] };
    let readings = planar
        .as_ref()
        .map_or_else(|| ends.into_iter().filter_map(coordinates_at).collect(), |planar| vec![planar.view()]);
    for points in readings {
        let Some((&count @ 1..=3, own)) = points.shape().split_last() else { continue };
        let is_whole = |aligned: &Vec<usize>| {
            [Axis::Sample, Axis::Shot].into_iter().all(|axis| axes.len_of(axis, aligned) == axes.len_of(axis, shape))
        };
        if let Some(aligned) = axes.align_mask(own, shape).ok().filter(is_whole) {
            return points.copy()?.reshape([&aligned[..], &[count]].concat());
        }
    }
    Err(Error::invalid(format!(
        "a trajectory of shape {:?} does not fit data of shape {shape:?} with axes {axes}: it needs their samples and shots, and 1 to 3 coordinates first or last",
        variable.shape()
    )))
}

fn axes_of(input: &Variable, least_rank: usize, has_trajectory: bool, given: Option<&AxisNames>) -> Result<AxisNames> {
    let (shape, rank) = (input.shape(), input.shape().len().max(least_rank));
    match given.map(AxisNames::as_slice) {
        // That first axis becomes x, so that a .cfl of the image has BART's axes.
        Some([Axis::Other, rest @ ..])
            if rest.starts_with(&[Axis::Sample]) && shape.first() == Some(&1) && input::is_cfl(input) =>
        {
            AxisNames::new(&[&[Axis::X], rest].concat())
        }
        Some(axes) => AxisNames::new(axes),
        None if input::is_cfl(input) && has_trajectory => Ok(AxisNames::bart_non_cartesian(rank)),
        None if input::is_cfl(input) => Ok(AxisNames::bart(rank)),
        None if shape.is_empty() => Err(Error::invalid("the input is a single number, not k-space")),
        None if has_trajectory => {
            let likely = ["sample", "shot,sample", "coil,shot,sample", "time,coil,shot,sample"][shape.len().min(4) - 1];
            Err(Error::invalid(format!("say what the axes of shape {shape:?} are, as in --axes {likely}")))
        }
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
