//! The `encoding` elements of ISMRMRD's XML header: the spaces, the counters' limits, the trajectory and parallel imaging.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::element::Element;
use crate::mri::read::readouts::{
    COUNTER_NAMES, CalibrationMode, Encoding, Multiband, ReadoutHeader, Space, TrajectoryKind,
};
use crate::mri::{ReadoutGradient, ReadoutPurpose};

/// The names of the counters of y and z.
const STEP_NAMES: [&str; 2] = ["kspace_encoding_step_1", "kspace_encoding_step_2"];
/// The schema's names for trajectories besides Cartesian ones and EPI. It calls the rest `other`.
const TRAJECTORY_NAMES: [&str; 3] = ["radial", "goldenangle", "spiral"];

/// The element for `encoding`. Limits that it does not state are those of the `readouts` in it, in the sequence of the scan.
pub(super) fn encoding_element(encoding: &Encoding, readouts: &[&ReadoutHeader]) -> Element {
    Element::new("encoding")
        .child(space("encodedSpace", &encoding.encoded))
        .child(space("reconSpace", &encoding.recon))
        .child(limits(encoding, readouts))
        .value("trajectory", trajectory_name(&encoding.trajectory))
        .children(trajectory_description(encoding, readouts))
        .children(parallel_imaging(encoding, readouts.first().map_or(0, |first| first.encoding)))
        .values("echoTrainLength", encoding.echo_train_length)
}

fn space(name: &'static str, space: &Space) -> Element {
    Element::new(name)
        .child(along_axes("matrixSize", space.matrix))
        .child(along_axes("fieldOfView_mm", space.field_of_view))
}

fn along_axes(name: &'static str, [x, y, z]: [impl Display; 3]) -> Element {
    Element::new(name).value("x", x).value("y", y).value("z", z)
}

fn limits(encoding: &Encoding, readouts: &[&ReadoutHeader]) -> Element {
    // Readers size their arrays by the limits, so an encoding of reference lines alone has theirs.
    let has_image = readouts.iter().any(|readout| readout.is_image());
    let counted: Vec<&ReadoutHeader> =
        readouts.iter().copied().filter(|readout| readout.is_image() || !has_image).collect();

    let mut element = Element::new("encodingLimits");
    for (axis, name) in STEP_NAMES.into_iter().enumerate() {
        let measured = range_of(&counted, |readout| [readout.counters.line, readout.counters.partition][axis]);
        let range = encoding.step_limits[axis].clone().unwrap_or(measured);
        let centre = encoding.centres[axis].unwrap_or(encoding.encoded.matrix[axis + 1] / 2);
        element = element.child(limit(name, range, centre));
    }
    for (counter, name) in COUNTER_NAMES.into_iter().enumerate() {
        let measured = range_of(&counted, |readout| readout.frame_counters()[counter]);
        element = element.child(limit(name, encoding.counter_limits[counter].clone().unwrap_or(measured), 0));
    }
    let averages = range_of(&counted, |readout| readout.counters.average);
    let segments = range_of(&counted, |readout| readout.counters.segment);
    element.child(limit("average", averages, 0)).child(limit("segment", segments, 0))
}

/// From the least to the greatest value that a `counter` takes in `readouts`.
fn range_of(readouts: &[&ReadoutHeader], counter: impl Fn(&ReadoutHeader) -> u16) -> RangeInclusive<usize> {
    let values = || readouts.iter().map(|readout| usize::from(counter(readout)));
    values().min().unwrap_or(0)..=values().max().unwrap_or(0)
}

fn limit(name: &'static str, range: RangeInclusive<usize>, centre: usize) -> Element {
    Element::new(name).value("minimum", range.start()).value("maximum", range.end()).value("center", centre)
}

fn trajectory_name(kind: &TrajectoryKind) -> String {
    match kind {
        TrajectoryKind::Other(name) if !TRAJECTORY_NAMES.contains(&name.as_str()) => "other".into(),
        _ => kind.to_string(),
    }
}

