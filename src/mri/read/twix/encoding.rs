//! How a measurement's k-space is encoded: what its protocol says, unless its readouts contradict that.

use std::ops::RangeInclusive;

use super::extent::{self, Extent};
use super::multiband;
use super::protocol::{Protocol, as_count};
use crate::mri::ReadoutGradient;
use crate::mri::read::readouts::{CalibrationMode, Encoding, ReadoutHeader, Space, TrajectoryKind};

/// The share by which the readouts of a scanner's own sequence may differ from its matrix.
const SLACK: f64 = 0.125;
/// The encoded field of view is so many times the image's.
const OVERSAMPLINGS: RangeInclusive<f64> = 1.0..=8.0;
const USUAL_READOUT_OVERSAMPLING: f64 = 2.0;
/// The names of a slice's lengths along x, y and z. For a volume they are the slab's.
const SIDES: [&str; 3] = ["dReadoutFOV", "dPhaseFOV", "dThickness"];
/// The value of `sKSpace.ucDimension` for a volume.
const VOLUME: usize = 4;
/// The value of `ucSequenceType` for EPI.
const EPI: usize = 4;
/// The values of `alRegridMode` for samples on the ramps.
const STRAIGHT_RAMPS: usize = 2;
const SINE_RAMPS: usize = 4;

/// One axis of k-space and of the image.
#[derive(Clone, Copy)]
struct Dimension {
    /// The samples or the lines that cover the encoded field of view, with those that partial Fourier or acceleration skips.
    encoded: usize,
    /// The image's pixels.
    pixels: usize,
    /// How many times the image's field of view the encoded one is.
    oversampling: f64,
}

/// The encoding of the readouts with `headers`. What is doubtful about it is added to `remarks`.
pub(super) fn decode(
    protocol: &Protocol,
    headers: &[ReadoutHeader],
    is_aborted: bool,
    remarks: &mut Vec<String>,
) -> Encoding {
    let extents = extent::of_images(headers);
    let field_of_view = field_of_view(protocol, 0);
    let readout_gradient = readout_gradient(protocol);
    let stated = [along_x(protocol), along_y(protocol, field_of_view), along_z(protocol, extents[2])];

    let mut dimensions = stated;
    let slack = if protocol.is_pulseq() { 0.0 } else { SLACK };
    // Samples on the ramps are closer together than the matrix's, so their number says nothing of it.
    let is_ramp_sampled = readout_gradient.is_some_and(|gradient| gradient.ramp_up_us > 0.0);
    let first_axis = usize::from(is_ramp_sampled && stated[0].encoded > 1);
    for axis in first_axis..3 {
        if extents[axis].end > 0 && !extents[axis].agrees_with(stated[axis].encoded, slack, is_aborted && axis > 0) {
            dimensions[axis] = stated[axis].with_encoded(extents[axis].matrix_len());
        }
    }
    let is_contradicted = (0..3).any(|axis| dimensions[axis].encoded != stated[axis].encoded);
    if is_contradicted {
        remarks.push(remark_on_matrix(stated, dimensions));
    }
    remarks.extend(remark_on_fields_of_view(protocol));

    let encoded = Space {
        matrix: dimensions.map(|dimension| dimension.encoded),
        field_of_view: [0, 1, 2].map(|axis| field_of_view[axis] * dimensions[axis].oversampling),
    };
    let is_believed = !is_contradicted && !protocol.is_pulseq();
    Encoding {
        encoded,
        recon: Space { matrix: dimensions.map(|dimension| dimension.pixels), field_of_view },
        centres: [1, 2].map(|axis| if encoded.matrix[axis] > 1 { extents[axis].centre } else { Some(0) }),
        step_limits: if is_believed { step_limits(protocol) } else { Default::default() },
        counter_limits: if is_believed { counter_limits(protocol) } else { Default::default() },
        trajectory: if readout_gradient.is_some() { TrajectoryKind::Epi } else { TrajectoryKind::Cartesian },
        readout_gradient,
        echo_train_length: protocol.parameter("EchoTrainLength").and_then(as_count),
        acceleration: acceleration(protocol, encoded.matrix[2] > 1),
        calibration_mode: calibration_mode(protocol),
        multiband: multiband::decode(protocol),
        ..Encoding::default()
    }
}

