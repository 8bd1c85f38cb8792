//! Runs a program's steps on one tile, in registers that are small arrays.

use super::blend::Blend;
use super::operations::{self, Arguments, Operation};
use super::tiling::{TILE_LEN, Tile};
use crate::array::{RawCell, with_dtype};
use crate::ops::expr::node::Scalar;
use crate::ops::expr::program::{Program, Source};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::{DType, Result};

/// The last use of a value that is needed until the tile is done.
const TO_THE_END: usize = usize::MAX;

pub(super) struct Machine {
    /// One for each step.
    instructions: Vec<Instruction>,
    results: Vec<usize>,
    /// Each output, with the step that it gets.
    stores: Vec<(Place, usize)>,
    scratch_bytes: usize,
}

struct Instruction {
    action: Action,
    /// Where its register starts in the scratch memory.
    register: usize,
    /// An output that it may write in place of its register.
    direct: Option<Place>,
}

enum Action {
    /// Uses the input where it lies if the tile is contiguous there, and otherwise gathers it.
    Load(Place),
    /// Always gathers the input, which is overwritten while its old value is still needed.
    Save(Place),
    Constant(Scalar, DType),
    Apply(Operation, [usize; 3]),
    Blend(Blend),
    /// A step that a blend has taken in.
    Skip,
}

/// An input or an output.
#[derive(Clone, Copy)]
struct Place {
    /// Among the tile's operands.
    operand: usize,
    start: SharedPointer<u8>,
    element_bytes: usize,
}

pub(super) struct Registers<'a> {
    machine: &'a Machine,
    scratch: *mut u8,
    /// Where each step's values are.
    values: Vec<*const u8>,
}

impl Place {
    fn first_of(&self, tile: &Tile) -> *mut u8 {
        self.start.offset(tile.offsets[self.operand] * self.element_bytes as isize).get()
    }
}

/// For each step, the last that uses its value, or `None` if a blend has taken it in.
fn last_uses(program: &Program, blends: &[Option<Blend>]) -> Vec<Option<usize>> {
    let mut last_uses = vec![None; program.steps.len()];
    for &step in &program.results {
        last_uses[step] = Some(TO_THE_END);
    }
    for (index, step) in program.steps.iter().enumerate().rev() {
        if let (Source::Apply(_, operands), Some(_)) = (&step.source, last_uses[index]) {
            for operand in blends[index].map_or(operands.clone(), |blend| blend.operands().to_vec()) {
                last_uses[operand].get_or_insert(index);
            }
        }
    }
    last_uses
}

impl Machine {
    /// Brings the inputs up to date on the host. The program's last results go to `outputs`, which the caller must then fill.
    pub fn new(program: &Program, outputs: &[RawCell]) -> Result<Self> {
        let blends: Vec<Option<Blend>> = (0..program.steps.len()).map(|step| Blend::of(program, step)).collect();
        let last_uses = last_uses(program, &blends);
        let mut machine =
            Self { instructions: Vec::new(), results: program.results.clone(), stores: Vec::new(), scratch_bytes: 0 };
        // Each register's start, element size, and the step after which it is free.
        let mut registers: Vec<(usize, usize, usize)> = Vec::new();
        for (index, step) in program.steps.iter().enumerate() {
            let size = step.dtype.size();
            let Some(last_use) = last_uses[index] else {
                machine.instructions.push(Instruction { action: Action::Skip, register: 0, direct: None });
                continue;
            };
            let action = match blends[index] {
                Some(blend) => Action::Blend(blend),
                None => Action::of(program, index, last_use, outputs)?,
            };
            // A constant is filled in once, so it has a register to itself.
            let is_constant = matches!(action, Action::Constant(..));
            let free =
                registers.iter().position(|&(_, held, busy_until)| held == size && busy_until < index && !is_constant);
            let place = free.unwrap_or_else(|| {
                registers.push((machine.scratch_bytes, size, 0));
                machine.scratch_bytes += TILE_LEN * size;
                registers.len() - 1
            });
            registers[place].2 = if is_constant { TO_THE_END } else { last_use };
            machine.instructions.push(Instruction { action, register: registers[place].0, direct: None });
        }
        machine.add_stores(program, outputs, &last_uses)?;
        Ok(machine)
    }

