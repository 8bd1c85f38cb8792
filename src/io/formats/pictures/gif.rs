//! GIF animations that repeat for ever.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use gif::{Encoder, EncodingError, Frame, Repeat};

use crate::io::atomic::Draft;
use crate::io::common::{Fault, FileResult, refuse};
use crate::io::interface::{Description, Destination, DraftedArray, NewArray, Slabs, Writing};
use crate::{DType, Order};

/// This format's entry in the table of formats.
pub(crate) const DESCRIPTION: Description =
    Description { name: "GIF", extensions: &["gif"], writing: Writing::OneArray(begin), ..Description::BASIC };

/// How long a frame is shown by default, in hundredths of a second.
const USUAL_HUNDREDTHS: u128 = 10;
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

fn begin(path: &Path, array: &NewArray) -> FileResult<DraftedArray> {
    let animation = Animation::of(array)?;
    let draft = Draft::new(path)?;
    let file = draft.file.clone();
    let destination = Destination::sequential(Order::RowMajor, move |slabs| animation.encode(slabs, &file));
    Ok(DraftedArray { drafts: vec![draft], destination })
}

/// The size and the pace of the frames that are being written.
struct Animation {
    height: u16,
    width: u16,
    is_rgb: bool,
    /// The shape of one frame as a block of the array.
    frame_shape: Vec<usize>,
    /// How long each frame is shown, in hundredths of a second.
    delay: u16,
}

impl Animation {
    /// Checks that a GIF can hold `array`.
    fn of(array: &NewArray) -> FileResult<Self> {
        let dtype = array.dtype;
        let shape = &array.shape;
        let has_pixels = dtype == DType::U8 && !shape.contains(&0);
        let [rows, columns] = match shape[..] {
            [rows, columns] | [_, rows, columns] | [_, rows, columns, 3] if has_pixels => [rows, columns],
            _ => refuse!(
                "a GIF takes u8 pixels of shape [frames, rows, columns] or [frames, rows, columns, 3], such as \
                 `Picture::render_frames` gives, not {dtype} of shape {shape:?}"
            ),
        };
        let [Ok(height), Ok(width)] = [rows, columns].map(u16::try_from) else {
            refuse!("a GIF has at most 65,535 rows and columns, not {rows} and {columns}");
        };

        let mut frame_shape = shape.clone();
        if shape.len() > 2 {
            frame_shape[0] = 1;
        }
        let hundredths = array.options.frame_time.map_or(USUAL_HUNDREDTHS, |time| (time.as_millis() + 5) / 10);
        let delay = hundredths.clamp(FEWEST_HUNDREDTHS, u16::MAX.into()) as u16;
        Ok(Self { height, width, is_rgb: shape.len() == 4, frame_shape, delay })
    }

    /// Writes the whole GIF to `file`.
    fn encode(&self, slabs: &Slabs, file: &fs::File) -> FileResult<()> {
        let greys: Vec<u8> = (0..=255).flat_map(|grey| [grey; 3]).collect();
        let mut encoder = Encoder::new(BufWriter::new(file), self.width, self.height, &greys)?;
        encoder.set_repeat(Repeat::Infinite)?;

        let frame_bytes: usize = self.frame_shape.iter().product();
        slabs.visit(Order::RowMajor, Some(&self.frame_shape), &mut |_, frames| {
            for pixels in frames.packed_on_host(Order::RowMajor)?.packed_bytes()?.chunks(frame_bytes) {
                encoder.write_frame(&self.frame(pixels))?;
            }
            Ok(())
        })?;
        Ok(encoder.into_inner()?.flush()?)
    }

    /// One frame. Grey levels index the file's palette, and colours get a palette of their own.
    fn frame<'a>(&self, pixels: &'a [u8]) -> Frame<'a> {
        let frame = if self.is_rgb {
            Frame::from_rgb_speed(self.width, self.height, pixels, QUANTISER_SPEED)
        } else {
            Frame { width: self.width, height: self.height, buffer: pixels.into(), ..Frame::default() }
        };
        Frame { delay: self.delay, ..frame }
    }
}
