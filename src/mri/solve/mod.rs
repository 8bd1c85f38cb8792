//! The fourth step of a reconstruction: from corrected k-space to an image.
//!
//! [`algorithm`] has the trait that every way of doing that implements, and [`method`] the table of larmor's own.

pub(crate) mod algorithm;
mod compressed_sensing;
pub(crate) mod context;
mod direct;
mod encoding;
pub(crate) mod grappa;
mod iterative;
pub(crate) mod method;
pub(crate) mod motion;
mod motion_compensated;
mod nlinv;
pub(crate) mod partial_fourier;
pub(crate) mod regulariser;
pub(crate) mod report;
mod sense;
pub(crate) mod settings;
mod weights;
