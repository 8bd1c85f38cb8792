//! What can stand in an expression, and the types that mixtures have.

use super::Expr;
use super::node::Node;
use crate::{ArrayRef, Complex, Complex32, Complex64, Element, Float, NDArray, View, ViewMut};

/// The type of arithmetic between `Self` and `Other`: complex if either is, and double precision if either is.
///
/// Integers mix only with their own type; [`cast`](Expr::cast) them first.
#[diagnostic::on_unimplemented(
    message = "elements of `{Self}` and of `{Other}` do not mix in arithmetic",
    label = "convert one side first, as in `a.cast::<f32>()`",
    note = "integers mix only with their own type, except that a `u32` mask can multiply a real or complex array"
)]
pub trait Promote<Other: Element>: Element {
    /// The wider type.
    type Output: Element;
}

impl<T: Element> Promote<T> for T {
    type Output = T;
}

impl<F: Float> Promote<F> for Complex<F> {
    type Output = Self;
}

impl<F: Float> Promote<Complex<F>> for F {
    type Output = Complex<F>;
}

/// Implements [`Promote`] both ways for each pair of a single-precision and a double-precision type.
macro_rules! mixed_precisions {
    ($($single:ty, $double:ty => $output:ty;)*) => {$(
        impl Promote<$double> for $single {
            type Output = $output;
        }

        impl Promote<$single> for $double {
            type Output = $output;
        }
    )*};
}

mixed_precisions! {
    f32, f64 => f64;
    f32, Complex64 => Complex64;
    Complex32, f64 => Complex64;
    Complex32, Complex64 => Complex64;
}

/// The type of the product of `Self` and `Other`: that which [`Promote`] gives, or if one is a `u32` mask and the other is real or
/// complex, the other's.
#[diagnostic::on_unimplemented(
    message = "elements of `{Self}` cannot be multiplied by elements of `{Other}`",
    label = "convert one side first, as in `a.cast::<f32>()`",
    note = "integers mix only with their own type, except that a `u32` mask can multiply a real or complex array"
)]
pub trait PromoteProduct<Other: Element>: Element {
    /// The type of the product.
    type Output: Element;
}

#[diagnostic::do_not_recommend]
impl<T: Promote<U>, U: Element> PromoteProduct<U> for T {
    type Output = <T as Promote<U>>::Output;
}

/// Implements [`PromoteProduct`] both ways for a mask and each of these types.
macro_rules! masks_times {
    ($($type:ty)*) => {$(
        impl PromoteProduct<u32> for $type {
            type Output = $type;
        }

        impl PromoteProduct<$type> for u32 {
            type Output = $type;
        }
    )*};
}

masks_times!(f32 f64 Complex32 Complex64);

mod sealed {
    use crate::{Complex, Element, Float};

    pub trait Sealed<'a, T> {}

    /// A scalar that can be combined with an array of `T`.
    pub trait ScalarBeside<T> {}

    impl<T: Element> ScalarBeside<T> for T {}
    impl<F: Float> ScalarBeside<Complex<F>> for F {}
    impl<F: Float> ScalarBeside<F> for Complex<F> {}
}

/// Something that can be combined with an array of `T`: an expression, an array, a view, a reference to one of those, or
/// a scalar.
///
/// A scalar has the precision of `T`, so a literal such as `2.0` never widens an array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be combined with an array of `{T}`",
    label = "not an array, a view, an expression, or a scalar that suits `{T}`",
    note = "a scalar has the array's own precision: beside `f32` write `2.0` or `x as f32`, and beside integers `2`",
    note = "a mutable array or view is read through a shared reference: write `&a`, or `&*a` if `a` is a `&mut`"
)]
pub trait Operand<'a, T>: sealed::Sealed<'a, T> {
    /// The type of its elements.
    type Element: Element;

    /// Turns the operand into an expression.
    fn into_expr(self) -> Expr<'a, Self::Element>;
}

/// A real or complex floating-point element. In generic code it mixes with itself and with its [`Real`](Element::Real):
///
/// ```
/// use larmor::{ArrayRef, Inexact, Result};
/// fn shrink_and_normalise<T: Inexact>(x: &mut ArrayRef<T>, by: T::Real, gain: T) -> Result<()> {
///     x.update(|x| x.soft_threshold(by) * by / x.norm() * gain + x.abs() * x.abs2() * x * x)
/// }
/// ```
// Mixing with itself is stated too, or the compiler would take the one stated mixture for the only one.
#[diagnostic::on_unimplemented(
    message = "this needs real or complex floating-point elements, and `{Self}` is not that",
    label = "convert integers first, as in `a.cast::<f32>()`"
)]
pub trait Inexact:
    Element<
        Real: Float
                  + Promote<Self, Output = Self>
                  + Promote<<Self as Element>::Real, Output = <Self as Element>::Real>
                  + for<'a> Operand<'a, Self, Element = <Self as Element>::Real>,
    > + Promote<<Self as Element>::Real, Output = Self>
    + Promote<Self, Output = Self>
{
}

#[diagnostic::do_not_recommend]
impl<F: Float> Inexact for F {}
impl<F: Float> Inexact for Complex<F> {}

impl<T, S: sealed::ScalarBeside<T> + Element> sealed::Sealed<'_, T> for S {}

// With one impl for all scalars, the compiler knows a literal's `Element` before it knows `T`, as `select(1.0, 0.0)` needs.
#[diagnostic::do_not_recommend]
impl<'a, T, S: sealed::ScalarBeside<T> + Element> Operand<'a, T> for S {
    type Element = S;

    fn into_expr(self) -> Expr<'a, S> {
        Expr::new(Node::scalar(self))
    }
}

/// Implements [`Operand`] for each entry. In `X, |x| expression`, the type `X` has elements of `U`, borrows them for `'b` if at
/// all, and becomes that expression.
macro_rules! array_operands {
    ($($type:ty, |$this:ident| $expr:expr;)*) => {$(
        impl<'a, 'b: 'a, T, U: Element> sealed::Sealed<'a, T> for $type {}

        impl<'a, 'b: 'a, T, U: Element> Operand<'a, T> for $type {
            type Element = U;

            fn into_expr(self) -> Expr<'a, U> {
                let $this = self;
                $expr
            }
        }
    )*};
}

array_operands! {
    Expr<'b, U>, |expr| expr;
    &Expr<'b, U>, |expr| expr.clone();
    View<'b, U>, |view| Expr::of_view(view);
    NDArray<U>, |array| Expr::of_view(array.into());
    &'b ArrayRef<U>, |array| array.expr();
    &'b NDArray<U>, |array| array.expr();
    &'b View<'_, U>, |view| view.expr();
    &'b ViewMut<'_, U>, |view| view.expr();
}
