//! A series of ISMRMRD images.

use std::collections::HashMap;

use super::counters::{self, Counters, SLICE};
use super::geometry::geometry;
use super::records::ImageHead;
use super::table::Table;
use crate::io::{File, Variable};
use crate::mri::read::header::Space;
use crate::mri::read::{Choices, Dialect, Source, Summary};
use crate::mri::{Axis, AxisNames, Image};
use crate::{Complex32, Error, NDArray, Order, Result};

struct Series {
    /// Images × channels × z × y × x.
    data: Variable,
    heads: Vec<ImageHead>,
    space: Space,
}

pub(super) fn open(file: &File, group: &str) -> Result<Box<dyn Source>> {
    let data = file.variable(&format!("{group}/data"))?;
    let heads = Table::open(file.path(), &format!("{group}/header"))?.image_heads()?;
    if heads.len() != data.shape()[0] || data.shape().contains(&0) {
        return Err(Error::invalid(format!("it has {} headers for images of shape {:?}", heads.len(), data.shape())));
    }
    let space = Space {
        matrix: [4, 3, 2].map(|axis| data.shape()[axis]),
        field_of_view: heads[0].field_of_view.map(f64::from),
    };
    Ok(Box::new(Series { data, heads, space }))
}

impl Series {
    fn counters(&self, sorts_slices: bool) -> Counters {
        Counters::new(self.heads.iter().map(|head| (head.counts(), head.pose())), sorts_slices)
    }
}

impl Source for Series {
    fn data(&self) -> Result<Variable> {
        Ok(self.data.clone())
    }

    fn summary(&self) -> Summary {
        Summary {
            dialect: Dialect::Ismrmrd,
            has_images: true,
            matrix: self.space.matrix,
            recon_matrix: self.space.matrix,
            field_of_view: self.space.stated_field_of_view(),
            coils: self.data.shape()[1],
            counters: self.counters(false).listed(),
            sampling: Vec::new(),
        }
    }

    /// Images with the same counters follow one another on an axis of their own.
    fn image(&self, choices: Choices) -> Result<Image> {
        let counters = self.counters(choices.sorts_slices);
        counters.check_filling()?;
        let mut seen = HashMap::new();
        let mut places = Vec::new();
        for head in &self.heads {
            let turn = seen.entry(head.counts()).and_modify(|turn| *turn += 1).or_insert(0);
            places.push([&[*turn][..], &counters.frame(head.counts())].concat());
        }
        let turns = seen.into_values().max().unwrap_or(0) + 1;

        let shape = crate::shape![self.space.matrix, self.data.shape()[1], turns, counters.lengths()];
        let mut values = NDArray::<Complex32>::zeros(shape.with_order(Order::ColumnMajor))?;
        let stored = self.data.read_cast::<Complex32>()?.permute(&[4, 3, 2, 1, 0])?;
        for (number, place) in places.into_iter().enumerate() {
            let mut slot = place.into_iter().try_fold(values.view_mut(), |view, index| view.index_axis(4, index))?;
            slot.assign(stored.view().index_axis(4, number)?)?;
        }

        let axes = AxisNames::new(&[[Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Other], counters::AXES].concat())?;
        let mut image = Image::new(values, axes)?;
        let slots = turns * counters.frames().count();
        if slots > self.heads.len() {
            let missing = slots - self.heads.len();
            image
                .remarks
                .push(format!("{missing} of the {slots} images that its counters declare are missing, and are 0"));
        }
        let thickness = self.space.field_of_view[2].max(1.0);
        let has_moved = |head: &ImageHead| {
            counters.poses[counters.frame(head.counts())[SLICE]].is_apart_from(&head.pose(), thickness)
        };
        if self.heads.iter().any(has_moved) {
            image.remarks.push(
                "warning: images with one slice counter lie in different planes; they are kept as a series, in the first one's plane".into(),
            );
        }
        if let Some(steps) = self.space.voxel_size() {
            let (geometry, doubt) = geometry(steps, self.space.matrix.map(|len| len / 2), &counters.poses);
            image.geometry = Some(geometry);
            image.remarks.extend(doubt.filter(|_| choices.sorts_slices).map(String::from));
        }
        Ok(image)
    }
}
