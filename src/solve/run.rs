//! Running a solver to its end, without making a GPU wait for the host.
//!
//! Every tenth iterate is measured and kept. A GPU goes on for nine more iterations before the host looks at that measurement, and
//! if it shows convergence, the kept iterate is the solution. So both back ends stop at the same iteration.
//!
//! The arrays may hold several pieces, which are independent problems such as slices. Each piece stops by itself.

use std::ops::ControlFlow;

use super::Array;
use super::convergence::{BETWEEN_CHECKS, History, Stop};
use super::movement::{MovementMeter, Reading};
use super::stepper::Stepper;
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
    /// Whether the piece was to converge, and had not at the last iteration.
    pub is_at_limit: bool,
    /// How far the piece moved up to its last check, relative to its norm.
    pub change: Option<f32>,
}

/// A function that is told a piece's number and its progress, and can stop that piece.
type Callback<'a> = &'a mut dyn FnMut(usize, &Progress) -> Result<ControlFlow<()>>;

/// A solver on its way to the end.
///
/// [`Self::advance`] and [`Self::report`] are called in turn until it is finished. Only the second needs the caller's thread.
pub(crate) struct Run<'a> {
    stepper: Stepper<'a>,
    stop: Stop,
    meter: MovementMeter,
    /// The measurement that has not been looked at yet.
    pending: Option<PendingCheck>,
    /// How many iterations the callback has been told of.
    reported: usize,
    pieces: Vec<PieceState>,
    /// The solutions of the pieces that have finished.
    solution: Option<Array>,
}

/// A measurement of the iterate, and the iteration after which it was taken.
struct PendingCheck {
    reading: Reading,
    iteration: usize,
}

/// How far one piece has come.
#[derive(Clone, Default)]
struct PieceState {
    history: History,
    /// The iteration of the last check.
    checked_at: usize,
    /// Whether the last check showed convergence.
    has_converged: bool,
    /// The iteration that the piece's solution is from, once it has finished.
    finished_at: Option<usize>,
}

impl PieceState {
    /// The iteration that the piece's solution is from, if that iterate was never checked for divergence.
    fn unchecked_finish(&self) -> Option<usize> {
        self.finished_at.filter(|&iteration| iteration != self.checked_at)
    }
}

/// Which array holds the solution of a piece that has just finished.
#[derive(Clone, Copy, PartialEq)]
enum SolutionIn {
    Iterate,
    /// The copy of the iterate that the meter took at the last check.
    Snapshot,
}

impl<'a> Run<'a> {
    /// A run of `stepper` that ends at `stop`. `start` is a copy of its iterate, from which the first movement is measured.
    pub(super) fn new(stepper: Stepper<'a>, start: Array, stop: Stop) -> Result<Self> {
        let objective = &stepper.objective;
        let mut run = Self {
            meter: MovementMeter::new(start, objective.pieces, &objective.device)?,
            pieces: vec![PieceState::default(); objective.pieces.count()],
            stepper,
            stop,
            pending: None,
            reported: 0,
            solution: None,
        };

        let has_nothing_to_do = stop.max_iterations == 0 || run.stepper.x.is_empty();
        if has_nothing_to_do {
            run.pieces.fill(PieceState { finished_at: Some(0), ..PieceState::default() });
            run.keep_solutions(&vec![Some(SolutionIn::Iterate); run.pieces.len()])?;
        }
        Ok(run)
    }

    pub fn is_finished(&self) -> bool {
        self.pieces.iter().all(|piece| piece.finished_at.is_some())
    }

    /// Does one iteration, and measures the iterate if it is a tenth one.
    pub fn advance(&mut self) -> Result<()> {
        let iteration = self.stepper.done + 1;
        if !iteration.is_multiple_of(BETWEEN_CHECKS) {
            return self.stepper.step(None);
        }
        self.stepper.step(Some(&mut self.meter))?;
        self.pending = Some(PendingCheck { reading: self.meter.read()?, iteration });
        Ok(())
    }

    /// Tells `callback` of the iterations that are sure to count, and finishes the pieces that are done.
    pub fn report(&mut self, callback: Callback) -> Result<()> {
        if self.is_check_due() {
            self.check()?;
        }
        // The pending measurement may yet show convergence, and then the iterations since do not count.
        if self.pending.is_some() && self.stop.tolerance.is_some() {
            return Ok(());
        }

        let mut newly_finished = vec![None; self.pieces.len()];
        for iteration in self.reported + 1..=self.stepper.done {
            for (number, solution_in) in newly_finished.iter_mut().enumerate() {
                if self.pieces[number].finished_at.is_none() {
                    *solution_in = self.report_piece(number, iteration, callback)?;
                }
            }
        }
        self.reported = self.stepper.done;
        self.keep_solutions(&newly_finished)
    }

