//! PNG, JPEG and GIF, as arrays of rows × columns, or rows × columns × channels.

pub(super) mod gif;
pub(super) mod jpeg;
pub(super) mod png;
mod still;
