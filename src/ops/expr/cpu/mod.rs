//! Expressions on the CPU: each step is a vectorised loop over a tile that stays in the first-level cache.

mod arithmetic;
mod blend;
mod machine;
mod operations;
mod reduce;
mod reducers;
mod sums;
mod tiling;
mod transcendental;

use self::machine::Machine;
use self::reduce::reduce;
use self::tiling::Tiling;
use super::fusion::Pass;
use super::output::as_output;
use super::program::{Program, Source};
use super::reduce_program::ReduceProgram;
use crate::Result;
use crate::array::{RawArray, RawCell, RawView};
use crate::ops::tasks::in_tasks;

pub(super) fn run(pass: &Pass) -> Result<()> {
    match pass {
        Pass::Map(program, outputs) => map(program, outputs),
        Pass::Reduce(reductions, then, outputs) => reduce_and_map(reductions, then, outputs),
    }
}

fn map(program: &Program, outputs: &[RawCell]) -> Result<()> {
    let machine = Machine::new(program, outputs)?;
    let tiling = Tiling::new(program.loops(outputs), program.inputs.len() + outputs.len());
    in_tasks(tiling.count(), tiling.tile_len(), &|tiles| {
        machine.with_registers(&mut |registers| {
            let mut tile = tiling.tile(tiles.start);
            for index in tiles.clone() {
                tiling.move_to(index, &mut tile);
                // SAFETY: the tile lies in the inputs and the outputs, and no other tile has its part of the outputs.
                unsafe { registers.run(&tile) };
            }
        });
    });
    Ok(())
}

fn reduce_and_map(reductions: &ReduceProgram, then: &Program, outputs: &[RawCell]) -> Result<()> {
    let is_own_reduction = |(number, &step): (usize, &usize)| then.steps[step].source == Source::Reduced(number);
    if then.results.iter().enumerate().all(is_own_reduction) {
        return reduce(reductions, outputs);
    }
    let layout = outputs[0].layout().packed_like(outputs[0].shape())?;
    let mut reduced = Vec::new();
    for number in 0..reductions.reducers.len() {
        let step = then.steps.iter().find(|step| step.source == Source::Reduced(number));
        reduced.push(RawArray::zeros(step.expect("each reduction is used").dtype, layout.clone(), None)?);
    }
    let cells: Vec<RawCell> = reduced.iter_mut().map(|array| as_output(array)).collect();
    reduce(reductions, &cells)?;
    let reduced: Vec<RawView> = reduced.into_iter().map(RawView::from).collect();
    map(&then.reading_reduced(&reduced)?, outputs)
}