impl Dimension {
    /// An axis with so many `pixels`, or with more if those would leave some of the `encoded` lines out.
    fn new(encoded: usize, pixels: usize, oversampling: f64) -> Self {
        let fewest = ((encoded as f64 - 1.0) / oversampling).ceil() as usize;
        Self { encoded, pixels: pixels.max(fewest).clamp(1, u16::MAX.into()), oversampling }
    }

    /// This axis with another length, for the same field of view.
    fn with_encoded(self, encoded: usize) -> Self {
        let oversampling = if encoded > 1 { self.oversampling } else { 1.0 };
        Self::new(encoded, (encoded as f64 / oversampling).round() as usize, oversampling)
    }
}

fn along_x(protocol: &Protocol) -> Dimension {
    let stated = protocol.parameter("flReadoutOSFactor").filter(|factor| OVERSAMPLINGS.contains(factor));
    let oversampling = stated.unwrap_or(USUAL_READOUT_OVERSAMPLING);
    let Some(pixels) = protocol.count("sKSpace.lBaseResolution") else { return Dimension::new(1, 1, oversampling) };
    let encoded = (pixels as f64 * oversampling).round().min(u16::MAX.into());
    Dimension::new(encoded as usize, pixels, oversampling)
}

/// The image's pixels are square. With a phase resolution below 100% there are more of them than lines.
fn along_y(protocol: &Protocol, field_of_view: [f64; 3]) -> Dimension {
    let chosen = protocol.setting("sKSpace.dPhaseOversamplingForDialog");
    // The scanner rounds what was chosen to whole lines.
    let oversampling = oversampling_by(protocol.parameter("phaseOversampling").or(chosen));
    let lines = protocol.count("sKSpace.lPhaseEncodingLines").unwrap_or(1);
    let columns = protocol.count("sKSpace.lBaseResolution").unwrap_or(1);
    let pixels = if field_of_view[0] > 0.0 { columns as f64 * field_of_view[1] / field_of_view[0] } else { 1.0 };
    Dimension::new(lines, if lines > 1 { pixels.round() as usize } else { 1 }, oversampling)
}

/// The protocol of a 2-D scan keeps stale partitions, and Pulseq's calls any scan a volume.
fn along_z(protocol: &Protocol, measured: Extent) -> Dimension {
    if protocol.count("sKSpace.ucDimension") != Some(VOLUME) || measured.is_flat() {
        return Dimension::new(1, 1, 1.0);
    }
    let partitions = protocol.count("sKSpace.lPartitions").unwrap_or(1);
    let pixels = protocol.count("sKSpace.lImagesPerSlab").unwrap_or(1);
    Dimension::new(partitions, pixels, oversampling_by(protocol.setting("sKSpace.dSliceOversamplingForDialog")))
}

/// The factor of oversampling that adds the share `excess` to a field of view.
fn oversampling_by(excess: Option<f64>) -> f64 {
    let factor = 1.0 + excess.unwrap_or(0.0);
    if OVERSAMPLINGS.contains(&factor) { factor } else { 1.0 }
}

/// The lengths of `slice` in millimetres, with 0 for those that are not stated.
fn field_of_view(protocol: &Protocol, slice: usize) -> [f64; 3] {
    SIDES.map(|side| protocol.setting(&format!("sSliceArray.asSlice[{slice}].{side}")).unwrap_or(0.0).max(0.0))
}

