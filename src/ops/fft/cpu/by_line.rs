//! The path for what a tile does not suit: large prime factors, very long lines, too few to fill a vector, or no SIMD.
//!
//! RustFFT transforms each line, with Rader's or Bluestein's algorithm where it must.

use std::sync::Arc;

use rustfft::{FftDirection, FftPlanner};

use super::lines::Lines;
use super::vector::Precision;
use crate::ops::fft::Variant;
use crate::{Complex, Device};

/// The lines that are copied at a time. Several strided ones use all of each cache line that is fetched.
pub(super) fn width<F>(is_contiguous: bool, line_count: usize) -> usize {
    if is_contiguous { 1 } else { line_count.clamp(1, 64 / size_of::<Complex<F>>()) }
}

pub(super) struct ByLine<F> {
    fft: Arc<dyn rustfft::Fft<F>>,
    origin: usize,
    width: usize,
}

impl<F: Precision> ByLine<F> {
    pub fn new(len: usize, variant: Variant, steps: [isize; 2], line_count: usize) -> Self {
        let direction = if variant.inverse { FftDirection::Inverse } else { FftDirection::Forward };
        // The tables are at least as large as a line, so the plans for arrays of other shapes share them.
        let build = |_: &_| Ok(FftPlanner::<F>::new().plan_fft(len, direction));
        let fft = Device::cpu().plans().get_or_build((len, variant.inverse), build).expect("planning cannot fail");
        Self { fft: Arc::clone(&*fft), origin: variant.origin(len), width: width::<F>(steps == [1, 1], line_count) }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn scratch_len(&self) -> usize {
        self.width * self.fft.len() + self.fft.get_inplace_scratch_len()
    }

    /// # Safety
    /// As for [`Tiled::run`](super::tiled::Tiled::run).
    pub unsafe fn run(&self, from: &Lines<F>, to: &Lines<F>, scale: Option<F>, scratch: &mut [Complex<F>]) {
        let (len, scale) = (self.fft.len(), scale.unwrap_or(F::one()));
        let (copies, scratch) = scratch.split_at_mut(self.width * len);
        self.for_each_run(from, copies, |run, start, step| {
            // SAFETY: the run's elements are on one of the lines.
            let element = |index: usize| unsafe { start.offset(index as isize * step).read() };
            run.iter_mut().enumerate().for_each(|(index, copy)| *copy = element(index));
        });
        self.fft.process_with_scratch(copies, scratch);
        self.for_each_run(to, copies, |run, start, step| {
            for (index, copy) in run.iter().enumerate() {
                // SAFETY: the run's elements are on one of the lines.
                unsafe { start.offset(index as isize * step).write(copy.scale(scale)) };
            }
        });
    }

    /// Pairs each short run of the copies with the first element and step of its place in `lines`.
    #[inline(always)]
    fn for_each_run(
        &self,
        lines: &Lines<F>,
        copies: &mut [Complex<F>],
        visit: impl Fn(&mut [Complex<F>], *mut Complex<F>, isize),
    ) {
        let len = self.fft.len();
        let longest_run = if self.width == 1 { len } else { 8 };
        let mut index = 0;
        while index < len {
            let position = (index + self.origin) % len;
            let run_len = longest_run.min(len - index).min(len - position);
            for line in 0..self.width {
                let (run, start) = (&mut copies[line * len + index..][..run_len], lines.element(line, position));
                // A literal step lets the compiler vectorise the common case.
                if lines.step == 1 { visit(run, start, 1) } else { visit(run, start, lines.step) }
            }
            index += run_len;
        }
    }
}
