//! HDF5 and MAT 7.3. libhdf5 parses the files; plain and deflated data are read and written here, on several threads.

mod attributes;
mod dataset;
mod filters;
mod matlab;
mod open;
mod pieces;
mod sys;
mod tree;
mod types;
mod write;

use std::io;

pub(super) use self::matlab::list as list_mat;
pub(crate) use self::open::open_to_read;
pub(super) use self::tree::list;
pub(super) use self::write::{mat_sink, sink};
use super::fault::Fault;

impl From<hdf5::Error> for Fault {
    fn from(error: hdf5::Error) -> Self {
        if is_locked_by_another(&error) {
            return Self::Content(
                "another program has it open for writing; if none has, set HDF5_USE_FILE_LOCKING=FALSE".into(),
            );
        }
        let cause = cause_of(&error);
        match system_error(&cause) {
            Some(error) => Self::Io(error),
            None => Self::Content(format!("libhdf5 reports: {}", cause.replace('\n', " "))),
        }
    }
}

/// The library's innermost message, which may quote a name that is not UTF-8.
fn cause_of(error: &hdf5::Error) -> String {
    let stack = error.stack();
    let innermost = stack.as_ref().and_then(|stack| stack.last());
    let message = innermost.map_or_else(|| error.to_string(), |frame| frame.desc().to_owned());
    String::from_utf8_lossy(message.as_bytes()).into_owned()
}

/// A message about a system call is long, and has the error's number.
fn system_error(cause: &str) -> Option<io::Error> {
    let (_, rest) = cause.split_once("errno = ")?;
    rest.split(',').next()?.trim().parse().ok().map(io::Error::from_raw_os_error)
}

/// Any other failure to lock a file means that its file system has no locks.
fn is_locked_by_another(error: &hdf5::Error) -> bool {
    let cause = cause_of(error);
    let would_block = |error: io::Error| cfg!(windows) || error.kind() == io::ErrorKind::WouldBlock;
    cause.contains("unable to lock") && system_error(&cause).is_some_and(would_block)
}
