//! The operations and reductions that expressions are made of.

use crate::error::check_limit;
use crate::layout::axis_flags;
use crate::{Error, Result};

/// An operation on elements. Its operands have the result's type unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// Converts from any type.
    Cast,
    Negate,
    Conj,

    // These take a complex or a real operand, and give a real result.
    Abs,
    Abs2,
    Arg,
    Real,
    Imag,

    Exp,
    Expm1,
    Log,
    Log1p,
    Sqrt,
    Sin,
    Cos,
    Asin,
    Acos,
    Tanh,
    Atanh,
    Sign,

    // These take real floating-point operands. Where there is a complex form, it is composed of other operations.
    Log2,
    Log10,
    Tan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Ceil,
    Floor,
    Round,
    Trunc,
    CopySign,
    NextAfter,

    // These give a `u32` that is 1 or 0.
    IsFinite,
    SignBit,

    Add,
    Subtract,
    Multiply,
    Divide,
    /// The quotient, rounded down.
    FloorDivide,
    /// What that quotient leaves over, which has the divisor's sign.
    Remainder,
    /// The first operand times the conjugate of the second.
    MultiplyConj,
    /// A complex operand times a real one.
    Scale,
    /// A complex operand divided by a real one.
    Unscale,
    /// The first operand with its magnitude shrunk by the second, which is real.
    SoftThreshold,
    Pow,
    Minimum,
    Maximum,
    /// The complex number with a real magnitude and phase.
    Polar,
    /// The complex number with a real and an imaginary part.
    FromParts,

    // These take integers.
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,

    // These compare two operands of one type, and give a `u32` that is 1 or 0.
    Less,
    LessEqual,
    Equal,
    NotEqual,

    /// The second operand where the first, a `u32`, is not 0, and otherwise the third.
    Select,
}

/// How a reduction makes one *result* of many elements, which are called its *terms*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reducer {
    Sum,
    Product,
    Mean,
    /// The root of the sum of squared magnitudes.
    Rss,
    Min,
    Max,
    ArgMin,
    ArgMax,
}

impl Reducer {
    /// Whether it must know the index of each term among those of its result.
    pub fn needs_index(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    /// Whether it has a result even if there are no terms.
    fn allows_no_terms(self) -> bool {
        matches!(self, Self::Sum | Self::Product | Self::Rss)
    }
}

/// A sum, an extreme or the like, with the axes that it runs over.
#[derive(Clone)]
pub(super) struct Reduction {
    pub reducer: Reducer,
    pub axes: Vec<usize>,
    /// Whether the reduced axes stay in the result, with length 1.
    pub keep_axes: bool,
}

impl Reduction {
    /// The shape of the result for terms of the shape `terms`, or why they cannot be reduced so.
    pub fn result_shape(&self, terms: &[usize]) -> Result<Vec<usize>> {
        let is_reduced = axis_flags(terms, &self.axes)?;
        if !self.reducer.allows_no_terms()
            && let Some(&axis) = self.axes.iter().find(|&&axis| terms[axis] == 0)
        {
            return Err(Error::EmptyAxis { axis, shape: terms.to_vec() });
        }
        if self.reducer.needs_index() {
            let count = self.axes.iter().fold(1u64, |count, &axis| count.saturating_mul(terms[axis] as u64));
            check_limit("the number of elements that an index is sought among", count, u32::MAX.into())?;
        }

        let mut shape = Vec::new();
        for (&len, is_reduced) in terms.iter().zip(is_reduced) {
            if !is_reduced {
                shape.push(len);
            } else if self.keep_axes {
                shape.push(1);
            }
        }
        Ok(shape)
    }
}
