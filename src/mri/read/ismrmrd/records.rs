//! The members of ISMRMRD's headers that are used, under the names that the files have for them.

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "hdf5", derive(hdf5::H5Type))]
#[repr(C)]
pub(super) struct Head {
    pub flags: u64,
    pub number_of_samples: u16,
    pub active_channels: u16,
    pub discard_pre: u16,
    pub discard_post: u16,
    pub center_sample: u16,
    pub encoding_space_ref: u16,
    pub trajectory_dimensions: u16,
    pub position: [f32; 3],
    pub read_dir: [f32; 3],
    pub phase_dir: [f32; 3],
    pub slice_dir: [f32; 3],
    pub idx: Indices,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "hdf5", derive(hdf5::H5Type))]
#[repr(C)]
pub(super) struct Indices {
    pub kspace_encode_step_1: u16,
    pub kspace_encode_step_2: u16,
    pub average: u16,
    pub slice: u16,
    pub contrast: u16,
    pub phase: u16,
    pub repetition: u16,
    pub set: u16,
    pub segment: u16,
    pub user: [u16; 8],
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "hdf5", derive(hdf5::H5Type))]
#[repr(C)]
pub(super) struct ImageHead {
    pub field_of_view: [f32; 3],
    pub position: [f32; 3],
    pub read_dir: [f32; 3],
    pub phase_dir: [f32; 3],
    pub slice_dir: [f32; 3],
    pub slice: u16,
    pub contrast: u16,
    pub phase: u16,
    pub repetition: u16,
    pub set: u16,
}

/// The user counters in which Siemens' converter puts the true centre line and partition.
pub(super) const CENTRE_COUNTERS: [usize; 2] = [5, 6];

/// The flags, by their numbers from 1.
const NOISE: u32 = 19;
const ONLY_CALIBRATION: u32 = 20;
const ALSO_CALIBRATION: u32 = 21;
const REVERSED: u32 = 22;
/// The flags of readouts that no image is made from, each with its purpose.
const AUXILIARY: [(u32, &str); 8] = [
    (24, "phase correction"),
    (23, "navigation"),
    (26, "feedback"),
    (28, "feedback"),
    (27, "dummy scans"),
    (29, "surface-coil correction"),
    (30, "phase stabilisation"),
    (31, "phase stabilisation"),
];

impl Head {
    fn has(&self, flag: u32) -> bool {
        self.flags >> (flag - 1) & 1 == 1
    }

    pub fn is_noise(&self) -> bool {
        self.has(NOISE)
    }

    /// What it is for, if that is neither an image, nor its maps, nor noise.
    pub fn other_purpose(&self) -> Option<&'static str> {
        AUXILIARY.into_iter().find(|&(flag, _)| self.has(flag) && !self.is_noise()).map(|(_, purpose)| purpose)
    }

    fn is_signal(&self) -> bool {
        !self.is_noise() && self.other_purpose().is_none() && !self.kept().is_empty()
    }

    /// Writers often set both flags on a line that serves both ends.
    pub fn is_image(&self) -> bool {
        self.is_signal() && (!self.has(ONLY_CALIBRATION) || self.has(ALSO_CALIBRATION))
    }

    pub fn is_calibration(&self) -> bool {
        self.is_signal() && (self.has(ONLY_CALIBRATION) || self.has(ALSO_CALIBRATION))
    }

    pub fn is_only_calibration(&self) -> bool {
        self.is_calibration() && !self.is_image()
    }

    /// Makes a calibration line one of the image too.
    pub fn use_for_image(&mut self) {
        self.flags |= 1 << (ALSO_CALIBRATION - 1);
    }

    pub fn is_reversed(&self) -> bool {
        self.has(REVERSED)
    }

    pub fn samples(&self) -> usize {
        self.number_of_samples.into()
    }

    /// The samples that are not to be discarded.
    pub fn kept(&self) -> std::ops::Range<usize> {
        let end = self.samples().saturating_sub(self.discard_post.into());
        end.min(self.discard_pre.into())..end
    }

    pub fn steps(&self) -> [usize; 2] {
        [self.idx.kspace_encode_step_1, self.idx.kspace_encode_step_2].map(usize::from)
    }
}
