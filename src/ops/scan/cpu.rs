//! Scans on the CPU, a [strip](super::strips) at a time.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use bytemuck::Zeroable;

use super::lines::{INPUT, Lines, OUTPUT, Operation};
use super::strips::Strips;
use crate::Result;
use crate::array::RawRef;
use crate::layout::Loop;
use crate::ops::accumulate::{Accumulate, with_accumulate};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;

/// The rows of a strip with fewer lines are too short for a loop, so its lines take turns.
const NARROW_STRIP: usize = 8;
/// The rows in one such turn, which stay in the nearest cache for the next line.
const ROWS_PER_TURN: usize = 512;
/// With this many strips the threads have enough to share, and cutting lines would only read them twice.
const ENOUGH_STRIPS: usize = 32;
/// The elements in one part of a strip that is cut.
const PART_ELEMENTS: usize = 1 << 17;

/// Writes the scan of `input` to `output`.
pub(super) fn scan(operation: Operation, lines: &Lines, input: &RawRef, output: &mut RawRef) -> Result<()> {
    with_accumulate!(input.dtype(), T => match operation {
        Operation::Sum => Scan::<T, false>::new(lines, input, output)?.run(),
        Operation::Product => Scan::<T, true>::new(lines, input, output)?.run(),
    });
    Ok(())
}

/// One scan of elements of `T`.
struct Scan<'a, T, const IS_PRODUCT: bool> {
    strips: Strips<'a>,
    input: SharedPointer<T>,
    output: SharedPointer<T>,
}

/// Evenly spaced elements of the input, and their places in the output: some of one line, or one row.
#[derive(Clone, Copy)]
struct Run<T> {
    input: SharedPointer<T>,
    output: SharedPointer<T>,
    strides: [isize; 2],
}

impl<T: Accumulate> Run<T> {
    /// # Safety
    /// The run has an element at `index`.
    #[inline(always)]
    unsafe fn read(self, index: usize) -> T::Wide {
        // SAFETY: the caller's promise.
        unsafe { self.input.offset(index as isize * self.strides[INPUT]).get().read().to_wide() }
    }

    /// # Safety
    /// The run has an element at `index`, which no other thread writes.
    #[inline(always)]
    unsafe fn write(self, index: usize, total: T::Wide) {
        // SAFETY: the caller's promise.
        unsafe { self.output.offset(index as isize * self.strides[OUTPUT]).get().write(T::from_wide(total)) }
    }
}

impl<'a, T: Accumulate, const IS_PRODUCT: bool> Scan<'a, T, IS_PRODUCT> {
    /// Products are taken strictly in order, since a group of later factors may overflow where the running product does not.
    const MAY_REGROUP: bool = T::MAY_REGROUP && !IS_PRODUCT;

    fn new(lines: &'a Lines, input: &RawRef, output: &mut RawRef) -> Result<Self> {
        let input = SharedPointer::to_read(input)?;
        Ok(Self { strips: Strips::new(lines), input, output: SharedPointer::to_overwrite(output)? })
    }

    #[inline(always)]
    fn combine(earlier: T::Wide, later: T::Wide) -> T::Wide {
        if IS_PRODUCT { T::multiply(earlier, later) } else { T::add(earlier, later) }
    }

    fn run(&self) {
        let Strips { along, width, .. } = self.strips;
        let strip_count = self.strips.count();
        let is_cut = Self::MAY_REGROUP && strip_count < ENOUGH_STRIPS;
        let part_len = if is_cut { along.len.min(PART_ELEMENTS / width) } else { along.len };
        let parts = along.len.div_ceil(part_len);
        let carries = if Self::MAY_REGROUP { self.carries(parts, part_len) } else { Vec::new() };

        in_tasks(strip_count * parts, part_len * width, &|numbers| {
            with_scratch(width, |totals: &mut [T::Wide]| {
                for number in numbers {
                    let part = number / strip_count;
                    let rows = part * part_len..along.len.min((part + 1) * part_len);
                    if part > 0 {
                        totals.copy_from_slice(&carries[(number - strip_count) * width..][..width]);
                    }
                    // SAFETY: the strip has those rows, and each part of each strip comes up once.
                    unsafe { self.scan_part(number % strip_count, rows, totals) };
                }
            });
        });
    }

    /// The sums of each line up to the end of each part but the last, as `[part, strip, line]`.
    fn carries(&self, parts: usize, part_len: usize) -> Vec<T::Wide> {
        let width = self.strips.width;
        let strip_count = self.strips.count();
        let mut carries = vec![T::Wide::zeroed(); (parts - 1) * strip_count * width];
        let first = SharedPointer::<T::Wide>::new(carries.as_mut_ptr().cast());
        in_tasks((parts - 1) * strip_count, part_len * width, &|numbers| {
            for number in numbers {
                let start = number / strip_count * part_len;
                // SAFETY: each number has its own carries, and all parts but the last are whole.
                unsafe {
                    let totals = from_raw_parts_mut(first.get().add(number * width), width);
                    self.add_up_part(number % strip_count, start..start + part_len, totals);
                }
            }
        });

        let per_part = strip_count * width;
        for index in per_part..carries.len() {
            carries[index] = T::add(carries[index - per_part], carries[index]);
        }
        carries
    }

