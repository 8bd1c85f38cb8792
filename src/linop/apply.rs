//! Running an operator or its adjoint.

use super::{Array, Direction, Kind, Linop};
use crate::array::Placement;
use crate::layout::Layout;
use crate::ops::{Fft, Process};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result};

/// Each factor holds a spare array and some stack until the last has run, so a longer product is run in halves.
const MOST_FACTORS_IN_TURN: usize = 16;

/// A layout of `shape` whose axes lie in memory as those of `like` do, counted from the last. New ones are the slowest.
fn layout_like(shape: &[usize], like: &Array) -> Result<Layout> {
    if like.is_packed(Order::RowMajor) {
        return Layout::packed(shape, Order::RowMajor);
    }
    let mut fastest_first = Vec::with_capacity(shape.len());
    for axis in like.raw().layout().fastest_first() {
        if like.shape()[axis] > 1
            && let Some(own_axis) = (axis + shape.len()).checked_sub(like.rank())
        {
            fastest_first.push(own_axis);
        }
    }
    for axis in (0..shape.len()).rev() {
        if !fastest_first.contains(&axis) {
            fastest_first.push(axis);
        }
    }
    Layout::packed_in_sequence(shape, &fastest_first)
}

fn centered_fft(axes: &[usize], direction: Direction) -> Fft {
    match direction {
        Direction::Forward => Fft::forward(axes).centered(),
        Direction::Adjoint => Fft::inverse(axes).centered(),
    }
}

fn check_operand(expected: &[usize], given: &[usize]) -> Result<()> {
    if expected != given {
        return Err(Error::shape_mismatch("an operator and its operand", expected, given));
    }
    Ok(())
}

