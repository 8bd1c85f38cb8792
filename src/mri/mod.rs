//! MRI reconstruction and simulation, built on the public array API alone.
//!
//! ```
//! use larmor::mri::{self, Phantom};
//! let scan = Phantom::new(&[64, 48])?.coils(4).simulate()?;
//! let image = mri::combine(scan.kspace, &scan.maps, &scan.axes)?;
//! let error = (&image - &scan.truth).norm().item()? / scan.truth.norm().item()?;
//! assert!(error < 1e-5);
//! # Ok::<(), larmor::Error>(())
//! ```

mod axes;
mod direct;
mod object;
mod phantom;
mod sampling;

pub use axes::{Axis, AxisNames};
pub use direct::{combine, rss};
pub use phantom::{Phantom, Simulation};
pub use sampling::{Sampling, sampled_fraction};