    /// The run that starts at `row` of the strip at `offsets`, and follows `direction`.
    #[inline(always)]
    fn run_from(&self, offsets: [isize; 2], row: usize, direction: &Loop) -> Run<T> {
        let steps = &self.strips.along.strides;
        Run {
            input: self.input.offset(offsets[INPUT] + row as isize * steps[INPUT]),
            output: self.output.offset(offsets[OUTPUT] + row as isize * steps[OUTPUT]),
            strides: [direction.strides[INPUT], direction.strides[OUTPUT]],
        }
    }

    /// Writes the sum of each line of a `strip` over `rows` to `totals`.
    ///
    /// # Safety
    /// The strip has those rows, of which there is at least one.
    unsafe fn add_up_part(&self, strip: usize, rows: Range<usize>, totals: &mut [T::Wide]) {
        let (offsets, width) = self.strips.locate(strip);
        let line = self.run_from(offsets, rows.start, self.strips.along);
        if width == 1 && line.strides[INPUT] == 1 {
            // SAFETY: the line has these elements, without gaps.
            totals[0] = sum_of(unsafe { from_raw_parts(line.input.get(), rows.len()) });
            return;
        }

        for index in rows.clone() {
            let row = self.run_from(offsets, index, &self.strips.divided);
            for (line, total) in totals[..width].iter_mut().enumerate() {
                // SAFETY: the row has `width` elements.
                let element = unsafe { row.read(line) };
                *total = if index == rows.start { element } else { T::add(*total, element) };
            }
        }
    }

    /// Scans `rows` of a `strip`. Unless they are its first, `totals` has their carries.
    ///
    /// # Safety
    /// The strip has those rows, of which there is at least one, and no other thread writes them.
    #[inline(always)]
    unsafe fn scan_part(&self, strip: usize, mut rows: Range<usize>, totals: &mut [T::Wide]) {
        let (offsets, width) = self.strips.locate(strip);
        let totals = &mut totals[..width];

        // SAFETY: each row has `width` elements, and the caller promises the rows.
        unsafe {
            // Starting from 0 or 1 instead would change a negative zero, or a complex infinity.
            if rows.start == 0 {
                let row = self.run_from(offsets, 0, &self.strips.divided);
                for (line, total) in totals.iter_mut().enumerate() {
                    *total = row.read(line);
                    row.write(line, *total);
                }
                rows.start = 1;
            }

            if width >= NARROW_STRIP {
                for index in rows {
                    Self::advance_row(self.run_from(offsets, index, &self.strips.divided), totals);
                }
                return;
            }
            for start in rows.clone().step_by(ROWS_PER_TURN) {
                let mut line = self.run_from(offsets, start, self.strips.along);
                for total in totals.iter_mut() {
                    *total = Self::scan_line(line, ROWS_PER_TURN.min(rows.end - start), *total);
                    line.input = line.input.offset(self.strips.divided.strides[INPUT]);
                    line.output = line.output.offset(self.strips.divided.strides[OUTPUT]);
                }
            }
        }
    }

    /// Scans `len` elements of a `line`, which come after others whose total is `carry`. Returns the total after them.
    ///
    /// # Safety
    /// The line has those elements, and no other thread writes them.
    #[inline(always)]
    unsafe fn scan_line(line: Run<T>, len: usize, mut carry: T::Wide) -> T::Wide {
        let in_fours = if Self::MAY_REGROUP { len / 4 * 4 } else { 0 };
        // SAFETY: the caller's promise.
        unsafe {
            // Only one addition in four has to wait for the carry.
            for start in (0..in_fours).step_by(4) {
                let mut subtotal = line.read(start);
                for index in start..start + 3 {
                    line.write(index, T::add(carry, subtotal));
                    subtotal = T::add(subtotal, line.read(index + 1));
                }
                carry = T::add(carry, subtotal);
                line.write(start + 3, carry);
            }
            for index in in_fours..len {
                carry = Self::combine(carry, line.read(index));
                line.write(index, carry);
            }
        }
        carry
    }

    /// Takes one `row` into the `totals` of its lines, and writes those.
    ///
    /// # Safety
    /// The row has an element for each total, and no other thread writes it.
    #[inline(always)]
    unsafe fn advance_row(row: Run<T>, totals: &mut [T::Wide]) {
        let mut advance = |row: Run<T>| {
            for (line, total) in totals.iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                unsafe {
                    *total = Self::combine(*total, row.read(line));
                    row.write(line, *total);
                }
            }
        };
        // The compiler vectorises the loop only where it can see that there are no gaps.
        if row.strides == [1, 1] { advance(Run { strides: [1, 1], ..row }) } else { advance(row) }
    }
}

/// The sum of one or more `elements`, as several sums side by side, which the compiler vectorises.
fn sum_of<T: Accumulate>(elements: &[T]) -> T::Wide {
    let (groups, rest) = elements.as_chunks::<16>();
    let rest = rest.iter().map(|element| element.to_wide());
    let Some((first, later)) = groups.split_first() else {
        return rest.reduce(T::add).unwrap_or_else(T::Wide::zeroed);
    };

    let mut sums = first.map(T::to_wide);
    for group in later {
        for (sum, element) in sums.iter_mut().zip(group) {
            *sum = T::add(*sum, element.to_wide());
        }
    }
    sums[1..].iter().copied().chain(rest).fold(sums[0], T::add)
}
