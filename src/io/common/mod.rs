//! The types that every other layer speaks in, and helpers for paths and threads.

mod attribute;
mod entry;
mod fault;
mod geometry;
mod limits;
mod options;
mod paths;
mod selection;
mod threads;

pub use attribute::Attribute;
pub use entry::{Content, Entry};
pub(crate) use entry::{UNREADABLE, listed};
pub(crate) use fault::{Fault, FileResult, refuse};
pub use geometry::Geometry;
pub(crate) use geometry::UntimedStep;
pub use limits::Limits;
pub use options::{MatVersion, SaveOptions};
pub(crate) use paths::{extension_of, folder_of, is_named_gzip, partner};
pub(crate) use selection::{Selection, Span};
pub(crate) use threads::joined;
pub use threads::{Pending, prefetch};
