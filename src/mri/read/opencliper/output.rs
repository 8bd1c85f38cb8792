//! What is to be written in any of OpenCLIPER's three forms.

use crate::io::ReadBlock;
use crate::layout::Blocks;
use crate::{Complex32, NDArray, Order, Result, View};

/// The position of the coils' axis in an [`Output`].
pub(super) const COIL: usize = 3;
/// The position of the first axis of time in an [`Output`].
pub(super) const TIME: usize = 4;
/// Small frames are written together, up to this many elements.
const BLOCK_ELEMENTS: usize = 1 << 17;

/// K-space or images to be written, with the axes `x,y,z,coil,time` and then any further ones of time. With a trajectory,
/// the samples stand for `x` and the shots for `y`, except in the maps.
pub(super) struct Output<'a> {
    pub shape: &'a [usize],
    /// What gives the data. It is asked only for whole frames.
    pub read: ReadBlock<'a>,
    pub has_images: bool,
    pub maps: Option<View<'a, Complex32>>,
    pub mask: Option<Mask>,
    /// The trajectory, as it is stored.
    pub trajectory: Option<&'a NDArray<f32>>,
}

/// OpenCLIPER's two kinds of sampling mask.
pub(super) enum Mask {
    /// 1 for each sampled row, with one column.
    Rows(NDArray<u32>),
    /// 255 for each sampled pixel.
    Pixels(NDArray<u8>),
}

impl Output<'_> {
    /// The width, the height, and the depth of a volume.
    pub fn size(&self) -> &[usize] {
        let axes_of_space = if self.shape[2] > 1 { 3 } else { 2 };
        &self.shape[..axes_of_space]
    }

    /// Blocks of whole frames, in the sequence that all three forms store them in.
    pub fn frames(&self) -> Result<Blocks> {
        let whole: Vec<usize> = (0..TIME).collect();
        Blocks::keeping((self.shape, Order::ColumnMajor), &vec![1; self.shape.len()], &whole, BLOCK_ELEMENTS)
    }
}
