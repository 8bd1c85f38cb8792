//! A series of ISMRMRD images, which are placed by their counters as readouts are.

use std::collections::HashMap;
use std::sync::Arc;

use super::records::ImageHead;
use super::table::Table;
use super::xml;
use crate::io::{File, Variable};
use crate::mri::read::contents::{FileContents, ReadOptions};
use crate::mri::read::dialect::Dialect;
use crate::mri::read::readouts::{FRAME_AXES, FrameTable, Space, frame_log, orient};
use crate::mri::read::summary::Summary;
use crate::mri::{Axis, AxisNames, Image, Metadata};
use crate::{Complex32, Error, NDArray, Order, Result};

/// The axes of one image. Those that tell the images apart follow them.
const IMAGE_AXES: [Axis; 4] = [Axis::X, Axis::Y, Axis::Z, Axis::Coil];

/// A series of images in its file, with the header of each.
struct Series {
    /// Images × channels × z × y × x.
    data: Variable,
    heads: Vec<ImageHead>,
    space: Space,
    metadata: Metadata,
}

/// Opens the series in `group`.
pub(super) fn open(file: &File, group: &str) -> Result<Box<dyn FileContents>> {
    let data = file.variable(&format!("{group}/data"))?;
    let heads = Table::open(file.path(), &format!("{group}/header"))?.image_heads()?;
    if heads.len() != data.shape()[0] || data.shape().contains(&0) {
        return Err(Error::invalid(format!("it has {} headers for images of shape {:?}", heads.len(), data.shape())));
    }
    let space = Space {
        matrix: [4, 3, 2].map(|axis| data.shape()[axis]),
        field_of_view: heads[0].field_of_view.map(f64::from),
    };
    Ok(Box::new(Series { data, heads, space, metadata: metadata_beside(file, group) }))
}

/// What the XML header beside `group` says. No image depends on that, so one that is absent or damaged says nothing.
fn metadata_beside(file: &File, group: &str) -> Metadata {
    let (parent, _) = group.rsplit_once('/').unwrap_or_default();
    match xml::read(file, &format!("{parent}/xml")) {
        Ok(header) => header.metadata_with(&header.encodings[0]),
        Err(_) => Metadata::default(),
    }
}

impl Series {
    fn channels(&self) -> usize {
        self.data.shape()[1]
    }

    /// The indices that the counters of the images get. If it `sorts_slices`, those go by their positions.
    fn frames(&self, sorts_slices: bool) -> FrameTable {
        FrameTable::new(self.heads.iter().map(|head| (head.frame_counters(), head.plane())), sorts_slices)
    }

    /// For each image, how many before it have the same counters.
    fn repeats(&self) -> Vec<usize> {
        let mut seen = HashMap::new();
        let mut repeats = Vec::new();
        for head in &self.heads {
            let count = seen.entry(head.frame_counters()).or_insert(0);
            repeats.push(*count);
            *count += 1;
        }
        repeats
    }

    /// Reads each image into its place. Images with the same counters follow one another on an axis of their own.
    fn read_in_place(&self, frames: &FrameTable) -> Result<Image> {
        let repeats = self.repeats();
        let most_alike = repeats.iter().max().unwrap_or(&0) + 1;
        let shape = crate::shape![self.space.matrix, self.channels(), most_alike, frames.lengths()];
        let mut values = NDArray::<Complex32>::zeros(shape.with_order(Order::ColumnMajor))?;

        let stored = self.data.read_cast::<Complex32>()?.permute(&[4, 3, 2, 1, 0])?;
        let next_axis = IMAGE_AXES.len();
        for (number, head) in self.heads.iter().enumerate() {
            let mut slot = values.view_mut().index_axis(next_axis, repeats[number])?;
            for index in frames.frame(head.frame_counters()) {
                slot = slot.index_axis(next_axis, index)?;
            }
            slot.assign(stored.view().index_axis(next_axis, number)?)?;
        }
        Image::new(values, AxisNames::new(&[&IMAGE_AXES[..], &[Axis::Other], &FRAME_AXES].concat())?)
    }
}

impl FileContents for Series {
    fn data(&self) -> Result<Variable> {
        Ok(self.data.clone())
    }

    fn metadata(&self) -> Metadata {
        self.metadata.clone()
    }

    fn summary(&self) -> Summary {
        Summary {
            dialect: Dialect::Ismrmrd,
            has_images: true,
            matrix: self.space.matrix,
            recon_matrix: self.space.matrix,
            field_of_view: self.space.stated_field_of_view(),
            coils: self.channels(),
            counters: self.frames(false).varying_counters(),
            sampling: Vec::new(),
            measurements: Vec::new(),
            remarks: Vec::new(),
        }
    }

    fn image(&self, options: ReadOptions) -> Result<Image> {
        let frames = self.frames(options.sorts_slices);
        frames.check_filling()?;
        let mut image = self.read_in_place(&frames)?;

        let declared: usize = image.values.shape()[IMAGE_AXES.len()..].iter().product();
        if declared > self.heads.len() {
            let missing = declared - self.heads.len();
            image
                .remarks
                .push(format!("{missing} of the {declared} images that its counters declare are missing, and are 0"));
        }
        let has_moved =
            |head: &ImageHead| frames.moved_slice(head.frame_counters(), &head.plane(), &self.space).is_some();
        if self.heads.iter().any(has_moved) {
            image.remarks.push(
                "warning: images with one slice counter lie in different planes; they are kept as a series, in the first one's plane".into(),
            );
        }

        if let Some(voxel_size) = self.space.voxel_size() {
            let oriented = orient(voxel_size, self.space.matrix.map(|len| len / 2), &frames.planes);
            image.frame_log = Arc::new(frame_log(&frames, Some(&oriented), std::iter::empty()));
            image.geometry = Some(oriented.geometry);
            if options.sorts_slices {
                image.remarks.extend(oriented.remark);
            }
        }
        Ok(image)
    }
}
