//! A solver at work, which is all that it needs to do its next iteration.

use super::Array;
use super::movement::MovementMeter;
use super::objective::Objective;
use super::update_rule::UpdateRule;
use crate::Result;
use crate::linop::Linop;

/// An algorithm, the objective that it minimises, and how far it has come.
pub(super) struct Stepper<'a> {
    pub objective: Objective<'a>,
    pub rule: Box<dyn UpdateRule + 'a>,
    /// The iterate: the solution so far, in the solver's own units.
    pub x: Array,
    /// What each piece of `x` is multiplied by to have the data's units.
    pub units: Vec<f32>,
    /// What takes the solution from `x`, where that has further unknowns.
    pub solution_part: Option<Linop<'static>>,
    /// How many iterations are done.
    pub done: usize,
}

impl Stepper<'_> {
    /// Does one iteration, and measures the new iterate if there is a `meter`.
    pub fn step(&mut self, meter: Option<&mut MovementMeter>) -> Result<()> {
        self.rule.step(&self.objective, &mut self.x, self.done, meter)?;
        self.done += 1;
        Ok(())
    }

    /// The solution that is among the `unknowns`, which have the shape of `x`.
    pub fn solution_in(&self, unknowns: Array) -> Result<Array> {
        match &self.solution_part {
            Some(part) => part.apply(&unknowns),
            None => Ok(unknowns),
        }
    }
}
