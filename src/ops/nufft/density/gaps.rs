//! Sharing the gaps between sparse samples among the samples beside them.
//!
//! The weights are laid on a lattice, where they cover all of the area between dense samples and only a part of it between
//! sparse ones. Ever coarser lattices blur that *coverage*. At each place, the first on which it is even spans the gaps there,
//! and its area over its covered area is the *gain* that the weights lack.

use std::ops::Range;

use rayon::prelude::*;

use super::lattice::Lattice;
use super::region::Region;

/// Over this range of the coverage's relative variance, the finest lattice goes from having no gaps to having some. Turns of a
/// spiral at Nyquist's distance stay below it.
const HAS_GAPS: Range<f32> = 0.01..0.04;
/// Over this range, a coarser lattice goes from spanning the gaps to being too fine for them. The fall of the coverage along few
/// spokes stays below it.
const IS_TOO_FINE: Range<f32> = 0.1..0.3;
/// A lattice with no more nodes than this along any axis would hardly shrink.
const COARSEST_LEN: usize = 5;
/// A lattice's own gain counts for at most this many times the next one's, since it has no bound where nothing is covered.
const GREATEST_GAIN_RATIO: f32 = 2.0;
/// Less than this much of a node counts as none.
const NOTHING: f32 = 1e-9;
const FEWEST_SAMPLES_PER_TASK: usize = 1 << 12;

/// Raises the `weights` of sparse samples to the areas that they stand for. The samples lie at `cycles` per pixel of an image of
/// `size`, and there is at least one.
pub(super) fn share_out(cycles: &[f64], size: &[usize], weights: &mut [f32]) {
    let positions = in_cycles_per_field(cycles, size);
    let region = Region::around(&positions);
    let coverage = Coverage::of(&region, &positions, weights);
    let gains = coverage.blend_with_coarser(Lattice::full(region.shape, 1.0), HAS_GAPS);

    let is_volume = region.dimensions() == 3;
    weights.par_iter_mut().zip(&positions).with_min_len(FEWEST_SAMPLES_PER_TASK).for_each(|(weight, &position)| {
        // Nearly all of the signal is within a cycle of the centre, so a gain there would only make the image too bright. The
        // limit grows as the gaps between three spokes do.
        let radius_sq: f32 = position.iter().map(|k| k * k).sum();
        let limit = if is_volume { radius_sq } else { radius_sq.sqrt() };
        *weight *= gains.at(region.in_nodes(position)).min(limit).max(1.0);
    });
}

/// The positions of samples at `cycles` per pixel. The axes that an image of `size` is longer than 1 along come last of three.
fn in_cycles_per_field(cycles: &[f64], size: &[usize]) -> Vec<[f32; 3]> {
    let long_axes: Vec<usize> = (0..size.len()).filter(|&axis| size[axis] > 1).collect();
    let position = |point: &[f64]| {
        let mut position = [0.0; 3];
        for (coordinate, &axis) in position[3 - long_axes.len()..].iter_mut().zip(&long_axes) {
            *coordinate = (point[axis] * size[axis] as f64) as f32;
        }
        position
    };
    cycles.par_chunks(size.len()).with_min_len(FEWEST_SAMPLES_PER_TASK).map(position).collect()
}

/// How much of the trajectory's region each node of a lattice stands for, and how much of that the weights cover.
struct Coverage {
    area: Lattice,
    covered: Lattice,
}

impl Coverage {
    /// The coverage of the lattice of `region` by samples with `positions` and `weights`.
    fn of(region: &Region, positions: &[[f32; 3]], weights: &[f32]) -> Self {
        let node_area = region.node_area();
        let mut covered = Lattice::full(region.shape, 0.0);
        for (&position, weight) in positions.iter().zip(weights) {
            covered.deposit(region.in_nodes(position), weight / node_area);
        }
        // The outermost samples spill over the region's edge.
        let area = region.inside().zip_with(&covered, |inside, covered| covered.min(1.0).max(inside));
        Self { area, covered }
    }

    /// The gain at each node, from this lattice where it spans the gaps and from coarser ones elsewhere.
    fn gains(&self) -> Lattice {
        self.blend_with_coarser(self.area.zip_with(&self.covered, ratio), IS_TOO_FINE)
    }

    /// Keeps `gains` where the coverage's relative variance is below `transition`, and takes those of coarser lattices where it is
    /// above.
    fn blend_with_coarser(&self, mut gains: Lattice, transition: Range<f32>) -> Lattice {
        if gains.shape.iter().all(|&len| len <= COARSEST_LEN) {
            return gains;
        }
        let coarser = Self { area: self.area.coarser(), covered: self.covered.coarser() };
        let mut shares = self.relative_variance(&coarser);
        for share in &mut shares.values {
            *share = ((*share - transition.start) / (transition.end - transition.start)).clamp(0.0, 1.0);
        }

        let shares = shares.finer(gains.shape);
        let coarser_gains = coarser.gains().finer(gains.shape);
        for ((gain, share), coarser_gain) in gains.values.iter_mut().zip(shares.values).zip(coarser_gains.values) {
            *gain = share * coarser_gain + (1.0 - share) * gain.min(GREATEST_GAIN_RATIO * coarser_gain);
        }
        gains
    }

    /// The variance of the covered fraction over its squared mean, around each node of the `coarser` lattice. It is infinite where
    /// nothing is covered.
    fn relative_variance(&self, coarser: &Self) -> Lattice {
        let mut variance = self.covered.zip_with(&self.area, |covered, area| covered * ratio(covered, area)).coarser();
        for (node, value) in variance.values.iter_mut().enumerate() {
            let area = coarser.area.values[node];
            let covered = coarser.covered.values[node];
            *value = if covered > NOTHING { *value * area / (covered * covered) - 1.0 } else { f32::INFINITY };
        }
        variance
    }
}

/// `numerator` over `denominator`, or 0 if that is next to nothing.
fn ratio(numerator: f32, denominator: f32) -> f32 {
    if denominator > NOTHING { numerator / denominator } else { 0.0 }
}
