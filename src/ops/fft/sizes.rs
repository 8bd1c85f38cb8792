//! The sizes that the estimates of memory take and give. They are floats where a product could overflow.

/// The memory of the transform along one axis, in complex elements.
pub(super) struct AxisMemory {
    /// What its plan keeps.
    pub tables: f64,
    /// What it takes only while it runs.
    pub scratch: f64,
}

/// What decides the memory of a [`Convolution`](super::Convolution) between coil maps.
pub(crate) struct ConvolutionSizes {
    /// The voxels of one image.
    pub voxels: f64,
    /// The voxels of one image once it is padded with zeros.
    pub padded: f64,
    pub images: usize,
    /// The sets of weights: 1, or one for each image.
    pub spectra: usize,
    pub coils: usize,
    /// The sets of coil maps.
    pub sets: usize,
}
