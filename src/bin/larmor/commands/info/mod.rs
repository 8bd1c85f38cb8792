//! `larmor info`, which describes what a file holds.

mod json;
mod listing;
mod patient;

use std::path::PathBuf;

use larmor::Result;
use larmor::io::File;
use larmor::job::ArrayPath;
use larmor::mri::{Dialect, ScanFile, Summary};
use serde_json::json;

use self::json::{summary_as_json, with_controls_escaped};
use self::listing::Listing;
use self::patient::{PatientFields, may_name_patient};
use crate::messages::{escaped, note, note_all, note_if_foreign, print};
use crate::options::array_path;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file, or FILE:NAME for one array, group or scan with its attributes
    input: PathBuf,
    /// Print JSON, with every attribute
    #[arg(long)]
    json: bool,
    /// Print what a scanner's file says of the patient and the study, which is otherwise left out
    #[arg(long)]
    patient: bool,
    /// Describe a twix or ISMRMRD scan as the Pulseq file that it was measured with lays it out
    #[arg(long, value_name = "FILE")]
    seq: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let input = array_path::parse(&arguments.input);
    let scan = match &arguments.seq {
        Some(sequence) => Ok(array_path::scan_file(&input, Some(sequence))?),
        None => input.scan_file(),
    };
    let patient = match &scan {
        Ok(Some(file)) if arguments.patient => PatientFields::of(&file.metadata()),
        _ => PatientFields::default(),
    };
    if arguments.patient && patient.is_empty() {
        note("no field of a patient or a study was found in it");
    }
    if let Ok(Some(file)) = &scan
        && let summary = file.summary()
        && summary.dialect == Dialect::Twix
    {
        return describe_twix(&input, &summary, &patient, arguments.json);
    }

    let has_only_arrays = matches!(scan, Ok(None));
    let (file, summary) = open(&input, scan)?;
    note_if_foreign(&file);

    let mut listing = Listing::new(&file, input.name.as_deref().unwrap_or_default())?;
    listing.summary = summary;
    listing.patient = patient;
    listing.hides_patient = !arguments.patient && may_name_patient(&file, has_only_arrays);
    print(&if arguments.json { listing.as_json() } else { listing.as_text() })
}

/// Prints the `summary` of a twix file, which has measurements and no arrays.
fn describe_twix(input: &ArrayPath, summary: &Summary, patient: &PatientFields, as_json: bool) -> Result<()> {
    note_all(&summary.remarks);
    if !as_json {
        let text = format!("{}: {summary}", input.path.display());
        let lines = text.lines().map(String::from).chain(patient.lines());
        return print(&lines.map(|line| escaped(&line) + "\n").collect::<String>());
    }
    let mut whole = json!({
        "path": input.path.to_string_lossy(),
        "format": summary.dialect.to_string(),
        "attributes": {},
        "arrays": [],
        "measurements": summary.measurements,
        "scan": summary_as_json(summary),
    });
    patient.add_to(&mut whole);
    print(&with_controls_escaped(&format!("{whole:#}\n")))
}

/// The file of `input`, with the summary of its `scan` if it has one. Its arrays are listed even if it describes them wrongly.
fn open(input: &ArrayPath, scan: Result<Option<ScanFile>>) -> Result<(File, Option<Summary>)> {
    match (larmor::io::open(&input.path), scan) {
        (Ok(file), Ok(scan)) => Ok((file, scan.map(|scan| scan.summary()))),
        (Ok(file), Err(error)) => {
            note(error);
            Ok((file, None))
        }
        // A raw series is no file by itself.
        (Err(_), Ok(Some(series))) => Ok((series.data()?.file().clone(), Some(series.summary()))),
        (Err(error), Ok(None)) | (Err(_), Err(error)) => Err(error),
    }
}
