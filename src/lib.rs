//! N-dimensional arrays that move between host and GPU by themselves, the numerics that imaging needs, and MRI
//! reconstruction built on them.
//!
//! ```
//! use larmor::{Complex32, Device, NDArray};
//!
//! let device = Device::auto()?; // a hardware GPU, or else the native CPU back end
//! let kspace = NDArray::full([8, 64, 48], Complex32::ONE)?.on(&device); // nothing has moved yet
//! let coils = kspace.ifft_centered(&[1, 2])?; // the one upload
//! let image = coils.rss(0).eval()?; // one fused kernel
//! assert!(image.host()?[[32, 24]] > 156.0); // the one download
//! # Ok::<(), larmor::Error>(())
//! ```
//!
//! [`NDArray`] makes arrays, and [`ArrayRef`] has their methods. [`ops`] has the operations with settings, kernels of your
//! own and processes, [`io`] the files, and [`stream`] data that are too large. [`linop`] and [`solve`] have what iterative
//! methods are made of, [`mri`] the reconstructions, and [`job`] takes one from file to file.

#![warn(missing_docs, clippy::missing_errors_doc, clippy::undocumented_unsafe_blocks)]

mod array;
pub mod device;
mod error;
pub mod interop;
pub mod io;
pub mod job;
pub mod layout;
pub mod linop;
pub mod mri;
pub mod ops;
pub mod picture;
pub mod solve;
pub mod stream;

pub use array::{
    AnyArray, ArrayRef, DType, Element, Float, HostView, HostViewMut, Integer, NDArray, Ordered, SyncSource, View,
    ViewMut,
};
pub use device::{Device, TextureKind};
pub use error::{Error, Result};
pub use layout::{Order, Shape};
pub use num_complex::{Complex, Complex32, Complex64};
pub use ops::expr::Inexact;
pub use ops::linalg;
pub use {ndarray, wgpu};

/// Has the tests compile the manual's programs.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/kernels.md"), include_str!("../docs/formats.md"))]
#[doc = concat!(include_str!("../docs/mri.md"), include_str!("../docs/solvers.md"), include_str!("../docs/operations.md"))]
#[doc = concat!(include_str!("../docs/arrays.md"), include_str!("../docs/start.md"), include_str!("../docs/steps.md"))]
#[doc = include_str!("../docs/sorting.md")]
#[doc = concat!(include_str!("../docs/dicom.md"), include_str!("../docs/scans.md"))]
#[doc = include_str!("../docs/indexing.md")]
#[doc = include_str!("../docs/linear-algebra.md")]
#[doc = include_str!("../docs/filters.md")]
#[doc = include_str!("../docs/fft.md")]
#[doc = include_str!("../docs/tgv.md")]
#[doc = include_str!("../docs/relaxation.md")]
#[doc = include_str!("../docs/grappa.md")]
#[doc = include_str!("../docs/low-rank.md")]
#[doc = include_str!("../docs/noise-maps.md")]
#[doc = include_str!("../docs/subspace.md")]
#[doc = include_str!("../docs/twix.md")]
#[doc = include_str!("../docs/pulseq.md")]
#[doc = include_str!("../docs/multiband.md")]
#[doc = include_str!("../docs/epi.md")]
#[doc = include_str!("../docs/nlinv.md")]
#[doc = include_str!("../docs/trajectories.md")]
#[doc = include_str!("../docs/off-resonance.md")]
#[doc = include_str!("../docs/radial.md")]
struct Manual;
