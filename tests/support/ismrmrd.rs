//! Writes ISMRMRD files, for the tests and the fuzz target.

use std::path::Path;

use hdf5::H5Type;
use hdf5::types::{VarLenArray, VarLenUnicode};
use larmor::Complex32;

pub const NOISE: u32 = 19;
pub const ONLY_CALIBRATION: u32 = 20;
pub const ALSO_CALIBRATION: u32 = 21;
pub const REVERSED: u32 = 22;
pub const NAVIGATOR: u32 = 23;

#[derive(Clone, Copy, Default, H5Type)]
#[repr(C)]
pub struct Head {
    pub version: u16,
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
    pub idx: Counters,
}

#[derive(Clone, Copy, Default, H5Type)]
#[repr(C)]
pub struct Counters {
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

#[derive(Clone, Copy, Default, H5Type)]
#[repr(C)]
pub struct ImageHead {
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

#[derive(H5Type)]
#[repr(C)]
struct Row {
    head: Head,
    traj: VarLenArray<f32>,
    data: VarLenArray<f32>,
}

#[derive(Clone)]
pub struct Readout {
    pub head: Head,
    /// Coil after coil.
    pub samples: Vec<Complex32>,
    /// Point after point.
    pub trajectory: Vec<f32>,
}

impl Readout {
    /// One with its echo in the middle, in an axial slice.
    pub fn new(samples: Vec<Complex32>, coils: usize) -> Self {
        let len = (samples.len() / coils) as u16;
        let head = Head {
            number_of_samples: len,
            active_channels: coils as u16,
            center_sample: len / 2,
            read_dir: [1.0, 0.0, 0.0],
            phase_dir: [0.0, 1.0, 0.0],
            slice_dir: [0.0, 0.0, 1.0],
            ..Head::default()
        };
        Self { head, samples, trajectory: Vec::new() }
    }

    pub fn flag(&mut self, number: u32) {
        self.head.flags |= 1 << (number - 1);
    }
}

/// Its pixels are 2 mm wide, and its slices 5 mm thick.
#[derive(Clone)]
pub struct Header {
    pub encoded: [usize; 3],
    pub recon: [usize; 3],
    pub centres: [usize; 2],
    pub trajectory: &'static str,
    pub vendor: &'static str,
    /// Further XML for the encoding, and for its limits.
    pub in_encoding: String,
    pub in_limits: String,
}

impl Header {
    pub fn new(matrix: [usize; 3]) -> Self {
        Self {
            encoded: matrix,
            recon: matrix,
            centres: [matrix[1] / 2, matrix[2] / 2],
            trajectory: "cartesian",
            vendor: "none",
            in_encoding: String::new(),
            in_limits: String::new(),
        }
    }

    pub fn calibration_mode(mut self, mode: &str) -> Self {
        self.in_encoding += &format!("<parallelImaging><calibrationMode>{mode}</calibrationMode></parallelImaging>");
        self
    }

    /// Announces the values from 0 to `maximum` of `counter`.
    pub fn limit(mut self, counter: &str, maximum: usize) -> Self {
        self.in_limits += &format!("<{counter}><minimum>0</minimum><maximum>{maximum}</maximum></{counter}>");
        self
    }

    pub fn xml(&self) -> String {
        let Self { centres: [y, z], trajectory, vendor, in_encoding, in_limits, .. } = self;
        let triple = |[x, y, z]: [usize; 3]| format!("<x>{x}</x><y>{y}</y><z>{z}</z>");
        let space = |matrix: [usize; 3]| {
            let millimetres = triple([2 * matrix[0], 2 * matrix[1], 5 * matrix[2]]);
            format!("<matrixSize>{}</matrixSize><fieldOfView_mm>{millimetres}</fieldOfView_mm>", triple(matrix))
        };
        format!(
            "<ismrmrdHeader><acquisitionSystemInformation><systemVendor>{vendor}</systemVendor></acquisitionSystemInformation>\
             <encoding><encodedSpace>{}</encodedSpace><reconSpace>{}</reconSpace><encodingLimits>\
             <kspace_encoding_step_1><center>{y}</center></kspace_encoding_step_1>\
             <kspace_encoding_step_2><center>{z}</center></kspace_encoding_step_2>{in_limits}</encodingLimits>\
             <trajectory>{trajectory}</trajectory>{in_encoding}</encoding></ismrmrdHeader>",
            space(self.encoded),
            space(self.recon)
        )
    }
}

/// Makes the file `path` of what `fill` adds.
pub fn write(path: &Path, fill: impl FnOnce(&hdf5::File)) {
    // A process that another test starts meanwhile would inherit the open file, and its lock.
    let draft = path.with_extension("draft");
    fill(&hdf5::File::create(&draft).unwrap());
    std::fs::copy(&draft, path).unwrap();
    std::fs::remove_file(draft).unwrap();
}

pub fn add_scan(file: &hdf5::File, group: &str, xml: &str, readouts: &[Readout]) {
    let row = |readout: &Readout| {
        let numbers: Vec<f32> = readout.samples.iter().flat_map(|sample| [sample.re, sample.im]).collect();
        Row {
            head: readout.head,
            traj: VarLenArray::from_slice(&readout.trajectory),
            data: VarLenArray::from_slice(&numbers),
        }
    };
    let rows: Vec<Row> = readouts.iter().map(row).collect();
    let xml: VarLenUnicode = xml.parse().unwrap();
    let group = file.create_group(group).unwrap();
    group.new_dataset_builder().with_data(&[xml]).create("xml").unwrap();
    group.new_dataset_builder().with_data(&rows[..]).create("data").unwrap();
}

/// `pixels` are images × channels × z × y × x, of `shape`.
pub fn add_images(file: &hdf5::File, group: &str, heads: &[ImageHead], shape: [usize; 5], pixels: &[f32]) {
    let group = file.create_group(group).unwrap();
    group.new_dataset_builder().with_data(heads).create("header").unwrap();
    group.new_dataset::<f32>().shape(shape).create("data").unwrap().write_raw(pixels).unwrap();
}
