//! The third step of a reconstruction: what is estimated from the data before an image is solved for.
//!
//! That is the coil maps (`espirit` or `nlinv`), the noise level (`noise`), and the image's scale and how fully k-space is sampled (`survey`).
//! A piece is one independent part of a scan, such as a slice, and a batch is several pieces in one set of arrays.

pub(crate) mod centre;
pub(crate) mod dense;
pub(crate) mod espirit;
pub(crate) mod estimator;
pub(crate) mod frame_phases;
mod grid;
pub(crate) mod measured;
pub(crate) mod nlinv;
pub(crate) mod noise;
mod sampled_fraction;
mod shot_background;
pub(crate) mod survey;
