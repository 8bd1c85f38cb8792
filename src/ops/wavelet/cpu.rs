//! A wavelet step on the CPU. Both directions are sums of shifted runs, which vectorise as they are.

use std::ops::Range;

use pulp::Arch;

use super::Step;
use crate::Result;
use crate::array::RawRef;
use crate::layout::{loop_count, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;

/// Shorter rows are not worth a loop of their own.
const SHORTEST_ROW: usize = 8;

pub(super) fn run(step: &Step, input: &RawRef, output: &mut RawRef) -> Result<()> {
    macro_rules! by_taps {
        ($($taps:literal)*) => {
            match (step.filters[0].len(), input.dtype().is_complex()) {
                $(($taps, false) => Kernel::<1, $taps>::new(step, input, output)?.run(), ($taps, true) => Kernel::<2, $taps>::new(step, input, output)?.run(),)*
                (taps, _) => unreachable!("no filter has {taps} taps"),
            }
        };
    }
    by_taps!(2 4 6 8);
    Ok(())
}

/// For elements of `PARTS` floats. It works on pairs: of neighbouring samples, or of a coarse coefficient and its detail.
struct Kernel<'a, const PARTS: usize, const TAPS: usize> {
    step: &'a Step,
    arrays: [SharedPointer<[f32; PARTS]>; 2],
    /// For each member of a pair of results, the factors of the members of the pairs that it depends on.
    factors: [[f32; TAPS]; 2],
    pairs: usize,
    /// How far before a pair of results the first of those is.
    lead: usize,
}

impl<'a, const PARTS: usize, const TAPS: usize> Kernel<'a, PARTS, TAPS> {
    fn new(step: &'a Step, input: &RawRef, output: &mut RawRef) -> Result<Self> {
        let arrays = [SharedPointer::to_read(input)?, SharedPointer::to_overwrite(output)?];
        let factors = [0, 1].map(|member| std::array::from_fn(|tap| step.factor(member, tap)));
        Ok(Self { step, arrays, factors, pairs: step.len / 2, lead: step.lead() })
    }

    /// Where along a line of array `side` that `member` of `pair` is. The odd one out is the first of the pair after the last.
    #[inline(always)]
    fn offset(&self, side: usize, pair: usize, member: usize) -> isize {
        let Step { len, shift, is_inverse, .. } = *self.step;
        let moved = 2 * pair + member + shift;
        let position = match (side == 0) != is_inverse {
            true => {
                if moved >= len {
                    moved - len
                } else {
                    moved
                }
            }
            false => pair + member * (len - self.pairs),
        };
        position as isize * self.step.steps[side]
    }

    /// The pair that is number `index` when the line is extended around both ends.
    fn wrapped(&self, index: usize) -> usize {
        (index + self.lead * (self.pairs - 1)) % self.pairs
    }

    fn run(&self) {
        let (lines, arch) = (&self.step.lines, Arch::new());
        match lines.split_first().filter(|(row, _)| row.strides == [1, 1] && row.len >= SHORTEST_ROW) {
            Some((row, outer)) => {
                let pairs = self.step.len.div_ceil(2);
                in_tasks(loop_count(outer) * pairs, 2 * row.len, &|numbers| {
                    arch.dispatch(
                        #[inline(always)]
                        || {
                            for number in numbers {
                                self.rows(
                                    [0, 1].map(|side| self.arrays[side].offset(offset_at(outer, side, number / pairs))),
                                    number % pairs,
                                    row.len,
                                );
                            }
                        },
                    );
                });
            }
            None => in_tasks(loop_count(lines), self.step.len, &|numbers| {
                with_scratch(4 * (self.pairs + TAPS) * PARTS, |scratch: &mut [f32]| {
                    arch.dispatch(
                        #[inline(always)]
                        || self.lines(numbers, scratch.as_chunks_mut().0),
                    );
                });
            }),
        }
    }

    /// One pair of rows, for lines that lie side by side.
    #[inline(always)]
    fn rows(&self, [from, to]: [SharedPointer<[f32; PARTS]>; 2], pair: usize, width: usize) {
        // SAFETY: these are rows of the two arrays, which are apart, and each row of the second is written by one task.
        let (read, write) = unsafe {
            (
                |pair, member| {
                    std::slice::from_raw_parts(
                        from.offset(self.offset(0, pair, member)).get().cast::<f32>(),
                        width * PARTS,
                    )
                },
                |member| {
                    std::slice::from_raw_parts_mut(
                        to.offset(self.offset(1, pair, member)).get().cast::<f32>(),
                        width * PARTS,
                    )
                },
            )
        };
        if pair == self.pairs {
            return write(0).copy_from_slice(read(pair, 0));
        }
        self.combine(std::array::from_fn(|tap| read(self.wrapped(pair + tap / 2), tap % 2)), [write(0), write(1)]);
    }

