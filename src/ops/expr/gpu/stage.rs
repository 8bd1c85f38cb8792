//! A *stage* is one kernel of a pass. This file writes its code, and fills in its operands at each launch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::operations;
use crate::array::{RawCell, RawRef};
use crate::device::{Access, Binding, Commands, Extent, Gpu, GpuBuffer, Kernel, KernelSource, WORK_PER_BYTE, Words};
use crate::ops::expr::listing::Listing;
use crate::ops::expr::node::Kind;
use crate::ops::expr::program::{Program, StepKind};
use crate::ops::parameters::{Parameters, Word};
use crate::ops::wgsl::emit;
use crate::{DType, Result};

/// The operations that a step is counted as, which is between an addition and a sine.
const WORK_PER_STEP: u64 = 8;

/// A compiled kernel, with what each launch must fill in.
pub(super) struct Stage {
    kernel: Kernel,
    /// The parameters, with 0 in the blanks.
    words: Words,
    /// Each parameter that a launch fills in, and what with.
    blanks: Vec<(Word, Blank)>,
    /// What each binding of the kernel gets.
    operands: Vec<Operand>,
    extent: Extent,
}

/// A parameter that differs between launches. Arrays and scalars go by their places in the listing.
#[derive(Clone, Copy)]
enum Blank {
    /// The offset of an array's first element in its buffer.
    Offset { array: usize },
    /// The 32 bits of a scalar's real part (0) or imaginary part (1).
    Bits { scalar: usize, part: usize },
}

/// What one binding of a stage's kernel gets.
#[derive(Clone, Copy, PartialEq)]
enum Operand {
    /// The array with this place in the listing.
    Array(usize),
    /// The partial results of a reduction in two stages.
    Partials,
}

impl Stage {
    /// Adds the launch of this stage to `commands`. `buffers` are those of the listing's arrays.
    pub fn prepare(
        &self,
        gpu: &Gpu,
        listing: &Listing,
        buffers: &[Arc<GpuBuffer>],
        partials: Option<&GpuBuffer>,
        commands: &mut Commands,
    ) -> Result<()> {
        let mut words = Words::from_slice(&self.words);
        for &(Word(place), blank) in &self.blanks {
            words[place] = match blank {
                Blank::Offset { array } => listing.arrays[array].layout().offset() as u32,
                Blank::Bits { scalar, part } => match &listing.scalars[scalar].kind {
                    Kind::Scalar(value) => value.get::<[u32; 2]>()[part],
                    _ => unreachable!("only scalars are listed as such"),
                },
            };
        }

        let mut operands = SmallVec::<[&GpuBuffer; 12]>::new();
        for operand in &self.operands {
            operands.push(match operand {
                Operand::Array(place) => &buffers[*place],
                Operand::Partials => partials.expect("a plan with two stages has them"),
            });
        }
        self.kernel.prepare(gpu, &operands, &[], &words, self.extent, commands)
    }
}

/// How a kernel's code reaches an array.
pub(super) struct BoundArray {
    /// What follows `load_` and `store_`.
    pub name: String,
    /// The parameter with the offset of its first element.
    pub start: Word,
}

/// Collects the code, the parameters and the bindings of a stage.
pub(super) struct StageWriter<'a, 'b> {
    listing: &'a Listing<'b>,
    pub code: String,
    pub parameters: Parameters,
    blanks: Vec<(Word, Blank)>,
    bindings: Vec<Binding>,
    operands: Vec<Operand>,
}

impl<'a, 'b> StageWriter<'a, 'b> {
    pub fn new(listing: &'a Listing<'b>) -> Self {
        Self {
            listing,
            code: String::new(),
            parameters: Parameters::default(),
            blanks: Vec::new(),
            bindings: Vec::new(),
            operands: Vec::new(),
        }
    }

    /// Adds a parameter that each launch fills in.
    fn blank(&mut self, blank: Blank) -> Word {
        let word = self.parameters.word(0);
        self.blanks.push((word, blank));
        word
    }

    /// Gives the kernel a binding for `array`, which is one of the listing's.
    pub fn bind(&mut self, array: &RawRef, access: Access) -> Result<BoundArray> {
        let place = self.listing.place_of_array(array).expect("the listing has every array of its pass");
        let name = format!("array{}", self.bindings.len());
        self.bindings.push(array.dtype().binding(name.clone(), access)?);
        self.operands.push(Operand::Array(place));
        Ok(BoundArray { name, start: self.blank(Blank::Offset { array: place }) })
    }

    /// Binds the partial results of a reduction as `partials`, which are words.
    pub fn bind_partials(&mut self, access: Access) -> Result<()> {
        self.bindings.push(DType::U32.binding("partials", access)?);
        self.operands.push(Operand::Partials);
        Ok(())
    }

    /// Writes the steps of `program`, whose inputs are at `offsets`, and returns the names of its results.
    pub fn emit_steps(&mut self, program: &Program, offsets: &[String]) -> Result<Vec<String>> {
        for (index, step) in program.steps.iter().enumerate() {
            let element = step.dtype.wgsl()?;
            let value = match &step.kind {
                StepKind::Input(input) => {
                    let BoundArray { name, start } = self.bind(&program.given_inputs[*input], Access::Read)?;
                    format!("load_{name}({start} + {})", offsets[*input])
                }
                StepKind::Index(input) => offsets[*input].clone(),
                StepKind::Constant(constant) => {
                    let node = program.constants[*constant].node;
                    let scalar = self.listing.place_of_scalar(node).expect("the listing has every scalar of its pass");
                    let first = self.blank(Blank::Bits { scalar, part: 0 });
                    if step.dtype == DType::C32 {
                        let second = self.blank(Blank::Bits { scalar, part: 1 });
                        format!("bitcast<{element}>(vec2({first}, {second}))")
                    } else {
                        format!("bitcast<{element}>({first})")
                    }
                }
                StepKind::Apply(op, operands) => {
                    let names: Vec<String> = operands.iter().map(|operand| format!("v{operand}")).collect();
                    let from = program.steps[operands[0]].dtype;
                    operations::apply(*op, from, step.dtype, &names)
                }
                StepKind::Reduced(number) => format!("reduced{number}"),
            };
            emit!(self.code, "let v{index}: {element} = {value};");
        }
        Ok(program.results.iter().map(|step| format!("v{step}")).collect())
    }

    /// Completes the stage with `ending`, which is the WGSL that defines `run` and calls what has been written.
    pub fn finish(self, gpu: &Gpu, label: &'static str, ending: &str, threads: usize, extent: Extent) -> Stage {
        let source = KernelSource {
            label,
            bindings: self.bindings,
            handles: Vec::new(),
            fields: self.parameters.fields,
            threads,
            body: operations::LIBRARY.complete(&(self.code + ending)),
        };
        let kernel = Kernel::new(gpu, source);
        Stage { kernel, words: self.parameters.words, blanks: self.blanks, operands: self.operands, extent }
    }
}

/// The work of `program` at one index, with the storing of `outputs`.
pub(super) fn work_per_element(program: &Program, outputs: &[RawCell]) -> u64 {
    let bytes: usize = program.operands(outputs).map(|array| array.dtype().size()).sum();
    bytes as u64 * WORK_PER_BYTE + program.steps.len() as u64 * WORK_PER_STEP
}
