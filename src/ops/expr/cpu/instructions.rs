//! Translates a program's steps into instructions for the CPU: what each does to a tile, and where its values go.
//!
//! A *register* is a stretch of scratch memory that holds one tile of one step. It is reused once no later step needs those values.

use super::linear_combination::LinearCombination;
use super::operations::{self, Operation};
use super::tiling::{TILE_LEN, Tile};
use crate::array::RawCell;
use crate::ops::expr::node::Scalar;
use crate::ops::expr::program::{Program, StepKind};
use crate::ops::pointer::SharedPointer;
use crate::{DType, Result};

/// The last use of a value that is needed until the tile is done.
const TO_THE_END: usize = usize::MAX;

/// All that is done to each tile.
pub(super) struct Instructions {
    /// An instruction for each step of the program.
    pub steps: Vec<Instruction>,
    /// What is written to the outputs after the steps.
    pub stores: Vec<Store>,
    /// The size of all registers together.
    pub scratch_bytes: usize,
}

/// One step of a program, as the CPU runs it on a tile.
pub(super) struct Instruction {
    pub action: Action,
    /// Where its register starts in the scratch memory.
    pub register: usize,
    /// An output that it may write in place of its register.
    pub direct: Option<HostArray>,
}

/// What an instruction does to a tile.
pub(super) enum Action {
    /// Uses the input where it lies if the tile is contiguous there, and otherwise gathers it.
    Load(HostArray),
    /// Always gathers the input, which is overwritten while its old value is still needed.
    Save(HostArray),
    /// Lists the tile's offsets in this operand, which are the elements' indices along some axis.
    Index(usize),
    /// Does nothing to a tile, as its register is filled with this value beforehand.
    Constant(Scalar, DType),
    /// Runs a loop over the values of these steps. With fewer operands than three, the last is repeated.
    Apply(Operation, [usize; 3]),
    Combine(LinearCombination),
    /// Does nothing, as the step is part of a later linear combination.
    Skip,
}

/// The writing of one step's values to an output.
pub(super) struct Store {
    pub output: HostArray,
    pub step: usize,
}

/// An input or an output in host memory.
#[derive(Clone, Copy)]
pub(super) struct HostArray {
    /// The array's place among the tile's operands.
    pub operand: usize,
    /// The element whose indices are all 0.
    start: SharedPointer<u8>,
    pub element_bytes: usize,
}

impl HostArray {
    /// The address of the first element of `tile` in this array.
    #[inline]
    pub fn first_of(&self, tile: &Tile) -> *mut u8 {
        self.start.offset(tile.offsets[self.operand] * self.element_bytes as isize).get()
    }
}

impl Instructions {
    /// Translates `program`, whose last results go to `outputs`.
    ///
    /// This brings the inputs up to date on the host, and marks the outputs as written there, so the caller must then fill them.
    pub fn new(program: &Program, outputs: &[RawCell]) -> Result<Self> {
        let combinations: Vec<_> = (0..program.steps.len()).map(|step| LinearCombination::of(program, step)).collect();
        let last_uses = last_uses(program, &combinations);

        let mut steps = Vec::new();
        let mut allocator = RegisterAllocator::default();
        for (index, step) in program.steps.iter().enumerate() {
            let Some(last_use) = last_uses[index] else {
                steps.push(Instruction { action: Action::Skip, register: 0, direct: None });
                continue;
            };
            let action = match combinations[index] {
                Some(combination) => Action::Combine(combination),
                None => Action::of(program, index, last_use, outputs)?,
            };
            let register = match action {
                // A constant is filled in once, so it has a register to itself.
                Action::Constant(..) => allocator.add(step.dtype.size(), TO_THE_END),
                _ => allocator.reuse_or_add(step.dtype.size(), index, last_use),
            };
            steps.push(Instruction { action, register, direct: None });
        }

        let mut instructions = Self { steps, stores: Vec::new(), scratch_bytes: allocator.total_bytes };
        instructions.add_stores(program, outputs, &last_uses)?;
        Ok(instructions)
    }

