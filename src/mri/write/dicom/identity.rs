//! Whose images they are, and what: the patient, the study, the scanner and the series.

use dicom_core::VR;
use dicom_dictionary_std::tags;

use super::attributes::{Attributes, LONG_TEXT_BYTES, fitted, new_uid, uid_from};
use crate::Complex32;
use crate::mri::{Metadata, Patient, Scanner, Study};

const SOFTWARE: &str = concat!("larmor ", env!("CARGO_PKG_VERSION"));
/// DICOM's name for UTF-8.
const UTF_8: &str = "ISO_IR 192";
const SEXES: [&str; 3] = ["M", "F", "O"];
/// Head first or feet first, and then prone, supine, or lying on the right or the left side.
const PATIENT_POSITIONS: [&str; 8] = ["HFP", "HFS", "HFDR", "HFDL", "FFP", "FFS", "FFDR", "FFDL"];
/// DICOM's whole numbers have 32 bits and a sign, and the phase takes the number after the magnitude's.
const GREATEST_SERIES_NUMBER: u32 = i32::MAX as u32 - 1;

/// What a series has of each voxel.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// The values of an image that is not complex, which are usually magnitudes already.
    Real,
    Magnitude,
    Phase,
}

impl Part {
    /// This part of `voxel`. A phase is in radians.
    pub fn of(self, voxel: Complex32) -> f32 {
        match self {
            Self::Real => voxel.re,
            Self::Magnitude => voxel.norm(),
            Self::Phase => voxel.arg(),
        }
    }
}

/// The attributes that all series of a scan with `metadata` share. Its frame of reference is used only if the images `are_in_subject`,
/// and not at positions that were made up.
pub(super) fn of_study(metadata: &Metadata, are_in_subject: bool) -> Attributes {
    let mut attributes = Attributes::new();
    attributes.put(tags::SPECIFIC_CHARACTER_SET, VR::CS, UTF_8);
    describe_patient(&mut attributes, &metadata.patient);
    attributes.uid(tags::STUDY_INSTANCE_UID, study_uid(metadata).as_deref());
    describe_study(&mut attributes, &metadata.study);
    describe_scanner(&mut attributes, &metadata.scanner);
    attributes.text(tags::PROTOCOL_NAME, VR::LO, metadata.sequence.protocol.as_deref());
    if metadata.is_anonymised {
        attributes.put(tags::PATIENT_IDENTITY_REMOVED, VR::CS, "YES");
        attributes.put(tags::DEIDENTIFICATION_METHOD, VR::LO, "Patient and study fields left out by larmor");
    }

    // One UID may not stand for two things.
    let study = &metadata.study;
    let is_usable = are_in_subject && study.frame_of_reference_uid != study.instance_uid;
    attributes.uid(tags::FRAME_OF_REFERENCE_UID, study.frame_of_reference_uid.as_deref().filter(|_| is_usable));
    attributes.put(tags::POSITION_REFERENCE_INDICATOR, VR::LO, "");
    attributes
}

/// The UID of the study of a scan with `metadata`. Twix files from before XA state none, but the scans of one session have the same
/// frame of reference. A UID that is made from that lets a viewer list them as one study.
fn study_uid(metadata: &Metadata) -> Option<String> {
    let Metadata { patient, study, .. } = metadata;
    if study.instance_uid.is_some() {
        return study.instance_uid.clone();
    }
    let mut session = study.frame_of_reference_uid.clone()?;
    // A simulator may give all its patients one frame of reference.
    for field in [&patient.name, &patient.id, &study.id, &study.date, &study.time] {
        session += "\n";
        session += field.as_deref().unwrap_or_default();
    }
    Some(uid_from(&session))
}

