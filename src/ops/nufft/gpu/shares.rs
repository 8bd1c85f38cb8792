//! Sharing out the cells where a trajectory is dense, so that no thread of the adjoint has much more to do than
//! another.
//!
//! A cell's own thread sums the first samples that reach it. Each further run of as many is a *share*, with a thread of
//! its own. The shares are done in *rounds*.

use crate::ops::nufft::window::Window;

/// The most samples that one thread takes, and the most partial sums that one adds up.
pub(super) const SAMPLES_PER_THREAD: u32 = 256;
/// A round ends once it has this many shares, which bounds the temporary array of partial sums.
const MOST_SHARES_PER_ROUND: usize = 1 << 18;

/// Shares that are done together. One dispatch sums each share, and the next adds those sums to the grid.
#[derive(Default)]
pub(super) struct Round {
    /// Each share's cell, and how many of that cell's samples come before it.
    pub shares: Vec<[u32; 2]>,
    /// Each cell's number, its first share and its count of shares. No cell comes twice.
    pub cells: Vec<[u32; 3]>,
}

/// Counts the samples whose window reaches each cell, given the `counts` of those whose window starts there.
pub(super) fn reaching_counts(windows: &[Window; 3], mut counts: Vec<u32>) -> Vec<u32> {
    let mut stride = 1;
    for window in windows.iter().rev().filter(|window| window.grid_len > 1) {
        for plane in counts.chunks_exact_mut(window.grid_len * stride) {
            let starting = plane.to_vec();
            for tap in 1..window.taps {
                let (rest, wrapped) = starting.split_at(starting.len() - tap * stride);
                for (sum, count) in plane.iter_mut().zip(wrapped.iter().chain(rest)) {
                    *sum += count;
                }
            }
        }
        stride *= window.grid_len;
    }
    counts
}

/// Cuts the samples that the cells' own threads leave into shares, given how many reach each cell.
pub(super) fn rounds(reaching_counts: &[u32]) -> Vec<Round> {
    let mut rounds = Vec::new();
    let mut taken = SAMPLES_PER_THREAD;
    let mut cells: Vec<u32> = (0..reaching_counts.len() as u32).collect();
    loop {
        cells.retain(|&cell| reaching_counts[cell as usize] > taken);
        if cells.is_empty() {
            return rounds;
        }
        let next_taken = taken + SAMPLES_PER_THREAD * SAMPLES_PER_THREAD;
        let mut round = Round::default();
        for &cell in &cells {
            if round.shares.len() >= MOST_SHARES_PER_ROUND {
                rounds.push(std::mem::take(&mut round));
            }
            let first_share = round.shares.len() as u32;
            let samples = taken..next_taken.min(reaching_counts[cell as usize]);
            round.shares.extend(samples.step_by(SAMPLES_PER_THREAD as usize).map(|skipped| [cell, skipped]));
            round.cells.push([cell, first_share, round.shares.len() as u32 - first_share]);
        }
        rounds.push(round);
        taken = next_taken;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sample_is_in_one_share_and_no_thread_has_more_than_256() {
        let counts = [0, 256, 257, 4160, 200_000];
        let mut taken = counts.map(|count| count.min(256));
        for round in rounds(&counts) {
            for &[cell, first_share, share_count] in &round.cells {
                assert!(share_count <= 256);
                assert_eq!(round.cells.iter().filter(|other| other[0] == cell).count(), 1);
                for share in &round.shares[first_share as usize..][..share_count as usize] {
                    let cell = cell as usize;
                    assert_eq!(*share, [cell as u32, taken[cell]]);
                    taken[cell] = counts[cell].min(taken[cell] + 256);
                }
            }
        }
        assert_eq!(taken, counts);
    }
}
