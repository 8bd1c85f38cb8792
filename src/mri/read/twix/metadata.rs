//! Decoding what a protocol says of the patient, the study, the scanner and the sequence.
//!
//! Nothing here can fail. No image depends on these fields, so one that is damaged counts as absent.

use super::protocol::{Protocol, as_count};
use crate::mri::read::readouts::ReadoutHeader;
use crate::mri::{Metadata, Patient, Scanner, Sequence, Study};

/// Time stamps count such ticks from midnight.
const CLOCK_TICK_MS: f64 = 2.5;
const SECONDS_IN_DAY: u64 = 24 * 60 * 60;
/// The values of `ucSequenceType`, with the names that Siemens' converter to ISMRMRD gives them.
const SEQUENCE_KINDS: [(usize, &str); 6] =
    [(1, "Flash"), (2, "SSFP"), (4, "EPI"), (8, "TurboSpinEcho"), (16, "ChemicalShiftImaging"), (32, "FID")];
/// The values of `sPrepPulses.ucInversion` for a slice-selective inversion, and for one of the whole volume.
const INVERSIONS: [usize; 2] = [1, 2];

/// The metadata of the measurement that has `protocol` and the readouts with `headers`.
pub(super) fn decode(protocol: &Protocol, headers: &[ReadoutHeader]) -> Metadata {
    Metadata {
        patient: patient(protocol),
        study: study(protocol, headers),
        scanner: scanner(protocol),
        sequence: sequence(protocol),
        ..Metadata::default()
    }
}

fn patient(protocol: &Protocol) -> Patient {
    let sex = match protocol.parameter("lPatientSex").and_then(as_count) {
        Some(1) => Some("F"),
        Some(2) => Some("M"),
        Some(3) => Some("O"),
        _ => None,
    };
    Patient {
        name: text(protocol, "tPatientName"),
        id: text(protocol, "PatientID"),
        birth_date: protocol.parameter_text("PatientBirthDay").and_then(date),
        sex: sex.map(str::to_owned),
        weight_kg: positive(protocol, "flUsedPatientWeight"),
    }
}

fn study(protocol: &Protocol, headers: &[ReadoutHeader]) -> Study {
    let frame_of_reference_uid = text(protocol, "tFrameOfReference");
    // Before XA, the only date is that in this UID, which is made when the patient is positioned: `….1.20240322140748296.0.0.0`.
    let positioned = frame_of_reference_uid.iter().flat_map(|uid| uid.split('.')).find(|part| part.len() == 17);
    let study_date = positioned.and_then(|stamp| date(stamp.get(..8)?));
    let study_time = positioned.and_then(|stamp| time(stamp.get(8..14)?));
    let series_time = headers.first().and_then(|first| time_of_stamp(first.time_stamp));
    let is_same_day = series_time >= study_time;
    let prepared =
        protocol.parameter_text("PrepareTimestamp").and_then(|stamp| date(&stamp.get(..10)?.replace('-', "")));

    let instance_uid = text(protocol, "StudyInstanceUID");
    Study {
        // XA has the UID for this.
        id: text(protocol, "StudyLOID").filter(|id| Some(id) != instance_uid.as_ref()),
        instance_uid,
        description: text(protocol, "tStudyDescription"),
        patient_position: text(protocol, "tPatientPosition"),
        measurement_id: text(protocol, "MeasUID"),
        series_date: prepared.or(study_date.clone().filter(|_| is_same_day)),
        series_time,
        series_description: text(protocol, "SequenceDescription"),
        date: study_date,
        time: study_time,
        frame_of_reference_uid,
        ..Study::default()
    }
}

fn scanner(protocol: &Protocol) -> Scanner {
    let is_of_protons =
        protocol.setting_text("sTXSPEC.asNucleusInfo[0].tNucleus").is_none_or(|nucleus| nucleus == "1H");
    Scanner {
        vendor: text(protocol, "Manufacturer").or(Some("SIEMENS".into())),
        model: text(protocol, "ManufacturersModelName"),
        field_strength_t: positive(protocol, "flMagneticFieldStrength"),
        resonance_frequency_hz: positive(protocol, "lFrequency").filter(|_| is_of_protons),
        institution: text(protocol, "InstitutionName"),
        clock_tick_ms: Some(CLOCK_TICK_MS),
        ..Scanner::default()
    }
}

/// The protocol's lists keep the values of contrasts that are not measured, and an inversion time without an inversion.
fn sequence(protocol: &Protocol) -> Sequence {
    let list =
        |name: &str, most: usize| (0..most).map_while(|index| protocol.setting(&format!("{name}[{index}]"))).collect();
    let in_ms = |in_us: Vec<f64>| in_us.into_iter().map(|time| time / 1000.0).collect();
    let contrasts = protocol.count("lContrasts").unwrap_or(1);
    let is_inverted = protocol.count("sPrepPulses.ucInversion").is_some_and(|mode| INVERSIONS.contains(&mode));
    let inversions = if is_inverted { protocol.count("lInvContrasts").unwrap_or(1) } else { 0 };
    let kind = SEQUENCE_KINDS.iter().find(|(number, _)| protocol.count("ucSequenceType") == Some(*number));
    Sequence {
        protocol: protocol.name().map(str::to_owned),
        kind: kind.map(|(_, name)| name.to_string()),
        repetition_times_ms: in_ms(list("alTR", 1)),
        echo_times_ms: in_ms(list("alTE", contrasts)),
        inversion_times_ms: in_ms(list("alTI", inversions)),
        flip_angles_deg: list("adFlipAngleDegree", inversions.max(1)),
        echo_spacings_ms: in_ms(Vec::from_iter(positive(protocol, "lEchoSpacing"))),
        ..Sequence::default()
    }
}

fn text(protocol: &Protocol, name: &str) -> Option<String> {
    protocol.parameter_text(name).map(str::to_owned)
}

fn positive(protocol: &Protocol, name: &str) -> Option<f64> {
    protocol.parameter(name).filter(|&number| number > 0.0)
}

/// `20240322` as `2024-03-22`. The date of birth in an anonymised file is `xxxxxxxx`.
fn date(digits: &str) -> Option<String> {
    are_digits(digits, 8).then(|| format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..]))
}

/// `140748` as `14:07:48`.
fn time(digits: &str) -> Option<String> {
    are_digits(digits, 6).then(|| format!("{}:{}:{}", &digits[..2], &digits[2..4], &digits[4..]))
}

fn are_digits(text: &str, len: usize) -> bool {
    text.len() == len && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The time of day of a readout's time stamp.
fn time_of_stamp(ticks: u32) -> Option<String> {
    let seconds = (f64::from(ticks) * CLOCK_TICK_MS / 1000.0) as u64;
    let is_stated = ticks > 0 && seconds < SECONDS_IN_DAY;
    is_stated.then(|| format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60))
}
