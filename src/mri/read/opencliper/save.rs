//! Saving scans and images in any of the three forms, a few frames at a time.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::path::Path;

use super::output::{COIL, Mask, Output, TIME};
use super::{container, origin, pair, series, trajectories};
use crate::io::{Drafts, Format, ReadBlock, Writer};
use crate::layout::Block;
use crate::mri::{Acquisition, Axis, AxisNames, Image, Scan, StoredScan};
use crate::{Complex32, Error, NDArray, Order, Result};

/// The copies of a frame's k-space that assembling it, moving its origin and reordering it take.
const FRAME_COPIES: u64 = 6;
/// The bytes that each element of a mask takes: its value as it is read, and the steps to OpenCLIPER's kind.
const MASK_BYTES: u64 = 24;

/// Saves `scan` with its maps and its mask: as a container to a `.mat`, as a pair to a `.cfl`, or as a series of
/// files that start with the stem of a `.raw`. A mask with length 1 in `x` is one of rows, and any other one of pixels.
///
/// Only a container holds a non-Cartesian scan. It gets the trajectory in cycles per field of view, but no density weights, and keeps
/// the image's size only through the maps.
///
/// # Errors
/// If the extension names none of the three forms, the scan's arrays do not fit each other, it has an axis that the form lacks or a
/// trajectory that it cannot hold, its mask differs between coils, an earlier scan's files would be taken to belong to it, or a file cannot be written.
pub fn save_scan(path: impl AsRef<Path>, scan: &Acquisition) -> Result<()> {
    let trajectory = written_trajectory(scan, &scan.check()?.size())?;
    let read = |block: &Block| Ok(NDArray::from_raw(scan.kspace.raw().block(block)?.copy_on_host(Order::ColumnMajor)?));
    let kspace =
        Kspace { axes: &scan.axes, shape: scan.kspace.shape(), read: &read, image_axes: scan.image_axes(), trajectory };
    kspace.save(path.as_ref(), scan.maps.as_ref(), scan.mask.as_ref())
}

/// Saves a scan that is still in its file as [`save_scan`] does, reading a few frames at a time.
///
/// # Errors
/// If one frame, the maps and the mask together need more than `max_memory` bytes, the scan's file cannot be read, or
/// [`save_scan`] would refuse the path or the axes.
pub fn save_stored_scan(path: impl AsRef<Path>, scan: &StoredScan, max_memory: u64) -> Result<()> {
    let trajectory = written_trajectory(scan, &scan.coil_image_layout()?.size())?;
    let read = |block: &Block| scan.kspace.clone().block(block)?.read_cast();
    let kspace =
        Kspace { axes: &scan.axes, shape: scan.kspace.shape(), read: &read, image_axes: scan.image_axes(), trajectory };
    let needed = bytes_needed(scan, &kspace.written_shape()?);
    if needed > max_memory {
        return Err(Error::above_memory_limit("writing a frame for OpenCLIPER needs", needed, max_memory));
    }

    let maps = scan.maps.as_ref().map(|maps| maps.read_cast()).transpose()?;
    let mut mask = None;
    if let Some(stored) = &scan.mask {
        let sampled = stored.read_cast::<Complex32>()?.not_equal(Complex32::ZERO).eval()?;
        mask = Some(if scan.internal.has_unshifted_mask { sampled.fftshift(&scan.axes.spatial())? } else { sampled });
    }
    kspace.save(path.as_ref(), maps.as_ref(), mask.as_ref())
}

/// Saves `image` as a container to a `.mat`, as a pair to a `.cfl`, or as a series of files that start with the stem of a `.raw`.
///
/// # Errors
/// If the extension names none of the three forms, the image is empty or has several coils or an axis that the form lacks, an
/// earlier scan's files would be taken to belong to it, or a file cannot be written.
pub fn save_image(path: impl AsRef<Path>, image: &Image) -> Result<()> {
    let values = image.axes.arrange(image.values.view(), &written_axes(&image.axes))?;
    let mut writer = image_writer(path, None)?;
    writer.write("", &values)?;
    writer.finish()
}

