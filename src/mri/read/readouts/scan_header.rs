//! What a source says of its scan as a whole: how k-space is encoded, and which image is wanted.

use std::fmt;
use std::ops::RangeInclusive;

use super::multiband::Multiband;
use crate::mri::{Metadata, ReadoutGradient};

/// What holds for all the readouts of a scan.
#[derive(Clone, Default)]
pub(crate) struct ScanHeader {
    /// There is at least one. A separate reference scan may have its own.
    pub encodings: Vec<Encoding>,
    /// Whether the scanner's Fourier sign is the opposite of ours, as Siemens' is. Images then run against the encoded directions.
    pub has_opposite_fourier_sign: bool,
    /// Where the readouts may name a truer centre of k-space than the encoding does.
    pub centre_counters: Option<CentreCounters>,
    /// The fields that no reconstruction depends on, apart from those that an encoding has.
    pub metadata: Metadata,
    /// What the reader chose on opening the file, in sentences for the user.
    pub remarks: Vec<String>,
    /// The names of all measurements in a twix file.
    pub measurements: Vec<String>,
    /// The hash of the Pulseq file that was played, if the scanner has noted it.
    pub pulseq_signature: Option<String>,
    /// How many of the first readouts are the noise of another measurement, which this one's sequence did not play.
    pub borrowed_noise: usize,
    /// The dwell time in microseconds that such scanners give noise readouts, for those that state none.
    pub usual_noise_dwell_time_us: Option<f32>,
    /// Where the isocentre is in the coordinates of the readouts' planes, in millimetres. It is 0 unless the table has moved.
    pub isocentre: [f32; 3],
}

/// The user counters in which a writer may put the line and the partition that pass through the centre of k-space.
#[derive(Clone, Copy)]
pub(crate) struct CentreCounters {
    /// The numbers of the user counters for y and z.
    pub user: [usize; 2],
    /// Whether this file's writer is known to use them so. If it is not, the samples have to bear them out.
    pub are_trusted: bool,
}

/// How a k-space is encoded, and the image that is to be made of it.
#[derive(Clone, Default)]
pub(crate) struct Encoding {
    /// What the samples cover, with any oversampling.
    pub encoded: Space,
    /// What the image is to cover.
    pub recon: Space,
    /// The counters of the lines through the centre of k-space, in y and z.
    pub centres: [Option<usize>; 2],
    /// The values that the counters of y and z are to take, where there are several.
    pub step_limits: [Option<RangeInclusive<usize>>; 2],
    /// The values that the [frame counters](super::COUNTER_NAMES) are to take, where there are several.
    pub counter_limits: [Option<RangeInclusive<usize>>; 5],
    pub trajectory: TrajectoryKind,
    /// Whether the trajectory's description says that it is EPI, whatever kind it is given.
    pub is_described_as_epi: bool,
    /// Whether it is worked out from the sequence. A trajectory is then in cycles per field of view, and a reversed readout's
    /// centre is counted once it is flipped.
    pub is_from_sequence: bool,
    pub readout_gradient: Option<ReadoutGradient>,
    pub echo_train_length: Option<usize>,
    /// The factors of undersampling in y and z.
    pub acceleration: Option<[usize; 2]>,
    pub calibration_mode: CalibrationMode,
    /// The refusal to reconstruct the readouts, if their counters are no places in k-space and they have no positions either.
    pub why_unplaced: Option<String>,
    /// What is stated of the slices that are excited together, if any are.
    pub multiband: Option<Multiband>,
}

/// The kind of path through k-space that a header states. Positions that come with the readouts may contradict it.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum TrajectoryKind {
    #[default]
    Cartesian,
    Epi,
    /// Any other, with its name in lower case.
    Other(String),
}

/// How the reference lines for parallel imaging were measured.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum CalibrationMode {
    /// Among the image's lines.
    Embedded,
    /// In a scan of their own, perhaps with another contrast.
    Separate,
    #[default]
    Unknown,
}

/// A matrix with its field of view, in x, y and z.
#[derive(Clone, Copy, Default)]
pub(crate) struct Space {
    /// A source gives each length as 1 to 65,535.
    pub matrix: [usize; 3],
    /// The lengths in millimetres, or 0 where they are not stated.
    pub field_of_view: [f64; 3],
}

impl ScanHeader {
    /// The metadata, completed with the fields that the image's `encoding` has.
    pub fn metadata_with(&self, encoding: &Encoding) -> Metadata {
        let mut metadata = self.metadata.clone();
        metadata.sequence.readout_gradient = encoding.readout_gradient;
        metadata.sequence.echo_train_length = encoding.echo_train_length;
        metadata.sequence.acceleration = encoding.acceleration;
        metadata
    }
}

impl Encoding {
    pub(super) fn is_epi(&self) -> bool {
        self.trajectory == TrajectoryKind::Epi || self.is_described_as_epi
    }

    /// The encoding of one of a scan's `slices`, each of which is a plane with the second encoding step `partition`.
    pub(super) fn flattened(mut self, partition: usize, slices: usize) -> Self {
        for space in [&mut self.encoded, &mut self.recon] {
            // A depth that counts the slices comes with the thickness of them all.
            if space.matrix[2] == slices {
                space.field_of_view[2] /= slices as f64;
            }
            space.matrix[2] = 1;
        }
        self.centres[1] = Some(partition);
        self.step_limits[1] = None;
        self
    }

    /// How much larger than the reconstructed field of view the encoded one is along `axis`.
    pub(super) fn oversampling(&self, axis: usize) -> f64 {
        const BELIEVABLE: RangeInclusive<f64> = 1.0 / 16.0..=16.0;
        let by_matrix = self.encoded.matrix[axis] as f64 / self.recon.matrix[axis] as f64;
        let by_field_of_view = self.encoded.field_of_view[axis] / self.recon.field_of_view[axis];
        // Some writers give both spaces one field of view, though the readout is oversampled.
        if axis == 0 && by_matrix == 2.0 && (by_field_of_view - 1.0).abs() < 1e-4 {
            return by_matrix;
        }
        if BELIEVABLE.contains(&by_field_of_view) { by_field_of_view } else { by_matrix.max(1.0) }
    }

    /// The lengths that cover the encoded field of view with the reconstructed pixels.
    pub(super) fn grid(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| match self.encoded.matrix[axis] {
            1 => 1,
            _ => (self.recon.matrix[axis] as f64 * self.oversampling(axis)).round().max(1.0) as usize,
        })
    }
}

impl fmt::Display for TrajectoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cartesian => "cartesian",
            Self::Epi => "epi",
            Self::Other(name) => name,
        })
    }
}

impl Space {
    pub fn stated_field_of_view(&self) -> Option<[f64; 3]> {
        (self.field_of_view[0] > 0.0).then_some(self.field_of_view)
    }

    /// A voxel's sides in millimetres, if those in the plane are stated. A thickness that is not stated is 1.
    pub fn voxel_size(&self) -> Option<[f64; 3]> {
        let sides = [0, 1, 2].map(|axis| self.field_of_view[axis] / self.matrix[axis] as f64);
        (sides[0] > 0.0 && sides[1] > 0.0).then_some(sides.map(|side| if side > 0.0 { side } else { 1.0 }))
    }

    /// The thickness of the slice or the slab in millimetres, taken to be at least 1.
    pub(super) fn thickness(&self) -> f64 {
        self.field_of_view[2].max(1.0)
    }
}
