//! Writing an image frame by frame, to a format that keeps each with its own place and time, and with the scan's metadata.
//!
//! A frame is the voxels along x, y and z at one index of every other axis. A series is all the frames of one image. Such a format
//! implements [`SeriesWriter`], and has a variant of [`SeriesFormat`].

#![cfg_attr(not(all(feature = "dicom", feature = "hdf5")), allow(dead_code, reason = "each format uses a part"))]

use std::path::Path;
use std::sync::Arc;

use super::{dicom, ismrmrd};
use crate::io::{Drafts, Geometry};
use crate::mri::scan::frame_log::{DICOM_TO_NIFTI, FrameIndex, FrameLog, MOST_TICKS_SINCE_TRIGGER, Placement, Stamps};
use crate::mri::{Axis, Image, ImageLayout, Metadata};
use crate::{ArrayRef, Complex32, Result};

const SPACE: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

/// A format that is written frame by frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SeriesFormat {
    Dicom,
    Ismrmrd,
}

impl SeriesFormat {
    /// Starts to write `series` as a draft of `path`.
    pub fn begin(self, path: &Path, series: Series) -> Result<Box<dyn SeriesWriter>> {
        match self {
            Self::Dicom => dicom::begin(path, series),
            Self::Ismrmrd => ismrmrd::begin_images(path, series),
        }
    }
}

/// A series that is being written. Dropping it leaves nothing behind.
pub(crate) trait SeriesWriter: Send {
    /// Takes the `voxels` of one `frame`, with x fastest and z slowest. Each frame comes once, in any sequence.
    fn write(&mut self, frame: FrameIndex, voxels: &[Complex32]) -> Result<()>;

    /// Completes the output among `drafts`. Returns what there is to say of it, in sentences for the user.
    fn finish_into(self: Box<Self>, drafts: &mut Drafts) -> Result<Vec<String>>;
}

/// All that is known of a series before its first frame.
#[derive(Clone)]
pub(crate) struct Series {
    /// The axes and the shape of the whole image.
    pub layout: ImageLayout,
    pub geometry: Option<Geometry>,
    pub log: Arc<FrameLog>,
    pub metadata: Arc<Metadata>,
    /// Whether the voxels are complex. If not, their real parts are the image, which is usually a magnitude.
    pub is_complex: bool,
}

impl Series {
    /// The series of an `image` that is in memory, whose values may be taken to be complex or not.
    pub fn of(image: &Image, is_complex: bool) -> Result<Self> {
        image.axes.check(image.values.shape())?;
        Ok(Self {
            layout: ImageLayout { axes: image.axes.clone(), shape: image.values.shape().to_vec() },
            geometry: image.geometry.clone(),
            log: image.frame_log.clone(),
            metadata: image.metadata.clone(),
            is_complex,
        })
    }

    /// A frame's lengths in x, y and z.
    pub fn size(&self) -> [usize; 3] {
        self.layout.size()
    }

    /// How many indices each axis of the frames has.
    pub fn counts(&self) -> FrameIndex {
        let mut counts = FrameIndex { slice: 1, echo: 1, time: 1, rep: 1, set: 1, map: 1, other: 1 };
        for (&axis, &len) in self.layout.axes.as_slice().iter().zip(&self.layout.shape) {
            if !axis.is_spatial() {
                *field_of(&mut counts, axis) *= len;
            }
        }
        counts
    }

    /// A voxel's sides in millimetres, if they are known.
    pub fn voxel_size(&self) -> Option<[f64; 3]> {
        let steps = &self.geometry.as_ref()?.voxel_size;
        Some([0, 1, 2].map(|axis| steps.get(axis).copied().unwrap_or(1.0)))
    }

    /// Where the slice or the slab with the index `slice` lies in the subject, if that is known.
    pub fn placement(&self, slice: usize) -> Option<Placement> {
        if self.log.geometry == self.geometry && self.log.placements.len() == self.counts().slice {
            return Some(self.log.placements[slice]);
        }
        // An affine's third axis is z or the slices, and cannot be both.
        if self.size()[2] > 1 && self.counts().slice > 1 {
            return None;
        }
        let rows = self.geometry.as_ref()?.affine?;
        let column = |column: usize| [0, 1, 2].map(|axis| rows[axis][column] * DICOM_TO_NIFTI[axis]);
        let first_voxel = [0, 1, 2].map(|axis| column(3)[axis] + slice as f64 * column(2)[axis]);
        Some(Placement { first_voxel, steps: [0, 1, 2].map(column) })
    }

