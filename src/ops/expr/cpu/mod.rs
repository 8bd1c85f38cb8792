//! Expressions on the CPU: each step is a vectorised loop over a *tile*, a block of elements that stays in the first-level cache.

mod approximations;
mod arithmetic;
mod element_loop;
mod hyperbolic;
mod instructions;
mod integers;
mod linear_combination;
mod machine;
mod operations;
mod products;
mod reduce;
mod reducers;
mod rounding;
mod sums;
mod tiling;
mod transcendental;

use std::ops::Range;

use self::machine::{Machine, Registers};
use self::reduce::reduce;
use self::tiling::Tiling;
use super::fusion::Pass;
use super::output::as_output;
use super::program::{Program, StepKind};
use super::reduce_program::ReduceProgram;
use crate::Result;
use crate::array::{RawArray, RawCell, RawView};
use crate::ops::tasks::in_tasks;

/// Runs `pass` on the host's threads, and returns when it is done.
pub(super) fn run(pass: &Pass) -> Result<()> {
    match pass {
        Pass::Map { program, outputs } => map(program, outputs),
        Pass::Reduce { reductions, epilogue, outputs } => reduce_and_map(reductions, epilogue, outputs),
    }
}

/// Writes the results of `program`, which has no reductions, to `outputs`.
fn map(program: &Program, outputs: &[RawCell]) -> Result<()> {
    let machine = Machine::new(program, outputs)?;
    let tiling = Tiling::new(program.loops(outputs), program.inputs.len() + outputs.len());
    in_tasks(tiling.count(), tiling.tile_len(), &|tiles| {
        // SAFETY: the tiling is of the program's inputs and these outputs, and no other task has these tiles.
        machine.with_registers(&mut |registers| unsafe { run_tiles(registers, &tiling, tiles.clone()) });
    });
    Ok(())
}

/// Computes the tiles with these `numbers`.
///
/// # Safety
/// The tiling is of the inputs and outputs of the registers' machine, and nothing else uses these tiles of the outputs.
unsafe fn run_tiles(registers: &mut Registers, tiling: &Tiling, numbers: Range<usize>) {
    let mut tile = tiling.tile(numbers.start);
    for number in numbers {
        tiling.move_to(number, &mut tile);
        // SAFETY: the caller's promise.
        unsafe { registers.run(&tile) };
    }
}

/// Runs `reductions`, and writes to `outputs` what `epilogue` makes of their results.
fn reduce_and_map(reductions: &ReduceProgram, epilogue: &Program, outputs: &[RawCell]) -> Result<()> {
    if only_passes_on(epilogue) {
        return reduce(reductions, outputs);
    }

    let layout = outputs[0].layout().packed_like(outputs[0].shape())?;
    let mut reduced = Vec::new();
    for number in 0..reductions.reducers.len() {
        let step = epilogue.steps.iter().find(|step| step.kind == StepKind::Reduced(number));
        let dtype = step.expect("each reduction is used").dtype;
        reduced.push(RawArray::zeros(dtype, layout.clone(), None)?);
    }
    let cells: Vec<RawCell> = reduced.iter_mut().map(|array| as_output(array)).collect();
    reduce(reductions, &cells)?;

    let reduced: Vec<RawView> = reduced.into_iter().map(RawView::from).collect();
    map(&epilogue.reading_reduced(&reduced)?, outputs)
}

/// Whether the results of `epilogue` are just those of the reductions, in their order.
fn only_passes_on(epilogue: &Program) -> bool {
    epilogue.results.iter().enumerate().all(|(number, &step)| epilogue.steps[step].kind == StepKind::Reduced(number))
}
