//! JPEG, as grey or RGB.

use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::still::StillPicture;
use crate::DType;
use crate::io::bytes::Section;
use crate::io::common::{Fault, FileResult, refuse};
use crate::io::interface::{Description, Evidence, InputFile, Listing, Recogniser};

/// This format's entry in the table of formats.
pub(crate) const DESCRIPTION: Description = Description {
    name: "JPEG",
    recognisers: &[Recogniser { evidence: Evidence::ShortMark, matches: |file| Ok(file.head.starts_with(MARK)), list }],
    ..Description::BASIC
};

const MARK: &[u8] = &[0xff, 0xd8, 0xff];
/// A block of 8 × 8 pixels takes at least one bit.
const MOST_PIXELS_PER_BYTE: u64 = 512;

impl From<DecodeErrors> for Fault {
    fn from(error: DecodeErrors) -> Self {
        Self::Content(format!("the JPEG is truncated, damaged or of a rare kind: {}", error.to_string().trim()))
    }
}

type Decoder<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

/// A decoder that has read the headers, and the rows, columns and channels that it will give.
fn decoder(bytes: &[u8]) -> FileResult<(Decoder<'_>, [usize; 3])> {
    // Otherwise it fills in what a truncated file lacks.
    let options =
        DecoderOptions::default().set_strict_mode(true).set_max_width(u16::MAX.into()).set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers()?;
    let Some(info) = decoder.info() else { refuse!("the JPEG has no picture") };
    let color = if info.components == 1 { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(options.jpeg_set_out_colorspace(color));
    Ok((decoder, [info.height.into(), info.width.into(), color.num_components()]))
}

fn list(file: InputFile) -> FileResult<Listing> {
    let whole = file.whole;
    let (_, [rows, columns, channels]) = decoder(&whole.head(u64::MAX)?)?;
    if (rows * columns) as u64 > whole.len() * MOST_PIXELS_PER_BYTE {
        refuse!("the JPEG is damaged: {} bytes cannot hold {rows} rows of {columns} pixels", whole.len());
    }
    Ok(StillPicture { whole, rows, columns, channels, dtype: DType::U8, decode }.list("jpeg"))
}

fn decode(whole: &Section, pixels: &mut [u8]) -> FileResult<()> {
    let bytes = whole.head(u64::MAX)?;
    let (mut decoder, _) = decoder(&bytes)?;
    Ok(decoder.decode_into(pixels)?)
}
