//! `&`, `|`, `^`, `<<`, `>>`, `!` and `%` on arrays, views, expressions and scalars. Both sides have one type of element.

use std::ops::{BitAnd, BitOr, BitXor, Not, Rem, Shl, Shr};

use super::op::Op;
use super::{Expr, Operand};
use crate::{ArrayRef, Integer, NDArray, Ordered, View, ViewMut};

mod sealed {
    /// The integers that have `!`. Masks are `u32`, and flipping every bit of 0 and of 1 would leave both true.
    pub trait IntegerButNoMask: crate::Integer {}

    impl IntegerButNoMask for u8 {}
    impl IntegerButNoMask for u16 {}
    impl IntegerButNoMask for u64 {}
    impl IntegerButNoMask for i8 {}
    impl IntegerButNoMask for i16 {}
    impl IntegerButNoMask for i32 {}
    impl IntegerButNoMask for i64 {}
}

/// Implements one operator for `$array` with any operand on its right, and for each type of scalar with `$array` on its right.
macro_rules! operator {
    ($array:ty, $Trait:ident, $method:ident, $op:ident, $Bound:ident $(, $float:ty)*) => {
        impl<'a, T: $Bound, R: Operand<'a, T, Element = T>> $Trait<R> for $array {
            type Output = Expr<'a, T>;

            fn $method(self, right: R) -> Self::Output {
                Operand::<T>::into_expr(self).binary(Op::$op, right.into_expr())
            }
        }

        operator!(@scalars $array, $Trait, $method, $op, $Bound, u8 i8 u16 i16 u32 i32 u64 i64 $($float)*);
    };
    (@scalars $array:ty, $Trait:ident, $method:ident, $op:ident, $Bound:ident, $($scalar:ty)*) => {$(
        #[doc(hidden)]
        impl<'a, T: $Bound> $Trait<$array> for $scalar
        where
            $scalar: Operand<'a, T, Element = T>,
        {
            type Output = Expr<'a, T>;

            fn $method(self, right: $array) -> Self::Output {
                Operand::<T>::into_expr(self).binary(Op::$op, Operand::<T>::into_expr(right))
            }
        }
    )*};
}

/// Implements all the operators for each of these types.
macro_rules! operators {
    ($($array:ty),*) => {$(
        operator!($array, BitAnd, bitand, BitAnd, Integer);
        operator!($array, BitOr, bitor, BitOr, Integer);
        operator!($array, BitXor, bitxor, BitXor, Integer);
        operator!($array, Shl, shl, ShiftLeft, Integer);
        operator!($array, Shr, shr, ShiftRight, Integer);
        operator!($array, Rem, rem, Remainder, Ordered, f32, f64);

        /// Flips every bit. A `u32`, which may be a mask, has [`logical_not`](Expr::logical_not) and
        /// [`bitwise_invert`](Expr::bitwise_invert) instead.
        impl<'a, T: sealed::IntegerButNoMask> Not for $array {
            type Output = Expr<'a, T>;

            fn not(self) -> Self::Output {
                Operand::<T>::into_expr(self).bitwise_invert()
            }
        }
    )*};
}

operators!(
    Expr<'a, T>,
    &Expr<'a, T>,
    View<'a, T>,
    &'a ArrayRef<T>,
    &'a NDArray<T>,
    &'a View<'_, T>,
    &'a ViewMut<'_, T>
);
