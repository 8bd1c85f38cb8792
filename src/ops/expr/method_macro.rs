//! The macro that gives a method to both expressions and arrays.

/// Defines each method on `Expr`, and again on `ArrayRef`, where it starts an expression.
///
/// An entry `fn name[U](x, argument: Type) -> E where [bounds] { body }` stands for
/// `pub fn name<U>(&self, argument: Type) -> Expr<E> where bounds`, whose body has `self` as the expression `x`.
/// A `//!` comment before the entries is their heading in the documentation of `ArrayRef`.
macro_rules! methods {
    ($(#![$heading:meta])* $(
        $(#[$doc:meta])*
        fn $name:ident[$($generic:ident),*]($this:ident $(, $argument:ident: $type:ty)*) -> $element:ty
            where [$($bounds:tt)*] $body:block
    )*) => {
        impl<'a, T: $crate::Element> $crate::ops::Expr<'a, T> {$(
            $(#[$doc])*
            pub fn $name<$($generic),*>(&self $(, $argument: $type)*) -> $crate::ops::Expr<'a, $element> where $($bounds)* {
                let $this = self.clone();
                $body
            }
        )*}

        $(#[$heading])*
        impl<T: $crate::Element> $crate::ArrayRef<T> {$(
            $(#[$doc])*
            pub fn $name<'a, $($generic),*>(&'a self $(, $argument: $type)*) -> $crate::ops::Expr<'a, $element> where $($bounds)* {
                self.expr().$name::<$($generic),*>($($argument),*)
            }
        )*}
    };
}

pub(super) use methods;
