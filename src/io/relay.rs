//! A writer for a format that is defined outside this module, which is handed the array a block at a time.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Drafts;
use super::decode::Stored;
use super::fault::{Parsed, refuse};
use super::sink::{Destination, Head, Sink};
use super::slabs::Slabs;
use crate::Order::{self, ColumnMajor};
use crate::array::RawArray;
use crate::layout::{Block, Layout};
use crate::{Complex32, DType, NDArray, Result};

/// Gives any block of an array.
pub(crate) type ReadBlock<'a> = &'a dyn Fn(&Block) -> Result<NDArray<Complex32>>;

/// Drafts the files for an array of the given shape.
pub(crate) type Save = Box<dyn FnOnce(&[usize], ReadBlock) -> Result<Drafts> + Send>;

pub(super) struct Relay {
    save: Option<Save>,
    drafts: Arc<Mutex<Option<Drafts>>>,
}

impl Relay {
    pub fn new(save: Save) -> Self {
        Self { save: Some(save), drafts: Arc::default() }
    }
}

impl Sink for Relay {
    fn begin(&mut self, head: &Head) -> Parsed<(Order, Destination)> {
        let Some(save) = self.save.take() else { refuse!("its format holds only one array") };
        let head = head.clone();
        let drafts = self.drafts.clone();
        let pour = move |slabs: &Slabs| {
            let read =
                |block: &Block| complex_block(slabs, block).map_err(|fault| fault.at("a temporary file".as_ref()));
            *drafts.lock() = Some(save(&head.shape, &read)?);
            Ok(())
        };
        Ok((ColumnMajor, Destination::Sequence(Box::new(pour))))
    }

    fn finish(self: Box<Self>) -> Parsed<Drafts> {
        let Some(drafts) = self.drafts.lock().take() else { refuse!("no array was written to it") };
        Ok(drafts)
    }
}

fn complex_block(slabs: &Slabs, block: &Block) -> Parsed<NDArray<Complex32>> {
    let slab = slabs.block(block)?;
    let packed = slab.packed_on_host(ColumnMajor)?;
    let elements = Stored::native(packed.dtype()).convert(packed.packed_bytes()?, DType::C32)?;
    Ok(NDArray::from_raw(RawArray::from_host(elements, Layout::packed(&block.shape, ColumnMajor)?)))
}
