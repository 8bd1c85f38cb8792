//! Cutting a dataset into blocks that keep its chunks whole.

use std::ops::Range;

use super::{Order, Shape, Shard, axis_flags, element_count};
use crate::{Error, Result};

/// A box of indices within a larger array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Block {
    /// The block's first index on each axis.
    pub start: Vec<usize>,
    /// The block's length on each axis.
    pub shape: Vec<usize>,
}

impl Block {
    /// The indices that it covers on `axis`.
    ///
    /// # Panics
    /// If the block has no such axis.
    pub fn range(&self, axis: usize) -> Range<usize> {
        self.start[axis]..self.start[axis] + self.shape[axis]
    }
}

/// Blocks that cover a dataset once, in its memory order, with their edges on chunk boundaries.
///
/// A block starts as one chunk, clipped to the shape. From the fastest axis outward, its extent is multiplied by the
/// number of whole blocks that fit the budget, until fewer than two do. A chunk above the budget is still one block.
///
/// ```
/// use larmor::layout::Blocks;
/// let blocks = Blocks::new([100, 200], &[10, 20], Blocks::DEFAULT_BUDGET)?;
/// assert_eq!((blocks.extent(), blocks.len()), (&[50, 200][..], 2));
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocks {
    shape: Vec<usize>,
    order: Order,
    /// The shape of a block that no edge clips.
    extent: Vec<usize>,
    /// The numbers of the blocks that are left.
    left: Range<usize>,
}

impl Blocks {
    /// A budget, in elements, whose blocks stay in a core's cache.
    pub const DEFAULT_BUDGET: usize = 10_000;

    /// Blocks of at most `budget` elements. The `chunk` of a contiguous dataset is all ones.
    ///
    /// # Errors
    /// If `chunk` has another rank than `shape` or a length of 0, or the number of elements does not fit a `usize`.
    pub fn new(shape: impl Into<Shape>, chunk: &[usize], budget: usize) -> Result<Self> {
        Self::keeping(shape, chunk, &[], budget)
    }

    /// Blocks of at most `budget` elements, except that each has all of the axes `whole`, as an FFT along them needs.
    ///
    /// # Errors
    /// If `chunk` has another rank than `shape` or a length of 0, or the number of elements does not fit a `usize`.
    /// Also if `whole` names an axis twice, or one that the shape lacks.
    pub fn keeping(shape: impl Into<Shape>, chunk: &[usize], whole: &[usize], budget: usize) -> Result<Self> {
        let shape = shape.into();
        let order = shape.order();
        let shape = shape.lengths().to_vec();
        if chunk.len() != shape.len() || chunk.contains(&0) {
            return Err(Error::invalid(format!("{chunk:?} is no chunk shape for a dataset of shape {shape:?}")));
        }
        let is_whole = axis_flags(&shape, whole)?;
        if element_count::<usize>(&shape)? == 0 {
            return Ok(Self { extent: shape.clone(), shape, order, left: 0..0 });
        }

        let mut extent: Vec<usize> = (0..shape.len())
            .map(|axis| if is_whole[axis] { shape[axis] } else { chunk[axis].min(shape[axis]) })
            .collect();
        for axis in order.fastest_first(shape.len()) {
            let fitting = budget / extent.iter().product::<usize>();
            if fitting < 2 {
                break;
            }
            extent[axis] = (extent[axis] * fitting).min(shape[axis]);
        }
        let count = shape.iter().zip(&extent).map(|(len, extent)| len.div_ceil(*extent)).product();
        Ok(Self { shape, order, extent, left: 0..count })
    }

    /// The shape of a block that no edge clips.
    pub fn extent(&self) -> &[usize] {
        &self.extent
    }

    /// One process's run of the blocks. The runs differ in length by at most one.
    #[must_use]
    pub fn shard(self, shard: Shard) -> Self {
        let share = shard.range(self.left.len() as u64);
        Self { left: self.left.start + share.start as usize..self.left.start + share.end as usize, ..self }
    }

    /// The block that has `number`, counted in memory order.
    fn block(&self, mut number: usize) -> Block {
        let mut block = Block { start: vec![0; self.shape.len()], shape: self.extent.clone() };
        for axis in self.order.fastest_first(self.shape.len()) {
            let blocks_on_axis = self.shape[axis].div_ceil(self.extent[axis]);
            block.start[axis] = number % blocks_on_axis * self.extent[axis];
            block.shape[axis] = self.extent[axis].min(self.shape[axis] - block.start[axis]);
            number /= blocks_on_axis;
        }
        block
    }
}

impl Iterator for Blocks {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Block> {
        self.left.nth(skipped).map(|number| self.block(number))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl ExactSizeIterator for Blocks {}
