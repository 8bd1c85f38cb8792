//! Where in an image each value comes from, as plain data for both back ends.

use crate::array::RawRef;
use crate::error::check_limit;
use crate::layout::{Layout, Loop, merged_loops};
use crate::{Error, Result};

/// Pixel numbers and coordinates stay below this, so that their sum fits an `i32`.
pub(super) const FARTHEST: usize = 1 << 30;

/// How the values' axes relate to the image's.
pub(super) enum Grid {
    /// Their first axes are these of the image, and the coordinates are absolute.
    Points { batch: Vec<usize> },
    /// They have the image's axes, and span it evenly. Coordinates are displacements.
    Stretched,
}

/// One sampled axis. Value `i` along it lies at `i * step + start`, in fixed point with 32 bits of fraction, which unlike
/// `f32` is as precise at the far end of a long axis as at the near one.
pub(super) struct Side {
    pub axis: usize,
    pub len: usize,
    pub stride: isize,
    pub step: i64,
    pub start: i64,
}

pub(super) struct Lookup<'a> {
    /// The layout of the values.
    values: Layout,
    /// With the values' shape and one more axis.
    pub coordinates: Option<&'a RawRef>,
    pub sides: Vec<Side>,
    /// Along the values' axes: of the values, the image's batch, the coordinates, and the index along each of three sides.
    strides: [Vec<isize>; 6],
}

impl<'a> Lookup<'a> {
    pub fn new(
        image: &RawRef,
        axes: &[usize],
        values: &RawRef,
        grid: Grid,
        coordinates: Option<&'a RawRef>,
    ) -> Result<Self> {
        let mut strides: [Vec<isize>; 6] = std::array::from_fn(|_| vec![0; values.shape().len()]);
        strides[0] = values.layout().strides().to_vec();
        if let Some(coordinates) = coordinates {
            strides[2] = coordinates.layout().strides()[..values.shape().len()].to_vec();
        }
        match &grid {
            Grid::Points { batch } => {
                batch.iter().enumerate().for_each(|(own, &axis)| strides[1][own] = image.layout().strides()[axis])
            }
            Grid::Stretched => strides[1] = image.layout().strides().to_vec(),
        }
        let mut sides = Vec::new();
        for (place, &axis) in axes.iter().enumerate() {
            let len = image.shape()[axis];
            check_limit("the length of a sampled axis", len as u64, FARTHEST as u64)?;
            if len == 0 && values.layout().len() > 0 {
                return Err(Error::EmptyAxis { axis, shape: image.shape().to_vec() });
            }
            let (mut step, mut start) = (0, 0);
            if matches!(grid, Grid::Stretched) {
                (strides[1][axis], strides[3 + place][axis]) = (0, 1);
                // Rounding up makes a point midway between two pixels go to the later, as it would exactly.
                step = ((len as u64) << 32).div_ceil(values.shape()[axis].max(1) as u64) as i64;
                start = (step + 1) / 2 - (1 << 31);
            }
            sides.push(Side { axis, len, stride: image.layout().strides()[axis], step, start });
        }
        Ok(Self { values: values.layout().clone(), coordinates, sides, strides })
    }

    /// The distance between the coordinates of one point.
    pub fn coordinate_step(&self) -> isize {
        self.coordinates.and_then(|coordinates| coordinates.layout().strides().last().copied()).unwrap_or(0)
    }

    /// Over the values' axes that are `wanted`, with the strides of `more` operands after the usual six.
    pub fn loops(&self, wanted: impl Fn(usize) -> bool, more: &[&[isize]]) -> Vec<Loop> {
        let strides: Vec<&[isize]> = self.strides.iter().map(Vec::as_slice).chain(more.iter().copied()).collect();
        merged_loops(
            self.values.shape(),
            &strides,
            self.values.fastest_first().into_iter().filter(|&axis| wanted(axis)),
        )
    }
}
