//! PNG, of 8 or 16 bits.

use std::io::{BufWriter, Cursor, Write};
use std::path::Path;

use png::{BitDepth, ColorType, Transformations};

use crate::io::decode::{Encoding, Stored};
use crate::io::drafts::Draft;
use crate::io::fault::{Fault, Parsed, refuse};
use crate::io::reader::Listing;
use crate::io::section::Section;
use crate::io::sink::{Destination, Head};
use crate::io::slabs::Slabs;
use crate::io::source::BEST_COMPRESSION;
use crate::{DType, Order};

pub const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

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

fn reader(whole: &Section) -> Parsed<png::Reader<Cursor<Vec<u8>>>> {
    let mut decoder = png::Decoder::new(Cursor::new(whole.head(u64::MAX)?));
    // Palettes become colours, and depths under 8 bits become 8.
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    Ok(decoder.read_info()?)
}

pub fn list(whole: Section) -> Parsed<Listing> {
    let reader = reader(&whole)?;
    let (info, (color, depth)) = (reader.info(), reader.output_color_type());
    let (rows, columns) = (info.height as usize, info.width as usize);
    if (rows as u128 * info.raw_row_length() as u128) > u128::from(whole.len()) * u128::from(BEST_COMPRESSION) {
        refuse!("the PNG is damaged: {} bytes cannot hold {rows} rows of {columns} pixels", whole.len());
    }
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    Ok(super::listing(whole, [rows, columns, color.samples()], dtype, "png", decode))
}

fn decode(whole: &Section, pixels: &mut [u8]) -> Parsed<()> {
    let mut reader = reader(whole)?;
    if reader.next_frame(pixels)?.bit_depth == BitDepth::Sixteen {
        Encoding::new(DType::U16, true).make_native(pixels);
    }
    Ok(())
}

pub fn begin(path: &Path, head: &Head) -> Parsed<(Order, Destination, Vec<Draft>)> {
    let (dtype, shape) = (head.dtype, &head.shape[..]);
    let color = match shape {
        _ if !matches!(dtype, DType::U8 | DType::U16) || shape.contains(&0) => None,
        [_, _] | [_, _, 1] => Some(ColorType::Grayscale),
        [_, _, 2] => Some(ColorType::GrayscaleAlpha),
        [_, _, 3] => Some(ColorType::Rgb),
        [_, _, 4] => Some(ColorType::Rgba),
        _ => None,
    };
    let Some(color) = color else {
        refuse!(
            "a PNG takes u8 or u16 pixels of shape [rows, columns] or [rows, columns, 1 to 4], such as `Picture::render` \
             gives, not {dtype} of shape {shape:?}"
        );
    };
    let size = crate::layout::convert_indices::<i32, usize>(&shape[..2])?;
    let draft = Draft::new(path)?;
    let file = draft.file.clone();
    let pour = move |slabs: &Slabs| {
        let mut out = BufWriter::new(&*file);
        let mut encoder = png::Encoder::new(&mut out, size[1] as u32, size[0] as u32);
        encoder.set_color(color);
        encoder.set_depth(if dtype == DType::U16 { BitDepth::Sixteen } else { BitDepth::Eight });
        let mut picture = encoder.write_header()?;
        let mut rows = picture.stream_writer_with_size(1 << 16)?;
        slabs.visit_bytes(Order::RowMajor, Stored::new(dtype, true), &mut |bytes| Ok(rows.write_all(bytes)?))?;
        rows.finish()?;
        picture.finish()?;
        Ok(out.flush()?)
    };
    Ok((Order::RowMajor, Destination::Sequence(Box::new(pour)), vec![draft]))
}
