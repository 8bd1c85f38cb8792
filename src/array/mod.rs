//! Typed arrays, their views, and the mirror that keeps their copies in step.

mod any;
mod display;
mod dtype;
mod element;
mod host;
mod host_block;
mod host_copy;
mod mirror;
mod owned;
mod placement;
mod raw;
mod raw_cell;
mod readback;
mod reference;
mod spares;
mod texture;
mod view;

pub use any::AnyArray;
pub(crate) use any::with_array;
pub use dtype::DType;
pub(crate) use dtype::with_dtype;
pub(crate) use element::cast;
pub use element::{Element, Float, Ordered};
pub use host::{HostView, HostViewMut};
pub(crate) use host_block::{CACHE_LINE, HostBlock};
pub(crate) use host_copy::Canvas;
pub use mirror::SyncSource;
pub(crate) use mirror::{Coverage, Mirror};
pub use owned::NDArray;
pub(crate) use placement::Placement;
pub(crate) use raw::{RawArray, RawRef, RawView, RawViewMut};
pub(crate) use raw_cell::RawCell;
pub(crate) use readback::Readback;
pub use reference::ArrayRef;
pub(crate) use spares::Spares;
pub use view::{View, ViewMut};
