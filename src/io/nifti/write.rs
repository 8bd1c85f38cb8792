//! Writing `.nii` and `.nii.gz`: version 1, or 2 if an axis is too long for that.

use std::io::Write;
use std::path::Path;

use super::geometry::Rotation;
use super::header::{self, Header};
use super::{CODES, Geometry, MOST_AXES};
use crate::Order::{self, ColumnMajor};
use crate::io::decode::Stored;
use crate::io::deflate::Deflater;
use crate::io::drafts::Draft;
use crate::io::encode::begin_packed;
use crate::io::fault::{Parsed, refuse};
use crate::io::format::extension;
use crate::io::sink::{Destination, Head};
use crate::io::slabs::Slabs;

/// The fourth axis, which viewers take to be time.
const TIME: usize = 3;

pub fn begin(path: &Path, head: &Head) -> Parsed<(Order, Destination, Vec<Draft>)> {
    let (header, stored) = (header(head)?.bytes, Stored::new(head.dtype, false));
    if extension(path).as_deref() != Some("nii.gz") {
        return begin_packed(path, &header, head, ColumnMajor, stored);
    }
    let draft = Draft::new(path)?;
    let (file, level) = (draft.file.clone(), head.options.deflate);
    let pour = move |slabs: &Slabs| {
        let mut out = Deflater::gzip(&*file, level)?;
        out.write_all(&header)?;
        slabs.visit_bytes(ColumnMajor, stored, &mut |bytes| Ok(out.write_all(bytes)?))?;
        Ok(out.finish()?)
    };
    Ok((ColumnMajor, Destination::Sequence(Box::new(pour)), vec![draft]))
}

fn header(head: &Head) -> Parsed<Header> {
    let shape = &head.shape;
    if shape.iter().skip(MOST_AXES).any(|&len| len != 1) || shape.contains(&0) {
        refuse!("NIfTI holds up to {MOST_AXES} axes, none of them empty, so not the shape {shape:?}");
    }
    let mut header = Header::new(shape.iter().any(|&len| len > i16::MAX as usize));
    let lengths = (0..MOST_AXES).map(|axis| shape.get(axis).map_or(1.0, |&len| len as f64));
    header.set(
        header::DIMENSIONS,
        &[shape.len().clamp(1, MOST_AXES) as f64].into_iter().chain(lengths).collect::<Vec<_>>(),
    );
    let (code, _) = CODES.iter().find(|(_, dtype)| *dtype == head.dtype).expect("every type has a code");
    header.set(header::DATA_TYPE, &[f64::from(*code)]);
    header.set(header::BITS, &[8.0 * head.dtype.size() as f64]);
    header.set(header::SCALING, &[1.0, 0.0]);
    set_steps(&mut header, 1.0, std::array::from_fn(unknown_step));
    if let Some(geometry) = &head.options.geometry {
        set_geometry(&mut header, geometry)?;
    }
    Ok(header)
}

/// Viewers need some step in space. A time step of 1 would pass for a measured one.
fn unknown_step(axis: usize) -> f64 {
    if axis == TIME { 0.0 } else { 1.0 }
}

fn set_steps(header: &mut Header, handedness: f64, steps: [f64; MOST_AXES]) {
    header.set(header::STEPS, &[&[handedness], &steps[..]].concat());
}

fn set_geometry(header: &mut Header, geometry: &Geometry) -> Parsed<()> {
    let Geometry { voxel_size, affine, space, untimed_step } = geometry;
    if !voxel_size.iter().all(|step| step.is_finite() && *step > 0.0) {
        refuse!("the voxel size {voxel_size:?} is not above 0 on every axis");
    }
    let step = |axis: usize| match (voxel_size.get(axis), affine) {
        (Some(&step), _) => step,
        (None, Some(rows)) if axis < TIME => rows.iter().map(|row| row[axis] * row[axis]).sum::<f64>().sqrt(),
        (None, _) => unknown_step(axis),
    };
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
    header.set(header::SPACES, &[rotation.as_ref().map_or(0, |_| *space), *space].map(f64::from));
    header.set(header::AFFINE, affine.as_flattened());
    if let Some(rotation) = rotation {
        header.set(header::QUATERNION, &[rotation.quaternion, affine.map(|row| row[3])].concat());
    }
    Ok(())
}
