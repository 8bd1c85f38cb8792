//! `larmor info`, which describes what a file holds.

use std::path::PathBuf;

use larmor::io::{Attribute, Content, Entry, File, Format, Geometry};
use larmor::job::ArrayPath;
use larmor::mri::{Dialect, ScanFile, Summary};
use larmor::{Order, Result};
use serde_json::{Map, Value, json};

use super::patient::PatientFields;
use crate::messages::{escaped, note, note_all, note_if_foreign, print};
use crate::options::array_path;

/// A longer attribute or text is cut short, unless the output is JSON.
const MOST_SHOWN: usize = 100;
/// A text with more elements than this is not read.
const MOST_READ: usize = 1 << 16;
/// Whole numbers below this are exact in double precision.
const EXACT_BELOW: f64 = 1e15;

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

/// What there is to say of a file, or of a part of it.
struct Listing<'a> {
    file: &'a File,
    entries: Vec<&'a Entry>,
    attributes: Map<String, Value>,
    /// The geometry of its only array, if that has one.
    geometry: Option<Geometry>,
    /// The summary of its scan, if it describes one.
    summary: Option<Summary>,
    /// Whether it is a scanner's file, even a damaged one, whose header and attributes may name the patient.
    is_of_scanner: bool,
    patient: PatientFields,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let input = array_path::parse(&arguments.input);
    let mut scan = input.scan_file();
    if let Some(sequence) = &arguments.seq {
        scan = Ok(array_path::scan_file(&input, Some(sequence))?);
    }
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
    let group = input.name.as_deref().unwrap_or_default().trim_matches('/');
    let entries: Vec<&Entry> = file.entries().iter().filter(|entry| is_within(entry, group)).collect();
    if entries.is_empty() && !group.is_empty() {
        // Asking for it gives the error that lists the names.
        file.variable(group)?;
    }

    let is_of_scanner = !has_only_arrays && file.format() == Format::Hdf5;
    let mut attributes = attributes(&file, group);
    if is_of_scanner && !arguments.patient {
        // fastMRI's files have a `patient_id`.
        attributes.retain(|name, _| !name.to_lowercase().contains("patient"));
    }

    let listing = Listing {
        file: &file,
        entries,
        attributes,
        geometry: file.sole_variable().ok().and_then(|sole| sole.geometry().cloned()),
        summary,
        is_of_scanner,
        patient,
    };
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

/// Whether `entry` is the array `group`, or is a part of that group, struct or cell. An empty name stands for the whole file.
fn is_within(entry: &Entry, group: &str) -> bool {
    let rest = entry.name.trim_start_matches('/').strip_prefix(group);
    group.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.', '{', '(']))
}

impl Listing<'_> {
    fn as_text(&self) -> String {
        let mut lines = vec![format!("{}: {}", self.file.path().display(), self.file.format())];
        lines.extend(table(self.entries.iter().map(|entry| self.cells(entry)).collect()));
        if let Some(geometry) = &self.geometry {
            lines.push(format!("voxel size {}", joined(geometry.voxel_size.iter().map(|&step| step as f32))));
        }
        for (name, value) in &self.attributes {
            lines.push(format!("@{name} = {}", cut_short(value)));
        }
        if let Some(summary) = &self.summary {
            lines.extend(summary.to_string().lines().map(String::from));
        }
        lines.extend(self.patient.lines());
        lines.iter().map(|line| escaped(line.trim_end()) + "\n").collect()
    }

    fn as_json(&self) -> String {
        let arrays: Vec<Value> = self.entries.iter().map(|entry| self.entry_as_json(entry)).collect();
        let mut whole = json!({
            "path": self.file.path().to_string_lossy(),
            "format": self.file.format().to_string(),
            "attributes": self.attributes,
            "arrays": arrays,
        });
        if let Some(summary) = &self.summary {
            whole["scan"] = summary_as_json(summary);
        }
        self.patient.add_to(&mut whole);
        with_controls_escaped(&format!("{whole:#}\n"))
    }

    fn entry_as_json(&self, entry: &Entry) -> Value {
        let mut described = json!({
            "name": entry.name,
            "type": kind(entry),
            "numeric": is_numeric(entry),
            "shape": entry.shape,
            "storage": { "order": order(entry), "big_endian": entry.big_endian, "chunk": entry.chunk, "filters": entry.filters },
            "attributes": attributes(self.file, &entry.name),
        });
        if let Some(strings) = self.text_of(entry) {
            described["text"] = json!(strings);
        }
        if let Some(geometry) = &self.geometry {
            described["voxel_size"] = json!(geometry.voxel_size);
            described["affine"] = json!(geometry.affine);
        }
        described
    }

    /// The strings of `entry`, if it is a short text that can be read. A scanner's header is left out, since it names the patient.
    fn text_of(&self, entry: &Entry) -> Option<Vec<String>> {
        let elements = entry.shape.iter().fold(1, |count: usize, &len| count.saturating_mul(len.max(1)));
        if !entry.is_text() || elements > MOST_READ || self.is_of_scanner {
            return None;
        }
        self.file.read_text(&entry.name).ok()
    }

    /// The name, the type and the shape of `entry`, and then its storage or its text.
    fn cells(&self, entry: &Entry) -> [String; 4] {
        if is_numeric(entry) {
            let shape = if entry.shape.is_empty() { "scalar".to_owned() } else { joined(&entry.shape) };
            return [escaped(&entry.name), kind(entry), shape, storage(entry)];
        }
        let text = match self.text_of(entry).as_deref() {
            Some([only]) => cut_short(&json!(only)),
            Some(strings) => cut_short(&json!(strings)),
            None => String::new(),
        };
        [escaped(&entry.name), kind(entry), joined(&entry.shape), text]
    }
}

/// The start of `value` as JSON, with dots if there is more.
fn cut_short(value: &Value) -> String {
    let text = value.to_string();
    let ellipsis = if text.chars().count() > MOST_SHOWN { "..." } else { "" };
    format!("{text:.MOST_SHOWN$}{ellipsis}")
}

/// `lengths` as in "64 x 48".
fn joined<T: ToString>(lengths: impl IntoIterator<Item = T>) -> String {
    lengths.into_iter().map(|len| len.to_string()).collect::<Vec<_>>().join(" x ")
}

fn is_numeric(entry: &Entry) -> bool {
    matches!(entry.content, Content::Numeric(_))
}

/// The type of an entry's elements, or else what it is.
fn kind(entry: &Entry) -> String {
    match entry.content {
        Content::Numeric(dtype) => dtype.to_string(),
        Content::Other(kind) => kind.to_owned(),
        _ => "unknown".to_owned(),
    }
}

/// The name of the order that the elements of `entry` are stored in.
fn order(entry: &Entry) -> &'static str {
    if entry.order == Order::RowMajor { "row-major" } else { "column-major" }
}

