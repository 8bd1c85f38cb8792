//! The header of a packet, which Siemens calls the measurement data header (MDH), and what it means.

use super::bytes::{f32_at, u16_at, u32_at, u64_at};
use super::table::Layout;
use crate::mri::read::readouts::{ReadoutHeader, SlicePlane};
use crate::mri::{ReadoutCounters, ReadoutPurpose};

/// The numbers of the flags' bits, from 0.
pub(super) mod flag {
    pub const END: u32 = 0;
    pub const REAL_TIME_FEEDBACK: u32 = 1;
    pub const FAST_FEEDBACK: u32 = 2;
    /// The packet holds physiological signals or the like, and no samples.
    pub const SYNCHRONISATION: u32 = 5;
    pub const RAW_DATA_CORRECTION: u32 = 10;
    pub const PHASE_STABILISATION_REFERENCE: u32 = 14;
    pub const PHASE_STABILISATION: u32 = 15;
    pub const SIGN_REVERSAL: u32 = 17;
    pub const PHASE_CORRECTION: u32 = 21;
    pub const REFERENCE: u32 = 22;
    pub const REFERENCE_AND_IMAGE: u32 = 23;
    pub const REFLECTED: u32 = 24;
    pub const NOISE: u32 = 25;
    pub const SINGLE_BAND_REFERENCE: u32 = 38;
    pub const SINGLE_BAND_PHASE_CORRECTION: u32 = 39;
    pub const DUMMY_HEARTBEAT: u32 = 51;
    pub const POWER_MONITORING: u32 = 56;
    pub const FID_NAVIGATOR: u32 = 60;
}

/// The flags that tell a readout's purpose. Of several, the first in this list counts: EPI's navigators are flagged for feedback too,
/// and those of a reference scan as reference.
const PURPOSES: [(u32, ReadoutPurpose); 13] = [
    (flag::NOISE, ReadoutPurpose::Noise),
    (flag::FID_NAVIGATOR, ReadoutPurpose::Navigator),
    (flag::PHASE_CORRECTION, ReadoutPurpose::PhaseCorrection),
    (flag::SINGLE_BAND_PHASE_CORRECTION, ReadoutPurpose::PhaseCorrection),
    (flag::REAL_TIME_FEEDBACK, ReadoutPurpose::Feedback),
    (flag::FAST_FEEDBACK, ReadoutPurpose::Feedback),
    (flag::POWER_MONITORING, ReadoutPurpose::Feedback),
    (flag::PHASE_STABILISATION_REFERENCE, ReadoutPurpose::PhaseStabilisation),
    (flag::PHASE_STABILISATION, ReadoutPurpose::PhaseStabilisation),
    (flag::DUMMY_HEARTBEAT, ReadoutPurpose::Dummy),
    (flag::REFERENCE_AND_IMAGE, ReadoutPurpose::ImageAndCalibration),
    (flag::REFERENCE, ReadoutPurpose::Calibration),
    (flag::SINGLE_BAND_REFERENCE, ReadoutPurpose::SingleBandReference),
];

/// How many of the user counters hold the free counters, which Siemens calls Ida to Ide.
pub(super) const FREE_COUNTERS: usize = 5;
/// The user counters that are given the line and the partition at the centre of k-space, as by Siemens' converter to ISMRMRD.
pub(super) const CENTRE_COUNTERS: [usize; 2] = [5, 6];

/// The first word has flags of the hardware above the length.
const LENGTH_MASK: u32 = (1 << 25) - 1;
/// Where both layouts have these fields.
const MEASUREMENT_ID: usize = 4;
pub(super) const PACKET_NUMBER: usize = 8;
const TIME_STAMP: usize = 12;
const PHYSIOLOGY_TIME_STAMP: usize = 16;
/// Where these fields are, counted from the flags.
const SAMPLES: usize = 8;
const CHANNELS: usize = 10;
const COUNTERS: usize = 12;
const CUT_OFF_AT_START: usize = 40;
const CUT_OFF_AT_END: usize = 42;
const CENTRE_SAMPLE: usize = 44;
const COIL_SELECTION: usize = 46;
const CENTRE_LINE: usize = 56;
const CENTRE_PARTITION: usize = 58;

impl Layout {
    /// The bytes of a packet's header.
    pub fn header_bytes(self) -> usize {
        if self == Self::Vb { 128 } else { 192 }
    }

    /// The bytes of a readout before its first channel. In VB the packet's header is that channel's.
    pub fn bytes_before_channels(self) -> usize {
        if self == Self::Vb { 0 } else { 192 }
    }

    /// The bytes before each channel's samples.
    pub fn channel_header_bytes(self) -> usize {
        if self == Self::Vb { 128 } else { 32 }
    }

