//! Guessing what the axes of k-space are from its shape, so that a message can suggest their names.
//!
//! The longest axes are taken to run through k-space. The coils lie next to those, and the frames next to the coils.

use std::cmp::Reverse;

use super::{Axis, AxisNames};

/// A third axis that is longer than this is taken for one of space, and not for coils or frames.
const MOST_COILS_OR_FRAMES: usize = 64;

impl AxisNames {
    /// Guesses the axes of Cartesian data from their `shape` alone. The guess is to suggest to a user, and never to act on.
    pub fn likely(shape: &[usize]) -> Self {
        let mut by_length = longest_first(shape);
        let is_volume = shape.len() > 2 && shape[by_length[2]] > MOST_COILS_OR_FRAMES;
        let spatial_count = if is_volume { 3 } else { shape.len().min(2) };
        let (space, others) = by_length.split_at_mut(spatial_count);

        // MATLAB's users put space first, with x at the start. Python's put it last, with x at the end.
        space.sort_unstable();
        if !space.contains(&0) {
            space.reverse();
        }
        // The axis nearest to space comes first, and those of length 1 last.
        let distance_from_space = |axis: usize| space.iter().map(|spatial| spatial.abs_diff(axis)).min();
        others.sort_by_key(|&axis| (shape[axis] == 1, distance_from_space(axis)));

        let mut names = vec![Axis::Other; shape.len()];
        for (&axis, name) in space.iter().zip([Axis::X, Axis::Y, Axis::Z]) {
            names[axis] = name;
        }
        for (&axis, name) in others.iter().zip([Axis::Coil, Axis::Time]) {
            names[axis] = name;
        }
        Self(names)
    }

    /// Guesses the axes of non-Cartesian data of `shape`. The guess is to suggest to a user, and never to act on.
    ///
    /// It fits a trajectory whose shape, without its axis of coordinates, is `points`. It is `None` if no axes do.
    pub(crate) fn likely_for_trajectory(shape: &[usize], points: &[usize]) -> Option<Self> {
        non_cartesian_guesses(shape).into_iter().find(|axes| axes.align_trajectory(points, shape).is_some())
    }

    /// The names to suggest for data of `shape` in place of these, which are wrong. They are Cartesian if these are.
    pub(super) fn suggestion(&self, shape: &[usize]) -> Option<Self> {
        if shape.is_empty() {
            None
        } else if self.is_cartesian() {
            Some(Self::likely(shape))
        } else {
            non_cartesian_guesses(shape).into_iter().next()
        }
    }
}

/// The axes of `shape` from the longest to the shortest. Of two that are equally long, the later comes first.
fn longest_first(shape: &[usize]) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..shape.len()).rev().collect();
    axes.sort_by_key(|&axis| Reverse(shape[axis]));
    axes
}

/// The ways to name non-Cartesian data of `shape`, with the likeliest first: samples are the longest axis, shots lie next to them, and
/// coils next to those.
fn non_cartesian_guesses(shape: &[usize]) -> Vec<AxisNames> {
    let mut long_axes = longest_first(shape);
    long_axes.retain(|&axis| shape[axis] > 1);

    let mut guesses = Vec::new();
    for &sample in &long_axes {
        let mut nearest_first = without(&long_axes, Some(sample));
        nearest_first.sort_by_key(|axis| axis.abs_diff(sample));
        for shot in each_or_none(&nearest_first) {
            let remaining = without(&nearest_first, shot);
            for coil in each_or_none(&remaining) {
                let time = without(&remaining, coil).first().copied();
                guesses.push(Guess { sample, shot, coil, time }.names(shape.len()));
            }
        }
    }
    guesses
}

/// Where the axes of non-Cartesian data may be. All but the samples' may be absent.
struct Guess {
    sample: usize,
    shot: Option<usize>,
    coil: Option<usize>,
    time: Option<usize>,
}

impl Guess {
    /// The names of all `rank` axes.
    fn names(&self, rank: usize) -> AxisNames {
        let mut names = vec![Axis::Other; rank];
        names[self.sample] = Axis::Sample;
        if let Some(shot) = self.shot {
            names[shot] = Axis::Shot;
        }
        if let Some(coil) = self.coil {
            names[coil] = Axis::Coil;
        }
        if let Some(time) = self.time {
            names[time] = Axis::Time;
        }
        AxisNames(names)
    }
}

/// The choices for an axis that may be absent: each of `axes` in turn, and then none.
fn each_or_none(axes: &[usize]) -> impl Iterator<Item = Option<usize>> {
    axes.iter().copied().map(Some).chain([None])
}

/// What is left of `axes` once the `chosen` one, if any, is taken.
fn without(axes: &[usize], chosen: Option<usize>) -> Vec<usize> {
    axes.iter().copied().filter(|&axis| Some(axis) != chosen).collect()
}
