//! A field map in a file of its own, which lies as the image would in a file of that format.

use super::{OpenScan, Request, described_scan, reorient};
use crate::io::{Format, Variable};
use crate::mri::scan::field_map::{Setting, cartesian_refusal, fitting};
use crate::mri::write::arrangement::{Arrangement, Coils};
use crate::mri::{Axis, Dialect, FieldMap, StoredScan};
use crate::{Complex32, Error, NDArray, Result};

/// Gives `scan` the field map of the job of `request`, if that has one.
pub(super) fn fit(scan: &mut OpenScan, request: &Request) -> Result<()> {
    let job = request.job;
    let settings = &job.field_map;
    let Some(file) = &settings.file else {
        if settings.dwell.is_some() || settings.tolerance.is_some() {
            let [dwell, tolerance, map] = ["dwell", "field_map_tolerance", "field_map"].map(|name| job.spell(name));
            return Err(Error::invalid(format!("{dwell} and {tolerance} are for {map}, and there is none")));
        }
        return Ok(());
    };

    let variable = file.open(&mut scan.stored.remarks)?;
    let mut map = FieldMap::new(read(scan, &variable, request).map_err(job.naming("field_map"))?);
    if let Some(seconds) = settings.dwell {
        map = map.dwell(seconds);
    }
    if let Some(tolerance) = settings.tolerance {
        map = map.tolerance(tolerance);
    }

    let kspace_shape = scan.stored.kspace.shape().to_vec();
    let setting = Setting { layout: &scan.coil_images, kspace_shape: &kspace_shape, readouts: scan.stored.readouts() };
    scan.stored.set_field_map(map, &setting).map_err(job.naming("field_map"))
}

/// The frequencies in `variable`, with the axes and the slices of the image that is solved for.
fn read(scan: &mut OpenScan, variable: &Variable, request: &Request) -> Result<NDArray<f32>> {
    if scan.stored.axes.is_cartesian() {
        return Err(cartesian_refusal());
    }
    let layout = &scan.coil_images;
    let format = variable.file().format();
    let picks = Arrangement::new(layout, scan.dialect, format, Coils::Combined).picks;
    let sequence: Vec<usize> = picks.iter().flatten().copied().collect();
    // One that is plainly something else is not read.
    let cropped = layout.clone().cropped(scan.stored.crop);
    let most_values: usize =
        layout.shape.iter().zip(&cropped.shape).map(|(&whole, &cropped)| whole.max(cropped)).product();
    if variable.shape().iter().product::<usize>() > most_values {
        return Err(fitting::misfit(variable.shape(), &sequence, &cropped));
    }

    let reopened = reopened_for(format, scan, request)?;
    let like_map = reopened.as_ref().unwrap_or(&scan.stored);

    let mut hertz = real_values(variable)?;
    let mut remarks = Vec::new();
    if let (Some(own), Some(wanted)) = (variable.geometry(), &like_map.geometry) {
        let third = if cropped.len_of(Axis::Z) > 1 { Axis::Z } else { Axis::Slice };
        let size = [Axis::X, Axis::Y, third].map(|axis| cropped.len_of(axis));
        hertz = reorient::like_image(hertz, own, wanted, size, &mut remarks)?;
    }

    if format == Format::Cfl && hertz.rank() <= picks.len() {
        hertz = with_picked_axes(hertz, &picks)?;
    }
    hertz = fitting::on_image_grid(hertz, &sequence, layout, scan.stored.crop)?;
    hertz = with_slices_of(&scan.stored, hertz, like_map)?;
    scan.stored.remarks.extend(remarks);
    Ok(hertz)
}

/// The values of `variable`. A `.cfl` holds even real numbers as complex ones.
fn real_values(variable: &Variable) -> Result<NDArray<f32>> {
    let values = variable.read_cast::<Complex32>()?;
    if values.imag().abs().greater(0.0).max(..).item()? != 0 {
        return Err(Error::invalid("a field map is real, in hertz, and this one is complex"));
    }
    values.real().eval()
}

/// `hertz` from a `.cfl`, whose axes mean what their places say, with one axis for each of the image's among the `picks`.
fn with_picked_axes(hertz: NDArray<f32>, picks: &[Option<usize>]) -> Result<NDArray<f32>> {
    let picked_places = (0..picks.len()).filter(|&place| picks[place].is_some());
    let shape: Vec<usize> = picked_places.map(|place| hertz.shape().get(place).copied().unwrap_or(1)).collect();
    // Slices that are not in their place can still be told by their number.
    if shape.iter().product::<usize>() == hertz.len() { hertz.reshape(shape) } else { Ok(hertz) }
}

/// The scan of a scanner's file with several slices, as it is opened for an image in `format`. NIfTI has them by their position,
/// and other formats by their counter.
fn reopened_for(format: Format, scan: &OpenScan, request: &Request) -> Result<Option<StoredScan>> {
    if !scan.dialect.is_some_and(Dialect::is_made_of_readouts) || scan.coil_images.len_of(Axis::Slice) == 1 {
        return Ok(None);
    }
    let mut job = request.job.clone();
    job.mask = None;
    let request = Request { job: &job, maps: None, output: format, ..*request };
    job.input.scan_file()?.map(|file| described_scan(file, &request)).transpose()
}

/// `hertz`, whose slices are in the sequence that they have in `like_map`, with them in that of `scan`.
fn with_slices_of(scan: &StoredScan, hertz: NDArray<f32>, like_map: &StoredScan) -> Result<NDArray<f32>> {
    let own = like_map.internal.frame_log.counters.get(&Axis::Slice);
    let wanted = scan.internal.frame_log.counters.get(&Axis::Slice);
    let axis = scan.image_axes().position(Axis::Slice).filter(|&axis| hertz.shape()[axis] > 1);
    let (Some(own), Some(wanted), Some(axis)) = (own, wanted, axis) else { return Ok(hertz) };

    let place_of = |counter| own.iter().position(|other| other == counter).expect("both have the same slices") as u32;
    hertz.gather(axis, &NDArray::from_vec(wanted.len(), wanted.iter().map(place_of).collect())?)
}
