//! The last step of a reconstruction: giving an image, maps or k-space the axes that the output's format expects.

pub(crate) mod arrangement;
#[cfg_attr(not(feature = "dicom"), path = "dicom/absent.rs")]
pub(crate) mod dicom;
pub(crate) mod export;
#[cfg_attr(not(feature = "hdf5"), path = "ismrmrd/absent.rs")]
mod ismrmrd;
mod save_dicom;
mod save_ismrmrd;
pub(crate) mod series;
