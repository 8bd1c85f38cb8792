//! Describing and reading one dataset.

use hdf5::Dataset;
use rayon::prelude::*;

use super::filters::{self, DEFLATE};
use super::outside_storage;
use super::pieces::{Piece, Pieces};
use super::sys::{self, Filter};
use super::types::{self, Kind, Numeric};
use crate::array::{Canvas, HostBlock, RawArray};
use crate::io::bytes::{ByteSource, Section, StoredType};
use crate::io::common::{Content, Entry, FileResult, Selection, refuse};
use crate::io::interface::{ExtraBytes, Packed};
use crate::layout::{Blocks, Layout};
use crate::{DType, Order};

/// How many elements libhdf5 is asked for at once.
const ELEMENTS_PER_READ: usize = 1 << 19;
/// The library is faster than a call for each of many smaller chunks, unless they have to be inflated.
const SMALLEST_RAW_CHUNK_BYTES: usize = 16 << 10;

/// The entry of `dataset`, under `name`.
pub(super) fn describe(dataset: &Dataset, name: &str) -> FileResult<Entry> {
    let mut entry = Entry::new(name, dataset.get_shape()?, Content::Other("null"), Order::RowMajor);
    entry.chunk = dataset.chunk();
    entry.filters = sys::filters(dataset)?.iter().map(Filter::short_name).collect();
    match types::kind(&dataset.dtype()?)? {
        _ if dataset.space()?.is_null() => {}
        Kind::Other(kind) => entry.content = Content::Other(kind),
        Kind::Numeric(number) => {
            entry.content = Content::Numeric(number.stored.dtype());
            entry.big_endian = number.stored.is_big_endian();
            entry.shape.extend(&number.inner);
            if let Some(chunk) = &mut entry.chunk {
                chunk.extend(&number.inner);
            }
        }
    }
    Ok(entry)
}

/// The filters of `dataset`. It is refused, with the filter's name, if libhdf5 lacks one of them.
pub(super) fn usable_filters(dataset: &Dataset) -> FileResult<Vec<Filter>> {
    let filters = sys::filters(dataset)?;
    if let Some(missing) = filters.iter().find(|filter| !filter.is_available) {
        refuse!(
            "it needs the HDF5 filter {} (number {}), which this libhdf5 lacks; HDF5_PLUGIN_PATH can name a folder of plugins",
            missing.short_name().escape_debug(),
            missing.id
        );
    }
    Ok(filters)
}

/// Reads `selection` of a numeric dataset, row-major. `own_file` is the file that holds it, unless a link led to another.
pub(super) fn read(
    dataset: &Dataset,
    own_file: Option<&Section>,
    selection: &Selection,
    dtype: DType,
) -> FileResult<RawArray> {
    let datatype = dataset.dtype()?;
    let entry = describe(dataset, "")?;
    let Kind::Numeric(number) = types::kind(&datatype)? else {
        refuse!("a dataset is no longer what it was listed as")
    };

    // Numbers of a usual type that lie side by side in the file are read without libhdf5.
    let is_as_stored = number.transfer == datatype;
    if is_as_stored
        && let Some(file) = own_file
        && let Some(start) = dataset.offset()
        && dataset.storage_size() > 0
    {
        let packed = Packed::new(ByteSource::plain(file.clone()), start, number.stored, &entry.shape, Order::RowMajor)?;
        packed.check_length(ExtraBytes::Allowed)?;
        let (block, layout) = packed.read_selection(selection, dtype)?;
        return Ok(RawArray::from_host(block, layout));
    }

    outside_storage::check_is_present(dataset, number.stored.size())?;
    let file_bytes = match own_file {
        Some(file) => file.len(),
        None => dataset.storage_size(),
    };
    let mut reading = Reading { dataset, filters: usable_filters(dataset)?, number, file_bytes, raw_chunk: None };
    if is_as_stored
        && let Some(chunk) = &entry.chunk
        && reading.reads_raw_chunks(chunk)?
    {
        reading.raw_chunk = Some(chunk);
    }
    reading.in_pieces(&entry, selection, dtype)
}

/// A numeric dataset that is being read piece by piece.
struct Reading<'a> {
    dataset: &'a Dataset,
    number: Numeric,
    filters: Vec<Filter>,
    /// The length of the file, which no stored chunk can exceed.
    file_bytes: u64,
    /// The shape of the chunks, if they are taken as they are stored, and their filters undone here.
    raw_chunk: Option<&'a [usize]>,
}

