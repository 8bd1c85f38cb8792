//! Products, sums, multiples and stacks of operators.

use std::borrow::Borrow;
use std::ops::{Add, Mul, Neg, Sub};

use super::{Kind, Linop};
use crate::layout::check_axis;
use crate::{Complex32, Error, Result};

impl<'a> Linop<'a> {
    /// The operator whose result is those of `parts` joined along `axis`.
    ///
    /// # Errors
    /// If there are no parts, their inputs differ in shape, or their outputs lack `axis` or differ on another axis.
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
        Ok(Self::of_kind(first.input_shape(), &output, Kind::Stack(parts.to_vec(), axis)))
    }

    /// The operator that splits its input along `axis` among `parts`, and adds their results.
    ///
    /// # Errors
    /// If there are no parts, their outputs differ in shape, or their inputs lack `axis` or differ on another axis.
    pub fn stack_inputs(parts: &[Self], axis: usize) -> Result<Self> {
        let adjoints: Vec<Self> = parts.iter().map(Self::adjoint).collect();
        Ok(Self::stack_outputs(&adjoints, axis)?.adjoint())
    }

    /// The factors of a product, as they are written. Any other operator is its own only factor.
    pub(super) fn factors(&self) -> &[Self] {
        if let Kind::Product(factors) = &self.0.kind { factors } else { std::slice::from_ref(self) }
    }

    /// The terms of a sum. Any other operator is its own only term.
    fn terms(&self) -> &[Self] {
        if let Kind::Sum(terms) = &self.0.kind { terms } else { std::slice::from_ref(self) }
    }

    /// The product of one or more `factors` whose shapes fit, without nested products or identities.
    pub(super) fn product(factors: &[Self]) -> Self {
        let input_shape = factors[factors.len() - 1].input_shape();
        let output_shape = factors[0].output_shape();
        let is_identity = |factor: &Self| matches!(factor.0.kind, Kind::Scale(Complex32::ONE));
        let flat: Vec<Self> =
            factors.iter().flat_map(Self::factors).filter(|factor| !is_identity(factor)).cloned().collect();
        match &flat[..] {
            [] => Self::identity(input_shape),
            [sole] => sole.clone(),
            _ => Self::of_kind(input_shape, output_shape, Kind::Product(flat)),
        }
    }

    /// `self * first`, which applies `first` first.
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
        for (own, others) in [(self.input_shape(), other.input_shape()), (self.output_shape(), other.output_shape())] {
            if own != others {
                return Err(Error::shape_mismatch("a sum of operators", own, others));
            }
        }
        Ok(Self::of_kind(self.input_shape(), self.output_shape(), Kind::Sum([self.terms(), other.terms()].concat())))
    }

    fn minus(&self, other: &Self) -> Result<Self> {
        self.plus(&-other)
    }

    /// The operator times `factor`, which is applied on the side with fewer elements if that gives the same result.
    fn scaled(&self, factor: Complex32) -> Self {
        let scale = |shape, factor| Self::of_kind(shape, shape, Kind::Scale(factor));
        if let Kind::Scale(own) = self.0.kind {
            return scale(self.input_shape(), own * factor);
        }

        let len = |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>();
        let input_is_smaller = len(self.input_shape()) < len(self.output_shape());
        if input_is_smaller && (factor.im == 0.0 || self.is_complex_linear()) {
            Self::product(&[self.clone(), scale(self.input_shape(), factor)])
        } else {
            Self::product(&[scale(self.output_shape(), factor), self.clone()])
        }
    }

    /// Whether `A(i x)` is known to be `i A(x)`, as it is not for an operator that conjugates or takes a real part.
    fn is_complex_linear(&self) -> bool {
        !self.has_opaque_part(&|opaque| !opaque.operator.is_complex_linear())
    }
}

/// Implements `*`, `+` and `-` between operators, references to them, and the `Result`s that those give.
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

/// Implements the product of a real or complex number and an operator, and its negative.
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
