//! Simulated scans, whose true image is known.

pub(crate) mod object;
pub(crate) mod phantom;
mod plane;
mod poisson_disc;
mod relaxing;
pub(crate) mod sampling;
