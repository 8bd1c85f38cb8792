//! Writing MAT files of versions 5 and 7.

use std::fs;
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use super::elements::{COMPRESSED, Elements, IS_COMPLEX, MATRIX, TAG_BYTES, is_big_endian, visit_top_level};
use super::text;
use super::variables::{CHAR, heading};
use crate::io::atomic::{Draft, Drafts};
use crate::io::bytes::{Compression, Deflater, Section, StoredType, one_part, write_at};
use crate::io::common::{FileResult, Limits, MatVersion, refuse};
use crate::io::formats::matlab::{self, HEADER_BYTES, check_name, class_of, matrix_shape};
use crate::io::interface::{Destination, NewArray, Sink, Slabs};
use crate::{DType, Order};

/// The most bytes of numbers in a variable: what MATLAB reads, less room for the variable's name and shape.
const MOST_BYTES: u128 = (1 << 31) - (8 << 10);
/// Where the header says which variable is MATLAB's store for objects.
const OBJECT_STORE_FIELD: usize = HEADER_BYTES - 12;

/// A file of version 5 or 7 that is being written.
pub(super) struct MatSink {
    draft: Draft,
    /// The file whose other variables follow the new ones.
    earlier: Option<Section>,
    is_deflated: bool,
    /// The variables that have been written.
    names: Vec<String>,
}

/// Whether `array` has too many bytes, or too long an axis, for versions 5 and 7.
fn is_too_large(array: &NewArray) -> bool {
    let bytes = array.shape.iter().map(|&len| len as u128).product::<u128>() * array.dtype.size() as u128;
    bytes > MOST_BYTES || array.shape.iter().any(|&len| len > i32::MAX as usize)
}

pub(super) fn needs_version_7_3(array: &NewArray) -> bool {
    is_too_large(array) || array.options.chunk.is_some()
}

impl MatSink {
    /// Drafts a file that will keep the other variables of `earlier`. Without a `version`, it is compressed unless that
    /// file is not.
    pub fn new(path: &Path, earlier: Option<Section>, version: Option<MatVersion>) -> FileResult<Self> {
        let mut is_deflated = true;
        if let Some(earlier) = &earlier {
            if is_big_endian(earlier)? {
                refuse!("it is a big-endian MAT file, to which nothing is added; write a new file");
            }
            let first_type = earlier.after(HEADER_BYTES as u64).head(4)?;
            is_deflated = first_type != MATRIX.to_le_bytes();
        }
        if let Some(version) = version {
            is_deflated = version == MatVersion::V7;
        }

        let draft = Draft::with_content(path, &matlab::header(MatVersion::V5))?;
        Ok(Self { draft, earlier, is_deflated, names: Vec::new() })
    }

    /// Copies the variables of `earlier` that have not been replaced to the end of the draft.
    fn copy_others(&self, earlier: &Section) -> FileResult<()> {
        let mut file = &*self.draft.file;
        let header = earlier.head(HEADER_BYTES as u64)?;
        let object_store =
            u64::from_le_bytes(*header[OBJECT_STORE_FIELD..].first_chunk().expect("the header is complete"));
        visit_top_level(earlier, &Limits::default(), &mut |variable| {
            let name = heading(&mut Elements { stream: &mut variable.source.stream(), big_endian: false })?.name;
            if self.names.contains(&name) {
                return Ok(());
            }
            let position = file.seek(SeekFrom::End(0))?;
            let bytes = io::copy(&mut BufReader::with_capacity(1 << 20, variable.bytes), &mut file)?;
            if variable.source.compression == Compression::None {
                file.write_all(padding(bytes))?;
            }
            if variable.position == object_store {
                write_at(file, &position.to_le_bytes(), OBJECT_STORE_FIELD as u64)?;
            }
            Ok(())
        })
    }
}

impl Sink for MatSink {
    fn begin(&mut self, array: &NewArray) -> FileResult<Destination> {
        check_name(&array.name)?;
        if is_too_large(array) {
            refuse!(
                "MAT 5 and 7 hold under 2 GiB a variable, so {} of shape {:?} needs version 7.3",
                array.dtype,
                array.shape
            );
        }
        if array.options.chunk.is_some() || array.options.deflate.is_some() && !self.is_deflated {
            refuse!("only version 7.3 has chunks, and version 5 has no compression");
        }
        self.names.push(array.name.clone());

        let file = self.draft.file.clone();
        let array = array.clone();
        let is_deflated = self.is_deflated;
        Ok(Destination::sequential(Order::ColumnMajor, move |slabs| {
            append(&file, is_deflated, array.options.deflate, &|out| write_matrix(out, &array, slabs))
        }))
    }

