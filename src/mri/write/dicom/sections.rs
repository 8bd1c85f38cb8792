//! Where each flat image lies in the subject, and which voxels of its frame it has.
//!
//! A frame is the voxels along x, y and z at one index of every other axis. A section is one flat image's place: a slice, or one plane
//! of a volume. All echoes, repetitions and so on have the same sections.

use dicom_core::VR;
use dicom_dictionary_std::tags;

use super::attributes::{Attributes, SINGLE_DIGITS, rounded};
use super::view::{Vector, View, cross, dot, length, moved, unit};
use crate::mri::Axis;
use crate::mri::scan::frame_log::Placement;
use crate::mri::write::series::Series;
use crate::{Error, Result};

/// The most rows or columns that an image may have.
const LONGEST_SIDE: usize = u16::MAX as usize;
/// The cosine by which a file's directions may miss a right angle, and the share by which even steps may differ.
const SLACK: f64 = 0.02;
/// The least cosine between the normals of sections that count as parallel.
const PARALLEL: f64 = 0.9999;

/// All the sections of a series.
pub(super) struct Sections {
    /// The sections of the first slice or slab, then those of the second, and so on.
    all: Vec<Section>,
    per_slice: usize,
    /// The millimetres from each section to the next, if they are an even stack.
    spacing: Option<f64>,
    /// Whether their positions are the scan's, rather than made up.
    pub are_in_subject: bool,
    /// What had to be made up.
    pub remark: Option<String>,
}

/// The place of one flat image.
pub(super) struct Section {
    /// Its place in the sequence that a viewer steps through, from 0.
    pub rank: usize,
    view: View,
    /// The lengths of its frame in x, y and z.
    size: [usize; 3],
    /// Its index on the axis that the view goes through.
    depth: usize,
    /// The centre of its first pixel.
    position: Vector,
    /// The vector from a pixel to the next in its row.
    across: Vector,
    /// The vector from a pixel to the next in its column.
    down: Vector,
    thickness: f64,
}

