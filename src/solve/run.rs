//! Running a solver to its end, without making a GPU wait for the host.
//!
//! Every tenth iterate is measured and kept. A GPU goes on for nine more iterations before the host looks at that measurement, and
//! if it shows convergence, the kept iterate is the solution. So both back ends stop at the same iteration.

use std::ops::ControlFlow;

use super::Array;
use super::convergence::{BETWEEN_CHECKS, History, Stop};
use super::gauge::{Gauge, Reading};
use super::state::Iteration;
use crate::Result;

/// What a solver tells its callback after each iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// How many iterations are done.
    pub iteration: usize,
    /// How many there will be at most.
    pub limit: usize,
    /// How far the solution moved in the last ten, relative to its norm. It is given at every tenth. On a GPU that runs a
    /// [fixed number](super::LeastSquares::iterations) of iterations, it may be that of the ten before.
    pub change: Option<f32>,
}

/// How one piece's run ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    pub iterations: usize,
    /// Whether it was to converge, and had not at the last iteration.
    pub is_at_limit: bool,
    pub change: Option<f32>,
}

/// It is told a piece's number and its progress.
type Callback<'a> = &'a mut dyn FnMut(usize, &Progress) -> Result<ControlFlow<()>>;

/// [`Self::advance`] and [`Self::report`] are called in turn until it is finished. Only the second needs the caller's thread.
pub(crate) struct Run<'a> {
    iteration: Iteration<'a>,
    stop: Stop,
    gauge: Gauge,
    /// The measurement that has not been looked at yet, and the iteration that it is of.
    pending: Option<(Reading, usize)>,
    /// The iterations that the callback has been told of.
    reported: usize,
    pieces: Vec<PieceState>,
    /// The solutions of the pieces that have finished.
    solution: Option<Array>,
}

#[derive(Clone, Default)]
struct PieceState {
    history: History,
    /// The iteration of the last check, and whether it had converged there.
    checked_at: usize,
    has_converged: bool,
    /// The iteration that its solution is from.
    finished_at: Option<usize>,
}

/// Where a finished piece's solution is.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Iterate,
    Snapshot,
}

impl<'a> Run<'a> {
    /// `start` is a copy of the iterate.
    pub(super) fn new(iteration: Iteration<'a>, start: Array, stop: Stop) -> Result<Self> {
        let objective = &iteration.objective;
        let mut run = Self {
            gauge: Gauge::new(start, objective.pieces, &objective.device)?,
            pieces: vec![PieceState::default(); objective.pieces.count()],
            iteration,
            stop,
            pending: None,
            reported: 0,
            solution: None,
        };
        if stop.max_iterations == 0 || run.iteration.x.is_empty() {
            run.pieces.fill(PieceState { finished_at: Some(0), ..PieceState::default() });
            run.keep_solutions(&vec![Some(Outcome::Iterate); run.pieces.len()])?;
        }
        Ok(run)
    }

    pub fn is_finished(&self) -> bool {
        self.pieces.iter().all(|piece| piece.finished_at.is_some())
    }

    /// Does one iteration.
    pub fn advance(&mut self) -> Result<()> {
        if !(self.iteration.done + 1).is_multiple_of(BETWEEN_CHECKS) {
            return self.iteration.step(None);
        }
        self.iteration.step(Some(&mut self.gauge))?;
        self.pending = Some((self.gauge.read()?, self.iteration.done));
        Ok(())
    }

    /// Tells `callback` of the iterations that are sure to count, and finishes the pieces that are done.
    pub fn report(&mut self, callback: Callback) -> Result<()> {
        if self.is_check_due() {
            self.check()?;
        }
        if self.pending.is_some() && self.stop.tolerance.is_some() {
            return Ok(());
        }

        let mut outcomes = vec![None; self.pieces.len()];
        let limit = self.stop.max_iterations;
        for iteration in self.reported + 1..=self.iteration.done {
            for (number, piece) in self.pieces.iter_mut().enumerate() {
                if piece.finished_at.is_some() {
                    continue;
                }
                let change = piece.history.change.filter(|_| iteration.is_multiple_of(BETWEEN_CHECKS));
                let is_stopped = callback(number, &Progress { iteration, limit, change })?.is_break();
                if !(is_stopped || piece.has_converged || iteration == limit) {
                    continue;
                }
                let is_kept = iteration == piece.checked_at;
                outcomes[number] = Some(if is_kept { Outcome::Snapshot } else { Outcome::Iterate });
                piece.finished_at = Some(if is_kept { iteration } else { self.iteration.done });
            }
        }
        self.reported = self.iteration.done;
        self.keep_solutions(&outcomes)
    }

