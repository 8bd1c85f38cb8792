//! Writing ISMRMRD's HDF5 files, of readouts or of images. A build without the `hdf5` feature has `absent.rs` in place of this module.
//!
//! The group `/dataset` has an XML header, and beside it a table with a row for each readout, or a group with a series of images.

mod element;
mod encoding;
mod flags;
mod header;
mod image_headers;
mod images;
mod readouts;
mod records;

use self::header::Header;
pub(super) use self::images::begin_images;
pub(super) use self::readouts::draft_readouts;
use super::save_ismrmrd::Drafted;
use crate::io::FileResult;

/// Gives `file` the group that ISMRMRD's programs look for, with the `header` in it.
fn create_dataset_group(file: &hdf5::File, header: &Header) -> FileResult<hdf5::Group> {
    let group = file.create_group("dataset")?;
    group.new_dataset_builder().obj_track_times(false).with_data(std::slice::from_ref(&header.xml)).create("xml")?;
    Ok(group)
}
