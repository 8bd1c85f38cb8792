//! A scan that is given as bare arrays: telling what the axes of its k-space are, or advising the user to.

use super::{is_cfl, trajectory};
use crate::io::Variable;
use crate::job::Job;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::{Error, Result};

/// BART's axes up to that of the sets of maps.
const BART_AXES_WITH_SETS: usize = 5;
/// No scanner would use this many coils for a thin strip.
const MANY_COILS: usize = 64;

/// The scan of `job`, whose trajectory is `points` if it has one. The `maps`, or else the `sets` that are to be estimated, tell only
/// how many of BART's axes there are, and the image's size.
pub(super) fn scan(job: &Job, points: Option<&Variable>, maps: Option<&Variable>, sets: usize) -> Result<StoredScan> {
    let mut kspace = job.input.open_bare()?;
    if let (None, Some(kind)) = (&job.input.name, kspace.file().foreign_format()) {
        return Err(Error::file(&job.input.path, format!("it is {kind}")));
    }
    let mut least_rank = maps.map_or(0, |maps| maps.shape().len());
    if sets > 1 {
        least_rank = least_rank.max(BART_AXES_WITH_SETS);
    }
    let axes = axes_of(job, &kspace, least_rank, points)?;
    while is_cfl(&kspace) && kspace.shape().len() < axes.as_slice().len() {
        let rank = kspace.shape().len();
        kspace = kspace.insert_axis(rank)?;
    }
    match points {
        Some(points) => non_cartesian_scan(job, kspace, axes, points, maps),
        None => cartesian_scan(job, kspace, axes),
    }
}

fn cartesian_scan(job: &Job, kspace: Variable, axes: AxisNames) -> Result<StoredScan> {
    let mut scan = StoredScan::new(kspace, axes)?;
    let axes = &scan.axes;
    if !axes.is_cartesian() {
        let trajectory = job.spell("trajectory");
        return Err(Error::invalid(format!(
            "the axes {axes} are those of non-Cartesian data, which need {trajectory}"
        )));
    }
    if job.size.is_some() || job.trajectory_units.is_some() {
        return Err(Error::invalid(format!(
            "{} and {} are for non-Cartesian data, and the axes {axes} have no 'sample'",
            job.spell("trajectory_units"),
            job.spell("size")
        )));
    }
    // BART's axes go by convention, so many coils there are no slip of the user's.
    if let Some(doubt) = check_plausible(job, scan.kspace.shape(), axes)?
        && job.axes.is_some()
    {
        scan.remarks.push(doubt);
    }
    Ok(scan)
}

fn non_cartesian_scan(
    job: &Job,
    kspace: Variable,
    axes: AxisNames,
    points: &Variable,
    maps: Option<&Variable>,
) -> Result<StoredScan> {
    let shape = kspace.shape().to_vec();
    check_non_cartesian(job, &axes, &shape, points)?;
    let mut scan = StoredScan::new(kspace, axes)?;
    let trajectory = trajectory::read_for(job, points, &scan.axes, &shape)?;
    scan.units = job.trajectory_units.unwrap_or_default();

    let coordinates = trajectory.shape()[trajectory.rank() - 1];
    let size = match (&job.size, maps) {
        (Some(size), _) => size.clone(),
        (None, Some(maps)) => scan.axes.size_of_maps(maps.shape(), &shape, coordinates)?,
        (None, None) => scan.units.image_size(&trajectory)?,
    };
    if let Some(warning) = scan.units.check_reach(&trajectory, &size)? {
        scan.remarks.push(warning);
    }
    scan.size = Some(size);
    scan.trajectory = Some(trajectory);
    Ok(scan)
}

/// Refuses `axes` that cannot be those of data of `shape` with the trajectory `points`.
fn check_non_cartesian(job: &Job, axes: &AxisNames, shape: &[usize], points: &Variable) -> Result<()> {
    let fault = if axes.position(Axis::Sample).is_none() {
        format!("{} is for non-Cartesian data, and the axes {axes} have no 'sample'", job.spell("trajectory"))
    } else if axes.check(shape).is_err() && !shape.contains(&0) {
        format!("the axes {axes} do not fit non-Cartesian data of shape {shape:?}")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{fault}; {}", trajectory::advice_for(job, shape, points)?)))
}

/// The axes of `kspace`: the user's, or else BART's for a `.cfl`, of which there are at least `least_rank`. Any others are only guessed
/// at, in an error.
fn axes_of(job: &Job, kspace: &Variable, least_rank: usize, points: Option<&Variable>) -> Result<AxisNames> {
    let shape = kspace.shape();
    if let Some(given) = &job.axes {
        let mut names = given.as_slice().to_vec();
        // The first axis of BART's non-Cartesian data becomes x, so that a .cfl of the image has BART's axes.
        if is_cfl(kspace) && names.starts_with(&[Axis::Other, Axis::Sample]) && shape.first() == Some(&1) {
            names[0] = Axis::X;
        }
        return AxisNames::new(&names);
    }
    if is_cfl(kspace) {
        let rank = shape.len().max(least_rank);
        return Ok(if points.is_some() { AxisNames::bart_non_cartesian(rank) } else { AxisNames::bart(rank) });
    }
    if shape.is_empty() {
        return Err(Error::invalid("the input is a single number, not k-space"));
    }
    if let Some(points) = points {
        let advice = trajectory::advice_for(job, shape, points)?;
        return Err(Error::invalid(format!("say what the axes of shape {shape:?} are; {advice}")));
    }
    if shape.len() == 2 {
        return AxisNames::new(&[Axis::X, Axis::Y]);
    }
    Err(Error::invalid(format!(
        "say what the axes of shape {shape:?} are, and give {} unless they are Cartesian; likely {} {}",
        job.spell("trajectory"),
        job.spell("axes"),
        AxisNames::likely(shape)
    )))
}

/// Axes in the wrong order still give an image, but a meaningless one. So a thin strip with more coils than any scanner would use for it
/// is refused, and for what is merely odd a warning is returned.
fn check_plausible(job: &Job, shape: &[usize], axes: &AxisNames) -> Result<Option<String>> {
    let coils = axes.len_of(Axis::Coil, shape);
    let mut space: Vec<usize> = axes.spatial().into_iter().map(|axis| shape[axis]).filter(|&len| len > 1).collect();
    space.sort_unstable();
    let [.., narrow, long] = space[..] else { return Ok(None) };

    let likely = AxisNames::likely(shape);
    let doubt = format!(
        "the axes {axes} make {coils} coils and an image of {long} by {narrow}; the shape {shape:?} suggests {} {likely}",
        job.spell("axes")
    );
    if coils >= MANY_COILS && coils.min(long) >= 4 * narrow {
        return Err(Error::invalid(doubt));
    }
    let is_odd = coils > narrow && likely.position(Axis::Coil) != axes.position(Axis::Coil);
    Ok(is_odd.then(|| format!("warning: {doubt}")))
}
