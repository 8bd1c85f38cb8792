//! Numbers without a header. Nothing in such a file tells its shape, so it is read only through [`Raw`](crate::io::Raw).

use std::path::Path;

use crate::io::bytes::StoredType;
use crate::io::common::FileResult;
use crate::io::interface::{Description, DraftedArray, NewArray, Setting, Writing, begin_packed};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "raw",
    extensions: &["raw", "bin"],
    writing: Writing::OneArray(begin),
    settings: &[Setting::MemoryOrder, Setting::ByteOrder],
    ..Description::BASIC
};

fn begin(path: &Path, array: &NewArray) -> FileResult<DraftedArray> {
    let stored = StoredType::new(array.dtype, array.options.big_endian);
    begin_packed(path, &[], array, array.options.order.unwrap_or_default(), stored)
}