    /// The bytes of a readout whose `channels` each have so many `samples`.
    pub fn readout_bytes(self, channels: u16, samples: u16) -> u64 {
        let channel = self.channel_header_bytes() as u64 + u64::from(samples) * size_of::<[f32; 2]>() as u64;
        self.bytes_before_channels() as u64 + u64::from(channels) * channel
    }

    /// Where a header has its flags.
    fn flags(self) -> usize {
        if self == Self::Vb { 20 } else { 40 }
    }

    /// Where a header has the slice's position, which the quaternion follows.
    fn position(self) -> usize {
        if self == Self::Vb { 96 } else { 100 }
    }
}

/// The header of one packet.
pub(super) struct Packet<'a> {
    pub layout: Layout,
    pub bytes: &'a [u8],
}

impl Packet<'_> {
    /// The bytes that the packet says it has. Readouts that were sent together may state the length of them all.
    pub fn stated_len(&self) -> u64 {
        (u32_at(self.bytes, 0) & LENGTH_MASK).into()
    }

    /// The bytes that the packet has if it is a readout.
    pub fn readout_len(&self) -> u64 {
        self.layout.readout_bytes(self.channels(), self.samples())
    }

    pub fn measurement_id(&self) -> u32 {
        u32_at(self.bytes, MEASUREMENT_ID)
    }

    pub fn flags(&self) -> u64 {
        u64_at(self.bytes, self.layout.flags())
    }

    pub fn has(&self, flag: u32) -> bool {
        (self.flags() >> flag) & 1 == 1
    }

    pub fn samples(&self) -> u16 {
        self.field(SAMPLES)
    }

    pub fn channels(&self) -> u16 {
        self.field(CHANNELS)
    }

    /// The index of its coils among the protocol's selections.
    pub fn coil_selection(&self) -> u16 {
        self.field(COIL_SELECTION)
    }

    /// Puts the header in terms that are no vendor's. The packet's positions count from the `isocentre`. It has no dwell time.
    pub fn decode(&self, isocentre: [f32; 3]) -> ReadoutHeader {
        let purpose = PURPOSES.iter().find(|&&(flag, _)| self.has(flag));
        ReadoutHeader {
            purpose: purpose.map_or(ReadoutPurpose::Image, |&(_, purpose)| purpose),
            is_reversed: self.has(flag::REFLECTED),
            counters: self.counters(),
            channels: self.channels(),
            samples: self.samples(),
            discarded_at_start: self.field(CUT_OFF_AT_START),
            discarded_at_end: self.field(CUT_OFF_AT_END),
            centre_sample: self.field(CENTRE_SAMPLE),
            encoding: 0,
            trajectory_columns: 0,
            plane: self.plane(isocentre),
            dwell_time_us: 0.0,
            time_stamp: u32_at(self.bytes, TIME_STAMP),
            physiology_time_stamps: [u32_at(self.bytes, PHYSIOLOGY_TIME_STAMP), 0, 0],
        }
    }

    /// The 16-bit field at `offset` from the flags.
    fn field(&self, offset: usize) -> u16 {
        u16_at(self.bytes, self.layout.flags() + offset)
    }

    fn counters(&self) -> ReadoutCounters {
        let [line, average, slice, partition, contrast, phase, repetition, set, segment, a, b, c, d, e] =
            std::array::from_fn(|index| self.field(COUNTERS + index * size_of::<u16>()));
        let user = [a, b, c, d, e, self.field(CENTRE_LINE), self.field(CENTRE_PARTITION), 0];
        ReadoutCounters { line, partition, average, slice, contrast, phase, repetition, set, segment, user }
    }

    fn plane(&self, isocentre: [f32; 3]) -> SlicePlane {
        let number = |index: usize| f32_at(self.bytes, self.layout.position() + index * size_of::<f32>());
        let centre = [0, 1, 2].map(|axis| isocentre[axis] + number(axis));
        SlicePlane { centre, directions: directions([3, 4, 5, 6].map(number)) }
    }
}

/// The directions of the readout, the phase encoding and the slice's normal that a quaternion stands for, or zeros if it is no
/// rotation. The columns of its matrix are those of phase, read and slice.
fn directions([w, x, y, z]: [f32; 4]) -> [[f32; 3]; 3] {
    let norm_sq = w * w + x * x + y * y + z * z;
    if !(0.98..=1.02).contains(&norm_sq) {
        return [[0.0; 3]; 3];
    }
    let phase = [w * w + x * x - y * y - z * z, 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)];
    let read = [2.0 * (x * y - w * z), w * w - x * x + y * y - z * z, 2.0 * (y * z + w * x)];
    let normal = [2.0 * (x * z + w * y), 2.0 * (y * z - w * x), w * w - x * x - y * y + z * z];
    [read, phase, normal].map(|direction| direction.map(|part| part / norm_sq))
}
