//! Decoding ISMRMRD's XML header, which fastMRI's files have too.

use std::ops::RangeInclusive;

use roxmltree::{Document, Node};

use super::elements::{children, find, lowercase_text, number, text};
use super::{metadata, multiband};
use crate::io::File;
use crate::mri::ReadoutGradient;
use crate::mri::read::readouts::{
    COUNTER_NAMES, CalibrationMode, CentreCounters, Encoding, ScanHeader, Space, TrajectoryKind,
};
use crate::{Error, Result};

/// A matrix's lengths and the counters' limits are unsigned shorts.
const LONGEST: f64 = 65535.0;
/// The names of the counters of y and z.
const STEP_NAMES: [&str; 2] = ["kspace_encoding_step_1", "kspace_encoding_step_2"];
/// The user counters in which Siemens' converter puts the true centre line and partition.
const CENTRE_COUNTERS: [usize; 2] = [5, 6];
/// The user parameters in which larmor keeps where the isocentre is in the patient. The readouts' positions count from there.
pub(in crate::mri) const ISOCENTRE_NAMES: [&str; 3] = ["isocentre_x_mm", "isocentre_y_mm", "isocentre_z_mm"];
const SIEMENS_CLOCK_TICK_MS: f64 = 2.5;

/// Reads the header in the dataset `name`.
pub(in crate::mri::read) fn read(file: &File, name: &str) -> Result<ScanHeader> {
    let xml = file.read_text(name)?.concat();
    let document = Document::parse(xml.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}')))
        .map_err(|error| Error::invalid(format!("its XML header is damaged: {error}")))?;
    let root = document.root_element();

    let encodings: Vec<Encoding> = children(root, "encoding").map(encoding).collect::<Result<_>>()?;
    if encodings.is_empty() {
        return Err(Error::invalid("its XML header has no encoding"));
    }

    let is_siemens = lowercase_text(root, &["acquisitionSystemInformation", "systemVendor"]).contains("siemens");
    let mut metadata = metadata::decode(root);
    metadata.scanner.clock_tick_ms = is_siemens.then_some(SIEMENS_CLOCK_TICK_MS);
    Ok(ScanHeader {
        encodings,
        has_opposite_fourier_sign: is_siemens,
        centre_counters: Some(CentreCounters { user: CENTRE_COUNTERS, are_trusted: is_siemens }),
        metadata,
        isocentre: ISOCENTRE_NAMES.map(|name| user_parameter(root, name).unwrap_or(0.0)),
        ..ScanHeader::default()
    })
}

/// The value of the user parameter `name`, if that is a finite number.
fn user_parameter(root: Node, name: &str) -> Option<f32> {
    let found = find(root, &["userParameters"])?.children().find(|&node| text(node, &["name"]) == Some(name))?;
    text(found, &["value"])?.parse().ok().filter(|value: &f32| value.is_finite())
}

/// Decodes an `encoding` element.
fn encoding(node: Node) -> Result<Encoding> {
    let encoded = space(node, "encodedSpace")?;
    let recon = if find(node, &["reconSpace"]).is_some() { space(node, "reconSpace")? } else { encoded };
    Ok(Encoding {
        encoded,
        recon,
        centres: STEP_NAMES.map(|step| limit(node, step, "center")),
        step_limits: STEP_NAMES.map(|step| limits(node, step)),
        counter_limits: COUNTER_NAMES.map(|counter| limits(node, counter)),
        trajectory: trajectory_kind(node),
        is_described_as_epi: lowercase_text(node, &["trajectoryDescription", "identifier"]).ends_with("epi"),
        is_from_sequence: false,
        readout_gradient: readout_gradient(node),
        echo_train_length: count(node, &["echoTrainLength"]),
        acceleration: acceleration(node),
        calibration_mode: calibration_mode(node),
        multiband: multiband::decode(node),
        ..Encoding::default()
    })
}

/// Decodes the `encodedSpace` or the `reconSpace`, as `name` says.
fn space(encoding: Node, name: &str) -> Result<Space> {
    let lengths = |part: &str| ["x", "y", "z"].map(|axis| number(encoding, &[name, part, axis]));
    let matrix = lengths("matrixSize").map(|len| len.map(f64::round));
    if matrix[0].is_none_or(|len| len < 1.0) || matrix.iter().flatten().any(|&len| len > LONGEST) {
        return Err(Error::invalid(format!("its XML header has no matrixSize from 1 to {LONGEST} for the {name}")));
    }
    Ok(Space {
        matrix: matrix.map(|len| len.map_or(1, |len| (len as usize).max(1))),
        field_of_view: lengths("fieldOfView_mm").map(Option::unwrap_or_default),
    })
}

/// The values that `counter` is to take, if there are several.
fn limits(encoding: Node, counter: &str) -> Option<RangeInclusive<usize>> {
    let minimum = limit(encoding, counter, "minimum").unwrap_or(0);
    let maximum = limit(encoding, counter, "maximum")?;
    (minimum < maximum).then_some(minimum..=maximum)
}

/// The `minimum`, the `maximum` or the `center` of `counter`, as `which` says.
fn limit(encoding: Node, counter: &str, which: &str) -> Option<usize> {
    let value = number(encoding, &["encodingLimits", counter, which])?;
    // Writers compute these in floating point. 63.9999 is 64, and half of an odd length is rounded down.
    Some((value + 0.25).min(LONGEST) as usize)
}

/// The whole number at `path`, if it is at least 1.
fn count(encoding: Node, path: &[&str]) -> Option<usize> {
    let value = number(encoding, path)?;
    (value.fract() == 0.0 && (1.0..=LONGEST).contains(&value)).then_some(value as usize)
}

fn trajectory_kind(encoding: Node) -> TrajectoryKind {
    let name = text(encoding, &["trajectory"]).unwrap_or("cartesian").to_lowercase();
    match &name[..] {
        "cartesian" => TrajectoryKind::Cartesian,
        "epi" => TrajectoryKind::Epi,
        _ => TrajectoryKind::Other(name),
    }
}

/// The timing of an EPI readout, under the names that Siemens' and GE's converters give it.
fn readout_gradient(encoding: Node) -> Option<ReadoutGradient> {
    let description = find(encoding, &["trajectoryDescription"])?;
    let parameter = |name: &str| {
        let found = description.children().find(|&parameter| text(parameter, &["name"]) == Some(name))?;
        number(found, &["value"])
    };
    Some(ReadoutGradient {
        ramp_up_us: parameter("rampUpTime")?,
        flat_top_us: parameter("flatTopTime"),
        ramp_down_us: parameter("rampDownTime"),
        sampling_delay_us: parameter("acqDelayTime").unwrap_or(0.0),
        sampling_time_us: parameter("dwellTime").zip(parameter("numSamples")).map(|(dwell, samples)| dwell * samples),
        has_sine_ramps: parameter("sineRamps") == Some(1.0),
    })
}

fn acceleration(encoding: Node) -> Option<[usize; 2]> {
    let [y, z] = STEP_NAMES.map(|step| count(encoding, &["parallelImaging", "accelerationFactor", step]));
    Some([y?, z.unwrap_or(1)])
}

fn calibration_mode(encoding: Node) -> CalibrationMode {
    match &lowercase_text(encoding, &["parallelImaging", "calibrationMode"])[..] {
        "embedded" => CalibrationMode::Embedded,
        "separate" | "external" => CalibrationMode::Separate,
        _ => CalibrationMode::Unknown,
    }
}
