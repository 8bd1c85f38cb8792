//! Products, sums, multiples and stacks of operators.

use std::borrow::Borrow;
use std::ops::{Add, Mul, Neg, Sub};

use super::{Kind, Linop};
use crate::layout::check_axis;
use crate::{Complex32, Error, Result};

impl<'a> Linop<'a> {
    /// The operator whose result is those of `parts` joined along `axis`. They take one shape.
    pub fn stack_outputs(parts: &[Self], axis: usize) -> Result<Self> {
        let first = parts.first().ok_or_else(|| Error::invalid("there are no operators to stack"))?;
        let mut output = first.output_shape().to_vec();
        check_axis(&output, axis)?;
        for part in &parts[1..] {
            if part.input_shape() != first.input_shape() {
                return Err(Error::shape_mismatch(
                    "what stacked operators share",
                    first.input_shape(),
                    part.input_shape(),
                ));
            }
            let own = part.output_shape();
            if own.len() != output.len() || (0..own.len()).any(|other| other != axis && own[other] != output[other]) {
                return Err(Error::shape_mismatch("what stacked operators join", first.output_shape(), own));
            }
            output[axis] += own[axis];
        }
        Ok(Self::new(first.input_shape(), &output, Kind::Stack(parts.to_vec(), axis)))
    }

    /// The operator that splits its input along `axis` among `parts`, and adds their results.
    pub fn stack_inputs(parts: &[Self], axis: usize) -> Result<Self> {
        Self::stack_outputs(&parts.iter().map(Self::adjoint).collect::<Vec<_>>(), axis).map(|stack| stack.adjoint())
    }

    pub(super) fn factors(&self) -> &[Self] {
        if let Kind::Product(factors) = &self.0.kind { factors } else { std::slice::from_ref(self) }
    }

    /// Of factors whose shapes fit.
    pub(super) fn product(factors: &[Self]) -> Self {
        let is_identity = |factor: &&Self| matches!(factor.0.kind, Kind::Scale(Complex32::ONE));
        let (input, output) = (factors[factors.len() - 1].input_shape(), factors[0].output_shape());
        match &factors.iter().flat_map(Self::factors).filter(|factor| !is_identity(factor)).cloned().collect::<Vec<_>>()
            [..]
        {
            [] => Self::identity(input),
            [sole] => sole.clone(),
            several => Self::new(input, output, Kind::Product(several.to_vec())),
        }
    }

    fn after(&self, first: &Self) -> Result<Self> {
        if self.input_shape() != first.output_shape() {
            return Err(Error::shape_mismatch(
                "an operator's input and the output of the one before it",
                self.input_shape(),
                first.output_shape(),
            ));
        }
        Ok(Self::product(&[self.clone(), first.clone()]))
    }

    fn plus(&self, other: &Self) -> Result<Self> {
        let sides = [[self.input_shape(), other.input_shape()], [self.output_shape(), other.output_shape()]];
        if let Some([own, others]) = sides.into_iter().find(|[own, others]| own != others) {
            return Err(Error::shape_mismatch("a sum of operators", own, others));
        }
        let terms = |sum: &Self| if let Kind::Sum(terms) = &sum.0.kind { terms.clone() } else { vec![sum.clone()] };
        Ok(Self::new(self.input_shape(), self.output_shape(), Kind::Sum([terms(self), terms(other)].concat())))
    }

    fn minus(&self, other: &Self) -> Result<Self> {
        self.plus(&-other)
    }

    /// The factor goes on the side with fewer elements, if that gives the same result.
    pub(super) fn scaled(&self, factor: Complex32) -> Self {
        let scale = |shape, factor| Self::new(shape, shape, Kind::Scale(factor));
        let len = |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>();
        // A user's operator may conjugate or take a real part, and then `A(i x)` is not `i A(x)`.
        let commutes = || factor.im == 0.0 || !self.has_custom_part();
        match self.0.kind {
            Kind::Scale(own) => scale(self.input_shape(), own * factor),
            _ if len(self.input_shape()) < len(self.output_shape()) && commutes() => {
                Self::product(&[self.clone(), scale(self.input_shape(), factor)])
            }
            _ => Self::product(&[scale(self.output_shape(), factor), self.clone()]),
        }
    }
}

macro_rules! combinations {
    ($($Trait:ident $method:ident $own:ident),*) => {$(
        combinations!(@pair $Trait $method $own, Linop<'a>);
        combinations!(@pair $Trait $method $own, &Linop<'a>);
    )*};
    (@pair $Trait:ident $method:ident $own:ident, $Linop:ty) => {
        impl<'a, R: Borrow<Linop<'a>>> $Trait<R> for $Linop {
            type Output = Result<Linop<'a>>;

            fn $method(self, right: R) -> Self::Output {
                self.$own(right.borrow())
            }
        }

        impl<'a> $Trait<$Linop> for Result<Linop<'a>> {
            type Output = Self;

            fn $method(self, right: $Linop) -> Self {
                self?.$own(right.borrow())
            }
        }
    };
}
combinations!(Mul mul after, Add add plus, Sub sub minus);

macro_rules! multiples {
    ($($Linop:ty),*) => {$(
        impl<'a> Mul<$Linop> for f32 {
            type Output = Linop<'a>;

            fn mul(self, operator: $Linop) -> Linop<'a> {
                operator.scaled(self.into())
            }
        }

        impl<'a> Mul<$Linop> for Complex32 {
            type Output = Linop<'a>;

            fn mul(self, operator: $Linop) -> Linop<'a> {
                operator.scaled(self)
            }
        }

        impl<'a> Neg for $Linop {
            type Output = Linop<'a>;

            fn neg(self) -> Linop<'a> {
                self.scaled(-Complex32::ONE)
            }
        }
    )*};
}
multiples!(Linop<'a>, &Linop<'a>);
