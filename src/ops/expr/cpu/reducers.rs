//! How each reducer accumulates. Single precision is summed in double, so order and range hardly matter.

use std::marker::PhantomData;
use std::ops::{Add, Div};

use super::arithmetic::{is_nan, maximum, minimum};
use crate::array::cast;
use crate::{Complex64, Element, Ordered};

/// The arithmetic of one reduction. Its functions are inlined into the vectorised loops.
pub(super) trait Accumulator: 'static {
    /// An element that is reduced.
    type Term: Element;
    /// What is carried from term to term. It is called a sum even where it is, say, the greatest term so far.
    type Sum: Copy + Send + Sync;
    type Output: Element;

    /// The sum of no terms.
    fn empty() -> Self::Sum;

    /// The sum of one term, which is number `index` among the terms of its result.
    fn of_term(term: Self::Term, index: u32) -> Self::Sum;

    /// The sum of the terms of `a` and of `b` together.
    fn merge(a: Self::Sum, b: Self::Sum) -> Self::Sum;

    /// The result, from the sum of all `count` terms.
    fn finish(sum: Self::Sum, count: usize) -> Self::Output;
}

/// The sum of `T` in the wider type `W`, or with `MEAN` their mean.
pub(super) struct InexactSum<T, W, const MEAN: bool>(PhantomData<(T, W)>);

impl<T, W, const MEAN: bool> Accumulator for InexactSum<T, W, MEAN>
where
    T: Element,
    W: Element + Add<Output = W> + Div<f64, Output = W>,
{
    type Term = T;
    type Sum = W;
    type Output = T;

    #[inline(always)]
    fn empty() -> W {
        W::default()
    }

    #[inline(always)]
    fn of_term(term: T, _index: u32) -> W {
        cast(term)
    }

    #[inline(always)]
    fn merge(a: W, b: W) -> W {
        a + b
    }

    #[inline(always)]
    fn finish(sum: W, count: usize) -> T {
        cast(if MEAN { sum / count as f64 } else { sum })
    }
}

/// The sum of integers, which wraps.
pub(super) struct WrappingSum<T>(PhantomData<T>);

impl<T: Element> Accumulator for WrappingSum<T> {
    type Term = T;
    type Sum = u64;
    type Output = T;

    #[inline(always)]
    fn empty() -> u64 {
        0
    }

    #[inline(always)]
    fn of_term(term: T, _index: u32) -> u64 {
        cast(term)
    }

    #[inline(always)]
    fn merge(a: u64, b: u64) -> u64 {
        a.wrapping_add(b)
    }

    #[inline(always)]
    fn finish(sum: u64, _count: usize) -> T {
        cast(sum)
    }
}

/// The root of the sum of squared magnitudes.
pub(super) struct Rss<T>(PhantomData<T>);

impl<T: Element> Accumulator for Rss<T> {
    type Term = T;
    type Sum = f64;
    type Output = T::Real;

    #[inline(always)]
    fn empty() -> f64 {
        0.0
    }

    #[inline(always)]
    fn of_term(term: T, _index: u32) -> f64 {
        if T::DTYPE.is_complex() { cast::<T, Complex64>(term).norm_sqr() } else { cast::<T, f64>(term).powi(2) }
    }

    #[inline(always)]
    fn merge(a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn finish(sum: f64, _count: usize) -> T::Real {
        cast(sum.sqrt())
    }
}

/// The value that every other beats: an infinity, or the end of an integer's range.
fn worst<T: Ordered, const GREATEST: bool>() -> T {
    cast(if GREATEST { f64::NEG_INFINITY } else { f64::INFINITY })
}

/// Whether `x` is more extreme than `y`. NaN beats every number.
#[inline(always)]
fn beats<T: Ordered, const GREATEST: bool>(x: T, y: T) -> bool {
    let is_beyond = if GREATEST { x > y } else { x < y };
    is_beyond || (is_nan(x) && !is_nan(y))
}

/// The least term, or with `GREATEST` the greatest.
pub(super) struct Extreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Ordered, const GREATEST: bool> Accumulator for Extreme<T, GREATEST> {
    type Term = T;
    type Sum = T;
    type Output = T;

    #[inline(always)]
    fn empty() -> T {
        worst::<T, GREATEST>()
    }

    #[inline(always)]
    fn of_term(term: T, _index: u32) -> T {
        term
    }

    #[inline(always)]
    fn merge(a: T, b: T) -> T {
        if GREATEST { maximum(a, b) } else { minimum(a, b) }
    }

    #[inline(always)]
    fn finish(extreme: T, _count: usize) -> T {
        extreme
    }
}

/// The index of the first least term, or with `GREATEST` of the first greatest.
pub(super) struct IndexOfExtreme<T, const GREATEST: bool>(PhantomData<T>);

/// The most extreme term so far.
#[derive(Clone, Copy)]
pub(super) struct Candidate<T> {
    value: T,
    index: u32,
}

impl<T: Ordered, const GREATEST: bool> Accumulator for IndexOfExtreme<T, GREATEST> {
    type Term = T;
    type Sum = Candidate<T>;
    type Output = u32;

    #[inline(always)]
    fn empty() -> Candidate<T> {
        Candidate { value: worst::<T, GREATEST>(), index: u32::MAX }
    }

    #[inline(always)]
    fn of_term(value: T, index: u32) -> Candidate<T> {
        Candidate { value, index }
    }

    #[inline(always)]
    fn merge(a: Candidate<T>, b: Candidate<T>) -> Candidate<T> {
        // Of two equal terms, the earlier wins.
        let b_wins =
            beats::<T, GREATEST>(b.value, a.value) || (!beats::<T, GREATEST>(a.value, b.value) && b.index < a.index);
        if b_wins { b } else { a }
    }

    #[inline(always)]
    fn finish(winner: Candidate<T>, _count: usize) -> u32 {
        winner.index
    }
}
