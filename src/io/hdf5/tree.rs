//! A plain HDF5 file: its datasets, by their paths.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hdf5::{Location, LocationInfo, LocationType};

use super::{attributes, dataset};
use crate::array::RawArray;
use crate::io::entry::UNREADABLE;
use crate::io::fault::{Parsed, refuse};
use crate::io::reader::{Listing, Reader};
use crate::io::section::Section;
use crate::io::selection::Selection;
use crate::io::{Attribute, Entry, Limits};
use crate::{DType, Order};

struct Tree {
    file: hdf5::File,
    whole: Section,
    /// Each entry's.
    paths: Vec<String>,
    limits: Limits,
}

/// Equal for two links to one object.
fn identity(info: &LocationInfo) -> String {
    format!("{} {:?}", info.fileno, info.token)
}

pub fn list(path: &Path, whole: Section, limits: &Limits) -> Parsed<Listing> {
    let file = super::open_to_read(path)?;
    let (mut entries, mut seen, mut visited) = (Vec::new(), HashSet::new(), 0);
    // Each with the groups that it is in, since links can form a ring.
    let mut waiting: Vec<(String, std::sync::Arc<Vec<String>>)> = vec![("/".into(), Default::default())];
    while let Some((name, ancestors)) = waiting.pop() {
        visited += 1;
        limits.check_nesting(ancestors.len().saturating_sub(1), visited - 1 + waiting.len())?;
        let unreadable =
            || Entry::new(String::from_utf8_lossy(name.as_bytes()), Vec::new(), UNREADABLE, Order::RowMajor);
        let Ok(info) = file.loc_info_by_name(&name) else {
            if name == "/" {
                refuse!("it is damaged: its root group cannot be read");
            }
            entries.push(unreadable());
            continue;
        };
        match info.loc_type {
            LocationType::Group if !ancestors.contains(&identity(&info)) => {
                let ancestors = std::sync::Arc::new([&ancestors[..], &[identity(&info)]].concat());
                let mut members = file.group(&name)?.member_names()?;
                members.sort_by(|a, b| b.cmp(a));
                waiting.extend(
                    members
                        .into_iter()
                        .map(|member| (format!("{}/{member}", name.trim_end_matches('/')), ancestors.clone())),
                );
            }
            LocationType::Dataset => {
                let described =
                    file.dataset(&name).map_err(Into::into).and_then(|found| dataset::describe(&found, &name));
                entries.push(Entry {
                    is_alias: !seen.insert(identity(&info)),
                    ..described.unwrap_or_else(|_| unreadable())
                });
            }
            _ => {}
        }
    }
    let paths = entries.iter().map(|entry| entry.name.clone()).collect();
    Ok((entries, Box::new(Tree { file, whole, paths, limits: *limits })))
}

/// The dataset or group at `path`.
pub(super) fn object(file: &hdf5::File, path: &str) -> Parsed<Location> {
    match file.loc_type_by_name(path) {
        Ok(LocationType::Group) => Ok(file.group(path)?.as_location()?),
        Ok(LocationType::Dataset) => Ok(file.dataset(path)?.as_location()?),
        _ => refuse!("it has no dataset or group '{}'", path.escape_debug()),
    }
}

impl Reader for Tree {
    fn read(&self, index: usize, _: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
        let found = self.file.dataset(&self.paths[index])?;
        let is_own = found.loc_info()?.fileno == self.file.loc_info()?.fileno;
        dataset::read(&found, is_own.then_some(&self.whole), selection, dtype)
    }

    fn read_text(&self, index: usize) -> Parsed<Vec<String>> {
        let found = self.file.dataset(&self.paths[index])?;
        dataset::usable_filters(&found)?;
        self.limits.check_inflated(found.size() as u128 * found.dtype()?.size() as u128)?;
        attributes::strings(&found)
    }

    fn linked_files(&self) -> Vec<PathBuf> {
        let datasets = self.paths.iter().filter_map(|path| self.file.dataset(path).ok());
        // A dataset that cannot be looked into cannot be read either.
        datasets.flat_map(|found| dataset::files(&found).unwrap_or_default()).collect()
    }

    fn attributes(&self, name: &str) -> Parsed<Vec<(String, Attribute)>> {
        attributes::all(&object(&self.file, name)?)
    }
}
