//! How a workgroup divides a transform among its threads and its shared memory, as plain data.

use crate::device::{Limits, WORK_PER_BYTE};
use crate::ops::fft::numbers::{LARGEST_RADIX, small_prime_factors};

/// The longest butterfly that is not a prime. Sixteen complex values leave a thread registers to spare.
const LARGEST_COMPOSITE_RADIX: usize = 16;
/// The complex values that a thread may hold at once, unless a prime radix needs more.
const MOST_VALUES_PER_THREAD: usize = 24;
const MOST_THREADS: usize = 512;
/// The threads that run in step. A workgroup that ends inside a warp leaves the rest of it idle.
const WARP: usize = 32;
/// Sixteen elements fill the banks of shared memory.
pub(super) const BANKS: usize = 16;
/// Four elements fill a 32-byte memory sector.
pub(super) const SECTOR: usize = 4;
const ELEMENT_BYTES: usize = 8;

pub(super) struct Tile {
    pub len: usize,
    /// One stage of the Stockham algorithm each, largest first.
    pub radices: Vec<usize>,
    pub threads_per_line: usize,
    pub lines: usize,
    /// The most slots of shared memory that a line may take, with its padding.
    pub most_pitch: usize,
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

        let wanted_threads = limits.tuning.fft_threads;
        let mut lines: usize = 1 << (wanted_threads / threads_per_line).max(1).ilog2();
        while !(lines * threads_per_line).is_multiple_of(WARP) && lines * threads_per_line < wanted_threads {
            lines *= 2;
        }
        if side_by_side {
            lines = lines.max(limits.tuning.fft_lines);
        }

        while lines > 0 {
            // Conflicts between banks cost less than memory transactions that are under 64 bytes.
            let least_pitch = if lines <= 2 * SECTOR { len } else { len + len / BANKS + 1 };
            if lines * threads_per_line <= most_threads && (radices.len() == 1 || lines * least_pitch <= slots) {
                return Some(Self { len, radices, threads_per_line, lines, most_pitch: slots / lines });
            }
            lines /= 2;
        }
        None
    }

    pub fn threads(&self) -> usize {
        self.lines * self.threads_per_line
    }

    /// How many butterflies of `radix` each thread does.
    pub fn rounds(&self, radix: usize) -> usize {
        (self.len / radix).div_ceil(self.threads_per_line)
    }

    /// Of reading a line, transforming it and writing it.
    pub fn work_per_line(&self) -> u64 {
        let arithmetic = 4 * self.radices.iter().sum::<usize>() as u64;
        self.len as u64 * (arithmetic + 2 * ELEMENT_BYTES as u64 * WORK_PER_BYTE)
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

/// The count that leaves the fewest threads idle over all stages. One that splits memory sectors must be an eighth better.
fn threads_per_line(len: usize, radices: &[usize], most_threads: usize) -> Option<usize> {
    let most_values = MOST_VALUES_PER_THREAD.max(radices[0]);
    let values = |threads: usize| radices.iter().map(move |&radix| (len / radix).div_ceil(threads) * radix);
    let cost = |threads: usize| {
        let eighths = if threads.is_multiple_of(SECTOR) || threads < SECTOR { 8 } else { 9 };
        eighths * threads * values(threads).sum::<usize>()
    };
    (1..=most_threads.min(len))
        .rev()
        .filter(|&threads| values(threads).all(|held| held <= most_values))
        .min_by_key(|&threads| cost(threads))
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
                assert!(tile.threads() <= 256, "length {len}");
                assert!(tile.radices.len() == 1 || tile.most_pitch >= len, "length {len}");
                assert!(tile.lines * tile.most_pitch * 8 <= 16_384, "length {len}");
            }
        }
    }

    #[test]
    fn the_usual_lengths_of_mri_fill_whole_warps_and_sectors() {
        let limits = Limits::of(&wgpu::Limits::default());
        for len in [128, 256, 320, 368, 512] {
            let tile = Tile::new(len, false, &limits).unwrap();
            assert_eq!((tile.threads() % WARP, tile.threads_per_line % SECTOR), (0, 0), "length {len}");
        }
    }
}
