//! A plain HDF5 file: its datasets, by their paths.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use hdf5::{Location, LocationInfo, LocationType};

use super::open::open_to_read;
use super::{attributes, dataset, outside_storage};
use crate::array::RawArray;
use crate::io::bytes::Section;
use crate::io::common::{Attribute, Entry, FileResult, Limits, Selection, UNREADABLE, refuse};
use crate::io::interface::{InputFile, Listing, Reader};
use crate::{DType, Order};

/// The reader of a file's datasets.
struct Tree {
    file: hdf5::File,
    whole: Section,
    /// The path of each entry.
    paths: Vec<String>,
}

/// A key that is equal for two links to one object.
fn identity(info: &LocationInfo) -> String {
    format!("{} {:?}", info.fileno, info.token)
}

/// An object that has yet to be looked at.
struct Waiting {
    path: String,
    /// The identities of the groups that it is in, since links can form a ring.
    ancestors: Rc<Vec<String>>,
}

/// Lists the datasets of every group, depth first and by name.
pub(crate) fn list(input: InputFile) -> FileResult<Listing> {
    let file = open_to_read(input.path)?;
    let mut entries = Vec::new();
    let mut seen = HashSet::new();
    let mut visited = 0;
    let mut waiting = vec![Waiting { path: "/".into(), ancestors: Rc::default() }];
    while let Some(Waiting { path, ancestors }) = waiting.pop() {
        // The root group counts neither as a level nor as a variable.
        visited += 1;
        input.limits.check_nesting(ancestors.len().saturating_sub(1), visited - 1 + waiting.len())?;

        let Ok(info) = file.loc_info_by_name(&path) else {
            if path == "/" {
                refuse!("it is damaged: its root group cannot be read");
            }
            entries.push(unreadable(&path));
            continue;
        };
        match info.loc_type {
            LocationType::Group if !ancestors.contains(&identity(&info)) => {
                let ancestors = Rc::new([&ancestors[..], &[identity(&info)]].concat());
                let mut members = file.group(&path)?.member_names()?;
                members.sort();
                for member in members.iter().rev() {
                    let path = format!("{}/{member}", path.trim_end_matches('/'));
                    waiting.push(Waiting { path, ancestors: ancestors.clone() });
                }
            }
            LocationType::Dataset => {
                let mut entry = describe(&file, &path).unwrap_or_else(|_| unreadable(&path));
                entry.is_alias = !seen.insert(identity(&info));
                entries.push(entry);
            }
            _ => {}
        }
    }

    let paths = entries.iter().map(|entry| entry.name.clone()).collect();
    Ok(Listing::new(entries, Tree { file, whole: input.whole, paths }))
}

fn describe(file: &hdf5::File, path: &str) -> FileResult<Entry> {
    dataset::describe(&file.dataset(path)?, path)
}

/// The entry of an object that libhdf5 cannot open, whose `path` may not even be UTF-8.
fn unreadable(path: &str) -> Entry {
    Entry::new(String::from_utf8_lossy(path.as_bytes()), Vec::new(), UNREADABLE, Order::RowMajor)
}

/// The dataset or group at `path`.
pub(super) fn object(file: &hdf5::File, path: &str) -> FileResult<Location> {
    match file.loc_type_by_name(path) {
        Ok(LocationType::Group) => Ok(file.group(path)?.as_location()?),
        Ok(LocationType::Dataset) => Ok(file.dataset(path)?.as_location()?),
        _ => refuse!("it has no dataset or group '{}'", path.escape_debug()),
    }
}

impl Reader for Tree {
    fn read(&self, index: usize, _: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let found = self.file.dataset(&self.paths[index])?;
        let is_own = found.loc_info()?.fileno == self.file.loc_info()?.fileno;
        dataset::read(&found, is_own.then_some(&self.whole), selection, dtype)
    }

    fn read_text(&self, index: usize, _: &Entry, limits: &Limits) -> FileResult<Vec<String>> {
        let found = self.file.dataset(&self.paths[index])?;
        dataset::usable_filters(&found)?;
        limits.check_inflated(found.size() as u128 * found.dtype()?.size() as u128)?;
        attributes::strings(&found)
    }

    fn linked_files(&self) -> Vec<PathBuf> {
        let datasets = self.paths.iter().filter_map(|path| self.file.dataset(path).ok());
        // A dataset that cannot be looked into cannot be read either.
        datasets.flat_map(|found| outside_storage::files(&found).unwrap_or_default()).collect()
    }

    fn attributes(&self, name: &str) -> FileResult<Vec<(String, Attribute)>> {
        attributes::all(&object(&self.file, name)?)
    }
}
