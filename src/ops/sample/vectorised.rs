//! Linear interpolation in single precision on the CPU, with one value in each SIMD *lane*.
//!
//! A *side* is one sampled axis of the image, and a point lies in a *cell* that has a pixel at each corner. The lanes know nothing of
//! borders or special values. The few values that those touch are done again, one at a time.

use std::ops::{AddAssign, Mul};

use pulp::Arch;

use super::lookup::{COORDINATES, IMAGE, INDICES, Lookup, OPERANDS, Side, VALUES};
use super::taps::{LARGEST_FAST_DISPLACEMENT, Offsets, fast_floor};
use crate::array::RawRef;
use crate::layout::{Loop, add_offsets, loop_count};
use crate::ops::pointer::SharedPointer;
use crate::ops::simd::with_simd;
use crate::ops::tasks::in_tasks;
use crate::{Element, Result};

/// The values that are found together.
const LANES: usize = 128;
/// Shorter rows leave too many lanes empty.
const SHORTEST_ROW: usize = 16;
const MOST_SIDES: usize = 3;
/// One value costs about as much as copying this many elements.
const COST_PER_VALUE: usize = 2;

/// Finds one value in any case, from the image and the offsets that the lookup's loops give.
type OneValue<'a, T> = &'a (dyn Fn(SharedPointer<T>, Offsets) -> T + Sync);

/// Whether [`read`] can do a linear `lookup`: the values' rows are long enough, and the image has cells that an `i32` can reach.
pub(super) fn suits(lookup: &Lookup) -> bool {
    let Some(row) = lookup.loops(|_| true, &[]).into_iter().next() else { return false };
    let within_image: usize = lookup.sides.iter().map(|side| (side.len - 1) * side.stride.unsigned_abs()).sum();
    let reach = within_image.saturating_add(row.strides[IMAGE].unsigned_abs().saturating_mul(LANES));
    let has_cells = lookup.sides.iter().all(|side| side.len > 1);
    row.len >= SHORTEST_ROW && row.strides[VALUES] == 1 && has_cells && reach <= i32::MAX as usize
}

/// Overwrites `values` with what a `lookup` that [`suits`] finds in `image`. `one_value` takes the hard cases.
pub(super) fn read<T>(lookup: &Lookup, image: &RawRef, values: &mut RawRef, one_value: OneValue<T>) -> Result<()>
where
    T: Element + AddAssign + Mul<f32, Output = T>,
{
    let loops = lookup.loops(|_| true, &[]);
    let coordinates = lookup.coordinates.expect("a warp has coordinates");
    let reader = Reader {
        sides: &lookup.sides,
        row: &loops[0],
        coordinates: SharedPointer::to_read(coordinates)?,
        coordinate_step: lookup.coordinate_step(),
        image: SharedPointer::<T>::to_read(image)?,
        values: SharedPointer::to_overwrite(values)?,
        one_value,
    };

    let arch = Arch::new();
    in_tasks(loop_count(&loops), COST_PER_VALUE, &|iterations| {
        let mut cells = Cells {
            first_corners: [0; LANES],
            is_easy: [0; LANES],
            weights: [[[0.0; LANES]; 2]; MOST_SIDES],
            pairs: [[T::default(); 2]; LANES],
        };
        let mut index = iterations.start;
        while index < iterations.end {
            let mut offsets = [0; OPERANDS];
            add_offsets(&loops, index, &mut offsets);
            let count = (reader.row.len - index % reader.row.len).min(iterations.end - index).min(LANES);
            with_simd(
                arch,
                #[inline(always)]
                // SAFETY: the values are in one row of the loops, and no other task has them.
                || unsafe { reader.read_lanes(offsets, count, &mut cells) },
            );
            index += count;
        }
    });
    Ok(())
}

/// The cell of each lane's point.
#[repr(align(64))]
struct Cells<T> {
    /// The offset of the cell's first pixel. It is of some cell of the image, even if the point is outside.
    first_corners: [i32; LANES],
    /// 1 if the lane's result is right, and 0 if it must be done again.
    is_easy: [u32; LANES],
    /// For each side, the weights of the near pixel and of the far one.
    weights: [[[f32; LANES]; 2]; MOST_SIDES],
    /// Two pixels of the cell, once they have been read.
    pairs: [[T; 2]; LANES],
}

/// The operands of one call of [`read`].
struct Reader<'a, T> {
    sides: &'a [Side],
    /// The innermost loop, which the lanes lie along.
    row: &'a Loop,
    coordinates: SharedPointer<f32>,
    coordinate_step: isize,
    image: SharedPointer<T>,
    values: SharedPointer<T>,
    one_value: OneValue<'a, T>,
}

