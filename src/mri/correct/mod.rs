//! The second step of a reconstruction: correcting k-space.

pub(crate) mod coils;