fn describe_patient(attributes: &mut Attributes, patient: &Patient) {
    attributes.text(tags::PATIENT_NAME, VR::PN, patient.name.as_deref());
    attributes.text(tags::PATIENT_ID, VR::LO, patient.id.as_deref());
    attributes.date(tags::PATIENT_BIRTH_DATE, patient.birth_date.as_deref());
    attributes.code(tags::PATIENT_SEX, patient.sex.as_deref(), &SEXES);
    attributes.decimals(tags::PATIENT_WEIGHT, patient.weight_kg);
}

fn describe_study(attributes: &mut Attributes, study: &Study) {
    attributes.text(tags::STUDY_ID, VR::SH, study.id.as_deref());
    attributes.text(tags::ACCESSION_NUMBER, VR::SH, study.accession_number.as_deref());
    attributes.date(tags::STUDY_DATE, study.date.as_deref());
    attributes.time(tags::STUDY_TIME, study.time.as_deref());
    attributes.text(tags::STUDY_DESCRIPTION, VR::LO, study.description.as_deref());
    attributes.text(tags::REFERRING_PHYSICIAN_NAME, VR::PN, study.referring_physician.as_deref());
    attributes.code(tags::PATIENT_POSITION, study.patient_position.as_deref(), &PATIENT_POSITIONS);
    attributes.date(tags::SERIES_DATE, study.series_date.as_deref());
    attributes.time(tags::SERIES_TIME, study.series_time.as_deref());
    // These must be there, though they may be empty.
    attributes.put(tags::CONTENT_DATE, VR::DA, "");
    attributes.put(tags::CONTENT_TIME, VR::TM, "");
    attributes.put(tags::LATERALITY, VR::CS, "");
}

fn describe_scanner(attributes: &mut Attributes, scanner: &Scanner) {
    attributes.put(tags::MODALITY, VR::CS, "MR");
    attributes.text(tags::MANUFACTURER, VR::LO, scanner.vendor.as_deref());
    attributes.text(tags::MANUFACTURER_MODEL_NAME, VR::LO, scanner.model.as_deref());
    attributes.text(tags::INSTITUTION_NAME, VR::LO, scanner.institution.as_deref());
    attributes.text(tags::STATION_NAME, VR::SH, scanner.station.as_deref());
    attributes.put(tags::SOFTWARE_VERSIONS, VR::LO, SOFTWARE);
    attributes.decimals(tags::MAGNETIC_FIELD_STRENGTH, scanner.field_strength_t);
    attributes.decimals(tags::IMAGING_FREQUENCY, scanner.resonance_frequency_hz.map(|hertz| hertz / 1e6));
}

/// Makes `attributes` those of a new series, which has one `part` of the image of a scan with `metadata`.
pub(super) fn describe_series(attributes: &mut Attributes, metadata: &Metadata, part: Part) {
    let is_phase = part == Part::Phase;
    attributes.put(tags::SERIES_INSTANCE_UID, VR::UI, new_uid());
    let number = metadata.study.number_of_series().min(GREATEST_SERIES_NUMBER);
    attributes.integer(tags::SERIES_NUMBER, number as usize + usize::from(is_phase));

    // A viewer's list shows only the description, so that must tell this series from the scanner's own.
    let mark = if is_phase { "(larmor, research, phase)" } else { "(larmor, research)" };
    let name = metadata.study.series_description.as_deref().or(metadata.sequence.protocol.as_deref());
    let name = fitted(name.unwrap_or_default(), LONG_TEXT_BYTES - mark.len() - 1);
    attributes.put(tags::SERIES_DESCRIPTION, VR::LO, format!("{name} {mark}").trim_start());

    // The letters M and P are not the standard's, but are what converters go by.
    let image_type = if is_phase { r"DERIVED\SECONDARY\PHASE MAP\P" } else { r"DERIVED\SECONDARY\OTHER\M" };
    attributes.put(tags::IMAGE_TYPE, VR::CS, image_type);
    attributes.put(
        tags::DERIVATION_DESCRIPTION,
        VR::ST,
        format!("Made by {SOFTWARE}, for research and not for diagnosis"),
    );
}
