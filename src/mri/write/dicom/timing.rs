//! How and when each frame was measured: the sequence, its times, and the frame's numbers among echoes and repetitions.
//!
//! A frame is the voxels along x, y and z at one index of every other axis. An acquisition is all slices and echoes at one index of the
//! remaining axes.

use dicom_core::VR;
use dicom_core::chrono::{NaiveTime, TimeDelta};
use dicom_dictionary_std::tags;

use super::attributes::{Attributes, SINGLE_DIGITS, rounded, time_text};
use crate::mri::scan::frame_log::FrameIndex;
use crate::mri::write::series::Series;
use crate::mri::{Axis, Sequence};

const MILLISECONDS_IN_DAY: f64 = 86_400_000.0;
/// The index of the ECG among the physiological triggers.
const ECG: usize = 0;

/// How many acquisitions a series has whose axes have `counts`.
pub(super) fn acquisition_count(counts: FrameIndex) -> usize {
    counts.time * counts.rep * counts.set * counts.other * counts.map
}

/// Which acquisition `frame` is of, from 0. They follow one another as the volumes of a NIfTI file do.
pub(super) fn acquisition_index(frame: FrameIndex, counts: FrameIndex) -> usize {
    let mut index = frame.map;
    index = index * counts.other + frame.other;
    index = index * counts.set + frame.set;
    index = index * counts.rep + frame.rep;
    index * counts.time + frame.time
}

/// Says in `attributes` what all frames of `series` have in common.
pub(super) fn describe_sequence(attributes: &mut Attributes, series: &Series) {
    let sequence = &series.metadata.sequence;
    attributes.text(tags::SEQUENCE_NAME, VR::SH, sequence.kind.as_deref());
    attributes.put(tags::SEQUENCE_VARIANT, VR::CS, "NONE");
    let train_length = sequence.echo_train_length.map(|len| len.to_string());
    attributes.put(tags::ECHO_TRAIN_LENGTH, VR::IS, train_length.unwrap_or_default());

    // Without a scanner's counters, z may as well be slices.
    let dimensions = match series.size() {
        _ if series.log.counters.is_empty() => "",
        [_, _, 1] => "2D",
        _ => "3D",
    };
    attributes.put(tags::MR_ACQUISITION_TYPE, VR::CS, dimensions);

    let counts = series.counts();
    if counts.time * counts.rep > 1 {
        attributes.integer(tags::NUMBER_OF_TEMPORAL_POSITIONS, counts.time * counts.rep);
        attributes.decimals(tags::TEMPORAL_RESOLUTION, time_step(series));
    }
}

/// The milliseconds from one frame to the next in time, if the geometry of `series` has them.
fn time_step(series: &Series) -> Option<f64> {
    let seconds = stated(series.geometry.as_ref()?.voxel_size.get(3))?;
    Some(rounded(1000.0 * seconds, SINGLE_DIGITS))
}

/// Says in `attributes` which `frame` of `series` an image is of, with its contrast and its times.
pub(super) fn describe_frame(attributes: &mut Attributes, series: &Series, frame: FrameIndex) {
    let counts = series.counts();
    attributes.integer(tags::ACQUISITION_NUMBER, acquisition_index(frame, counts) + 1);
    attributes.integer(tags::ECHO_NUMBERS, frame.echo + 1);
    if counts.time * counts.rep > 1 {
        attributes.integer(tags::TEMPORAL_POSITION_IDENTIFIER, frame.rep * counts.time + frame.time + 1);
    }
    attributes.put(tags::IMAGE_COMMENTS, VR::LT, comment(frame, counts));
    describe_contrast(attributes, series, frame.echo);

    if let Some(time) = acquisition_time(series, frame) {
        attributes.date(tags::ACQUISITION_DATE, series.metadata.study.series_date.as_deref());
        attributes.put(tags::ACQUISITION_TIME, VR::TM, time_text(time));
    }
    // A trigger time may only be stated with the option of cardiac gating.
    if let Some(milliseconds) = trigger_time(series, frame) {
        attributes.put(tags::SCAN_OPTIONS, VR::CS, "CG");
        attributes.decimals(tags::TRIGGER_TIME, [milliseconds]);
        attributes.integer(tags::CARDIAC_NUMBER_OF_IMAGES, counts.time);
    } else {
        attributes.put(tags::SCAN_OPTIONS, VR::CS, "");
    }
}

