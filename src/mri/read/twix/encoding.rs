//! How a measurement's k-space is encoded: its trajectory, its acceleration, and what its counters were to count.

use std::ops::RangeInclusive;

use super::matrix::{Circumstances, Matrix};
use super::multiband;
use super::protocol::{Protocol, as_count};
use crate::mri::ReadoutGradient;
use crate::mri::read::readouts::{CalibrationMode, Encoding, ReadoutHeader, TrajectoryKind};

/// The value of `ucSequenceType` for EPI.
const EPI: usize = 4;
/// The values of `alRegridMode` for samples on the ramps.
const STRAIGHT_RAMPS: usize = 2;
const SINE_RAMPS: usize = 4;

/// The encoding of the readouts with `headers`. What is doubtful about it is added to `remarks`.
pub(super) fn decode(
    protocol: &Protocol,
    headers: &[ReadoutHeader],
    is_aborted: bool,
    remarks: &mut Vec<String>,
) -> Encoding {
    let readout_gradient = readout_gradient(protocol);
    let is_ramp_sampled = readout_gradient.is_some_and(|gradient| gradient.ramp_up_us > 0.0);
    let matrix = Matrix::decode(protocol, headers, Circumstances { is_aborted, is_ramp_sampled }, remarks);
    let is_believed = !matrix.is_contradicted && !protocol.is_pulseq();
    Encoding {
        encoded: matrix.encoded,
        recon: matrix.recon,
        centres: matrix.centres,
        step_limits: if is_believed { step_limits(protocol) } else { Default::default() },
        counter_limits: if is_believed { counter_limits(protocol) } else { Default::default() },
        trajectory: if readout_gradient.is_some() { TrajectoryKind::Epi } else { TrajectoryKind::Cartesian },
        readout_gradient,
        echo_train_length: protocol.parameter("EchoTrainLength").and_then(as_count),
        acceleration: acceleration(protocol, matrix.encoded.matrix[2] > 1),
        calibration_mode: calibration_mode(protocol),
        multiband: multiband::decode(protocol),
        ..Encoding::default()
    }
}

/// The lines and the partitions that the sequence was to measure, from its first to its last.
fn step_limits(protocol: &Protocol) -> [Option<RangeInclusive<usize>>; 2] {
    protocol.announced_steps().map(values_below)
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
