//! Values at the nodes of a regular lattice in k-space, which can be made coarser and finer by a factor of 2.

/// A coarse node lies midway between two fine ones, and these are its shares of the four nearest.
const SHARES: [f32; 4] = [0.25, 0.75, 0.75, 0.25];

/// A value for each node, in row-major order. An axis that is not used has length 1.
pub(super) struct Lattice {
    pub shape: [usize; 3],
    pub values: Vec<f32>,
}

impl Lattice {
    pub fn full(shape: [usize; 3], value: f32) -> Self {
        Self { shape, values: vec![value; shape.iter().product()] }
    }

    /// The lattice with `combine` of this one's value and `other`'s at each node.
    pub fn zip_with(&self, other: &Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        let values = self.values.iter().zip(&other.values).map(|(&own, &others)| combine(own, others)).collect();
        Self { shape: self.shape, values }
    }

    /// Shares `amount` among the nodes around `position`, which is counted in nodes.
    pub fn deposit(&mut self, position: [f32; 3], amount: f32) {
        for_each_neighbour(self.shape, position, |node, share| self.values[node] += share * amount);
    }

    /// The linear interpolation at `position`, which is counted in nodes.
    pub fn at(&self, position: [f32; 3]) -> f32 {
        let mut sum = 0.0;
        for_each_neighbour(self.shape, position, |node, share| sum += share * self.values[node]);
        sum
    }

    /// Shares all values among nodes that are twice as far apart. Those reach beyond both ends, so the total is kept.
    pub fn coarser(&self) -> Self {
        let along_one = self.coarser_along(0);
        let along_two = along_one.coarser_along(1);
        along_two.coarser_along(2)
    }

    /// The linear interpolation at the nodes of the lattice of `shape` that this is the [coarser](Self::coarser) one of.
    pub fn finer(&self, shape: [usize; 3]) -> Self {
        let along_one = self.finer_along(2, shape[2]);
        let along_two = along_one.finer_along(1, shape[1]);
        along_two.finer_along(0, shape[0])
    }

    fn coarser_along(&self, axis: usize) -> Self {
        let fine_len = self.shape[axis];
        let coarse_len = if fine_len == 1 { 1 } else { fine_len / 2 + 2 };
        let links = links(fine_len).into_iter().map(|link| Link { from: link.to, to: link.from, ..link });
        self.transferred(axis, coarse_len, &links.collect::<Vec<_>>())
    }

    fn finer_along(&self, axis: usize, fine_len: usize) -> Self {
        self.transferred(axis, fine_len, &links(fine_len))
    }

    /// The lattice with `len` nodes along `axis` that gets this one's values through `links`.
    fn transferred(&self, axis: usize, len: usize, links: &[Link]) -> Self {
        let mut shape = self.shape;
        shape[axis] = len;
        let mut result = Self::full(shape, 0.0);

        let stride: usize = shape[axis + 1..].iter().product();
        let sources = self.values.chunks(self.shape[axis] * stride);
        for (source, target) in sources.zip(result.values.chunks_mut(len * stride)) {
            for link in links {
                let from = &source[link.from * stride..][..stride];
                for (to, value) in target[link.to * stride..][..stride].iter_mut().zip(from) {
                    *to += link.share * value;
                }
            }
        }
        result
    }
}

/// The share of one node's value that a node of another lattice gets, along one axis.
#[derive(Clone, Copy)]
struct Link {
    from: usize,
    to: usize,
    share: f32,
}

/// The links from a coarse axis to the one of `fine_len` nodes that it was made from.
fn links(fine_len: usize) -> Vec<Link> {
    if fine_len == 1 {
        return vec![Link { from: 0, to: 0, share: 1.0 }];
    }
    let mut links = Vec::with_capacity(2 * fine_len);
    for fine in 0..fine_len {
        links.push(Link { from: fine / 2, to: fine, share: SHARES[fine % 2 + 2] });
        links.push(Link { from: fine / 2 + 1, to: fine, share: SHARES[fine % 2] });
    }
    links
}

/// Calls `visit` with each node of a lattice of `shape` that is beside `position`, and its share in linear interpolation.
fn for_each_neighbour(shape: [usize; 3], position: [f32; 3], mut visit: impl FnMut(usize, f32)) {
    let first: [usize; 3] = std::array::from_fn(|axis| (position[axis] as usize).min(shape[axis].saturating_sub(2)));
    let share = |axis: usize, step: usize| {
        let fraction = position[axis] - first[axis] as f32;
        if step == 1 { fraction } else { 1.0 - fraction }
    };
    for i in 0..shape[0].min(2) {
        for j in 0..shape[1].min(2) {
            let row = ((first[0] + i) * shape[1] + first[1] + j) * shape[2] + first[2];
            let row_share = share(0, i) * share(1, j);
            for k in 0..shape[2].min(2) {
                visit(row + k, row_share * share(2, k));
            }
        }
    }
}
