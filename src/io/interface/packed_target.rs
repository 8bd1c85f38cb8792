//! Writing an array as one run of numbers after a header, as `.npy` and `.cfl` store it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::runs::Runs;
use super::sink::{BlockTarget, Destination, DraftedArray, NewArray};
use crate::Order;
use crate::array::RawRef;
use crate::io::atomic::Draft;
use crate::io::bytes::{StoredType, with_encoded, write_at};
use crate::io::common::FileResult;
use crate::layout::{Block, Layout};

/// Drafts a file that is `header` and then the elements of `array`, in `order` and as `stored`.
pub(crate) fn begin_packed(
    path: &Path,
    header: &[u8],
    array: &NewArray,
    order: Order,
    stored: StoredType,
) -> FileResult<DraftedArray> {
    let draft = Draft::with_content(path, header)?;
    let layout = Layout::packed(&array.shape, order)?;
    let target = PackedTarget { file: draft.file.clone(), start: header.len() as u64, stored, layout, order };
    Ok(DraftedArray { drafts: vec![draft], destination: Destination::blocks(order, target) })
}

/// An array that is one run of a file, from `start`.
struct PackedTarget {
    file: Arc<fs::File>,
    start: u64,
    stored: StoredType,
    layout: Layout,
    order: Order,
}

impl BlockTarget for PackedTarget {
    fn put(&self, block: &Block, elements: &RawRef) -> FileResult<()> {
        let place = self.layout.clone().block(block)?;
        let runs = Runs::new(&place, self.order.fastest_first(block.shape.len()), self.start, self.stored.size());
        with_encoded(elements, self.order, self.stored, |bytes| {
            for (run, bytes) in bytes.chunks(runs.run_bytes as usize).enumerate() {
                write_at(&self.file, bytes, runs.start_of(run))?;
            }
            Ok(())
        })
    }
}
