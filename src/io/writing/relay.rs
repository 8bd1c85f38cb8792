//! Writing a format that is defined outside `io`: the array is relayed to a function, which asks for it block by block.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::io::atomic::Drafts;
use crate::io::bytes::converted_copy;
use crate::io::common::{FileResult, refuse};
use crate::io::interface::{Destination, NewArray, Sink, Slabs};
use crate::layout::Block;
use crate::{Complex32, DType, NDArray, Order, Result};

/// A function that gives any block of the array that is being saved.
pub(crate) type ReadBlock<'a> = &'a dyn Fn(&Block) -> Result<NDArray<Complex32>>;

/// A function that drafts the files for an array of the given shape.
pub(crate) type Save = Box<dyn FnOnce(&[usize], ReadBlock) -> Result<Drafts> + Send>;

/// The sink that relays one array to `save`.
pub(super) struct Relay {
    save: Option<Save>,
    /// What `save` has drafted, once the array is complete.
    drafts: Arc<Mutex<Option<Drafts>>>,
}

impl Relay {
    pub fn new(save: Save) -> Self {
        Self { save: Some(save), drafts: Arc::default() }
    }
}

impl Sink for Relay {
    fn begin(&mut self, array: &NewArray) -> FileResult<Destination> {
        let Some(save) = self.save.take() else { refuse!("its format holds only one array") };
        let array = array.clone();
        let drafts = self.drafts.clone();
        Ok(Destination::sequential(Order::ColumnMajor, move |slabs| {
            let read =
                |block: &Block| complex_block(slabs, block).map_err(|fault| fault.at("a temporary file".as_ref()));
            *drafts.lock() = Some(save(&array.shape, &read)?);
            Ok(())
        }))
    }

    fn finish(self: Box<Self>) -> FileResult<Drafts> {
        let Some(drafts) = self.drafts.lock().take() else { refuse!("no array was written to it") };
        Ok(drafts)
    }
}

/// The elements in `block`, as column-major, single-precision complex numbers.
fn complex_block(slabs: &Slabs, block: &Block) -> FileResult<NDArray<Complex32>> {
    let slab = slabs.block(block)?;
    Ok(NDArray::from_raw(converted_copy(&slab, Order::ColumnMajor, DType::C32)?))
}
