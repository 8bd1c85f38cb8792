//! Cutting a stencil's result into tiles that fit a core's cache.
//!
//! A *tile* is a box of the result. In the cache it lies without gaps, and has room for the *halo*: the further elements that its
//! windows reach. A *side* is one of its axes, fastest first. A *run* is a stretch of a tile that one vectorised loop computes.

use super::LANES;
use super::copy::Span;
use crate::array::RawRef;
use crate::ops::stencil::stage::{Reach, Side, Stage};

/// The size of a tile with its halo, unless its window needs more. Two of them fit a second-level cache.
const TILE_BYTES: usize = 192 << 10;
/// Starting on a row of a tile costs about as much as this many elements of it.
const COST_OF_ROW: f64 = 128.0;
/// A tile stops growing at this many taps in all, so that threads can share a small image with a large window.
const MOST_WORK: usize = 1 << 22;
/// However much work it is, a tile grows to this many elements, which keep the lanes full.
const FEWEST_OUTPUTS: usize = 1 << 12;

/// How a result is cut into tiles.
pub(super) struct Tiling {
    sides: Vec<Side>,
    /// The length of a whole tile along each side, without its halo.
    lens: Vec<usize>,
    /// The stride of each side in the cache.
    strides: Vec<usize>,
}

/// One tile, which may be cut short by the end of the result.
pub(super) struct Tile<'a> {
    tiling: &'a Tiling,
    /// The index in the result of its first element, along each side.
    starts: Vec<usize>,
    lens: Vec<usize>,
}

/// The runs that cover a box of a tile. They also have some elements between its rows, which is cheaper than many short runs.
pub(super) struct Runs {
    /// Where each begins, in ascending order. What one writes past its end is thus overwritten by the next.
    pub starts: Vec<usize>,
    pub len: usize,
}

impl Tiling {
    /// The tiles for `stages`, whose windows extend along different axes.
    pub fn new(stages: &[Stage], input: &RawRef, output: &RawRef) -> Self {
        let mut window = stages[0].window.clone();
        for stage in &stages[1..] {
            for (shared, &own) in window.iter_mut().zip(&stage.window) {
                if own != Reach::NONE {
                    *shared = own;
                }
            }
        }
        let sides = Side::all(&window, input.layout(), output.layout());
        let taps = stages.iter().map(Stage::taps).sum();
        let lens = choose_lens(&sides, taps, TILE_BYTES / input.dtype().size());

        let mut strides = Vec::new();
        let mut stride = 1usize;
        for (side, len) in sides.iter().zip(&lens) {
            strides.push(stride);
            stride = stride.saturating_mul(len + halo(side));
        }
        Self { sides, lens, strides }
    }

    /// The number of tiles.
    pub fn count(&self) -> usize {
        self.sides.iter().zip(&self.lens).map(|(side, &len)| side.output_len.div_ceil(len)).product()
    }

    /// The elements of a whole tile, without its halo.
    pub fn outputs(&self) -> usize {
        self.lens.iter().product()
    }

    /// The elements of a whole tile, with its halo.
    pub fn volume(&self) -> usize {
        volume(&self.sides, &self.lens)
    }

    /// How far each tap of `window` is from the first in a tile, in row-major order.
    pub fn tap_offsets(&self, window: &[Reach]) -> Vec<usize> {
        let mut offsets = vec![0];
        for (axis, reach) in window.iter().enumerate() {
            if let Some(side) = self.sides.iter().position(|side| side.axis == Some(axis)) {
                offsets = each_with_steps(&offsets, reach.size, self.strides[side]);
            }
        }
        offsets
    }

    /// The tile with this `number`, which is below [`Self::count`].
    pub fn tile(&self, mut number: usize) -> Tile<'_> {
        let mut tile = Tile { tiling: self, starts: Vec::new(), lens: Vec::new() };
        for (side, &len) in self.sides.iter().zip(&self.lens) {
            let count = side.output_len.div_ceil(len);
            let start = number % count * len;
            tile.starts.push(start);
            tile.lens.push(len.min(side.output_len - start));
            number /= count;
        }
        tile
    }
}

fn halo(side: &Side) -> usize {
    side.reach.size - 1
}

/// The elements of a tile of `lens`, with its halo.
fn volume(sides: &[Side], lens: &[usize]) -> usize {
    sides.iter().zip(lens).fold(1, |volume, (side, len)| volume.saturating_mul(len + halo(side)))
}

