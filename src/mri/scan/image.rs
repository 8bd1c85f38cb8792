//! A reconstructed image, with named axes.

use std::sync::Arc;

use super::frame_log::FrameLog;
use crate::io::Geometry;
use crate::mri::{Axis, AxisNames, Metadata, PieceReport};
use crate::{Complex32, NDArray, Result, View};

/// A reconstructed image, or a series of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Image {
    /// The pixels. They have a coil axis, of length 1, if the data have one.
    pub values: NDArray<Complex32>,
    /// What each of the axes of the values is.
    pub axes: AxisNames,
    /// The voxel size and the orientation, for the axes x, y and z and then time.
    pub geometry: Option<Geometry>,
    /// What the user should know of it: the [remarks of its scan](crate::mri::Scan::remarks), and those of its reconstruction.
    pub remarks: Vec<String>,
    /// A report for each slice, echo or the like, if a solver ran or maps were estimated.
    pub reports: Vec<PieceReport>,
    /// What its scan's file says of the patient, the study, the scanner and the sequence. Change it through [`Arc::make_mut`].
    pub metadata: Arc<Metadata>,
    /// Where and when each of its frames was measured.
    pub(crate) frame_log: Arc<FrameLog>,
}

impl Image {
    /// An image of `values`, whose axes are `axes`.
    ///
    /// # Errors
    /// If the names do not [fit](AxisNames::check) the shape.
    pub fn new(values: NDArray<Complex32>, axes: AxisNames) -> Result<Self> {
        axes.check(values.shape())?;
        Ok(Self {
            values,
            axes,
            geometry: None,
            remarks: Vec::new(),
            reports: Vec::new(),
            metadata: Arc::default(),
            frame_log: Arc::default(),
        })
    }

    /// One coil's image, without the coil axis.
    ///
    /// # Errors
    /// If there is no coil of that number.
    pub fn coil(&self, index: usize) -> Result<View<'_, Complex32>> {
        super::pick(&self.values, &self.axes, Axis::Coil, index)
    }

    /// One frame, without the time axis.
    ///
    /// # Errors
    /// If there is no frame of that number.
    pub fn frame(&self, index: usize) -> Result<View<'_, Complex32>> {
        super::pick(&self.values, &self.axes, Axis::Time, index)
    }
}
