//! The Rust types that arrays hold.

use std::fmt::{Debug, Display};

use num_complex::Complex;

use super::DType;

/// A type that arrays can hold: the 8- to 64-bit integers, `f32`, `f64`, [`Complex32`](crate::Complex32) and
/// [`Complex64`](crate::Complex64). `u32` is the type of indices.
#[diagnostic::on_unimplemented(
    message = "an array cannot hold `{Self}`",
    note = "elements are 8- to 64-bit integers, `f32`, `f64`, `Complex32` or `Complex64`; indices and truth values are `u32`"
)]
pub trait Element: sealed::Convert + bytemuck::Pod + Default + PartialEq + Debug + Display + Send + Sync {
    /// This type as a value.
    const DTYPE: DType;
    /// The type of a part or of the magnitude: `f32` for `Complex32`, and the type itself unless it is complex.
    type Real: Element;
}

/// An element that is not complex, and so can be compared.
#[diagnostic::on_unimplemented(
    message = "this needs elements that can be ordered, and `{Self}` cannot be",
    label = "of complex numbers, take `abs()` or `real()` first"
)]
pub trait Ordered: Element<Real = Self> + PartialOrd {}

/// `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "this needs elements of `f32` or `f64`, and not of `{Self}`",
    label = "convert integers with `cast::<f32>()`, and complex numbers with `abs()` or `real()`"
)]
pub trait Float: Ordered + sealed::Arithmetic {}

impl Float for f32 {}
impl Float for f64 {}

/// A signed or unsigned integer of 8 to 64 bits.
#[diagnostic::on_unimplemented(
    message = "this needs elements that are integers, and not `{Self}`",
    label = "convert them with `cast::<i32>()`, or compare them to get a `u32` mask"
)]
pub trait Integer: Ordered {}

impl Integer for u8 {}
impl Integer for u16 {}
impl Integer for u32 {}
impl Integer for u64 {}
impl Integer for i8 {}
impl Integer for i16 {}
impl Integer for i32 {}
impl Integer for i64 {}

/// Traits that other crates cannot name, and so cannot implement.
mod sealed {
    use super::Complex;

    /// Any value, in the widest type of its class.
    pub enum Wide {
        Signed(i64),
        Unsigned(u64),
        Complex(Complex<f64>),
    }

    /// Casting between any two element types, by way of [`Wide`].
    pub trait Convert {
        fn widen(self) -> Wide;
        fn narrow(wide: Wide) -> Self;
    }

    /// What generic kernels need of `f32` and `f64`.
    pub trait Arithmetic:
        num_traits::Float + num_traits::NumAssign + num_traits::FromPrimitive + num_traits::Signed
    {
    }
    impl Arithmetic for f32 {}
    impl Arithmetic for f64 {}
}

use sealed::Wide;

/// Converts as `as` does. A complex value loses its imaginary part to a real type, which callers rule out.
#[inline(always)]
pub(crate) fn cast<T: Element, U: Element>(value: T) -> U {
    U::narrow(value.widen())
}

/// Makes elements of the types that are not complex, each with its [`DType`] and the function that widens it.
macro_rules! real_elements {
    ($($type:ty: $dtype:ident, $widen:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            type Real = Self;
        }

        impl Ordered for $type {}

        impl sealed::Convert for $type {
            #[inline(always)]
            fn widen(self) -> Wide {
                $widen(self as _)
            }

            #[inline(always)]
            fn narrow(wide: Wide) -> Self {
                match wide {
                    Wide::Signed(value) => value as Self,
                    Wide::Unsigned(value) => value as Self,
                    Wide::Complex(value) => value.re as Self,
                }
            }
        }
    )*};
}

real_elements! {
    u8: U8, Wide::Unsigned;
    u16: U16, Wide::Unsigned;
    u32: U32, Wide::Unsigned;
    u64: U64, Wide::Unsigned;
    i8: I8, Wide::Signed;
    i16: I16, Wide::Signed;
    i32: I32, Wide::Signed;
    i64: I64, Wide::Signed;
    f32: F32, |re| Wide::Complex(Complex::new(re, 0.0));
    f64: F64, |re| Wide::Complex(Complex::new(re, 0.0));
}

impl<F: Float> Element for Complex<F> {
    const DTYPE: DType = if size_of::<F>() == 4 { DType::C32 } else { DType::C64 };
    type Real = F;
}

impl<F: Float> sealed::Convert for Complex<F> {
    #[inline(always)]
    fn widen(self) -> Wide {
        Wide::Complex(Complex::new(cast(self.re), cast(self.im)))
    }

    #[inline(always)]
    fn narrow(wide: Wide) -> Self {
        match wide {
            Wide::Complex(value) => Self::new(cast(value.re), cast(value.im)),
            whole => Self::new(F::narrow(whole), F::zero()),
        }
    }
}