fn remark_on_matrix(stated: [Dimension; 3], measured: [Dimension; 3]) -> String {
    let in_words = |[x, y, z]: [Dimension; 3]| format!("{} x {} x {}", x.encoded, y.encoded, z.encoded);
    format!(
        "the protocol states a matrix of {}, and the readouts have {}, which is used with the protocol's field of view",
        in_words(stated),
        in_words(measured)
    )
}

/// A warning if the slices differ in their fields of view, as a localiser's may.
fn remark_on_fields_of_view(protocol: &Protocol) -> Option<String> {
    let first = field_of_view(protocol, 0);
    let stated = (1..protocol.count("sSliceArray.lSize")?).map(|slice| field_of_view(protocol, slice));
    let do_differ = stated.take_while(|sides| sides[0] > 0.0).any(|sides| sides != first);
    do_differ.then(|| "warning: its slices differ in field of view or thickness, and all are given the first's".into())
}

/// The lines and the partitions that the sequence was to measure, from its first to its last.
fn step_limits(protocol: &Protocol) -> [Option<RangeInclusive<usize>>; 2] {
    let names = ["iNoOfFourierLines", "iNoOfFourierPartitions"];
    names.map(|name| values_below(protocol.parameter(name).and_then(as_count)))
}

/// The contrasts, the repetitions and the slices that were to be measured. The protocol counts repetitions after the first.
fn counter_limits(protocol: &Protocol) -> [Option<RangeInclusive<usize>>; 5] {
    let repetitions = protocol.count("lRepetitions").map(|further| further + 1);
    [protocol.count("lContrasts"), None, None, repetitions, protocol.count("sSliceArray.lSize")].map(values_below)
}

/// The values of a counter that takes `count`, if those are several.
fn values_below(count: Option<usize>) -> Option<RangeInclusive<usize>> {
    count.filter(|&count| count > 1).map(|count| 0..=count - 1)
}

/// The gradient of an EPI readout, which has no ramps unless it is sampled on them.
fn readout_gradient(protocol: &Protocol) -> Option<ReadoutGradient> {
    let time = |name: &str| protocol.parameter(name).filter(|&time| time >= 0.0);
    let mode = protocol.parameter("alRegridMode").and_then(as_count);
    if matches!(mode, Some(STRAIGHT_RAMPS | SINE_RAMPS)) {
        return Some(ReadoutGradient {
            ramp_up_us: time("alRegridRampupTime").unwrap_or(0.0),
            flat_top_us: time("alRegridFlattopTime"),
            ramp_down_us: time("alRegridRampdownTime"),
            sampling_delay_us: time("alRegridDelaySamplesTime").unwrap_or(0.0),
            sampling_time_us: time("aflRegridADCDuration").filter(|&time| time > 0.0),
            has_sine_ramps: mode == Some(SINE_RAMPS),
        });
    }
    (protocol.count("ucSequenceType") == Some(EPI)).then_some(ReadoutGradient {
        ramp_up_us: 0.0,
        flat_top_us: None,
        ramp_down_us: None,
        sampling_delay_us: 0.0,
        sampling_time_us: None,
        has_sine_ramps: false,
    })
}

fn acceleration(protocol: &Protocol, is_volume: bool) -> Option<[usize; 2]> {
    let along_z = if is_volume { protocol.count("sPat.lAccelFact3D") } else { None };
    Some([protocol.count("sPat.lAccelFactPE")?, along_z.unwrap_or(1)])
}

fn calibration_mode(protocol: &Protocol) -> CalibrationMode {
    const INTEGRATED: usize = 2;
    /// There is no reference scan, or averages, repetitions or phases fill one another's gaps.
    const NONE_OR_INTERLEAVED: [usize; 4] = [1, 16, 32, 64];
    match protocol.count("sPat.ucRefScanMode") {
        Some(INTEGRATED) => CalibrationMode::Embedded,
        Some(mode) if !NONE_OR_INTERLEAVED.contains(&mode) => CalibrationMode::Separate,
        _ => CalibrationMode::Unknown,
    }
}
