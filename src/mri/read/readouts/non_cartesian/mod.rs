//! Assembling readouts that come with positions off the grid. Each is a shot of its own, so averages are left to the reconstruction.

mod band;
mod checks;
mod shots;
mod units;

use std::sync::Arc;

pub(super) use self::shots::Shots;
use self::shots::points_in;
use self::units::Scaling;
pub(super) use self::units::steps_per_unit_along_x;
use super::frames::{FRAME_AXES, FrameTable, LEADING_AXES};
use super::log::Assembled;
use super::measurement::Measurement;
use super::readout_header::ReadoutHeader;
use super::scan_header::Encoding;
use crate::io::Variable;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::ops::Units;
use crate::{Error, NDArray, Result};

/// The scan of the image readouts in `rows`. Their trajectory's `units` are inferred unless they are given.
pub(super) fn assemble(
    measurement: &Arc<Measurement>,
    encoding: &Encoding,
    frames: &FrameTable,
    rows: &[usize],
    units: Option<Units>,
) -> Result<Assembled> {
    let shots = Arc::new(Shots::new(measurement, frames, rows));
    let trajectory = read_trajectory(measurement, encoding, &shots, rows, units)?;

    let axes = AxisNames::new(&[[Axis::X, Axis::Sample, Axis::Shot, Axis::Coil, Axis::Map], FRAME_AXES].concat())?;
    let mut scan = StoredScan::new(shots.clone().into_kspace(measurement), axes)?;
    scan.trajectory = Some(trajectory.points);
    scan.mask = trajectory.mask.map(|mask| Variable::holding(&measurement.path, mask));
    scan.size = Some(trajectory.scaling.size.to_vec());
    scan.crop = Some(trajectory.scaling.crop);
    scan.remarks = trajectory.scaling.remarks;

    let calibration = measurement.rows(ReadoutHeader::is_only_calibration).len();
    if calibration > 0 {
        scan.remarks.push(format!("{calibration} readouts for calibration are unused, as the scan is not Cartesian"));
    }
    scan.remarks.extend(checks::check_echo(measurement, rows)?);
    if encoding.is_from_sequence {
        scan.remarks.extend(checks::check_centres_agree(measurement, rows)?);
    }
    checks::remark_on_missing_shots(&mut scan, measurement, encoding, rows);
    checks::remark_on_uneven_frames(&mut scan, measurement, frames, rows);
    Ok(Assembled { scan, arrangement: shots })
}

/// The positions of a scan's samples, in cycles per field of view.
struct ScaledTrajectory {
    /// They have the k-space's axes, and then one for their three coordinates.
    points: NDArray<f32>,
    /// Which samples are taken, unless all are.
    mask: Option<NDArray<u32>>,
    scaling: Scaling,
}

/// Reads the trajectory of `shots`, and converts it from its `units`.
fn read_trajectory(
    measurement: &Measurement,
    encoding: &Encoding,
    shots: &Shots,
    rows: &[usize],
    units: Option<Units>,
) -> Result<ScaledTrajectory> {
    // Slices and frames mostly share a trajectory, and those of all of them could be as large as the data.
    let distinct = shots.with_distinct_trajectories(measurement)?;
    let mut array = distinct.read_points(measurement)?;
    let points = points_in(&mut array)?;
    let are_units_known = units.is_some() || encoding.is_from_sequence;
    if !are_units_known && !points.iter().any(|point| point[0] < 0.0 || point[1] < 0.0) {
        return Err(Error::invalid(
            "its trajectory is nowhere below 0, so the centre of k-space is unknown; if that is at 0, state the units, as with --traj-units",
        ));
    }

    let is_stack = encoding.encoded.matrix[2] > 1 && distinct.are_planes_without_z(points);
    let scaling = if encoding.is_from_sequence {
        Scaling::none(encoding)
    } else {
        Scaling::new(encoding, reach(points), is_stack, units)?
    };
    if is_stack {
        distinct.set_z_to_partition(points, centre_partition(measurement, encoding, rows[0]));
    }

    let mut is_taken = Vec::with_capacity(points.len());
    for point in points {
        is_taken.push(u32::from(scaling.apply(point)));
    }
    let mask = if is_taken.contains(&0) { Some(NDArray::from_vec(distinct.shape(1), is_taken)?) } else { None };

    let kspace_rank = LEADING_AXES + FRAME_AXES.len();
    let coordinates_last: Vec<usize> = (1..=kspace_rank).chain([0]).collect();
    Ok(ScaledTrajectory { points: array.permute(&coordinates_last)?, mask, scaling })
}

/// How far from 0 any of `points` is along each axis.
fn reach(points: &[[f32; 3]]) -> [f64; 3] {
    let mut most = [0.0f32; 3];
    for point in points {
        most = [0, 1, 2].map(|axis| most[axis].max(point[axis].abs()));
    }
    most.map(f64::from)
}

/// The partition of a stack of planes that passes through the centre of k-space.
fn centre_partition(measurement: &Measurement, encoding: &Encoding, first_row: usize) -> usize {
    let depth = encoding.encoded.matrix[2];
    // Siemens' converter states no centre for the partitions, which partial Fourier moves off the middle.
    if let Some(centre_counters) = measurement.header.centre_counters
        && centre_counters.are_trusted
    {
        let named = usize::from(measurement.readouts[first_row].counters.user[centre_counters.user[1]]);
        if (1..depth).contains(&named) {
            return named;
        }
    }
    encoding.centres[1].filter(|&centre| centre > 0).unwrap_or(depth / 2)
}
