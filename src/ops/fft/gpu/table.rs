//! The constants that the kernel of one pass reads from a buffer. They are computed in `f64`, since WGSL promises `sin`
//! and `cos` only to 2⁻¹¹.

use rustfft::FftPlanner;

use crate::array::cast;
use crate::ops::fft::numbers::root_of_unity;
use crate::{Complex32, Complex64};

/// Sections of constants, one after another. Each method appends one, and returns where it starts.
#[derive(Default)]
pub(super) struct Table {
    pub values: Vec<Complex32>,
}

impl Table {
    fn append(&mut self, section: impl IntoIterator<Item = Complex64>) -> usize {
        let start = self.values.len();
        self.values.extend(section.into_iter().map(cast::<_, Complex32>));
        start
    }

    /// Appends the roots of unity that multiply the inputs of a Stockham stage, after stages whose radices multiply to
    /// `span`.
    ///
    /// Input `j` (from 1) of the butterfly at `place` in its span takes entry `(j - 1) * span + place`, so that
    /// neighbouring threads read neighbouring entries.
    pub fn twiddles(&mut self, radix: usize, span: usize) -> usize {
        self.append((1..radix).flat_map(|j| (0..span).map(move |place| root_of_unity(j * place, span * radix))))
    }

    /// Appends every `step`th of the `n`th roots of unity, `count` in all.
    pub fn roots(&mut self, n: usize, step: usize, count: usize) -> usize {
        self.append((0..count).map(|k| root_of_unity(k * step, n)))
    }

    /// Appends the chirp that Bluestein's algorithm multiplies its input and its output by.
    pub fn chirp(&mut self, len: usize) -> usize {
        self.append((0..len).map(|j| chirp(j, len)))
    }

    /// Appends the kernel of Bluestein's convolution: the spectrum of the conjugate chirp, wrapped around `total`
    /// points, with the inverse transform's scale.
    pub fn filter(&mut self, len: usize, total: usize) -> usize {
        let mut filter = vec![Complex64::ZERO; total];
        for j in 0..len {
            filter[j] = chirp(j, len).conj() / total as f64;
            filter[(total - j) % total] = filter[j];
        }
        FftPlanner::new().plan_fft_forward(total).process(&mut filter);
        self.append(filter)
    }
}

/// Element `j` of the chirp for `len` points: `exp(-πi j²/len)`.
fn chirp(j: usize, len: usize) -> Complex64 {
    root_of_unity((j as u128 * j as u128 % (2 * len as u128)) as usize, 2 * len)
}