/// A writer that saves its one array as [`save_image`] does. The array may come in blocks, and has the axes `x,y,z,coil,time`
/// and any further ones of time, with one coil.
///
/// With a `name`, a `.mat` keeps its other arrays and gains the images under that name, in OpenCLIPER's order of axes. The name
/// `XData` brings `Dims` along, which makes the file a container.
///
/// # Errors
/// If the extension names none of the three forms, or there is a name and the file is no `.mat`.
pub(crate) fn image_writer(path: impl AsRef<Path>, name: Option<&str>) -> Result<Writer> {
    let path = path.as_ref();
    let format = format_of(path)?;
    if name.is_some() && format != Format::Mat {
        return Err(Error::file(path, "of OpenCLIPER's files, only the .mat has names"));
    }

    let target = path.to_owned();
    let name = name.map(str::to_owned);
    let save = move |shape: &[usize], read: ReadBlock| draft_images(&target, name.as_deref(), shape, read);
    Ok(Writer::relaying(path, format, Box::new(save)))
}

/// Drafts the files of images of `shape`, whose frames `read` gives. With a `name`, they are added to a `.mat`.
fn draft_images(path: &Path, name: Option<&str>, shape: &[usize], read: ReadBlock) -> Result<Drafts> {
    if shape.len() <= TIME || shape.contains(&0) {
        return Err(Error::invalid(format!("shape {shape:?} is empty, or lacks some of x,y,z,coil,time")));
    }
    if shape[COIL] > 1 {
        return Err(Error::invalid(format!("OpenCLIPER's images have no coils, and these have {}", shape[COIL])));
    }
    let output = Output { shape, read, has_images: true, maps: None, mask: None, trajectory: None };
    match name {
        Some(name) => container::add_images(path, name, &output),
        None => draft(path, &output),
    }
}

/// A scan's k-space, with the scan's own axes.
struct Kspace<'a> {
    axes: &'a AxisNames,
    shape: &'a [usize],
    read: ReadBlock<'a>,
    /// The axes of the scan's images and maps.
    image_axes: AxisNames,
    /// The trajectory as it is written, if the scan is not Cartesian.
    trajectory: Option<NDArray<f32>>,
}

impl Kspace<'_> {
    /// The shape that the k-space has with the [written axes](written_axes).
    fn written_shape(&self) -> Result<Vec<usize>> {
        let (_, shape) = self.axes.arrangement(self.shape, &written_axes(self.axes))?;
        Ok(shape)
    }

    /// Saves the k-space with `maps`, which have the images' axes, and `mask`, which has the scan's.
    fn save(&self, path: &Path, maps: Option<&NDArray<Complex32>>, mask: Option<&NDArray<u32>>) -> Result<()> {
        let wanted = written_axes(&self.image_axes);
        let shape = self.written_shape()?;
        let output = Output {
            shape: &shape,
            read: &|frames| self.read_frames(frames),
            has_images: false,
            maps: maps.map(|maps| self.image_axes.arrange(maps.view(), &wanted[..TIME])).transpose()?,
            mask: mask.map(|mask| self.written_mask(mask)).transpose()?,
            trajectory: self.trajectory.as_ref(),
        };
        draft(path, &output)?.publish()
    }

    /// Reads the block `frames` of the array that is written.
    fn read_frames(&self, frames: &Block) -> Result<NDArray<Complex32>> {
        let names = self.axes.as_slice();
        let mut own = Block { start: vec![0; names.len()], shape: self.shape.to_vec() };
        let mut last_time = TIME;
        for (axis, name) in names.iter().enumerate() {
            let written = match name {
                Axis::Time => TIME,
                Axis::Other => {
                    last_time += 1;
                    last_time
                }
                _ => continue,
            };
            own.start[axis] = frames.start[written];
            own.shape[axis] = frames.shape[written];
        }

        let centred = (self.read)(&own)?;
        let arranged = self.axes.arrange(centred.view(), &written_axes(self.axes))?;
        if self.axes.is_cartesian() { origin::to_start(&arranged, &[0, 1, 2]) } else { arranged.copy() }
    }

    /// Converts the scan's `mask` to one of OpenCLIPER's two kinds. A Cartesian one gets its origin at index 0.
    fn written_mask(&self, mask: &NDArray<u32>) -> Result<Mask> {
        let mask = self.axes.arrange(mask.view(), &written_axes(self.axes))?;
        if mask.shape()[COIL] > 1 {
            return Err(Error::invalid("OpenCLIPER's files have one mask for all coils"));
        }
        let mut shape = self.written_shape()?;
        shape[0] = mask.shape()[0];
        shape[COIL] = 1;
        let mut sampled = mask.broadcast(&shape)?.not_equal(0).eval()?;
        if self.axes.is_cartesian() {
            sampled = sampled.ifftshift(&[0, 1, 2])?;
        }
        Ok(if shape[0] == 1 { Mask::Rows(sampled) } else { Mask::Pixels((&sampled * 255).cast().eval()?) })
    }
}

