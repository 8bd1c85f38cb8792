// Rounding, signs, remainders and whole powers. Each `floor_divide` gives the quotient rounded down, and what it leaves over.

// Gives the `whole` number that x was rounded to the sign of x, which it may have lost if it is 0.
fn rounded(whole: f32, x: f32) -> f32 {
    return select(x, with_sign_of(whole, x), is_finite(x));
}

fn real_sign(x: f32) -> f32 {
    return select(select(with_sign_of(1.0, x), 0.0, is_zero(x)), x, is_nan(x));
}

// One infinite part gives its own direction, as in NumPy, and two give none.
fn c_sign(a: vec2<f32>) -> vec2<f32> {
    let are_infinite = vec2(is_infinite(a.x), is_infinite(a.y));
    if is_nan(a.x) || is_nan(a.y) || all(are_infinite) {
        return vec2(nan_from(a.x));
    }
    if any(are_infinite) {
        return select(vec2(0.0), vec2(real_sign(a.x), real_sign(a.y)), are_infinite);
    }
    let scaled = a * c_safe_scale(a).x;
    let square = c_abs2(scaled);
    return select(vec2(0.0), scaled / sqrt(square), square > 0.0);
}

// This goes by the bits, since a comparison may take subnormal numbers for 0.
fn next_after(x: f32, towards: f32) -> f32 {
    if is_nan(x) || is_nan(towards) {
        return nan_from(x);
    }
    let here = key_of_f32(x, 0u);
    let there = key_of_f32(towards, 0u);
    if here == there {
        return towards;
    }
    if is_zero(x) {
        return bitcast<f32>((bitcast<u32>(towards) & SIGN_BIT) | 1u);
    }
    let grows = (there > here) != is_negative(x);
    return bitcast<f32>(bitcast<i32>(x) + select(-1, 1, grows));
}

fn floor_divide_u32(a: u32, b: u32) -> vec2<u32> {
    let quotient = divide_u32(a, b);
    return vec2(quotient, select(a - quotient * b, 0u, b == 0u));
}

fn floor_divide_i32(a: i32, b: i32) -> vec2<i32> {
    let quotient = divide_i32(a, b);
    let rest = select(a - quotient * b, 0, b == 0);
    let was_rounded_up = rest != 0 && (rest < 0) != (b < 0);
    return select(vec2(quotient, rest), vec2(quotient - 1, rest + b), was_rounded_up);
}

// The whole numbers m and e for which the size of a finite x is m 2^(e - 149).
fn mantissa_and_scale(x: f32) -> vec2<u32> {
    let bits = bitcast<u32>(x) & ~SIGN_BIT;
    let scale = max(bits >> 23u, 1u) - 1u;
    return vec2(bits - (scale << 23u), scale);
}

// m 2^(e - 149), for a `mantissa` m below 2^24 and a `scale` e.
fn from_mantissa_and_scale(mantissa: u32, scale: u32) -> f32 {
    let shift = min(countLeadingZeros(mantissa) - 8u, scale);
    return bitcast<f32>(select((mantissa << shift) + ((scale - shift) << 23u), 0u, mantissa == 0u));
}

// The truncated quotient of the sizes of two finite numbers, and the exact remainder, by long division of their mantissas.
fn divide_sizes(a: f32, b: f32) -> vec2<f32> {
    let dividend = mantissa_and_scale(a);
    let divisor = mantissa_and_scale(b);
    if dividend.y < divisor.y {
        return vec2(0.0, abs(a));
    }
    var quotient = dividend.x / divisor.x;
    var rest = dividend.x - quotient * divisor.x;
    var is_exact = true;
    for (var bits_left = dividend.y - divisor.y; bits_left > 0u; bits_left -= min(bits_left, 8u)) {
        let shift = min(bits_left, 8u);
        let digit = (rest << shift) / divisor.x;
        rest = (rest << shift) - digit * divisor.x;
        is_exact = is_exact && countLeadingZeros(quotient) >= shift;
        quotient = (quotient << shift) + digit;
    }
    // A quotient beyond 32 bits has no fraction to lose.
    return vec2(select(abs(a) / abs(b), f32(quotient), is_exact), from_mantissa_and_scale(rest, divisor.y));
}

fn floor_divide_f32(a: f32, b: f32) -> vec2<f32> {
    let quotient_sign = bitcast<f32>(bitcast<u32>(a) ^ bitcast<u32>(b));
    if is_nan(a) || is_nan(b) || (is_zero(a) && is_zero(b)) || (is_infinite(a) && is_infinite(b)) {
        return vec2(nan_from(a));
    }
    if is_infinite(a) || is_zero(b) {
        return vec2(with_sign_of(infinity_from(a), quotient_sign), nan_from(a));
    }
    // An infinite divisor passes for 2^128, which is more than any dividend.
    var sizes = divide_sizes(a, b);
    if is_negative(quotient_sign) && !is_zero(sizes.y) {
        sizes = vec2(sizes.x + f32(is_finite(b)), abs(b) - sizes.y);
    }
    return vec2(with_sign_of(sizes.x, quotient_sign), with_sign_of(sizes.y, b));
}

// The product of one repeated square for each bit that is set in the exponent.
fn power_u32(base: u32, exponent: u32) -> u32 {
    var product = 1u;
    var square = base;
    for (var bits = exponent; bits != 0u; bits >>= 1u) {
        product *= select(1u, square, (bits & 1u) != 0u);
        square *= square;
    }
    return product;
}

// A negative power is that of the truncated reciprocal, which is 0, 1 or -1. To those it only matters whether the exponent is odd.
fn power_i32(base: i32, exponent: i32) -> i32 {
    let factor = select(base, divide_i32(1, base), exponent < 0);
    return bitcast<i32>(power_u32(bitcast<u32>(factor), bitcast<u32>(exponent)));
}
