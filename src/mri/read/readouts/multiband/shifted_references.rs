//! Finding the blips where the references have them too, as those of CMRR's sequences do.
//!
//! The collapsed data are then simply the references' sum, which says nothing of the blips. So each kind of blips that sequences
//! have is undone in turn. The right one leaves no ghosts, has each slice above the one before, and has the object in the middle.

use super::blips::{Blips, Shift, offsets, turn};
use super::groups::Groups;
use super::matching::{centre_of, reach_of};
use crate::mri::correct::slice_grappa::times_lines;
use crate::ops::Fft;
use crate::{Complex32, NDArray, Result};

/// The periods that are tried if the header states no shift.
const USUAL_PERIODS: [f64; 3] = [2.0, 3.0, 4.0];
/// The lowest band is taken to be in its place unless something else has under this share of its disorder. An object that is a
/// little off the middle is then not moved.
const CLEARLY_BETTER: f32 = 0.95;

/// Blips that a sequence may have, with how disordered the references are once those are undone.
struct Candidate {
    /// The blips of each group.
    blips: Vec<Blips>,
    /// What the disorder is multiplied by.
    weight: f32,
    disorder: f32,
    /// The image of the slice below the one that is being looked at.
    image_below: Option<NDArray<f32>>,
}

/// The blips of each group. `read` gives a slice's reference by its number in the stack, as coils × y × x.
pub(super) fn find_blips(
    groups: &Groups,
    stated_shift: Option<f64>,
    spacing: usize,
    read: impl Fn(usize) -> Result<NDArray<Complex32>>,
) -> Result<Vec<Blips>> {
    let mut shifts = vec![Shift { share: 0.0, spacing }];
    match stated_shift {
        Some(stated) => shifts.extend(Shift::readings(stated, spacing)),
        None => shifts.extend(USUAL_PERIODS.iter().flat_map(|period| Shift::readings(1.0 / period, spacing))),
    }
    let mut candidates: Vec<Candidate> = shifts.into_iter().flat_map(|shift| candidates(groups, shift)).collect();

    let reach = reach_of(&read(0)?)?;
    let from_middle = offsets(2 * reach).map(|offset| 1.0 + (offset as f32 / reach as f32).powi(2)).collect();
    let penalty = NDArray::from_vec([2 * reach, 1], from_middle)?;
    for number in 0..groups.stack.len() {
        let reference = centre_of(&read(number)?, reach)?;
        for candidate in &mut candidates {
            let phase = candidate.blips[number % groups.count()].phase(number / groups.count(), 2 * reach);
            let undone = times_lines(&reference, phase.iter().map(Complex32::conj).collect())?;
            let image = Fft::inverse(&[1, 2]).centered().apply(&undone)?.rss(0).eval()?;
            // Ghosts spread the same energy over more pixels, which raises the sum of the magnitudes.
            candidate.disorder += (&image * &penalty).sum(..).item()?;
            if let Some(below) = &candidate.image_below {
                candidate.disorder += (&image - below).abs().sum(..).item()?;
            }
            candidate.image_below = Some(image);
        }
    }

    let best = candidates.into_iter().min_by(|a, b| (a.weight * a.disorder).total_cmp(&(b.weight * b.disorder)));
    Ok(best.expect("no shift is always a candidate").blips)
}

/// The blips with `shift` that leave one band of each group in its place, and those that leave only the isocentre in its place.
fn candidates(groups: &Groups, shift: Shift) -> Vec<Candidate> {
    let candidate = |blips, weight| Candidate { blips, weight, disorder: 0.0, image_below: None };
    let about_band = |band| vec![Blips::about_band(shift, band); groups.count()];
    let mut candidates = vec![candidate(about_band(0), CLEARLY_BETTER)];
    let period = shift.period();
    if period == 1 {
        return candidates;
    }

    for band in 1..period.min(groups.factor()) {
        candidates.push(candidate(about_band(band), 1.0));
    }
    for start in 0..period {
        let blips = (0..groups.count()).map(|group| about_isocentre(shift, groups.height_in_bands(group), start));
        candidates.push(candidate(blips.collect(), 1.0));
    }
    candidates
}

/// The blips of a group whose lowest band is at `height`, if the central line is `start` blips after a rewinder.
fn about_isocentre(shift: Shift, height: f64, start: usize) -> Blips {
    let blips_since_centre = |place: usize| ((place + start) % shift.period()) as f64 - start as f64;
    let common = (0..shift.period()).map(|place| turn(shift.step() * height * blips_since_centre(place))).collect();
    Blips { shift, common }
}
