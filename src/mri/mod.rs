//! MRI: scans and their files, calibration, reconstruction and simulation.
//!
//! A reconstruction is a line of six steps, and each has a folder here.
//!
//! | step | what happens | to change it |
//! | --- | --- | --- |
//! | read | a [`ScanFile`] gives a [`StoredScan`], and that an [`Acquisition`] | make the [`Acquisition`] yourself |
//! | correct | the noise is prewhitened, and k-space is corrected | add a [`Correction`] |
//! | calibrate | a [`Survey`] finds the scale, and [`Espirit`] or [`Nlinv`] the coil maps | give the maps or the scale |
//! | solve | a [`Method`] makes the image | add a [penalty](Reconstruction::penalty), or give an [`Algorithm`] |
//! | finish | oversampling is cropped, and what is doubtful is remarked on | work on the [`Image`] |
//! | write | the axes are arranged as the output's format wants them | save the [`Image`] yourself |
//!
//! A [`Reconstruction`] does the middle four on a scan in memory. A [`Job`](crate::job::Job) does all six from file to file, in blocks
//! if the scan is too large.
//!
//! ```
//! use larmor::mri::{Method, Phantom, Reconstruction, Sampling};
//! let scan = Phantom::new(&[64, 48])?.coils(4).sampling(Sampling::Regular(2)).simulate()?;
//! let image = Reconstruction::default().method(Method::Sense).run(scan.acquisition.with_maps(scan.maps)?)?;
//! let error = (&image.values - &scan.truth).norm().item()? / scan.truth.norm().item()?;
//! assert!(error < 1e-3);
//! # Ok::<(), larmor::Error>(())
//! ```

mod basis;
mod calibrate;
pub(crate) mod correct;
pub(crate) mod finish;
mod pieces;
mod read;
pub(crate) mod reconstruction;
pub(crate) mod relaxation;
pub(crate) mod scan;
mod simulate;
mod solve;
pub(crate) mod write;

pub use basis::Basis;
pub use calibrate::espirit::{Espirit, EstimatedMaps};
pub use calibrate::nlinv::Nlinv;
pub use calibrate::survey::Survey;
pub use correct::Correction;
pub use correct::coils::CoilMatrix;
pub use correct::delays::Delays;
pub use pieces::Scope;
pub use read::{Dialect, Pulseq, ScanFile, Summary, opencliper};
pub use reconstruction::replicas::Replicas;
pub use reconstruction::{Reconstruction, Status};
pub use relaxation::fit::{FitMethod, RelaxationFit, RelaxationMaps};
pub use relaxation::model::{Relaxation, RelaxationModel};
pub use scan::acquisition::Acquisition;
pub use scan::axes::{Axis, AxisNames};
pub use scan::description::Scan;
pub use scan::field_map::FieldMap;
pub use scan::image::Image;
pub use scan::layout::ImageLayout;
pub use scan::metadata::{Metadata, Patient, ReadoutGradient, Scanner, Sequence, Study};
pub use scan::readout::{Navigator, Readout, ReadoutCounters, ReadoutPurpose};
pub use scan::stored::StoredScan;
pub use simulate::phantom::{Phantom, Simulation};
pub use simulate::sampling::Sampling;
pub use solve::algorithm::Algorithm;
pub use solve::context::Context;
pub use solve::grappa::Grappa;
pub use solve::method::Method;
pub use solve::motion::Registration;
pub use solve::partial_fourier::PartialFourier;
pub use solve::regulariser::Regulariser;
pub use solve::report::{PieceReport, SolverReport};
pub use write::export::Export;
