//! Grey pictures of arrays: a part of each element, windowed, with further axes as a montage or as frames.
//! [`compare`] measures how close two are.
//!
//! ```
//! use larmor::{NDArray, picture::Picture};
//! let coils = NDArray::from_fn([4, 30, 20], |i| (i[0] * i[1]) as f32)?;
//! let pixels = Picture::default().render(&coils)?; // ready for `io::save("coils.png", &pixels)`
//! assert_eq!(pixels.shape(), [30, 80]);
//! # Ok::<(), larmor::Error>(())
//! ```

mod montage;
mod part;
mod similarity;
mod window;

use self::montage::Montage;
pub use self::part::Part;
pub use self::similarity::{Similarity, compare};
use self::window::Window;
use crate::array::cast;
use crate::{ArrayRef, Element, Error, NDArray, Result};

/// How to turn an array into pixels.
#[derive(Clone, Debug)]
#[must_use]
pub struct Picture {
    part: Part,
    percentile: f64,
    plane: Option<[usize; 2]>,
    frame_axis: Option<usize>,
}

impl Default for Picture {
    fn default() -> Self {
        Self { part: Part::default(), percentile: 99.5, plane: None, frame_axis: None }
    }
}

impl Picture {
    /// Shows `part` rather than the magnitude.
    pub fn part(self, part: Part) -> Self {
        Self { part, ..self }
    }

    /// The percentile of the values that is white, so that a few bright ones do not darken the rest: 99.5 by default.
    pub fn percentile(self, percentile: f64) -> Self {
        Self { percentile, ..self }
    }

    /// The axes that run down and across. By default they are the two longest, in their order.
    pub fn plane(self, down: usize, across: usize) -> Self {
        Self { plane: Some([down, across]), ..self }
    }

    /// The axis that [`render_frames`](Self::render_frames) runs through. By default it is the slowest in memory.
    pub fn frame_axis(self, axis: usize) -> Self {
        Self { frame_axis: Some(axis), ..self }
    }

    /// Renders rows × columns of grey levels, on the host. All tiles share one window, and NaN is black.
    ///
    /// # Errors
    /// If an axis is empty, the plane's axes are not two different ones of the array, the percentile is not above 0 and
    /// at most 100, or the array cannot be downloaded.
    pub fn render<T: Element>(&self, array: &ArrayRef<T>) -> Result<NDArray<u8>> {
        let pixels = self.paint(&Montage::new(array, self.plane)?, 1)?;
        let shape = pixels.shape()[1..].to_vec();
        pixels.reshape(shape)
    }

    /// Renders frames × rows × columns, for a GIF. Each frame is a montage of the axes that are left, and all share one
    /// window.
    ///
    /// # Errors
    /// If [`render`](Self::render) would fail, or if the frames' axis is in the plane or is not there.
    pub fn render_frames<T: Element>(&self, array: &ArrayRef<T>) -> Result<NDArray<u8>> {
        let mut montage = Montage::new(array, self.plane)?;
        let frames = montage.animate(self.frame_axis)?;
        self.paint(&montage, frames)
    }

    /// Turns each element of `montage` into a grey level, and lays those out in `frames`.
    fn paint<T: Element>(&self, montage: &Montage<T>, frames: usize) -> Result<NDArray<u8>> {
        if !(self.percentile > 0.0 && self.percentile <= 100.0) {
            return Err(Error::invalid(format!("the percentile {} is not above 0 and at most 100", self.percentile)));
        }
        let values: Vec<f64> = montage.tiles().host()?.iter().map(|element| self.part.of(cast(element))).collect();
        let window = Window::new(&values, self.part, self.percentile);
        montage.assemble(frames, values.into_iter().map(|value| window.grey(value)))
    }
}
