//! MRI reconstruction and simulation, built on the public array API alone.
//!
//! ```
//! use larmor::mri::{Method, Phantom, Reconstruction, Sampling};
//! let scan = Phantom::new(&[64, 48])?.coils(4).sampling(Sampling::Regular(2)).simulate()?;
//! let image = Reconstruction::default().method(Method::Sense).run(scan.acquisition.with_maps(scan.maps)?)?;
//! let error = (&image.values - &scan.truth).norm().item()? / scan.truth.norm().item()?;
//! assert!(error < 1e-3);
//! # Ok::<(), larmor::Error>(())
//! ```

mod acquisition;
mod axes;
mod centre;
mod coils;
mod dense;
mod direct;
mod espirit;
mod fitting;
mod iterative;
mod method;
mod object;
mod phantom;
mod piece;
mod reconstruction;
mod sampling;
mod survey;

pub use acquisition::{Acquisition, Image};
pub use axes::{Axis, AxisNames};
pub use coils::CoilMatrix;
pub use espirit::Espirit;
pub use method::{Method, Regulariser};
pub use phantom::{Phantom, Simulation};
pub use reconstruction::Reconstruction;
pub use sampling::Sampling;
pub use survey::Survey;
