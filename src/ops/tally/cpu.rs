//! Adding terms into bins on the CPU.
//!
//! The terms are cut into *shares*, whose number depends only on the sizes. Each share is added in order into its own *table* of wide
//! sums, one for each cell. The tables are then added up in order too, so the bits do not depend on the number of threads.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::slice::from_raw_parts_mut;

use bytemuck::Zeroable;

use super::lookup::Lookup;
use super::terms::{CELL, KEY, OPERANDS, Terms, VALUE, loops_over_cells};
use crate::array::{CACHE_LINE, HostBlock, RawRef, cast, with_dtype};
use crate::layout::{Layout, Loop, add_offsets, offset_at};
use crate::ops::accumulate::{Accumulate, with_accumulate};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{self, SMALLEST_TASK, in_tasks};
use crate::{DType, Element, Result};

/// The most terms whose cells are found before their values are added.
const RUN_LEN: usize = 512;
/// An inner loop that is shorter than this costs more to start than to run.
const SHORT_LOOP: usize = 8;
const MOST_SHARES: usize = 64;
/// A share has at least this many terms for each cell, or its table would cost more than it does.
const TERMS_PER_CELL: usize = 4;
/// With this many cells for each term, going over the terms again is quicker than going over the cells.
const SPARSE_CELLS_PER_TERM: usize = 16;

/// Adds the `terms`, of which there are some, to a `target` that is not empty.
pub(super) fn add(terms: &Terms, target: &mut RawRef) -> Result<()> {
    let walk = Walk::new(terms, target.layout())?;
    with_accumulate!(target.dtype(), T => add_as::<T>(terms, &walk, target))
}

fn add_as<T: Accumulate>(terms: &Terms, walk: &Walk, target: &mut RawRef) -> Result<()> {
    static ONE: u32 = 1;
    let values = match terms.values {
        Some(values) => SharedPointer::<T>::to_read(values)?,
        None => SharedPointer::new((&raw const ONE).cast_mut().cast()),
    };

    // A table ends with a cell for the terms that have no bin. Threads would slow each other if two tables shared a cache line.
    let count = terms.count();
    let shares = (count / walk.cells.saturating_mul(TERMS_PER_CELL).max(2 * SMALLEST_TASK)).clamp(1, MOST_SHARES);
    let table_len = (walk.cells + 1).next_multiple_of(2 * CACHE_LINE);
    let words = (shares * table_len / size_of::<u64>()).saturating_mul(size_of::<T::Wide>());
    let mut memory = HostBlock::zeroed(DType::U64, words)?;

    let tables = SharedPointer::<T::Wide>::new(memory.start());
    let share_len = count.div_ceil(shares);
    in_tasks(shares, share_len, &|numbers| {
        for share in numbers {
            // SAFETY: each share has its own table.
            let table = unsafe { from_raw_parts_mut(tables.get().add(share * table_len), table_len) };
            walk.in_runs(share * share_len..count.min((share + 1) * share_len), &mut |cells, first_value| {
                // SAFETY: the walk follows the values' layout, and the count of 1 has the stride 0.
                unsafe { add_run(table, cells, values.offset(first_value), walk.inner.strides[VALUE]) };
            });
        }
    });

    let (sums, later_tables) = bytemuck::cast_slice_mut::<u8, T::Wide>(memory.bytes_mut()).split_at_mut(table_len);
    for table in later_tables.chunks_exact(table_len) {
        for (sum, &more) in sums.iter_mut().zip(table) {
            *sum = T::add(*sum, more);
        }
    }
    deliver::<T>(&mut sums[..walk.cells], walk, count, target)
}

/// Adds values that lie `stride` apart to their `cells` of a `table`.
///
/// # Safety
/// There is a value for each of `cells`.
#[inline(always)]
unsafe fn add_run<T: Accumulate>(table: &mut [T::Wide], cells: &[usize], values: SharedPointer<T>, stride: isize) {
    for (index, &cell) in cells.iter().enumerate() {
        // SAFETY: the caller's promise.
        let value = unsafe { values.offset(index as isize * stride).get().read() };
        table[cell] = T::add(table[cell], value.to_wide());
    }
}

