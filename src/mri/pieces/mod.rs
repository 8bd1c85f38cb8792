//! Dividing a scan into its independent pieces, such as slices, and working on several at once.

pub(crate) mod batch;
pub(crate) mod division;
