//! ISMRMRD's binary headers, with all their members and in their sequence. Python's package takes their bytes as they lie, so a file
//! has them without padding.

use hdf5::H5Type;

use crate::mri::ReadoutCounters;
use crate::mri::read::readouts::ReadoutHeader;

/// The version of ISMRMRD's binary headers.
pub(super) const VERSION: u16 = 1;

/// The header of a readout.
#[derive(Clone, Copy, Default, H5Type)]
#[repr(C)]
pub(super) struct ReadoutHead {
    version: u16,
    flags: u64,
    measurement_uid: u32,
    scan_counter: u32,
    acquisition_time_stamp: u32,
    physiology_time_stamp: [u32; 3],
    number_of_samples: u16,
    available_channels: u16,
    active_channels: u16,
    channel_mask: [u64; 16],
    discard_pre: u16,
    discard_post: u16,
    center_sample: u16,
    encoding_space_ref: u16,
    trajectory_dimensions: u16,
    sample_time_us: f32,
    position: [f32; 3],
    read_dir: [f32; 3],
    phase_dir: [f32; 3],
    slice_dir: [f32; 3],
    patient_table_position: [f32; 3],
    idx: Indices,
    user_int: [i32; 8],
    user_float: [f32; 8],
}

/// A readout's counters.
#[derive(Clone, Copy, Default, H5Type)]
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
#[derive(Clone, Copy, Default, H5Type)]
#[repr(C)]
pub(super) struct ImageHead {
    pub version: u16,
    pub data_type: u16,
    pub flags: u64,
    pub measurement_uid: u32,
    pub matrix_size: [u16; 3],
    pub field_of_view: [f32; 3],
    pub channels: u16,
    pub position: [f32; 3],
    pub read_dir: [f32; 3],
    pub phase_dir: [f32; 3],
    pub slice_dir: [f32; 3],
    pub patient_table_position: [f32; 3],
    pub average: u16,
    pub slice: u16,
    pub contrast: u16,
    pub phase: u16,
    pub repetition: u16,
    pub set: u16,
    pub acquisition_time_stamp: u32,
    pub physiology_time_stamp: [u32; 3],
    pub image_type: u16,
    pub image_index: u16,
    pub image_series_index: u16,
    pub user_int: [i32; 8],
    pub user_float: [f32; 8],
    pub attribute_string_len: u32,
}

impl ReadoutHead {
    /// The header of `readout`, which has `flags` and is in the table's `row`. ISMRMRD counts its position from the `isocentre`.
    pub fn new(readout: &ReadoutHeader, flags: u64, row: usize, isocentre: [f32; 3]) -> Self {
        let [read_dir, phase_dir, slice_dir] = readout.plane.directions;
        Self {
            version: VERSION,
            flags,
            scan_counter: row as u32,
            acquisition_time_stamp: readout.time_stamp,
            physiology_time_stamp: readout.physiology_time_stamps,
            number_of_samples: readout.samples,
            available_channels: readout.channels,
            active_channels: readout.channels,
            channel_mask: channel_mask(readout.channels),
            discard_pre: readout.discarded_at_start,
            discard_post: readout.discarded_at_end,
            center_sample: readout.centre_sample,
            encoding_space_ref: readout.encoding,
            trajectory_dimensions: readout.trajectory_columns,
            sample_time_us: readout.dwell_time_us,
            position: [0, 1, 2].map(|axis| readout.plane.centre[axis] - isocentre[axis]),
            read_dir,
            phase_dir,
            slice_dir,
            idx: Indices::new(&readout.counters),
            ..Self::default()
        }
    }
}

impl Indices {
    fn new(counters: &ReadoutCounters) -> Self {
        Self {
            kspace_encode_step_1: counters.line,
            kspace_encode_step_2: counters.partition,
            average: counters.average,
            slice: counters.slice,
            contrast: counters.contrast,
            phase: counters.phase,
            repetition: counters.repetition,
            set: counters.set,
            segment: counters.segment,
            user: counters.user,
        }
    }
}

/// A bit for each of the first so many `channels`, 64 to a word.
fn channel_mask(channels: u16) -> [u64; 16] {
    std::array::from_fn(|word| {
        let bits = u32::from(channels).saturating_sub(word as u32 * u64::BITS);
        !u64::MAX.unbounded_shl(bits)
    })
}
