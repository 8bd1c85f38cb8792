//! Operations on truth values and on the bits of integers, as methods of expressions and arrays.

use super::method_macro::methods;
use super::op::Op;
use super::{Expr, Operand, composed};
use crate::Integer;

methods! {
    //! Truth values and bits. Each starts a lazy [`Expr`].

    /// 1 where neither this nor `other` is 0, else 0. NaN counts as true.
    ///
    /// ```
    /// let x = larmor::NDArray::from_vec(3, vec![-1.0f32, 0.5, 2.0])?;
    /// let inside = x.greater(0.0).logical_and(x.less(1.0));
    /// assert_eq!(inside.logical_not().eval()?.to_vec()?, [1, 0, 1]);
    /// // Comparisons give only 0 and 1, so `&`, `|` and `^` join them too.
    /// assert_eq!((x.greater(0.0) & x.less(1.0)).eval()?.to_vec()?, [0, 1, 0]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    fn logical_and[](x, other: impl Operand<'a, u32>) -> u32 where [] {
        Expr::new(composed::logical(Op::BitAnd, x.node, other.into_expr().node))
    }

    /// 1 where this or `other` is not 0, else 0. NaN counts as true.
    fn logical_or[](x, other: impl Operand<'a, u32>) -> u32 where [] {
        Expr::new(composed::logical(Op::BitOr, x.node, other.into_expr().node))
    }

    /// 1 where exactly one of this and `other` is not 0, else 0. NaN counts as true.
    fn logical_xor[](x, other: impl Operand<'a, u32>) -> u32 where [] {
        Expr::new(composed::logical(Op::BitXor, x.node, other.into_expr().node))
    }

    /// 1 where this is 0, else 0. This is how to invert a mask.
    fn logical_not[](x) -> u32 where [] {
        x.binary(Op::Equal, Expr::<T>::whole_number(0))
    }

    /// The bits that are set both here and in `other`, which is also written `&`.
    fn bitwise_and[](x, other: impl Operand<'a, T, Element = T>) -> T where [T: Integer] {
        x.binary(Op::BitAnd, other.into_expr())
    }

    /// The bits that are set here or in `other`, which is also written `|`.
    fn bitwise_or[](x, other: impl Operand<'a, T, Element = T>) -> T where [T: Integer] {
        x.binary(Op::BitOr, other.into_expr())
    }

    /// The bits that differ between this and `other`, which is also written `^`.
    fn bitwise_xor[](x, other: impl Operand<'a, T, Element = T>) -> T where [T: Integer] {
        x.binary(Op::BitXor, other.into_expr())
    }

    /// Flips every bit, which is also written `!`, except for `u32`.
    ///
    /// That is the type of masks, and flipping the bits of 0 and of 1 leaves both true. To invert a mask, use
    /// [`logical_not`](Self::logical_not):
    ///
    /// ```compile_fail,E0600
    /// let x = larmor::NDArray::full([3], 1.0f32)?;
    /// let outside = !x.less(2.0);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    fn bitwise_invert[](x) -> T where [T: Integer] {
        Expr::new(composed::bitwise_invert(x.node))
    }

    /// Shifts the bits left by `count` places, which is also written `<<`.
    ///
    /// A count that is negative, or at least the number of bits, gives 0.
    fn bitwise_left_shift[](x, count: impl Operand<'a, T, Element = T>) -> T where [T: Integer] {
        x.binary(Op::ShiftLeft, count.into_expr())
    }

    /// Shifts the bits right by `count` places, keeping the sign, which is also written `>>`.
    ///
    /// A count that is negative, or at least the number of bits, gives 0, or -1 from a negative number.
    fn bitwise_right_shift[](x, count: impl Operand<'a, T, Element = T>) -> T where [T: Integer] {
        x.binary(Op::ShiftRight, count.into_expr())
    }
}
