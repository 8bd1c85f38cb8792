//! `+`, `-`, `*` and `/` on arrays, views, expressions and scalars.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::node::Node;
use super::op::Op;
use super::{Expr, Operand, Promote, PromoteProduct};
use crate::{ArrayRef, Complex32, Complex64, Element, NDArray, View, ViewMut};

/// Applies `op` to two expressions, in the type `V` that theirs are promoted to.
fn arithmetic<'a, T, U, V: Element>(op: Op, left: Expr<'a, T>, right: Expr<'a, U>) -> Expr<'a, V> {
    Expr::new(Node::arithmetic(op, V::DTYPE, left.node, right.node))
}

/// Implements one operator for `$array` with any operand on its right, and for each type of scalar with `$array` on its right.
macro_rules! operator {
    ($array:ty, $Trait:ident, $method:ident, $op:ident, $Promote:ident) => {
        impl<'a, T: $Promote<R::Element>, R: Operand<'a, T>> $Trait<R> for $array {
            type Output = Expr<'a, T::Output>;

            fn $method(self, right: R) -> Self::Output {
                arithmetic(Op::$op, Operand::<T>::into_expr(self), right.into_expr())
            }
        }

        operator!(@scalars $array, $Trait, $method, $op, u8 i8 u16 i16 u32 i32 u64 i64 f32 f64 Complex32 Complex64);
    };
    (@scalars $array:ty, $Trait:ident, $method:ident, $op:ident, $($scalar:ty)*) => {$(
        #[doc(hidden)]
        impl<'a, T: Element> $Trait<$array> for $scalar
        where
            $scalar: Operand<'a, T, Element = $scalar> + Promote<T>,
        {
            type Output = Expr<'a, <$scalar as Promote<T>>::Output>;

            fn $method(self, right: $array) -> Self::Output {
                arithmetic(Op::$op, Operand::<T>::into_expr(self), Operand::<T>::into_expr(right))
            }
        }
    )*};
}

/// Implements the four operators, and negation, for each of these types.
macro_rules! operators {
    ($($array:ty),*) => {$(
        operator!($array, Add, add, Add, Promote);
        operator!($array, Sub, sub, Subtract, Promote);
        operator!($array, Mul, mul, Multiply, PromoteProduct);
        operator!($array, Div, div, Divide, Promote);

        impl<'a, T: Element> Neg for $array {
            type Output = Expr<'a, T>;

            fn neg(self) -> Self::Output {
                Expr::new(Node::apply(Op::Negate, T::DTYPE, [Operand::<T>::into_expr(self).node]))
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
