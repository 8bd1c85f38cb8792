//! An array that a file stores as one uncompressed run, as `.npy` and `.cfl` do.

use rayon::prelude::*;

use super::decode::{Encoding, Parts};
use super::fault::{Parsed, refuse};
use super::file::{Listing, Reader};
use super::section::Section;
use super::{Content, Entry};
use crate::array::{HostBlock, RawArray};
use crate::layout::Layout;
use crate::{DType, Order};

/// Threads share a large read, whose time goes to page faults and copying rather than to the disk.
const ELEMENTS_PER_TASK: usize = 1 << 20;

pub(super) struct Packed {
    pub data: Section,
    pub encoding: Encoding,
    pub is_complex: bool,
    pub order: Order,
}

impl Packed {
    fn element_bytes(&self) -> usize {
        self.encoding.size() * if self.is_complex { 2 } else { 1 }
    }

    /// Checks `shape` against the data's length. More data than it needs is an error unless `may_be_longer`.
    pub fn list(self, shape: Vec<usize>, may_be_longer: bool) -> Parsed<Listing> {
        let dtype = match self.encoding.dtype() {
            DType::F32 if self.is_complex => DType::C32,
            DType::F64 if self.is_complex => DType::C64,
            real => real,
        };
        let needed = Layout::packed(&shape, self.order)?.len() as u128 * self.element_bytes() as u128;
        let found = u128::from(self.data.len());
        if found < needed || found > needed && !may_be_longer {
            let fault = if found < needed { "too short" } else { "too long" };
            refuse!(
                "the file is {fault}: a {dtype} array of shape {shape:?} takes {needed} bytes, and there are {found}"
            );
        }
        Ok((vec![Entry { name: String::new(), shape, content: Content::Numeric(dtype) }], Box::new(self)))
    }
}

impl Reader for Packed {
    fn read(&self, _: usize, entry: &Entry, dtype: DType) -> Parsed<RawArray> {
        let layout = Layout::packed(&entry.shape, self.order)?;
        let mut block = HostBlock::zeroed(dtype, layout.len())?;
        let parts = if self.is_complex { Parts::All } else { Parts::Real };
        block.bytes_mut().par_chunks_mut(ELEMENTS_PER_TASK * dtype.size()).enumerate().try_for_each(
            |(task, target)| {
                let mut source = self.data.after((task * ELEMENTS_PER_TASK * self.element_bytes()) as u64);
                self.encoding.decode(&mut source, target, dtype, parts)
            },
        )?;
        Ok(RawArray::from_host(block, layout))
    }
}
