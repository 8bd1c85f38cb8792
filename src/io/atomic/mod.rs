//! Saving so that a file appears whole or not at all.
//!
//! A file is written as a *draft*, under a temporary name beside its own, and is *published* by renaming it.

mod claim;
mod drafts;
mod folder;
#[cfg(unix)]
mod interrupt;
mod locks;
mod stamp;
mod temporary;

pub use drafts::Drafts;
pub(crate) use drafts::{Draft, Redraft, changed_meanwhile};
#[cfg(feature = "dicom")]
pub(crate) use folder::{DraftFolder, FolderKind};
pub(crate) use stamp::Stamp;
#[cfg(feature = "hdf5")]
pub(crate) use temporary::hold_off_interrupts;
