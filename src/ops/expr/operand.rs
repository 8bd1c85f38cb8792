//! What can stand in an expression, and the types that mixtures have.

use super::Expr;
use super::node::Node;
use crate::{ArrayRef, Complex, Complex32, Complex64, Element, Float, NDArray, View, ViewMut};

/// The type of arithmetic between `Self` and `Other`: complex if either is, and double precision if either is.
///
/// Integers mix only with their own type; [`cast`](Expr::cast) them first.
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

mod sealed {
    pub trait Sealed<'a, T> {}
}

/// Something that can be combined with an array of `T`: an expression, a view, a reference to an array, or a scalar.
///
/// A scalar has the precision of `T`, so a literal such as `2.0` never widens an array.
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

impl<F: Float> Inexact for F {}
impl<F: Float> Inexact for Complex<F> {}

/// Implements [`Operand`] for each entry. In `[generics] X, beside T, is E, |x| expression`, the type `X` can be combined with
/// arrays of `T`, has elements of `E`, and becomes that expression.
macro_rules! operands {
    ($([$($generics:tt)*] $type:ty, beside $other:ty, is $element:ty, |$this:ident| $expr:expr;)*) => {$(
        impl<'a, $($generics)*> sealed::Sealed<'a, $other> for $type {}

        impl<'a, $($generics)*> Operand<'a, $other> for $type {
            type Element = $element;

            fn into_expr(self) -> Expr<'a, $element> {
                let $this = self;
                $expr
            }
        }
    )*};
}

operands! {
    [T: Element] T, beside T, is T, |value| Expr::new(Node::scalar(value));
    [F: Float] F, beside Complex<F>, is F, |value| Expr::new(Node::scalar(value));
    [F: Float] Complex<F>, beside F, is Complex<F>, |value| Expr::new(Node::scalar(value));
    ['b: 'a, T, U: Element] Expr<'b, U>, beside T, is U, |expr| expr;
    ['b: 'a, T, U: Element] &Expr<'b, U>, beside T, is U, |expr| expr.clone();
    ['b: 'a, T, U: Element] View<'b, U>, beside T, is U, |view| Expr::of_view(view);
    ['b: 'a, T, U: Element] &'b ArrayRef<U>, beside T, is U, |array| array.expr();
    ['b: 'a, T, U: Element] &'b NDArray<U>, beside T, is U, |array| array.expr();
    ['b: 'a, T, U: Element] &'b View<'_, U>, beside T, is U, |view| view.expr();
    ['b: 'a, T, U: Element] &'b ViewMut<'_, U>, beside T, is U, |view| view.expr();
}
