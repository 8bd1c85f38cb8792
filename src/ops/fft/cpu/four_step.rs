//! One long line on all threads, by the four-step algorithm.
//!
//! The line is *folded* into a matrix, row after row. Its transform is then two *passes* over memory:
//! 1. each column is transformed, multiplied by twiddles, and written as a row of a second matrix;
//! 2. each column of that matrix is transformed in place, which leaves the result in order.
//!
//! Neighbouring columns are the lines of a [tile](super::tile). A thread fills a *group* of several tiles at once, since
//! memory is slow to give one cache line of each row.

use std::ops::Range;
use std::sync::Arc;

use pulp::{Arch, Simd, WithSimd};

use super::axis::LONGEST_TILE;
use super::lines::MOST_LINES;
use super::prefetch::Stream;
use super::recipe::Recipe;
use super::tile::{self, Sweeps};
use super::transpose;
use super::vector::{Precision, Vector};
use crate::array::{CACHE_LINE, cast};
use crate::ops::fft::numbers::{root_of_unity, small_prime_factors, suits_tiles};
use crate::ops::fft::problem::Variant;
use crate::ops::pointer::{SharedPointer, prefetch_cache_line};
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{Complex, Device};

/// The most bytes in a group of tiles, which must stay in the second-level cache.
const GROUP_BYTES: usize = 512 << 10;
/// The most tiles in a group.
const MOST_TILES: usize = 8;
/// How many rows of a matrix ahead of its copy a row is fetched.
const ROWS_AHEAD: usize = 8;

/// The plan for lines of one length without gaps.
pub(super) struct FourStep<F> {
    arch: Arch,
    passes: [Pass<F>; 2],
    /// The twiddles for the first column of each tile of the first pass, one tile after another.
    tile_twiddles: Vec<Complex<F>>,
    /// The further factor for each column of any tile, one position after another.
    lane_twiddles: Vec<Complex<F>>,
}

/// The transform of each column of a row-major matrix.
struct Pass<F> {
    arch: Arch,
    rows: usize,
    columns: usize,
    /// The columns in a full group.
    group_width: usize,
    sweeps: Sweeps<F>,
    /// The offset in a tile for each row of the matrix, before the transform and after it.
    offsets: [Vec<i32>; 2],
}

/// The rows of the squarest matrix that `len` folds into, if its rows and columns both suit a tile.
fn folded_rows(len: usize) -> Option<usize> {
    if len <= LONGEST_TILE {
        return None;
    }
    small_prime_factors(len)?;
    let folds = |rows: &usize| len.is_multiple_of(*rows) && suits_tiles(*rows) && suits_tiles(len / rows);
    // A tile's offsets are 32-bit numbers.
    let fits = |rows: &usize| i32::try_from(len / rows * CACHE_LINE).is_ok();
    (MOST_LINES..=len.isqrt()).rev().find(folds).filter(fits)
}

impl<F: Precision> FourStep<F> {
    /// The plan for lines of `len` whose elements are `steps` apart, unless they cannot be folded. Its tables are large, so
    /// the plans for arrays of other shapes share it.
    pub fn shared(arch: Arch, len: usize, steps: [isize; 2], variant: Variant) -> Option<Arc<Self>> {
        if steps != [1, 1] || matches!(arch, Arch::Scalar) {
            return None;
        }
        let rows = folded_rows(len)?;
        let key = (len, variant, std::mem::discriminant(&arch));
        Device::cpu().plans().get_or_build(key, |_| Ok(Self::new(arch, rows, len / rows, variant))).ok()
    }

    fn new(arch: Arch, rows: usize, columns: usize, variant: Variant) -> Self {
        // The origin is at some row and column of the input's matrix, and of the output's, which has the transposed shape.
        // Counting all four indices from there does the centring.
        let len = rows * columns;
        let origin = variant.origin(len);
        let first = Pass::new(arch, [rows, columns], [origin / columns, origin % rows], variant.inverse);
        let second = Pass::new(arch, [columns, rows], [origin % columns, origin / rows], variant.inverse);

        let twiddle = |column: isize, position: usize| {
            let frequency = position as isize - (origin % rows) as isize;
            let root = root_of_unity((column * frequency).rem_euclid(len as isize) as usize, len);
            cast::<_, Complex<F>>(if variant.inverse { root.conj() } else { root })
        };
        let width = tile::width::<F>();
        let mut tile_twiddles = Vec::with_capacity(columns.div_ceil(width) * rows);
        for first_column in (0..columns).step_by(width) {
            let from_origin = first_column as isize - (origin % columns) as isize;
            tile_twiddles.extend((0..rows).map(|position| twiddle(from_origin, position)));
        }
        let mut lane_twiddles = Vec::with_capacity(rows * width);
        for position in 0..rows {
            lane_twiddles.extend((0..width).map(|lane| twiddle(lane as isize, position)));
        }
        Self { arch, passes: [first, second], tile_twiddles, lane_twiddles }
    }

