//! Writing HDF5 and MAT 7.3 files.

use std::path::Path;

use hdf5::plist::CharEncoding;
use hdf5::types::VarLenUnicode;
use hdf5::{Dataset, Datatype, LinkType, LocationType};

use super::attributes::{self, H5PY_PARTS};
use super::open::{create_draft, open_draft, open_to_read};
use super::target::{DatasetTarget, stored_lengths};
use super::{mat_file, sys, tree, types};
use crate::Order;
use crate::io::atomic::{Draft, Drafts};
use crate::io::bytes::write_at;
use crate::io::common::{Attribute, FileResult, MatVersion, refuse};
use crate::io::formats::matlab;
use crate::io::formats::matlab_text::CharArray;
use crate::io::interface::{Destination, NewArray, Sink};
use crate::layout::Blocks;

/// The names of the members that MATLAB reads as a complex number.
const MATLAB_PARTS: [&str; 2] = ["real", "imag"];
/// The room for the MAT header before the HDF5 data.
const MAT_USER_BLOCK_BYTES: u64 = 512;
/// The size of libhdf5's default chunk cache, so that other readers inflate each chunk once.
const USUAL_CHUNK_BYTES: usize = 1 << 20;

/// An HDF5 or MAT 7.3 file that is being written.
struct Hdf5Sink {
    /// The draft, opened by libhdf5. It stands before the draft, so that it is closed first.
    file: hdf5::File,
    draft: Draft,
    is_matlab: bool,
}

/// Starts an HDF5 file, as a copy of the earlier one if it `keeps_others`.
pub(crate) fn sink(path: &Path, keeps_others: bool) -> FileResult<Box<dyn Sink>> {
    open(path, keeps_others, false)
}

/// Starts a MAT 7.3 file, as a copy of the earlier one if it `keeps_others`.
pub(crate) fn mat_sink(path: &Path, keeps_others: bool) -> FileResult<Box<dyn Sink>> {
    open(path, keeps_others, true)
}

fn open(path: &Path, keeps_others: bool, is_matlab: bool) -> FileResult<Box<dyn Sink>> {
    let draft = Draft::new(path)?;
    let file = if keeps_others && path.metadata().is_ok_and(|earlier| earlier.len() > 0) {
        // This fails if it is no HDF5 file, or if a program is writing to it.
        let _reading = open_to_read(path)?;
        std::io::copy(&mut std::fs::File::open(path)?, &mut &*draft.file)?;
        open_draft(draft.temporary_path())?
    } else {
        let file = create_draft(draft.temporary_path(), if is_matlab { MAT_USER_BLOCK_BYTES } else { 0 })?;
        if is_matlab {
            write_at(&draft.file, &matlab::header(MatVersion::V7_3), 0)?;
        }
        file
    };
    Ok(Box::new(Hdf5Sink { file, draft, is_matlab }))
}

impl Hdf5Sink {
    /// Checks the groups that `name` leads through, and removes an earlier array of that name, but no group of others.
    fn make_room(&self, name: &str) -> FileResult<()> {
        for (slash, _) in name.match_indices('/') {
            let group = &name[..slash];
            if !self.file.link_exists(group) {
                return Ok(());
            }
            if !self.is_group(group) {
                refuse!("'/{}' is not a group, so nothing can be written inside it", group.escape_debug());
            }
            if self.file.link_info(group)?.link_type == LinkType::External {
                refuse!("'/{}' is a link to another file, so write to that one", group.escape_debug());
            }
        }

        if !self.file.link_exists(name) {
            return Ok(());
        }
        // MATLAB's groups are structs, which are variables like any other.
        if self.is_group(name) && !self.is_matlab {
            refuse!("'/{}' is a group, which an array does not replace", name.escape_debug());
        }
        Ok(self.file.unlink(name)?)
    }

    fn is_group(&self, path: &str) -> bool {
        self.file.loc_type_by_name(path).is_ok_and(|kind| kind == LocationType::Group)
    }

    /// Creates a dataset, and the groups that it is in. `shape` and `chunk` are as the file has them.
    fn create(
        &self,
        name: &str,
        datatype: &Datatype,
        shape: &[usize],
        chunk: Option<&[usize]>,
        deflate: Option<u8>,
    ) -> FileResult<Dataset> {
        let mut builder = self.file.new_dataset_builder().obj_track_times(false).create_intermediate_group(true);
        builder = builder.char_encoding(if name.is_ascii() { CharEncoding::Ascii } else { CharEncoding::Utf8 });
        builder = match (chunk, deflate) {
            (Some(chunk), Some(level)) => builder.chunk(chunk).shuffle().deflate(level),
            (Some(chunk), None) => builder.chunk(chunk),
            (None, _) => builder.no_chunk(),
        };
        Ok(builder.empty_as(datatype).shape(shape).create(name)?)
    }

    /// Creates what MATLAB has for an array without elements: a marked dataset that holds the shape.
    fn create_empty_matrix(&self, name: &str, shape: &[usize]) -> FileResult<Dataset> {
        let lengths: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
        let dataset = self.file.new_dataset_builder().with_data(&lengths[..]).create(name)?;
        dataset.new_attr::<u8>().create(mat_file::EMPTY)?.write_scalar(&1u8)?;
        Ok(dataset)
    }

