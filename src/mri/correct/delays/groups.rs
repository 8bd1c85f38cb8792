//! Choosing small groups of spokes from all over a scan.
//!
//! The spokes of a group point in all directions, and are as close in time as they can be. So they see the same image, even where the
//! contrast changes or the patient moves.

use std::f64::consts::PI;

use super::estimate::Estimator;
use super::readouts::Readout;
use super::spokes::Spoke;
use crate::mri::Axis;
use crate::{Complex64, Result};

/// The time of a group's fit grows as the cube of its spokes.
pub(super) const MOST_SPOKES: usize = 13;
/// Three spokes are the fewest that determine three delays.
const FEWEST_SPOKES: usize = 3;
/// A run of spokes points in all directions if it leaves no wider angle than this empty.
const WIDEST_GAP: f64 = PI / 4.0;
/// An image whose spokes leave a wider angle than this empty borrows those of its neighbours.
const WIDEST_GAP_IN_IMAGE: f64 = 0.45 * PI;
/// A group with less than this share of the strongest one's power may be a slice without signal, and is left out.
const LEAST_POWER: f64 = 0.1;

/// A spoke's index in the k-space, with 0 for the sample and the coil.
pub(super) type Index = Vec<usize>;

/// Spokes that see the same image, in the order of their angles.
pub(super) type Group = Vec<Readout>;

impl Estimator<'_> {
    /// Groups from all over the scan, with about `spoke_count` spokes in all.
    pub(super) fn groups(&self, spoke_count: usize) -> Result<Vec<Group>> {
        let chosen = self.choose(spoke_count);
        let mut readouts = self.read_spokes(&chosen.concat())?.into_iter();

        let mut groups = Vec::new();
        for indices in &chosen {
            let group: Group = readouts.by_ref().take(indices.len()).filter(|each| !each.samples.is_empty()).collect();
            if group.len() >= FEWEST_SPOKES {
                groups.push(group);
            }
        }
        let greatest_power = groups.iter().map(mean_power).fold(0.0, f64::max);
        groups.retain(|group| mean_power(group) >= LEAST_POWER * greatest_power);
        Ok(groups)
    }

    /// The indices of the spokes of each group.
    fn choose(&self, spoke_count: usize) -> Vec<Vec<Index>> {
        let names = self.axes.as_slice();
        let origin = vec![0; names.len()];
        let mut run_axes = Vec::from_iter(self.axes.position(Axis::Shot));
        let of_one_image = self.run(&origin, &run_axes);
        if of_one_image.len() < FEWEST_SPOKES || self.widest_gap(&of_one_image) > WIDEST_GAP_IN_IMAGE {
            run_axes.extend(self.series_axis());
        }

        let is_outer = |axis: &usize| !run_axes.contains(axis) && !matches!(names[*axis], Axis::Sample | Axis::Coil);
        let outer_axes: Vec<usize> = (0..names.len()).filter(is_outer).collect();
        let runs: usize = outer_axes.iter().map(|&axis| self.shape[axis]).product();
        let group_size = self.run(&origin, &run_axes).len().clamp(FEWEST_SPOKES, MOST_SPOKES);
        let wanted = spoke_count.div_ceil(group_size);

        let mut chosen = Vec::new();
        for number in evenly_spread(wanted, runs) {
            let groups = self.divide(self.run(&self.placed(&origin, &outer_axes, number), &run_axes));
            for place in evenly_spread(wanted.div_ceil(runs), groups.len()) {
                chosen.push(groups[place].clone());
            }
        }
        chosen
    }

    /// The axis along which images with too few spokes are joined: that of the frames or echoes, if their spokes differ.
    fn series_axis(&self) -> Option<usize> {
        let likeliest = [Axis::Time, Axis::Echo, Axis::Rep].into_iter().filter_map(|name| self.axes.position(name));
        let others = self.axes.independent().into_iter().filter(|&axis| self.axes.as_slice()[axis] != Axis::Slice);
        likeliest.chain(others).find(|&axis| self.spokes.shape[axis] > 1)
    }

    /// `start`, moved to the place with `number` along `axes`, of which the first counts fastest.
    fn placed(&self, start: &[usize], axes: &[usize], mut number: usize) -> Index {
        let mut index = start.to_vec();
        for &axis in axes {
            index[axis] = number % self.shape[axis];
            number /= self.shape[axis];
        }
        index
    }

    /// The spokes from `start` along `axes`, in their sequence. Of a stack of stars they are those of the central plane, which has the
    /// most signal.
    fn run(&self, start: &[usize], axes: &[usize]) -> Vec<Index> {
        let mut run = Vec::new();
        for number in 0..axes.iter().map(|&axis| self.shape[axis]).product() {
            let index = self.placed(start, axes, number);
            if self.spokes.at(&index).is_some() {
                run.push(index);
            }
        }
        let heights = run.iter().map(|index| self.spoke(index).z);
        let central = heights.clone().min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        // Rounding leaves the spokes of one plane far closer than this, and the planes are further apart.
        let slack = 1e-3 * heights.fold(self.spokes.sample_size[0] as f32, |most, z| most.max(z.abs()));
        run.retain(|index| (self.spoke(index).z - central).abs() <= slack);
        run
    }

    /// Divides a `run` into the shortest stretches that point in all directions, and deals out each stretch to groups by angle.
    fn divide(&self, mut run: Vec<Index>) -> Vec<Vec<Index>> {
        let total = run.len();
        let mut shortest = MOST_SPOKES;
        while shortest < total && self.widest_gap(&run[..shortest]) > WIDEST_GAP {
            shortest *= 2;
        }

        let stretches = (total / shortest).max(1);
        let mut groups = Vec::new();
        for number in 0..stretches {
            let stretch = &mut run[number * total / stretches..(number + 1) * total / stretches];
            stretch.sort_by(|a, b| self.spoke(a).angle().total_cmp(&self.spoke(b).angle()));
            let count = stretch.len().div_ceil(MOST_SPOKES);
            for first in 0..count {
                groups.push(stretch[first..].iter().step_by(count).cloned().collect());
            }
        }
        groups
    }

    /// The widest angle in which none of the spokes at `indices` lies.
    fn widest_gap(&self, indices: &[Index]) -> f64 {
        let mut angles: Vec<f64> = indices.iter().map(|index| self.spoke(index).angle()).collect();
        angles.sort_by(f64::total_cmp);
        angles.extend(angles.first().map(|first| first + PI));
        angles.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max)
    }

    /// The spoke at an `index` that is in a run.
    pub(super) fn spoke(&self, index: &[usize]) -> &Spoke {
        self.spokes.at(index).expect("a run has only spokes")
    }
}

/// Up to `count` different numbers below `total`, one from each equal share of those. The first is in the middle of its share, and
/// each later one is one place on, so that they do not all fall on the same one of two echoes.
pub(super) fn evenly_spread(count: usize, total: usize) -> Vec<usize> {
    let count = count.min(total);
    let mut numbers = Vec::new();
    for share in 0..count {
        let first = share * total / count;
        let width = (share + 1) * total / count - first;
        numbers.push(first + (width / 2 + share) % width);
    }
    numbers
}

/// The power in one of the spokes of `group`, on average.
fn mean_power(group: &Group) -> f64 {
    let values = group.iter().flat_map(|readout| &readout.samples).flat_map(|sample| &sample.coils);
    values.map(Complex64::norm_sqr).sum::<f64>() / group.len() as f64
}
