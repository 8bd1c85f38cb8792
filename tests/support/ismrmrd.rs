//! Writes ISMRMRD files, for the tests and the fuzz target.

use std::path::Path;

use hdf5::H5Type;
use hdf5::types::{VarLenArray, VarLenUnicode};
use larmor::Complex32;

// The numbers of ISMRMRD's flags of a readout, which count from 1.
pub const NOISE: u32 = 19;
pub const ONLY_CALIBRATION: u32 = 20;
pub const ALSO_CALIBRATION: u32 = 21;
pub const REVERSED: u32 = 22;
pub const NAVIGATOR: u32 = 23;

/// The members of a readout's header that larmor reads, under ISMRMRD's names.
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

/// Where a readout belongs in its scan: its line, partition, slice, frame and so on.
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

/// The members of an image's header that larmor reads, under ISMRMRD's names.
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

/// A readout as the file stores it.
#[derive(H5Type)]
#[repr(C)]
struct Row {
    head: Head,
    traj: VarLenArray<f32>,
    data: VarLenArray<f32>,
}

impl Row {
    fn of(readout: &Readout) -> Self {
        let numbers: Vec<f32> = readout.samples.iter().flat_map(|sample| [sample.re, sample.im]).collect();
        Self {
            head: readout.head,
            traj: VarLenArray::from_slice(&readout.trajectory),
            data: VarLenArray::from_slice(&numbers),
        }
    }
}

/// One line or spoke of k-space, from all coils.
#[derive(Clone)]
pub struct Readout {
    pub head: Head,
    /// All the samples of the first coil, then those of the second, and so on.
    pub samples: Vec<Complex32>,
    /// The coordinates of the first sample, then those of the second, and so on. It may be empty.
    pub trajectory: Vec<f32>,
}

impl Readout {
    /// A readout with its echo in the middle, in an axial slice.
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

    /// Sets the flag with that `number`, such as [`NOISE`].
    pub fn flag(&mut self, number: u32) {
        self.head.flags |= 1 << (number - 1);
    }
}

/// What a scan's XML header says. Its pixels are 2 mm wide, and its slices 5 mm thick.
#[derive(Clone)]
pub struct Header {
    /// The matrix of k-space, as x, y and z.
    pub encoded: [usize; 3],
    /// The matrix of the image, as x, y and z.
    pub recon: [usize; 3],
    /// The counters of the central line and the central partition.
    pub centres: [usize; 2],
    pub trajectory: &'static str,
    pub vendor: &'static str,
    /// Further XML inside `<encoding>`.
    pub in_encoding: String,
    /// Further XML inside `<encodingLimits>`.
    pub in_limits: String,
}

impl Header {
    /// The header of a Cartesian scan whose k-space and image both have that `matrix`.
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

    /// Says how the reference lines were measured, such as "embedded" or "separate".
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
        format!(
            "<ismrmrdHeader><acquisitionSystemInformation><systemVendor>{vendor}</systemVendor></acquisitionSystemInformation>\
             <encoding><encodedSpace>{}</encodedSpace><reconSpace>{}</reconSpace><encodingLimits>\
             <kspace_encoding_step_1><center>{y}</center></kspace_encoding_step_1>\
             <kspace_encoding_step_2><center>{z}</center></kspace_encoding_step_2>{in_limits}</encodingLimits>\
             <trajectory>{trajectory}</trajectory>{in_encoding}</encoding></ismrmrdHeader>",
            space_xml(self.encoded),
            space_xml(self.recon)
        )
    }
}

/// The XML of a space with that `matrix`, and with the field of view that follows from it.
fn space_xml(matrix: [usize; 3]) -> String {
    let triple = |[x, y, z]: [usize; 3]| format!("<x>{x}</x><y>{y}</y><z>{z}</z>");
    let millimetres = [2 * matrix[0], 2 * matrix[1], 5 * matrix[2]];
    format!("<matrixSize>{}</matrixSize><fieldOfView_mm>{}</fieldOfView_mm>", triple(matrix), triple(millimetres))
}

/// Makes an HDF5 file at `path`, with what `fill` adds to it.
pub fn write(path: &Path, fill: impl FnOnce(&hdf5::File)) {
    // A process that another test starts meanwhile would inherit the open file, and its lock.
    let draft = path.with_extension("draft");
    fill(&hdf5::File::create(&draft).unwrap());
    std::fs::copy(&draft, path).unwrap();
    std::fs::remove_file(draft).unwrap();
}

/// Adds a `group` that holds a scan of `readouts`, with the header `xml`.
pub fn add_scan(file: &hdf5::File, group: &str, xml: &str, readouts: &[Readout]) {
    let rows: Vec<Row> = readouts.iter().map(Row::of).collect();
    let xml: VarLenUnicode = xml.parse().unwrap();
    let group = file.create_group(group).unwrap();
    group.new_dataset_builder().with_data(&[xml]).create("xml").unwrap();
    group.new_dataset_builder().with_data(&rows[..]).create("data").unwrap();
}

/// Adds a `group` that holds a series of images. The `shape` of their `pixels` is images × channels × z × y × x.
pub fn add_images(file: &hdf5::File, group: &str, heads: &[ImageHead], shape: [usize; 5], pixels: &[f32]) {
    let group = file.create_group(group).unwrap();
    group.new_dataset_builder().with_data(heads).create("header").unwrap();
    group.new_dataset::<f32>().shape(shape).create("data").unwrap().write_raw(pixels).unwrap();
}