    /// Writes `strings` as MATLAB does: a matrix of UTF-16 units, with its shape reversed.
    fn write_chars(&self, name: &str, strings: &[String]) -> FileResult<()> {
        let CharArray { shape, codes } = CharArray::new(strings, |string| string.encode_utf16().collect());
        if codes.is_empty() {
            return set_matlab_class(&self.create_empty_matrix(name, &shape)?, "char");
        }

        let dataset = self.create(name, &Datatype::from_type::<u16>()?, &[shape[1], shape[0]], None, None)?;
        dataset.write_raw(&codes)?;
        let bytes_of_a_unit = 2;
        dataset.new_attr::<i32>().create("MATLAB_int_decode")?.write_scalar(&bytes_of_a_unit)?;
        set_matlab_class(&dataset, "char")
    }

    /// Writes `strings` as h5py does: in UTF-8, each with its own length, and as a scalar if there is one.
    fn write_strings(&self, name: &str, strings: &[String]) -> FileResult<()> {
        let texts: Vec<_> = strings.iter().map(|text| attributes::unicode(text, name)).collect::<FileResult<_>>()?;
        let shape = if texts.len() == 1 { Vec::new() } else { vec![texts.len()] };
        let dataset = self.create(name, &Datatype::from_type::<VarLenUnicode>()?, &shape, None, None)?;
        Ok(dataset.write_raw(&texts)?)
    }
}

/// The chunk shape that `array` asks for, or needs in order to be compressed.
fn chunk_for(array: &NewArray, order: Order) -> FileResult<Option<Vec<usize>>> {
    let shape = &array.shape;
    if shape.is_empty() || shape.contains(&0) {
        return Ok(None);
    }
    if let Some(chunk) = &array.options.chunk {
        let clipped = Blocks::new((shape, order), chunk, 0)?;
        return Ok(Some(clipped.extent().to_vec()));
    }
    if array.options.deflate.is_none() {
        return Ok(None);
    }

    let most = USUAL_CHUNK_BYTES / array.dtype.size();
    let mut chunk = Blocks::new((shape, order), &vec![1; shape.len()], most)?.extent().to_vec();
    // Single rows, planes or volumes, unless they are tiny, so that blocks of slices are made of whole chunks.
    if let Some(cut) = (0..shape.len()).find(|&axis| chunk[axis] > 1 && chunk[axis] < shape[axis])
        && chunk.iter().product::<usize>() / chunk[cut] >= most / 32
    {
        chunk[cut] = 1;
    }
    Ok(Some(chunk))
}

/// Marks `dataset` with the name of its MATLAB `class`.
fn set_matlab_class(dataset: &Dataset, class: &str) -> FileResult<()> {
    let text = types::fixed_string_type(class.len())?;
    let attribute = dataset.new_attr_builder().empty_as(&text).create(mat_file::CLASS)?;
    sys::write_attribute(&attribute, &text, class.as_bytes())
}

impl Sink for Hdf5Sink {
    fn begin(&mut self, array: &NewArray) -> FileResult<Destination> {
        let name = &array.name;
        if self.is_matlab {
            matlab::check_name(name)?;
        }
        self.make_room(name)?;

        let order = if self.is_matlab { Order::ColumnMajor } else { Order::RowMajor };
        let datatype = types::written_type(array.dtype, if self.is_matlab { MATLAB_PARTS } else { H5PY_PARTS })?;
        let chunk = chunk_for(array, order)?;
        let deflate = array.options.deflate;
        let dataset = if self.is_matlab && array.shape.contains(&0) {
            self.create_empty_matrix(name, &matlab::matrix_shape(&array.shape))?
        } else {
            let stored_chunk = chunk.as_ref().map(|chunk| stored_lengths(chunk, order));
            self.create(name, &datatype, &stored_lengths(&array.shape, order), stored_chunk.as_deref(), deflate)?
        };
        if self.is_matlab {
            set_matlab_class(&dataset, matlab::class_of(array.dtype).name)?;
        }

        let target = DatasetTarget { dataset, datatype, shape: array.shape.clone(), order, chunk, deflate };
        Ok(Destination::blocks(order, target))
    }

    fn write_text(&mut self, name: &str, strings: &[String]) -> FileResult<()> {
        if self.is_matlab {
            matlab::check_name(name)?;
        }
        self.make_room(name)?;
        if self.is_matlab { self.write_chars(name, strings) } else { self.write_strings(name, strings) }
    }

    fn set_attribute(&mut self, object: &str, name: &str, value: &Attribute) -> FileResult<()> {
        if self.is_matlab {
            refuse!("only HDF5 files have attributes");
        }
        let object = tree::object(&self.file, &format!("/{}", object.trim_matches('/')))?;
        if object.loc_info()?.fileno != self.file.loc_info()?.fileno {
            refuse!("that object is in another file, so write to that one");
        }
        attributes::set(&object, name, value)
    }

    fn finish(self: Box<Self>) -> FileResult<Drafts> {
        self.file.flush()?;
        self.file.close()?;
        Ok(Drafts::of([self.draft]))
    }
}