    fn is_check_due(&mut self) -> bool {
        let Some((reading, measured_at)) = &self.pending else { return false };
        let done = self.iteration.done;
        let is_needed_now = match self.stop.tolerance {
            // The next step depends on it.
            Some(_) => self.iteration.algorithm.stages().is_some(),
            // The callback has no earlier change to be told.
            None => done == BETWEEN_CHECKS,
        };
        let is_last_chance = done == self.stop.max_iterations || done + 1 == measured_at + BETWEEN_CHECKS;
        reading.has_arrived() || is_needed_now || is_last_chance
    }

    /// Looks at the pending measurement.
    fn check(&mut self) -> Result<()> {
        let Some((reading, iteration)) = self.pending.take() else { return Ok(()) };
        let is_jittery = self.iteration.objective.is_jittery();
        let mut stages = self.iteration.algorithm.stages();
        for (piece, movement) in self.pieces.iter_mut().zip(reading.wait()?) {
            if piece.finished_at.is_some() {
                continue;
            }
            piece.history.record(movement, iteration)?;
            piece.checked_at = iteration;

            let Some(tolerance) = self.stop.tolerance else { continue };
            let strictness = stages.as_ref().map_or(1.0, |stages| stages.strictness());
            if piece.history.is_within(tolerance * strictness) || is_jittery && piece.history.has_levelled() {
                piece.has_converged = stages.as_mut().is_none_or(|stages| stages.came_to_rest());
            }
        }
        Ok(())
    }

    /// Puts aside the solution of each piece that has an outcome. The others' iterations go on over it.
    fn keep_solutions(&mut self, outcomes: &[Option<Outcome>]) -> Result<()> {
        let mut end = 0;
        for neighbours in outcomes.chunk_by(|a, b| a == b) {
            let range = end..end + neighbours.len();
            end = range.end;
            let source = match neighbours[0] {
                None => continue,
                Some(Outcome::Iterate) => &mut self.iteration.x,
                Some(Outcome::Snapshot) => &mut self.gauge.snapshot,
            };
            let mut solution = self.solution.take().map_or_else(|| Array::zeros_like(source), Ok)?;
            if range.len() == outcomes.len() {
                std::mem::swap(source, &mut solution);
            } else {
                self.iteration.objective.pieces.copy(range, source, &mut solution)?;
            }
            self.solution = Some(solution);
        }
        Ok(())
    }

    /// How each piece of a finished run ended.
    pub fn endings(&self) -> Vec<Ending> {
        let mut endings = Vec::new();
        for piece in &self.pieces {
            let iterations = piece.finished_at.expect("the run is finished");
            let has_failed_to_converge = self.stop.tolerance.is_some() && !piece.has_converged;
            let is_at_limit = has_failed_to_converge && iterations == self.stop.max_iterations;
            endings.push(Ending { iterations, is_at_limit, change: piece.history.change });
        }
        endings
    }

    /// The solution of a finished run, in the data's units.
    pub fn into_solution(mut self) -> Result<Array> {
        let mut solution = self.solution.take().expect("the run is finished");
        let pieces = self.iteration.objective.pieces;
        if self.pieces.iter().any(|piece| piece.finished_at != Some(piece.checked_at)) {
            for (piece, norm) in self.pieces.iter_mut().zip(pieces.norms(&solution)?) {
                if let Some(iteration) = piece.finished_at.filter(|&iteration| iteration != piece.checked_at) {
                    piece.history.record_norm(norm, iteration)?;
                }
            }
        }
        pieces.multiply(&mut solution, self.iteration.units)?;
        Ok(solution)
    }
}
