//! GIF animations that repeat for ever.

use std::io::{BufWriter, Write};
use std::path::Path;

use gif::{Encoder, EncodingError, Frame, Repeat};

use crate::io::drafts::Draft;
use crate::io::fault::{Fault, Parsed, refuse};
use crate::io::sink::{Destination, Head};
use crate::io::slabs::Slabs;
use crate::{DType, Order};

/// Browsers show shorter frames for 100 ms instead.
const FEWEST_HUNDREDTHS: u128 = 2;
/// The crate's advice for choosing 256 colours, from 1 (best) to 30 (fastest).
const QUANTISER_SPEED: i32 = 10;

impl From<EncodingError> for Fault {
    fn from(error: EncodingError) -> Self {
        match error {
            EncodingError::Io(cause) => cause.into(),
            other => Self::Content(other.to_string()),
        }
    }
}

pub fn begin(path: &Path, head: &Head) -> Parsed<(Order, Destination, Vec<Draft>)> {
    let (dtype, shape) = (head.dtype, head.shape.clone());
    let (rows, columns, channels) = match (dtype, &shape[..]) {
        (DType::U8, &[rows, columns] | &[_, rows, columns]) if !shape.contains(&0) => (rows, columns, 1),
        (DType::U8, &[_, rows, columns, 3]) if !shape.contains(&0) => (rows, columns, 3),
        _ => refuse!(
            "a GIF takes u8 pixels of shape [frames, rows, columns] or [frames, rows, columns, 3], such as \
             `Picture::render_frames` gives, not {dtype} of shape {shape:?}"
        ),
    };
    let (Ok(height), Ok(width)) = (u16::try_from(rows), u16::try_from(columns)) else {
        refuse!("a GIF has at most 65,535 rows and columns, not {rows} and {columns}");
    };
    let hundredths = head.options.frame_time.map_or(10, |time| (time.as_millis() + 5) / 10);
    let delay = hundredths.clamp(FEWEST_HUNDREDTHS, u16::MAX.into()) as u16;
    let draft = Draft::new(path)?;
    let file = draft.file.clone();
    let pour = move |slabs: &Slabs| {
        let greys: Vec<u8> = (0..=255).flat_map(|grey| [grey; 3]).collect();
        let mut encoder = Encoder::new(BufWriter::new(&*file), width, height, &greys)?;
        encoder.set_repeat(Repeat::Infinite)?;
        let mut one_frame = shape.clone();
        one_frame[0] = if shape.len() > 2 { 1 } else { rows };
        slabs.visit(Order::RowMajor, Some(&one_frame), &mut |_, frames| {
            for pixels in frames.packed_on_host(Order::RowMajor)?.packed_bytes()?.chunks(rows * columns * channels) {
                let frame = match channels {
                    1 => Frame { width, height, buffer: pixels.into(), ..Frame::default() },
                    _ => Frame::from_rgb_speed(width, height, pixels, QUANTISER_SPEED),
                };
                encoder.write_frame(&Frame { delay, ..frame })?;
            }
            Ok(())
        })?;
        Ok(encoder.into_inner()?.flush()?)
    };
    Ok((Order::RowMajor, Destination::Sequence(Box::new(pour)), vec![draft]))
}
