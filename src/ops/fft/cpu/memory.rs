//! The memory of the CPU's plans, worked out without building them.

use super::axis::LONGEST_TILE;
use super::by_line;
use super::lines::MOST_LINES;
use crate::ops::fft::memory::AxisMemory;

/// RustFFT splits off the factors up to this, and transforms what is left by Rader's or Bluestein's algorithm.
const LARGEST_SPLIT_FACTOR: usize = 11;
/// The most by which its Bluestein's algorithm lengthens a line, with AVX and without.
const BLUESTEIN_GROWTH: f64 = if cfg!(target_arch = "x86_64") { 2.3 } else { 3.0 };

/// For `lines` of `len`.
pub fn axis_memory<F>(len: usize, lines: f64, is_contiguous: bool) -> AxisMemory {
    if len <= LONGEST_TILE {
        let tiles = lines.min((rayon::current_num_threads() * MOST_LINES) as f64);
        return AxisMemory { tables: 8.0 * len as f64, scratch: tiles * len as f64 };
    }

    let mut rest = len;
    for factor in 2..=LARGEST_SPLIT_FACTOR {
        while rest.is_multiple_of(factor) {
            rest /= factor;
        }
    }
    let split = if rest < len { len as f64 } else { 0.0 };
    let convolved = BLUESTEIN_GROWTH * rest as f64;
    let width = by_line::width::<F>(is_contiguous, lines as usize) as f64;
    let threads = (lines / width).ceil().min(rayon::current_num_threads() as f64);
    AxisMemory {
        tables: split + rest as f64 + 2.0 * convolved,
        scratch: threads * (width * len as f64 + split + 2.0 * convolved),
    }
}
