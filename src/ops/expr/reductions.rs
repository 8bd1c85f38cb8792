//! The reductions of expressions, which arrays have too.

use super::method_macro::methods;
use super::node::{Kind, Node};
use super::op::{Reducer, Reduction};
use super::{Axes, Expr, Operand, Promote};
use crate::{Element, Inexact, Ordered};

impl<'a, T: Element> Expr<'a, T> {
    fn reduce<U: Element>(self, reducer: Reducer, axes: Axes) -> Expr<'a, U> {
        let named = axes.named.unwrap_or_else(|| (0..self.node.shape().len()).collect());
        let reduction = Reduction { reducer, axes: named, keep_axes: axes.keep };
        Expr::new(Node::new(Kind::Reduce(reduction), U::DTYPE, [self.node]))
    }
}

methods! {
    //! Reductions. Each starts a lazy [`Expr`].

    /// The sum over `axes`. Integers wrap.
    fn sum[](x, axes: impl Into<Axes>) -> T where [] {
        x.reduce(Reducer::Sum, axes.into())
    }

    /// The mean over `axes`, none of which may be empty.
    fn mean[](x, axes: impl Into<Axes>) -> T where [T: Inexact] {
        x.reduce(Reducer::Mean, axes.into())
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
