//! Where in an image each value comes from, as plain data for both back ends.
//!
//! The *values* are the array that is read out of the image. A *side* is one of the image's sampled axes, and its other
//! axes are the *batch*.

use crate::array::RawRef;
use crate::error::check_limit;
use crate::layout::{Layout, Loop, merged_loops};
use crate::{Error, Result};

/// Pixel numbers and coordinates stay below this, so that their sum fits an `i32`.
pub(super) const FARTHEST: usize = 1 << 30;
/// Positions are in fixed point with this many bits of fraction. Unlike `f32`, that is as precise at the far end of a
/// long axis as at the near one.
pub(super) const FRACTION_BITS: u32 = 32;
pub(super) const ONE_PIXEL: i64 = 1 << FRACTION_BITS;

// What each stride of a lookup's loops moves.
pub(super) const VALUES: usize = 0;
/// The start of the batch's current image.
pub(super) const IMAGE: usize = 1;
pub(super) const COORDINATES: usize = 2;
/// The value's own index along the first side. Those along the two further sides come next.
pub(super) const INDICES: usize = 3;
/// The number of strides in a loop.
pub(super) const OPERANDS: usize = 6;

/// How the values' axes relate to the image's.
pub(super) enum Grid {
    /// The values' first axes are the image's `batch`, and the coordinates are absolute.
    Points { batch: Vec<usize> },
    /// The values have the image's axes, and span it evenly. Coordinates are displacements.
    Stretched,
}

/// One sampled axis. Value `i` along it lies at `i * step + start`, in fixed point, before its coordinate is added.
pub(super) struct Side {
    pub axis: usize,
    /// The image's length along the axis.
    pub len: usize,
    /// The image's stride along the axis.
    pub stride: isize,
    pub step: i64,
    pub start: i64,
}

impl Side {
    /// The side along `axis` of `image`, with all values at position 0.
    fn new(image: &RawRef, axis: usize) -> Self {
        Self { axis, len: image.shape()[axis], stride: image.layout().strides()[axis], step: 0, start: 0 }
    }

    /// Spreads `count` values evenly over the side, so that the outer edges of the first and the last are the image's.
    fn stretch(&mut self, count: usize) {
        // Rounding up makes a point midway between two pixels go to the later, as it would exactly.
        self.step = ((self.len as u64) << FRACTION_BITS).div_ceil(count.max(1) as u64) as i64;
        self.start = (self.step + 1) / 2 - ONE_PIXEL / 2;
    }

    /// Whether value `i` lies at pixel `i`, as in a warp, or all lie at pixel 0, as points do before their coordinates are added.
    pub fn is_on_whole_pixels(&self) -> bool {
        (self.step == ONE_PIXEL || self.step == 0) && self.start == 0
    }
}

/// Describes the point of the image that each value is read from.
pub(super) struct Lookup<'a> {
    /// The layout of the values.
    values: Layout,
    /// An array with the values' shape and one more axis, which has a coordinate for each side.
    pub coordinates: Option<&'a RawRef>,
    pub sides: Vec<Side>,
    /// The strides of each operand along the values' axes.
    strides: [Vec<isize>; OPERANDS],
}

impl<'a> Lookup<'a> {
    /// Describes reading `values` from `image` along `axes`, or gives an error if one of those is empty or too long.
    pub fn new(
        image: &RawRef,
        axes: &[usize],
        values: &RawRef,
        grid: Grid,
        coordinates: Option<&'a RawRef>,
    ) -> Result<Self> {
        let rank = values.shape().len();
        let image_strides = image.layout().strides();
        let mut strides: [Vec<isize>; OPERANDS] = std::array::from_fn(|_| vec![0; rank]);
        strides[VALUES] = values.layout().strides().to_vec();
        if let Some(coordinates) = coordinates {
            strides[COORDINATES] = coordinates.layout().strides()[..rank].to_vec();
        }
        match &grid {
            Grid::Points { batch } => {
                for (values_axis, &image_axis) in batch.iter().enumerate() {
                    strides[IMAGE][values_axis] = image_strides[image_axis];
                }
            }
            Grid::Stretched => strides[IMAGE] = image_strides.to_vec(),
        }

        let mut sides = Vec::new();
        for (number, &axis) in axes.iter().enumerate() {
            let mut side = Side::new(image, axis);
            check_limit("the length of a sampled axis", side.len as u64, FARTHEST as u64)?;
            if side.len == 0 && values.layout().len() > 0 {
                return Err(Error::EmptyAxis { axis, shape: image.shape().to_vec() });
            }
            if matches!(grid, Grid::Stretched) {
                // Going along a side changes the value's index, and stays in the same image.
                strides[IMAGE][axis] = 0;
                strides[INDICES + number][axis] = 1;
                side.stretch(values.shape()[axis]);
            }
            sides.push(side);
        }
        Ok(Self { values: values.layout().clone(), coordinates, sides, strides })
    }

    /// The distance between the coordinates of one point.
    pub fn coordinate_step(&self) -> isize {
        let Some(coordinates) = self.coordinates else { return 0 };
        coordinates.layout().strides().last().copied().unwrap_or(0)
    }

    /// The loops over those of the values' axes that are `wanted`, with the strides of `more` operands after the usual
    /// ones.
    pub fn loops(&self, wanted: impl Fn(usize) -> bool, more: &[&[isize]]) -> Vec<Loop> {
        let strides: Vec<&[isize]> = self.strides.iter().map(Vec::as_slice).chain(more.iter().copied()).collect();
        let axes = self.values.fastest_first().into_iter().filter(|&axis| wanted(axis));
        merged_loops(self.values.shape(), &strides, axes)
    }
}
