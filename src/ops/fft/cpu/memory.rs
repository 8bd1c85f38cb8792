//! The memory of the CPU's plans, worked out without building them.

use super::axis::LONGEST_TILE;
use super::by_line;
use super::lines::MOST_LINES;
use crate::ops::fft::sizes::AxisMemory;

/// RustFFT splits off the factors up to this, and transforms what is left by Rader's or Bluestein's algorithm.
const LARGEST_SPLIT_FACTOR: usize = 11;
/// The most by which RustFFT lengthens a line for Bluestein's algorithm, with AVX and without.
const BLUESTEIN_GROWTH: f64 = if cfg!(target_arch = "x86_64") { 2.3 } else { 3.0 };

/// About the memory for transforming `lines` of length `len`. `is_contiguous` says that a line has no gaps. A long line that
/// is folded takes less than this, which is what RustFFT would.
pub fn axis_memory<F>(len: usize, lines: f64, is_contiguous: bool) -> AxisMemory {
    if len <= LONGEST_TILE {
        let tiles = lines.min((rayon::current_num_threads() * MOST_LINES) as f64);
        return AxisMemory { tables: 8.0 * len as f64, scratch: tiles * len as f64 };
    }

    let mut large_factors = len;
    for factor in 2..=LARGEST_SPLIT_FACTOR {
        while large_factors.is_multiple_of(factor) {
            large_factors /= factor;
        }
    }
    let split_len = if large_factors < len { len as f64 } else { 0.0 };
    let bluestein_len = BLUESTEIN_GROWTH * large_factors as f64;
    let width = by_line::width::<F>(is_contiguous, lines as usize) as f64;
    let threads = (lines / width).ceil().min(rayon::current_num_threads() as f64);
    AxisMemory {
        tables: split_len + large_factors as f64 + 2.0 * bluestein_len,
        scratch: threads * (width * len as f64 + split_len + 2.0 * bluestein_len),
    }
}