    /// Tells `callback` of one `iteration` of the piece with `number`. If the piece ends there, this returns where its solution is.
    fn report_piece(&mut self, number: usize, iteration: usize, callback: Callback) -> Result<Option<SolutionIn>> {
        let piece = &mut self.pieces[number];
        let limit = self.stop.max_iterations;
        let change = if iteration.is_multiple_of(BETWEEN_CHECKS) { piece.history.change } else { None };
        let is_stopped = callback(number, &Progress { iteration, limit, change })?.is_break();
        if !(is_stopped || piece.has_converged || iteration == limit) {
            return Ok(None);
        }

        if iteration == piece.checked_at {
            piece.finished_at = Some(iteration);
            Ok(Some(SolutionIn::Snapshot))
        } else {
            piece.finished_at = Some(self.stepper.done);
            Ok(Some(SolutionIn::Iterate))
        }
    }

    /// Whether there is a pending measurement that has arrived, or that must be waited for.
    fn is_check_due(&mut self) -> bool {
        let Some(pending) = &self.pending else { return false };
        let done = self.stepper.done;
        let is_needed_at_once = match self.stop.tolerance {
            // The measurement decides which stage the next step is in.
            Some(_) => self.stepper.rule.continuation().is_some(),
            // The callback has no earlier change to be told.
            None => done == BETWEEN_CHECKS,
        };
        let is_last_chance = done == self.stop.max_iterations || done + 1 == pending.iteration + BETWEEN_CHECKS;
        pending.reading.has_arrived() || is_needed_at_once || is_last_chance
    }

    /// Waits for the pending measurement, and notes which pieces have converged. It is an error if one has diverged.
    fn check(&mut self) -> Result<()> {
        let Some(PendingCheck { reading, iteration }) = self.pending.take() else { return Ok(()) };
        let has_cycle_spinning = self.stepper.objective.has_cycle_spinning();
        let is_warming_up = self.stepper.objective.warm_up().is_some_and(|warm_up| iteration <= warm_up.iterations);
        let mut continuation = self.stepper.rule.continuation();
        for (piece, movement) in self.pieces.iter_mut().zip(reading.wait()?) {
            if piece.finished_at.is_some() {
                continue;
            }
            // While a threshold falls, the iterate may grow from next to nothing, or stay at 0. Neither says how it will end.
            if is_warming_up {
                piece.history = History::default();
            }
            piece.history.record(movement, iteration)?;
            piece.checked_at = iteration;

            let Some(mut tolerance) = self.stop.tolerance else { continue };
            if let Some(stages) = &continuation {
                tolerance *= stages.tolerance_factor();
            }
            let is_at_rest = piece.history.is_within(tolerance) || (has_cycle_spinning && piece.history.has_levelled());
            if is_at_rest && !is_warming_up {
                piece.has_converged = match &mut continuation {
                    Some(stages) => stages.came_to_rest(),
                    None => true,
                };
            }
        }
        Ok(())
    }

    /// Puts aside the solutions of the pieces that have just finished, since the other pieces' iterations will overwrite them.
    /// `newly_finished` has an entry for every piece. Neighbours with the same entry are copied together.
    fn keep_solutions(&mut self, newly_finished: &[Option<SolutionIn>]) -> Result<()> {
        let mut end = 0;
        for neighbours in newly_finished.chunk_by(|a, b| a == b) {
            let range = end..end + neighbours.len();
            end = range.end;
            let source = match neighbours[0] {
                None => continue,
                Some(SolutionIn::Iterate) => &mut self.stepper.x,
                Some(SolutionIn::Snapshot) => &mut self.meter.snapshot,
            };

            let mut solution = match self.solution.take() {
                Some(solution) => solution,
                None => Array::zeros_like(source)?,
            };
            if range.len() == newly_finished.len() {
                // All the pieces finish together, so the array can be taken without a copy.
                std::mem::swap(source, &mut solution);
            } else {
                self.stepper.objective.pieces.copy(range, source, &mut solution)?;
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

    /// The solution of a finished run, in the data's units. It is an error if a piece has diverged since its last check.
    pub fn into_solution(mut self) -> Result<Array> {
        let mut solution = self.solution.take().expect("the run is finished");
        let pieces = self.stepper.objective.pieces;
        if self.pieces.iter().any(|piece| piece.unchecked_finish().is_some()) {
            for (piece, norm) in self.pieces.iter_mut().zip(pieces.norms(&solution)?) {
                if let Some(iteration) = piece.unchecked_finish() {
                    piece.history.record_norm(norm, iteration)?;
                }
            }
        }
        pieces.multiply(&mut solution, self.stepper.units.clone())?;
        self.stepper.solution_in(solution)
    }
}
