//! Reading the voxel size and the orientation from a header, in millimetres and seconds.

use super::header::{self, Header, MOST_AXES, TIME};
use super::rotation::Rotation;
use crate::io::common::{Geometry, UntimedStep};

/// The geometry of an image of `rank` axes.
pub(super) fn geometry(header: &Header, rank: usize) -> Geometry {
    let [handedness, stored_steps @ ..] = header.get::<{ MOST_AXES + 1 }>(header::STEPS);
    let is_stated = |step: f64| step.is_finite() && step != 0.0;
    let has_time_step = is_stated(stored_steps[TIME]);
    let mut steps = stored_steps.map(|step| if is_stated(step) { step.abs() } else { 1.0 });

    // Without a time step the voxel size ends with space, unless a later axis has a step worth keeping.
    let has_later_step = steps.iter().take(rank).skip(TIME + 1).any(|&step| step != 1.0);
    let count = if has_time_step || has_later_step { rank } else { rank.min(TIME) };
    let untimed = |units| (count > TIME).then_some(UntimedStep { step: steps[TIME], units });
    if header.is_analyze() {
        return Geometry { untimed_step: untimed(0), ..Geometry::new(&steps[..count]) };
    }

    let units = header.get::<1>(header::UNITS)[0] as u8;
    let millimetres = millimetres_in(units & header::SPACE_UNIT_BITS);
    let time_units = if has_time_step { units & header::TIME_UNIT_BITS } else { 0 };
    let seconds = seconds_in(time_units);
    let untimed_step = if seconds.is_none() { untimed(time_units) } else { None };

    let affine = stored_affine(header, [steps[0], steps[1], steps[2]], handedness);
    let affine = affine.map(|rows| rows.map(|row| row.map(|number| number * millimetres)));
    for step in &mut steps[..TIME] {
        *step *= millimetres;
    }
    steps[TIME] *= seconds.unwrap_or(1.0);
    Geometry { voxel_size: steps[..count].to_vec(), affine, space: space(header), untimed_step }
}

/// The affine in the file's own units: the one that it states, or else the one that its quaternion gives.
fn stored_affine(header: &Header, steps: [f64; 3], handedness: f64) -> Option<[[f64; 4]; 3]> {
    let [quaternion_space, affine_space] = header.get(header::SPACES);
    if affine_space > 0.0 {
        return Some(bytemuck::cast::<[f64; 12], _>(header.get(header::AFFINE)));
    }
    if quaternion_space > 0.0 {
        let [b, c, d, origin @ ..] = header.get::<6>(header::QUATERNION);
        let rotation = Rotation { quaternion: [b, c, d], handedness: if handedness < 0.0 { -1.0 } else { 1.0 } };
        return Some(rotation.affine(steps, origin));
    }
    None
}

/// The code for whose coordinates [`stored_affine`] gives. If the file states none, it is 1, for the scanner's.
fn space(header: &Header) -> i32 {
    let [quaternion_space, affine_space] = header.get(header::SPACES);
    let space = if affine_space > 0.0 { affine_space } else { quaternion_space.max(1.0) };
    space as i32
}

/// The millimetres in a unit of space. An unknown unit counts as one.
fn millimetres_in(unit: u8) -> f64 {
    match unit {
        header::METRES => 1e3,
        header::MICROMETRES => 1e-3,
        _ => 1.0,
    }
}

/// The seconds in the unit of the fourth axis, if that is a time.
fn seconds_in(unit: u8) -> Option<f64> {
    match unit {
        header::SECONDS => Some(1.0),
        header::MILLISECONDS => Some(1e-3),
        header::MICROSECONDS => Some(1e-6),
        _ => None,
    }
}
