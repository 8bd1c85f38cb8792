//! A batch of eigenproblems and the thresholds of the method, as both back ends are given them.

use crate::array::RawRef;

/// What is added to the diagonal. It is well above the rounding errors of a matrix whose trace is 1.
pub(super) const SHIFT: f32 = 1e-6;
/// An eigenvalue below this fraction of the trace is rounding, and is given as 0.
pub(super) const RESOLUTION: f32 = 1e-9;
/// What must be left of a start, whose parts add up to 1, for it to be more than rounding.
pub(super) const LEAST_START: f32 = 1e-5;
/// An axis that replaces a vector takes the phase of that vector's element, if the element is at least this large.
pub(super) const LEAST_FOR_PHASE: f32 = 1e-3;
/// The fraction of the trace by which an eigenvalue must fall short to be given up.
pub(super) const MARGIN: f32 = 1e-5;
/// The least number that is divided by.
pub(super) const SMALLEST: f32 = 1e-37;

/// The operands and the results, all row-major and without gaps.
pub(super) struct Problem<'a> {
    pub matrices: &'a RawRef,
    pub starts: &'a RawRef,
    pub values: &'a mut RawRef,
    pub vectors: &'a mut RawRef,
    /// The number of matrices.
    pub count: usize,
    /// How many matrices in a row share their starts.
    pub matrices_per_start: usize,
    pub rows: usize,
    /// The number of eigenpairs of each matrix.
    pub wanted: usize,
    pub iterations: usize,
}

impl Problem<'_> {
    /// The iteration after which the eigenvalue is checked. It needs one before it for the pace, and one after it.
    pub fn check_at(&self) -> usize {
        if self.iterations >= 3 { self.iterations / 2 } else { self.iterations }
    }
}