    fn add_stores(&mut self, program: &Program, outputs: &[RawCell], last_uses: &[Option<usize>]) -> Result<()> {
        let steps = &program.results[program.results.len() - outputs.len()..];
        for (number, (output, &step)) in outputs.iter().zip(steps).enumerate() {
            let start = SharedPointer::to_overwrite_cell(*output)?;
            let place = Place { operand: program.inputs.len() + number, start, element_bytes: output.dtype().size() };
            self.stores.push((place, step));

            // The output's old value must not be needed any more. Only a blend may read where it writes.
            let is_blend = matches!(self.instructions[step].action, Action::Blend(_));
            let is_in_the_way = |(load, last_use): (usize, &Option<usize>)| match program.steps[load].source {
                Source::Input(input) if program.inputs[input].shares_storage(output) => {
                    last_use.is_some_and(|last_use| last_use > step || last_use == step && !is_blend)
                }
                _ => false,
            };
            if !last_uses.iter().enumerate().any(is_in_the_way) {
                self.instructions[step].direct = Some(place);
            }
        }
        Ok(())
    }

    pub fn with_registers(&self, work: &mut dyn FnMut(&mut Registers)) {
        with_scratch(self.scratch_bytes, |scratch: &mut [u8]| {
            for instruction in &self.instructions {
                if let Action::Constant(value, dtype) = &instruction.action {
                    let register = &mut scratch[instruction.register..][..TILE_LEN * dtype.size()];
                    with_dtype!(dtype, T => bytemuck::cast_slice_mut(register).fill(value.get::<T>()));
                }
            }
            let values = vec![std::ptr::null(); self.instructions.len()];
            work(&mut Registers { machine: self, scratch: scratch.as_mut_ptr(), values })
        })
    }
}

impl Action {
    fn of(program: &Program, index: usize, last_use: usize, outputs: &[RawCell]) -> Result<Self> {
        let dtype = program.steps[index].dtype;
        Ok(match &program.steps[index].source {
            Source::Input(operand) => {
                let input = &program.inputs[*operand];
                let place =
                    Place { operand: *operand, start: SharedPointer::to_read(input)?, element_bytes: dtype.size() };
                let is_overwritten = outputs.iter().any(|output| output.shares_storage(input));
                if is_overwritten && last_use == TO_THE_END { Self::Save(place) } else { Self::Load(place) }
            }
            Source::Constant(constant) => Self::Constant(program.constants[*constant].value, dtype),
            Source::Apply(op, operands) => Self::Apply(
                operations::find(*op, program.steps[operands[0]].dtype, dtype),
                [0, 1, 2].map(|place| operands[place.min(operands.len() - 1)]),
            ),
            Source::Reduced(_) => unreachable!("the CPU reads the results of reductions as inputs"),
        })
    }
}

impl Registers<'_> {
    /// Computes the results for one tile, and writes the outputs.
    ///
    /// # Safety
    /// The tile's first operands are the program's inputs and then the outputs, and it lies inside them. Nothing else uses that
    /// part of the outputs.
    pub unsafe fn run(&mut self, tile: &Tile) {
        for (index, instruction) in self.machine.instructions.iter().enumerate() {
            let register = self.scratch.wrapping_add(instruction.register);
            let output = match &instruction.direct {
                Some(place) if tile.is_contiguous(place.operand) => place.first_of(tile),
                _ => register,
            };
            self.values[index] = match instruction.action {
                Action::Constant(..) | Action::Skip => register,
                Action::Blend(blend) => {
                    let inputs = blend.operands().map(|operand| self.values[operand]);
                    // SAFETY: as for any other operation, below.
                    unsafe { blend.run(Arguments { inputs, output, len: tile.len() }) };
                    output
                }
                Action::Load(place) if tile.is_contiguous(place.operand) => place.first_of(tile),
                Action::Load(place) | Action::Save(place) => {
                    // SAFETY: the caller's promise.
                    unsafe { tile.gather(place.operand, place.element_bytes, place.first_of(tile), output) };
                    output
                }
                Action::Apply(operation, operands) => {
                    let inputs = operands.map(|operand| self.values[operand]);
                    // SAFETY: it was found for these steps' types, and no register is reused while it is still needed.
                    unsafe { operation(Arguments { inputs, output, len: tile.len() }) };
                    output
                }
            };
        }
        for (place, step) in &self.machine.stores {
            let first = place.first_of(tile);
            if self.values[*step] != first {
                // SAFETY: the caller's promise, and the values are in a register or in another array.
                unsafe { tile.scatter(place.operand, place.element_bytes, self.values[*step], first) };
            }
        }
    }

    /// Where the last tile's values of result `number` are, packed.
    pub fn result(&self, number: usize) -> *const u8 {
        self.values[self.machine.results[number]]
    }
}