/// The timing of an EPI readout, under the names that Gadgetron looks for.
fn trajectory_description(encoding: &Encoding, readouts: &[&ReadoutHeader]) -> Option<Element> {
    if encoding.readout_gradient.is_none() && !encoding.is_described_as_epi {
        return None;
    }
    let mut parameters = encoding.readout_gradient.as_ref().map(trapezoid).unwrap_or_default();
    parameters.extend(encoding.echo_train_length.map(|echoes| ("etl", echoes as f64)));
    let mut dwell_time = None;
    if let Some(first) = readouts.iter().position(|readout| readout.is_image()) {
        let is_navigator = |readout: &&&ReadoutHeader| readout.purpose == ReadoutPurpose::PhaseCorrection;
        let navigators = readouts[..first].iter().rev().take_while(is_navigator).count();
        parameters.push(("numberOfNavigators", navigators as f64));
        parameters.push(("numSamples", readouts[first].samples.into()));
        dwell_time = Some(parameter("userParameterDouble", "dwellTime", dwell_time_us(encoding, readouts[first])));
    }

    // The schema has all whole numbers come first.
    let (whole, fractional): (Vec<_>, Vec<_>) = parameters.into_iter().partition(|(_, value)| value.fract() == 0.0);
    let description = Element::new("trajectoryDescription")
        .value("identifier", "ConventionalEPI")
        .children(whole.into_iter().map(|(name, value)| parameter("userParameterLong", name, value as i64)))
        .children(fractional.into_iter().map(|(name, value)| parameter("userParameterDouble", name, value)))
        .children(dwell_time);
    Some(description)
}

/// The time between the samples of an EPI `readout`. The gradient's own figure is the one that fits its ramps.
fn dwell_time_us(encoding: &Encoding, readout: &ReadoutHeader) -> f64 {
    match encoding.readout_gradient.and_then(|gradient| gradient.sampling_time_us) {
        Some(sampling_time) => sampling_time / f64::from(readout.samples),
        None => readout.dwell_time_us.into(),
    }
}

/// The parameters that give the shape of `gradient`, as far as that is known. Times are in microseconds.
fn trapezoid(gradient: &ReadoutGradient) -> Vec<(&'static str, f64)> {
    let mut parameters = vec![("rampUpTime", gradient.ramp_up_us), ("acqDelayTime", gradient.sampling_delay_us)];
    parameters.extend(gradient.flat_top_us.map(|time| ("flatTopTime", time)));
    parameters.extend(gradient.ramp_down_us.map(|time| ("rampDownTime", time)));
    if gradient.has_sine_ramps {
        parameters.push(("sineRamps", 1.0));
    }
    parameters
}

/// A user parameter, whose `kind` is the element for the type of its `value`.
pub(super) fn parameter(kind: &'static str, name: &str, value: impl Display) -> Element {
    Element::new(kind).value("name", name).value("value", value)
}

fn parallel_imaging(encoding: &Encoding, own_number: u16) -> Option<Element> {
    let mode = match encoding.calibration_mode {
        CalibrationMode::Embedded => Some("embedded"),
        CalibrationMode::Separate => Some("separate"),
        CalibrationMode::Unknown => None,
    };
    if encoding.acceleration.is_none() && mode.is_none() && encoding.multiband.is_none() {
        return None;
    }
    let [y, z] = encoding.acceleration.unwrap_or([1, 1]);
    let factors = Element::new("accelerationFactor").value(STEP_NAMES[0], y).value(STEP_NAMES[1], z);
    let element = Element::new("parallelImaging").child(factors).values("calibrationMode", mode);
    Some(element.children(encoding.multiband.map(|multiband| multiband_element(multiband, own_number))))
}

/// The schema requires each of its members, so one that is not known is NaN. `deltaKz` is in cycles per millimetre.
fn multiband_element(multiband: Multiband, own_number: u16) -> Element {
    let distance = multiband.distance.unwrap_or(f64::NAN);
    let offsets = (0..multiband.factor).map(|band| band as f64 * distance);
    Element::new("multiband")
        .child(Element::new("spacing").values("dZ", offsets))
        .value("deltaKz", multiband.shift.unwrap_or(f64::NAN) / distance)
        .value("multiband_factor", multiband.factor)
        .value("calibration", if multiband.has_volume_reference { "full3D" } else { "separable2D" })
        .value("calibration_encoding", multiband.reference_encoding.unwrap_or(own_number))
}
