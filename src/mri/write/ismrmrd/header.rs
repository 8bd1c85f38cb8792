//! ISMRMRD's XML header, with what it says of the patient, the study, the scanner and the sequence.
//!
//! Elements come in the sequence that ISMRMRD's schema has. A value that the schema does not allow is left out, since strict readers
//! would refuse the whole header for it.

use hdf5::types::VarLenAscii;
use regex::Regex;

use super::element::Element;
use crate::mri::{Metadata, Patient, Scanner, Sequence, Study};

const NAMESPACE: &str = "http://www.ismrm.org/ISMRMRD";

// What the schema allows, as regular expressions.
const DATE: &str = "[1-9][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
const TIME: &str = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?";
const WHOLE_NUMBER: &str = "[0-9]{1,18}";
const SEX: &str = "[MFO]";
const PATIENT_POSITION: &str = "(HF|FF)(P|S|DR|DL)";

/// A header that has been written out.
pub(super) struct Header {
    pub xml: VarLenAscii,
    /// What it had no room for, in sentences for the user.
    pub remarks: Vec<String>,
}

/// The names of the fields that a header goes without.
#[derive(Default)]
struct LeftOut(Vec<&'static str>);

impl Header {
    /// The header of a scan with `metadata`, so many `coils` if that is known, at least one of `encodings`, and any user `parameters`.
    pub fn new(metadata: &Metadata, coils: Option<usize>, encodings: Vec<Element>, parameters: Vec<Element>) -> Self {
        let mut left_out = LeftOut::default();
        // The schema demands a frequency, and 0 is what writers put for one that they do not know.
        let frequency = metadata.scanner.resonance_frequency_hz.unwrap_or(0.0).round() as i64;
        let root = Element::new("ismrmrdHeader")
            .in_namespace(NAMESPACE)
            .children(subject(&metadata.patient, &mut left_out))
            .children(study(&metadata.study, &mut left_out))
            .children(measurement(metadata, &mut left_out))
            .children(system(&metadata.scanner, coils))
            .child(Element::new("experimentalConditions").value("H1resonanceFrequency_Hz", frequency))
            .children(encodings)
            .children(sequence(&metadata.sequence))
            .children(Element::new("userParameters").children(parameters).unless_empty());

        let mut remarks = Vec::new();
        if !left_out.0.is_empty() {
            remarks.push(format!("the header lacks what ISMRMRD's schema does not allow: {}", left_out.0.join(", ")));
        }
        Self { xml: root.document(), remarks }
    }
}

impl LeftOut {
    /// The field's `text` if it has the `form` of a regular expression. If it has another, the field's `name` is noted.
    fn unless<'a>(&mut self, form: &str, name: &'static str, text: &'a Option<String>) -> Option<&'a str> {
        let text = text.as_deref()?;
        if Regex::new(&format!("^{form}$")).expect("the forms are valid").is_match(text) {
            return Some(text);
        }
        self.0.push(name);
        None
    }
}

fn subject(patient: &Patient, left_out: &mut LeftOut) -> Option<Element> {
    Element::new("subjectInformation")
        .values("patientName", &patient.name)
        .values("patientWeight_kg", patient.weight_kg)
        .values("patientID", &patient.id)
        .values("patientBirthdate", left_out.unless(DATE, "the date of birth", &patient.birth_date))
        .values("patientGender", left_out.unless(SEX, "the patient's sex", &patient.sex))
        .unless_empty()
}

fn study(study: &Study, left_out: &mut LeftOut) -> Option<Element> {
    Element::new("studyInformation")
        .values("studyDate", left_out.unless(DATE, "the study's date", &study.date))
        .values("studyTime", left_out.unless(TIME, "the study's time", &study.time))
        .values("studyID", &study.id)
        .values("accessionNumber", left_out.unless(WHOLE_NUMBER, "the accession number", &study.accession_number))
        .values("referringPhysicianName", &study.referring_physician)
        .values("studyDescription", &study.description)
        .values("studyInstanceUID", &study.instance_uid)
        .unless_empty()
}

fn measurement(metadata: &Metadata, left_out: &mut LeftOut) -> Option<Element> {
    let study = &metadata.study;
    let position = left_out.unless(PATIENT_POSITION, "the patient's position", &study.patient_position);
    let element = Element::new("measurementInformation")
        .values("measurementID", &study.measurement_id)
        .values("seriesDate", left_out.unless(DATE, "the series' date", &study.series_date))
        .values("seriesTime", left_out.unless(TIME, "the series' time", &study.series_time))
        .values("patientPosition", position)
        .values("initialSeriesNumber", study.series_number)
        .values("protocolName", &metadata.sequence.protocol)
        .values("seriesDescription", &study.series_description)
        .values("seriesInstanceUIDRoot", &study.series_uid_root)
        .values("frameOfReferenceUID", &study.frame_of_reference_uid)
        .unless_empty()?;
    if position.is_none() {
        left_out.0.push("the series and its protocol's name without a patient position");
        return None;
    }
    Some(element)
}

fn system(scanner: &Scanner, coils: Option<usize>) -> Option<Element> {
    Element::new("acquisitionSystemInformation")
        .values("systemVendor", &scanner.vendor)
        .values("systemModel", &scanner.model)
        .values("systemFieldStrength_T", scanner.field_strength_t)
        .values("receiverChannels", coils)
        .values("institutionName", &scanner.institution)
        .values("stationName", &scanner.station)
        .unless_empty()
}

fn sequence(sequence: &Sequence) -> Option<Element> {
    Element::new("sequenceParameters")
        .values("TR", &sequence.repetition_times_ms)
        .values("TE", &sequence.echo_times_ms)
        .values("TI", &sequence.inversion_times_ms)
        .values("flipAngle_deg", &sequence.flip_angles_deg)
        .values("sequence_type", &sequence.kind)
        .values("echo_spacing", &sequence.echo_spacings_ms)
        .unless_empty()
}
