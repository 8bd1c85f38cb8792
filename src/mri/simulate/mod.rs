//! Simulated scans, whose true image is known.

pub(crate) mod object;
pub(crate) mod phantom;
pub(crate) mod sampling;
