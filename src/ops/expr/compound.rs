//! `+=`, `*=`, `&=` and their kin on arrays and mutable views.
//!
//! These operators cannot return an error, and must neither panic nor lose one. So the array keeps it, and returns it from every
//! later use of its elements, which are not what the program takes them for.

use std::ops::{
    AddAssign, BitAndAssign, BitOrAssign, BitXorAssign, DivAssign, MulAssign, RemAssign, ShlAssign, ShrAssign,
    SubAssign,
};
use std::panic::Location;
use std::sync::Arc;

use super::listing::Target;
use super::node::Node;
use super::op::Op;
use super::output::as_output;
use super::{Operand, Promote, PromoteProduct, evaluate};
use crate::array::{FailedUpdate, RawRef};
use crate::{ArrayRef, Element, Error, Integer, NDArray, Ordered, ViewMut};

impl<T: Element> ArrayRef<T> {
    /// Takes the error of a `+=`, `*=` or the like that failed on this array or on a view of it, if one has.
    ///
    /// Those operators cannot return an error. One that fails changes no element, and the whole array then keeps its error:
    /// whatever reads it or writes a part of it returns [`Error::EarlierUpdate`], and later such operators do nothing. That ends
    /// when the error is taken, or when all of the array is overwritten. [`update`](Self::update) does what they do, and returns
    /// its error at once.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let mut a = NDArray::full([3], 1.0f32)?;
    /// a *= 2.0;
    /// a += NDArray::full([4], 1.0f32)?; // the shapes do not match
    /// assert!(a.sum(..).item().is_err());
    /// assert!(a.take_error().is_some());
    /// assert_eq!(a.to_vec()?, [2.0; 3]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn take_error(&mut self) -> Option<Error> {
        self.raw_mut().take_failure()
    }
}

/// Replaces each element of `array` with `op` of itself and `right`, or else has the array keep the error of this `operator`.
#[track_caller]
fn update_or_keep_error(array: &mut RawRef, op: Op, operator: &'static str, right: Arc<Node>) {
    let target = Node::target(array);
    let value = Node::arithmetic(op, array.dtype(), target.clone(), right);
    let output = as_output(array);
    if let Err(cause) = evaluate::assign(&[value], &[output], &[Target { node: &target, array: output }]) {
        array.keep_failure(FailedUpdate { operator, location: Location::caller(), cause: Arc::new(cause) });
    }
}

/// Implements one operator for `$array`, with any operand on its right that does not widen the elements.
macro_rules! compound {
    ($array:ty, $Trait:ident, $method:ident, $Promote:ident, $op:ident, $symbol:literal) => {
        /// Works in place. If that fails, the array [keeps the error](ArrayRef::take_error), and returns it when it is next used.
        impl<'a, T: $Promote<R::Element, Output = T>, R: Operand<'a, T>> $Trait<R> for $array {
            #[track_caller]
            fn $method(&mut self, right: R) {
                update_or_keep_error(self.raw_mut(), Op::$op, $symbol, right.into_expr().node);
            }
        }
    };
    (@same_type $array:ty, $Trait:ident, $method:ident, $Bound:ident, $op:ident, $symbol:literal) => {
        /// Works in place. If that fails, the array [keeps the error](ArrayRef::take_error), and returns it when it is next used.
        impl<'a, T: $Bound, R: Operand<'a, T, Element = T>> $Trait<R> for $array {
            #[track_caller]
            fn $method(&mut self, right: R) {
                update_or_keep_error(self.raw_mut(), Op::$op, $symbol, right.into_expr().node);
            }
        }
    };
    ($($array:ty),*) => {$(
        compound!($array, AddAssign, add_assign, Promote, Add, "+=");
        compound!($array, SubAssign, sub_assign, Promote, Subtract, "-=");
        compound!($array, MulAssign, mul_assign, PromoteProduct, Multiply, "*=");
        compound!($array, DivAssign, div_assign, Promote, Divide, "/=");
        compound!(@same_type $array, RemAssign, rem_assign, Ordered, Remainder, "%=");
        compound!(@same_type $array, BitAndAssign, bitand_assign, Integer, BitAnd, "&=");
        compound!(@same_type $array, BitOrAssign, bitor_assign, Integer, BitOr, "|=");
        compound!(@same_type $array, BitXorAssign, bitxor_assign, Integer, BitXor, "^=");
        compound!(@same_type $array, ShlAssign, shl_assign, Integer, ShiftLeft, "<<=");
        compound!(@same_type $array, ShrAssign, shr_assign, Integer, ShiftRight, ">>=");
    )*};
}

compound!(ArrayRef<T>, NDArray<T>, ViewMut<'_, T>);