/// The memory that saving `scan` takes, whose k-space is written with the shape `written`.
fn bytes_needed(scan: &StoredScan, written: &[usize]) -> u64 {
    let count = |shape: &[usize]| shape.iter().fold(1, |count: u64, &len| count.saturating_mul(len as u64));
    let frame = count(&written[..TIME]).saturating_mul(FRAME_COPIES);
    let maps = scan.maps.as_ref().map_or(0, |maps| count(maps.shape()));
    let mut bytes = frame.saturating_add(maps).saturating_mul(size_of::<Complex32>() as u64);
    if let Some(mask) = &scan.mask {
        let mut shape = written.to_vec();
        shape[0] = scan.axes.len_of(written_axes(&scan.axes)[0], mask.shape());
        shape[COIL] = 1;
        bytes = bytes.saturating_add(count(&shape).saturating_mul(MASK_BYTES));
    }
    bytes
}

/// The axes that data with `axes` are written with. Any `_` is a further axis of time.
fn written_axes(axes: &AxisNames) -> Vec<Axis> {
    let others = axes.as_slice().iter().copied().filter(|&axis| axis == Axis::Other);
    let [across, down] = if axes.is_cartesian() { [Axis::X, Axis::Y] } else { [Axis::Sample, Axis::Shot] };
    [across, down, Axis::Z, Axis::Coil, Axis::Time].into_iter().chain(others).collect()
}

/// The trajectory of `scan`, whose images have `size`, as it is written. A Cartesian scan has none.
fn written_trajectory<V, M>(scan: &Scan<V, M>, size: &[usize]) -> Result<Option<NDArray<f32>>> {
    match &scan.trajectory {
        Some(points) => trajectories::to_write(points, &scan.axes, scan.units, size).map(Some),
        None if scan.axes.is_cartesian() => Ok(None),
        None => Err(Error::invalid(format!("data with the axes {} need a trajectory", scan.axes))),
    }
}

/// The format that the extension of `path` names, if it is one of OpenCLIPER's.
fn format_of(path: &Path) -> Result<Format> {
    match Format::for_output(path)? {
        format @ (Format::Mat | Format::Cfl | Format::Raw) => Ok(format),
        other => Err(Error::file(path, format!("OpenCLIPER's files are .mat, .cfl or .raw, not {other}"))),
    }
}

/// Drafts the files of `output` in the form that the extension of `path` names.
fn draft(path: &Path, output: &Output) -> Result<Drafts> {
    match format_of(path)? {
        Format::Mat => container::write(path, output),
        _ if output.shape[TIME + 1..].iter().any(|&len| len > 1) => {
            Err(Error::file(path, "only OpenCLIPER's .mat has several axes of time"))
        }
        _ if output.trajectory.is_some() => Err(Error::file(path, "only OpenCLIPER's .mat has trajectories")),
        Format::Cfl => pair::write(path, output),
        _ => series::write(path, output),
    }
}
