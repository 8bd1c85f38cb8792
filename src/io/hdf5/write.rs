//! Writing HDF5 and MAT 7.3 files.

use std::path::Path;

use hdf5::{Dataset, Datatype, LinkType, LocationType};
use rayon::prelude::*;

use super::attributes::{self, H5PY_PARTS};
use super::open::{create_draft, open_draft, open_to_read};
use super::{filters, matlab, sys, tree, types};
use crate::Order::{self, ColumnMajor, RowMajor};
use crate::array::{Canvas, HostBlock, RawRef};
use crate::io::block_writer::is_made_of_chunks;
use crate::io::decode::Stored;
use crate::io::drafts::Draft;
use crate::io::encode::{with_encoded, write_at};
use crate::io::fault::{Parsed, refuse};
use crate::io::selection::Selection;
use crate::io::sink::{Destination, Head, Sink, Target};
use crate::io::{Attribute, Drafts, MatVersion, mat};
use crate::layout::{Block, Blocks, Layout};

const MATLAB_PARTS: [&str; 2] = ["real", "imag"];
const MAT_USER_BLOCK_BYTES: u64 = 512;
/// The size of libhdf5's default chunk cache, so that other readers inflate each chunk once.
const USUAL_CHUNK_BYTES: usize = 1 << 20;

struct Hdf5Sink {
    /// Before the draft, so that it is closed first.
    file: hdf5::File,
    draft: Draft,
    is_matlab: bool,
}

pub fn sink(path: &Path, keeps_others: bool) -> Parsed<Box<dyn Sink>> {
    open(path, keeps_others, false)
}

pub fn mat_sink(path: &Path, keeps_others: bool) -> Parsed<Box<dyn Sink>> {
    open(path, keeps_others, true)
}

fn open(path: &Path, keeps_others: bool, is_matlab: bool) -> Parsed<Box<dyn Sink>> {
    let draft = Draft::new(path)?;
    let file = if keeps_others && path.metadata().is_ok_and(|earlier| earlier.len() > 0) {
        // This fails if it is no HDF5 file, or if a program is writing to it.
        let _reading = open_to_read(path)?;
        std::io::copy(&mut std::fs::File::open(path)?, &mut &*draft.file)?;
        open_draft(draft.temporary_path())?
    } else {
        let file = create_draft(draft.temporary_path(), if is_matlab { MAT_USER_BLOCK_BYTES } else { 0 })?;
        if is_matlab {
            write_at(&draft.file, &mat::header(MatVersion::V7_3), 0)?;
        }
        file
    };
    Ok(Box::new(Hdf5Sink { file, draft, is_matlab }))
}

impl Hdf5Sink {
    /// Removes an earlier array of this name, but no group of others.
    fn make_room(&self, name: &str) -> Parsed<()> {
        let ends = name.match_indices('/').map(|(slash, _)| slash).chain([name.len()]);
        for path in ends.map(|end| &name[..end]).take_while(|path| self.file.link_exists(path)) {
            let is_group = self.file.loc_type_by_name(path).is_ok_and(|kind| kind == LocationType::Group);
            let shown = path.escape_debug();
            match path == name {
                true if is_group && !self.is_matlab => {
                    refuse!("'/{shown}' is a group, which an array does not replace")
                }
                true => self.file.unlink(path)?,
                false if !is_group => refuse!("'/{shown}' is not a group, so nothing can be written inside it"),
                false if self.file.link_info(path)?.link_type == LinkType::External => {
                    refuse!("'/{shown}' is a link to another file, so write to that one")
                }
                false => {}
            }
        }
        Ok(())
    }

    fn create(
        &self,
        name: &str,
        datatype: &Datatype,
        shape: &[usize],
        chunk: Option<&[usize]>,
        deflate: Option<u8>,
    ) -> Parsed<Dataset> {
        let mut builder = self.file.new_dataset_builder().obj_track_times(false).create_intermediate_group(true);
        builder = builder.char_encoding(if name.is_ascii() {
            hdf5::plist::CharEncoding::Ascii
        } else {
            hdf5::plist::CharEncoding::Utf8
        });
        builder = match (chunk, deflate) {
            (Some(chunk), Some(level)) => builder.chunk(chunk).shuffle().deflate(level),
            (Some(chunk), None) => builder.chunk(chunk),
            (None, _) => builder.no_chunk(),
        };
        Ok(builder.empty_as(datatype).shape(shape).create(name)?)
    }

    fn create_empty_matrix(&self, name: &str, shape: &[usize]) -> Parsed<Dataset> {
        let lengths: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
        let dataset = self.file.new_dataset_builder().with_data(&lengths[..]).create(name)?;
        dataset.new_attr::<u8>().create(matlab::EMPTY)?.write_scalar(&1u8)?;
        Ok(dataset)
    }
}

/// The chunk shape that `head` asks for, or needs in order to be compressed.
fn chunk_for(head: &Head, order: Order) -> Parsed<Option<Vec<usize>>> {
    let (shape, options) = (&head.shape, &head.options);
    if shape.is_empty() || shape.contains(&0) || options.chunk.is_none() && options.deflate.is_none() {
        return Ok(None);
    }
    let blocks = match &options.chunk {
        Some(chunk) => Blocks::new((shape, order), chunk, 0)?,
        None => {
            // Whole rows, planes or volumes, so that blocks of slices are made of whole chunks.
            let most = USUAL_CHUNK_BYTES / head.dtype.size();
            let mut chunk = Blocks::new((shape, order), &vec![1; shape.len()], most)?.extent().to_vec();
            let cut = (0..shape.len()).find(|&axis| chunk[axis] > 1 && chunk[axis] < shape[axis]);
            if let Some(axis) = cut.filter(|&axis| chunk.iter().product::<usize>() / chunk[axis] >= most / 32) {
                chunk[axis] = 1;
            }
            return Ok(Some(chunk));
        }
    };
    Ok(Some(blocks.extent().to_vec()))
}

