//! The members of ISMRMRD's binary headers that are used, under the names that the files have for them, and what they mean.

use crate::mri::read::readouts::{FrameCounters, ReadoutHeader, SlicePlane};
use crate::mri::{ReadoutCounters, ReadoutPurpose};

/// The members of a readout's header that every file must have.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "hdf5", derive(hdf5::H5Type))]
#[repr(C)]
pub(super) struct Head {
    flags: u64,
    number_of_samples: u16,
    active_channels: u16,
    discard_pre: u16,
    discard_post: u16,
    center_sample: u16,
    encoding_space_ref: u16,
    trajectory_dimensions: u16,
    position: [f32; 3],
    read_dir: [f32; 3],
    phase_dir: [f32; 3],
    slice_dir: [f32; 3],
    idx: Indices,
}

/// The members of a readout's header that a file may lack, since no image depends on them.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "hdf5", derive(hdf5::H5Type))]
#[repr(C)]
pub(super) struct Timing {
    acquisition_time_stamp: u32,
    physiology_time_stamp: [u32; 3],
    sample_time_us: f32,
}

/// A readout's counters.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "hdf5", derive(hdf5::H5Type))]
#[repr(C)]
struct Indices {
    kspace_encode_step_1: u16,
    kspace_encode_step_2: u16,
    average: u16,
    slice: u16,
    contrast: u16,
    phase: u16,
    repetition: u16,
    set: u16,
    segment: u16,
    user: [u16; 8],
}

/// The header of an image.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "hdf5", derive(hdf5::H5Type))]
#[repr(C)]
pub(super) struct ImageHead {
    pub field_of_view: [f32; 3],
    position: [f32; 3],
    read_dir: [f32; 3],
    phase_dir: [f32; 3],
    slice_dir: [f32; 3],
    slice: u16,
    contrast: u16,
    phase: u16,
    repetition: u16,
    set: u16,
}

/// The number of the flag of a readout that runs backwards. Flags are numbered from 1.
const REVERSED: u32 = 22;
/// The numbers of the flags that tell a readout's purpose. Of several, the first in this list counts: writers often set both flags of
/// calibration on a line that serves the image too.
const PURPOSES: [(u32, ReadoutPurpose); 11] = [
    (19, ReadoutPurpose::Noise),
    (24, ReadoutPurpose::PhaseCorrection),
    (23, ReadoutPurpose::Navigator),
    (26, ReadoutPurpose::Feedback),
    (28, ReadoutPurpose::Feedback),
    (27, ReadoutPurpose::Dummy),
    (29, ReadoutPurpose::SurfaceCoilCorrection),
    (30, ReadoutPurpose::PhaseStabilisation),
    (31, ReadoutPurpose::PhaseStabilisation),
    (21, ReadoutPurpose::ImageAndCalibration),
    (20, ReadoutPurpose::Calibration),
];

impl Head {
    /// Puts the header and its `timing` in terms that are no vendor's.
    pub fn decode(&self, timing: &Timing) -> ReadoutHeader {
        ReadoutHeader {
            purpose: self.purpose(),
            is_reversed: self.has_flag(REVERSED),
            counters: self.idx.decode(),
            channels: self.active_channels,
            samples: self.number_of_samples,
            discarded_at_start: self.discard_pre,
            discarded_at_end: self.discard_post,
            centre_sample: self.center_sample,
            encoding: self.encoding_space_ref,
            trajectory_columns: self.trajectory_dimensions,
            plane: SlicePlane { centre: self.position, directions: [self.read_dir, self.phase_dir, self.slice_dir] },
            dwell_time_us: timing.sample_time_us,
            time_stamp: timing.acquisition_time_stamp,
            physiology_time_stamps: timing.physiology_time_stamp,
        }
    }

    /// Whether the flag with `number` is set. ISMRMRD counts them from 1.
    fn has_flag(&self, number: u32) -> bool {
        (self.flags >> (number - 1)) & 1 == 1
    }

    fn purpose(&self) -> ReadoutPurpose {
        for (flag, purpose) in PURPOSES {
            if self.has_flag(flag) {
                return purpose;
            }
        }
        ReadoutPurpose::Image
    }
}

impl Indices {
    fn decode(&self) -> ReadoutCounters {
        ReadoutCounters {
            line: self.kspace_encode_step_1,
            partition: self.kspace_encode_step_2,
            average: self.average,
            slice: self.slice,
            contrast: self.contrast,
            phase: self.phase,
            repetition: self.repetition,
            set: self.set,
            segment: self.segment,
            user: self.user,
        }
    }
}

impl ImageHead {
    pub fn frame_counters(&self) -> FrameCounters {
        [self.contrast, self.set, self.phase, self.repetition, self.slice]
    }

    pub fn plane(&self) -> SlicePlane {
        SlicePlane { centre: self.position, directions: [self.read_dir, self.phase_dir, self.slice_dir] }
    }
}
