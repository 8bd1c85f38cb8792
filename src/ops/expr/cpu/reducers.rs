//! How each reducer accumulates. Single precision is summed in double, so order and range hardly matter.

use std::marker::PhantomData;
use std::ops::{Add, Div};

use super::arithmetic::{is_nan, maximum, minimum};
use crate::array::cast;
use crate::{Complex64, Element, Ordered};

pub(super) trait Accumulator: 'static {
    type Term: Element;
    type Sum: Copy + Send + Sync;
    type Output: Element;
    fn identity() -> Self::Sum;
    fn lift(term: Self::Term, index: u32) -> Self::Sum;
    fn merge(a: Self::Sum, b: Self::Sum) -> Self::Sum;
    fn finish(sum: Self::Sum, count: usize) -> Self::Output;
}

/// Defines an accumulator's four functions, each inlined into the vectorised loops.
macro_rules! accumulate {
    (
        $Term:ty => $Sum:ty => $Output:ty;
        identity: $identity:expr;
        lift: |$term:pat_param, $index:pat_param| $lift:expr;
        merge: |$a:ident, $b:ident| $merge:expr;
        finish: |$sum:pat_param, $count:pat_param| $finish:expr;
    ) => {
        type Term = $Term;
        type Sum = $Sum;
        type Output = $Output;

        #[inline(always)]
        fn identity() -> $Sum {
            $identity
        }

        #[inline(always)]
        fn lift($term: $Term, $index: u32) -> $Sum {
            $lift
        }

        #[inline(always)]
        fn merge($a: $Sum, $b: $Sum) -> $Sum {
            $merge
        }

        #[inline(always)]
        fn finish($sum: $Sum, $count: usize) -> $Output {
            $finish
        }
    };
}

/// The sum of `T` in the wider `W`, or its mean.
pub(super) struct InexactSum<T, W, const MEAN: bool>(PhantomData<(T, W)>);

impl<T: Element, W: Element + Add<Output = W> + Div<f64, Output = W>, const MEAN: bool> Accumulator
    for InexactSum<T, W, MEAN>
{
    accumulate! {
        T => W => T;
        identity: W::default();
        lift: |term, _| cast(term);
        merge: |a, b| a + b;
        finish: |sum, count| cast(if MEAN { sum / count as f64 } else { sum });
    }
}

pub(super) struct WrappingSum<T>(PhantomData<T>);

impl<T: Element> Accumulator for WrappingSum<T> {
    accumulate! {
        T => u64 => T;
        identity: 0;
        lift: |term, _| cast(term);
        merge: |a, b| a.wrapping_add(b);
        finish: |sum, _| cast(sum);
    }
}

pub(super) struct Rss<T>(PhantomData<T>);

impl<T: Element> Accumulator for Rss<T> {
    accumulate! {
        T => f64 => T::Real;
        identity: 0.0;
        lift: |term, _| if T::DTYPE.is_complex() { cast::<T, Complex64>(term).norm_sqr() } else { cast::<T, f64>(term).powi(2) };
        merge: |a, b| a + b;
        finish: |sum, _| cast(sum.sqrt());
    }
}

/// The value that every other beats: an infinity, or the end of an integer's range.
fn worst<T: Ordered, const GREATEST: bool>() -> T {
    cast(if GREATEST { f64::NEG_INFINITY } else { f64::INFINITY })
}

pub(super) struct Extreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Ordered, const GREATEST: bool> Accumulator for Extreme<T, GREATEST> {
    accumulate! {
        T => T => T;
        identity: worst::<T, GREATEST>();
        lift: |term, _| term;
        merge: |a, b| if GREATEST { maximum(a, b) } else { minimum(a, b) };
        finish: |extreme, _| extreme;
    }
}

pub(super) struct IndexOfExtreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Ordered, const GREATEST: bool> Accumulator for IndexOfExtreme<T, GREATEST> {
    accumulate! {
        T => (T, u32) => u32;
        identity: (worst::<T, GREATEST>(), u32::MAX);
        lift: |term, index| (term, index);
        merge: |a, b| {
            let beats = |x: T, y: T| (if GREATEST { x > y } else { x < y }) || is_nan(x) && !is_nan(y);
            if beats(b.0, a.0) || !beats(a.0, b.0) && b.1 < a.1 { b } else { a }
        };
        finish: |(_, index), _| index;
    }
}
