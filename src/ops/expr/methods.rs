//! The element-wise functions of expressions, which arrays have too.

use super::composed;
use super::method_macro::methods;
use super::node::Node;
use super::op::Op;
use super::{Expr, Operand, Promote};
use crate::array::cast;
use crate::{Complex, Element, Float, Inexact, Integer, Ordered};

impl<'a, T: Element> Expr<'a, T> {
    /// Applies `op`, whose result has the type `U`.
    pub(super) fn unary<U: Element>(self, op: Op) -> Expr<'a, U> {
        Expr::new(Node::apply(op, U::DTYPE, [self.node]))
    }

    /// Applies `op` to this and `other`. The result has the type `V`.
    pub(super) fn binary<U: Element, V: Element>(self, op: Op, other: Expr<'a, U>) -> Expr<'a, V> {
        Expr::new(Node::apply(op, V::DTYPE, [self.node, other.node]))
    }

    /// A scalar such as 0 or 1, in the type `T`.
    pub(super) fn whole_number(value: u8) -> Self {
        Self::new(Node::scalar(cast::<u8, T>(value)))
    }
}

impl<T: Inexact> Expr<'_, T> {
    /// Raises this to the power `exponent`, as the product of one repeated square for each bit that is set in `exponent`.
    fn power_by_squaring(self, exponent: u32) -> Self {
        let mut product: Option<Self> = None;
        let mut square = self.clone();
        let mut bits = exponent;
        while bits != 0 {
            if bits & 1 == 1 {
                product = Some(match product {
                    Some(earlier) => earlier * square.clone(),
                    None => square.clone(),
                });
            }
            square = square.clone() * square;
            bits >>= 1;
        }

        // The power 0 is 1. Selecting that in preference to this expression gives it this expression's shape.
        product.unwrap_or_else(|| Expr::<u32>::whole_number(1).select(Self::whole_number(1), self))
    }
}

