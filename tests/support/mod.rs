//! What the test binaries share: devices, random data, double-precision references, and running the program.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod borders;
mod comparisons;
mod devices;
#[cfg(feature = "hdf5")]
pub mod ismrmrd;
#[cfg(feature = "cli")]
pub mod program;
pub mod pulseq;
mod random_arrays;
pub mod reference;
#[cfg(feature = "hdf5")]
pub mod scanner;
pub mod twix;

pub use borders::*;
pub use comparisons::*;
pub use devices::*;
pub use random_arrays::*;
