//! MRI: scans and their files, calibration, reconstruction and simulation.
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
mod batch;
mod centre;
mod coils;
mod dense;
mod direct;
mod division;
mod espirit;
mod files;
mod fitting;
mod frame_phases;
mod gaps;
mod iterative;
mod map_axes;
mod measured;
mod memory;
mod method;
mod motion;
mod noise;
mod object;
mod phantom;
mod reconstruction;
mod report;
mod sampling;
mod stored;
mod survey;
mod weights;

pub use acquisition::{Acquisition, Image};
pub use axes::{Axis, AxisNames};
pub use coils::CoilMatrix;
pub use espirit::{Espirit, EstimatedMaps};
pub use files::{Dialect, ScanFile, Summary, opencliper};
pub use memory::WorkingMemory;
pub use method::{Method, Regulariser};
pub use motion::Registration;
pub use phantom::{Phantom, Simulation};
pub use reconstruction::{Reconstruction, Status};
pub use report::{PieceReport, SolverReport};
pub use sampling::Sampling;
pub use stored::StoredScan;
pub use survey::Survey;
