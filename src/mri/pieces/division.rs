//! Going through the independent pieces of a scan, several at a time.
//!
//! A GPU takes them as one batch, whose dispatches are long enough to fill it. The CPU takes a piece for each thread, so that no
//! thread waits while another does what cannot be shared.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use std::collections::VecDeque;

use super::batch::{Batch, IMAGE_AXES, batch_names};
use crate::layout::{Block, Blocks};
use crate::mri::{Acquisition, AxisNames, ImageLayout};
use crate::{Complex32, Error, NDArray, Order, Result};

/// A GPU gains nothing from more pieces in a batch, and each would be iterated until the slowest had converged.
pub(crate) const LONGEST_BATCH: usize = 64;

/// An image for each of some batches.
pub(crate) type Images = Vec<NDArray<Complex32>>;

/// The batches of a checked scan that are still to be worked on.
pub(crate) struct Division<'a> {
    scan: &'a Acquisition,
    /// The layout of the scan's coil images.
    layout: ImageLayout,
    /// The lengths of the scan's independent axes.
    lengths: Vec<usize>,
    /// What each batch that is still to come covers on those axes.
    blocks: VecDeque<Block>,
    batches_at_once: usize,
}

impl<'a> Division<'a> {
    /// Divides `scan` as suits its device, so that at most `most_at_once` pieces are worked on at a time.
    pub fn new(scan: &'a Acquisition, layout: &ImageLayout, most_at_once: usize) -> Result<Self> {
        if scan.working_device().adapter().is_some() {
            return Self::into_batches_of(scan, layout, most_at_once.min(LONGEST_BATCH));
        }
        let mut division = Self::into_batches_of(scan, layout, 1)?;
        division.batches_at_once = most_at_once.min(rayon::current_num_threads());
        Ok(division)
    }

    /// Divides `scan` into batches of at most `most_pieces`, which lie along one axis and share their trajectory.
    pub fn into_batches_of(scan: &'a Acquisition, layout: &ImageLayout, most_pieces: usize) -> Result<Self> {
        let axes = scan.axes.independent();
        let lengths: Vec<usize> = axes.iter().map(|&axis| scan.kspace.shape()[axis]).collect();
        let shares_trajectory =
            |place: &usize| scan.trajectory.as_ref().is_none_or(|points| points.shape()[axes[*place]] == 1);
        let mut extent = vec![1; lengths.len()];
        if let Some(longest) = (0..axes.len()).filter(shares_trajectory).max_by_key(|&place| lengths[place]) {
            let batches = lengths[longest].div_ceil(most_pieces);
            extent[longest] = lengths[longest].div_ceil(batches);
        }
        let blocks = Blocks::new(&lengths, &extent, 0)?.collect();
        Ok(Self { scan, layout: layout.clone(), lengths, blocks, batches_at_once: 1 })
    }

    /// The next batch, and what it covers.
    pub fn next_batch(&mut self) -> Result<Option<(Block, Batch<'a>)>> {
        while let Some(block) = self.blocks.pop_front() {
            let batch = Batch::new(self.scan, &self.layout, &block, self.numbers(&block))?;
            if batch.is_uniform()? {
                return Ok(Some((block, batch)));
            }
            self.put_back_in_halves(block);
        }
        Ok(None)
    }

    /// The numbers of the pieces in `block`. Pieces are numbered in row-major order.
    fn numbers(&self, block: &Block) -> Vec<usize> {
        let mut numbers = vec![0];
        for (place, &len) in self.lengths.iter().enumerate() {
            numbers =
                numbers.iter().flat_map(|outer| block.range(place).map(move |index| outer * len + index)).collect();
        }
        numbers
    }

    /// Makes the two halves of a `block` of several pieces the next batches.
    pub fn put_back_in_halves(&mut self, block: Block) {
        let mut first = block;
        let place = first.shape.iter().position(|&len| len > 1).expect("it has several pieces");
        let mut second = first.clone();
        first.shape[place] /= 2;
        second.start[place] += first.shape[place];
        second.shape[place] -= first.shape[place];
        self.blocks.push_front(second);
        self.blocks.push_front(first);
    }

    /// What `compute` makes of each batch, as one array of `shape` with the image's axes. It is given those to work on side by side.
    /// A batch that turns out too large for its device is halved.
    pub fn join(
        mut self,
        shape: &[usize],
        compute: &mut dyn FnMut(&[Batch]) -> Result<Images>,
    ) -> Result<NDArray<Complex32>> {
        let order = if self.scan.kspace.is_packed(Order::ColumnMajor) { Order::ColumnMajor } else { Order::RowMajor };
        let mut whole = NDArray::zeros((shape, order))?;
        while !self.blocks.is_empty() {
            let mut blocks = Vec::new();
            let mut batches = Vec::new();
            while batches.len() < self.batches_at_once
                && let Some((block, batch)) = self.next_batch()?
            {
                blocks.push(block);
                batches.push(batch);
            }

            let images = match compute(&batches) {
                Err(Error::OutOfMemory { .. } | Error::Limit { .. }) if batches[0].len() > 1 => {
                    self.put_back_in_halves(blocks.remove(0));
                    continue;
                }
                images => images?,
            };
            for (block, image) in blocks.iter().zip(images) {
                whole = self.with_part(whole, block, image)?;
            }
        }
        Ok(whole)
    }

    /// `whole` with the `image` of a batch in its place.
    fn with_part(
        &self,
        mut whole: NDArray<Complex32>,
        block: &Block,
        image: NDArray<Complex32>,
    ) -> Result<NDArray<Complex32>> {
        let axes = &self.layout.axes;
        let (sequence, lengths) =
            AxisNames::new(&IMAGE_AXES)?.arrangement(image.shape(), batch_names(axes, block)?.as_slice())?;
        let image = image.permute(&sequence)?.reshape(lengths)?;
        if block.shape == self.lengths {
            return Ok(image);
        }

        if let Some(device) = image.device() {
            whole = whole.on(&device);
        }
        let mut part = whole.view_mut();
        for (place, axis) in axes.independent().into_iter().enumerate() {
            part = part.slice(axis, block.range(place))?;
        }
        part.assign(&image)?;
        Ok(whole)
    }
}
