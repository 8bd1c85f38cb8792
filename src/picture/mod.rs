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
mod similarity;
mod window;

use std::str::FromStr;

use self::montage::Montage;
pub use self::similarity::{Similarity, compare};
use self::window::Window;
use crate::array::cast;
use crate::{ArrayRef, Complex64, Element, Error, NDArray, Result};

/// What is shown of each element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Part {
    /// The magnitude, from 0 as black.
    #[default]
    Magnitude,
    /// The phase, from -π as black to π as white.
    Phase,
    /// The real part. If any is negative, 0 is middle grey.
    Real,
    /// The imaginary part, likewise.
    Imag,
    /// The logarithm of the magnitude, up to the greatest, which suits k-space.
    Log,
}

impl FromStr for Part {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "magnitude" | "abs" => Ok(Self::Magnitude),
            "phase" => Ok(Self::Phase),
            "real" => Ok(Self::Real),
            "imag" => Ok(Self::Imag),
            "log" => Ok(Self::Log),
            _ => Err(Error::invalid(format!(
                "'{}' is not one of magnitude, phase, real, imag and log",
                name.escape_debug()
            ))),
        }
    }
}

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

    /// Rows × columns of grey levels, computed on the host. All tiles share one window, and NaN is black.
    pub fn render<T: Element>(&self, array: &ArrayRef<T>) -> Result<NDArray<u8>> {
        let pixels = self.paint(&Montage::new(array, self.plane)?, 1)?;
        let shape = pixels.shape()[1..].to_vec();
        pixels.reshape(shape)
    }

    /// Frames × rows × columns, for a GIF. Each frame is a montage of the axes that are left, and all share one window.
    pub fn render_frames<T: Element>(&self, array: &ArrayRef<T>) -> Result<NDArray<u8>> {
        let mut montage = Montage::new(array, self.plane)?;
        let frames = montage.animate(self.frame_axis)?;
        self.paint(&montage, frames)
    }

    fn paint<T: Element>(&self, montage: &Montage<T>, frames: usize) -> Result<NDArray<u8>> {
        if !(self.percentile > 0.0 && self.percentile <= 100.0) {
            return Err(Error::invalid(format!("the percentile {} is not above 0 and at most 100", self.percentile)));
        }
        let values: Vec<f64> = montage.tiles().host()?.iter().map(|element| self.value(cast(element))).collect();
        let window = Window::new(&values, self.part, self.percentile);
        montage.assemble(frames, values.into_iter().map(|value| window.grey(value)))
    }

    fn value(&self, element: Complex64) -> f64 {
        match self.part {
            Part::Magnitude => element.norm(),
            Part::Phase => element.arg(),
            Part::Real => element.re,
            Part::Imag => element.im,
            Part::Log => element.norm().ln(),
        }
    }
}
