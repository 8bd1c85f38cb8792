//! A wavelet step on the CPU. Both directions are sums of shifted runs of memory, which vectorise as they are.
//!
//! A step turns pairs into pairs. A *pair* is two neighbouring samples, or a coarse coefficient and its detail, and its
//! two *members* are numbered 0 and 1. Where the lines lie side by side, the runs are *rows* across them. Otherwise
//! each line is copied into one run of its pairs' first members, and one of their second.

use std::ops::Range;

use pulp::Arch;

use super::step::{INPUT, OUTPUT, Step};
use crate::Result;
use crate::array::RawRef;
use crate::layout::{Loop, loop_count, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::simd::with_simd;
use crate::ops::tasks::in_tasks;

/// Shorter rows are not worth a loop of their own.
const SHORTEST_ROW: usize = 8;

/// Runs `step`, overwriting `output`. The two arrays have the layouts that the step was made for.
pub(super) fn run(step: &Step, input: &RawRef, output: &mut RawRef) -> Result<()> {
    if input.dtype().is_complex() {
        run_with_parts::<2>(step, input, output)
    } else {
        run_with_parts::<1>(step, input, output)
    }
}

/// Runs the kernel that was compiled for the step's number of taps, on elements of `PARTS` floats.
fn run_with_parts<const PARTS: usize>(step: &Step, input: &RawRef, output: &mut RawRef) -> Result<()> {
    match step.taps() {
        2 => Kernel::<PARTS, 2>::new(step, input, output)?.run(),
        4 => Kernel::<PARTS, 4>::new(step, input, output)?.run(),
        6 => Kernel::<PARTS, 6>::new(step, input, output)?.run(),
        8 => Kernel::<PARTS, 8>::new(step, input, output)?.run(),
        taps => unreachable!("no filter has {taps} taps"),
    }
    Ok(())
}

/// A step with filters of `TAPS`, on elements of `PARTS` floats.
struct Kernel<'a, const PARTS: usize, const TAPS: usize> {
    step: &'a Step,
    input: SharedPointer<[f32; PARTS]>,
    output: SharedPointer<[f32; PARTS]>,
    /// The factor on each input, for each member of a pair of results.
    factors: [[f32; TAPS]; 2],
    /// The whole pairs in a line.
    pairs: usize,
    /// How many pairs before a pair of results its first input is.
    lead: usize,
}

impl<'a, const PARTS: usize, const TAPS: usize> Kernel<'a, PARTS, TAPS> {
    fn new(step: &'a Step, input: &RawRef, output: &mut RawRef) -> Result<Self> {
        let input = SharedPointer::to_read(input)?;
        let output = SharedPointer::to_overwrite(output)?;
        let factors = [0, 1].map(|member| std::array::from_fn(|tap| step.factor(member, tap)));
        Ok(Self { step, input, output, factors, pairs: step.len / 2, lead: step.lead() })
    }

    /// The offset of `member` of `pair` along a line of `array`. At an odd length, the element that is left over counts
    /// as the first member of one more pair.
    #[inline(always)]
    fn offset(&self, array: usize, pair: usize, member: usize) -> isize {
        let Step { len, shift, direction, .. } = *self.step;
        let position = if direction.has_samples_in(array) {
            let shifted = 2 * pair + member + shift;
            if shifted >= len { shifted - len } else { shifted }
        } else {
            pair + member * (len - self.pairs)
        };
        position as isize * self.step.strides[array]
    }

    /// The pair that is number `index` when the line is extended periodically, starting `lead` pairs early.
    fn wrapped(&self, index: usize) -> usize {
        (index + self.lead * (self.pairs - 1)) % self.pairs
    }

    fn run(&self) {
        match self.step.lines.split_first() {
            Some((row, outer)) if row.strides == [1, 1] && row.len >= SHORTEST_ROW => self.run_by_rows(row.len, outer),
            _ => self.run_by_lines(),
        }
    }

    /// Shares the pairs of rows among threads. Each row crosses `width` lines, and `outer` loops over such bundles of
    /// lines.
    fn run_by_rows(&self, width: usize, outer: &[Loop]) {
        let arch = Arch::new();
        let pairs = self.step.len.div_ceil(2);
        in_tasks(loop_count(outer) * pairs, 2 * width, &|numbers| {
            with_simd(
                arch,
                #[inline(always)]
                || {
                    for number in numbers {
                        let from = self.input.offset(offset_at(outer, INPUT, number / pairs));
                        let to = self.output.offset(offset_at(outer, OUTPUT, number / pairs));
                        self.pair_of_rows(from, to, number % pairs, width);
                    }
                },
            );
        });
    }

    /// Shares the lines among threads.
    fn run_by_lines(&self) {
        let arch = Arch::new();
        in_tasks(loop_count(&self.step.lines), self.step.len, &|numbers| {
            with_scratch(4 * (self.pairs + TAPS) * PARTS, |scratch: &mut [f32]| {
                with_simd(
                    arch,
                    #[inline(always)]
                    || self.lines(numbers, scratch.as_chunks_mut().0),
                );
            });
        });
    }