impl Sink for Hdf5Sink {
    fn begin(&mut self, head: &Head) -> Parsed<(Order, Destination)> {
        let (name, order) = (&head.name, if self.is_matlab { ColumnMajor } else { RowMajor });
        if self.is_matlab {
            mat::check_name(name)?;
        }
        self.make_room(name)?;
        let datatype = types::written_type(head.dtype, if self.is_matlab { MATLAB_PARTS } else { H5PY_PARTS })?;
        let chunk = chunk_for(head, order)?;
        let stored_shape = stored(&head.shape, order, 1);
        let stored_chunk = chunk.as_ref().map(|chunk| stored(chunk, order, 1));
        let dataset = match self.is_matlab && head.shape.contains(&0) {
            true => self.create_empty_matrix(name, &mat::matrix_shape(&head.shape))?,
            false => self.create(name, &datatype, &stored_shape, stored_chunk.as_deref(), head.options.deflate)?,
        };
        if self.is_matlab {
            let class = mat::class_of(head.dtype).1;
            let text = types::fixed_string_type(class.len())?;
            sys::write_attribute(
                &dataset.new_attr_builder().empty_as(&text).create(matlab::CLASS)?,
                &text,
                class.as_bytes(),
            )?;
        }
        let target =
            DatasetTarget { dataset, datatype, shape: head.shape.clone(), order, chunk, deflate: head.options.deflate };
        Ok((order, Destination::Blocks(Box::new(target))))
    }

    fn set_attribute(&mut self, object: &str, name: &str, value: &Attribute) -> Parsed<()> {
        if self.is_matlab {
            refuse!("only HDF5 files have attributes");
        }
        let object = tree::object(&self.file, &format!("/{}", object.trim_matches('/')))?;
        if object.loc_info()?.fileno != self.file.loc_info()?.fileno {
            refuse!("that object is in another file, so write to that one");
        }
        attributes::set(&object, name, value)
    }

    fn finish(self: Box<Self>) -> Parsed<Drafts> {
        self.file.flush()?;
        self.file.close()?;
        Ok(Drafts::of([self.draft]))
    }
}

/// Lengths or indices as the dataset has them. MATLAB's are reversed, after a `filler` for each of its two axes that is absent.
fn stored(numbers: &[usize], order: Order, filler: usize) -> Vec<usize> {
    match order {
        RowMajor => numbers.to_vec(),
        ColumnMajor => [numbers, &[filler; 2][numbers.len().min(2)..]].concat().into_iter().rev().collect(),
    }
}

struct DatasetTarget {
    dataset: Dataset,
    datatype: Datatype,
    shape: Vec<usize>,
    order: Order,
    chunk: Option<Vec<usize>>,
    deflate: Option<u8>,
}

impl DatasetTarget {
    /// A chunk's stored bytes. One at an edge is filled up with zeros.
    fn encode_chunk(&self, chunk: &[usize], elements: &RawRef) -> Parsed<Vec<u8>> {
        let (dtype, layout) = (elements.dtype(), Layout::packed(chunk, self.order)?);
        let mut whole = HostBlock::zeroed(dtype, layout.len())?;
        let place = layout.block(&Block { start: vec![0; chunk.len()], shape: elements.shape().to_vec() })?;
        // SAFETY: only this thread has the canvas.
        unsafe { Canvas::new(&mut whole).paste(&place, elements.host_bytes()?, elements.layout()) };
        Stored::new(dtype, false).encoding.make_native(whole.bytes_mut());
        self.deflate.map_or_else(
            || Ok(whole.bytes().to_vec()),
            |level| filters::shuffle_and_deflate(whole.bytes(), dtype.size(), level),
        )
    }
}

impl Target for DatasetTarget {
    fn put(&self, block: &Block, elements: &RawRef) -> Parsed<()> {
        let Some(chunk) = self.chunk().filter(|chunk| is_made_of_chunks(block, chunk, &self.shape)) else {
            let place =
                Block { start: stored(&block.start, self.order, 0), shape: stored(&block.shape, self.order, 1) };
            return with_encoded(elements, self.order, Stored::new(elements.dtype(), false), |bytes| {
                sys::write_selection(&self.dataset, &Selection::of_block(&place), &self.datatype, bytes)
            });
        };
        // Downloaded before the threads ask for it.
        elements.host_bytes()?;
        let parts: Vec<Block> = Blocks::new((&block.shape, self.order), chunk, 0)?.collect();
        let encoded: Vec<Vec<u8>> =
            parts.par_iter().map(|part| self.encode_chunk(chunk, &elements.block(part)?)).collect::<Parsed<_>>()?;
        parts.iter().zip(encoded).try_for_each(|(part, bytes)| {
            let start: Vec<usize> = part.start.iter().zip(&block.start).map(|(inner, outer)| inner + outer).collect();
            sys::write_chunk(&self.dataset, &stored(&start, self.order, 0), &bytes)
        })
    }

    fn chunk(&self) -> Option<&[usize]> {
        self.chunk.as_deref()
    }

    fn finish(self: Box<Self>) -> Parsed<()> {
        // Closing would hide a failure to write what is cached.
        Ok(self.dataset.flush()?)
    }
}
