//! ISMRMRD's HDF5 files (Inati and others, Magnetic Resonance in Medicine, 2017).

mod assembly;
mod cartesian;
mod completeness;
mod counters;
mod echo;
mod geometry;
mod images;
mod lines;
mod non_cartesian;
mod positions;
mod raw;
mod readouts;
mod records;
mod reference;
#[cfg_attr(not(feature = "hdf5"), path = "no_table.rs")]
mod table;
mod units;

use self::readouts::Readouts;
use self::records::Head;
use self::table::Table;
use super::Source;
use crate::io::{Content, Entry, File};
use crate::{Error, Result};

/// The scan or the images in the group `name` or below it. An empty name stands for the whole file.
pub(super) fn recognise(file: &File, name: &str) -> Result<Option<Box<dyn Source>>> {
    // Readouts are a table `data` beside a text `xml`, and images an array `data` beside a table `header`.
    let is_table = |entry: &Entry| entry.content == Content::Other("compound");
    let is_series = |entry: &Entry| matches!(entry.content, Content::Numeric(_)) && entry.shape.len() == 5;
    let scans = groups(file, name, &is_table, "/xml", "string");
    let series = groups(file, name, &is_series, "/header", "compound");
    match (&scans[..], &series[..]) {
        ([], []) => Ok(None),
        ([], [group]) => images::open(file, group).map(Some),
        ([], several) => Err(name_one("series of images", several)),
        (scans, _) => {
            let group = main_scan(file, scans)?;
            let mut readouts = Readouts::open(file, group)?;
            let others: Vec<&str> = scans.iter().copied().filter(|&other| other != group).collect();
            if !others.is_empty() {
                readouts.remarks.push(format!("its scan {group} is read, and not {}", others.join(", ")));
            }
            Ok(Some(Box::new(std::sync::Arc::new(readouts))))
        }
    }
}

/// Those in `name` that have a member `data` of the kind that is wanted, and a `partner` of `kind`.
fn groups<'a>(
    file: &'a File,
    name: &str,
    is_wanted: &dyn Fn(&Entry) -> bool,
    partner: &str,
    kind: &'static str,
) -> Vec<&'a str> {
    let name = name.trim_matches('/');
    let mut groups = Vec::new();
    for data in file.entries().iter().filter(|entry| is_wanted(entry)) {
        let Some(group) = data.name.strip_suffix("/data") else { continue };
        let rest = data.name.trim_start_matches('/').strip_prefix(name);
        let is_named = name.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let is_partner =
            |entry: &Entry| entry.name.strip_prefix(group) == Some(partner) && entry.content == Content::Other(kind);
        if is_named && file.entries().iter().any(is_partner) {
            groups.push(group);
        }
    }
    groups
}

/// The one of `scans` that is meant. Beside a scan, Siemens' converter writes adjustments, which have no image readouts.
fn main_scan<'a>(file: &File, scans: &[&'a str]) -> Result<&'a str> {
    if let [only] = scans {
        return Ok(only);
    }
    if scans.contains(&"/dataset") {
        return Ok("/dataset");
    }
    let mut with_images = Vec::new();
    for &group in scans {
        if Table::open(file.path(), &format!("{group}/data"))?.heads()?.iter().any(Head::is_image) {
            with_images.push(group);
        }
    }
    match with_images[..] {
        [only] => Ok(only),
        _ => Err(name_one("scans", scans)),
    }
}

fn name_one(kind: &str, groups: &[&str]) -> Error {
    Error::invalid(format!("it has several {kind}, so name one, as in FILE:NAME: {}", groups.join(", ")))
}
