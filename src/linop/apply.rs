//! Running an operator or its adjoint.

use super::{Kind, Linop};
use crate::array::Placement;
use crate::layout::Layout;
use crate::ops::{Fft, Process};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result};

type Array = ArrayRef<Complex32>;

/// Each factor holds a spare array and some stack until the last has run, so a longer product is run in halves.
const MOST_FACTORS_IN_TURN: usize = 16;

/// A layout of `shape` whose axes lie in memory as those of `like` do, counted from the last. New ones are the slowest.
fn layout_like(shape: &[usize], like: &Array) -> Result<Layout> {
    if like.is_packed(Order::RowMajor) {
        return Layout::packed(shape, Order::RowMajor);
    }
    let own = |axis: usize| (axis + shape.len()).checked_sub(like.rank());
    let mut sequence: Vec<usize> = like
        .raw()
        .layout()
        .fastest_first()
        .into_iter()
        .filter(|&axis| like.shape()[axis] > 1)
        .filter_map(own)
        .collect();
    sequence.extend((0..shape.len()).rev().filter(|axis| !sequence.contains(axis)).collect::<Vec<_>>());
    Layout::packed_in_sequence(shape, &sequence)
}

fn fft(axes: &[usize], is_adjoint: bool) -> Fft {
    if is_adjoint { Fft::inverse(axes) } else { Fft::forward(axes) }.centered()
}

