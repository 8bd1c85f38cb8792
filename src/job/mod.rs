//! Work from file to file, as the `larmor` program does it: on whichever device there is, within a memory limit, and without ever
//! leaving half an output or destroying an input.
//!
//! A [`Job`] is all of `larmor recon`, in one call.
//!
//! ```no_run
//! let outcome = larmor::job::Job::new("scan.h5", "image.nii.gz").run()?;
//! for remark in outcome.remarks {
//!     eprintln!("{remark}");
//! }
//! # Ok::<(), larmor::Error>(())
//! ```
//!
//! A [`Runner`] has the device and the memory limit. With an [`Output`], it also takes any other computation from file to file.

mod array_path;
mod basis;
mod data;
mod delays;
mod destination;
mod field_map;
mod file_use;
mod fit;
mod further;
mod input;
mod maps;
mod needs;
mod noise_maps;
mod outcome;
mod output;
mod passes;
mod run;
mod runner;
mod settings;

pub use array_path::ArrayPath;
pub(crate) use basis::read_basis;
pub use file_use::{FileUse, is_same_file};
pub use fit::FitJob;
pub use outcome::Outcome;
pub use output::Output;
pub use runner::Runner;
pub use settings::{Job, Product};