/// Adds each of `sums`, which `count` terms have made, to its cell of the `target`.
fn deliver<T: Accumulate>(sums: &mut [T::Wide], walk: &Walk, count: usize, target: &mut RawRef) -> Result<()> {
    let loops = loops_over_cells(target.layout());
    let target = SharedPointer::<T>::to_modify(target)?;
    let add_to = |offset: isize, sum: T::Wide| {
        let element = target.offset(offset).get();
        // SAFETY: the offset is that of a cell, and each cell is one thread's.
        unsafe {
            // A cell without terms keeps its bits, which adding 0 might change.
            let old = element.read();
            let new = T::from_wide(T::add(old.to_wide(), sum));
            element.write(select_unpredictable(sum == T::Wide::zeroed(), old, new));
        }
    };

    if sums.len() / SPARSE_CELLS_PER_TERM > count {
        walk.in_runs(0..count, &mut |cells, _| {
            for &cell in cells.iter().filter(|&&cell| cell < walk.cells) {
                add_to(offset_at(&loops, 0, cell), std::mem::replace(&mut sums[cell], T::Wide::zeroed()));
            }
        });
        return Ok(());
    }

    in_tasks(sums.len(), 1, &|cells| {
        let mut cell = cells.start;
        tasks::walk(&loops, cells, |[offset]| {
            add_to(offset, sums[cell]);
            cell += 1;
        });
    });
    Ok(())
}

/// The way through the terms, which finds each one's cell.
struct Walk<'a> {
    /// The loop that a run follows.
    inner: Loop,
    outer: Vec<Loop>,
    keys: SharedPointer<u8>,
    key_type: DType,
    lookup: Option<Lookup<'a>>,
    bins: usize,
    /// The cells from one bin to the next.
    bin_step: usize,
    cells: usize,
}

impl<'a> Walk<'a> {
    fn new(terms: &Terms<'a>, target: &Layout) -> Result<Self> {
        let cells = target.packed_like(target.shape())?;
        let mut outer = terms.loops(&cells);
        let inner = match outer.iter().position(|each| each.len >= SHORT_LOOP) {
            Some(place) => outer.remove(place),
            None if outer.is_empty() => Loop::unit(OPERANDS),
            None => outer.remove(0),
        };
        Ok(Self {
            inner,
            outer,
            keys: SharedPointer::to_read(terms.keys)?,
            key_type: terms.keys.dtype(),
            lookup: terms.edges.map(Lookup::new),
            bins: cells.shape()[terms.axis],
            bin_step: cells.strides()[terms.axis] as usize,
            cells: cells.len(),
        })
    }

    /// Calls `visit` for each run of the `terms`, with their cells and the offset of the first one's value. A term without a bin has
    /// the cell after the last.
    fn in_runs(&self, terms: Range<usize>, visit: &mut dyn FnMut(&[usize], isize)) {
        let mut buffer = [0; RUN_LEN];
        let mut start = terms.start;
        while start < terms.end {
            let along = start % self.inner.len;
            let mut offsets = [CELL, KEY, VALUE].map(|operand| along as isize * self.inner.strides[operand]);
            add_offsets(&self.outer, start / self.inner.len, &mut offsets);

            let cells = &mut buffer[..RUN_LEN.min(self.inner.len - along).min(terms.end - start)];
            // SAFETY: the keys have the type that each branch reads, and the run stays within the inner loop.
            unsafe {
                match &self.lookup {
                    Some(lookup) => {
                        with_dtype!(self.key_type, K => self.find_cells(offsets, cells, |key: K| lookup.bin_of(cast(key))));
                    }
                    None => self.find_cells(offsets, cells, |index: u32| index as usize),
                }
            }
            visit(cells, offsets[VALUE]);
            start += cells.len();
        }
    }

    /// Fills `cells` for the run at `offsets`.
    ///
    /// # Safety
    /// The keys have the type `K`, and the run has one for each of `cells`.
    #[inline(never)]
    unsafe fn find_cells<K: Element>(
        &self,
        offsets: [isize; OPERANDS],
        cells: &mut [usize],
        bin_of: impl Fn(K) -> usize,
    ) {
        let mut key = SharedPointer::<K>::new(self.keys.get()).offset(offsets[KEY]);
        let mut in_first_bin = offsets[CELL] as usize;
        let key_stride = self.inner.strides[KEY];
        let cell_stride = self.inner.strides[CELL] as usize;
        for cell in cells {
            // SAFETY: the caller's promise.
            let bin = bin_of(unsafe { key.get().read() });
            let in_bin = in_first_bin.wrapping_add(bin.wrapping_mul(self.bin_step));
            *cell = select_unpredictable(bin < self.bins, in_bin, self.cells);
            key = key.offset(key_stride);
            in_first_bin += cell_stride;
        }
    }
}
