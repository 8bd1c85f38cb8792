//! The error of an operator such as `+=`, which an array keeps because the operator cannot return it.

use std::panic::Location;
use std::sync::Arc;

use crate::Error;

/// Why an operator left an array unchanged.
pub(crate) struct FailedUpdate {
    pub operator: &'static str,
    /// Where the operator stands in the user's program.
    pub location: &'static Location<'static>,
    pub cause: Arc<Error>,
}

impl FailedUpdate {
    /// The error that a use of the array returns.
    pub fn to_error(&self) -> Error {
        Error::EarlierUpdate { operator: self.operator, location: self.location, cause: self.cause.clone() }
    }
}
