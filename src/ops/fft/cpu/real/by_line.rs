//! The path for real lines that do not suit a tile. Each is transformed by itself, with whatever plan suits one complex line.
//!
//! That transform works on a *run*, which is a line without gaps: the output itself where possible, and else scratch memory.

use std::ops::Range;

use pulp::Arch;

use super::tangle::{self, MixRuns, ends_of_spectrum, mix, start_of_pairs};
use crate::Complex;
use crate::array::cast;
use crate::ops::fft::cpu::axis::AxisPlan;
use crate::ops::fft::cpu::lines::Lines;
use crate::ops::fft::cpu::vector::Precision;
use crate::ops::fft::problem::{RealDirection, Variant};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::in_tasks;

/// Mixing two frequencies costs about as much as copying this many elements.
const COST_OF_MIXING: usize = 4;

/// The plan for real lines of one length and layout, in one direction.
pub(super) struct RealByLine<F> {
    arch: Arch,
    /// The length of a real line.
    len: usize,
    /// The transform of one run: of the pairs, or of the samples if `len` is odd.
    complex: AxisPlan<F>,
    twiddles: Vec<Complex<F>>,
    /// The elements of the run if it is scratch memory, and 0 if it is the output.
    scratch_len: usize,
}

/// One line, which several threads may work on.
#[derive(Clone, Copy)]
struct Line<T> {
    start: SharedPointer<T>,
    step: isize,
}

impl<T: Copy> Line<T> {
    fn first_of(lines: &Lines<T>) -> Self {
        Self { start: SharedPointer::new(lines.starts[0].cast()), step: lines.step }
    }

    fn run_at<U>(start: *mut U) -> Self {
        Self { start: SharedPointer::new(start.cast()), step: 1 }
    }

    #[inline(always)]
    fn at(self, position: usize) -> *mut T {
        self.start.offset(position as isize * self.step).get()
    }

    /// Copies `positions` to the line `to`, unless that is this one.
    ///
    /// # Safety
    /// Both lines have these positions, and are the same or apart.
    unsafe fn copy_to(self, to: Self, positions: Range<usize>) {
        if self.at(0) == to.at(0) {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.step == 1 && to.step == 1 {
                to.at(positions.start).copy_from_nonoverlapping(self.at(positions.start), positions.len());
                return;
            }
            for position in positions {
                to.at(position).write(self.at(position).read());
            }
        }
    }
}

/// Calls `visit` with each position below `len`, on several threads if there are many.
fn for_each_position(len: usize, visit: impl Fn(usize) + Sync) {
    in_tasks(len, 1, &|positions| positions.for_each(&visit));
}

impl<F: Precision> RealByLine<F> {
    /// Plans for lines of `len`, whose elements are `steps` apart in the real array and in the spectrum.
    pub fn new(arch: Arch, len: usize, steps: [isize; 2], direction: RealDirection, variant: Variant) -> Self {
        let is_paired = len.is_multiple_of(2);
        let run_len = if is_paired { len / 2 } else { len };
        let output_step = if direction == RealDirection::ToReal { steps[0] } else { steps[1] };
        Self {
            arch,
            len,
            complex: AxisPlan::new(arch, run_len, [1, 1], Vec::new(), variant),
            twiddles: if is_paired {
                tangle::twiddles(len, direction, variant).map(cast).collect()
            } else {
                Vec::new()
            },
            scratch_len: if is_paired && output_step == 1 { 0 } else { run_len },
        }
    }

    pub fn scratch_len(&self) -> usize {
        self.scratch_len
    }

    /// The run for a line whose result starts at `output`.
    fn run_for<T>(&self, output: *mut T, scratch: &mut [Complex<F>]) -> Line<Complex<F>> {
        if self.scratch_len == 0 {
            Line::run_at(output)
        } else {
            Line::run_at(scratch[..self.scratch_len].as_mut_ptr())
        }
    }

