//! The functions that are composed of other operations, for some types or for all, and so need no code in either back end.
//!
//! Several complex ones come from a twin by *swapping* the real and imaginary parts before and after: `sinh` from `sin`, for one.
//! That is the turn by `i` which relates the two, but without a product that would spoil infinities and the signs of zeros.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E};
use std::sync::Arc;

use super::node::Node;
use super::op::Op;
use crate::DType;

/// Applies `op`, whose result has the type of `x`.
fn unary(op: Op, x: Arc<Node>) -> Arc<Node> {
    Node::apply(op, x.dtype, [x])
}

/// Applies `op`, whose result has the type of `x`.
fn binary(op: Op, x: Arc<Node>, y: Arc<Node>) -> Arc<Node> {
    Node::apply(op, x.dtype, [x, y])
}

fn compare(op: Op, x: Arc<Node>, y: Arc<Node>) -> Arc<Node> {
    Node::apply(op, DType::U32, [x, y])
}

fn constant(value: f64, dtype: DType) -> Arc<Node> {
    Node::scalar(value).cast(dtype)
}

fn real(z: &Arc<Node>) -> Arc<Node> {
    Node::apply(Op::Real, z.dtype.real(), [z.clone()])
}

fn imag(z: &Arc<Node>) -> Arc<Node> {
    Node::apply(Op::Imag, z.dtype.real(), [z.clone()])
}

fn from_parts(real: Arc<Node>, imag: Arc<Node>) -> Arc<Node> {
    Node::apply(Op::FromParts, real.dtype.complex(), [real, imag])
}

fn swap_parts(z: Arc<Node>) -> Arc<Node> {
    from_parts(imag(&z), real(&z))
}

/// Applies `twin` to the complex `z`, between two swaps.
fn from_twin(twin: Op, z: Arc<Node>) -> Arc<Node> {
    swap_parts(unary(twin, swap_parts(z)))
}

pub(super) fn tan(x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_complex() { from_twin(Op::Tanh, x) } else { unary(Op::Tan, x) }
}

pub(super) fn atan(x: Arc<Node>) -> Arc<Node> {
    let dtype = x.dtype;
    if dtype.is_complex() {
        return from_twin(Op::Atanh, x);
    }
    Node::apply(Op::Arg, dtype, [from_parts(constant(1.0, dtype), x)])
}

pub(super) fn sinh(x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_complex() { from_twin(Op::Sin, x) } else { unary(Op::Sinh, x) }
}

pub(super) fn cosh(x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_complex() { unary(Op::Conj, unary(Op::Cos, swap_parts(x))) } else { unary(Op::Cosh, x) }
}

pub(super) fn asinh(x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_complex() { from_twin(Op::Asin, x) } else { unary(Op::Asinh, x) }
}

pub(super) fn acosh(x: Arc<Node>) -> Arc<Node> {
    if !x.dtype.is_complex() {
        return unary(Op::Acosh, x);
    }
    // It is ±i acos(x), with the sign that leaves the real part positive.
    let angle = unary(Op::Acos, x.clone());
    from_parts(unary(Op::Abs, imag(&angle)), binary(Op::CopySign, real(&angle), imag(&x)))
}

/// The natural logarithm of the complex `z`, times `factor`.
fn scaled_log(z: Arc<Node>, factor: f64) -> Arc<Node> {
    let factor = constant(factor, z.dtype.real());
    binary(Op::Scale, unary(Op::Log, z), factor)
}

pub(super) fn log2(x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_complex() { scaled_log(x, LOG2_E) } else { unary(Op::Log2, x) }
}

pub(super) fn log10(x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_complex() { scaled_log(x, LOG10_E) } else { unary(Op::Log10, x) }
}

pub(super) fn logaddexp(x: Arc<Node>, y: Arc<Node>) -> Arc<Node> {
    let dtype = x.dtype;
    let larger = binary(Op::Maximum, x.clone(), y.clone());
    let smaller = binary(Op::Minimum, x.clone(), y.clone());
    let excess = unary(Op::Log1p, unary(Op::Exp, binary(Op::Subtract, smaller, larger.clone())));

    // Equal infinities have no difference.
    let excess = Node::apply(Op::Select, dtype, [compare(Op::Equal, x, y), constant(LN_2, dtype), excess]);
    binary(Op::Add, larger, excess)
}

/// Applies `op`, which is one of the ways to round.
pub(super) fn rounded(op: Op, x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_integer() {
        x
    } else if x.dtype.is_complex() {
        from_parts(unary(op, real(&x)), unary(op, imag(&x)))
    } else {
        unary(op, x)
    }
}

pub(super) fn is_infinite(x: Arc<Node>) -> Arc<Node> {
    if x.dtype.is_complex() {
        return binary(Op::BitOr, is_infinite(real(&x)), is_infinite(imag(&x)));
    }
    let is_nan = compare(Op::NotEqual, x.clone(), x.clone());
    if x.dtype.is_integer() {
        // Both are 0 everywhere.
        return is_nan;
    }

    // No number is both finite and NaN, so the two tests agree only where it is neither.
    compare(Op::Equal, Node::apply(Op::IsFinite, DType::U32, [x]), is_nan)
}

/// 1 where `x` is not 0, else 0.
fn truth(x: Arc<Node>) -> Arc<Node> {
    let zero = constant(0.0, x.dtype);
    compare(Op::NotEqual, x, zero)
}

/// Applies the bitwise `op` to the truth values of `x` and `y`.
pub(super) fn logical(op: Op, x: Arc<Node>, y: Arc<Node>) -> Arc<Node> {
    binary(op, truth(x), truth(y))
}

pub(super) fn bitwise_invert(x: Arc<Node>) -> Arc<Node> {
    let all_bits = Node::scalar(-1i64).cast(x.dtype);
    binary(Op::BitXor, x, all_bits)
}
