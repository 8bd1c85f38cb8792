//! The WGSL of each operation on elements. A complex number is a `vec2<f32>`, and the functions for it start with `c_`.

use std::sync::LazyLock;

use crate::DType;
use crate::DType::{C32, F32, I32, U32};
use crate::ops::expr::op::Op;
use crate::ops::wgsl::library::Library;
use crate::ops::wgsl::{COMPLEX, FUNCTIONS, TRANSCENDENTAL};

/// The functions that operations and reductions may call.
pub(super) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    Library::new(&[
        COMPLEX,
        FUNCTIONS,
        TRANSCENDENTAL,
        include_str!("../../../../shaders/expression.wgsl"),
        include_str!("../../../../shaders/hyperbolic.wgsl"),
        include_str!("../../../../shaders/rounding.wgsl"),
    ])
});

/// The WGSL expression that applies `op` to the variables named `operands`.
///
/// The first operand has the type `from`, and the result the type `to`. Both are types that WGSL has.
pub(super) fn apply(op: Op, from: DType, to: DType, operands: &[String]) -> String {
    let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or("", String::as_str));
    // Many functions come in two forms, such as `real_exp` and `c_exp`.
    let form = if from == C32 { "c" } else { "real" };
    match (op, from) {
        (Op::Cast, _) if to == C32 => format!("vec2(f32({a}), 0.0)"),
        (Op::Cast, F32) => format!("to_{to}({a})"),
        (Op::Cast, _) => format!("{to}({a})"),
        (Op::Negate, U32) => format!("0u - {a}"),
        (Op::Negate, _) => format!("-{a}"),
        (Op::Conj, _) => format!("c_conj({a})"),
        (Op::Abs, C32) => format!("c_hypot({a})"),
        (Op::Abs, _) => format!("abs({a})"),
        (Op::Abs2, C32) => format!("c_abs2({a})"),
        (Op::Abs2, _) => format!("{a} * {a}"),
        (Op::Arg, C32) => format!("c_arg({a})"),
        (Op::Arg, _) => format!("c_arg(vec2({a}, 0.0))"),
        (Op::Real, C32) => format!("{a}.x"),
        (Op::Real, _) => a.to_owned(),
        (Op::Imag, C32) => format!("{a}.y"),
        (Op::Imag, _) => "0.0".to_owned(),
        (Op::Exp, _) => format!("{form}_exp({a})"),
        (Op::Expm1, _) => format!("{form}_expm1({a})"),
        (Op::Log, _) => format!("{form}_log({a})"),
        (Op::Log1p, _) => format!("{form}_log1p({a})"),
        (Op::Sqrt, _) => format!("{form}_sqrt({a})"),
        (Op::Asin, _) => format!("{form}_asin({a})"),
        (Op::Acos, _) => format!("{form}_acos({a})"),
        (Op::Tanh, _) => format!("{form}_tanh({a})"),
        (Op::Atanh, _) => format!("{form}_atanh({a})"),
        (Op::Log2, _) => format!("real_log2({a})"),
        (Op::Log10, _) => format!("real_log10({a})"),
        (Op::Tan, _) => format!("real_tan({a})"),
        (Op::Asinh, _) => format!("real_asinh({a})"),
        (Op::Acosh, _) => format!("real_acosh({a})"),
        (Op::Sinh, _) => format!("times_hyperbolic(vec2(1.0), {a}).y"),
        (Op::Cosh, _) => format!("times_hyperbolic(vec2(1.0), {a}).x"),
        (Op::Sin, C32) => format!("c_sin({a})"),
        (Op::Sin, _) => format!("c_cis({a}).y"),
        (Op::Cos, C32) => format!("c_cos({a})"),
        (Op::Cos, _) => format!("c_cis({a}).x"),
        (Op::Ceil, _) => format!("rounded(ceil({a}), {a})"),
        (Op::Floor, _) => format!("rounded(floor({a}), {a})"),
        (Op::Round, _) => format!("rounded(round({a}), {a})"),
        (Op::Trunc, _) => format!("rounded(trunc({a}), {a})"),
        (Op::Sign, U32) => format!("min({a}, 1u)"),
        (Op::Sign, I32) => format!("clamp({a}, -1, 1)"),
        (Op::Sign, _) => format!("{form}_sign({a})"),
        (Op::SignBit, _) => format!("u32(is_negative({a}))"),
        (Op::CopySign, _) => format!("with_sign_of({a}, {b})"),
        (Op::NextAfter, _) => format!("next_after({a}, {b})"),
        (Op::IsFinite, C32) => format!("u32(is_finite({a}.x) && is_finite({a}.y))"),
        (Op::IsFinite, _) => format!("u32(is_finite({a}))"),
        (Op::Add, _) => format!("{a} + {b}"),
        (Op::Subtract, _) => format!("{a} - {b}"),
        (Op::Multiply, C32) => format!("c_mul({a}, {b})"),
        (Op::Multiply | Op::Scale, _) => format!("{a} * {b}"),
        (Op::MultiplyConj, _) => format!("c_mul({a}, c_conj({b}))"),
        (Op::Divide, C32) => format!("c_div({a}, {b})"),
        (Op::Divide, U32 | I32) => format!("divide_{to}({a}, {b})"),
        (Op::Divide | Op::Unscale, _) => format!("{a} / {b}"),
        (Op::FloorDivide, _) => format!("floor_divide_{to}({a}, {b}).x"),
        (Op::Remainder, _) => format!("floor_divide_{to}({a}, {b}).y"),
        (Op::BitAnd, _) => format!("{a} & {b}"),
        (Op::BitOr, _) => format!("{a} | {b}"),
        (Op::BitXor, _) => format!("{a} ^ {b}"),
        // WGSL takes a count modulo 32.
        (Op::ShiftLeft, _) => format!("select({to}(), {a} << (u32({b}) & 31u), u32({b}) < 32u)"),
        (Op::ShiftRight, I32) => format!("{a} >> min(u32({b}), 31u)"),
        (Op::ShiftRight, _) => format!("select(0u, {a} >> ({b} & 31u), {b} < 32u)"),
        (Op::SoftThreshold, C32) => format!("{a} * shrinkage(c_abs({a}), {b})"),
        (Op::SoftThreshold, _) => format!("{a} * shrinkage(abs({a}), {b})"),
        (Op::Pow, U32 | I32) => format!("power_{to}({a}, {b})"),
        (Op::Pow, _) => format!("{form}_pow({a}, {b})"),
        (Op::Minimum, F32) => format!("nan_min({a}, {b})"),
        (Op::Minimum, _) => format!("min({a}, {b})"),
        (Op::Maximum, F32) => format!("nan_max({a}, {b})"),
        (Op::Maximum, _) => format!("max({a}, {b})"),
        (Op::Polar, _) => format!("{a} * c_cis({b})"),
        (Op::FromParts, _) => format!("vec2({a}, {b})"),
        (Op::Less, F32) => format!("u32({a} < {b} && !is_nan({a}) && !is_nan({b}))"),
        (Op::Less, _) => format!("u32({a} < {b})"),
        (Op::LessEqual, F32) => format!("u32({a} <= {b} && !is_nan({a}) && !is_nan({b}))"),
        (Op::LessEqual, _) => format!("u32({a} <= {b})"),
        (Op::Equal, C32) => format!("u32(all({a} == {b}) && !is_nan({a}.x) && !is_nan({a}.y))"),
        (Op::Equal, F32) => format!("u32({a} == {b} && !is_nan({a}))"),
        (Op::Equal, _) => format!("u32({a} == {b})"),
        (Op::NotEqual, _) => format!("1u - {}", apply(Op::Equal, from, to, operands)),
        (Op::Select, _) => format!("select({c}, {b}, {a} != 0u)"),
    }
}
