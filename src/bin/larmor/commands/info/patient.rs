//! What `larmor info --patient` shows, which is what `--anonymise` leaves out, and which files may have it.

use larmor::io::{File, Format};
use larmor::mri::Metadata;
use serde_json::Value;

/// How the names of ISMRMRD's and fastMRI's headers end.
const HEADER_NAMES: [&str; 2] = ["/xml", "/ismrmrd_header"];

/// Whether the texts and the attributes of `file` may be a scanner's, which name the patient. Even a file that `has_only_arrays` for
/// larmor may be another scanner's, or the header of a scan without its readouts.
pub fn may_name_patient(file: &File, has_only_arrays: bool) -> bool {
    let has_header = file.entries().iter().any(|entry| HEADER_NAMES.iter().any(|end| entry.name.ends_with(end)));
    file.format() == Format::Hdf5 && (!has_only_arrays || has_header || file.foreign_format().is_some())
}

/// The fields of the patient and the study that a file states, each with its name.
#[derive(Default)]
pub struct PatientFields(Vec<(&'static str, String)>);

impl PatientFields {
    pub fn of(metadata: &Metadata) -> Self {
        let Metadata { patient, study, scanner, sequence, .. } = metadata.clone();
        let all = [
            ("name", patient.name),
            ("id", patient.id),
            ("birth_date", patient.birth_date),
            ("sex", patient.sex),
            ("weight_kg", patient.weight_kg.map(|weight| weight.to_string())),
            ("study_id", study.id),
            ("study_uid", study.instance_uid),
            ("accession_number", study.accession_number),
            ("study_date", study.date),
            ("study_time", study.time),
            ("study_description", study.description),
            ("referring_physician", study.referring_physician),
            ("frame_of_reference_uid", study.frame_of_reference_uid),
            ("measurement_id", study.measurement_id),
            ("series_number", study.series_number.map(|number| number.to_string())),
            ("series_uid_root", study.series_uid_root),
            ("series_date", study.series_date),
            ("series_time", study.series_time),
            ("series_description", study.series_description),
            ("protocol", sequence.protocol),
            ("institution", scanner.institution),
            ("station", scanner.station),
        ];
        Self(all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A heading and a line for each field, or nothing if there are none.
    pub fn lines(&self) -> Vec<String> {
        let Some(width) = self.0.iter().map(|(name, _)| name.len()).max() else { return Vec::new() };
        let mut lines = vec!["patient and study".to_owned()];
        for (name, value) in &self.0 {
            lines.push(format!("  {name:width$}  {value}"));
        }
        lines
    }

    /// Adds the fields, if there are any, to the JSON `object` under the key `patient`.
    pub fn add_to(&self, object: &mut Value) {
        for (name, value) in &self.0 {
            object["patient"][name] = value.as_str().into();
        }
    }
}
