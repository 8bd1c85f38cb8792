//! Writing MAT files of versions 5 and 7.

use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use super::elements::{COMPRESSED, Elements, IS_COMPLEX, MATRIX, TAG_BYTES, is_big_endian, top_level};
use super::variables::heading;
use super::{HEADER_BYTES, check_name, class_of, matrix_shape};
use crate::DType;
use crate::Order::{self, ColumnMajor};
use crate::io::decode::Stored;
use crate::io::deflate::Deflater;
use crate::io::drafts::Draft;
use crate::io::encode::{one_part, write_at};
use crate::io::fault::{Parsed, refuse};
use crate::io::section::Section;
use crate::io::sink::{Destination, Head, Sink};
use crate::io::slabs::Slabs;
use crate::io::source::Wrapping;
use crate::io::{Drafts, Limits, MatVersion};

/// What MATLAB reads, less room for the variable's name and shape.
const MOST_BYTES: u128 = (1 << 31) - (8 << 10);
/// Where the header says which variable is MATLAB's store for objects.
const OBJECT_STORE_FIELD: usize = HEADER_BYTES - 12;

pub(super) struct MatSink {
    draft: Draft,
    /// The file whose other variables follow the new ones.
    earlier: Option<Section>,
    is_deflated: bool,
    names: Vec<String>,
}

fn is_too_large(head: &Head) -> bool {
    let bytes = head.shape.iter().map(|&len| len as u128).product::<u128>() * head.dtype.size() as u128;
    bytes > MOST_BYTES || head.shape.iter().any(|&len| len > i32::MAX as usize)
}

pub(super) fn needs_version_7_3(head: &Head) -> bool {
    is_too_large(head) || head.options.chunk.is_some()
}

impl MatSink {
    pub fn new(path: &Path, earlier: Option<Section>, version: Option<MatVersion>) -> Parsed<Self> {
        if earlier.as_ref().map(is_big_endian).transpose()? == Some(true) {
            refuse!("it is a big-endian MAT file, to which nothing is added; write a new file");
        }
        let first_type = earlier.as_ref().map(|earlier| earlier.after(HEADER_BYTES as u64).head(4)).transpose()?;
        let is_deflated =
            version.map_or(first_type != Some(MATRIX.to_le_bytes().to_vec()), |version| version == MatVersion::V7);
        let draft = Draft::with_content(path, &super::header(MatVersion::V5))?;
        Ok(Self { draft, earlier, is_deflated, names: Vec::new() })
    }

    fn copy_others(&self, earlier: &Section) -> Parsed<()> {
        let (mut file, header) = (&*self.draft.file, earlier.head(HEADER_BYTES as u64)?);
        let object_store =
            u64::from_le_bytes(*header[OBJECT_STORE_FIELD..].first_chunk().expect("the header is complete"));
        top_level(earlier, &Limits::default(), &mut |variable| {
            let name = heading(&mut Elements { stream: &mut variable.source.stream(), big_endian: false })?.name;
            if self.names.contains(&name) {
                return Ok(());
            }
            let position = file.seek(SeekFrom::End(0))?;
            let bytes = io::copy(&mut BufReader::with_capacity(1 << 20, variable.bytes), &mut file)?;
            if variable.source.wrapping == Wrapping::Plain {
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
    fn begin(&mut self, head: &Head) -> Parsed<(Order, Destination)> {
        check_name(&head.name)?;
        if is_too_large(head) {
            refuse!(
                "MAT 5 and 7 hold under 2 GiB a variable, so {} of shape {:?} needs version 7.3",
                head.dtype,
                head.shape
            );
        }
        if head.options.chunk.is_some() || head.options.deflate.is_some() && !self.is_deflated {
            refuse!("only version 7.3 has chunks, and version 5 has no compression");
        }
        self.names.push(head.name.clone());
        let (file, head, is_deflated) = (self.draft.file.clone(), head.clone(), self.is_deflated);
        let pour = move |slabs: &Slabs| {
            let mut file = &*file;
            let start = file.seek(SeekFrom::End(0))?;
            if !is_deflated {
                return write_matrix(&mut file, &head, slabs);
            }
            file.write_all(&tag(COMPRESSED, 0))?;
            let mut deflater = Deflater::zlib(file, head.options.deflate)?;
            write_matrix(&mut deflater, &head, slabs)?;
            deflater.finish()?;
            let bytes = file.stream_position()? - start - TAG_BYTES;
            Ok(write_at(file, &tag(COMPRESSED, bytes), start)?)
        };
        Ok((ColumnMajor, Destination::Sequence(Box::new(pour))))
    }

    fn finish(self: Box<Self>) -> Parsed<Drafts> {
        if let Some(earlier) = &self.earlier {
            self.copy_others(earlier)?;
        }
        Ok(Drafts::of([self.draft]))
    }
}

fn tag(data_type: u32, bytes: u64) -> Vec<u8> {
    [data_type, bytes as u32].map(u32::to_le_bytes).concat()
}

fn padding(bytes: u64) -> &'static [u8] {
    &[0; 8][..(bytes.next_multiple_of(8) - bytes) as usize]
}

fn element(dtype: DType, data: &[u8]) -> Vec<u8> {
    [&tag(class_of(dtype).3, data.len() as u64), data, padding(data.len() as u64)].concat()
}

fn write_matrix(out: &mut dyn Write, head: &Head, slabs: &Slabs) -> Parsed<()> {
    let (dtype, (scalar, _, class, data_type)) = (head.dtype, class_of(head.dtype));
    let flags = [class | if dtype.is_complex() { IS_COMPLEX } else { 0 }, 0].map(u32::to_le_bytes).concat();
    let lengths: Vec<u8> = matrix_shape(&head.shape).into_iter().flat_map(|len| (len as u32).to_le_bytes()).collect();
    let heading =
        [element(DType::U32, &flags), element(DType::I32, &lengths), element(DType::I8, head.name.as_bytes())].concat();
    let part_bytes = (head.shape.iter().product::<usize>() * scalar.size()) as u64;
    let bytes = heading.len() as u64 + dtype.scalars() as u64 * (TAG_BYTES + part_bytes.next_multiple_of(8));
    out.write_all(&[tag(MATRIX, bytes), heading].concat())?;
    for part in 0..dtype.scalars() {
        out.write_all(&tag(data_type, part_bytes))?;
        slabs.visit_bytes(ColumnMajor, Stored::new(dtype, false), &mut |elements| match dtype.is_complex() {
            true => Ok(out.write_all(&one_part(elements, dtype, part))?),
            false => Ok(out.write_all(elements)?),
        })?;
        out.write_all(padding(part_bytes))?;
    }
    Ok(())
}
