//! HDF5 and MAT 7.3. libhdf5 parses the files; plain and deflated data are read and written here, on several threads.

mod attributes;
mod dataset;
mod filters;
mod matlab;
mod pieces;
mod sys;
mod tree;
mod types;
mod write;

use std::io;

pub(super) use self::matlab::list as list_mat;
pub(super) use self::tree::list;
pub(super) use self::write::{mat_sink, sink};
use super::fault::Fault;

impl From<hdf5::Error> for Fault {
    fn from(error: hdf5::Error) -> Self {
        // The library's innermost message has the cause. One about a system call is long, and has its number.
        let stack = error.stack();
        let cause = stack
            .as_ref()
            .and_then(|stack| stack.last())
            .map_or_else(|| error.to_string(), |frame| frame.desc().to_owned());
        let system_error =
            cause.split_once("errno = ").and_then(|(_, rest)| rest.split(',').next()?.trim().parse().ok());
        match system_error {
            Some(_) if cause.contains("unable to lock") => {
                Self::Content("another program has it open for writing".into())
            }
            Some(number) => Self::Io(io::Error::from_raw_os_error(number)),
            None => Self::Content(format!("libhdf5 reports: {}", cause.replace('\n', " "))),
        }
    }
}
