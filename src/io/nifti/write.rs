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

const MILLIMETRES_AND_SECONDS: f64 = 10.0;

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
    header.set(header::STEPS, &[1.0; MOST_AXES + 1]);
    if let Some(geometry) = &head.options.geometry {
        set_geometry(&mut header, geometry)?;
    }
    Ok(header)
}

fn set_geometry(header: &mut Header, geometry: &Geometry) -> Parsed<()> {
    let Geometry { voxel_size, affine, space } = geometry;
    if !voxel_size.iter().all(|step| step.is_finite() && *step > 0.0) {
        refuse!("the voxel size {voxel_size:?} is not above 0 on every axis");
    }
    let column_length =
        |axis: usize| Some(affine.as_ref()?.iter().map(|row| row[axis] * row[axis]).sum::<f64>().sqrt());
    let step =
        |axis: usize| voxel_size.get(axis).copied().or_else(|| (axis < 3).then(|| column_length(axis))?).unwrap_or(1.0);
    let rotation = affine.as_ref().and_then(|affine| Rotation::of(affine, [0, 1, 2].map(step)));
    let handedness = rotation.as_ref().map_or(1.0, |rotation| rotation.handedness);
    header.set(header::STEPS, &[handedness].into_iter().chain((0..MOST_AXES).map(step)).collect::<Vec<_>>());
    header.set(header::UNITS, &[MILLIMETRES_AND_SECONDS]);
    let Some(affine) = affine else { return Ok(()) };
    // Some programs read only the quaternion, and others only the affine.
    header.set(header::SPACES, &[rotation.as_ref().map_or(0, |_| *space), *space].map(f64::from));
    header.set(header::AFFINE, affine.as_flattened());
    if let Some(rotation) = rotation {
        header.set(header::QUATERNION, &[rotation.quaternion, affine.map(|row| row[3])].concat());
    }
    Ok(())
}
