//! Reading a variable's elements, at once or in blocks.

use super::variable::Variable;
use crate::array::RawArray;
use crate::io::common::FileResult;
use crate::layout::{Block, Blocks, Layout};
use crate::{AnyArray, DType, Element, NDArray, Result};

impl Variable {
    /// The extent of the variable's chunks along each axis, which is 1 if it is contiguous.
    pub fn chunk(&self) -> Vec<usize> {
        let mut extent = vec![1; self.axes.len()];
        if let Some(chunk) = &self.entry().chunk {
            for (len, &stored) in extent.iter_mut().zip(&self.axes) {
                if let Some(stored) = stored {
                    *len = chunk[stored].div_ceil(self.selection.0[stored].step).max(1);
                }
            }
        }
        extent
    }

    /// Blocks of at most `budget` elements that have all of the axes `whole`. Reading them inflates each chunk once.
    ///
    /// # Errors
    /// If `whole` names an axis twice or one that is not there, or the number of elements overflows.
    pub fn blocks(&self, whole: &[usize], budget: usize) -> Result<Blocks> {
        Blocks::keeping((self.shape(), self.entry().order), &self.chunk(), whole, budget)
    }

    /// Gives each of `blocks` with its elements, which are read as [`read`](Self::read) does when the iterator reaches
    /// them.
    pub fn read_blocks<T: Element>(
        &self,
        blocks: Blocks,
    ) -> impl ExactSizeIterator<Item = Result<(Block, NDArray<T>)>> + Send + use<T> {
        let whole = self.clone();
        blocks.map(move |block| whole.clone().block(&block)?.read().map(|array| (block, array)))
    }

    /// Reads the elements, if `T` holds all their values: `i16` loads as `f32` and real as complex, but `f64` does not load
    /// as `f32`.
    ///
    /// # Errors
    /// If `T` does not hold every value of the stored type, or for any reason that [`read_cast`](Self::read_cast) fails.
    pub fn read<T: Element>(&self) -> Result<NDArray<T>> {
        self.check_widens_to(T::DTYPE)?;
        self.read_cast()
    }

    /// Refuses to load as `wanted` if that would round. Complex as real is left for reading itself to refuse.
    pub(crate) fn check_widens_to(&self, wanted: DType) -> Result<()> {
        let stored = self.dtype();
        let fits_unscaled = self.entry().unscaled.is_some_and(|own| own.widens_to(wanted) && !wanted.is_integer());
        if !stored.widens_to(wanted) && !fits_unscaled && (wanted.is_complex() || !stored.is_complex()) {
            return Err(self.refusal(format!("holds {stored}, not all of which fits {wanted}; `read_cast` rounds it")));
        }
        Ok(())
    }

    /// Reads the elements, converted as Rust's `as` does.
    ///
    /// # Errors
    /// If the elements are complex and `T` is real, the file cannot be read or is damaged, or the elements exceed the
    /// file's [`Limits`](crate::io::Limits) or the memory.
    pub fn read_cast<T: Element>(&self) -> Result<NDArray<T>> {
        self.read_as(T::DTYPE).map(NDArray::from_raw)
    }

    /// Reads the elements, with the type that they have in the file.
    ///
    /// # Errors
    /// If the file cannot be read or is damaged, or the elements exceed the file's [`Limits`](crate::io::Limits) or the
    /// memory.
    pub fn read_any(&self) -> Result<AnyArray> {
        self.read_as(self.dtype()).map(AnyArray::from_raw)
    }

    /// Reads the elements, converted to `wanted` even if that rounds.
    pub(crate) fn read_as(&self, wanted: DType) -> Result<RawArray> {
        let stored = self.dtype();
        if stored.is_complex() && !wanted.is_complex() {
            return Err(self.refusal(format!("holds complex {stored}, which cannot load as real {wanted}")));
        }
        self.read_selection(wanted).map_err(|fault| fault.at(self.file().path()))
    }

    /// Asks the file's reader for the selection, and gives the result this variable's axes.
    fn read_selection(&self, wanted: DType) -> FileResult<RawArray> {
        let entry = self.entry();
        let opened = &self.file().0;
        let packed = Layout::packed(self.shape(), entry.order)?;
        if packed.len() == 0 {
            return Ok(RawArray::zeros(wanted, packed, None)?);
        }
        if entry.chunk.is_some() || !entry.filters.is_empty() {
            opened.limits.check_inflated(packed.len() as u128 * self.dtype().size() as u128)?;
        }

        let array = opened.reader.read(self.index, entry, &self.selection, wanted)?;
        let strides = self.axes.iter().map(|stored| stored.map_or(0, |axis| array.layout().strides()[axis])).collect();
        Ok(array.relayout(|layout| Layout::new(self.shape().to_vec(), strides, layout.offset()))?)
    }
}