impl Linop<'_> {
    /// Applies the operator to `input`, and returns the result as a new array.
    ///
    /// # Errors
    /// If `input` has not the operator's input shape, the arrays are on two GPUs, or the device or a part of the operator fails.
    pub fn apply(&self, input: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let mut output = NDArray::zeros_in(layout_like(self.output_shape(), input)?, input.device())?;
        self.apply_into(input, &mut output)?;
        // The operator's own arrays may have taken the work to a GPU.
        if let Some(gpu) = self.gpu() {
            output = output.on(&gpu);
        }
        Ok(output)
    }

    /// Applies the operator to `input`, and overwrites `output`. After the first call, this allocates and compiles nothing.
    ///
    /// # Errors
    /// If an array has not the operator's shape for it, the arrays are on two GPUs, or the device or a part of the operator fails.
    pub fn apply_into(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
        check_operand(self.input_shape(), input.shape())?;
        check_operand(self.output_shape(), output.shape())?;
        self.run(input, output, Direction::Forward)
    }

    /// The GPU that one of the operator's own arrays is on.
    fn gpu(&self) -> Option<Device> {
        match &self.0.kind {
            Kind::Multiply(multiply) => multiply.device().filter(|device| device.adapter().is_some()),
            Kind::Matrix(matrix) => matrix.values.device().filter(|device| device.adapter().is_some()),
            Kind::Adjoint(original) => original.gpu(),
            Kind::Product(parts) | Kind::Sum(parts) | Kind::Stack(parts, _) => parts.iter().find_map(Self::gpu),
            _ => None,
        }
    }

    fn result_shape(&self, direction: Direction) -> &[usize] {
        match direction {
            Direction::Forward => self.output_shape(),
            Direction::Adjoint => self.input_shape(),
        }
    }

    /// Overwrites `to` with the operator or its adjoint applied to `from`. The shapes have been checked.
    pub(super) fn run(&self, from: &Array, to: &mut Array, direction: Direction) -> Result<()> {
        use Direction::{Adjoint, Forward};
        match (&self.0.kind, direction) {
            (Kind::Scale(Complex32::ONE), _) => to.assign(from),
            (Kind::Scale(factor), Forward) => to.assign(from * *factor),
            (Kind::Scale(factor), Adjoint) => to.assign(from * factor.conj()),
            (Kind::Multiply(multiply), _) => multiply.run(from, to, direction),
            (Kind::Matrix(matrix), _) => matrix.run(from, to, direction),
            (Kind::Fft(axes), _) => centered_fft(axes, direction).apply_into(from, to),
            (Kind::Nufft(nufft), Forward) => nufft.forward_into(from, to),
            (Kind::Nufft(nufft), Adjoint) => nufft.adjoint_into(from, to),
            (Kind::OffResonantNufft(transform), Forward) => transform.forward(from, to),
            (Kind::OffResonantNufft(transform), Adjoint) => transform.adjoint(from, to),
            (Kind::Opaque(opaque), Forward) => opaque.operator.forward(from, to),
            (Kind::Opaque(opaque), Adjoint) => opaque.operator.adjoint(from, to),
            (Kind::Adjoint(original), _) => original.run(from, to, direction.reversed()),
            (Kind::Product(factors), _) => {
                let mut in_turn: Vec<&Self> = factors.iter().collect();
                if direction == Forward {
                    in_turn.reverse();
                }
                self.run_in_turn(&in_turn, from, to, direction)
            }
            (Kind::Sum(terms), _) => self.run_sum(terms, from, to, direction),
            (Kind::Stack(parts, axis), _) => self.run_stack(parts, *axis, from, to, direction),
        }
    }

    /// Lends `work` a spare array of `shape`, for what lies between `from` and `to`, and passes `to` on to it.
    fn with_spare(
        &self,
        shape: &[usize],
        from: &Array,
        to: &mut Array,
        work: &mut dyn FnMut(&mut Array, &mut Array) -> Result<()>,
    ) -> Result<()> {
        let device = match self.gpu() {
            Some(gpu) => gpu,
            None => Placement::of([from.raw(), to.raw()])?.device(),
        };
        let layout = layout_like(shape, if shape == to.shape() { to } else { from })?;
        self.0.spares.with(layout, &device, |spare| work(spare, to))
    }

    /// Applies each of `factors` to the result of the one before it.
    fn run_in_turn(&self, factors: &[&Self], from: &Array, to: &mut Array, direction: Direction) -> Result<()> {
        let (first, rest) = factors.split_first().expect("a product has factors");
        if rest.is_empty() {
            return first.run(from, to, direction);
        }

        if factors.len() > MOST_FACTORS_IN_TURN {
            let (early, late) = factors.split_at(factors.len() / 2);
            let shape = early[early.len() - 1].result_shape(direction);
            return self.with_spare(shape, from, to, &mut |between, to| {
                self.run_in_turn(early, from, between, direction)?;
                self.run_in_turn(late, between, to, direction)
            });
        }

        self.with_spare(first.result_shape(direction), from, to, &mut |between, to| {
            first.run(from, between, direction)?;
            let mut rest = rest;
            while rest.len() > 1 && rest[0].try_in_place(between, direction)? {
                rest = &rest[1..];
            }
            self.run_in_turn(rest, between, to, direction)
        })
    }

    /// Applies the operator in place if it can, and says whether it did. That spares an array the size of all the coils' data.
    fn try_in_place(&self, array: &mut Array, direction: Direction) -> Result<bool> {
        match &self.0.kind {
            Kind::Fft(axes) => {
                centered_fft(axes, direction).apply_in_place(array)?;
                Ok(true)
            }
            Kind::Adjoint(original) => original.try_in_place(array, direction.reversed()),
            _ => Ok(false),
        }
    }

    fn run_sum(&self, terms: &[Self], from: &Array, to: &mut Array, direction: Direction) -> Result<()> {
        terms[0].run(from, to, direction)?;
        for term in &terms[1..] {
            self.add_term(term, from, to, direction)?;
        }
        Ok(())
    }

    /// Forwards, each part writes its own range of `axis`. In the adjoint each reads its range, and their results are added.
    fn run_stack(&self, parts: &[Self], axis: usize, from: &Array, to: &mut Array, direction: Direction) -> Result<()> {
        let mut start = 0;
        for (number, part) in parts.iter().enumerate() {
            let range = start..start + part.output_shape()[axis];
            start = range.end;
            match direction {
                Direction::Forward => part.run(from, &mut to.view_mut().slice(axis, range)?, direction)?,
                Direction::Adjoint if number == 0 => part.run(&from.view().slice(axis, range)?, to, direction)?,
                Direction::Adjoint => self.add_term(part, &from.view().slice(axis, range)?, to, direction)?,
            }
        }
        Ok(())
    }

    /// Adds the result of `term` to `to`.
    fn add_term(&self, term: &Self, from: &Array, to: &mut Array, direction: Direction) -> Result<()> {
        if let Kind::Scale(Complex32 { re, im: 0.0 }) = term.0.kind {
            return to.update(|sum| sum + from * re);
        }
        self.with_spare(term.result_shape(direction), from, to, &mut |result, to| {
            term.run(from, result, direction)?;
            to.update(|sum| sum + &*result)
        })
    }
}

impl Process<Complex32, Complex32> for Linop<'_> {
    fn name(&self) -> &str {
        "linop"
    }

    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        check_operand(self.input_shape(), shape)?;
        Ok(self.0.output_shape.clone())
    }

    fn launch(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
        self.apply_into(input, output)
    }
}
