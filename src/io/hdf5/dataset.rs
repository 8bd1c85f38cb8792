//! Describing and reading one dataset.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use hdf5::Dataset;
use rayon::prelude::*;

use super::filters::{self, DEFLATE};
use super::open::path_of;
use super::pieces::{Piece, Pieces};
use super::sys::{self, Filter};
use super::types::{self, Kind, Numeric};
use crate::array::{Canvas, HostBlock, RawArray};
use crate::io::decode::Stored;
use crate::io::fault::{Parsed, refuse};
use crate::io::packed::Packed;
use crate::io::section::Section;
use crate::io::selection::Selection;
use crate::io::source::Source;
use crate::io::{Content, Entry};
use crate::layout::{Blocks, Layout};
use crate::{DType, Order::RowMajor};

/// What the library is asked for at once.
const ELEMENTS_PER_READ: usize = 1 << 19;
/// The library is faster than a call for each of many smaller chunks, unless they have to be inflated.
const SMALLEST_RAW_CHUNK_BYTES: usize = 16 << 10;

pub(super) fn describe(dataset: &Dataset, name: &str) -> Parsed<Entry> {
    let mut entry = Entry::new(name, dataset.get_shape()?, Content::Other("null"), RowMajor);
    entry.chunk = dataset.chunk();
    entry.filters = sys::filters(dataset)?.iter().map(Filter::short_name).collect();
    match types::kind(&dataset.dtype()?)? {
        _ if dataset.space()?.is_null() => {}
        Kind::Other(kind) => entry.content = Content::Other(kind),
        Kind::Numeric(number) => {
            entry.content = Content::Numeric(number.stored.dtype());
            entry.big_endian = number.stored.encoding.big_endian && number.stored.encoding.size() > 1;
            entry.shape.extend(&number.inner);
            entry.chunk.iter_mut().for_each(|chunk| chunk.extend(&number.inner));
        }
    }
    Ok(entry)
}

/// An error that names the filter that the library lacks, if there is one.
pub(super) fn usable_filters(dataset: &Dataset) -> Parsed<Vec<Filter>> {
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

/// The file that holds `dataset`, and each path at which libhdf5 may look for data of it that are in other files.
pub(super) fn files(dataset: &Dataset) -> Parsed<Vec<PathBuf>> {
    let own = path_of(dataset)?;
    let mut names = virtual_sources(dataset)?;
    names.extend(dataset.dcpl()?.external().into_iter().map(|external| external.name));

    let mut files = vec![own.clone()];
    for name in names.into_iter().map(PathBuf::from) {
        files.push(own.with_file_name(&name));
        files.push(own.with_file_name(name.file_name().unwrap_or_default()));
        files.push(name);
    }
    Ok(files)
}

fn virtual_sources(dataset: &Dataset) -> Parsed<Vec<String>> {
    if dataset.layout() == hdf5::dataset::Layout::Virtual { sys::virtual_sources(dataset) } else { Ok(Vec::new()) }
}

/// libhdf5 gives zeros or the fill value for data that should be in other files and are not.
fn check_outside_storage(dataset: &Dataset, element_bytes: usize) -> Parsed<()> {
    let properties = dataset.dcpl()?;
    let own = path_of(dataset)?;
    let length = |name: &str| {
        [PathBuf::from(name), own.with_file_name(name)].into_iter().find_map(|path| Some(path.metadata().ok()?.len()))
    };
    let mut left = dataset.size().saturating_mul(element_bytes) as u64;
    for external in properties.external() {
        let needed = if external.size == 0 { left } else { left.min(external.size as u64) };
        if needed > 0 && length(&external.name).is_some_and(|found| found < external.offset as u64 + needed) {
            refuse!("its data are in the file '{}', which is too short", external.name.escape_debug());
        }
        left -= needed;
    }
    // A dot is this file, and a percent sign starts a pattern. The library also looks where its variable says.
    let is_missing = |name: &String| {
        name != "." && !name.contains('%') && std::env::var_os("HDF5_VDS_PREFIX").is_none() && {
            length(name).or_else(|| length(Path::new(name).file_name()?.to_str()?)).is_none()
        }
    };
    match virtual_sources(dataset)?.into_iter().find(is_missing) {
        Some(name) => refuse!("some of its data are in the file '{}', which is not there", name.escape_debug()),
        None => Ok(()),
    }
}

/// A numeric dataset that is being read.
struct Reading<'a> {
    dataset: &'a Dataset,
    number: Numeric,
    filters: Vec<Filter>,
    file_bytes: u64,
}

