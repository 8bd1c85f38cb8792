//! The part of k-space that a trajectory set out to cover, so that what lies outside it is not taken for a gap.
//!
//! It is what the box around the samples has in common with the least cylinders and ball around them. That is a disc for
//! spokes and spirals, a cylinder for a stack of them, and a box for a grid.

use super::lattice::Lattice;

/// The axes of the three cylinders' cross-sections and of the ball, as factors on the squared coordinates.
const ROUND_SHAPES: [[f32; 3]; 4] = [[1.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 1.0], [1.0, 1.0, 1.0]];
/// A sample at the edge stands for this much beyond itself, in cycles per field of view.
const MARGIN: f32 = 0.5;
/// A box's width is rounded up to whole cycles from this fraction on. Many widths end in a half or a quarter, and the rounding
/// of the coordinates must not decide how many nodes those get.
const ROUNDS_UP_FROM: f32 = 0.4;

/// The region of some samples, with a lattice whose nodes span its box about one cycle per field of view apart.
pub(super) struct Region {
    pub shape: [usize; 3],
    /// The position of the first node.
    corner: [f32; 3],
    /// The distance between nodes, or 0 along an axis that has only one.
    spacing: [f32; 3],
    /// The greatest distance of a sample from 0 along each axis.
    reach: [f32; 3],
    /// The squared radius of each of the [`ROUND_SHAPES`], with each axis in units of its reach.
    radii_sq: [f32; 4],
}

impl Region {
    /// The region of at least one of `positions`, in cycles per field of view.
    pub fn around(positions: &[[f32; 3]]) -> Self {
        let mut least = positions[0];
        let mut greatest = positions[0];
        for position in positions {
            for axis in 0..3 {
                least[axis] = least[axis].min(position[axis]);
                greatest[axis] = greatest[axis].max(position[axis]);
            }
        }

        let mut region = Self { shape: [1; 3], corner: least, spacing: [0.0; 3], reach: [0.0; 3], radii_sq: [0.0; 4] };
        for axis in 0..3 {
            let width = greatest[axis] - least[axis];
            let steps = (width - ROUNDS_UP_FROM).ceil();
            if steps > 0.0 {
                region.shape[axis] += steps as usize;
                region.spacing[axis] = width / steps;
            }
            region.reach[axis] = greatest[axis].max(-least[axis]).max(MARGIN);
        }
        for position in positions {
            let radii_sq = round_radii_sq(std::array::from_fn(|axis| position[axis] / region.reach[axis]));
            for (greatest, radius_sq) in region.radii_sq.iter_mut().zip(radii_sq) {
                *greatest = greatest.max(radius_sq);
            }
        }
        region
    }

    /// How many axes the samples move along.
    pub fn dimensions(&self) -> usize {
        self.shape.iter().filter(|&&len| len > 1).count()
    }

    /// The area of k-space that one node stands for, in Cartesian samples.
    pub fn node_area(&self) -> f32 {
        self.spacing.iter().filter(|&&spacing| spacing > 0.0).product()
    }

    /// Where `position` lies on the lattice, counted in nodes.
    pub fn in_nodes(&self, position: [f32; 3]) -> [f32; 3] {
        std::array::from_fn(|axis| match self.shape[axis] {
            1 => 0.0,
            len => ((position[axis] - self.corner[axis]) / self.spacing[axis]).min((len - 1) as f32),
        })
    }

    /// The lattice with 1 at each node that is inside the region, and 0 at the others.
    pub fn inside(&self) -> Lattice {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| self.nodes_in_reaches(axis));
        let mut values = Vec::with_capacity(self.shape.iter().product());
        for &x in &xs {
            for &y in &ys {
                for &z in &zs {
                    let radii_sq = round_radii_sq([x, y, z]);
                    let is_inside = radii_sq.iter().zip(&self.radii_sq).all(|(own, greatest)| own <= greatest);
                    values.push(f32::from(is_inside));
                }
            }
        }
        Lattice { shape: self.shape, values }
    }

    /// The coordinate of each node along `axis`, in units of the reach and its margin.
    fn nodes_in_reaches(&self, axis: usize) -> Vec<f32> {
        let coordinate = |node: usize| self.corner[axis] + node as f32 * self.spacing[axis];
        (0..self.shape[axis]).map(|node| coordinate(node) / (self.reach[axis] + MARGIN)).collect()
    }
}

/// The squared radius of `point` in each of the [`ROUND_SHAPES`].
fn round_radii_sq([x, y, z]: [f32; 3]) -> [f32; 4] {
    ROUND_SHAPES.map(|factors| factors[0] * x * x + factors[1] * y * y + factors[2] * z * z)
}
