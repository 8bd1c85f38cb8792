//! The path for what a tile does not suit: large prime factors, long lines that are not folded, too few to fill a
//! vector, or no SIMD.
//!
//! RustFFT transforms each line, with Rader's or Bluestein's algorithm where it must.

use std::sync::Arc;

use rustfft::{FftDirection, FftPlanner};

use super::lines::Lines;
use super::vector::Precision;
use crate::array::CACHE_LINE;
use crate::ops::fft::problem::Variant;
use crate::{Complex, Device};

/// Several lines are copied in turns of this many elements each, so that the cache lines that they share are still at
/// hand.
const ELEMENTS_PER_TURN: usize = 8;

/// The number of lines that are copied at a time. Several strided ones use all of each cache line that is fetched.
pub(super) fn width<F>(is_contiguous: bool, line_count: usize) -> usize {
    if is_contiguous { 1 } else { line_count.clamp(1, CACHE_LINE / size_of::<Complex<F>>()) }
}

/// Transforms a bundle of lines by copying them to scratch memory, one after another, and back.
pub(super) struct ByLine<F> {
    fft: Arc<dyn rustfft::Fft<F>>,
    /// The position along a line that comes first in its copy, which does the centring.
    origin: usize,
    /// The lines in a bundle.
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

    /// Transforms the lines `from` into the lines `to`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's length. Those of `from` can be read, those of `to` written, and each line of `to` is
    /// the same as its line of `from` or overlaps none.
    pub unsafe fn run(
        &self,
        from: &Lines<Complex<F>>,
        to: &Lines<Complex<F>>,
        scale: Option<F>,
        scratch: &mut [Complex<F>],
    ) {
        let len = self.fft.len();
        let scale = scale.unwrap_or(F::one());
        let (copies, scratch) = scratch.split_at_mut(self.width * len);
        self.for_each_run(from, copies, |run, start, step| {
            for (index, copy) in run.iter_mut().enumerate() {
                // SAFETY: the run's elements are on one of the lines.
                *copy = unsafe { start.offset(index as isize * step).read() };
            }
        });
        self.fft.process_with_scratch(copies, scratch);
        self.for_each_run(to, copies, |run, start, step| {
            for (index, copy) in run.iter().enumerate() {
                // SAFETY: the run's elements are on one of the lines.
                unsafe { start.offset(index as isize * step).write(copy.scale(scale)) };
            }
        });
    }

    /// Calls `visit` with each short run of the copies, and with the first element and the step of its place in
    /// `lines`.
    #[inline(always)]
    fn for_each_run(
        &self,
        lines: &Lines<Complex<F>>,
        copies: &mut [Complex<F>],
        visit: impl Fn(&mut [Complex<F>], *mut Complex<F>, isize),
    ) {
        let len = self.fft.len();
        let longest_run = if self.width == 1 { len } else { ELEMENTS_PER_TURN };
        let mut index = 0;
        while index < len {
            let position = (index + self.origin) % len;
            let run_len = longest_run.min(len - index).min(len - position);
            for line in 0..self.width {
                let run = &mut copies[line * len + index..][..run_len];
                let start = lines.element(line, position);
                // A literal step lets the compiler vectorise the common case.
                if lines.step == 1 { visit(run, start, 1) } else { visit(run, start, lines.step) }
            }
            index += run_len;
        }
    }
}
