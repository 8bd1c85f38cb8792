//! Separating the slices of a multi-band scan, block by block. *Collapsed* k-space has, for each slice, the sum of all those that were
//! excited with it.
//!
//! A stored scan's k-space does that on the CPU as it is read, so nobody meets the collapsed data. A job asks for those instead, and
//! they are then separated on its device as each block becomes an acquisition.

use std::sync::Arc;

use super::slice_grappa::{Kernel, times_lines};
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::StoredScan;
use crate::ops::Axes;
use crate::{ArrayRef, Complex32, Error, NDArray, Order, Result};

/// The axes of k-space that a kernel needs whole: x, y, z and the coils. The slices are along the last axis.
const WHOLE_AXES: [usize; 4] = [0, 1, 2, 3];

/// Whether each slice of a scan's k-space holds one slice of the subject.
#[derive(Clone, Debug, Default)]
pub(crate) enum Bands {
    /// It does.
    #[default]
    Single,
    /// It does, since the k-space is separated as it is read.
    SeparatedOnReading(Arc<Separation>),
    /// The k-space is collapsed, and completing a block separates it.
    SeparatedOnCompleting(Arc<Separation>),
    /// It does, since the k-space that is in memory has been separated.
    Separated(Arc<Separation>),
    /// The k-space is collapsed for good. This says why.
    Inseparable(String),
}

/// What separates all the slices of a scan.
#[derive(Debug)]
pub(crate) struct Separation {
    pub collapsed: Variable,
    pub slices: Vec<SliceSeparation>,
    /// From one measured line to the next.
    pub spacing: usize,
    /// The least index along y of each set of lines with that spacing that some image has.
    pub first_lines: Vec<usize>,
}

/// What takes one slice out of its collapsed k-space.
#[derive(Debug)]
pub(crate) struct SliceSeparation {
    /// What each line is multiplied by before the kernel is applied.
    pub before: Vec<Complex32>,
    pub kernel: Kernel,
    /// What each line is multiplied by afterwards, which undoes the slice's shift.
    pub after: Vec<Complex32>,
}

impl Bands {
    /// Refuses a scan whose images would be several slices on top of one another.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Inseparable(refusal) => Err(Error::invalid(refusal.clone())),
            _ => Ok(()),
        }
    }

    /// The separation that completing a block is still to do.
    pub fn pending(&self) -> Option<&Separation> {
        match self {
            Self::SeparatedOnCompleting(separation) => Some(separation),
            _ => None,
        }
    }

    /// Does the pending separation on `kspace`, which is `block` or all of the scan, and returns what then holds of its bands.
    pub fn complete(&self, block: Option<&Block>, kspace: &mut NDArray<Complex32>) -> Result<Self> {
        if let Some(separation) = self.pending() {
            separation.apply(block, kspace)?;
        }
        Ok(match self {
            Self::SeparatedOnReading(separation) | Self::SeparatedOnCompleting(separation) => {
                Self::Separated(separation.clone())
            }
            _ => self.clone(),
        })
    }

    /// The separation that the k-space in memory has been through.
    pub fn separation(&self) -> Option<&Separation> {
        match self {
            Self::Separated(separation) => Some(separation),
            _ => None,
        }
    }
}

impl Separation {
    /// The memory that its kernels take.
    pub fn bytes(&self) -> usize {
        self.slices.iter().map(|slice| slice.kernel.bytes()).sum()
    }

    /// Separates the slices of the collapsed `kspace`, which is `block` or all of the scan.
    pub fn apply(&self, block: Option<&Block>, kspace: &mut NDArray<Complex32>) -> Result<()> {
        let slice_axis = kspace.rank() - 1;
        let first_slice = block.map_or(0, |block| block.start[slice_axis]);
        let outermost_first: Vec<usize> = (0..slice_axis).rev().collect();
        for index in 0..kspace.shape()[slice_axis] {
            let slice = &self.slices[first_slice + index];
            for &first_line in &self.first_lines {
                let of_slice = kspace.view_mut().index_axis(slice_axis, index)?;
                let measured = of_slice.slice(1, first_line..)?.step(1, self.spacing as isize)?;
                let mut measured = measured.permute(&outermost_first)?;
                let separated = slice.apply(&measured, first_line, self.spacing)?;
                measured.assign(&separated)?;
            }
        }
        Ok(())
    }
}

impl SliceSeparation {
    /// The slice in the `collapsed` lines from `first_line` on, which are `spacing` apart. Their last axes are coils, z, y and x.
    fn apply(&self, collapsed: &ArrayRef<Complex32>, first_line: usize, spacing: usize) -> Result<NDArray<Complex32>> {
        let &[.., coils, _, lines, samples] = collapsed.shape() else { unreachable!("k-space has these axes") };
        let frames = collapsed.reshaped([collapsed.len() / (coils * lines * samples), coils, lines, samples])?;
        let of_lines = |factors: &[Complex32]| factors[first_line..].iter().copied().step_by(spacing).collect();

        let mut slice = self.kernel.apply(&times_lines(&frames, of_lines(&self.before))?)?;
        // What was not measured stays 0, which is how the later steps know it.
        let is_measured = frames.not_equal(Complex32::ZERO).max(Axes::keep(1)).eval()?;
        let after = NDArray::from_vec([lines, 1], of_lines(&self.after))?;
        slice.update(|slice| (slice * &after).masked(&is_measured))?;
        slice.reshape(collapsed.shape())
    }
}

impl StoredScan {
    /// Replaces the k-space by one that `separation` makes as it is read.
    pub(crate) fn separate_by(&mut self, separation: Separation) {
        let separation = Arc::new(separation);
        self.internal.bands = Bands::SeparatedOnReading(separation.clone());
        let path = self.kspace.file().path().to_owned();
        let shape = crate::shape![self.kspace.shape()].with_order(Order::ColumnMajor);
        self.kspace = Variable::computed(&path, shape, &WHOLE_AXES, move |block: &Block| {
            let mut kspace = separation.collapsed.clone().block(block)?.read_cast()?;
            separation.apply(Some(block), &mut kspace)?;
            Ok(kspace)
        });
    }

    /// Leaves the separation of a multi-band scan to the device that its blocks are on when they are completed.
    pub(crate) fn separate_on_completing(&mut self) {
        if let Bands::SeparatedOnReading(separation) = self.internal.bands.clone() {
            self.kspace = separation.collapsed.clone();
            self.internal.bands = Bands::SeparatedOnCompleting(separation);
        }
    }
}
