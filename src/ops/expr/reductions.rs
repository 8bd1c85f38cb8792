//! The reductions of expressions, which arrays have too.

use std::sync::Arc;

use super::method_macro::methods;
use super::node::{Kind, Node};
use super::op::{Op, Reducer, Reduction};
use super::{Axes, Expr, Operand, Promote};
use crate::{DType, Element, Inexact, Ordered};

impl<'a, T: Element> Expr<'a, T> {
    fn reduce<U: Element>(self, reducer: Reducer, axes: Axes) -> Expr<'a, U> {
        Expr::new(reduce(self.node, reducer, axes, U::DTYPE))
    }
}

/// Reduces `terms` over `axes`, to results of the type `dtype`.
fn reduce(terms: Arc<Node>, reducer: Reducer, axes: Axes, dtype: DType) -> Arc<Node> {
    let named = axes.resolve(terms.shape().len());
    let reduction = Reduction { reducer, axes: named, keep_axes: axes.keep };
    Node::new(Kind::Reduce(reduction), dtype, [terms])
}

/// The number of terms of each result, if `terms` are reduced over `axes`. A bad axis is left for the reduction to report.
fn term_count(terms: &Node, axes: &Axes) -> f64 {
    let is_reduced = |axis: &usize| axes.named.as_ref().is_none_or(|named| named.contains(axis));
    (0..terms.shape().len()).filter(is_reduced).map(|axis| terms.shape()[axis] as f64).product()
}

/// The variance of `terms`, which are real or complex, over `axes`.
fn variance(terms: Arc<Node>, axes: Axes, correction: f64) -> Arc<Node> {
    let dtype = terms.dtype;
    let real = dtype.real();
    let number = |value: f64| Node::scalar(value).cast(real);
    let square = |value: Arc<Node>| Node::apply(Op::Abs2, real, [value]);
    let mean = |values: Arc<Node>, axes: Axes, dtype: DType| reduce(values, Reducer::Mean, axes, dtype);

    let count = term_count(&terms, &axes);
    if count == 0.0 || count <= correction {
        // The sum only lends the NaN its shape and its device.
        return Node::apply(Op::Add, real, [reduce(square(terms), Reducer::Sum, axes, real), number(f64::NAN)]);
    }

    // The deviations from the rounded mean are small, so their squares lose nothing. Their own mean makes up for that rounding.
    let rounded_mean = mean(terms.clone(), Axes::keep(axes.clone()), dtype);
    let deviations = Node::apply(Op::Subtract, dtype, [terms, rounded_mean]);
    let mean_of_squares = mean(square(deviations.clone()), axes.clone(), real);
    let square_of_mean = square(mean(deviations, axes, dtype));

    let difference = Node::apply(Op::Subtract, real, [mean_of_squares, square_of_mean]);
    let uncorrected = Node::apply(Op::Maximum, real, [difference, number(0.0)]);
    Node::apply(Op::Multiply, real, [uncorrected, number(count / (count - correction))])
}

/// Whether any of `flags`, which are 1 or 0, is set over `axes`.
fn any(flags: Expr<u32>, axes: Axes) -> Expr<u32> {
    // A long sum could wrap to 0, and an empty axis has no greatest element.
    if term_count(&flags.node, &axes) == 0.0 { flags.sum(axes) } else { flags.max(axes) }
}

