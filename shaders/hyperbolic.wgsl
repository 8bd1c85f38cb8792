// The tangents, the inverse functions, and the complex expm1 and log1p, with the special values of the Array API standard.
// The complex inverses follow Kahan, "Branch cuts for complex elementary functions" (1987).

// Whether 1 is lost in the rounding of the square of x, which may be infinite.
fn is_large(x: f32) -> bool {
    return !is_nan(x) && (is_infinite(x) || abs(x) > 8192.0);
}

fn real_tan(x: f32) -> f32 {
    let turned = c_cis(x);
    return select(turned.y / turned.x, x, is_zero(x));
}

// √(1 - x²), as a product that does not cancel near ±1.
fn other_side(x: f32) -> f32 {
    return real_sqrt((1.0 - x) * (1.0 + x));
}

fn real_asin(x: f32) -> f32 {
    return c_arg(vec2(other_side(x), x));
}

fn real_acos(x: f32) -> f32 {
    return c_arg(vec2(x, other_side(x)));
}

fn real_tanh(x: f32) -> f32 {
    let excess = real_expm1(2.0 * min(abs(x), 10.0));
    // A GPU's quotient of equal numbers need not be exactly 1.
    let size = select(min(excess / (excess + 2.0), 1.0), 1.0, abs(x) > 9.0);
    return select(with_sign_of(size, x), x, is_nan(x));
}

fn real_asinh(x: f32) -> f32 {
    let size = abs(x);
    if is_large(x) || is_nan(x) {
        return with_sign_of(real_log(size) + LN_2, x);
    }
    let square = size * size;
    return with_sign_of(real_log1p(size + square / (1.0 + sqrt(1.0 + square))), x);
}

fn real_acosh(x: f32) -> f32 {
    if is_nan(x) || x < 1.0 {
        return nan_from(x);
    }
    if is_large(x) {
        return real_log(x) + LN_2;
    }
    let excess = x - 1.0;
    return real_log1p(excess + sqrt(excess * (excess + 2.0)));
}

fn real_atanh(x: f32) -> f32 {
    let size = abs(x);
    if is_nan(x) || size > 1.0 {
        return nan_from(x);
    }
    return with_sign_of(select(0.5 * real_log1p(2.0 * size / (1.0 - size)), infinity_from(x), size == 1.0), x);
}

fn c_expm1(a: vec2<f32>) -> vec2<f32> {
    if c_is_zero(a) {
        return vec2(0.0, a.y);
    }
    let whole = c_exp(a);
    if is_finite(a.x) && abs(a.x) < 1.0 {
        // cos(y) - 1 is -2 sin²(y / 2), which does not cancel.
        let half_sine = c_cis(0.5 * a.y).y;
        let drop = 2.0 * half_sine * half_sine;
        return vec2(real_expm1(a.x) * c_cis(a.y).x - drop, whole.y);
    }
    return vec2(whole.x - 1.0, whole.y);
}

fn c_log1p(a: vec2<f32>) -> vec2<f32> {
    let whole = c_log(vec2(1.0 + a.x, a.y));
    if is_finite(a.x) && is_finite(a.y) && max(abs(a.x), abs(a.y)) < 0.5 {
        return vec2(0.5 * real_log1p(a.x * (2.0 + a.x) + a.y * a.y), whole.y);
    }
    return whole;
}

fn c_tanh(a: vec2<f32>) -> vec2<f32> {
    if is_infinite(a.x) || is_zero(a.y) {
        return vec2(real_tanh(a.x), with_sign_of(0.0, a.y));
    }
    if is_nan(a.x) || !is_finite(a.y) {
        return vec2(select(nan_from(a.x), a.x, is_zero(a.x)), nan_from(a.y));
    }
    let turned = c_cis(a.y);
    if abs(a.x) > 10.0 {
        let decay = real_exp(-abs(a.x));
        return vec2(with_sign_of(1.0, a.x), with_sign_of(4.0 * turned.x * turned.y * decay * decay, turned.x * turned.y));
    }
    let grown = times_hyperbolic(vec2(1.0), a.x);
    let quotient = vec2(grown.x * grown.y, turned.x * turned.y) / (grown.y * grown.y + turned.x * turned.x);
    return vec2(with_sign_of(quotient.x, a.x), quotient.y);
}

// For a = sin(u + iv), whose real part is sin(u) cosh(v): cos(u) cosh(v) and v. Both asin and acos follow from those.
fn cosine_and_height(a: vec2<f32>) -> vec2<f32> {
    let size = abs(a);
    if is_large(a.x) || is_large(a.y) {
        return vec2(size.y, with_sign_of(c_log(a).x + LN_2, a.y));
    }
    if is_zero(a.x) && is_nan(a.y) {
        return vec2(1.0, a.y);
    }
    // With the signs taken off, all four parts are positive, and neither sum cancels.
    let below = c_sqrt(vec2(1.0 - size.x, size.y));
    let above = c_sqrt(vec2(1.0 + size.x, size.y));
    return vec2(dot(below, above), with_sign_of(real_asinh(dot(below, above.yx)), a.y));
}

fn c_asin(a: vec2<f32>) -> vec2<f32> {
    let parts = cosine_and_height(a);
    return vec2(c_arg(vec2(parts.x, a.x)), parts.y);
}

fn c_acos(a: vec2<f32>) -> vec2<f32> {
    let parts = cosine_and_height(a);
    return vec2(c_arg(vec2(a.x, parts.x)), bitcast<f32>(bitcast<u32>(parts.y) ^ SIGN_BIT));
}

// atanh(x + iy), for x and y without signs.
fn c_unsigned_atanh(x: f32, y: f32) -> vec2<f32> {
    if is_infinite(x) || is_infinite(y) || (is_zero(x) && is_nan(y)) {
        return vec2(0.0, select(HALF_PI, y, is_nan(y)));
    }
    if is_nan(x) || is_nan(y) {
        return vec2(nan_from(x));
    }
    if is_large(x) || is_large(y) {
        return c_div(vec2(1.0, 0.0), vec2(x, y)) + vec2(0.0, HALF_PI);
    }
    let gap = 1.0 - x;
    if x == 1.0 && y < 0x1p-24f {
        return vec2(0.5 * (LN_2 - real_log(y)), select(0.5 * HALF_PI, 0.0, is_zero(y)));
    }
    return vec2(0.25 * real_log1p(4.0 * x / (gap * gap + y * y)), 0.5 * c_arg(vec2(gap * (1.0 + x) - y * y, 2.0 * y)));
}

fn c_atanh(a: vec2<f32>) -> vec2<f32> {
    let sizes = c_unsigned_atanh(abs(a.x), abs(a.y));
    return vec2(with_sign_of(sizes.x, a.x), with_sign_of(sizes.y, a.y));
}
