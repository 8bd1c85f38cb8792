//! Writing a series of images as ISMRMRD: an array of them all, and a table of their headers and one of their attributes.
//!
//! Each frame is one image, which is flat or a volume. An image's number is its index in those three.

use std::path::Path;

use hdf5::types::VarLenAscii;
use hdf5::{Dataset, Extent, Group, H5Type};
use ndarray::ArrayView2;

use super::create_dataset_group;
use super::image_headers::{self, attributes_of, head_of};
use super::records::ImageHead;
use crate::io::{Drafts, FileResult, Hdf5Draft};
use crate::mri::scan::frame_log::FrameIndex;
use crate::mri::write::series::{Series, SeriesWriter};
use crate::{Complex32, Result};

/// The headers and the attributes that HDF5 stores together. Only what is stored in chunks can be added to later.
const ROWS_PER_CHUNK: usize = 64;

/// A complex voxel, with ISMRMRD's names for its parts.
#[derive(H5Type)]
#[repr(C)]
struct ComplexVoxel {
    real: f32,
    imag: f32,
}

/// The datasets of a series.
struct Datasets {
    /// Images × 1 channel × z × y × x.
    voxels: Dataset,
    heads: Dataset,
    attributes: Dataset,
}

/// A series that is being written.
struct ImageWriter {
    series: Series,
    /// They stand before their file, so that they are closed first.
    datasets: Datasets,
    file: Hdf5Draft,
    remarks: Vec<String>,
}

/// Starts to write `series` as a draft of `path`.
pub(in crate::mri::write) fn begin_images(path: &Path, series: Series) -> Result<Box<dyn SeriesWriter>> {
    let mut remarks = image_headers::check(&series)?;
    let header = image_headers::xml_header(&series);
    let file = Hdf5Draft::new(path)?;
    let datasets = file.write(|file| Datasets::new(&create_dataset_group(file, &header)?, &series))?;
    remarks.extend(header.remarks);
    Ok(Box::new(ImageWriter { series, datasets, file, remarks }))
}

impl Datasets {
    /// Makes room for all of `series` in the `parent` group.
    fn new(parent: &Group, series: &Series) -> FileResult<Self> {
        let group = parent.create_group("image_0")?;
        let images = Extent::resizable(image_count(series));
        let table = || group.new_dataset_builder().packed(true).obj_track_times(false).chunk(ROWS_PER_CHUNK);

        let [x, y, z] = series.size();
        let array = group.new_dataset_builder().obj_track_times(false).chunk([1, 1, 1, y, x]);
        let array = if series.is_complex { array.empty::<ComplexVoxel>() } else { array.empty::<f32>() };
        Ok(Self {
            voxels: array.shape((images, 1, z, y, x)).create("data")?,
            heads: table().empty::<ImageHead>().shape(images).create("header")?,
            attributes: table().empty::<VarLenAscii>().shape(images).create("attributes")?,
        })
    }

    /// Writes the `voxels` of the image `number`, a plane at a time and each as `stored` makes it.
    fn write_voxels<T: H5Type>(
        &self,
        number: usize,
        voxels: &[Complex32],
        stored: fn(&Complex32) -> T,
    ) -> FileResult<()> {
        let shape = self.voxels.shape();
        let [height, width] = [shape[3], shape[4]];
        for (z, plane) in voxels.chunks_exact(height * width).enumerate() {
            let plane: Vec<T> = plane.iter().map(stored).collect();
            let plane = ArrayView2::from_shape([height, width], &plane).expect("it has a plane's voxels");
            self.voxels.write_slice(plane, (number, 0, z, .., ..))?;
        }
        Ok(())
    }
}

impl SeriesWriter for ImageWriter {
    fn write(&mut self, frame: FrameIndex, voxels: &[Complex32]) -> Result<()> {
        let number = number_of(&self.series, frame);
        let attributes = attributes_of(&self.series, frame);
        let head = head_of(&self.series, frame, number, &attributes);
        let datasets = &self.datasets;
        self.file.write(|_| {
            datasets.heads.write_slice(&[head], number..number + 1)?;
            datasets.attributes.write_slice(&[attributes], number..number + 1)?;
            if self.series.is_complex {
                datasets.write_voxels(number, voxels, |voxel| ComplexVoxel { real: voxel.re, imag: voxel.im })
            } else {
                datasets.write_voxels(number, voxels, |voxel| voxel.re)
            }
        })
    }

    fn finish_into(self: Box<Self>, drafts: &mut Drafts) -> Result<Vec<String>> {
        // Closing a dataset would hide a failure to write what is cached.
        self.file.write(|file| Ok(file.flush()?))?;
        drop(self.datasets);
        drafts.append(self.file.finish()?)?;
        Ok(self.remarks)
    }
}

/// The indices of `frame`, from the one that runs fastest through the images to the slowest.
fn fastest_first(frame: FrameIndex) -> [usize; 7] {
    [frame.slice, frame.echo, frame.time, frame.rep, frame.set, frame.other, frame.map]
}

fn image_count(series: &Series) -> usize {
    fastest_first(series.counts()).iter().product()
}

/// The number of the image that is `frame` of `series`.
fn number_of(series: &Series, frame: FrameIndex) -> usize {
    let mut number = 0;
    for (index, count) in fastest_first(frame).into_iter().zip(fastest_first(series.counts())).rev() {
        number = number * count + index;
    }
    number
}