/// How a numeric entry is stored, in words.
fn storage(entry: &Entry) -> String {
    let mut words = vec![order(entry).to_owned()];
    if entry.big_endian {
        words.push("big-endian".into());
    }
    if let Some(chunk) = &entry.chunk {
        words.push(format!("chunks of {}", joined(chunk)));
    }
    words.extend(entry.filters.iter().cloned());
    words.join(", ")
}

/// A line for each of `rows`, in aligned columns. A column that is empty throughout is left out.
fn table(rows: Vec<[String; 4]>) -> Vec<String> {
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..4 {
        let width = rows.iter().map(|row| row[column].chars().count().min(MOST_SHOWN)).max().unwrap_or(0);
        if width == 0 {
            continue;
        }
        for (line, row) in lines.iter_mut().zip(&rows) {
            *line += &format!("  {:width$}", row[column]);
        }
    }
    lines
}

fn summary_as_json(summary: &Summary) -> Value {
    let counters: Map<String, Value> =
        summary.counters.iter().map(|&(name, count)| (name.to_owned(), json!(count))).collect();
    json!({
        "dialect": summary.dialect.to_string(),
        "images": summary.has_images,
        "matrix": summary.matrix,
        "recon_matrix": summary.recon_matrix,
        "field_of_view": summary.field_of_view,
        "coils": summary.coils,
        "counters": counters,
        "sampling": summary.sampling,
    })
}

/// The attributes of the array or the group `name`. What cannot be opened, such as a broken link, has none.
fn attributes(file: &File, name: &str) -> Map<String, Value> {
    let attributes = file.attributes(name).unwrap_or_default();
    attributes.iter().map(|(name, attribute)| (name.clone(), attribute_as_json(attribute))).collect()
}

fn attribute_as_json(attribute: &Attribute) -> Value {
    match (attribute, attribute.numbers()) {
        (Attribute::Text(text), _) => json!(text),
        (Attribute::Texts(texts), _) => json!(texts),
        (Attribute::Numbers(array), Some(numbers)) if array.shape().is_empty() => number_as_json(numbers[0]),
        (_, Some(numbers)) => numbers.into_iter().map(number_as_json).collect(),
        (Attribute::Numbers(array), None) => json!({ "type": array.dtype().to_string(), "shape": array.shape() }),
        (Attribute::Other(kind), _) => json!({ "type": kind }),
        _ => Value::Null,
    }
}

/// `number` without a decimal point, if it is whole.
fn number_as_json(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < EXACT_BELOW { json!(number as i64) } else { json!(number) }
}

/// JSON leaves the control characters from DEL up as they are, and a terminal would act on them. This escapes them too.
fn with_controls_escaped(json: &str) -> String {
    let mut safe = String::new();
    for character in json.chars() {
        if character.is_control() && character != '\n' {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}