/// Says in `attributes` the times and the flip angle of the echo with the index `echo`.
fn describe_contrast(attributes: &mut Attributes, series: &Series, echo: usize) {
    let sequence = &series.metadata.sequence;
    let counts = series.counts();
    let own_or_first = |list: &[f64]| stated(list.get(if list.len() == counts.echo { echo } else { 0 }));
    // NIfTI's converters take the time step from TR.
    attributes.decimals(tags::REPETITION_TIME, own_or_first(&sequence.repetition_times_ms).or(time_step(series)));
    attributes.decimals(tags::FLIP_ANGLE, own_or_first(&sequence.flip_angles_deg));

    // A file may hold only some of the echoes that its protocol lists.
    let echo_times = &sequence.echo_times_ms;
    let entry = if echo_times.len() == counts.echo { echo } else { series.counter(Axis::Echo, echo) };
    attributes.decimals(tags::ECHO_TIME, stated(echo_times.get(entry)));

    // Several inversion times may belong to the sets, the phases or the repetitions, and the file does not say which.
    let inversion_times = &sequence.inversion_times_ms;
    let is_plain = [1, counts.echo].contains(&inversion_times.len()) || acquisition_count(counts) == 1;
    let inversion_time = own_or_first(inversion_times).filter(|_| is_plain);
    if inversion_time.is_some() {
        attributes.decimals(tags::INVERSION_TIME, inversion_time);
    }
    attributes.put(tags::SCANNING_SEQUENCE, VR::CS, scanning_sequence(sequence, inversion_time.is_some()));
}

/// The `entry` of a list of times or angles, unless it is the 0 that writers put for what they do not know.
fn stated(entry: Option<&f64>) -> Option<f64> {
    entry.copied().filter(|&value| value > 0.0)
}

/// DICOM's codes for the kind of `sequence`, with that of inversion recovery if it `has_inversion`.
fn scanning_sequence(sequence: &Sequence, has_inversion: bool) -> String {
    let name = sequence.kind.as_deref().unwrap_or_default().to_lowercase();
    let kind = match name.as_str() {
        _ if sequence.readout_gradient.is_some() => "EP",
        "epi" => "EP",
        "flash" | "ssfp" | "truefisp" | "gre" => "GR",
        "turbospinecho" | "tse" => "SE",
        // Research mode says nothing of the echo.
        _ => "RM",
    };
    if has_inversion { format!(r"{kind}\IR") } else { kind.to_owned() }
}

/// The time of day at which the first readout of `frame` was measured, if the scanner's clock tells it.
fn acquisition_time(series: &Series, frame: FrameIndex) -> Option<NaiveTime> {
    let ticks = series.stamps(frame)?.start;
    let milliseconds = f64::from(ticks) * series.metadata.scanner.clock_tick_ms?;
    let is_recorded = series.log.first_stamp > 0 || ticks > 0;
    if !is_recorded || !(0.0..MILLISECONDS_IN_DAY).contains(&milliseconds) {
        return None;
    }
    Some(NaiveTime::MIN + TimeDelta::microseconds((1000.0 * milliseconds) as i64))
}

/// The milliseconds from the heart's beat to `frame`, if the series has cardiac phases and the scanner's clock tells them.
fn trigger_time(series: &Series, frame: FrameIndex) -> Option<f64> {
    let ticks_at = |time: usize| series.stamps(FrameIndex { time, ..frame }).map(|stamps| stamps.since_triggers[ECG]);
    // Without an ECG, all phases have the same ticks.
    if ticks_at(0) == ticks_at(series.counts().time - 1) {
        return None;
    }
    let milliseconds = ticks_at(frame.time)? * series.metadata.scanner.clock_tick_ms?;
    Some(rounded(milliseconds, SINGLE_DIGITS))
}

/// What a viewer shows on an image of `frame`: that it is for research, and the indices that DICOM has no attribute for.
fn comment(frame: FrameIndex, counts: FrameIndex) -> String {
    let mut comment = "For research, not for diagnosis".to_owned();
    let indices =
        [("set", frame.set, counts.set), ("image", frame.other, counts.other), ("set of maps", frame.map, counts.map)];
    for (name, index, count) in indices {
        if count > 1 {
            comment += &format!("; {name} {} of {count}", index + 1);
        }
    }
    comment
}
