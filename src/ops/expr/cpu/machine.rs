//! Runs a program's steps on one tile, in *registers*: small arrays in a thread's scratch memory, each of which holds a tile.

use super::element_loop::Arguments;
use super::instructions::{Action, Instructions, Store};
use super::tiling::{TILE_LEN, Tile};
use crate::Result;
use crate::array::{RawCell, with_dtype};
use crate::ops::expr::program::Program;
use crate::ops::scratch::with_scratch;

/// A program that is ready to run on its arrays. All threads share it.
pub(super) struct Machine {
    instructions: Instructions,
    /// The steps that are the program's results.
    results: Vec<usize>,
}

/// One thread's state while it runs a [`Machine`].
pub(super) struct Registers<'a> {
    machine: &'a Machine,
    scratch: *mut u8,
    /// Where each step's values for the current tile are: in a register, an input or an output.
    values: Vec<*const u8>,
}

impl Machine {
    /// Brings the inputs up to date on the host. The program's last results go to `outputs`, which the caller must then fill.
    pub fn new(program: &Program, outputs: &[RawCell]) -> Result<Self> {
        Ok(Self { instructions: Instructions::new(program, outputs)?, results: program.results.clone() })
    }

    /// Lends `work` a set of registers for this thread, with the constants filled in.
    pub fn with_registers(&self, work: &mut dyn FnMut(&mut Registers)) {
        with_scratch(self.instructions.scratch_bytes, |scratch: &mut [u8]| {
            self.fill_constants(scratch);
            let values = vec![std::ptr::null(); self.instructions.steps.len()];
            work(&mut Registers { machine: self, scratch: scratch.as_mut_ptr(), values })
        })
    }

    fn fill_constants(&self, scratch: &mut [u8]) {
        for instruction in &self.instructions.steps {
            if let Action::Constant(value, dtype) = &instruction.action {
                let register = &mut scratch[instruction.register..][..TILE_LEN * dtype.size()];
                with_dtype!(dtype, T => bytemuck::cast_slice_mut(register).fill(value.get::<T>()));
            }
        }
    }
}

impl Registers<'_> {
    /// Computes the results for one tile, and writes the outputs.
    ///
    /// # Safety
    /// The tile's first operands are the program's inputs and then the outputs, and it lies inside them. Nothing else uses that
    /// part of the outputs.
    pub unsafe fn run(&mut self, tile: &Tile) {
        let instructions = &self.machine.instructions;
        for (index, instruction) in instructions.steps.iter().enumerate() {
            let register = self.scratch.wrapping_add(instruction.register);
            let output = match &instruction.direct {
                Some(array) if tile.is_contiguous(array.operand) => array.first_of(tile),
                _ => register,
            };
            self.values[index] = match instruction.action {
                Action::Constant(..) | Action::Skip => register,
                Action::Combine(combination) => {
                    let inputs = combination.operands().map(|operand| self.values[operand]);
                    // SAFETY: it was found for these steps' types, and no register is reused while it is still needed.
                    unsafe { combination.run(Arguments { inputs, output, len: tile.len() }) };
                    output
                }
                Action::Load(array) if tile.is_contiguous(array.operand) => array.first_of(tile),
                Action::Load(array) | Action::Save(array) => {
                    // SAFETY: the caller's promise.
                    unsafe { tile.gather(array.operand, array.element_bytes, array.first_of(tile), output) };
                    output
                }
                Action::Index(operand) => {
                    // SAFETY: the step is a `u32`, and nothing else uses its register or that part of its output meanwhile.
                    tile.list_offsets(operand, unsafe { std::slice::from_raw_parts_mut(output.cast(), tile.len()) });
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

        for Store { output, step } in &instructions.stores {
            let first = output.first_of(tile);
            let is_there_already = self.values[*step] == first;
            if !is_there_already {
                // SAFETY: the caller's promise, and the values are in a register or in another array.
                unsafe { tile.scatter(output.operand, output.element_bytes, self.values[*step], first) };
            }
        }
    }

    /// Where the last tile's values of result `number` are, without gaps.
    pub fn result(&self, number: usize) -> *const u8 {
        self.values[self.machine.results[number]]
    }
}
