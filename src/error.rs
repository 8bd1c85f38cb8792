//! The library's one error type.

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{DType, SyncSource};

/// The result of anything in larmor that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Each message is one line that names the cause.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// A count, stride or index does not fit the integer type that must hold it.
    #[error("{what} does not fit in {target}")]
    #[non_exhaustive]
    Overflow { what: String, target: &'static str },

    /// An axis of length 0 where one is not allowed.
    #[error("axis {axis} of shape {shape:?} is empty")]
    #[non_exhaustive]
    EmptyAxis { axis: usize, shape: Vec<usize> },

    /// An axis that the array does not have.
    #[error("there is no axis {axis} in shape {shape:?} (axes count from 0)")]
    #[non_exhaustive]
    NoSuchAxis { axis: usize, shape: Vec<usize> },

    /// An axis named more than once.
    #[error("axis {axis} is named twice")]
    #[non_exhaustive]
    RepeatedAxis { axis: usize },

    /// An index or the end of a range beyond its axis.
    #[error("index {index} is out of range for axis {axis} of length {len}")]
    #[non_exhaustive]
    OutOfRange { index: i128, axis: usize, len: usize },

    /// Two shapes that cannot be used together.
    #[error("{operation}: shape {left:?} does not match {right:?}")]
    #[non_exhaustive]
    ShapeMismatch { operation: &'static str, left: Vec<usize>, right: Vec<usize> },

    /// An argument that makes no sense, with the reason.
    #[error("{reason}")]
    #[non_exhaustive]
    Invalid { reason: String },

    /// A value above a stated limit.
    #[error("{what} is {value}, above the limit of {limit}")]
    #[non_exhaustive]
    Limit { what: &'static str, value: u64, limit: u64 },

    /// Memory could not be had. The device stays usable.
    #[error("{device} is out of memory: {bytes} more bytes are needed")]
    #[non_exhaustive]
    OutOfMemory { device: String, bytes: u64 },

    /// No adapter matches the request.
    #[error("no device matches '{requested}'; there is {available}")]
    #[non_exhaustive]
    NoDevice { requested: String, available: String },

    /// The operands of one operation are on two GPUs.
    #[error("the operands are on two separately opened devices, {first} and {second}; move them to one with `on`")]
    #[non_exhaustive]
    DeviceMismatch { first: String, second: String },

    /// A GPU was asked to compute with a type that WGSL lacks.
    #[error(
        "a GPU cannot compute with {dtype}; cast to f32, c32, u32 or i32, or use the CPU device{}",
        if *dtype == DType::F64 { " (a bare literal such as `1.0` is f64; write `1.0f32`)" } else { "" }
    )]
    #[non_exhaustive]
    UnsupportedOnGpu { dtype: DType },

    /// The driver refused one request. The device stays usable.
    #[error("{device}: {cause}")]
    #[non_exhaustive]
    Driver { device: String, cause: String },

    /// The device is gone, and with it all data that only it held.
    #[error("{device} is lost: {cause}")]
    #[non_exhaustive]
    DeviceLost { device: String, cause: String },

    /// A user's WGSL does not compile, or does not fit what a launch gives it. Lines and columns count from 1.
    #[error("WGSL line {line}, column {column}: {reason}, in `{code}`")]
    #[non_exhaustive]
    Shader { line: u32, column: u32, code: String, reason: String },

    /// An iterative solver ran away, so there is no solution to return.
    #[error("the solver diverged by iteration {iteration}; an operator's adjoint or a proximal map may be wrong")]
    #[non_exhaustive]
    Diverged { iteration: usize },

    /// A matrix has no inverse. `index` is its place in its batch.
    #[error("{} is singular", matrix_at(index))]
    #[non_exhaustive]
    Singular { index: Vec<usize> },

    /// A matrix has no Cholesky factor. `index` is its place in its batch.
    #[error("{} is not positive definite", matrix_at(index))]
    #[non_exhaustive]
    NotPositiveDefinite { index: Vec<usize> },

    /// A sync-back named a copy that is stale or absent.
    #[error("the array's {named} copy is {state}")]
    #[non_exhaustive]
    NotCurrent { named: SyncSource, state: &'static str },

    /// An array is used after an operator such as `+=`, which cannot return an error, has failed on it. See
    /// [`take_error`](crate::ArrayRef::take_error).
    #[error("the `{operator}` at {location} failed on this array: {cause}")]
    #[non_exhaustive]
    EarlierUpdate { operator: &'static str, location: &'static Location<'static>, cause: Arc<Error> },

    /// The operating system failed to read or write a file.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io { path: PathBuf, cause: std::io::Error },

    /// A file is damaged, or cannot hold or give what was asked.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    File { path: PathBuf, reason: String },

    /// A named array in a file is missing or cannot be read as asked.
    #[error("{}: '{}' {reason}", path.display(), name.escape_debug())]
    #[non_exhaustive]
    Variable { path: PathBuf, name: String, reason: String },

    /// What a callback returns to end a whole run, with no result.
    #[error("the work was cancelled")]
    Cancelled,

    /// The error of a user's own callback, operator or step, from [`Error::other`].
    #[error("{cause}")]
    #[non_exhaustive]
    Other { cause: Box<dyn std::error::Error + Send + Sync> },
}

/// Shows the error's message, since this is what `main` and `unwrap` print.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// An [`Error::Invalid`], for code that builds on larmor and shares its error type.
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid { reason: reason.into() }
    }

    /// Wraps an error of your own, so that a callback, an operator or a step can fail with it. The call that ran them returns it as
    /// it was.
    ///
    /// ```
    /// use larmor::Error;
    /// let error = Error::other(std::fmt::Error);
    /// assert!(matches!(error, Error::Other { cause, .. } if cause.is::<std::fmt::Error>()));
    /// ```
    pub fn other(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other { cause: cause.into() }
    }

    /// The refusal of work that takes `needed` bytes. `what` ends in its verb, as in "the trajectory needs".
    pub(crate) fn above_memory_limit(what: &str, needed: u64, limit: u64) -> Self {
        let mebibytes = needed.div_ceil(1 << 20);
        Self::invalid(format!("{what} {needed} bytes ({mebibytes} MiB), above the memory limit of {limit} bytes"))
    }

    pub(crate) fn host_out_of_memory(bytes: usize) -> Self {
        Self::OutOfMemory { device: "the host".into(), bytes: bytes as u64 }
    }

    pub(crate) fn io(path: &Path, cause: std::io::Error) -> Self {
        Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn file(path: &Path, reason: impl Into<String>) -> Self {
        Self::File { path: path.to_owned(), reason: reason.into() }
    }

    pub(crate) fn shape_mismatch(operation: &'static str, left: &[usize], right: &[usize]) -> Self {
        Self::ShapeMismatch { operation, left: left.to_vec(), right: right.to_vec() }
    }
}

/// Names the matrix at `index` of a batch, which may have no axes.
fn matrix_at(index: &[usize]) -> String {
    if index.is_empty() { "the matrix".into() } else { format!("matrix {index:?} of the batch") }
}

/// Refuses `value` if it is above `limit`.
pub(crate) fn check_limit(what: &'static str, value: u64, limit: u64) -> Result<()> {
    if value > limit { Err(Error::Limit { what, value, limit }) } else { Ok(()) }
}