    /// Computes one `pair` of results in each of `width` lines that lie side by side, and start at `from` and `to`.
    #[inline(always)]
    fn pair_of_rows(
        &self,
        from: SharedPointer<[f32; PARTS]>,
        to: SharedPointer<[f32; PARTS]>,
        pair: usize,
        width: usize,
    ) {
        let input_row = |pair, member| {
            let start = from.offset(self.offset(INPUT, pair, member)).get().cast::<f32>();
            // SAFETY: this is a row of the input, which lies apart from the output.
            unsafe { std::slice::from_raw_parts(start, width * PARTS) }
        };
        let output_row = |member| {
            let start = to.offset(self.offset(OUTPUT, pair, member)).get().cast::<f32>();
            // SAFETY: this is a row of the output, and only this task writes it.
            unsafe { std::slice::from_raw_parts_mut(start, width * PARTS) }
        };

        if pair == self.pairs {
            // The element that is left over passes as it is.
            output_row(0).copy_from_slice(input_row(pair, 0));
            return;
        }
        let runs = std::array::from_fn(|tap| input_row(self.wrapped(pair + tap / 2), tap % 2));
        self.filter(runs, [output_row(0), output_row(1)]);
    }

    /// Transforms the lines with these `numbers`. Each is gathered into two runs, and its results are put back from two
    /// more.
    #[inline(always)]
    fn lines(&self, numbers: Range<usize>, scratch: &mut [[f32; PARTS]]) {
        let pairs = self.pairs;
        // The input runs are longer, by the pairs that wrap around from the other end.
        let extended = pairs + TAPS / 2 - 1;
        let (inputs, results) = scratch.split_at_mut(2 * extended);
        for line in numbers {
            let from = self.input.offset(offset_at(&self.step.lines, INPUT, line));
            let to = self.output.offset(offset_at(&self.step.lines, OUTPUT, line));

            let (firsts, seconds) = inputs.split_at_mut(extended);
            let unextended = [&mut firsts[self.lead..][..pairs], &mut seconds[self.lead..][..pairs]];
            // SAFETY: the line is one of the input's.
            unsafe { self.copy_pairs::<INPUT>(from, unextended) };
            for index in (0..self.lead).chain(self.lead + pairs..extended) {
                let original = self.lead + self.wrapped(index);
                firsts[index] = firsts[original];
                seconds[index] = seconds[original];
            }

            let (first_results, second_results) = results[..2 * pairs].split_at_mut(pairs);
            let runs = std::array::from_fn(|tap| inputs[tap % 2 * extended + tap / 2..][..pairs].as_flattened());
            self.filter(runs, [first_results.as_flattened_mut(), second_results.as_flattened_mut()]);

            // SAFETY: the line is one of the output's, and only this task writes it.
            unsafe {
                self.copy_pairs::<OUTPUT>(to, [first_results, second_results]);
                if self.step.len % 2 == 1 {
                    *to.offset(self.offset(OUTPUT, pairs, 0)).get() = *from.offset(self.offset(INPUT, pairs, 0)).get();
                }
            }
        }
    }

    /// Copies the pairs of `line` to the two runs if `ARRAY` is the input, and otherwise from the runs to the line.
    ///
    /// # Safety
    /// `line` starts a line of that array.
    #[inline(always)]
    unsafe fn copy_pairs<const ARRAY: usize>(
        &self,
        line: SharedPointer<[f32; PARTS]>,
        [firsts, seconds]: [&mut [[f32; PARTS]]; 2],
    ) {
        let stride = self.step.strides[ARRAY];
        let are_samples = self.step.direction.has_samples_in(ARRAY);
        // Shifted samples wrap around at one pair, and are evenly spaced before and after it.
        let wrap = if are_samples { ((self.step.len - self.step.shift) / 2).min(self.pairs) } else { self.pairs };
        let after_wrap = self.pairs.min(wrap + 1);

        for run in [0..wrap, wrap..after_wrap, after_wrap..self.pairs].into_iter().filter(|run| !run.is_empty()) {
            let first = line.offset(self.offset(ARRAY, run.start, 0)).get();
            let second = line.offset(self.offset(ARRAY, run.start, 1)).get();
            let mut copy = |second: *mut [f32; PARTS], spacing: isize| {
                let copies = firsts[run.clone()].iter_mut().zip(&mut seconds[run.clone()]);
                for (index, (first_copy, second_copy)) in copies.enumerate() {
                    // SAFETY: the caller's promise, and these are members of the line's pairs.
                    unsafe {
                        let first = first.offset(index as isize * spacing);
                        let second = second.offset(index as isize * spacing);
                        // Reading both before writing either lets the compiler move them together.
                        if ARRAY == INPUT {
                            let pair = [*first, *second];
                            *first_copy = pair[0];
                            *second_copy = pair[1];
                        } else {
                            let pair = [*first_copy, *second_copy];
                            *first = pair[0];
                            *second = pair[1];
                        }
                    }
                }
            };
            // Literal spacings let the compiler vectorise the common cases.
            match (are_samples, stride) {
                (false, 1) => copy(second, 1),
                (true, 1) if run.len() > 1 => copy(first.wrapping_add(1), 2),
                _ => copy(second, if are_samples { 2 * stride } else { stride }),
            }
        }
    }

    /// Sums the `runs`, one for each tap, into the first and the second members of the results, each with its own
    /// factors.
    #[inline(always)]
    fn filter(&self, runs: [&[f32]; TAPS], [firsts, seconds]: [&mut [f32]; 2]) {
        let factors = self.factors;
        // Cutting all to one length spares the bounds checks in the loop.
        let len = firsts.len();
        let runs = runs.map(|run| &run[..len]);
        let seconds = &mut seconds[..len];
        for index in 0..len {
            let mut first = factors[0][0] * runs[0][index];
            let mut second = factors[1][0] * runs[0][index];
            for tap in 1..TAPS {
                first += factors[0][tap] * runs[tap][index];
                second += factors[1][tap] * runs[tap][index];
            }
            firsts[index] = first;
            seconds[index] = second;
        }
    }
}