    /// Transforms the line at `from` into that at `to`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's length, are the same or apart, and nothing else uses the second.
    pub unsafe fn run(&self, from: *mut Complex<F>, to: *mut Complex<F>, scale: Option<F>) {
        // The first pass transposes, which it cannot do in place.
        let scratch_len = if from == to { self.passes[0].rows * self.passes[0].columns } else { 0 };
        with_scratch(scratch_len, |scratch: &mut [Complex<F>]| {
            let between = if from == to { scratch.as_mut_ptr() } else { to };
            let [from, between, to] = [from, between, to].map(|start| SharedPointer::new(start.cast()));
            // SAFETY: the caller's promise, and `between` is as long as a line and apart from `from`.
            unsafe {
                self.first_pass(from, between, scale);
                self.second_pass(between, to);
            }
        });
    }

    /// # Safety
    /// The lines have this plan's length and are apart, and nothing else uses the second.
    unsafe fn first_pass(&self, from: SharedPointer<Complex<F>>, to: SharedPointer<Complex<F>>, scale: Option<F>) {
        let pass = &self.passes[0];
        let width = tile::width::<F>();
        pass.for_each_group(&|columns, tiles| {
            // SAFETY: the caller's promise.
            unsafe { pass.copy_group::<true>(from, columns.clone(), tiles) };
            for (first_column, tile) in columns.clone().step_by(width).zip(tiles.chunks_exact_mut(pass.tile_len())) {
                let tile = tile.as_mut_ptr().cast::<F>();
                let to = to.offset((first_column * pass.rows) as isize).get();
                let output = Stream { next: to.cast_const().cast(), step: CACHE_LINE as isize };
                let line_count = width.min(columns.end - first_column);
                // SAFETY: the tile is the pass's.
                unsafe { pass.sweeps.run(tile, scale, [Some(output), None]) };
                self.arch.dispatch(TwiddleAndStore { plan: self, tile, first_column, line_count, to });
            }
        });
    }

    /// # Safety
    /// The lines have this plan's length, are the same or apart, and nothing else uses the second.
    unsafe fn second_pass(&self, from: SharedPointer<Complex<F>>, to: SharedPointer<Complex<F>>) {
        let pass = &self.passes[1];
        // SAFETY: the caller's promise, the tiles are the pass's, and each column is in one group only.
        pass.for_each_group(&|columns, tiles| unsafe {
            pass.copy_group::<true>(from, columns.clone(), tiles);
            for tile in tiles.chunks_exact_mut(pass.tile_len()) {
                pass.sweeps.run(tile.as_mut_ptr().cast(), None, [None, None]);
            }
            pass.copy_group::<false>(to, columns, tiles);
        });
    }
}

/// What is done to a group, given its columns and its tiles.
type GroupTask<'a, F> = dyn Fn(Range<usize>, &mut [Complex<F>]) + Sync + 'a;

impl<F: Precision> Pass<F> {
    /// Plans for a matrix whose columns have their origin at `origins`, before the transform and after it.
    fn new(arch: Arch, [rows, columns]: [usize; 2], origins: [usize; 2], inverse: bool) -> Self {
        let recipe = Recipe::new(rows, Variant { inverse, centered: false }).expect("the length suits a tile");
        let mut offsets = [tile::offsets::<F>(&recipe.input_rows), tile::offsets::<F>(&recipe.output_rows)];
        offsets[0].rotate_right(origins[0]);
        offsets[1].rotate_right(origins[1]);

        let tiles = (GROUP_BYTES / (rows * CACHE_LINE)).clamp(1, MOST_TILES);
        Self {
            arch,
            rows,
            columns,
            group_width: tiles * tile::width::<F>(),
            sweeps: Sweeps::new(arch, &recipe),
            offsets,
        }
    }

    /// The elements from one tile of a group to the next. A spare row keeps the tiles from sharing sets of the cache.
    fn tile_len(&self) -> usize {
        (self.rows + 1) * tile::width::<F>()
    }

    /// Calls `task` for each group, on several threads.
    fn for_each_group(&self, task: &GroupTask<'_, F>) {
        in_tasks(self.columns.div_ceil(self.group_width), self.rows * self.group_width, &|groups| {
            for group in groups {
                let columns = group * self.group_width..self.columns.min((group + 1) * self.group_width);
                let tile_count = columns.len().div_ceil(tile::width::<F>());
                with_scratch(tile_count * self.tile_len(), |tiles| task(columns, tiles));
            }
        });
    }

