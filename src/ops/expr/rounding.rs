//! Rounding, signs and remainders, as methods of expressions and arrays.

use super::method_macro::methods;
use super::op::Op;
use super::{Expr, Operand, composed};
use crate::{Float, Ordered};

methods! {
    //! Rounding, signs and remainders. Each starts a lazy [`Expr`].

    /// Rounds up to a whole number, which keeps its type.
    fn ceil[](x) -> T where [T: Ordered] {
        Expr::new(composed::rounded(Op::Ceil, x.node))
    }

    /// Rounds down to a whole number, which keeps its type.
    fn floor[](x) -> T where [T: Ordered] {
        Expr::new(composed::rounded(Op::Floor, x.node))
    }

    /// Rounds towards 0 to a whole number, which keeps its type.
    fn trunc[](x) -> T where [T: Ordered] {
        Expr::new(composed::rounded(Op::Trunc, x.node))
    }

    /// Rounds to the nearest whole number, and a complex number part by part.
    ///
    /// A half goes to the even neighbour, as in NumPy, where `f32::round` goes away from 0.
    ///
    /// ```
    /// let x = larmor::NDArray::from_vec(4, vec![-1.5f32, 0.5, 2.5, 2.75])?;
    /// assert_eq!(x.round().eval()?.to_vec()?, [-2.0, 0.0, 2.0, 3.0]);
    /// assert_eq!(x.floor_divide(2.0).eval()?.to_vec()?, [-1.0, 0.0, 1.0, 1.0]);
    /// assert_eq!((&x % 2.0).eval()?.to_vec()?, [0.5, 0.5, 0.5, 0.75]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    fn round[](x) -> T where [] {
        Expr::new(composed::rounded(Op::Round, x.node))
    }

    /// -1, 0 or 1, as each element is negative, zero or positive; of a complex number, `z / |z|`, or 0 for 0. NaN stays NaN.
    fn sign[](x) -> T where [] {
        x.unary(Op::Sign)
    }

    /// 1 where the sign bit is set, as it is in -0, else 0.
    fn signbit[](x) -> u32 where [T: Float] {
        x.unary(Op::SignBit)
    }

    /// The magnitude of this, with the sign bit of `sign`.
    fn copysign[](x, sign: impl Operand<'a, T, Element = T>) -> T where [T: Float] {
        x.binary(Op::CopySign, sign.into_expr())
    }

    /// The next number of this type in the direction of `towards`, or `towards` if the two are equal.
    fn nextafter[](x, towards: impl Operand<'a, T, Element = T>) -> T where [T: Float] {
        x.binary(Op::NextAfter, towards.into_expr())
    }

    /// The exact quotient by `divisor`, rounded down: Python's `//`.
    ///
    /// An integer divided by 0 gives 0. With an infinite operand it is the plain quotient, as the Array API standard asks: `inf // 2`
    /// is infinite and `-1 // inf` is -0, where NumPy has NaN and -1.
    fn floor_divide[](x, divisor: impl Operand<'a, T, Element = T>) -> T where [T: Ordered] {
        x.binary(Op::FloorDivide, divisor.into_expr())
    }

    /// What [`floor_divide`](Self::floor_divide) leaves over, which is also written `%`.
    ///
    /// It has the sign of `divisor`, as in Python, whereas `%` of Rust's own numbers has that of the dividend. By 0 it is NaN, or for
    /// integers 0.
    fn remainder[](x, divisor: impl Operand<'a, T, Element = T>) -> T where [T: Ordered] {
        x.binary(Op::Remainder, divisor.into_expr())
    }
}
