//! Relaxation: how the signal changes over a series of echo times or inversion times, and maps of T2 and T1 from such a series.
//!
//! Amplitudes enter the models linearly, so for a given relaxation time they follow from inner products, and only that time has to be
//! searched for (variable projection). `dictionary` tabulates the model's curves, and `search` finds the best one for each pixel.
//! `signs` gives magnitudes their signs back, `fitter` takes a whole series through those, and `findings` says how that went.

mod basis;
mod dictionary;
pub(crate) mod findings;
pub(crate) mod fit;
pub(crate) mod fitter;
pub(crate) mod model;
mod search;
mod signs;

/// The rows of the array that has all the maps of a fit.
pub(crate) mod rows {
    pub const TIME: usize = 0;
    pub const AMPLITUDE: usize = 1;
    pub const INVERSION: usize = 2;
    pub const RESIDUAL: usize = 3;
    pub const COUNT: usize = 4;
}
