//! Finding the echo in a profile of the samples' energy along one axis of k-space.

use std::collections::BTreeMap;

use super::readout_header::ReadoutHeader;

/// An echo has this many times the energy of what is not one.
pub(super) const ECHO_RATIO: f64 = 10.0;
/// Gradient delays and an uneven field move an echo by up to so many samples, even in a small matrix.
pub(super) const NEAR: isize = 2;

/// The energy at each measured offset from the stated centre of k-space, along one axis.
#[derive(Default)]
pub(super) struct Profile(BTreeMap<isize, f64>);

impl Profile {
    /// Adds `energy` to what is at `offset`.
    pub fn add(&mut self, offset: isize, energy: f64) {
        *self.0.entry(offset).or_default() += energy;
    }

    /// Raises what is at `offset` to `energy`, unless it is more already.
    pub fn raise(&mut self, offset: isize, energy: f64) {
        let most = self.0.entry(offset).or_default();
        *most = most.max(energy);
    }

    /// Forgets the offsets without energy. Zeros that a writer has padded with are not measured.
    pub fn drop_zeros(&mut self) {
        self.0.retain(|_, energy| *energy > 0.0);
    }

    /// How many offsets are measured.
    pub fn measured_offsets(&self) -> usize {
        self.0.len()
    }

    /// The peak's energy over the median. It is NaN for an empty profile.
    pub fn prominence(&self) -> f64 {
        let mut energies: Vec<f64> = self.0.values().copied().collect();
        energies.sort_by(f64::total_cmp);
        energies.last().map_or(f64::NAN, |peak| peak / energies[(energies.len() - 1) / 2])
    }

    /// The offset of the peak, unless that is no more than noise would give.
    pub fn echo(&self) -> Option<isize> {
        let (&offset, _) = self.0.iter().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        (self.prominence() > ECHO_RATIO).then_some(offset)
    }

    /// The offset of the echo, if it is more than `near` from the stated centre and that has none.
    pub fn displaced_echo(&self, near: isize) -> Option<isize> {
        let echo = self.echo().filter(|echo| echo.abs() > near)?;
        let is_weak = |(_, &energy): (&isize, &f64)| self.is_far_below(energy, echo);
        let is_displaced = match (self.0.range(..=0).next_back(), self.0.range(0..).next()) {
            (Some((&below, _)), Some((&above, _))) => self.0.range(below.min(-1)..=above.max(1)).all(is_weak),
            // An aborted scan is strongest where it comes nearest to the centre, and an echo falls off again.
            _ => {
                let mut beyond = if echo < 0 { self.0.range(echo + NEAR + 1..) } else { self.0.range(..echo - NEAR) };
                beyond.clone().count() > NEAR as usize && beyond.all(is_weak)
            }
        };
        is_displaced.then_some(echo)
    }

    /// The offset of the echo, if it is well beyond the lowest offset and that has none.
    pub fn echo_beyond_start(&self) -> Option<isize> {
        let echo = self.echo()?;
        let (&start, &energy) = self.0.first_key_value()?;
        (echo - start > NEAR && self.is_far_below(energy, echo)).then_some(echo)
    }

    /// Whether the `echo` is at one end and does not go on at the other, as it would with the origin at index 0.
    pub fn ends_at(&self, echo: isize) -> bool {
        let Some((first, &first_energy)) = self.0.first_key_value() else { return false };
        let Some((last, &last_energy)) = self.0.last_key_value() else { return false };
        let is_at_end = echo - first <= 1 || last - echo <= 1;
        is_at_end && first_energy.min(last_energy) * ECHO_RATIO.powi(2) < self.0[&echo]
    }

    /// Whether `energy` is too little for an echo, beside the one at the offset `echo`.
    fn is_far_below(&self, energy: f64, echo: isize) -> bool {
        energy * ECHO_RATIO < self.0[&echo]
    }
}

/// The places among `readouts` of those in which the echo is looked for: the middle slice's, in its first contrast and set. The field
/// moves later echoes further.
pub(super) fn places_of_one_image<'a>(readouts: impl Iterator<Item = &'a ReadoutHeader> + Clone) -> Vec<usize> {
    let mut slices: Vec<u16> = readouts.clone().map(|readout| readout.counters.slice).collect();
    slices.sort_unstable();
    let Some(&middle) = slices.get(slices.len() / 2) else { return Vec::new() };

    let in_middle = readouts.enumerate().filter(|(_, readout)| readout.counters.slice == middle);
    let kind = |readout: &ReadoutHeader| [readout.counters.contrast, readout.counters.set];
    let first_kind = in_middle.clone().map(|(_, readout)| kind(readout)).min();
    in_middle.filter(|(_, readout)| Some(kind(readout)) == first_kind).map(|(place, _)| place).collect()
}
