//! ISMRMRD's HDF5 files (Inati and others, Magnetic Resonance in Medicine, 2017).

mod cartesian;
mod counters;
mod geometry;
mod images;
mod non_cartesian;
mod raw;
mod records;
#[cfg_attr(not(feature = "hdf5"), path = "no_table.rs")]
mod table;
mod units;

use super::Source;
use crate::io::{Content, Entry, File};
use crate::{Error, Result};

/// Readouts are a table `data` beside a text `xml`, and images an array `data` beside a table `header`.
pub(super) fn recognise(file: &File) -> Result<Option<Box<dyn Source>>> {
    let groups = |data: &dyn Fn(&Entry) -> bool, partner: &str, kind: &'static str| -> Vec<&str> {
        let has_partner = |group: &&str| {
            file.entries()
                .iter()
                .any(|entry| entry.name.strip_prefix(group) == Some(partner) && entry.content == Content::Other(kind))
        };
        file.entries()
            .iter()
            .filter(|entry| data(entry))
            .filter_map(|entry| entry.name.strip_suffix("/data"))
            .filter(has_partner)
            .collect()
    };
    let scans = groups(&|entry| entry.content == Content::Other("compound"), "/xml", "string");
    let series =
        groups(&|entry| matches!(entry.content, Content::Numeric(_)) && entry.shape.len() == 5, "/header", "compound");
    match (&scans[..], &series[..]) {
        ([], []) => Ok(None),
        ([], [group]) => images::open(file, group).map(Some),
        ([group], _) => raw::open(file, group).map(Some),
        (several, _) if several.contains(&"/dataset") => raw::open(file, "/dataset").map(Some),
        ([], several) => Err(Error::invalid(format!(
            "it has several series of images, so name one: {}/data",
            several.join("/data, ")
        ))),
        (several, _) => {
            Err(Error::invalid(format!("it has several scans, and none is /dataset: {}", several.join(", "))))
        }
    }
}