/// `selection` of a numeric dataset, row-major. `own_file` is the one that holds it, unless a link led to another.
pub(super) fn read(
    dataset: &Dataset,
    own_file: Option<&Section>,
    selection: &Selection,
    dtype: DType,
) -> Parsed<RawArray> {
    let (datatype, entry) = (dataset.dtype()?, describe(dataset, "")?);
    let Kind::Numeric(number) = types::kind(&datatype)? else {
        refuse!("a dataset is no longer what it was listed as")
    };
    let is_as_stored = number.transfer == datatype;
    if let (Some(file), Some(start), true) =
        (own_file, dataset.offset().filter(|_| dataset.storage_size() > 0), is_as_stored)
    {
        let packed = Packed::new(Source::plain(file.clone()), start, number.stored, &entry.shape, RowMajor)?;
        packed.check_length(true)?;
        let (block, layout) = packed.read_selection(selection, dtype)?;
        return Ok(RawArray::from_host(block, layout));
    }
    check_outside_storage(dataset, number.stored.size())?;
    let file_bytes = own_file.map_or_else(|| dataset.storage_size(), Section::len);
    let reading = Reading { dataset, filters: usable_filters(dataset)?, number, file_bytes };
    let raw_chunk = match entry.chunk.as_ref().filter(|_| is_as_stored) {
        Some(chunk) if reading.reads_raw_chunks(chunk)? => Some(chunk),
        _ => None,
    };
    let inner_axes: Vec<usize> = (dataset.ndim()..entry.shape.len()).collect();
    let chunk = entry.chunk.clone().unwrap_or_else(|| vec![1; entry.shape.len()]);
    let cells = Blocks::keeping(&entry.shape, &chunk, &inner_axes, ELEMENTS_PER_READ)?;
    let pieces = Pieces { selection, cell: raw_chunk.map_or(cells.extent(), |chunk| chunk) };

    let layout = Layout::packed(&selection.shape(), RowMajor)?;
    let mut block = HostBlock::zeroed(dtype, layout.len())?;
    let canvas = Canvas::new(&mut block);
    // In sequence, so that the file is read from front to back.
    (0..pieces.count()).par_bridge().try_for_each(|number| {
        let piece = pieces.get(number);
        let (bytes, picked) = match raw_chunk.map(|chunk| reading.raw_chunk(&piece, chunk)).transpose()?.flatten() {
            Some(chunk) => chunk,
            None => reading.through_library(&piece)?,
        };
        let stored = reading.number.stored;
        let converted = (stored != Stored::native(dtype)).then(|| stored.convert(&bytes, dtype)).transpose()?;
        let elements = converted.as_ref().map_or(Cow::from(&bytes[..]), |converted| converted.bytes().into());
        // SAFETY: pieces do not overlap.
        unsafe { canvas.paste(&layout.clone().block(&piece.place)?, &elements, &picked) };
        Parsed::Ok(())
    })?;
    Ok(RawArray::from_host(block, layout))
}

impl Reading<'_> {
    fn reads_raw_chunks(&self, chunk: &[usize]) -> Parsed<bool> {
        let bytes = Layout::packed(chunk, RowMajor)?.len().saturating_mul(self.number.stored.size());
        let is_worth_it = bytes >= SMALLEST_RAW_CHUNK_BYTES || self.filters.iter().any(|filter| filter.id == DEFLATE);
        Ok(is_worth_it
            && !chunk.contains(&0)
            && self.filters.iter().all(Filter::runs_here)
            && !sys::has_unfiltered_edges(self.dataset)?)
    }

    /// The piece's whole chunk, and where the piece is in it. `None` leaves it to the library, which knows the fill value.
    fn raw_chunk(&self, piece: &Piece, chunk: &[usize]) -> Parsed<Option<(Vec<u8>, Layout)>> {
        let start = &piece.origin[..chunk.len() - self.number.inner.len()];
        let Some((stored, skipped)) = sys::read_chunk(self.dataset, start, self.file_bytes)? else { return Ok(None) };
        let layout = Layout::packed(chunk, RowMajor)?;
        let bytes =
            filters::undo(&self.filters, stored, skipped, layout.len().saturating_mul(self.number.stored.size()))?;
        Ok(Some((bytes, piece.within_cell().within(layout)?)))
    }

    fn through_library(&self, piece: &Piece) -> Parsed<(Vec<u8>, Layout)> {
        // It gives whole elements, so the axes of an array type are picked from afterwards.
        let (outer, inner) = piece.picked.0.split_at(piece.picked.0.len() - self.number.inner.len());
        let outer = Selection(outer.to_vec());
        let layout = Layout::packed(&[&outer.shape()[..], &self.number.inner].concat(), RowMajor)?;
        let mut bytes = vec![0; layout.len() * self.number.stored.size()];
        sys::read_selection(self.dataset, &outer, &self.number.transfer, &mut bytes)?;
        Ok((bytes, Selection([&Selection::whole(&outer.shape()).0, inner].concat()).within(layout)?))
    }
}