impl<T: Element + AddAssign + Mul<f32, Output = T>> Reader<'_, T> {
    /// Finds `count` values, which are at most [`LANES`], from `offsets` on.
    ///
    /// # Safety
    /// The values are in one row of the lookup's loops, and no other thread uses them.
    #[inline(always)]
    unsafe fn read_lanes(&self, offsets: Offsets, count: usize, cells: &mut Cells<T>) {
        let count = count.min(LANES);
        for lane in 0..count {
            cells.first_corners[lane] = lane as i32 * self.row.strides[IMAGE] as i32;
            cells.is_easy[lane] = 1;
        }
        for number in 0..self.sides.len() {
            // SAFETY: the caller's promise.
            unsafe { self.locate(number, offsets, count, cells) };
        }

        // SAFETY: the caller's promise, and `suits` has seen that values lie side by side.
        let values = unsafe { std::slice::from_raw_parts_mut(self.values.offset(offsets[VALUES]).get(), count) };
        values.fill(T::default());
        // The pixels of a cell are read in pairs, along the side where they are closest.
        let paired = (0..self.sides.len()).min_by_key(|&number| self.sides[number].stride.unsigned_abs()).unwrap_or(0);
        for corner in 0..1 << self.sides.len() {
            if corner >> paired & 1 == 0 {
                // SAFETY: the cells lie in the image that starts at this offset.
                unsafe { self.add_pair(corner, paired, offsets[IMAGE], cells, values) };
            }
        }

        // A pixel that is not finite must not count where its weight is 0, but here it has made NaN.
        let mut are_all_easy = 1;
        for (is_easy, value) in cells.is_easy.iter_mut().zip(&*values) {
            #[allow(clippy::eq_op, reason = "NaN differs from itself, also as a part of a complex number")]
            let is_number = *value == *value;
            *is_easy &= u32::from(is_number);
            are_all_easy &= *is_easy;
        }
        if are_all_easy == 0 {
            self.redo_hard_lanes(offsets, &cells.is_easy, values);
        }
    }

    /// Moves each lane's cell along side `number` to its point, and finds that side's weights.
    ///
    /// # Safety
    /// The `count` values from `offsets` on are in one row of the lookup's loops.
    #[inline(always)]
    unsafe fn locate(&self, number: usize, offsets: Offsets, count: usize, cells: &mut Cells<T>) {
        // The compiler vectorises best where it can see that arrays do not overlap, as with one on the stack.
        let mut lanes = [0.0; LANES];
        let first = self.coordinates.offset(offsets[COORDINATES] + number as isize * self.coordinate_step);
        let stride = self.row.strides[COORDINATES];
        // The pairs of a plane's coordinates are the usual case, and a constant stride takes them apart faster.
        // SAFETY: the caller's promise.
        unsafe {
            if stride == 2 {
                copy_strided(first, 2, &mut lanes[..count])
            } else {
                copy_strided(first, stride, &mut lanes[..count])
            }
        }

        let side = &self.sides[number];
        let last_cell = side.len as u32 - 2;
        let side_stride = side.stride as i32;
        let first_index = offsets[INDICES + number] as i32;
        let index_step = self.row.strides[INDICES + number] as i32;
        for (lane, slot) in lanes[..count].iter_mut().enumerate() {
            let displacement = *slot;
            let whole = fast_floor(displacement);
            // A cell below 0 becomes a large `u32`, so one comparison checks both ends.
            let cell = (first_index + lane as i32 * index_step).wrapping_add(whole) as u32;
            cells.is_easy[lane] &=
                u32::from(displacement.abs() < LARGEST_FAST_DISPLACEMENT) & u32::from(cell <= last_cell);
            cells.first_corners[lane] += cell.min(last_cell) as i32 * side_stride;
            *slot = displacement - whole as f32;
        }

        let [near_weights, far_weights] = &mut cells.weights[number];
        for lane in 0..count {
            near_weights[lane] = 1.0 - lanes[lane];
            far_weights[lane] = lanes[lane];
        }
    }

    /// Adds to `values` the pixel at one `corner` of each cell, and the next one along the side `paired`. The corner's bits choose the near
    /// or the far pixel along each side.
    ///
    /// # Safety
    /// `cells` have been located for these values, in the image that starts at `image_offset`. The corner is near along `paired`.
    #[inline(always)]
    unsafe fn add_pair(
        &self,
        corner: usize,
        paired: usize,
        image_offset: isize,
        cells: &mut Cells<T>,
        values: &mut [T],
    ) {
        static ONES: [f32; LANES] = [1.0; LANES];
        let mut pixels = self.image.offset(image_offset);
        let mut other_weights = [&ONES; MOST_SIDES - 1];
        for (slot, number) in (0..self.sides.len()).filter(|&number| number != paired).enumerate() {
            let is_far = corner >> number & 1;
            pixels = pixels.offset(is_far as isize * self.sides[number].stride);
            other_weights[slot] = &cells.weights[number][is_far];
        }

        let count = values.len().min(LANES);
        let stride = self.sides[paired].stride;
        for (pair, &offset) in cells.pairs[..count].iter_mut().zip(&cells.first_corners) {
            let near = pixels.offset(offset as isize);
            // SAFETY: the caller's promise. Neighbours in memory take one read.
            *pair = unsafe { if stride == 1 { *near.get().cast() } else { [*near.get(), *near.offset(stride).get()] } };
        }

        let [near_weights, far_weights] = &cells.weights[paired];
        for lane in 0..count {
            let [near, far] = cells.pairs[lane];
            let weight = other_weights[0][lane] * other_weights[1][lane];
            values[lane] += near * (weight * near_weights[lane]);
            values[lane] += far * (weight * far_weights[lane]);
        }
    }

    #[inline(never)]
    fn redo_hard_lanes(&self, offsets: Offsets, is_easy: &[u32], values: &mut [T]) {
        for (lane, value) in values.iter_mut().enumerate() {
            if is_easy[lane] == 0 {
                let own = std::array::from_fn(|operand| offsets[operand] + lane as isize * self.row.strides[operand]);
                *value = (self.one_value)(self.image, own);
            }
        }
    }
}

/// Fills `lanes` with the numbers that lie `stride` apart from `first` on.
///
/// # Safety
/// Those numbers can be read.
#[inline(always)]
unsafe fn copy_strided(first: SharedPointer<f32>, stride: isize, lanes: &mut [f32]) {
    for (lane, slot) in lanes.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *slot = unsafe { *first.offset(lane as isize * stride).get() };
    }
}
