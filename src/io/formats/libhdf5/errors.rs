//! Turning libhdf5's errors into messages that a user can act on.

use std::io;

use crate::io::common::Fault;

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
    let message = match stack.as_ref().and_then(|stack| stack.last()) {
        Some(innermost) => innermost.desc().to_owned(),
        None => error.to_string(),
    };
    String::from_utf8_lossy(message.as_bytes()).into_owned()
}

/// The operating system's error that `cause` reports, if any. libhdf5 puts its number in a long message about the call.
fn system_error(cause: &str) -> Option<io::Error> {
    let (_, rest) = cause.split_once("errno = ")?;
    rest.split(',').next()?.trim().parse().ok().map(io::Error::from_raw_os_error)
}

/// Whether `error` says that another program has locked the file. Any other failure to lock means a file system without
/// locks.
pub(super) fn is_locked_by_another(error: &hdf5::Error) -> bool {
    let cause = cause_of(error);
    let would_block = |error: io::Error| cfg!(windows) || error.kind() == io::ErrorKind::WouldBlock;
    cause.contains("unable to lock") && system_error(&cause).is_some_and(would_block)
}