    /// Copies `columns` of `matrix` into `tiles`, or back unless `INTO_TILES`.
    ///
    /// # Safety
    /// The matrix is this pass's, the columns and the tiles are one group's, and nothing else writes what is copied.
    unsafe fn copy_group<const INTO_TILES: bool>(
        &self,
        matrix: SharedPointer<Complex<F>>,
        columns: Range<usize>,
        tiles: &mut [Complex<F>],
    ) {
        if INTO_TILES && !columns.len().is_multiple_of(tile::width::<F>()) {
            // What was left in the idle lanes may be subnormal, and slow.
            let last_tile = tiles.len() - self.tile_len();
            tiles[last_tile..].fill(Complex::default());
        }
        let start = matrix.offset(columns.start as isize).get();
        self.arch.dispatch(CopyGroup::<F, INTO_TILES> {
            pass: self,
            start,
            count: columns.len(),
            tiles: tiles.as_mut_ptr(),
        });
    }
}

/// Copies `count` columns from `start` on. Built only by [`Pass::copy_group`], whose promises it relies on.
struct CopyGroup<'a, F, const INTO_TILES: bool> {
    pass: &'a Pass<F>,
    start: *mut Complex<F>,
    count: usize,
    tiles: *mut Complex<F>,
}

impl<F: Precision, const INTO_TILES: bool> WithSimd for CopyGroup<'_, F, INTO_TILES> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { pass, start, count, tiles } = self;
        let width = tile::width::<F>();
        let tile_len = pass.tile_len();
        let ahead = ROWS_AHEAD * pass.columns;
        let copy = |outside: *mut Complex<F>, inside: *mut Complex<F>, len: usize| {
            let (from, to) = if INTO_TILES { (outside, inside) } else { (inside, outside) };
            // SAFETY: one is part of a row of the matrix, and the other of a row of a tile.
            unsafe { to.copy_from_nonoverlapping(from, len) };
        };

        for (row, &offset) in pass.offsets[usize::from(!INTO_TILES)].iter().enumerate() {
            let mut outside = start.wrapping_add(row * pass.columns);
            let mut inside = tiles.wrapping_offset(offset as isize / 2);
            for _ in 0..count / width {
                prefetch_cache_line(outside.wrapping_add(ahead).cast_const().cast());
                copy(outside, inside, width);
                outside = outside.wrapping_add(width);
                inside = inside.wrapping_add(tile_len);
            }
            if !count.is_multiple_of(width) {
                copy(outside, inside, count % width);
            }
        }
    }
}

/// Multiplies the first `line_count` lines of a tile by their twiddles, and writes them one after another from `to` on.
/// Built only by [`FourStep::first_pass`], whose promises it relies on.
struct TwiddleAndStore<'a, F> {
    plan: &'a FourStep<F>,
    tile: *mut F,
    first_column: usize,
    line_count: usize,
    to: *mut Complex<F>,
}

impl<F: Precision> WithSimd for TwiddleAndStore<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { plan, tile, first_column, line_count, to } = self;
        let width = tile::width::<F>();
        let lanes = Vector::<F, S>::LANES;
        let offsets = &plan.passes[0].offsets[1][..];
        let len = offsets.len();
        let tile_twiddles = &plan.tile_twiddles[first_column / width * len..][..len];

        let mut block = [Vector::splat(simd, F::zero()); MOST_LINES];
        let mut unwanted = [Complex::<F>::default(); MOST_LINES];
        let unwanted = unwanted.as_mut_ptr();
        for first_line in (0..line_count).step_by(lanes) {
            for first in (0..len).step_by(lanes) {
                // The last block overlaps the one before it rather than the line's end.
                let first = first.min(len - lanes);
                for (position, twiddled) in (first..).zip(&mut block[..lanes]) {
                    let of_lanes = plan.lane_twiddles.as_ptr().wrapping_add(position * width + first_line);
                    let in_tile = tile.wrapping_offset(offsets[position] as isize).wrapping_add(2 * first_line);
                    // SAFETY: both have `width` elements for each position.
                    let [of_lanes, value] =
                        unsafe { [Vector::load(simd, of_lanes.cast()), Vector::load(simd, in_tile)] };
                    *twiddled = value.product(of_lanes).product(value.splat_pair(tile_twiddles[position]));
                }

                let output = |i: usize| {
                    let line = first_line + i;
                    if line < line_count { to.wrapping_add(line * len + first) } else { unwanted }
                };
                // SAFETY: the runs are a vector of `block`, and `lanes` elements of a line or of `unwanted`.
                unsafe { transpose::block::<F, S>(|j| block[j].as_ptr(), output) };
            }
        }
    }
}
