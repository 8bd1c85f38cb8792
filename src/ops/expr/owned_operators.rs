//! Operators on arrays that are given by value, as in `a.fft(&[0])? * 2.0`. The expression keeps such an array until it is dropped.
//!
//! An owned array has no lifetime to give to the expression, which therefore takes that of the other operand.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Expr;
use crate::{ArrayRef, Complex32, Complex64, Element, NDArray, View, ViewMut};

/// An operand that stands to the right of an owned array of `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be combined with an array of `{T}`",
    label = "not an array, a view, an expression or a scalar",
    note = "a mutable array or view is read through a shared reference: write `&a`, or `&*a` if `a` is a `&mut`"
)]
pub trait RightOfOwned<T> {
    /// An expression of `T`, with this operand's lifetime.
    type Left;

    /// Turns the owned array into that expression.
    fn left(array: NDArray<T>) -> Self::Left;
}

/// Implements [`RightOfOwned`] for each type with elements of `U`, which borrows them for that lifetime.
macro_rules! right_of_owned {
    ($($type:ty: $borrow:lifetime;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, T: Element, U: Element> RightOfOwned<T> for $type {
            type Left = Expr<$borrow, T>;

            fn left(array: NDArray<T>) -> Self::Left {
                Expr::of_view(array.into())
            }
        }
    )*};
}

right_of_owned! {
    U: 'static;
    NDArray<U>: 'static;
    Expr<'a, U>: 'a;
    &Expr<'a, U>: 'a;
    View<'a, U>: 'a;
    &'a ArrayRef<U>: 'a;
    &'a NDArray<U>: 'a;
    &'a View<'_, U>: 'a;
    &'a ViewMut<'_, U>: 'a;
}

/// Implements each operator for an owned array with any operand on its right, and for each of the scalars with an owned array on
/// its right. Both do what an expression does in the array's place.
macro_rules! binary_operators {
    ($($Trait:ident $method:ident),* ; $scalars:tt) => {$(
        impl<T: Element, R: RightOfOwned<T, Left: $Trait<R>>> $Trait<R> for NDArray<T> {
            type Output = <R::Left as $Trait<R>>::Output;

            fn $method(self, right: R) -> Self::Output {
                R::left(self).$method(right)
            }
        }

        binary_operators!(@scalars $Trait $method $scalars);
    )*};
    (@scalars $Trait:ident $method:ident [$($scalar:ty),*]) => {$(
        #[doc(hidden)]
        impl<T: Element> $Trait<NDArray<T>> for $scalar
        where
            Self: $Trait<Expr<'static, T>>,
        {
            type Output = <Self as $Trait<Expr<'static, T>>>::Output;

            fn $method(self, right: NDArray<T>) -> Self::Output {
                <Self as $Trait<Expr<'static, T>>>::$method(self, Expr::of_view(right.into()))
            }
        }
    )*};
}

binary_operators!(Add add, Sub sub, Mul mul, Div div; [u8, i8, u16, i16, u32, i32, u64, i64, f32, f64, Complex32, Complex64]);

impl<T: Element> Neg for NDArray<T> {
    type Output = Expr<'static, T>;

    fn neg(self) -> Self::Output {
        -Expr::of_view(self.into())
    }
}
