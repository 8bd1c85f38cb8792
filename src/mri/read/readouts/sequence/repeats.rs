//! Telling apart readouts that take the same way through k-space: they are echoes, repetitions or averages.
//!
//! Readouts are in one *group* if they have that way and the counters so far in common.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::axes::{Axes, SLACK};
use super::events::{Track, distance, dot};
use crate::mri::read::pulseq::Vector;

/// Echo times that differ by fewer seconds are the same.
const SAME_TIME: f64 = 2e-6;
/// A direction of length 1 that no trajectory favours. Ways are sorted by how far along it they lie.
const SKEW: Vector = [0.802, 0.535, 0.267];
/// A way is compared with so many of its neighbours in that sorting.
const NEIGHBOURS: usize = 64;

/// The way of a readout off the grid.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Way {
    /// It is the same for a way and its reverse.
    pub number: usize,
    pub is_reversed: bool,
}

/// The way of each of `tracks`.
pub(super) fn number_ways(tracks: impl Iterator<Item = Track>, axes: &Axes) -> Vec<Way> {
    let outline =
        |track: Track| ([track.first, track.middle, track.last].map(|point| axes.in_image(point)), track.longest_step);
    let (outlines, steps): (Vec<[Vector; 3]>, Vec<f64>) = tracks.map(outline).unzip();
    let heights: Vec<f64> = outlines.iter().map(|[first, _, last]| dot(*first, SKEW).max(dot(*last, SKEW))).collect();
    let mut sorted: Vec<usize> = (0..outlines.len()).collect();
    sorted.sort_by(|&a, &b| heights[a].total_cmp(&heights[b]));

    let mut ways = vec![Way { number: 0, is_reversed: false }; outlines.len()];
    let mut firsts: Vec<usize> = Vec::new();
    for index in sorted {
        let [first, middle, last] = outlines[index];
        let slack = SLACK * steps[index];
        let is_like =
            |points: [Vector; 3], other: usize| (0..3).all(|n| distance(points[n], outlines[other][n]) <= slack);
        let mut way = Way { number: index, is_reversed: false };
        for &other in
            firsts.iter().rev().take(NEIGHBOURS).take_while(|&&other| heights[index] - heights[other] <= slack)
        {
            let is_forward = is_like([first, middle, last], other);
            if is_forward || is_like([last, middle, first], other) {
                way = Way { number: other, is_reversed: !is_forward };
                break;
            }
        }
        if way.number == index {
            firsts.push(index);
        }
        ways[index] = way;
    }
    ways
}

/// The indices of the readouts in each group, which ascend. `keys` has that of each readout's group.
pub(super) fn groups<Key: Hash + Eq>(keys: impl Iterator<Item = Key>) -> Vec<Vec<usize>> {
    let mut groups: HashMap<Key, Vec<usize>> = HashMap::new();
    for (index, key) in keys.enumerate() {
        groups.entry(key).or_default().push(index);
    }
    groups.into_values().collect()
}

/// The echo of each readout: the rank of its time since the excitation, among the `times` in its group. If most groups have only
/// one, then the few others are lines that an echo train happens to measure twice, and the result is `None`.
pub(super) fn number_echoes(groups: &[Vec<usize>], times: &[f64]) -> Option<Vec<usize>> {
    let mut echoes = vec![0; times.len()];
    let mut counts = Vec::with_capacity(groups.len());
    for group in groups {
        let mut distinct: Vec<f64> = group.iter().map(|&index| times[index]).collect();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup_by(|next, kept| *next - *kept < SAME_TIME);
        for &index in group {
            echoes[index] = distinct.partition_point(|time| times[index] - time >= SAME_TIME);
        }
        counts.push(distinct.len());
    }
    (commonest(counts.into_iter()) > 1).then_some(echoes)
}

/// The repetition of each of `count` readouts. There are as many as most groups have readouts. A group with more, such as the
/// centre of k-space may have, shares its readouts out among them. If most have one, the result is `None`.
pub(super) fn number_repetitions(groups: &[Vec<usize>], count: usize) -> Option<Vec<usize>> {
    let usual = commonest(groups.iter().map(Vec::len));
    let mut repetitions = vec![0; count];
    for group in groups {
        for (rank, &index) in group.iter().enumerate() {
            repetitions[index] = rank * usual / group.len().max(usual);
        }
    }
    (usual > 1).then_some(repetitions)
}

/// The commonest of `values`, and of several the greatest.
fn commonest(values: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(value, _)| value)
}