    /// Adds a store for each output, and lets its step write there directly where that destroys nothing that is still needed.
    fn add_stores(&mut self, program: &Program, outputs: &[RawCell], last_uses: &[Option<usize>]) -> Result<()> {
        let stored_steps = &program.results[program.results.len() - outputs.len()..];
        for (number, (&output, &step)) in outputs.iter().zip(stored_steps).enumerate() {
            let array = HostArray {
                operand: program.inputs.len() + number,
                start: SharedPointer::to_overwrite_cell(output)?,
                element_bytes: output.dtype().size(),
            };
            self.stores.push(Store { output: array, step });

            // Only a linear combination may read where it writes.
            let may_read_in_place = matches!(self.steps[step].action, Action::Combine(_));
            let is_old_value_needed = match last_use_of_old_value(program, output, last_uses) {
                Some(last_use) => last_use > step || (last_use == step && !may_read_in_place),
                None => false,
            };
            if !is_old_value_needed {
                self.steps[step].direct = Some(array);
            }
        }
        Ok(())
    }
}

/// Finds for each step the last one that uses its value. That is `None` for a step that is only part of a linear combination.
fn last_uses(program: &Program, combinations: &[Option<LinearCombination>]) -> Vec<Option<usize>> {
    let mut last_uses = vec![None; program.steps.len()];
    for &step in &program.results {
        last_uses[step] = Some(TO_THE_END);
    }

    // Going backwards, the first use that is met is the last.
    for (index, step) in program.steps.iter().enumerate().rev() {
        let StepKind::Apply(_, own_operands) = &step.kind else { continue };
        if last_uses[index].is_none() {
            continue;
        }
        let operands: &[usize] = match &combinations[index] {
            Some(combination) => &combination.operands(),
            None => own_operands,
        };
        for &operand in operands {
            last_uses[operand].get_or_insert(index);
        }
    }
    last_uses
}

/// The last step that uses something read from the storage of `output`, if any does.
fn last_use_of_old_value(program: &Program, output: RawCell, last_uses: &[Option<usize>]) -> Option<usize> {
    let mut latest = None;
    for (step, &last_use) in program.steps.iter().zip(last_uses) {
        if let StepKind::Input(input) = step.kind
            && program.inputs[input].shares_storage(&output)
        {
            latest = latest.max(last_use);
        }
    }
    latest
}

impl Action {
    /// The action for step `index` by itself, whose value is needed until step `last_use`.
    fn of(program: &Program, index: usize, last_use: usize, outputs: &[RawCell]) -> Result<Self> {
        let dtype = program.steps[index].dtype;
        Ok(match &program.steps[index].kind {
            StepKind::Input(number) => {
                let input = &program.inputs[*number];
                let array =
                    HostArray { operand: *number, start: SharedPointer::to_read(input)?, element_bytes: dtype.size() };
                let is_overwritten = outputs.iter().any(|output| output.shares_storage(input));
                if is_overwritten && last_use == TO_THE_END { Self::Save(array) } else { Self::Load(array) }
            }
            StepKind::Index(number) => Self::Index(*number),
            StepKind::Constant(number) => Self::Constant(program.constants[*number].value, dtype),
            StepKind::Apply(op, operands) => {
                let operation = operations::find(*op, program.steps[operands[0]].dtype, dtype);
                let three_operands = [0, 1, 2].map(|place| operands[place.min(operands.len() - 1)]);
                Self::Apply(operation, three_operands)
            }
            StepKind::Reduced(_) => unreachable!("the CPU reads the results of reductions as inputs"),
        })
    }
}

/// Hands out registers, as their starts in the scratch memory.
#[derive(Default)]
struct RegisterAllocator {
    registers: Vec<Register>,
    total_bytes: usize,
}

/// A piece of the scratch memory that holds one step's values for a tile.
struct Register {
    start: usize,
    element_bytes: usize,
    /// The last step that needs what it holds.
    busy_until: usize,
}

impl RegisterAllocator {
    /// Gives a register that is free at `step`, and keeps it until step `last_use`.
    fn reuse_or_add(&mut self, element_bytes: usize, step: usize, last_use: usize) -> usize {
        for register in &mut self.registers {
            if register.element_bytes == element_bytes && register.busy_until < step {
                register.busy_until = last_use;
                return register.start;
            }
        }
        self.add(element_bytes, last_use)
    }

    /// Gives a new register, and keeps it until step `last_use`.
    fn add(&mut self, element_bytes: usize, last_use: usize) -> usize {
        let start = self.total_bytes;
        self.registers.push(Register { start, element_bytes, busy_until: last_use });
        self.total_bytes += TILE_LEN * element_bytes;
        start
    }
}
