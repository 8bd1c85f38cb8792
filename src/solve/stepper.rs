//! A solver at work, which is all that it needs to do its next iteration.

use super::Array;
use super::movement::MovementMeter;
use super::objective::Objective;
use super::update_rule::UpdateRule;
use crate::Result;

/// An algorithm, the objective that it minimises, and how far it has come.
pub(super) struct Stepper<'a> {
    pub objective: Objective<'a>,
    pub rule: Box<dyn UpdateRule + 'a>,
    /// The iterate: the solution so far, in the solver's own units.
    pub x: Array,
    /// What each piece of `x` is multiplied by to have the data's units.
    pub units: Vec<f32>,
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
}
