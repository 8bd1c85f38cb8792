//! The arrays that expressions write.

use crate::array::{RawCell, RawRef};

/// `array` in the form that expressions write, which their inputs may share.
pub(super) fn as_output(array: &mut RawRef) -> RawCell<'_> {
    // SAFETY: evaluation reaches elements through raw pointers and GPU buffers alone, and its cells never leave `ops::expr`.
    unsafe { RawCell::new(array) }
}