    /// Each line's members are gathered into two runs, and the results are put back from two more.
    #[inline(always)]
    fn lines(&self, numbers: Range<usize>, scratch: &mut [[f32; PARTS]]) {
        let (pairs, extended) = (self.pairs, self.pairs + TAPS / 2 - 1);
        let (inputs, results) = scratch.split_at_mut(2 * extended);
        for line in numbers {
            let [from, to] = [0, 1].map(|side| self.arrays[side].offset(offset_at(&self.step.lines, side, line)));
            let (firsts, seconds) = inputs.split_at_mut(extended);
            // SAFETY: the line is one of the first array's.
            unsafe {
                self.exchange::<0>(from, [&mut firsts[self.lead..][..pairs], &mut seconds[self.lead..][..pairs]])
            };
            for index in (0..self.lead).chain(self.lead + pairs..extended) {
                let own = self.lead + self.wrapped(index);
                (firsts[index], seconds[index]) = (firsts[own], seconds[own]);
            }
            let (low, high) = results[..2 * pairs].split_at_mut(pairs);
            let runs = std::array::from_fn(|tap| inputs[tap % 2 * extended + tap / 2..][..pairs].as_flattened());
            self.combine(runs, [low.as_flattened_mut(), high.as_flattened_mut()]);
            // SAFETY: the line is one of the second array's, and only this task writes it.
            unsafe {
                self.exchange::<1>(to, [low, high]);
                if self.step.len % 2 == 1 {
                    *to.offset(self.offset(1, pairs, 0)).get() = *from.offset(self.offset(0, pairs, 0)).get();
                }
            }
        }
    }

    /// Copies the pairs of a line to `members` from the first array, or from there to the second.
    ///
    /// # Safety
    /// `line` starts a line of that array.
    #[inline(always)]
    unsafe fn exchange<const SIDE: usize>(
        &self,
        line: SharedPointer<[f32; PARTS]>,
        [firsts, seconds]: [&mut [[f32; PARTS]]; 2],
    ) {
        let (step, are_samples) = (self.step.steps[SIDE], (SIDE == 0) != self.step.is_inverse);
        // The samples wrap at one pair, and are evenly spaced before and after it.
        let wrap = if are_samples { ((self.step.len - self.step.shift) / 2).min(self.pairs) } else { self.pairs };
        for run in [0..wrap, wrap..self.pairs.min(wrap + 1), self.pairs.min(wrap + 1)..self.pairs]
            .into_iter()
            .filter(|run| !run.is_empty())
        {
            let [first, second] = [0, 1].map(|member| line.offset(self.offset(SIDE, run.start, member)).get());
            let mut copy = |second: *mut [f32; PARTS], spacing: isize| {
                for (index, (own_first, own_second)) in
                    firsts[run.clone()].iter_mut().zip(&mut seconds[run.clone()]).enumerate()
                {
                    // SAFETY: the caller's promise, and these are members of the line's pairs.
                    unsafe {
                        let [first, second] = [first, second].map(|start| start.offset(index as isize * spacing));
                        if SIDE == 0 {
                            (*own_first, *own_second) = (*first, *second)
                        } else {
                            (*first, *second) = (*own_first, *own_second)
                        }
                    }
                }
            };
            // Literal spacings let the compiler vectorise the common cases.
            match (are_samples, step) {
                (false, 1) => copy(second, 1),
                (true, 1) if run.len() > 1 => copy(first.wrapping_add(1), 2),
                _ => copy(second, if are_samples { 2 * step } else { step }),
            }
        }
    }

    #[inline(always)]
    fn combine(&self, runs: [&[f32]; TAPS], [low, high]: [&mut [f32]; 2]) {
        let (len, factors) = (low.len(), self.factors);
        let (runs, high) = (runs.map(|run| &run[..len]), &mut high[..len]);
        for index in 0..len {
            let (mut first, mut second) = (factors[0][0] * runs[0][index], factors[1][0] * runs[0][index]);
            for tap in 1..TAPS {
                first += factors[0][tap] * runs[tap][index];
                second += factors[1][tap] * runs[tap][index];
            }
            (low[index], high[index]) = (first, second);
        }
    }
}
