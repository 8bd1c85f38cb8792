// Angles, and tests for special values. WGSL promises its own sin and cos only to 2^-11 and atan2 to 4096 ulp, and lets a
// compiler assume that there is no NaN, so those are written out and special values are told by their bits.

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

// A constant expression may not be infinite, so it is made from a value.
fn infinity_from(x: f32) -> f32 {
    return bitcast<f32>((bitcast<u32>(x) | 0x7f800000u) & 0x7f800000u);
}

fn is_infinite(x: f32) -> bool {
    return (bitcast<u32>(x) << 1u) == 0xff000000u;
}

// A complex number is infinite if either part is, even if the other is NaN.
fn c_is_infinite(a: vec2<f32>) -> bool {
    return is_infinite(a.x) || is_infinite(a.y);
}

// The magnitude, by that rule.
fn c_hypot(a: vec2<f32>) -> f32 {
    return select(c_abs(a), infinity_from(a.x), c_is_infinite(a));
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
    var digits = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);
    let mantissa = (bitcast<u32>(x) & 0x7fffffu) | 0x800000u;
    let first = (bitcast<u32>(x) >> 23u) - 118u;
    let word = min(first / 32u, 4u);
    let shift = first % 32u;
    let high = (digits[word] << shift) | ((digits[word + 1u] >> 1u) >> (31u - shift));
    let low = (digits[word + 1u] << shift) | ((digits[word + 2u] >> 1u) >> (31u - shift));
    // The digits after those decide the sine of an angle that is close to a multiple of π.
    let lowest = (digits[word + 2u] << shift) | ((digits[word + 3u] >> 1u) >> (31u - shift));
    let tail = u32(f32(mantissa) * f32(lowest) * 0x1p-32f);
    let low_word = mantissa * low + tail;
    return vec2(mantissa * high + mul_high(mantissa, low) + u32(low_word < tail), low_word);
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
        // Both words are taken as signed, so that they do not cancel just short of a quarter turn.
        let high = bitcast<i32>(turn.x - (quarter << 30u) + (turn.y >> 31u));
        rest = (f32(high) + f32(bitcast<i32>(turn.y)) * 0x1p-32f) * (HALF_PI * 0x1p-30);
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
    // Scaling down any further could make the smaller part vanish.
    let size = abs(a) * max(c_safe_scale(a).x, 0.125);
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