impl Linop<'_> {
    /// The result for `input`, as a new array.
    pub fn apply(&self, input: &Array) -> Result<NDArray<Complex32>> {
        let mut output = NDArray::zeros_in(layout_like(self.output_shape(), input)?, input.device())?;
        self.apply_into(input, &mut output)?;
        // The operator's own arrays may have taken the work to a GPU.
        Ok(self.gpu().into_iter().fold(output, |output, device| output.on(&device)))
    }

    /// Overwrites `output`. After the first call, this allocates and compiles nothing.
    pub fn apply_into(&self, input: &Array, output: &mut Array) -> Result<()> {
        let sides = [(self.input_shape(), input.shape()), (self.output_shape(), output.shape())];
        if let Some((own, given)) = sides.into_iter().find(|(own, given)| own != given) {
            return Err(Error::shape_mismatch("an operator and its operand", own, given));
        }
        self.run(input, output, false)
    }

    /// The GPU that one of its arrays is on.
    fn gpu(&self) -> Option<Device> {
        match &self.0.kind {
            Kind::Multiply(multiply) => multiply.device().filter(|device| device.adapter().is_some()),
            Kind::Adjoint(original) => original.gpu(),
            Kind::Product(parts) | Kind::Sum(parts) | Kind::Stack(parts, _) => parts.iter().find_map(Self::gpu),
            _ => None,
        }
    }

    fn result_shape(&self, is_adjoint: bool) -> &[usize] {
        if is_adjoint { self.input_shape() } else { self.output_shape() }
    }

    pub(super) fn run(&self, from: &Array, to: &mut Array, is_adjoint: bool) -> Result<()> {
        match &self.0.kind {
            Kind::Scale(Complex32::ONE) => to.assign(from),
            Kind::Scale(factor) => to.assign(from * if is_adjoint { factor.conj() } else { *factor }),
            Kind::Multiply(multiply) => multiply.run(from, to, is_adjoint),
            Kind::Fft(axes) => fft(axes, is_adjoint).apply_into(from, to),
            Kind::Nufft(nufft) if is_adjoint => nufft.adjoint_into(from, to),
            Kind::Nufft(nufft) => nufft.forward_into(from, to),
            Kind::Opaque(opaque) => opaque.functions[usize::from(is_adjoint)](from, to),
            Kind::Adjoint(original) => original.run(from, to, !is_adjoint),
            Kind::Product(factors) if is_adjoint => {
                self.run_in_turn(&factors.iter().collect::<Vec<_>>(), from, to, true)
            }
            Kind::Product(factors) => self.run_in_turn(&factors.iter().rev().collect::<Vec<_>>(), from, to, false),
            Kind::Sum(terms) => terms
                .iter()
                .enumerate()
                .try_for_each(|(place, term)| self.run_term(term, place == 0, from, to, is_adjoint)),
            Kind::Stack(parts, axis) => parts
                .iter()
                .enumerate()
                .try_fold(0, |start, (place, part)| {
                    let range = start..start + part.output_shape()[*axis];
                    match is_adjoint {
                        true => self.run_term(part, place == 0, &from.view().slice(*axis, range.clone())?, to, true),
                        false => part.run(from, &mut to.view_mut().slice(*axis, range.clone())?, false),
                    }
                    .map(|()| range.end)
                })
                .map(drop),
        }
    }

    /// Lends `work` an array of `shape` for what lies between `from` and `to`.
    fn with_spare(
        &self,
        shape: &[usize],
        from: &Array,
        to: &mut Array,
        work: &mut dyn FnMut(&mut Array, &mut Array) -> Result<()>,
    ) -> Result<()> {
        let device =
            self.gpu().map_or_else(|| Placement::of([from.raw(), to.raw()]).map(|placement| placement.device()), Ok)?;
        let layout = layout_like(shape, if shape == to.shape() { to } else { from })?;
        self.0.spares.with(layout, &device, |spare| work(spare, to))
    }

    fn run_in_turn(&self, factors: &[&Self], from: &Array, to: &mut Array, is_adjoint: bool) -> Result<()> {
        let (first, rest) = factors.split_first().expect("a product has factors");
        if rest.is_empty() {
            return first.run(from, to, is_adjoint);
        }
        if factors.len() > MOST_FACTORS_IN_TURN {
            let (early, late) = factors.split_at(factors.len() / 2);
            let shape = early[early.len() - 1].result_shape(is_adjoint);
            return self.with_spare(shape, from, to, &mut |between, to| {
                self.run_in_turn(early, from, between, is_adjoint)?;
                self.run_in_turn(late, between, to, is_adjoint)
            });
        }
        self.with_spare(first.result_shape(is_adjoint), from, to, &mut |between, to| {
            first.run(from, between, is_adjoint)?;
            let mut rest = rest;
            while rest.len() > 1 && rest[0].run_in_place(between, is_adjoint)? {
                rest = &rest[1..];
            }
            self.run_in_turn(rest, between, to, is_adjoint)
        })
    }

    /// Whether it could, which spares an array the size of all the coils' data.
    fn run_in_place(&self, array: &mut Array, is_adjoint: bool) -> Result<bool> {
        match &self.0.kind {
            Kind::Fft(axes) => fft(axes, is_adjoint).apply_in_place(array).map(|()| true),
            Kind::Adjoint(original) => original.run_in_place(array, !is_adjoint),
            _ => Ok(false),
        }
    }

    /// Adds the result of `term` to `to`, or overwrites that if it `is_first`.
    fn run_term(&self, term: &Self, is_first: bool, from: &Array, to: &mut Array, is_adjoint: bool) -> Result<()> {
        match term.0.kind {
            _ if is_first => term.run(from, to, is_adjoint),
            Kind::Scale(Complex32 { re, im: 0.0 }) => to.update(|sum| sum + from * re),
            _ => self.with_spare(term.result_shape(is_adjoint), from, to, &mut |own, to| {
                term.run(from, own, is_adjoint)?;
                to.update(|sum| sum + &*own)
            }),
        }
    }
}

impl Process<Complex32, Complex32> for Linop<'_> {
    fn name(&self) -> &str {
        "linop"
    }

    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        if shape != self.input_shape() {
            return Err(Error::shape_mismatch("an operator and its operand", self.input_shape(), shape));
        }
        Ok(self.0.output.clone())
    }

    fn launch(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.apply_into(input, output)
    }
}