    /// The value that the scanner's counter had at `index` of `axis`. Without such a counter, that is the index.
    pub fn counter(&self, axis: Axis, index: usize) -> usize {
        match self.log.counters.get(&axis) {
            Some(values) if values.len() == self.layout.len_of(axis) => values[index].into(),
            _ => index,
        }
    }

    /// When `frame` was measured, if that is known. The ticks since a trigger that never came are 0.
    pub fn stamps(&self, frame: FrameIndex) -> Option<Stamps> {
        // The user may have cut frames out of an image in memory.
        if self.log.counters.iter().any(|(&axis, values)| values.len() != self.layout.len_of(axis)) {
            return None;
        }
        let mut stamps = *self.log.stamps.get(&FrameIndex { map: 0, other: 0, ..frame })?;
        if self.metadata.is_anonymised {
            stamps.start -= self.log.first_stamp;
        }
        for ticks in &mut stamps.since_triggers {
            if *ticks > f64::from(MOST_TICKS_SINCE_TRIGGER) {
                *ticks = 0.0;
            }
        }
        Some(stamps)
    }

    /// Gives `writer` each frame of `block`, which is the part of the whole image that begins at the indices `start`.
    pub fn write_block(
        &self,
        writer: &mut dyn SeriesWriter,
        start: &[usize],
        block: &ArrayRef<Complex32>,
    ) -> Result<()> {
        let names = self.layout.axes.as_slice();
        let frame_axes: Vec<usize> = (0..names.len()).filter(|&axis| !names[axis].is_spatial()).collect();
        let slowest_first = SPACE.into_iter().rev().filter_map(|axis| self.layout.axes.position(axis));
        let sequence: Vec<usize> = frame_axes.iter().copied().chain(slowest_first).collect();
        let frame_count: usize = frame_axes.iter().map(|&axis| block.shape()[axis]).product();

        for number in 0..frame_count {
            let mut voxels = block.view();
            let mut frame = FrameIndex::default();
            let mut rest = number;
            for &axis in frame_axes.iter().rev() {
                let index = rest % block.shape()[axis];
                rest /= block.shape()[axis];
                voxels = voxels.slice(axis, index..index + 1)?;
                let field = field_of(&mut frame, names[axis]);
                *field = *field * self.layout.shape[axis] + start[axis] + index;
            }
            // A large volume mostly lies in this sequence already, and is then not copied.
            let voxels = voxels.permute(&sequence)?;
            match ndarray::ArrayViewD::from(voxels.host()?).to_slice() {
                Some(in_sequence) => writer.write(frame, in_sequence)?,
                None => writer.write(frame, &voxels.to_vec()?)?,
            }
        }
        Ok(())
    }

    /// Saves `values`, which are all of the series, to `path` in `format`. Returns what there is to say of that.
    pub fn save(self, format: SeriesFormat, path: &Path, values: &ArrayRef<Complex32>) -> Result<Vec<String>> {
        let mut writer = format.begin(path, self.clone())?;
        self.write_block(writer.as_mut(), &vec![0; values.rank()], values)?;
        let mut drafts = Drafts::default();
        let remarks = writer.finish_into(&mut drafts)?;
        drafts.publish()?;
        Ok(remarks)
    }
}

/// The field of `frame` for `axis`, which is not one of space.
fn field_of(frame: &mut FrameIndex, axis: Axis) -> &mut usize {
    match axis {
        Axis::Slice => &mut frame.slice,
        Axis::Echo => &mut frame.echo,
        Axis::Time => &mut frame.time,
        Axis::Rep => &mut frame.rep,
        Axis::Set => &mut frame.set,
        Axis::Map => &mut frame.map,
        _ => &mut frame.other,
    }
}
