//! Decoding what ISMRMRD's XML header says of the patient, the study, the scanner and the sequence.
//!
//! Nothing here can fail. No image depends on these fields, so one that is damaged counts as absent.

use roxmltree::Node;

use super::elements::{children, find, number, text};
use crate::mri::{Metadata, Patient, Scanner, Sequence, Study};

/// Decodes the `ismrmrdHeader` element `root`, apart from what each `encoding` has for itself.
pub(super) fn decode(root: Node) -> Metadata {
    Metadata {
        patient: patient(root),
        study: study(root),
        scanner: scanner(root),
        sequence: sequence(root),
        ..Metadata::default()
    }
}

fn patient(root: Node) -> Patient {
    let of_subject = |name: &str| stated_text(root, &["subjectInformation", name]);
    Patient {
        name: of_subject("patientName"),
        id: of_subject("patientID"),
        birth_date: of_subject("patientBirthdate"),
        sex: of_subject("patientGender"),
        weight_kg: stated_number(root, &["subjectInformation", "patientWeight_kg"]),
    }
}

fn study(root: Node) -> Study {
    let of_study = |name: &str| stated_text(root, &["studyInformation", name]);
    let of_measurement = |name: &str| stated_text(root, &["measurementInformation", name]);
    Study {
        id: of_study("studyID"),
        instance_uid: of_study("studyInstanceUID"),
        accession_number: of_study("accessionNumber"),
        date: of_study("studyDate"),
        time: of_study("studyTime"),
        description: of_study("studyDescription"),
        referring_physician: of_study("referringPhysicianName"),
        patient_position: of_measurement("patientPosition"),
        frame_of_reference_uid: of_measurement("frameOfReferenceUID"),
        measurement_id: of_measurement("measurementID"),
        series_number: of_measurement("initialSeriesNumber").and_then(|number| number.parse().ok()),
        series_uid_root: of_measurement("seriesInstanceUIDRoot"),
        series_date: of_measurement("seriesDate"),
        series_time: of_measurement("seriesTime"),
        series_description: of_measurement("seriesDescription"),
    }
}

fn scanner(root: Node) -> Scanner {
    let of_system = |name: &str| stated_text(root, &["acquisitionSystemInformation", name]);
    Scanner {
        vendor: of_system("systemVendor"),
        model: of_system("systemModel"),
        field_strength_t: stated_number(root, &["acquisitionSystemInformation", "systemFieldStrength_T"]),
        resonance_frequency_hz: stated_number(root, &["experimentalConditions", "H1resonanceFrequency_Hz"]),
        institution: of_system("institutionName"),
        station: of_system("stationName"),
        ..Scanner::default()
    }
}

fn sequence(root: Node) -> Sequence {
    let list = |name: &str| sequence_parameter(root, name).unwrap_or_default();
    Sequence {
        protocol: stated_text(root, &["measurementInformation", "protocolName"]),
        kind: stated_text(root, &["sequenceParameters", "sequence_type"]),
        repetition_times_ms: list("TR"),
        echo_times_ms: list("TE"),
        inversion_times_ms: list("TI"),
        flip_angles_deg: list("flipAngle_deg"),
        echo_spacings_ms: list("echo_spacing"),
        ..Sequence::default()
    }
}

/// All values of the parameter `name`. If one is damaged there are none, since the rest would seem to be those of other contrasts.
fn sequence_parameter(root: Node, name: &str) -> Option<Vec<f64>> {
    let parameters = find(root, &["sequenceParameters"])?;
    children(parameters, name).map(|value| number(value, &[])).collect()
}

/// The text at `path`, unless it is blank.
fn stated_text(root: Node, path: &[&str]) -> Option<String> {
    text(root, path).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The number at `path`, unless it is the 0 that writers put for what they do not know.
fn stated_number(root: Node, path: &[&str]) -> Option<f64> {
    number(root, path).filter(|&number| number > 0.0)
}
