//! PNG, of 8 or 16 bits.

use std::fs;
use std::io::{BufWriter, Cursor, Write};
use std::path::Path;

use png::{BitDepth, ColorType, Transformations};

use super::still::StillPicture;
use crate::io::atomic::Draft;
use crate::io::bytes::{BEST_COMPRESSION, Encoding, Section, StoredType};
use crate::io::common::{Fault, FileResult, refuse};
use crate::io::interface::{
    Description, Destination, DraftedArray, Evidence, InputFile, Listing, NewArray, Recogniser, Slabs, Writing,
};
use crate::{DType, Order};

/// This format's entry in the table of formats.
pub(crate) const DESCRIPTION: Description = Description {
    name: "PNG",
    recognisers: &[Recogniser {
        evidence: Evidence::Signature,
        matches: |file| Ok(file.head.starts_with(SIGNATURE)),
        list,
    }],
    extensions: &["png"],
    writing: Writing::OneArray(begin),
    ..Description::BASIC
};

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

impl From<png::DecodingError> for Fault {
    fn from(error: png::DecodingError) -> Self {
        match error {
            png::DecodingError::IoError(cause) => cause.into(),
            other => Self::Content(format!("the PNG is damaged: {other}")),
        }
    }
}

impl From<png::EncodingError> for Fault {
    fn from(error: png::EncodingError) -> Self {
        std::io::Error::from(error).into()
    }
}

/// A decoder that has read the headers.
fn reader(whole: &Section) -> FileResult<png::Reader<Cursor<Vec<u8>>>> {
    let mut decoder = png::Decoder::new(Cursor::new(whole.head(u64::MAX)?));
    // Palettes become colours, and depths under 8 bits become 8.
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    Ok(decoder.read_info()?)
}

fn list(file: InputFile) -> FileResult<Listing> {
    let whole = file.whole;
    let reader = reader(&whole)?;
    let info = reader.info();
    let rows = info.height as usize;
    let columns = info.width as usize;
    if (rows as u128 * info.raw_row_length() as u128) > u128::from(whole.len()) * u128::from(BEST_COMPRESSION) {
        refuse!("the PNG is damaged: {} bytes cannot hold {rows} rows of {columns} pixels", whole.len());
    }

    let (color, depth) = reader.output_color_type();
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    Ok(StillPicture { whole, rows, columns, channels: color.samples(), dtype, decode }.list("png"))
}

fn decode(whole: &Section, pixels: &mut [u8]) -> FileResult<()> {
    let mut reader = reader(whole)?;
    if reader.next_frame(pixels)?.bit_depth == BitDepth::Sixteen {
        let big_endian = Encoding::new(DType::U16, true);
        big_endian.make_native(pixels);
    }
    Ok(())
}

fn begin(path: &Path, array: &NewArray) -> FileResult<DraftedArray> {
    let dtype = array.dtype;
    let shape = &array.shape;
    let Some(color) = color_type(dtype, shape) else {
        refuse!(
            "a PNG takes u8 or u16 pixels of shape [rows, columns] or [rows, columns, 1 to 4], such as `Picture::render` \
             gives, not {dtype} of shape {shape:?}"
        );
    };
    let size = crate::layout::convert_indices::<i32, usize>(&shape[..2])?;
    let pixels = Pixels { rows: size[0] as u32, columns: size[1] as u32, color, dtype };

    let draft = Draft::new(path)?;
    let file = draft.file.clone();
    let destination = Destination::sequential(Order::RowMajor, move |slabs| pixels.encode(slabs, &file));
    Ok(DraftedArray { drafts: vec![draft], destination })
}

/// What the channels of an array mean, if a PNG can hold it.
fn color_type(dtype: DType, shape: &[usize]) -> Option<ColorType> {
    if !matches!(dtype, DType::U8 | DType::U16) || shape.contains(&0) {
        return None;
    }
    match shape {
        [_, _] | [_, _, 1] => Some(ColorType::Grayscale),
        [_, _, 2] => Some(ColorType::GrayscaleAlpha),
        [_, _, 3] => Some(ColorType::Rgb),
        [_, _, 4] => Some(ColorType::Rgba),
        _ => None,
    }
}

/// The size and the type of a picture that is being written.
struct Pixels {
    rows: u32,
    columns: u32,
    color: ColorType,
    dtype: DType,
}

impl Pixels {
    /// Writes the whole PNG to `file`.
    fn encode(&self, slabs: &Slabs, file: &fs::File) -> FileResult<()> {
        let mut out = BufWriter::new(file);
        let mut encoder = png::Encoder::new(&mut out, self.columns, self.rows);
        encoder.set_color(self.color);
        encoder.set_depth(if self.dtype == DType::U16 { BitDepth::Sixteen } else { BitDepth::Eight });

        let mut picture = encoder.write_header()?;
        let mut rows = picture.stream_writer_with_size(1 << 16)?;
        let big_endian = StoredType::new(self.dtype, true);
        slabs.visit_bytes(Order::RowMajor, big_endian, &mut |bytes| Ok(rows.write_all(bytes)?))?;
        rows.finish()?;
        picture.finish()?;
        Ok(out.flush()?)
    }
}
