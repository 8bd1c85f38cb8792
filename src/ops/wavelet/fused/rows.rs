//! Several levels of a wavelet along one axis, multiplied out into one sparse matrix.

use std::collections::BTreeMap;

/// A row of a sparse matrix: for each sample that counts, its weight in a coarse coefficient and in that coefficient's
/// detail.
pub(super) type Row = BTreeMap<usize, [f64; 2]>;

/// The matrix that takes the samples of a line straight to one level's coefficients.
#[derive(Clone)]
pub(super) struct Rows {
    /// The number of samples, which are its columns.
    pub samples: usize,
    /// A row for each pair of a coarse coefficient and its detail.
    pub pairs: Vec<Row>,
}

impl Rows {
    /// The matrix before the first level, where each sample is a coarse coefficient.
    pub fn identity(samples: usize) -> Self {
        Self { samples, pairs: (0..samples).map(|sample| Row::from([(sample, [1.0, 0.0])])).collect() }
    }

    /// The next level, if it leaves this axis as it is.
    pub fn kept(&self) -> Self {
        let coarse = |row: &Row| row.iter().map(|(&sample, &[weight, _])| (sample, [weight, 0.0])).collect();
        Self { samples: self.samples, pairs: self.pairs.iter().map(coarse).collect() }
    }

    /// The next level, which applies the low-pass and the high-pass `filters` to this one's coarse band.
    pub fn halved(&self, filters: &[Vec<f64>; 2]) -> Self {
        let even_len = self.pairs.len() / 2 * 2;
        let mut pairs = Vec::new();
        for first in (0..even_len).step_by(2) {
            let mut row = Row::new();
            for (tap, (low, high)) in filters[0].iter().zip(&filters[1]).enumerate() {
                for (&sample, &[weight, _]) in &self.pairs[(first + tap) % even_len] {
                    let weights = row.entry(sample).or_default();
                    weights[0] += low * weight;
                    weights[1] += high * weight;
                }
            }
            pairs.push(row);
        }
        // At an odd length the last one passes as it is.
        pairs.extend(self.kept().pairs.into_iter().skip(even_len));
        Self { samples: self.samples, pairs }
    }

    /// The matrix of the inverse transform, with a row for each sample that says what it takes of each pair.
    pub fn transposed(&self) -> Vec<Row> {
        let mut rows = vec![Row::new(); self.samples];
        for (pair, row) in self.pairs.iter().enumerate() {
            for (&sample, &weights) in row {
                rows[sample].insert(pair, weights);
            }
        }
        rows
    }
}

/// The number of entries in the longest of `rows`.
pub(super) fn width(rows: &[Row]) -> usize {
    rows.iter().map(Row::len).max().unwrap_or(0)
}