methods! {
    //! Reductions. Each starts a lazy [`Expr`].

    /// The sum over `axes`. Integers wrap.
    fn sum[](x, axes: impl Into<Axes>) -> T where [] {
        x.reduce(Reducer::Sum, axes.into())
    }

    /// The product over `axes`, which is 1 if one of them is empty. Integers wrap. A floating-point product overflows or vanishes
    /// only if the whole of it does, whatever the order of its terms.
    #[doc(alias = "product")]
    fn prod[](x, axes: impl Into<Axes>) -> T where [] {
        x.reduce(Reducer::Product, axes.into())
    }

    /// The mean over `axes`, none of which may be empty.
    fn mean[](x, axes: impl Into<Axes>) -> T where [T: Inexact] {
        x.reduce(Reducer::Mean, axes.into())
    }

    /// The variance over `axes`: the sum of the `N` squared magnitudes of the deviations from the mean, divided by `N - correction`.
    ///
    /// The correction is NumPy's `ddof`: 0 for the variance of these very values, and 1 to estimate that of their population. The
    /// result is NaN if `N` is 0, or is at most the correction. A large mean costs no accuracy, because it is found first, in a
    /// pass of its own.
    fn var[](x, axes: impl Into<Axes>, correction: impl Into<f64>) -> T::Real where [T: Inexact] {
        Expr::new(variance(x.node, axes.into(), correction.into()))
    }

    /// The standard deviation over `axes`: the square root of the [variance](Self::var) with this `correction`, which is 0 for that
    /// of these very values, and 1 to estimate that of their population.
    fn std[](x, axes: impl Into<Axes>, correction: impl Into<f64>) -> T::Real where [T: Inexact] {
        x.var(axes, correction).unary(Op::Sqrt)
    }

    /// 1 if any element over `axes` is not 0, else 0. NaN is not 0, and an empty axis gives 0.
    fn any[](x, axes: impl Into<Axes>) -> u32 where [] {
        any(x.not_equal(T::default()), axes.into())
    }

    /// 1 if no element over `axes` is 0, else 0. NaN is not 0, and an empty axis gives 1.
    fn all[](x, axes: impl Into<Axes>) -> u32 where [] {
        any(x.equal(T::default()), axes.into()).equal(0)
    }

    /// The number of elements over `axes` that are not 0, which includes NaN. Those axes may have no more elements than a `u32` counts.
    fn count_nonzero[](x, axes: impl Into<Axes>) -> u32 where [] {
        let axes = axes.into();
        let count = term_count(&x.node, &axes);
        if count > f64::from(u32::MAX) {
            return Expr::invalid(format!("a count among {count} elements may not fit in u32; count over fewer axes"));
        }
        x.not_equal(T::default()).sum(axes)
    }

    /// The least value over `axes`, none of which may be empty. NaN if there is one.
    fn min[](x, axes: impl Into<Axes>) -> T where [T: Ordered] {
        x.reduce(Reducer::Min, axes.into())
    }

    /// The greatest value over `axes`, none of which may be empty. NaN if there is one.
    fn max[](x, axes: impl Into<Axes>) -> T where [T: Ordered] {
        x.reduce(Reducer::Max, axes.into())
    }

    /// The index of the first least value over `axes`; over several, counted through them in row-major order.
    fn argmin[](x, axes: impl Into<Axes>) -> u32 where [T: Ordered] {
        x.reduce(Reducer::ArgMin, axes.into())
    }

    /// The index of the first greatest value over `axes`; over several, counted through them in row-major order.
    fn argmax[](x, axes: impl Into<Axes>) -> u32 where [T: Ordered] {
        x.reduce(Reducer::ArgMax, axes.into())
    }

    /// The root of the sum of squared magnitudes over `axes`. In single precision the squares cannot overflow or vanish.
    fn rss[](x, axes: impl Into<Axes>) -> T::Real where [T: Inexact] {
        x.reduce(Reducer::Rss, axes.into())
    }

    /// The Euclidean norm of all elements: `rss(..)`.
    fn norm[](x) -> T::Real where [T: Inexact] {
        x.rss(..)
    }

    /// The sum of all magnitudes.
    fn norm_l1[](x) -> T::Real where [T: Inexact] {
        x.abs().sum(..)
    }

    /// The greatest magnitude.
    fn norm_max[](x) -> T::Real where [T: Inexact] {
        x.abs().max(..)
    }

    /// The sum over all elements of this, conjugated, times `other`: NumPy's `vdot`.
    fn dot[R](x, other: R) -> <T as Promote<R::Element>>::Output where [T: Promote<R::Element>, R: Operand<'a, T>] {
        (x.conj() * other).sum(..)
    }
}

impl<'a> Expr<'a, crate::Complex32> {
    /// Sums over `axes`, which stay in the shape with length 1. With no axes, it gives the expression itself.
    pub(crate) fn sum_over(self, axes: &[usize]) -> Self {
        if axes.is_empty() { self } else { self.sum(Axes::keep(axes)) }
    }
}
