//! Evenly spaced values, as expressions of an element's index.
//!
//! A GPU has only single precision, in which `start + index * step` loses digits: all of them where the values pass through 0. So
//! the steps are counted from an *anchor*, the element that is nearest to 0. The anchor's value and the step are each split into a
//! *coarse* part, with so few digits that nothing made of them is rounded, and the *fine* part that is left over.

use std::sync::Arc;

use super::node::Node;
use super::op::Op;
use super::{Expr, index};
use crate::array::cast;
use crate::{Complex64, DType, Element, Inexact, Ordered};

/// The values from `start` in steps of `step`, up to but not including `stop`, as an expression that takes no memory.
///
/// There are `⌈(stop - start) / step⌉` of them, or none if that is negative. In `f32`, a last value that falls short of `stop` only
/// because the arguments were rounded is left out, so `arange(0.0f32, 1.0, 0.01)` has 100 values. Where the number of values
/// matters, prefer [`linspace`], which also says how accurate they are.
///
/// ```
/// use larmor::{Device, ops};
/// let odd = ops::arange(1, 8, 2).eval_on(&Device::auto()?)?; // made there, without an upload
/// assert_eq!(odd.to_vec()?, [1, 3, 5, 7]);
/// assert_eq!(ops::linspace(-1.0f32, 1.0, 5).abs2().eval()?.to_vec()?, [1.0, 0.25, 0.0, 0.25, 1.0]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// Evaluating it fails if `step` is 0, an argument is not finite, or there are more values than a `u32` counts.
pub fn arange<'a, T: Ordered>(start: T, stop: T, step: T) -> Expr<'a, T> {
    let arguments = [start, stop, step];
    let reals = arguments.map(cast::<T, f64>);
    if step == T::default() || !reals.iter().all(|real| real.is_finite()) {
        return Expr::invalid(format!("there is no range from {start} to {stop} in steps of {step}"));
    }

    if T::DTYPE.is_integer() {
        let len = count_whole_steps(arguments.map(widest_integer));
        // The product may wrap, and then the sum wraps back.
        return index(len, 0).cast::<T>() * step + start;
    }
    let [start, _, step] = reals;
    let len = count_real_steps(reals, T::DTYPE);
    Expr::new(Ramp::from_step(start, step, len).values(T::DTYPE))
}

/// `len` evenly spaced values from `start` to `stop`, as an expression that takes no memory.
///
/// The first is exactly `start` and the last exactly `stop`, unless there is only one. In single precision, each differs from
/// its exact value by at most 3·10⁻⁷ of that value however many there are, and by 10⁻⁷ if there are up to a few thousand.
///
/// Evaluating it fails if an end is not finite, or if `len` is more than a `u32` counts.
pub fn linspace<'a, T: Inexact>(start: T, stop: T, len: usize) -> Expr<'a, T> {
    Expr::new(between(cast(start), cast(stop), len, len.saturating_sub(1), T::DTYPE))
}

/// `len` evenly spaced values from `start` up to but not including `stop`: NumPy's `linspace` with `endpoint=False`.
///
/// They are the first `len` values of a [`linspace`] that has one more.
pub fn linspace_half_open<'a, T: Inexact>(start: T, stop: T, len: usize) -> Expr<'a, T> {
    Expr::new(between(cast(start), cast(stop), len, len, T::DTYPE))
}

/// An integer of any type, without loss.
fn widest_integer<T: Element>(value: T) -> i128 {
    if T::DTYPE == DType::U64 { cast::<T, u64>(value).into() } else { cast::<T, i64>(value).into() }
}

/// The length of a range of integers.
fn count_whole_steps([start, stop, step]: [i128; 3]) -> usize {
    let distance = ((stop - start) * step.signum()).max(0).unsigned_abs();
    usize::try_from(distance.div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX)
}

