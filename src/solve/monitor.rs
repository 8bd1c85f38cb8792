//! Counting iterations, reporting them, and deciding when to stop.

use std::ops::ControlFlow;

use super::Array;
use crate::{Error, NDArray, Result};

/// The iterations from one look at the solution to the next. A look waits for a GPU.
const BETWEEN_CHECKS: usize = 10;

/// What a solver tells its callback after each iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// How many iterations are done.
    pub iteration: usize,
    /// How many there will be at most.
    pub limit: usize,
    /// How far the solution moved in the last ten, relative to its norm. It is measured at every tenth.
    pub change: Option<f32>,
}

pub(super) type Callback<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    GoOn,
    Converged,
    Stop,
}

pub(super) struct Monitor<'a> {
    pub limit: usize,
    /// `None` to run all the iterations.
    pub tolerance: Option<f32>,
    /// Whether random shifts keep the solution moving, so that it has converged once it slows no further.
    pub is_jittery: bool,
    pub done: usize,
    callback: Callback<'a>,
    snapshot: Array,
    /// The norms of the movement and of the solution.
    norms: NDArray<f32>,
    last: Option<[f32; 2]>,
    doublings: usize,
}

impl<'a> Monitor<'a> {
    pub fn new(start: &Array, limit: usize, tolerance: Option<f32>, callback: Callback<'a>) -> Result<Self> {
        let norms = start.device().iter().fold(NDArray::zeros(2)?, NDArray::on);
        Ok(Self {
            limit,
            tolerance,
            is_jittery: false,
            done: 0,
            callback,
            snapshot: start.copy()?,
            norms,
            last: None,
            doublings: 0,
        })
    }

    /// Whether to go on after an iteration that gave `solution`.
    pub fn goes_on(&mut self, solution: &Array) -> Result<bool> {
        Ok(self.judge(solution, 1.0)? == Verdict::GoOn)
    }

    /// With the tolerance multiplied by `strictness`.
    pub fn judge(&mut self, solution: &Array, strictness: f32) -> Result<Verdict> {
        self.done += 1;
        let before = self.last.map(|[change, _]| change);
        let change = self.done.is_multiple_of(BETWEEN_CHECKS).then(|| self.measure(solution)).transpose()?;
        if (self.callback)(&Progress { iteration: self.done, limit: self.limit, change }).is_break()
            || self.done >= self.limit
        {
            change.map_or_else(|| self.measure(solution), Ok)?;
            return Ok(Verdict::Stop);
        }
        let has_converged = change.zip(self.tolerance).is_some_and(|(change, tolerance)| {
            let has_levelled = self.is_jittery
                && change < LEVELLED_BELOW
                && before.is_some_and(|before| change > LEVELLED_RATIO * before);
            change <= tolerance * strictness || has_levelled
        });
        Ok(if has_converged { Verdict::Converged } else { Verdict::GoOn })
    }

    fn measure(&mut self, solution: &Array) -> Result<f32> {
        self.norms.view_mut().index_axis(0, 0)?.assign((solution - &self.snapshot).norm())?;
        self.norms.view_mut().index_axis(0, 1)?.assign(solution.norm())?;
        self.snapshot.assign(solution)?;
        let [moved, norm] = self.norms.host().map(|norms| [norms[[0]], norms[[1]]])?;
        // Momentum can make the solution grow as the square of the iterations, but no faster.
        let growth = self.last.filter(|&[_, before]| before > 0.0).map_or(1.0, |[_, before]| norm / before);
        self.doublings = if growth > 2.0 && self.done > 3 * BETWEEN_CHECKS { self.doublings + 1 } else { 0 };
        if !(moved + norm).is_finite() || growth > 1e3 || self.doublings > 1 {
            return Err(Error::Diverged { iteration: self.done });
        }
        let change = if moved > 0.0 { moved / norm } else { 0.0 };
        self.last = Some([change, norm]);
        Ok(change)
    }
}

/// Under cycle spinning, a change below this that is this share of the one before it is jitter.
const LEVELLED_BELOW: f32 = 0.05;
const LEVELLED_RATIO: f32 = 0.85;
