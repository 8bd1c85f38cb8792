//! Runs a program's steps on one tile, in registers that are small arrays.

use std::sync::Arc;

use super::blend::Blend;
use super::operations::{self, Arguments, Operation};
use super::tiling::{TILE_LEN, Tile};
use crate::array::{RawArray, with_dtype};
use crate::ops::expr::node::Scalar;
use crate::ops::expr::program::{Program, Source};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::{DType, Result};

pub(super) struct Machine {
    /// Each with where its register starts in the scratch memory.
    instructions: Vec<(Instruction, usize)>,
    scratch_bytes: usize,
}

enum Instruction {
    /// Uses the input where it lies if the tile is contiguous there, and otherwise gathers it.
    Load {
        operand: usize,
        start: SharedPointer<u8>,
        size: usize,
    },
    Constant(Scalar, DType),
    Apply(Operation, [usize; 3]),
    Blend(Blend),
    /// A step that a blend has taken in.
    Skip,
}

pub(super) struct Registers<'a> {
    machine: &'a Machine,
    scratch: *mut u8,
    /// Where each step's values are.
    values: Vec<*const u8>,
}

impl Machine {
    /// Brings the inputs up to date on the host.
    pub fn new(program: &Program) -> Result<Self> {
        let blends: Vec<Option<Blend>> = (0..program.steps.len()).map(|step| Blend::of(program, step)).collect();
        let mut last_use = vec![None; program.steps.len()];
        last_use[program.steps.len() - 1] = Some(usize::MAX);
        for (index, step) in program.steps.iter().enumerate().rev() {
            if let (Source::Apply(_, operands), Some(_)) = (&step.source, last_use[index]) {
                let operands = blends[index].map_or(operands.clone(), |blend| blend.operands().to_vec());
                operands.into_iter().for_each(|operand| _ = last_use[operand].get_or_insert(index));
            }
        }
        // Each register's start, element size, and the step after which it is free.
        let mut registers: Vec<(usize, usize, usize)> = Vec::new();
        let mut machine = Self { instructions: Vec::new(), scratch_bytes: 0 };
        for (index, step) in program.steps.iter().enumerate() {
            let (size, Some(last_use)) = (step.dtype.size(), last_use[index]) else {
                machine.instructions.push((Instruction::Skip, 0));
                continue;
            };
            let instruction = match &step.source {
                _ if let Some(blend) = blends[index] => Instruction::Blend(blend),
                Source::Input(operand) => {
                    let input = &program.inputs[*operand];
                    let start = SharedPointer::to_read(input)?;
                    Instruction::Load { operand: *operand, start, size }
                }
                Source::Constant(constant) => Instruction::Constant(program.constants[*constant].0, step.dtype),
                Source::Apply(op, operands) => Instruction::Apply(
                    operations::find(*op, program.steps[operands[0]].dtype, step.dtype),
                    [0, 1, 2].map(|place| operands[place.min(operands.len() - 1)]),
                ),
                Source::Reduced => unreachable!("the CPU runs a reduction as a pass of its own"),
            };
            // A constant is filled in once, so it has a register to itself.
            let is_constant = matches!(instruction, Instruction::Constant(..));
            let free =
                registers.iter().position(|&(_, held, busy_until)| held == size && busy_until < index && !is_constant);
            let place = free.unwrap_or_else(|| {
                registers.push((machine.scratch_bytes, size, 0));
                machine.scratch_bytes += TILE_LEN * size;
                registers.len() - 1
            });
            registers[place].2 = if is_constant { usize::MAX } else { last_use };
            machine.instructions.push((instruction, registers[place].0));
        }
        Ok(machine)
    }

    /// Whether the last step may write to `output` itself: unless it is a blend, its loop must not also read there.
    pub fn may_write_directly(&self, program: &Program, output: &RawArray) -> bool {
        let is_output = |&step: &usize| match program.steps[step].source {
            Source::Input(input) => Arc::ptr_eq(&program.inputs[input].mirror, &output.mirror),
            _ => false,
        };
        match self.instructions.last() {
            Some((Instruction::Blend(_), _)) => true,
            Some((Instruction::Apply(_, operands), _)) => !operands.iter().any(is_output),
            _ => !is_output(&(program.steps.len() - 1)),
        }
    }

    pub fn with_registers(&self, work: &mut dyn FnMut(&mut Registers)) {
        with_scratch(self.scratch_bytes, |scratch: &mut [u8]| {
            for (instruction, start) in &self.instructions {
                if let Instruction::Constant(value, dtype) = instruction {
                    let register = &mut scratch[*start..][..TILE_LEN * dtype.size()];
                    with_dtype!(dtype, T => bytemuck::cast_slice_mut(register).fill(value.get::<T>()));
                }
            }
            let values = vec![std::ptr::null(); self.instructions.len()];
            work(&mut Registers { machine: self, scratch: scratch.as_mut_ptr(), values })
        })
    }
}

impl Registers<'_> {
    /// Returns where the tile's results are, packed: in `direct`, a register, or an input.
    ///
    /// # Safety
    /// The tile's first operands are the program's inputs, and it lies inside them. `direct` has room for the results,
    /// and [`Machine::may_write_directly`] allows it.
    pub unsafe fn run(&mut self, tile: &Tile, direct: Option<*mut u8>) -> *const u8 {
        let last = self.values.len() - 1;
        for (index, (instruction, start)) in self.machine.instructions.iter().enumerate() {
            let register = self.scratch.wrapping_add(*start);
            let output = direct.filter(|_| index == last).unwrap_or(register);
            self.values[index] = match *instruction {
                Instruction::Constant(..) | Instruction::Skip => register,
                Instruction::Blend(blend) => {
                    let inputs = blend.operands().map(|operand| self.values[operand]);
                    // SAFETY: as for any other operation, below.
                    unsafe { blend.run(Arguments { inputs, output, len: tile.len() }) };
                    output
                }
                Instruction::Load { operand, start, size } => {
                    let first = start.offset(tile.offsets[operand] * size as isize).get();
                    if tile.is_contiguous(operand) {
                        first
                    } else {
                        // SAFETY: the caller's promise.
                        unsafe { tile.gather(operand, size, first, output) };
                        output
                    }
                }
                Instruction::Apply(operation, operands) => {
                    let inputs = operands.map(|operand| self.values[operand]);
                    // SAFETY: it was found for these steps' types, and no register is reused while it is still needed.
                    unsafe { operation(Arguments { inputs, output, len: tile.len() }) };
                    output
                }
            };
        }
        self.values[last]
    }
}
