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

mod calibrate;
mod correct;
mod finish;
mod memory;
mod pieces;
mod read;
mod reconstruction;
mod scan;
mod simulate;
mod solve;

pub use calibrate::espirit::{Espirit, EstimatedMaps};
pub use calibrate::survey::Survey;
pub use correct::coils::CoilMatrix;
pub use memory::WorkingMemory;
pub use read::{Dialect, ScanFile, Summary, opencliper};
pub use reconstruction::{Reconstruction, Status};
pub use scan::acquisition::Acquisition;
pub use scan::axes::{Axis, AxisNames};
pub use scan::description::Scan;
pub use scan::image::Image;
pub use scan::layout::ImageLayout;
pub use scan::stored::StoredScan;
pub use simulate::phantom::{Phantom, Simulation};
pub use simulate::sampling::Sampling;
pub use solve::method::{Method, Regulariser};
pub use solve::motion::Registration;
pub use solve::report::{PieceReport, SolverReport};
