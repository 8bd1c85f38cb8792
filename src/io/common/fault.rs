//! What goes wrong inside a file, before its path is attached.

use std::io::ErrorKind;
use std::path::Path;

use crate::Error;

/// An error that does not know its file yet. [`Fault::at`] makes an [`Error`] of it.
pub(crate) enum Fault {
    /// The operating system failed.
    Io(std::io::Error),
    /// Why the content is of no use.
    Content(String),
    /// An error that says enough by itself.
    Complete(Error),
}

/// The result of a step in reading or writing a file, whose path the caller attaches.
pub(crate) type FileResult<T> = Result<T, Fault>;

/// Returns early with a formatted [`Fault::Content`].
macro_rules! refuse {
    ($($reason:tt)*) => {
        return Err($crate::io::common::Fault::Content(format!($($reason)*)))
    };
}
pub(crate) use refuse;

impl Fault {
    /// The error that a user sees, which names `path`.
    pub fn at(self, path: &Path) -> Error {
        match self {
            Self::Io(cause) => Error::io(path, cause),
            Self::Content(reason) => Error::file(path, reason),
            Self::Complete(error) => error,
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::Content("it ends too early; the file is truncated or damaged".into()),
            ErrorKind::InvalidInput | ErrorKind::InvalidData if error.raw_os_error().is_none() => {
                Self::Content(format!("it is damaged ({error})"))
            }
            ErrorKind::QuotaExceeded if error.raw_os_error().is_none() => Self::Content(error.to_string()),
            _ => Self::Io(error),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Overflow { .. } | Error::Limit { .. } | Error::Invalid { .. } => Self::Content(error.to_string()),
            other => Self::Complete(other),
        }
    }
}
