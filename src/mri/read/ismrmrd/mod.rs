//! ISMRMRD's HDF5 files (Inati and others, Magnetic Resonance in Medicine, 2017).
//!
//! A scan is a group with an XML header and a table that has a row for each readout. This folder decodes the two, and
//! [`readouts`] assembles the scan.

mod elements;
mod images;
mod metadata;
mod multiband;
mod records;
#[cfg_attr(not(feature = "hdf5"), path = "no_table.rs")]
mod table;
pub(in crate::mri) mod xml;

use self::records::Head;
use self::table::Table;
use super::contents::Recognised;
use super::dialect::Dialect;
use super::readouts::{self, ReadoutHeader, ReadoutSource, RowVisitor, ScanHeader};
use crate::io::{Content, Entry, File};
use crate::{Error, Result};

/// One scan of a file.
struct IsmrmrdScan {
    header: ScanHeader,
    table: Table,
}

impl ReadoutSource for IsmrmrdScan {
    fn scan_header(&self) -> ScanHeader {
        self.header.clone()
    }

    fn readout_headers(&mut self) -> Result<Vec<ReadoutHeader>> {
        let mut readouts = self.table.heads(Head::decode)?;
        for readout in &mut readouts {
            let centre = readout.plane.centre;
            readout.plane.centre = [0, 1, 2].map(|axis| centre[axis] + self.header.isocentre[axis]);
        }
        Ok(readouts)
    }

    fn read_samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.table.samples(rows, visit)
    }

    fn read_trajectories(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.table.trajectories(rows, visit)
    }
}

/// Recognises the scan or the images in the group `name` or below it, or without a name anywhere in the file.
pub(super) fn recognise(file: &File, name: Option<&str>) -> Recognised {
    let scans = groups(file, name, is_scan);
    if scans.is_empty() {
        return match groups(file, name, is_series_of_images)[..] {
            [] => Ok(None),
            [group] => images::open(file, group).map(Some),
            ref several => Err(needs_a_name("series of images", several)),
        };
    }

    let group = main_scan(file, &scans)?;
    let mut header = xml::read(file, &format!("{group}/xml"))?;
    let others: Vec<&str> = scans.iter().copied().filter(|&other| other != group).collect();
    if !others.is_empty() {
        header.remarks.push(format!("its scan {group} is read, and not {}", others.join(", ")));
    }
    let table = Table::open(file.path(), &format!("{group}/data"))?;
    readouts::open(file.path(), Dialect::Ismrmrd, IsmrmrdScan { header, table }).map(Some)
}

/// Tells whether `group` of `file`, whose member `data` is given, is of some kind.
type GroupTest = fn(file: &File, group: &str, data: &Entry) -> bool;

/// Readouts are a table `data` beside a text `xml`.
fn is_scan(file: &File, group: &str, data: &Entry) -> bool {
    data.content == Content::Other("compound") && has_member(file, group, "/xml", "string")
}

/// Images are an array `data` beside a table `header`.
fn is_series_of_images(file: &File, group: &str, data: &Entry) -> bool {
    let is_array = matches!(data.content, Content::Numeric(_)) && data.shape.len() == 5;
    is_array && has_member(file, group, "/header", "compound")
}

/// Whether `file` has an entry of `kind` whose name is `group` followed by `member`.
fn has_member(file: &File, group: &str, member: &str, kind: &'static str) -> bool {
    let is_it = |entry: &Entry| entry.name.strip_prefix(group) == Some(member) && entry.content == Content::Other(kind);
    file.entries().iter().any(is_it)
}

/// The groups at or below `name` that have a member `data`, and that `is_wanted` accepts.
fn groups<'a>(file: &'a File, name: Option<&str>, is_wanted: GroupTest) -> Vec<&'a str> {
    let name = name.unwrap_or_default().trim_matches('/');
    let mut groups = Vec::new();
    for data in file.entries() {
        let Some(group) = data.name.strip_suffix("/data") else { continue };
        let rest = data.name.trim_start_matches('/').strip_prefix(name);
        let is_named = name.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        if is_named && is_wanted(file, group, data) {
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
        let readouts = Table::open(file.path(), &format!("{group}/data"))?.heads(Head::decode)?;
        if readouts.iter().any(ReadoutHeader::is_image) {
            with_images.push(group);
        }
    }
    match with_images[..] {
        [only] => Ok(only),
        _ => Err(needs_a_name("scans", scans)),
    }
}

/// The refusal of a file that has several `groups` of one `kind`.
fn needs_a_name(kind: &str, groups: &[&str]) -> Error {
    Error::invalid(format!("it has several {kind}, so name one, as in FILE:NAME: {}", groups.join(", ")))
}