    /// Transforms the first of the lines `real` into the first of `spectrum`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's lengths and steps and do not overlap, and that of `spectrum` can be written.
    pub unsafe fn write_spectrum(
        &self,
        real: &Lines<F>,
        spectrum: &Lines<Complex<F>>,
        scale: F,
        scratch: &mut [Complex<F>],
    ) {
        let real = Line::first_of(real);
        let spectrum = Line::first_of(spectrum);
        let run = self.run_for(spectrum.at(0), scratch);
        let half = self.len / 2;

        // SAFETY: the caller's promise, and the run is as long as its plan says.
        unsafe {
            if !self.len.is_multiple_of(2) {
                for_each_position(self.len, |j| *run.at(j) = Complex::from(*real.at(j)));
                self.complex.run([run.start; 2], Some(scale));
                (*run.at(0)).im = F::zero();
                in_tasks(half + 1, 1, &|positions| run.copy_to(spectrum, positions));
                return;
            }

            let pairs = if real.step == 1 { Line::run_at(real.at(0)) } else { run };
            if real.step != 1 {
                for_each_position(half, |j| *run.at(j) = Complex::new(*real.at(2 * j), *real.at(2 * j + 1)));
            }
            self.complex.run([pairs.start, run.start], None);
            [*spectrum.at(0), *spectrum.at(half)] = ends_of_spectrum(*run.at(0), scale);
            self.mix_all([run, run, spectrum], scale * cast(0.5));
        }
    }

    /// Transforms the first of the lines `spectrum` into the first of `real`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's lengths and steps and do not overlap, and that of `real` can be written.
    pub unsafe fn write_real(
        &self,
        real: &Lines<F>,
        spectrum: &Lines<Complex<F>>,
        scale: F,
        scratch: &mut [Complex<F>],
    ) {
        let real = Line::first_of(real);
        let spectrum = Line::first_of(spectrum);
        let run = self.run_for(real.at(0), scratch);
        let len = self.len;

        // SAFETY: the caller's promise, and the run is as long as its plan says.
        unsafe {
            if !len.is_multiple_of(2) {
                for_each_position(len, |k| {
                    *run.at(k) = if k <= len / 2 { *spectrum.at(k) } else { (*spectrum.at(len - k)).conj() }
                });
                (*run.at(0)).im = F::zero();
                self.complex.run([run.start; 2], Some(scale));
                for_each_position(len, |j| *real.at(j) = (*run.at(j)).re);
                return;
            }

            *run.at(0) = start_of_pairs([*spectrum.at(0), *spectrum.at(len / 2)], scale);
            self.mix_all([spectrum, run, run], scale);
            self.complex.run([run.start; 2], None);
            if real.step != 1 {
                let samples = Line::<F>::run_at(run.at(0));
                in_tasks(len, 1, &|positions| samples.copy_to(real, positions));
            }
        }
    }

    /// Takes all frequencies but the first and the last from the line `from` to the line `to`, and mixes them in `run` on
    /// the way.
    ///
    /// # Safety
    /// The lines have an element for each pair. Any two are the same or apart, and nothing else uses `run` or `to`.
    unsafe fn mix_all(&self, [from, run, to]: [Line<Complex<F>>; 3], scale: F) {
        let pairs = self.len / 2;
        // SAFETY: the caller's promise. Each task has its own frequencies, and its low ones lie below its high ones.
        in_tasks((pairs - 1) / 2, COST_OF_MIXING, &|numbers| unsafe {
            let low = numbers.start + 1..numbers.end + 1;
            let high = pairs - numbers.end..pairs - numbers.start;
            from.copy_to(run, low.clone());
            from.copy_to(run, high.clone());
            self.arch.dispatch(MixRuns {
                low: std::slice::from_raw_parts_mut(run.at(low.start), low.len()),
                high: std::slice::from_raw_parts_mut(run.at(high.start), high.len()),
                twiddles: &self.twiddles[numbers],
                scale,
            });
            run.copy_to(to, low);
            run.copy_to(to, high);
        });

        // The frequency in the middle is its own partner.
        if pairs.is_multiple_of(2) {
            let middle = pairs / 2;
            // SAFETY: the caller's promise.
            unsafe { *to.at(middle) = mix([*from.at(middle); 2], self.twiddles[middle - 1], scale)[0] };
        }
    }
}
