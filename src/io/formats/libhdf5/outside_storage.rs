//! Datasets whose data are in other files: raw bytes in *external* files, or other datasets that a *virtual* one draws on.

use std::path::{Path, PathBuf};

use hdf5::Dataset;

use super::open::path_of;
use super::sys;
use crate::io::common::{FileResult, refuse};

/// The file that holds `dataset`, and each path at which libhdf5 may look for data of it that are in other files.
pub(super) fn files(dataset: &Dataset) -> FileResult<Vec<PathBuf>> {
    let own = path_of(dataset)?;
    let mut names = virtual_sources(dataset)?;
    names.extend(dataset.dcpl()?.external().into_iter().map(|external| external.name));

    let mut files = vec![own.clone()];
    for name in names.into_iter().map(PathBuf::from) {
        files.push(own.with_file_name(&name));
        files.push(own.with_file_name(name.file_name().unwrap_or_default()));
        files.push(name);
    }
    Ok(files)
}

/// Refuses a dataset whose other files are missing or too short, for which libhdf5 would give zeros or the fill value.
pub(super) fn check_is_present(dataset: &Dataset, element_bytes: usize) -> FileResult<()> {
    let properties = dataset.dcpl()?;
    let own = path_of(dataset)?;

    let mut left = dataset.size().saturating_mul(element_bytes) as u64;
    for external in properties.external() {
        let needed = if external.size == 0 { left } else { left.min(external.size as u64) };
        if needed > 0 && length_of(&external.name, &own).is_some_and(|found| found < external.offset as u64 + needed) {
            refuse!("its data are in the file '{}', which is too short", external.name.escape_debug());
        }
        left -= needed;
    }

    for name in virtual_sources(dataset)? {
        if is_missing(&name, &own) {
            refuse!("some of its data are in the file '{}', which is not there", name.escape_debug());
        }
    }
    Ok(())
}

/// The names of the files that `dataset` draws on, if it is virtual.
fn virtual_sources(dataset: &Dataset) -> FileResult<Vec<String>> {
    if dataset.layout() == hdf5::dataset::Layout::Virtual { sys::virtual_sources(dataset) } else { Ok(Vec::new()) }
}

/// The length of the file `name`, which is looked for in the current folder and then beside the file `own`.
fn length_of(name: &str, own: &Path) -> Option<u64> {
    let metadata = Path::new(name).metadata().or_else(|_| own.with_file_name(name).metadata());
    Some(metadata.ok()?.len())
}

/// Whether libhdf5 will surely not find the source `name` of a virtual dataset in the file `own`.
fn is_missing(name: &str, own: &Path) -> bool {
    // A dot is this file, and a percent sign starts a pattern. The library also looks where its variable says.
    if name == "." || name.contains('%') || std::env::var_os("HDF5_VDS_PREFIX").is_some() {
        return false;
    }
    let without_folder = Path::new(name).file_name().and_then(|name| name.to_str());
    length_of(name, own).is_none() && without_folder.is_none_or(|name| length_of(name, own).is_none())
}
