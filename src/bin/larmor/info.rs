//! `larmor info`.

use std::path::PathBuf;

use larmor::io::{Attribute, Content, Entry, File, Geometry};
use larmor::mri::Summary;
use larmor::{Order, Result};
use serde_json::{Map, Value, json};

use crate::{escaped, input};

/// A longer attribute is cut short, unless the output is JSON.
const MOST_SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file, or FILE:NAME for one array, group or scan with its attributes
    input: PathBuf,
    /// Print JSON, with every attribute
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (path, name) = input::split(&arguments.input);
    let described = input::described(&path, name.as_deref());
    // A raw series is no file by itself. Any other's arrays are listed even if it describes them wrongly.
    let file = match (larmor::io::open(&path), &described) {
        (Err(_), Ok(Some(series))) => series.data()?.file().clone(),
        (Err(error), _) => return described.and(Err(error)),
        (Ok(file), _) => file,
    };
    let summary = described
        .unwrap_or_else(|error| {
            crate::note(error);
            None
        })
        .map(|scan| scan.summary());
    let wanted = name.as_deref().unwrap_or_default().trim_matches('/');
    let is_wanted = |entry: &&Entry| {
        let rest = entry.name.trim_start_matches('/').strip_prefix(wanted);
        wanted.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.', '{', '(']))
    };
    let entries: Vec<&Entry> = file.entries().iter().filter(is_wanted).collect();
    if entries.is_empty() && !wanted.is_empty() {
        file.variable(wanted)?;
    }
    let geometry = file.sole_variable().ok().and_then(|sole| sole.geometry().cloned());
    let attributes = attributes(&file, wanted);
    if arguments.json {
        let arrays: Vec<Value> = entries.iter().map(|entry| as_json(&file, entry, geometry.as_ref())).collect();
        let mut whole = json!({ "path": file.path().to_string_lossy(), "format": file.format().to_string(), "attributes": attributes, "arrays": arrays });
        summary.iter().for_each(|summary| whole["scan"] = summary_as_json(summary));
        return crate::print(&format!("{}\n", with_controls_escaped(&format!("{whole:#}"))));
    }
    let mut lines = vec![format!("{}: {}", file.path().display(), file.format())];
    lines.extend(table(&entries));
    if let Some(Geometry { voxel_size, .. }) = geometry {
        lines.push(format!("voxel size {}", joined(voxel_size.iter().map(|&step| step as f32), " x ")));
    }
    lines.extend(attributes.iter().map(|(name, value)| {
        let text = value.to_string();
        format!("@{name} = {text:.MOST_SHOWN$}{}", if text.chars().count() > MOST_SHOWN { "..." } else { "" })
    }));
    lines.extend(summary.iter().flat_map(|summary| summary.to_string().lines().map(String::from).collect::<Vec<_>>()));
    crate::print(&lines.iter().map(|line| escaped(line.trim_end()) + "\n").collect::<String>())
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn kind(entry: &Entry) -> String {
    match entry.content {
        Content::Numeric(dtype) => dtype.to_string(),
        Content::Other(kind) => kind.to_owned(),
        _ => "unknown".to_owned(),
    }
}

fn order(entry: &Entry) -> &'static str {
    if entry.order == Order::RowMajor { "row-major" } else { "column-major" }
}

fn storage(entry: &Entry) -> String {
    let chunks = entry.chunk.iter().map(|chunk| format!("chunks of {}", joined(chunk, " x ")));
    let byte_order = entry.big_endian.then(|| "big-endian".to_owned());
    joined([order(entry).to_owned()].into_iter().chain(byte_order).chain(chunks).chain(entry.filters.clone()), ", ")
}

fn table(entries: &[&Entry]) -> Vec<String> {
    let row = |entry: &&Entry| {
        let is_numeric = matches!(entry.content, Content::Numeric(_));
        let shape =
            if entry.shape.is_empty() && is_numeric { "scalar".to_owned() } else { joined(&entry.shape, " x ") };
        [escaped(&entry.name), kind(entry), shape, if is_numeric { storage(entry) } else { String::new() }]
    };
    let rows: Vec<[String; 4]> = entries.iter().map(row).collect();
    let widths = [0, 1, 2, 3]
        .map(|column| rows.iter().map(|row| row[column].chars().count().min(MOST_SHOWN)).max().unwrap_or(0));
    let line = |row: &[String; 4]| {
        row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|(cell, width)| format!("  {cell:width$}")).collect()
    };
    rows.iter().map(line).collect()
}

fn as_json(file: &File, entry: &Entry, geometry: Option<&Geometry>) -> Value {
    let mut described = json!({
        "name": entry.name,
        "type": kind(entry),
        "numeric": matches!(entry.content, Content::Numeric(_)),
        "shape": entry.shape,
        "storage": { "order": order(entry), "big_endian": entry.big_endian, "chunk": entry.chunk, "filters": entry.filters },
        "attributes": attributes(file, &entry.name),
    });
    if let Some(geometry) = geometry {
        described["voxel_size"] = json!(geometry.voxel_size);
        described["affine"] = json!(geometry.affine);
    }
    described
}

fn summary_as_json(summary: &Summary) -> Value {
    json!({
        "dialect": summary.dialect.to_string(),
        "images": summary.has_images,
        "matrix": summary.matrix,
        "recon_matrix": summary.recon_matrix,
        "field_of_view": summary.field_of_view,
        "coils": summary.coils,
        "counters": summary.counters.iter().map(|&(name, count)| (name.to_owned(), json!(count))).collect::<Map<_, _>>(),
        "sampling": summary.sampling,
    })
}

/// What cannot be opened, such as a broken link, has none.
fn attributes(file: &File, name: &str) -> Map<String, Value> {
    let number =
        |number: f64| if number.fract() == 0.0 && number.abs() < 1e15 { json!(number as i64) } else { json!(number) };
    let value = |attribute: &Attribute| match (attribute, attribute.numbers()) {
        (Attribute::Text(text), _) => json!(text),
        (Attribute::Texts(texts), _) => json!(texts),
        (Attribute::Numbers(array), Some(numbers)) if array.shape().is_empty() => number(numbers[0]),
        (_, Some(numbers)) => numbers.into_iter().map(number).collect(),
        (Attribute::Numbers(array), None) => json!({ "type": array.dtype().to_string(), "shape": array.shape() }),
        (Attribute::Other(kind), _) => json!({ "type": kind }),
        _ => Value::Null,
    };
    file.attributes(name).unwrap_or_default().iter().map(|(name, attribute)| (name.clone(), value(attribute))).collect()
}

/// JSON leaves the controls from DEL up as they are, and a terminal would act on them.
fn with_controls_escaped(json: &str) -> String {
    json.chars()
        .map(|c| if c.is_control() && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}
