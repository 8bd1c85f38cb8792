//! JPEG, as grey or RGB.

use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::DType;
use crate::io::fault::{Fault, Parsed, refuse};
use crate::io::reader::Listing;
use crate::io::section::Section;

/// A block of 8 × 8 pixels takes at least one bit.
const MOST_PIXELS_PER_BYTE: u64 = 512;

impl From<DecodeErrors> for Fault {
    fn from(error: DecodeErrors) -> Self {
        Self::Content(format!("the JPEG is truncated, damaged or of a rare kind: {}", error.to_string().trim()))
    }
}

type Decoder<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

/// With its headers read, and the shape that it will give.
fn decoder(bytes: &[u8]) -> Parsed<(Decoder<'_>, [usize; 3])> {
    // Otherwise it fills in what a truncated file lacks.
    let options =
        DecoderOptions::default().set_strict_mode(true).set_max_width(u16::MAX.into()).set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers()?;
    let Some(info) = decoder.info() else { refuse!("the JPEG has no picture") };
    let (color, channels) = if info.components == 1 { (ColorSpace::Luma, 1) } else { (ColorSpace::RGB, 3) };
    decoder.set_options(options.jpeg_set_out_colorspace(color));
    Ok((decoder, [info.height.into(), info.width.into(), channels]))
}

pub fn list(whole: Section) -> Parsed<Listing> {
    let (_, shape @ [rows, columns, _]) = decoder(&whole.head(u64::MAX)?)?;
    if (rows * columns) as u64 > whole.len() * MOST_PIXELS_PER_BYTE {
        refuse!("the JPEG is damaged: {} bytes cannot hold {rows} rows of {columns} pixels", whole.len());
    }
    Ok(super::listing(whole, shape, DType::U8, "jpeg", |whole, pixels| {
        Ok(decoder(&whole.head(u64::MAX)?)?.0.decode_into(pixels)?)
    }))
}