methods! {
    //! Element-wise functions. Each starts a lazy [`Expr`].

    /// Converts each element as Rust's `as` does. Complex to real is an error. A cast to or from a type that a GPU lacks is
    /// done on the host.
    fn cast[U](x) -> U where [U: Element] {
        Expr::new(x.node.cast(U::DTYPE))
    }

    /// The complex conjugate.
    fn conj[](x) -> T where [] {
        if T::DTYPE.is_complex() { x.unary(Op::Conj) } else { x }
    }

    /// The magnitude, which neither overflows nor vanishes where its square would.
    fn abs[](x) -> T::Real where [] {
        x.unary(Op::Abs)
    }

    /// The squared magnitude.
    fn abs2[](x) -> T::Real where [] {
        x.unary(Op::Abs2)
    }

    /// The phase, from -π to π.
    fn arg[](x) -> T::Real where [T: Inexact] {
        x.unary(Op::Arg)
    }

    /// The real part.
    fn real[](x) -> T::Real where [T: Inexact] {
        x.unary(Op::Real)
    }

    /// The imaginary part.
    fn imag[](x) -> T::Real where [T: Inexact] {
        x.unary(Op::Imag)
    }

    /// The complex number with this magnitude and `phase`.
    fn polar[](x, phase: impl Operand<'a, T, Element = T>) -> Complex<T> where [T: Float] {
        x.binary(Op::Polar, phase.into_expr())
    }

    /// The complex number with this real part and the imaginary part `imag`.
    fn with_imag[](x, imag: impl Operand<'a, T, Element = T>) -> Complex<T> where [T: Float] {
        x.binary(Op::FromParts, imag.into_expr())
    }

    /// The exponential.
    fn exp[](x) -> T where [T: Inexact] {
        x.unary(Op::Exp)
    }

    /// The natural logarithm; of a complex number, its principal value.
    fn log[](x) -> T where [T: Inexact] {
        x.unary(Op::Log)
    }

    /// The square root; of a complex number, its principal value.
    fn sqrt[](x) -> T where [T: Inexact] {
        x.unary(Op::Sqrt)
    }

    /// The sine.
    fn sin[](x) -> T where [T: Inexact] {
        x.unary(Op::Sin)
    }

    /// The cosine.
    fn cos[](x) -> T where [T: Inexact] {
        x.unary(Op::Cos)
    }

    /// Raises to the power `exponent`. Integers have [`wrapping_pow`](Self::wrapping_pow).
    fn pow[R](x, exponent: R) -> <T as Promote<R::Element>>::Output
        where [T: Inexact + Promote<R::Element>, R: Operand<'a, T>]
    {
        let dtype = <T as Promote<R::Element>>::Output::DTYPE;
        Expr::new(Node::arithmetic(Op::Pow, dtype, x.node, exponent.into_expr().node))
    }

    /// Raises to a whole power by multiplying, which is faster and more accurate than `pow`.
    fn powi[](x, exponent: i32) -> T where [T: Inexact] {
        let power = x.power_by_squaring(exponent.unsigned_abs());
        if exponent < 0 { Expr::<T>::whole_number(1) / power } else { power }
    }

    /// Raises an integer to the power `exponent`, wrapping as a product does.
    ///
    /// A negative power is truncated as a quotient is, so it is 0 unless the base is 1 or -1.
    fn wrapping_pow[](x, exponent: impl Operand<'a, T, Element = T>) -> T where [T: Integer] {
        x.binary(Op::Pow, exponent.into_expr())
    }

    /// Each element times itself. For the squared magnitude of a complex number, see [`abs2`](Self::abs2).
    fn square[](x) -> T where [] {
        x.clone().binary(Op::Multiply, x)
    }

    /// 1 divided by each element.
    fn reciprocal[](x) -> T where [T: Inexact] {
        Expr::<T>::whole_number(1).binary(Op::Divide, x)
    }

    /// Each element as it is, which is Python's unary `+`.
    fn positive[](x) -> T where [] {
        x
    }

    /// The smaller of this and `other`, or NaN if either is.
    fn minimum[](x, other: impl Operand<'a, T, Element = T>) -> T where [T: Ordered] {
        x.binary(Op::Minimum, other.into_expr())
    }

    /// The larger of this and `other`, or NaN if either is.
    fn maximum[](x, other: impl Operand<'a, T, Element = T>) -> T where [T: Ordered] {
        x.binary(Op::Maximum, other.into_expr())
    }

    /// Limits to the range from `low` to `high`.
    fn clamp[](x, low: impl Operand<'a, T, Element = T>, high: impl Operand<'a, T, Element = T>) -> T where [T: Ordered] {
        x.maximum(low).minimum(high)
    }

    /// Shrinks the magnitude by `threshold`, to no less than 0, and keeps the phase or sign.
    fn soft_threshold[](x, threshold: impl Operand<'a, T, Element = T::Real>) -> T where [T: Inexact] {
        x.binary(Op::SoftThreshold, threshold.into_expr())
    }

    /// 1 where this is less than `other`, else 0.
    fn less[](x, other: impl Operand<'a, T, Element = T>) -> u32 where [T: Ordered] {
        x.binary(Op::Less, other.into_expr())
    }

    /// 1 where this is at most `other`, else 0.
    fn less_equal[](x, other: impl Operand<'a, T, Element = T>) -> u32 where [T: Ordered] {
        x.binary(Op::LessEqual, other.into_expr())
    }

    /// 1 where this is greater than `other`, else 0.
    fn greater[](x, other: impl Operand<'a, T, Element = T>) -> u32 where [T: Ordered] {
        other.into_expr().binary(Op::Less, x)
    }

    /// 1 where this is at least `other`, else 0.
    fn greater_equal[](x, other: impl Operand<'a, T, Element = T>) -> u32 where [T: Ordered] {
        other.into_expr().binary(Op::LessEqual, x)
    }

    /// 1 where this equals `other`, else 0.
    fn equal[](x, other: impl Operand<'a, T, Element = T>) -> u32 where [] {
        x.binary(Op::Equal, other.into_expr())
    }

    /// 1 where this differs from `other`, else 0.
    fn not_equal[](x, other: impl Operand<'a, T, Element = T>) -> u32 where [] {
        x.binary(Op::NotEqual, other.into_expr())
    }

    /// 1 where no part is infinite or NaN, else 0.
    fn is_finite[](x) -> u32 where [T: Inexact] {
        x.unary(Op::IsFinite)
    }

    /// 1 where a part is infinite, else 0.
    fn is_infinite[](x) -> u32 where [] {
        Expr::new(composed::is_infinite(x.node))
    }

    /// 1 where a part is NaN, else 0.
    fn is_nan[](x) -> u32 where [] {
        x.clone().binary(Op::NotEqual, x)
    }

    /// `chosen` where this is not 0, and `otherwise` where it is: NumPy's `where`.
    ///
    /// Two literals such as `1.0` and `0.0` are `f64` unless something says otherwise, so for a GPU write `select(1.0f32, 0.0)`.
    fn select[U](x, chosen: impl Operand<'a, U, Element = U>, otherwise: impl Operand<'a, U, Element = U>) -> U
        where [U: Element]
    {
        let condition = if T::DTYPE == u32::DTYPE { x.node } else { x.not_equal(Expr::<T>::whole_number(0)).node };
        Expr::new(Node::apply(Op::Select, U::DTYPE, [condition, chosen.into_expr().node, otherwise.into_expr().node]))
    }

    /// This where `mask` is not 0, and elsewhere 0, even in place of NaN.
    fn masked[](x, mask: impl Operand<'a, u32>) -> T where [] {
        mask.into_expr().select(x, Expr::<T>::whole_number(0))
    }
}
