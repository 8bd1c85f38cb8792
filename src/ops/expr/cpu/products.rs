//! How products accumulate.
//!
//! Terms are multiplied in groups, and the product of a group may overflow or vanish where that of all the terms does not. So a
//! floating-point product is carried as a *mantissa* near 1 and a separate exponent.

use std::marker::PhantomData;
use std::ops::Mul;

use super::reducers::Accumulator;
use crate::array::cast;
use crate::{Complex64, DType, Element};

/// The bits of an `f64` below its exponent.
const FRACTION_BITS: u32 = 52;
/// What is added to the exponent of an `f64` where it is stored.
const EXPONENT_BIAS: i64 = 1023;

/// The product of integers, which wraps.
pub(super) struct WrappingProduct<T>(PhantomData<T>);

impl<T: Element> Accumulator for WrappingProduct<T> {
    type Term = T;
    type Sum = u64;
    type Output = T;

    #[inline(always)]
    fn empty() -> u64 {
        1
    }

    #[inline(always)]
    fn of_term(term: T, _index: u32) -> u64 {
        cast(term)
    }

    #[inline(always)]
    fn merge(a: u64, b: u64) -> u64 {
        a.wrapping_mul(b)
    }

    #[inline(always)]
    fn finish(product: u64, _count: usize) -> T {
        cast(product)
    }
}

/// The number `mantissa × 2^exponent`.
#[derive(Clone, Copy)]
pub(super) struct Scaled<W> {
    mantissa: W,
    exponent: i64,
}

impl<W: Element + Mul<f64, Output = W>> Scaled<W> {
    /// The number `value × 2^exponent`, with the size of `value` moved into the exponent. 0, infinities and NaN stay as they are.
    #[inline(always)]
    fn new(value: W, exponent: i64) -> Self {
        let parts: Complex64 = cast(value);
        let size = parts.re.abs().to_bits().max(parts.im.abs().to_bits());
        let shift = ((size >> FRACTION_BITS) as i64 - EXPONENT_BIAS).clamp(1 - EXPONENT_BIAS, EXPONENT_BIAS - 1);
        Self { mantissa: value * power_of_two(-shift), exponent: exponent + shift }
    }
}

/// `2^exponent`, for an exponent that an `f64` can have.
#[inline(always)]
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + EXPONENT_BIAS) as u64) << FRACTION_BITS)
}

/// The product of `T`, with mantissas of the double-precision type `W`.
pub(super) struct InexactProduct<T, W>(PhantomData<(T, W)>);

impl<T: Element, W: Element + Mul<Output = W> + Mul<f64, Output = W>> Accumulator for InexactProduct<T, W> {
    type Term = T;
    type Sum = Scaled<W>;
    type Output = T;

    #[inline(always)]
    fn empty() -> Scaled<W> {
        Scaled { mantissa: cast(1u8), exponent: 0 }
    }

    #[inline(always)]
    fn of_term(term: T, _index: u32) -> Scaled<W> {
        // A term of single precision is far from both ends of the range of double.
        if T::Real::DTYPE == DType::F32 {
            Scaled { mantissa: cast(term), exponent: 0 }
        } else {
            Scaled::new(cast(term), 0)
        }
    }

    #[inline(always)]
    fn merge(a: Scaled<W>, b: Scaled<W>) -> Scaled<W> {
        Scaled::new(a.mantissa * b.mantissa, a.exponent + b.exponent)
    }

    #[inline(always)]
    fn finish(product: Scaled<W>, _count: usize) -> T {
        // Beyond this the result is infinite or 0 anyway. Two factors reach that far.
        let exponent = product.exponent.clamp(-2000, 2000);
        cast(product.mantissa * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2))
    }
}
