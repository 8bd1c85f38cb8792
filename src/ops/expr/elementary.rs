//! The elementary functions beyond `exp`, `log`, `sqrt`, `sin` and `cos`, as methods of expressions and arrays.

use super::method_macro::methods;
use super::op::Op;
use super::{Expr, Operand, composed};
use crate::{Float, Inexact};

methods! {
    //! Logarithms, and trigonometric and hyperbolic functions. Each starts a lazy [`Expr`].

    /// `exp(x) - 1`, without the cancellation that the subtraction has near 0.
    ///
    /// ```
    /// let x = larmor::NDArray::full([], 1e-10f32)?;
    /// assert_eq!((x.exp() - 1.0).item()?, 0.0);
    /// assert_eq!(x.expm1().item()?, 1e-10);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    fn expm1[](x) -> T where [T: Inexact] {
        x.unary(Op::Expm1)
    }

    /// `log(1 + x)`, without the digits that the sum would lose near 0.
    fn log1p[](x) -> T where [T: Inexact] {
        x.unary(Op::Log1p)
    }

    /// The logarithm to base 2; of a complex number, its principal value.
    fn log2[](x) -> T where [T: Inexact] {
        Expr::new(composed::log2(x.node))
    }

    /// The logarithm to base 10; of a complex number, its principal value.
    fn log10[](x) -> T where [T: Inexact] {
        Expr::new(composed::log10(x.node))
    }

    /// `log(exp(x) + exp(other))`, even where the exponentials would overflow or vanish.
    fn logaddexp[](x, other: impl Operand<'a, T, Element = T>) -> T where [T: Float] {
        Expr::new(composed::logaddexp(x.node, other.into_expr().node))
    }

    /// `sqrt(x² + other²)`, even where the squares would overflow or vanish. It is infinite if either operand is.
    fn hypot[](x, other: impl Operand<'a, T, Element = T>) -> T where [T: Float] {
        x.with_imag(other).abs()
    }

    /// The tangent.
    fn tan[](x) -> T where [T: Inexact] {
        Expr::new(composed::tan(x.node))
    }

    /// The inverse sine, from -π/2 to π/2, or NaN for a real number beyond ±1.
    ///
    /// The complex function is cut along the real axis beyond ±1, where the sign of a zero imaginary part picks the side.
    fn asin[](x) -> T where [T: Inexact] {
        x.unary(Op::Asin)
    }

    /// The inverse cosine, from 0 to π, or NaN for a real number beyond ±1.
    ///
    /// The complex function is cut along the real axis beyond ±1, where the sign of a zero imaginary part picks the side.
    fn acos[](x) -> T where [T: Inexact] {
        x.unary(Op::Acos)
    }

    /// The inverse tangent, from -π/2 to π/2.
    ///
    /// The complex function is cut along the imaginary axis beyond ±i, where the sign of a zero real part picks the side.
    fn atan[](x) -> T where [T: Inexact] {
        Expr::new(composed::atan(x.node))
    }

    /// The angle from -π to π of the point whose coordinates are `x` and this: `y.atan2(x)`, as for Rust's own numbers.
    fn atan2[](y, x: impl Operand<'a, T, Element = T>) -> T where [T: Float] {
        x.into_expr().with_imag(y).arg()
    }

    /// The hyperbolic sine.
    fn sinh[](x) -> T where [T: Inexact] {
        Expr::new(composed::sinh(x.node))
    }

    /// The hyperbolic cosine.
    fn cosh[](x) -> T where [T: Inexact] {
        Expr::new(composed::cosh(x.node))
    }

    /// The hyperbolic tangent.
    fn tanh[](x) -> T where [T: Inexact] {
        x.unary(Op::Tanh)
    }

    /// The inverse hyperbolic sine.
    ///
    /// The complex function is cut along the imaginary axis beyond ±i, where the sign of a zero real part picks the side.
    fn asinh[](x) -> T where [T: Inexact] {
        Expr::new(composed::asinh(x.node))
    }

    /// The inverse hyperbolic cosine, which is never negative, or NaN for a real number below 1.
    ///
    /// The complex function is cut along the real axis below 1, where the sign of a zero imaginary part picks the side.
    fn acosh[](x) -> T where [T: Inexact] {
        Expr::new(composed::acosh(x.node))
    }

    /// The inverse hyperbolic tangent, or NaN for a real number beyond ±1.
    ///
    /// The complex function is cut along the real axis beyond ±1, where the sign of a zero imaginary part picks the side.
    fn atanh[](x) -> T where [T: Inexact] {
        x.unary(Op::Atanh)
    }
}