/// Unconverted bytes that hold a piece.
struct PieceBytes {
    bytes: Vec<u8>,
    /// Where the piece's elements are among them.
    picked: Layout,
}

impl Reading<'_> {
    /// Reads `selection` of the dataset, whose entry is `entry`, on several threads.
    fn in_pieces(&self, entry: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let inner_axes: Vec<usize> = (self.dataset.ndim()..entry.shape.len()).collect();
        let chunk = entry.chunk.clone().unwrap_or_else(|| vec![1; entry.shape.len()]);
        let cells = Blocks::keeping(&entry.shape, &chunk, &inner_axes, ELEMENTS_PER_READ)?;
        let pieces = Pieces { selection, cell: self.raw_chunk.unwrap_or(cells.extent()) };

        let layout = Layout::packed(&selection.shape(), Order::RowMajor)?;
        let mut block = HostBlock::zeroed(dtype, layout.len())?;
        let canvas = Canvas::new(&mut block);
        let stored = self.number.stored;
        // In sequence, so that the file is read from front to back.
        (0..pieces.count()).par_bridge().try_for_each(|number| {
            let piece = pieces.get(number);
            let PieceBytes { bytes, picked } = self.read_piece(&piece)?;
            let converted =
                if stored == StoredType::native(dtype) { None } else { Some(stored.convert(&bytes, dtype)?) };
            let elements = converted.as_ref().map_or(&bytes[..], HostBlock::bytes);
            // SAFETY: pieces do not overlap.
            unsafe { canvas.paste(&layout.clone().block(&piece.place)?, elements, &picked) };
            FileResult::Ok(())
        })?;
        Ok(RawArray::from_host(block, layout))
    }

    fn read_piece(&self, piece: &Piece) -> FileResult<PieceBytes> {
        if let Some(chunk) = self.raw_chunk
            && let Some(bytes) = self.read_raw_chunk(piece, chunk)?
        {
            return Ok(bytes);
        }
        self.read_through_library(piece)
    }

    /// Whether chunks of the shape `chunk` can be decoded here, and that is faster than leaving them to libhdf5.
    fn reads_raw_chunks(&self, chunk: &[usize]) -> FileResult<bool> {
        let bytes = Layout::packed(chunk, Order::RowMajor)?.len().saturating_mul(self.number.stored.size());
        let is_worth_it = bytes >= SMALLEST_RAW_CHUNK_BYTES || self.filters.iter().any(|filter| filter.id == DEFLATE);
        Ok(is_worth_it
            && !chunk.contains(&0)
            && self.filters.iter().all(Filter::runs_here)
            && !sys::has_unfiltered_edges(self.dataset)?)
    }

    /// Reads the whole chunk that `piece` is in. `None` leaves a chunk that was never written to libhdf5, which knows
    /// the fill value.
    fn read_raw_chunk(&self, piece: &Piece, chunk: &[usize]) -> FileResult<Option<PieceBytes>> {
        let start = &piece.origin[..chunk.len() - self.number.inner.len()];
        let Some(stored) = sys::read_chunk(self.dataset, start, self.file_bytes)? else { return Ok(None) };
        let layout = Layout::packed(chunk, Order::RowMajor)?;
        let bytes = filters::undo(&self.filters, stored, layout.len().saturating_mul(self.number.stored.size()))?;
        Ok(Some(PieceBytes { bytes, picked: piece.within_cell().within(layout)? }))
    }

    fn read_through_library(&self, piece: &Piece) -> FileResult<PieceBytes> {
        // libhdf5 gives whole elements, so the axes of an array type are picked from afterwards.
        let (outer, inner) = piece.picked.0.split_at(piece.picked.0.len() - self.number.inner.len());
        let outer = Selection(outer.to_vec());
        let layout = Layout::packed(&[&outer.shape()[..], &self.number.inner].concat(), Order::RowMajor)?;
        let mut bytes = vec![0; layout.len() * self.number.stored.size()];
        sys::read_selection(self.dataset, &outer, &self.number.transfer, &mut bytes)?;

        let mut picked = Selection::whole(&outer.shape());
        picked.0.extend(inner);
        Ok(PieceBytes { bytes, picked: picked.within(layout)? })
    }
}
