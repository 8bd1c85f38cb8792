//! The bins of a histogram, and their edges to the last bit as NumPy has them.

use crate::error::check_limit;
use crate::{DType, Error, Result};

/// The most bins in a histogram, whose edges the host holds in double precision.
const MOST_BINS: u64 = 1 << 27;

/// The bins of a [histogram](crate::ArrayRef::histogram), from 1 to 2²⁷ of them. A plain number stands for [`Bins::even`].
///
/// Even bins of `f32` elements have edges that are `f32` too, and no two of those may be equal. All other comparisons with edges are
/// as exact as in `f64`, also on a GPU.
#[derive(Clone, Debug)]
pub struct Bins(Spacing);

#[derive(Clone, Debug)]
enum Spacing {
    Even { count: usize, range: Option<[f64; 2]> },
    Given(Vec<f64>),
}

impl Bins {
    /// `count` bins of equal width, from the least element to the greatest. If those are equal the range is widened by 0.5 on each
    /// side, and if there are no elements it is from 0 to 1.
    pub fn even(count: usize) -> Self {
        Self(Spacing::Even { count, range: None })
    }

    /// `count` bins of equal width from `low` to `high`, which are finite and in order. If they are equal, each moves out by 0.5.
    pub fn between(low: f64, high: f64, count: usize) -> Self {
        Self(Spacing::Even { count, range: Some([low, high]) })
    }

    /// The bins between neighbouring `edges`. Those never fall and are not NaN, but may be infinite.
    pub fn with_edges(edges: impl Into<Vec<f64>>) -> Self {
        Self(Spacing::Given(edges.into()))
    }

    /// The checked edges for elements of `dtype`. If it is needed, `extremes` finds the least and the greatest of those.
    pub(super) fn edges(self, dtype: DType, extremes: &dyn Fn() -> Result<Option<[f64; 2]>>) -> Result<Vec<f64>> {
        let (count, range) = match self.0 {
            Spacing::Given(edges) => return checked_edges(edges),
            Spacing::Even { count, range } => (count, range),
        };
        check_count(count)?;

        // NumPy computes in the precision of the range's ends, and then rounds to that of the elements.
        let stored = if dtype == DType::F32 { Precision::Single } else { Precision::Double };
        let (range, computed) = match range {
            Some(range) => (range, Precision::Double),
            None => extremes()?.map_or(([0.0, 1.0], Precision::Double), |range| (range, stored)),
        };
        let [low, high] = range;
        if !(low.is_finite() && high.is_finite() && low <= high) {
            return Err(Error::invalid(format!(
                "a histogram's range must be finite and in order, and is {low} to {high}"
            )));
        }

        let edges: Vec<f64> = even_edges(range, count, computed).map(|edge| stored.round(edge)).collect();
        if !edges.is_sorted_by(|lower, upper| (upper - lower).is_finite() && lower < upper) {
            return Err(Error::invalid(format!(
                "the range {low:e} to {high:e} cannot be cut into {count} bins whose edges differ and are finite as {dtype}"
            )));
        }
        Ok(edges)
    }
}

impl From<usize> for Bins {
    fn from(count: usize) -> Self {
        Self::even(count)
    }
}

#[derive(Clone, Copy)]
enum Precision {
    Single,
    Double,
}

impl Precision {
    fn round(self, value: f64) -> f64 {
        match self {
            Self::Single => f64::from(value as f32),
            Self::Double => value,
        }
    }
}

/// The edges of `count` bins of equal width over a range, with each step of the arithmetic rounded to `precision`.
fn even_edges([mut low, mut high]: [f64; 2], count: usize, precision: Precision) -> impl Iterator<Item = f64> {
    let round = move |value| precision.round(value);
    if low == high {
        low = round(low - 0.5);
        high = round(high + 0.5);
    }
    let width = round(round(high - low) / round(count as f64));
    (0..count).map(move |bin| round(round(round(bin as f64) * width) + low)).chain([high])
}

fn check_count(count: usize) -> Result<()> {
    if count == 0 {
        return Err(Error::invalid("a histogram needs at least one bin, between two edges"));
    }
    check_limit("the number of bins in a histogram", count as u64, MOST_BINS)
}

fn checked_edges(edges: Vec<f64>) -> Result<Vec<f64>> {
    check_count(edges.len().saturating_sub(1))?;
    for pair in edges.windows(2) {
        if !pair.is_sorted() {
            return Err(Error::invalid(format!(
                "a histogram's edges must be in order, and {} is followed by {}",
                pair[0], pair[1]
            )));
        }
    }
    Ok(edges)
}
