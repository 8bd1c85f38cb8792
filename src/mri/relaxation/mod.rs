//! Relaxation: how the signal changes over a series of echo times or inversion times.

pub(crate) mod model;