/// The length of a range of real numbers, whose arguments were given in the type `dtype`.
fn count_real_steps(arguments: [f64; 3], dtype: DType) -> usize {
    let [start, stop, step] = arguments;
    let len = ((stop - start) / step).ceil() as usize;
    let may_be_rounded = dtype == DType::F32 && arguments.iter().any(|argument| argument.fract() != 0.0);
    if len < 2 || !may_be_rounded {
        return len;
    }

    let shortfall = (stop - start - (len - 1) as f64 * step).abs();
    let rounding = (start.abs() + stop.abs() + (stop - start).abs()) * f64::from(f32::EPSILON) / 2.0;
    if shortfall <= rounding.min(step.abs() / 4.0) { len - 1 } else { len }
}

/// The first `len` of the values that go from `start` to `stop` in that many `steps`, in the type `dtype`.
fn between(start: Complex64, stop: Complex64, len: usize, steps: usize, dtype: DType) -> Arc<Node> {
    if !(stop - start).is_finite() {
        return Node::invalid("evenly spaced values need ends that are a finite distance apart".into(), dtype);
    }
    let real = Ramp::from_ends(start.re, stop.re, len, steps).values(dtype.real());
    if !dtype.is_complex() {
        return real;
    }
    let imag = Ramp::from_ends(start.im, stop.im, len, steps).values(dtype.real());
    Node::apply(Op::FromParts, dtype, [real, imag])
}

/// Evenly spaced real numbers.
struct Ramp {
    first: f64,
    last: f64,
    step: f64,
    len: usize,
}

impl Ramp {
    fn from_step(first: f64, step: f64, len: usize) -> Self {
        Self { first, last: first + len.saturating_sub(1) as f64 * step, step, len }
    }

    /// The first `len` of the values that go from `start` to `stop` in that many `steps`.
    fn from_ends(start: f64, stop: f64, len: usize, steps: usize) -> Self {
        let mut ramp = Self::from_step(start, (stop - start) / steps.max(1) as f64, len);
        if 0 < steps && steps < len {
            ramp.last = stop;
        }
        ramp
    }

    /// The expression of the values, in `f32` or `f64`.
    fn values(&self, dtype: DType) -> Arc<Node> {
        if dtype == DType::F32 { self.in_single_precision().node } else { self.in_double_precision().node }
    }

    /// The index of the last value. A ramp that is too long for it is refused by [`index()`].
    fn last_index(&self) -> u32 {
        self.len.saturating_sub(1) as u32
    }

    fn in_double_precision(&self) -> Expr<'static, f64> {
        let index = index(self.len, 0);
        let values = index.cast::<f64>() * self.step + self.first;
        index.equal(self.last_index()).select::<f64>(self.last, values)
    }

    fn in_single_precision(&self) -> Expr<'static, f32> {
        let anchor = ((-self.first / self.step).round() as u32).min(self.last_index());
        let at_anchor = self.value_near_zero(anchor);

        // Unsigned indices cannot be negative, so those after the anchor and those before it are counted apart.
        let index = index(self.len, 0);
        let mut steps = index.cast::<f32>();
        if anchor > 0 {
            let later = index.maximum(anchor);
            steps = (&later - anchor).cast::<f32>() - (later - &index).cast::<f32>();
        }

        // An f32 holds every multiple of this, up to twice the largest value.
        let largest = self.first.abs().max(self.last.abs()).max(f32::MIN_POSITIVE.into());
        let quantum = (largest.log2().ceil() - 23.0).exp2();
        let coarse_step = (self.step / quantum).trunc() * quantum;
        let coarse_anchor = (at_anchor / quantum).trunc() * quantum;
        let coarse = &steps * coarse_step as f32 + coarse_anchor as f32;
        let fine = &steps * (self.step - coarse_step) as f32 + (at_anchor - coarse_anchor) as f32;

        let first = self.first as f32;
        let last = self.last as f32;
        let values = (coarse + fine).clamp(first.min(last), first.max(last));
        index.equal(self.last_index()).select::<f32>(last, index.select::<f32>(values, first))
    }

    /// The value with the index `anchor`. Weighing the two ends gives exactly 0 in the middle of a symmetric ramp.
    fn value_near_zero(&self, anchor: u32) -> f64 {
        let before = f64::from(anchor);
        let after = f64::from(self.last_index() - anchor);
        if anchor == 0 { self.first } else { (self.first * after + self.last * before) / (before + after) }
    }
}
