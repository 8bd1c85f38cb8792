//! The phases that blipped CAIPI gives the lines of a group.
//!
//! A line's offset is its number from the centre of k-space. Each band has a ramp over the offsets, which shifts it along y. The blips
//! rewind after a few lines, which is their *period*. So a group that is not at the isocentre also has a phase that all its bands have
//! in common, and that repeats with that period. It makes ghosts unless it is undone.

use std::f64::consts::TAU;

use crate::Complex32;

/// No sequence's blips have a longer period.
pub(super) const LONGEST_PERIOD: usize = 8;
/// Two shifts that differ by less are the same.
const SHIFT_SLACK: f64 = 1e-3;

/// The shift from one band to the next.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    /// The share of the whole field of view, which is also the cycles of phase from one offset to the next.
    pub share: f64,
    /// From one measured line to the next.
    pub spacing: usize,
}

impl Shift {
    /// What a header's `stated` shift may mean: a share of the whole field of view or of the undersampled one, in either direction.
    pub fn readings(stated: f64, spacing: usize) -> Vec<Self> {
        let mut shares = vec![stated, -stated];
        if spacing > 1 {
            shares.extend([stated / spacing as f64, -stated / spacing as f64]);
        }
        shares.into_iter().map(|share| Self { share, spacing }).collect()
    }

    /// The cycles of phase from one measured line to the next.
    pub fn step(self) -> f64 {
        self.share * self.spacing as f64
    }

    /// After how many measured lines the phases repeat. It is 1 if they never do.
    pub fn period(self) -> usize {
        (1..=LONGEST_PERIOD).find(|&lines| is_whole(lines as f64 * self.step())).unwrap_or(1)
    }

    /// Whether the measured lines are the same with the `other` shift, but for a constant phase.
    pub fn acts_as(self, other: Self) -> bool {
        is_whole(self.step() - other.step())
    }

    /// Whether it leaves the measured lines as they are.
    pub fn is_none(self) -> bool {
        is_whole(self.step())
    }

    /// The place in the period of the line at `offset`.
    pub fn place_in_period(self, offset: isize) -> usize {
        offset.div_euclid(self.spacing as isize).rem_euclid(self.period() as isize) as usize
    }

    /// The ramp of `band`, on centred k-space with so many `lines`.
    pub fn ramp(self, band: usize, lines: usize) -> Vec<Complex32> {
        offsets(lines).map(|offset| turn(self.share * band as f64 * offset as f64)).collect()
    }
}

/// All the phases of one group.
#[derive(Clone)]
pub(super) struct Blips {
    pub shift: Shift,
    /// The common phase for each place in the period, as a factor.
    pub common: Vec<Complex32>,
}

impl Blips {
    /// The blips that leave `band` in its place.
    pub fn about_band(shift: Shift, band: usize) -> Self {
        let common = (0..shift.period()).map(|place| turn(-shift.step() * (band * place) as f64)).collect();
        Self { shift, common }
    }

    /// The common phase, on centred k-space with so many `lines`.
    pub fn common_phase(&self, lines: usize) -> Vec<Complex32> {
        offsets(lines).map(|offset| self.common[self.shift.place_in_period(offset)]).collect()
    }

    /// The whole phase of `band`, on centred k-space with so many `lines`.
    pub fn phase(&self, band: usize, lines: usize) -> Vec<Complex32> {
        let ramp = self.shift.ramp(band, lines);
        self.common_phase(lines).iter().zip(ramp).map(|(common, ramp)| common * ramp).collect()
    }
}

/// The offsets of centred k-space with so many `lines`.
pub(super) fn offsets(lines: usize) -> impl Iterator<Item = isize> {
    (0..lines as isize).map(move |line| line - lines as isize / 2)
}

/// A factor for each of so many `lines`, which is 1 where its offset `is_kept`, and else 0.
pub(super) fn mask_of(lines: usize, is_kept: impl Fn(isize) -> bool) -> Vec<Complex32> {
    offsets(lines).map(|offset| if is_kept(offset) { Complex32::ONE } else { Complex32::ZERO }).collect()
}

/// The factor that turns a phase by so many `cycles`.
pub(super) fn turn(cycles: f64) -> Complex32 {
    Complex32::cis((TAU * cycles.fract()) as f32)
}

fn is_whole(cycles: f64) -> bool {
    (cycles - cycles.round()).abs() < SHIFT_SLACK
}
