//! Finding a scan's typical ghost, which is that of an image near its middle. Images that show none of their own get it.

use std::f64::consts::{PI, TAU};

use super::ghost::{Ghost, LinearPhase};
use super::images::Origin;
use super::navigators::EchoPairs;
use super::patches::{self, PlacedLine};
use super::receivers::find_coil_slopes;
use super::{Ghosts, NEGLIGIBLE, unless_negligible};
use crate::mri::read::readouts::epi::profiles::Profiles;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::{Complex32, NDArray, Result};

/// The most images that are tried in search of the typical ghost.
const MOST_PROBES: usize = 8;
/// An image is taken to be moved by half its field of view if it is this many times as strong at its edge as in its middle.
const EDGE_OVER_MIDDLE: f32 = 4.0;

impl Ghosts {
    /// The images in which the typical ghost is looked for, from the middle slice outwards. Fully sampled references show it best.
    fn probes(&self, readouts: &[ReadoutHeader]) -> Vec<usize> {
        let first_line = |image: usize| &readouts[self.images.rows[image][0]];
        let mut images: Vec<usize> = (0..self.images.rows.len()).collect();
        images.sort_by_key(|&image| (first_line(image).counters.slice, first_line(image).is_image(), image));
        images.dedup_by_key(|image| first_line(*image).counters.slice);

        let middle = images.len() / 2;
        let stride = images.len().div_ceil(MOST_PROBES);
        let mut places: Vec<usize> = (middle % stride..images.len()).step_by(stride).collect();
        places.sort_by_key(|place| place.abs_diff(middle));
        places.into_iter().map(|place| images[place]).collect()
    }

    /// The ghost of the first probe whose navigators show one.
    pub(super) fn typical_of_navigators(
        &self,
        profiles: &Profiles,
        readouts: &[ReadoutHeader],
    ) -> Result<Option<Ghost>> {
        for image in self.probes(readouts) {
            let first_row = self.images.rows[image][0];
            let Some(Origin { train: Some(train), .. }) = self.origin_of(first_row) else { continue };
            if let Some(ghost) = EchoPairs::read(profiles, &self.trains.all[train as usize].rows)?.ghost() {
                return Ok(Some(ghost));
            }
        }
        Ok(None)
    }

    /// The ghost of the first probe whose lines show one. A doubtful choice gets one of the `remarks`.
    pub(super) fn typical_of_lines(
        &self,
        profiles: &Profiles,
        readouts: &[ReadoutHeader],
        remarks: &mut Vec<String>,
    ) -> Result<Option<Ghost>> {
        for image in self.probes(readouts) {
            let lines = self.images.central_lines(image, profiles);
            let values = self.read(&lines, profiles)?;
            let Some(finding) = patches::find_phase(&lines, &values)? else { continue };
            let mut phase = unless_negligible(&finding);
            if patches::spacing(&lines) != Some(1) {
                return Ok(Some(Ghost::of_phase(phase)));
            }

            let corrected = without_phase(&lines, &values, phase)?;
            if finding.size >= NEGLIGIBLE && patches::alternate(&lines) && wraps_around(&lines, &corrected)? {
                phase.constant -= PI.copysign(phase.constant);
                remarks.push(
                    "warning: without navigators the object cannot be told from its ghost, and is taken to be the one in the \
                     middle of the field of view"
                        .into(),
                );
            }
            let coil_slopes = find_coil_slopes(&lines, &corrected)?;
            return Ok(Some(Ghost { phase, coil_slopes, ..Ghost::default() }));
        }
        Ok(None)
    }
}

/// The `profiles` of `lines` once `phase` is taken out.
fn without_phase(
    lines: &[PlacedLine],
    profiles: &NDArray<Complex32>,
    phase: LinearPhase,
) -> Result<NDArray<Complex32>> {
    let coils = profiles.shape()[1];
    let width = profiles.shape()[2];
    let remedies = [false, true].map(|is_reversed| Ghost::of_phase(phase).remedy(is_reversed, coils, width));
    let factors = lines.iter().flat_map(|line| remedies[usize::from(line.is_reversed)].iter().copied()).collect();
    (profiles * &NDArray::from_vec(profiles.shape(), factors)?).eval()
}

/// Whether the image of `lines`, which have `profiles`, lies across the edge of its field of view in y and leaves the middle empty.
fn wraps_around(lines: &[PlacedLine], profiles: &NDArray<Complex32>) -> Result<bool> {
    let energy_at = |y: f64| {
        let turns = lines.iter().map(|line| Complex32::cis((TAU * (y * line.steps[0] as f64).fract()) as f32));
        (profiles * &NDArray::from_vec([lines.len(), 1, 1], turns.collect())?).sum(0).eval()?.norm().powi(2).item()
    };
    let mut weakest_at_edge = f32::INFINITY;
    let mut strongest_in_middle = 0.0f32;
    for y in [-1.0 / 16.0, 0.0, 1.0 / 16.0] {
        weakest_at_edge = weakest_at_edge.min(energy_at(0.5 + y)?);
        strongest_in_middle = strongest_in_middle.max(energy_at(y)?);
    }
    Ok(weakest_at_edge > EDGE_OVER_MIDDLE * strongest_in_middle)
}