/// Each of `starts` in turn, followed by the further offsets that make `count` steps of `stride` from it.
fn each_with_steps(starts: &[usize], count: usize, stride: usize) -> Vec<usize> {
    let mut offsets = Vec::with_capacity(starts.len() * count);
    for start in starts {
        offsets.extend((0..count).map(|step| start + step * stride));
    }
    offsets
}

/// The lengths of a tile with `taps` for each element, which is doubled along one side after another until the cache is full.
fn choose_lens(sides: &[Side], taps: usize, cache_elements: usize) -> Vec<usize> {
    let mut lens = vec![1; sides.len()];
    let most_volume = cache_elements.max(volume(sides, &lens).saturating_mul(4));
    while let Some(side) = most_wasteful_side(sides, &lens) {
        let outputs: usize = lens.iter().product();
        let mut longer = lens.clone();
        longer[side] = (2 * lens[side]).min(sides[side].output_len);
        if volume(sides, &longer) > most_volume
            || (outputs >= FEWEST_OUTPUTS && outputs.saturating_mul(taps) >= MOST_WORK)
        {
            break;
        }
        lens = longer;
    }
    lens
}

/// The side along which a longer tile would save most, unless the tile is the whole result.
fn most_wasteful_side(sides: &[Side], lens: &[usize]) -> Option<usize> {
    let mut worst = None;
    let mut worst_waste = 0.0;
    for (number, side) in sides.iter().enumerate() {
        if lens[number] == side.output_len {
            continue;
        }
        let mut waste = halo(side) as f64 / lens[number] as f64;
        // The first side that the tile does not span is where its rows end.
        if worst.is_none() {
            waste += COST_OF_ROW / lens[..=number].iter().product::<usize>() as f64;
        }
        if waste > worst_waste {
            worst = Some(number);
            worst_waste = waste;
        }
    }
    worst
}

impl Tile<'_> {
    /// How far the tile's first element is from the output's.
    pub fn output_offset(&self) -> isize {
        self.tiling.sides.iter().zip(&self.starts).map(|(side, &start)| start as isize * side.output_stride).sum()
    }

    /// The copy of the tile and its halo from the input into the cache.
    pub fn input_to_tile(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        for (number, side) in self.tiling.sides.iter().enumerate() {
            spans.push(Span {
                count: self.lens[number] + halo(side),
                first: self.starts[number] as i64 - side.reach.before as i64,
                from_len: side.input_len,
                from_stride: side.input_stride,
                to_stride: self.tiling.strides[number] as isize,
            });
        }
        spans
    }

    /// The copy of a tile without a halo from the input straight to its place in the output.
    pub fn input_to_output(&self) -> Vec<Span> {
        let mut spans = self.input_to_tile();
        for (span, side) in spans.iter_mut().zip(&self.tiling.sides) {
            span.to_stride = side.output_stride;
        }
        spans
    }

    /// The copy of the finished tile from the cache to its place in the output.
    pub fn tile_to_output(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        for (number, side) in self.tiling.sides.iter().enumerate() {
            let count = self.lens[number];
            let from_stride = self.tiling.strides[number] as isize;
            spans.push(Span { count, first: 0, from_len: count, from_stride, to_stride: side.output_stride });
        }
        spans
    }

    /// The runs that cover the tile and the halos of the stages that are still `to_come`.
    pub fn runs_before(&self, to_come: &[Stage]) -> Runs {
        let strides = &self.tiling.strides;
        let mut lens = self.lens.clone();
        for (len, side) in lens.iter_mut().zip(&self.tiling.sides) {
            if let Some(axis) = side.axis {
                *len += to_come.iter().map(|stage| stage.window[axis].size - 1).sum::<usize>();
            }
        }

        // A run spans as many of the first sides as makes for the fewest steps, with one more for starting each run.
        let run_len = |spanned: usize| 1 + (0..spanned).map(|side| (lens[side] - 1) * strides[side]).sum::<usize>();
        let steps =
            |&spanned: &usize| (run_len(spanned).div_ceil(LANES) + 1) * lens[spanned..].iter().product::<usize>();
        let spanned = (1..=lens.len()).min_by_key(steps).expect("there is a side");

        let mut starts = vec![0];
        for side in (spanned..lens.len()).rev() {
            starts = each_with_steps(&starts, lens[side], strides[side]);
        }
        Runs { starts, len: run_len(spanned) }
    }
}