impl Sections {
    /// The sections of `series`. If it has no orientation, they are transverse.
    pub fn of(series: &Series) -> Result<Self> {
        let size = series.size();
        let plain = View::plain(size);
        if size[plain.across.axis].max(size[plain.down.axis]) > LONGEST_SIDE {
            return Err(Error::invalid(format!(
                "DICOM has at most {LONGEST_SIDE} rows and columns, and the image is {size:?}"
            )));
        }

        let voxel_size = series.voxel_size();
        let mut all = Vec::new();
        for slice in 0..series.counts().slice {
            let placement = match series.placement(slice) {
                Some(placement) => placement,
                None => plain.as_transverse(size, voxel_size.unwrap_or([1.0; 3]), slice),
            };
            check_rectangular(&placement, plain)?;
            let view = plain.upright(&placement);
            all.extend((0..size[plain.through]).map(|depth| Section::new(&placement, view, size, depth)));
        }

        let are_in_subject = series.placement(0).is_some();
        let remark = if are_in_subject {
            None
        } else if voxel_size.is_some() {
            Some("the image has no orientation, so DICOM calls it transverse, and its left and right mean nothing")
        } else {
            Some("the image has no voxel size or orientation, so DICOM calls it transverse, with voxels of 1 mm")
        };
        let mut sections = Self {
            all,
            per_slice: size[plain.through],
            spacing: None,
            are_in_subject,
            remark: remark.map(String::from),
        };
        sections.rank(series);
        Ok(sections)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// The sections of the slice or the slab with the index `slice`.
    pub fn of_slice(&self, slice: usize) -> &[Section] {
        &self.all[slice * self.per_slice..][..self.per_slice]
    }

    /// Says in `attributes` how large an image of `section` is, and where it lies.
    pub fn describe(&self, attributes: &mut Attributes, section: &Section) {
        let [columns, rows] = section.lengths();
        attributes.put(tags::COLUMNS, VR::US, columns as u16);
        attributes.put(tags::ROWS, VR::US, rows as u16);

        let mut state =
            |tag, values: &[f64]| attributes.decimals(tag, values.iter().map(|&value| rounded(value, SINGLE_DIGITS)));
        // The directions must be at a right angle to more digits than a file's may be.
        let across = unit(section.across);
        let down = cross(section.normal(), across);
        state(tags::IMAGE_ORIENTATION_PATIENT, &[across, down].concat());
        state(tags::IMAGE_POSITION_PATIENT, &section.position);
        state(tags::PIXEL_SPACING, &[length(section.down), length(section.across)]);
        state(tags::SLICE_THICKNESS, &[section.thickness]);
        state(tags::SLICE_LOCATION, &[dot(section.position, section.normal())]);
        if let Some(spacing) = self.spacing {
            state(tags::SPACING_BETWEEN_SLICES, &[spacing]);
        }
    }

    /// Ranks parallel sections along their normal, and finds their spacing. Others, such as a localiser's, go by the scanner's counter.
    fn rank(&mut self, series: &Series) {
        let normal = self.all[0].normal();
        let heights: Vec<f64> = self.all.iter().map(|section| dot(section.position, normal)).collect();
        let mut sequence: Vec<usize> = (0..self.len()).collect();
        if self.all.iter().all(|section| dot(section.normal(), normal) > PARALLEL) {
            sequence.sort_by(|&a, &b| heights[a].total_cmp(&heights[b]));
            let sorted: Vec<f64> = sequence.iter().map(|&index| heights[index]).collect();
            self.spacing = even_step(&sorted);
        } else {
            sequence.sort_by_key(|&index| series.counter(Axis::Slice, index / self.per_slice));
        }
        for (rank, index) in sequence.into_iter().enumerate() {
            self.all[index].rank = rank;
        }
    }
}

impl Section {
    /// The section at `depth` in `view` of a frame of `size`, which lies at `placement`.
    fn new(placement: &Placement, view: View, size: [usize; 3], depth: usize) -> Self {
        let mut position = moved(placement.first_voxel, placement.steps[view.through], depth as f64);
        for run in [view.across, view.down] {
            position = moved(position, placement.steps[run.axis], run.index(0, size[run.axis]) as f64);
        }
        let across = view.across.step(placement);
        let down = view.down.step(placement);
        let thickness = length(placement.steps[view.through]);
        Self { rank: 0, view, size, depth, position, across, down, thickness }
    }

    /// Its pixels, row after row, from the `values` of its frame, which have x fastest.
    pub fn pixels(&self, values: &[f32]) -> impl Iterator<Item = f32> {
        let View { across, down, through } = self.view;
        let strides = [1, self.size[0], self.size[0] * self.size[1]];
        let [columns, rows] = self.lengths();
        (0..rows).flat_map(move |row| {
            let start = self.depth * strides[through] + down.index(row, rows) * strides[down.axis];
            (0..columns).map(move |column| values[start + across.index(column, columns) * strides[across.axis]])
        })
    }

    /// How many columns and rows it has.
    fn lengths(&self) -> [usize; 2] {
        [self.view.across, self.view.down].map(|run| self.size[run.axis])
    }

    fn normal(&self) -> Vector {
        unit(cross(self.across, self.down))
    }
}

/// Refuses a `placement` at which the pixels of `view` would not be rectangles. Only an affine that is not a scanner's gives one.
fn check_rectangular(placement: &Placement, view: View) -> Result<()> {
    // A step of length 0 makes the cosine NaN.
    let cosine = dot(unit(view.across.step(placement)), unit(view.down.step(placement)));
    let is_finite = placement.steps.iter().flatten().chain(&placement.first_voxel).all(|part| part.is_finite());
    if is_finite && cosine.abs() < SLACK {
        return Ok(());
    }
    Err(Error::invalid("the image's geometry shears its pixels or gives them no size, and DICOM's are rectangles"))
}

/// The step from each of `heights` to the next, if there are several and they rise evenly.
fn even_step(heights: &[f64]) -> Option<f64> {
    let [first, .., last] = heights else { return None };
    let step = (last - first) / (heights.len() - 1) as f64;
    heights.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < SLACK * step).then_some(step)
}
