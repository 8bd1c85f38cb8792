//! The numbers that a built-in kernel is launched with, and the code that reads them.
//!
//! Scalars, offsets, lengths and strides are all parameters, so that changing them compiles nothing.

use std::fmt;

use super::wgsl::emit;
use crate::Result;
use crate::device::{Field, MOST_ELEMENTS, Words};
use crate::error::check_limit;
use crate::layout::Loop;

/// The parameters of one launch: a name in `fields` for each 32-bit value in `words`.
#[derive(Clone, Default)]
pub(crate) struct Parameters {
    pub fields: Vec<Field>,
    pub words: Words,
}

/// A parameter without a name, by its place among them all. It displays as the WGSL that reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Word(pub usize);

/// A stride as a kernel knows it. It displays as WGSL, whose index arithmetic wraps, so that negative strides need no sign.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Stride {
    Zero,
    One,
    Given(Word),
}

/// Nested loops as a kernel knows them: how many there are, and which strides are 0 or 1.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct LoopNest {
    /// The lengths of the loops, innermost first, without the outermost one, whose length the code does not need.
    lengths: Vec<Word>,
    /// `strides[operand][depth]` is an operand's stride in one loop.
    strides: Vec<Vec<Stride>>,
}

impl Parameters {
    /// Adds a parameter that is called as `field` says.
    pub fn push(&mut self, field: Field, value: u32) -> Word {
        self.fields.push(field);
        self.words.push(value);
        Word(self.words.len() - 1)
    }

    /// Adds `params.{name}`.
    pub fn named(&mut self, name: &'static str, value: u32) {
        self.push(Field::Named(name), value);
    }

    /// Adds `params.{name}` for a number of elements, and fails if a kernel cannot count so far.
    pub fn count(&mut self, name: &'static str, value: usize) -> Result<()> {
        check_limit("the element count of an operation on a GPU", value as u64, MOST_ELEMENTS)?;
        self.named(name, value as u32);
        Ok(())
    }

    /// Adds a parameter without a name.
    pub fn word(&mut self, bits: u32) -> Word {
        self.push(Field::Numbered, bits)
    }

    /// Adds a stride, unless it is 0 or 1, which are written into the code.
    pub fn stride(&mut self, stride: isize) -> Stride {
        match stride {
            0 => Stride::Zero,
            1 => Stride::One,
            _ => Stride::Given(self.word(stride as u32)),
        }
    }

    /// Adds the lengths of `loops`, and the strides of their first `operands`.
    pub fn loops(&mut self, loops: &[Loop], operands: usize) -> LoopNest {
        self.loops_with(loops, operands, Self::stride)
    }

    /// As [`Self::loops`], but no stride is written into the code. That suits a long kernel, which is slow to compile and runs the
    /// loops' code only once.
    pub fn loops_of_any_strides(&mut self, loops: &[Loop], operands: usize) -> LoopNest {
        self.loops_with(loops, operands, |parameters, stride| Stride::Given(parameters.word(stride as u32)))
    }

    fn loops_with(&mut self, loops: &[Loop], operands: usize, add_stride: fn(&mut Self, isize) -> Stride) -> LoopNest {
        let inner_loops = &loops[..loops.len().saturating_sub(1)];
        // An empty loop never runs, but its code must not divide by 0.
        let lengths = inner_loops.iter().map(|each| self.word(each.len.max(1) as u32)).collect();

        let mut strides = Vec::new();
        for operand in 0..operands {
            strides.push(loops.iter().map(|each| add_stride(self, each.strides[operand])).collect());
        }
        LoopNest { lengths, strides }
    }
}

impl LoopNest {
    /// Writes the code that splits the variable `index` over the loops, and returns each operand's offset as an expression.
    pub fn emit_offsets(&self, code: &mut String, index: &str) -> Vec<String> {
        let mut rest = index.to_owned();
        for (depth, len) in self.lengths.iter().enumerate() {
            emit!(code, "let {index}_rest{depth} = {rest} / {len};");
            emit!(code, "let {index}_{depth} = {rest} - {index}_rest{depth} * {len};");
            rest = format!("{index}_rest{depth}");
        }
        emit!(code, "let {index}_{} = {rest};", self.lengths.len());

        let mut offsets = Vec::new();
        for strides in &self.strides {
            let mut offset = "0u".to_owned();
            for (depth, &stride) in strides.iter().enumerate() {
                if stride != Stride::Zero {
                    offset += &format!(" + {index}_{depth} * {stride}");
                }
            }
            offsets.push(offset);
        }
        offsets
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "params.word{}", self.0)
    }
}

impl fmt::Display for Stride {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero => f.write_str("0u"),
            Self::One => f.write_str("1u"),
            Self::Given(word) => word.fmt(f),
        }
    }
}
