//! Listing the arrays, the texts and the attributes of a file, as text or as JSON.

use larmor::io::{Content, Entry, File, Geometry};
use larmor::mri::Summary;
use larmor::{Order, Result};
use serde_json::{Map, Value, json};

use super::json::{attribute_as_json, summary_as_json, with_controls_escaped};
use super::patient::PatientFields;
use crate::messages::escaped;

/// A longer attribute or text is cut short, unless the output is JSON.
const MOST_SHOWN: usize = 100;
/// A text with more elements than this is not read.
const MOST_READ: usize = 1 << 16;

/// What there is to say of a file, or of a part of it.
pub struct Listing<'a> {
    file: &'a File,
    /// The name of the part, without slashes at its ends.
    group: &'a str,
    entries: Vec<&'a Entry>,
    /// The geometry of its only array, if that has one.
    geometry: Option<Geometry>,
    /// The summary of its scan, if it describes one.
    pub summary: Option<Summary>,
    pub patient: PatientFields,
    /// Whether the texts and the attributes that may name the patient are left out.
    pub hides_patient: bool,
}

impl<'a> Listing<'a> {
    /// The listing of the array or the group `name` of `file`. An empty name stands for the whole file.
    pub fn new(file: &'a File, name: &'a str) -> Result<Self> {
        let group = name.trim_matches('/');
        let entries: Vec<&Entry> = file.entries().iter().filter(|entry| is_within(entry, group)).collect();
        if entries.is_empty() && !group.is_empty() {
            // Asking for it gives the error that lists the names.
            file.variable(group)?;
        }
        Ok(Self {
            file,
            group,
            entries,
            geometry: file.sole_variable().ok().and_then(|sole| sole.geometry().cloned()),
            summary: None,
            patient: PatientFields::default(),
            hides_patient: false,
        })
    }

    pub fn as_text(&self) -> String {
        let mut lines = vec![format!("{}: {}", self.file.path().display(), self.file.format())];
        lines.extend(table(self.entries.iter().map(|entry| self.cells(entry)).collect()));
        if let Some(geometry) = &self.geometry {
            lines.push(format!("voxel size {}", joined(geometry.voxel_size.iter().map(|&step| step as f32))));
        }
        for (name, value) in &self.attributes(self.group) {
            lines.push(format!("@{name} = {}", cut_short(value)));
        }
        if let Some(summary) = &self.summary {
            lines.extend(summary.to_string().lines().map(String::from));
        }
        lines.extend(self.patient.lines());
        lines.iter().map(|line| escaped(line.trim_end()) + "\n").collect()
    }

    pub fn as_json(&self) -> String {
        let arrays: Vec<Value> = self.entries.iter().map(|entry| self.entry_as_json(entry)).collect();
        let mut whole = json!({
            "path": self.file.path().to_string_lossy(),
            "format": self.file.format().to_string(),
            "attributes": self.attributes(self.group),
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
            "attributes": self.attributes(&entry.name),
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

    /// The attributes of the array or the group `name`. What cannot be opened, such as a broken link, has none.
    fn attributes(&self, name: &str) -> Map<String, Value> {
        let mut shown = Map::new();
        for (name, attribute) in self.file.attributes(name).unwrap_or_default() {
            // fastMRI's files have a `patient_id`.
            let is_hidden = self.hides_patient && name.to_lowercase().contains("patient");
            if !is_hidden {
                shown.insert(name, attribute_as_json(&attribute));
            }
        }
        shown
    }

    /// The strings of `entry`, if it is a short text that can be read. One that may name the patient must be asked for by its name.
    fn text_of(&self, entry: &Entry) -> Option<Vec<String>> {
        let elements = entry.shape.iter().fold(1, |count: usize, &len| count.saturating_mul(len.max(1)));
        let is_hidden = self.hides_patient && entry.name.trim_matches('/') != self.group;
        if !entry.is_text() || elements > MOST_READ || is_hidden {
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

/// Whether `entry` is the array `group`, or is a part of that group, struct or cell. An empty name stands for the whole file.
fn is_within(entry: &Entry, group: &str) -> bool {
    let rest = entry.name.trim_start_matches('/').strip_prefix(group);
    group.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.', '{', '(']))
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
