//! Where and when each frame of a scan was measured, for the formats that say so of each image.
//!
//! A frame is one combination of slice, echo, cardiac phase, repetition and set. It is flat, or a volume.

use std::collections::HashMap;

use crate::io::Geometry;
use crate::mri::Axis;

/// DICOM's coordinates run to the left and the back, and NIfTI's to the right and the front.
pub(crate) const DICOM_TO_NIFTI: [f64; 3] = [-1.0, -1.0, 1.0];

/// The remark on slices that one affine cannot describe. It does not hold for a format that gives each its own place.
pub(crate) const NO_STACK: &str = "the slices are not one evenly spaced stack, so they get no orientation";

/// A trigger that is more ticks ago than this, which is a minute on Siemens' clock, never came. Without an ECG, a scanner goes on
/// counting for days.
pub(crate) const MOST_TICKS_SINCE_TRIGGER: u32 = 24_000;

/// A frame's index on each axis that is not one of space, or the lengths of those axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FrameIndex {
    pub slice: usize,
    pub echo: usize,
    pub time: usize,
    pub rep: usize,
    pub set: usize,
    /// The set of coil maps.
    pub map: usize,
    /// The index on all other axes together, of which the first is fastest.
    pub other: usize,
}

/// Where a slice or a slab lies, in millimetres towards the subject's left, back and head.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// The centre of the voxel whose indices are all 0.
    pub first_voxel: [f64; 3],
    /// The vectors from a voxel to its neighbours along x, y and z. That of a flat slice's z is as long as the slice is thick.
    pub steps: [[f64; 3]; 3],
}

/// When a frame was measured, in [ticks](crate::mri::Scanner::clock_tick_ms) of the scanner's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamps {
    /// The time stamp of its first readout.
    pub start: u32,
    /// The ticks since each physiological trigger, as the mean over its readouts.
    pub since_triggers: [f64; 3],
}

/// What a reader knows of each frame. It is empty for a file that has no counters.
#[derive(Debug, Default)]
pub(crate) struct FrameLog {
    /// The geometry that the reader gave the image. If the user has replaced that, the placements no longer hold.
    pub geometry: Option<Geometry>,
    /// The place of each slice, by its index. There are none if the file does not state them all.
    pub placements: Vec<Placement>,
    /// For each axis that a scanner's counter gives, that counter's value at each index.
    pub counters: HashMap<Axis, Vec<u16>>,
    /// When each frame that has readouts was measured. `map` and `other` are 0 in its keys.
    pub stamps: HashMap<FrameIndex, Stamps>,
    /// The time stamp at which the first frame starts.
    pub first_stamp: u32,
}