    fn write_text(&mut self, name: &str, strings: &[String]) -> FileResult<()> {
        check_name(name)?;
        let text = text::encode(strings);
        if text.data.len() as u128 > MOST_BYTES {
            refuse!("MAT 5 and 7 hold under 2 GiB a variable, so text of shape {:?} needs version 7.3", text.shape);
        }
        self.names.push(name.to_owned());

        let content = [heading_of(CHAR, &text.shape, name), element(text.data_type, &text.data)].concat();
        append(&self.draft.file, self.is_deflated, None, &|out| Ok(out.write_all(&element(MATRIX, &content))?))
    }

    fn finish(self: Box<Self>) -> FileResult<Drafts> {
        if let Some(earlier) = &self.earlier {
            self.copy_others(earlier)?;
        }
        Ok(Drafts::of([self.draft]))
    }
}

/// Has `write_variable` write a matrix element at the end of `file`, plainly as version 5 does, or deflated as version 7 does.
fn append(
    mut file: &fs::File,
    is_deflated: bool,
    level: Option<u8>,
    write_variable: &dyn Fn(&mut dyn Write) -> FileResult<()>,
) -> FileResult<()> {
    let start = file.seek(SeekFrom::End(0))?;
    if !is_deflated {
        return write_variable(&mut file);
    }

    file.write_all(&tag(COMPRESSED, 0))?;
    let mut deflater = Deflater::zlib(file, level)?;
    write_variable(&mut deflater)?;
    deflater.finish()?;

    // The length in the tag is known only now.
    let bytes = file.stream_position()? - start - TAG_BYTES;
    Ok(write_at(file, &tag(COMPRESSED, bytes), start)?)
}

/// The tag of an element that has `bytes` of `data_type`.
fn tag(data_type: u32, bytes: u64) -> Vec<u8> {
    [data_type, bytes as u32].map(u32::to_le_bytes).concat()
}

/// The zeros that bring `bytes` of data to a multiple of eight.
fn padding(bytes: u64) -> &'static [u8] {
    &[0; 8][..(bytes.next_multiple_of(8) - bytes) as usize]
}

/// A whole element: its tag, its `data` of `data_type`, and its padding.
fn element(data_type: u32, data: &[u8]) -> Vec<u8> {
    [&tag(data_type, data.len() as u64), data, padding(data.len() as u64)].concat()
}

/// The elements that start a variable: its `flags`, its `shape` and its `name`.
fn heading_of(flags: u32, shape: &[usize], name: &str) -> Vec<u8> {
    let numbers = |dtype: DType, data: &[u8]| element(class_of(dtype).data_type, data);
    let flags = [flags, 0].map(u32::to_le_bytes).concat();
    let lengths: Vec<u8> = matrix_shape(shape).into_iter().flat_map(|len| (len as u32).to_le_bytes()).collect();
    [numbers(DType::U32, &flags), numbers(DType::I32, &lengths), numbers(DType::I8, name.as_bytes())].concat()
}

/// Writes a matrix element: the heading, then the real part, and then any imaginary part.
fn write_matrix(out: &mut dyn Write, array: &NewArray, slabs: &Slabs) -> FileResult<()> {
    let dtype = array.dtype;
    let class = class_of(dtype);
    let flags = if dtype.is_complex() { class.number | IS_COMPLEX } else { class.number };
    let heading = heading_of(flags, &array.shape, &array.name);

    let part_bytes = (array.shape.iter().product::<usize>() * class.dtype.size()) as u64;
    let bytes = heading.len() as u64 + dtype.scalars() as u64 * (TAG_BYTES + part_bytes.next_multiple_of(8));
    out.write_all(&[tag(MATRIX, bytes), heading].concat())?;

    for part in 0..dtype.scalars() {
        out.write_all(&tag(class.data_type, part_bytes))?;
        slabs.visit_bytes(Order::ColumnMajor, StoredType::little_endian(dtype), &mut |elements| {
            if dtype.is_complex() {
                out.write_all(&one_part(elements, dtype, part))?;
            } else {
                out.write_all(elements)?;
            }
            Ok(())
        })?;
        out.write_all(padding(part_bytes))?;
    }
    Ok(())
}
