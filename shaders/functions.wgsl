// Elementary functions. WGSL promises its own sin and cos only to 2^-11 and atan2 to 4096 ulp, and lets a compiler assume
// that there is no NaN, so those are written out and special values are told by their bits.

const HALF_PI = 1.5707963267948966;

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u;
}

fn is_negative(x: f32) -> bool {
    return bitcast<i32>(x) < 0;
}

// A constant expression may not be NaN, so it is made from a value.
fn nan_from(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | 0x7fc00000u);
}

// The upper half of a 64-bit product.
fn mul_high(a: u32, b: u32) -> u32 {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let middle = (a >> 16u) * (b & 0xffffu) + (low >> 16u);
    let other_middle = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (other_middle >> 16u);
}

// The fraction of a turn in x >= 0.5 radians, as 64 bits. Integers keep it exact at any size, whatever a compiler reorders.
fn fraction_of_turn(x: f32) -> vec2<u32> {
    // The binary digits of 1/2π.
    var digits = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
    let mantissa = (bitcast<u32>(x) & 0x7fffffu) | 0x800000u;
    let first = (bitcast<u32>(x) >> 23u) - 118u;
    let word = min(first / 32u, 4u);
    let shift = first % 32u;
    let high = (digits[word] << shift) | ((digits[word + 1u] >> 1u) >> (31u - shift));
    let low = (digits[word + 1u] << shift) | ((digits[word + 2u] >> 1u) >> (31u - shift));
    return vec2(mantissa * high + mul_high(mantissa, low), mantissa * low);
}

// (cos x, sin x).
fn c_cis(x: f32) -> vec2<f32> {
    if !is_finite(x) {
        return vec2(nan_from(x));
    }
    var rest = abs(x);
    var quarter = 0u;
    if rest > HALF_PI / 2.0 {
        let turn = fraction_of_turn(rest);
        quarter = (turn.x + 0x20000000u) >> 30u;
        rest = (f32(bitcast<i32>(turn.x - (quarter << 30u))) + f32(turn.y) * 0x1p-32f) * (HALF_PI * 0x1p-30);
    }
    let s = rest * rest;
    let sine = rest + rest * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362880.0))));
    let cosine = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0 - s * (1.0 / 3628800.0)))));
    let turned = select(vec2(cosine, sine), vec2(-sine, cosine), (quarter & 1u) != 0u);
    let result = select(turned, -turned, (quarter & 2u) != 0u);
    return select(result, c_conj(result), is_negative(x));
}

fn c_arg(a: vec2<f32>) -> f32 {
    if is_nan(a.x) || is_nan(a.y) {
        return nan_from(a.x);
    }
    let size = abs(a) * c_safe_scale(a).x;
    let larger = max(size.x, size.y);
    let ratio = select(0.0, select(min(size.x, size.y) / larger, 1.0, size.x == size.y), larger > 0.0);
    let is_steep = ratio > 0.41421356;
    let t = select(ratio, (ratio - 1.0) / (ratio + 1.0), is_steep);
    let s = t * t;
    let tail = 1.0 / 9.0 + s * (-1.0 / 11.0 + s * (1.0 / 13.0 + s * (-1.0 / 15.0 + s * (1.0 / 17.0))));
    var angle = t + t * s * (-1.0 / 3.0 + s * (1.0 / 5.0 + s * (-1.0 / 7.0 + s * tail)));
    angle += select(0.0, HALF_PI / 2.0, is_steep);
    angle = select(angle, HALF_PI - angle, size.y > size.x);
    angle = select(angle, 2.0 * HALF_PI - angle, is_negative(a.x));
    return select(angle, -angle, is_negative(a.y));
}

fn c_exp(a: vec2<f32>) -> vec2<f32> {
    return exp(a.x) * c_cis(a.y);
}

fn c_log(a: vec2<f32>) -> vec2<f32> {
    return vec2(log(c_abs(a)), c_arg(a));
}

fn c_sqrt(a: vec2<f32>) -> vec2<f32> {
    let larger = sqrt(0.5 * c_abs(a) + 0.5 * abs(a.x));
    let smaller = select(0.5 * abs(a.y) / larger, 0.0, larger == 0.0);
    let root = select(vec2(larger, smaller), vec2(smaller, larger), a.x < 0.0);
    return select(root, c_conj(root), is_negative(a.y));
}

// WGSL's sinh is a difference of exponentials, which cancels near 0.
fn small_safe_sinh(x: f32) -> f32 {
    let s = x * x;
    return select(sinh(x), x + x * s * (1.0 / 6.0 + s * (1.0 / 120.0 + s * (1.0 / 5040.0))), abs(x) < 0.5);
}

fn c_sin(a: vec2<f32>) -> vec2<f32> {
    return c_cis(a.x).yx * vec2(cosh(a.y), small_safe_sinh(a.y));
}

fn c_cos(a: vec2<f32>) -> vec2<f32> {
    return c_cis(a.x) * vec2(cosh(a.y), -small_safe_sinh(a.y));
}

fn c_pow(base: vec2<f32>, exponent: vec2<f32>) -> vec2<f32> {
    if all(exponent == vec2(0.0)) {
        return vec2(1.0, 0.0);
    }
    if all(base == vec2(0.0)) && exponent.x > 0.0 {
        return vec2(0.0);
    }
    return c_exp(c_mul(exponent, c_log(base)));
}

// WGSL's pow is undefined for a base that is not positive.
fn real_pow(base: f32, exponent: f32) -> f32 {
    if bitcast<u32>(abs(exponent)) == 0u || bitcast<u32>(base) == 0x3f800000u {
        return 1.0;
    }
    if is_nan(base) || is_nan(exponent) || (base < 0.0 && is_finite(base) && fract(exponent) != 0.0) {
        return nan_from(base);
    }
    var size = pow(abs(base), exponent);
    if base == 0.0 || !is_finite(base) || !is_finite(exponent) {
        let grows = (bitcast<u32>(abs(base)) > 0x3f800000u) == (exponent > 0.0);
        size = bitcast<f32>(select(0u, 0x7f800000u, grows));
    }
    return select(size, -size, base < 0.0 && fract(0.5 * exponent) == 0.5);
}
