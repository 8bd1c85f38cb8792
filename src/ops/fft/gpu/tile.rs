//! How a workgroup divides a transform among its threads and its shared memory, as plain data.

use crate::device::Limits;
use crate::ops::fft::numbers::{LARGEST_RADIX, small_prime_factors};

/// The longest butterfly that is not a prime. Sixteen complex values leave a thread registers to spare.
const LARGEST_COMPOSITE_RADIX: usize = 16;
/// The complex values that a thread may hold at once, unless a prime radix needs more.
const MOST_VALUES_PER_THREAD: usize = 24;
const MOST_THREADS: usize = 512;
/// Sixteen elements fill the banks of shared memory.
pub(super) const BANKS: usize = 16;
const ELEMENT_BYTES: usize = 8;

pub(super) struct Tile {
    pub len: usize,
    /// One stage of the Stockham algorithm each, largest first.
    pub radices: Vec<usize>,
    pub threads_per_line: usize,
    pub lines: usize,
    /// Whether shared memory skips one slot in every [`BANKS`], which spreads the first stage's writes over them.
    pub padded: bool,
    /// The distance between lines in shared memory.
    pub pitch: usize,
}

impl Tile {
    /// `None` if a line does not fit a workgroup. `side_by_side` says that neighbouring threads take neighbouring lines.
    pub fn new(len: usize, side_by_side: bool, limits: &Limits) -> Option<Self> {
        let slots = limits.workgroup_bytes as usize / ELEMENT_BYTES;
        let most_threads = MOST_THREADS.min(limits.workgroup_size as usize);
        if len > slots {
            return None;
        }
        let radices = radices(len)?;
        let threads_per_line = threads_per_line(len, &radices, most_threads)?;
        let filling = 1 << (limits.tuning.fft_threads / threads_per_line).max(1).ilog2();
        let wanted = if side_by_side { filling.max(limits.tuning.fft_lines) } else { filling };

        let pitch = |lines: usize, padded: bool| match (padded, side_by_side) {
            (false, _) => len,
            (true, false) => len + len / BANKS,
            // Then the lines and positions that half a warp touches fall in different banks.
            (true, true) => (len + len / BANKS).next_multiple_of(BANKS) + (BANKS / lines).max(1) % BANKS,
        };
        let line_counts = std::iter::successors(Some(wanted), |&lines| (lines > 1).then_some(lines / 2));
        // Conflicts between banks cost less than memory transactions that are under 64 bytes.
        let choices = line_counts
            .flat_map(|lines| [(lines, true), (lines, false)])
            .filter(|&(lines, padded)| padded || lines <= 8);
        let (lines, padded) = choices.into_iter().find(|&(lines, padded)| {
            lines * threads_per_line <= most_threads && (radices.len() == 1 || lines * pitch(lines, padded) <= slots)
        })?;
        Some(Self { len, threads_per_line, lines, padded, pitch: pitch(lines, padded), radices })
    }

    /// How many butterflies of `radix` each thread does.
    pub fn rounds(&self, radix: usize) -> usize {
        (self.len / radix).div_ceil(self.threads_per_line)
    }
}

/// The fewest radices whose product is `len`, and among those the most even.
pub(super) fn radices(len: usize) -> Option<Vec<usize>> {
    fn best(len: usize, largest: usize) -> Option<Vec<usize>> {
        if len == 1 {
            return Some(Vec::new());
        }
        let is_radix = |radix: usize| radix <= LARGEST_COMPOSITE_RADIX || (2..radix).all(|d| !radix.is_multiple_of(d));
        (2..=largest)
            .filter(|&radix| len.is_multiple_of(radix) && is_radix(radix))
            .filter_map(|radix| Some([vec![radix], best(len / radix, radix)?].concat()))
            .min_by_key(|radices| (radices.len(), radices.iter().sum::<usize>()))
    }
    small_prime_factors(len).and_then(|_| best(len, LARGEST_RADIX))
}

/// The count that leaves the fewest threads idle over all stages.
fn threads_per_line(len: usize, radices: &[usize], most_threads: usize) -> Option<usize> {
    let most_values = MOST_VALUES_PER_THREAD.max(radices[0]);
    let values = |threads: usize| radices.iter().map(move |&radix| (len / radix).div_ceil(threads) * radix);
    (1..=most_threads.min(len))
        .rev()
        .filter(|&threads| values(threads).all(|held| held <= most_values))
        .min_by_key(|&threads| threads * values(threads).sum::<usize>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_smooth_length_to_1024_fits_the_smallest_limits() {
        let limits = Limits::of(&wgpu::Limits::default());
        for len in (2..=1024).filter(|&len| small_prime_factors(len).is_some()) {
            for side_by_side in [false, true] {
                let tile = Tile::new(len, side_by_side, &limits).unwrap_or_else(|| panic!("length {len}"));
                assert_eq!(tile.radices.iter().product::<usize>(), len);
                assert!(tile.lines * tile.threads_per_line <= 256, "length {len}");
                assert!(tile.radices.len() == 1 || tile.lines * tile.pitch * 8 <= 16_384, "length {len}");
            }
        }
    }
}
