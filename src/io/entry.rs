//! What a file says of its variables, without their data.

use crate::DType;

/// One variable of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name to read it by, such as `raw.data` or `coils{2}`. It is empty in a format that has no names.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// What its elements are.
    pub content: Content,
}

/// What the elements of a variable are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Numbers, which load as this type.
    Numeric(DType),
    /// Something that does not load, by kind: `char`, `sparse`, `object` and so on.
    Other(&'static str),
}
