//! The axes that a reduction runs over.

use std::ops::RangeFull;

/// The axes of a reduction: `1` for one, `[0, 2]` for some, or `..` for all. They are dropped from the result, unless
/// [kept](Self::keep).
#[derive(Clone, Debug)]
pub struct Axes {
    /// The axes, or `None` for all of them.
    pub(super) named: Option<Vec<usize>>,
    /// Whether they stay in the result, with length 1.
    pub(super) keep: bool,
}

impl Axes {
    /// Leaves `axes` in the result with length 1, so that it broadcasts against the operand: NumPy's `keepdims`.
    ///
    /// ```
    /// use larmor::{NDArray, ops::Axes};
    /// let a = NDArray::from_vec([2, 2], vec![1.0f32, 3.0, 2.0, 2.0])?;
    /// assert_eq!((&a / a.sum(Axes::keep(1))).eval()?.to_vec()?, [0.25, 0.75, 0.5, 0.5]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn keep(axes: impl Into<Self>) -> Self {
        Self { keep: true, ..axes.into() }
    }

    /// The axes that are meant, of an array that has `rank` of them.
    pub(crate) fn resolve(&self, rank: usize) -> Vec<usize> {
        self.named.clone().unwrap_or_else(|| (0..rank).collect())
    }

    /// Whether the axes stay in the result, with length 1.
    pub(crate) fn are_kept(&self) -> bool {
        self.keep
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { named: None, keep: false }
    }
}

impl<A: AsRef<[usize]> + ?Sized> From<&A> for Axes {
    fn from(axes: &A) -> Self {
        Self { named: Some(axes.as_ref().to_vec()), keep: false }
    }
}

impl From<usize> for Axes {
    fn from(axis: usize) -> Self {
        Self::from(vec![axis])
    }
}

impl<const N: usize> From<[usize; N]> for Axes {
    fn from(axes: [usize; N]) -> Self {
        Self::from(axes.to_vec())
    }
}

impl From<Vec<usize>> for Axes {
    fn from(axes: Vec<usize>) -> Self {
        Self { named: Some(axes), keep: false }
    }
}
