//! Writing `.nii` and `.nii.gz`: version 1, or 2 if an axis is too long for that.

use std::io::Write;
use std::path::Path;

use super::header::{self, CODES, Header, MOST_AXES, TIME};
use super::rotation::Rotation;
use crate::Order;
use crate::io::atomic::Draft;
use crate::io::bytes::{Deflater, StoredType};
use crate::io::common::{FileResult, Geometry, extension_of, refuse};
use crate::io::interface::{Destination, DraftedArray, NewArray, begin_packed};

pub(super) fn begin(path: &Path, array: &NewArray) -> FileResult<DraftedArray> {
    let header = header_for(array)?.bytes;
    let stored = StoredType::little_endian(array.dtype);
    if extension_of(path).as_deref() != Some("nii.gz") {
        return begin_packed(path, &header, array, Order::ColumnMajor, stored);
    }

    let draft = Draft::new(path)?;
    let file = draft.file.clone();
    let level = array.options.deflate;
    let destination = Destination::sequential(Order::ColumnMajor, move |slabs| {
        let mut out = Deflater::gzip(&*file, level)?;
        out.write_all(&header)?;
        slabs.visit_bytes(Order::ColumnMajor, stored, &mut |bytes| Ok(out.write_all(bytes)?))?;
        Ok(out.finish()?)
    });
    Ok(DraftedArray { drafts: vec![draft], destination })
}

fn header_for(array: &NewArray) -> FileResult<Header> {
    let shape = &array.shape;
    if shape.iter().skip(MOST_AXES).any(|&len| len != 1) || shape.contains(&0) {
        refuse!("NIfTI holds up to {MOST_AXES} axes, none of them empty, so not the shape {shape:?}");
    }

    let needs_version_2 = shape.iter().any(|&len| len > i16::MAX as usize);
    let mut header = Header::new(needs_version_2);
    let mut dimensions = vec![shape.len().clamp(1, MOST_AXES) as f64];
    dimensions.extend((0..MOST_AXES).map(|axis| shape.get(axis).map_or(1.0, |&len| len as f64)));
    header.set(header::DIMENSIONS, &dimensions);

    let (code, _) = CODES.iter().find(|(_, dtype)| *dtype == array.dtype).expect("every type has a code");
    header.set(header::DATA_TYPE, &[f64::from(*code)]);
    header.set(header::BITS, &[8.0 * array.dtype.size() as f64]);
    header.set(header::SCALING, &[1.0, 0.0]);
    set_steps(&mut header, 1.0, std::array::from_fn(unknown_step));
    if let Some(geometry) = &array.options.geometry {
        set_geometry(&mut header, geometry)?;
    }
    Ok(header)
}

/// The step that is written where none is known. Viewers need one in space, but a time step of 1 would pass for a
/// measured one.
fn unknown_step(axis: usize) -> f64 {
    if axis == TIME { 0.0 } else { 1.0 }
}

fn set_steps(header: &mut Header, handedness: f64, steps: [f64; MOST_AXES]) {
    header.set(header::STEPS, &[&[handedness], &steps[..]].concat());
}

fn set_geometry(header: &mut Header, geometry: &Geometry) -> FileResult<()> {
    let Geometry { voxel_size, affine, space, untimed_step } = geometry;
    if !voxel_size.iter().all(|step| step.is_finite() && *step > 0.0) {
        refuse!("the voxel size {voxel_size:?} is not above 0 on every axis");
    }

    let step = |axis: usize| step_along(geometry, axis);
    let rotation = affine.as_ref().and_then(|affine| Rotation::of(affine, [0, 1, 2].map(step)));
    let handedness = rotation.as_ref().map_or(1.0, |rotation| rotation.handedness);
    set_steps(header, handedness, std::array::from_fn(step));

    let time_units = match (voxel_size.get(TIME), untimed_step) {
        (None, _) => 0,
        (Some(&step), Some(as_read)) if step == as_read.step => as_read.units,
        (Some(_), _) => header::SECONDS,
    };
    header.set(header::UNITS, &[f64::from(header::MILLIMETRES + time_units)]);

    let Some(affine) = affine else { return Ok(()) };
    // Some programs read only the quaternion, and others only the affine.
    let quaternion_space = if rotation.is_some() { *space } else { 0 };
    header.set(header::SPACES, &[quaternion_space, *space].map(f64::from));
    header.set(header::AFFINE, affine.as_flattened());
    if let Some(rotation) = rotation {
        header.set(header::QUATERNION, &[rotation.quaternion, affine.map(|row| row[3])].concat());
    }
    Ok(())
}

/// The step along `axis`: the one that is stated, or else the one that the affine implies.
fn step_along(geometry: &Geometry, axis: usize) -> f64 {
    if let Some(&step) = geometry.voxel_size.get(axis) {
        return step;
    }
    match geometry.affine {
        Some(rows) if axis < TIME => rows.iter().map(|row| row[axis] * row[axis]).sum::<f64>().sqrt(),
        _ => unknown_step(axis),
    }
}
