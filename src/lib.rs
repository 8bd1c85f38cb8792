//! N-dimensional arrays that move between host and GPU by themselves, the numerics that imaging needs, and MRI
//! reconstruction built on them.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod array;
pub mod device;
mod error;
pub mod interop;
pub mod io;
pub mod layout;
pub mod mri;
pub mod ops;
pub mod picture;

pub use array::{
    AnyArray, ArrayRef, DType, Element, Float, HostView, HostViewMut, Inexact, NDArray, Ordered, SyncSource, View,
    ViewMut,
};
pub use device::Device;
pub use error::{Error, Result};
pub use layout::{Order, Shape};
pub use num_complex::{Complex, Complex32, Complex64};
pub use {ndarray, wgpu};
