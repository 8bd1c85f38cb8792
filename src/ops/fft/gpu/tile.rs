//! How a workgroup divides a transform among its threads and its shared memory, as plain data.
//!
//! A *tile* is the few lines that one workgroup transforms. Each *stage* of the Stockham algorithm applies
//! *butterflies*, which are short transforms whose length is the stage's *radix*. A thread does one butterfly in each
//! *round* of a stage. A *slot* of shared memory holds one complex number.

use crate::device::{Limits, WORK_PER_BYTE};
use crate::ops::fft::numbers::{LARGEST_RADIX, small_prime_factors};

/// The longest butterfly that is not a prime. Sixteen complex values leave a thread registers to spare.
const LARGEST_COMPOSITE_RADIX: usize = 16;
/// The complex values that a thread may hold at once, unless a prime radix needs more.
const MOST_VALUES_PER_THREAD: usize = 24;
const MOST_THREADS: usize = 512;
/// The threads that run in step. A workgroup that ends inside a warp leaves the rest of it idle.
const WARP: usize = 32;
/// Shared memory is divided into *banks*, each of which serves one address at a time. Sixteen elements fill them all.
pub(super) const BANKS: usize = 16;
/// Global memory is moved in *sectors* of 32 bytes, which four elements fill.
pub(super) const SECTOR: usize = 4;
const ELEMENT_BYTES: usize = 8;

/// The lines that one workgroup transforms, and how its threads share them.
pub(super) struct Tile {
    /// The length of each line.
    pub len: usize,
    /// The radix of each stage, largest first.
    pub radices: Vec<usize>,
    pub threads_per_line: usize,
    pub lines: usize,
    /// The most slots of shared memory that a line may take, with its padding.
    pub most_pitch: usize,
}

impl Tile {
    /// Sizes the tile for lines of `len`, or gives `None` if not even one fits a workgroup.
    ///
    /// `side_by_side` says that neighbouring threads take neighbouring lines.
    pub fn new(len: usize, side_by_side: bool, limits: &Limits) -> Option<Self> {
        let slots = limits.workgroup_bytes as usize / ELEMENT_BYTES;
        let most_threads = MOST_THREADS.min(limits.workgroup_size as usize);
        if len > slots {
            return None;
        }
        let radices = radices(len)?;
        let threads_per_line = threads_per_line(len, &radices, most_threads)?;

        let mut lines = wanted_lines(threads_per_line, side_by_side, limits);
        while lines > 0 {
            // Conflicts between banks cost less than memory transactions that are under 64 bytes.
            let least_pitch = if lines <= 2 * SECTOR { len } else { len + len / BANKS + 1 };
            // A single stage needs no shared memory.
            let fits_memory = radices.len() == 1 || lines * least_pitch <= slots;
            if lines * threads_per_line <= most_threads && fits_memory {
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

    /// The work of reading a line, transforming it and writing it.
    pub fn work_per_line(&self) -> u64 {
        let arithmetic = 4 * self.radices.iter().sum::<usize>() as u64;
        self.len as u64 * (arithmetic + 2 * ELEMENT_BYTES as u64 * WORK_PER_BYTE)
    }
}

/// The lines that a workgroup should take if they fit: enough for the device's preferred number of threads, in whole
/// warps.
fn wanted_lines(threads_per_line: usize, side_by_side: bool, limits: &Limits) -> usize {
    let wanted_threads = limits.tuning.fft_threads;
    let mut lines: usize = 1 << (wanted_threads / threads_per_line).max(1).ilog2();
    while !(lines * threads_per_line).is_multiple_of(WARP) && lines * threads_per_line < wanted_threads {
        lines *= 2;
    }
    if side_by_side { lines.max(limits.tuning.fft_lines) } else { lines }
}

/// The fewest radices whose product is `len`, and among those the most even.
pub(super) fn radices(len: usize) -> Option<Vec<usize>> {
    small_prime_factors(len)?;
    radices_up_to(len, LARGEST_RADIX)
}

/// The best radices for `len` of which none is above `largest`, found by trying each for the first.
fn radices_up_to(len: usize, largest: usize) -> Option<Vec<usize>> {
    if len == 1 {
        return Some(Vec::new());
    }
    let is_prime = |radix: usize| (2..radix).all(|divisor| !radix.is_multiple_of(divisor));
    (2..=largest)
        .filter(|&radix| len.is_multiple_of(radix) && (radix <= LARGEST_COMPOSITE_RADIX || is_prime(radix)))
        .filter_map(|radix| Some([vec![radix], radices_up_to(len / radix, radix)?].concat()))
        .min_by_key(|radices| (radices.len(), radices.iter().sum::<usize>()))
}

/// The number of threads for a line that leaves the fewest idle over all stages. A number that splits memory sectors
/// must be an eighth better.
fn threads_per_line(len: usize, radices: &[usize], most_threads: usize) -> Option<usize> {
    let most_values = MOST_VALUES_PER_THREAD.max(radices[0]);
    let held_in_each_stage = |threads: usize| radices.iter().map(move |&radix| (len / radix).div_ceil(threads) * radix);
    let cost = |threads: usize| {
        let eighths = if threads.is_multiple_of(SECTOR) || threads < SECTOR { 8 } else { 9 };
        eighths * threads * held_in_each_stage(threads).sum::<usize>()
    };
    (1..=most_threads.min(len))
        .rev()
        .filter(|&threads| held_in_each_stage(threads).all(|held| held <= most_values))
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
            assert_eq!(tile.threads() % WARP, 0, "length {len}");
            assert_eq!(tile.threads_per_line % SECTOR, 0, "length {len}");
        }
    }
}
