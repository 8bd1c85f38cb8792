// Exponentials, logarithms, powers and quotients with the special values of C99 and NumPy. WGSL leaves those undefined, and
// promises its own log only to an absolute error, which is all of the result near 1. Its exp may lose a digit for every tenfold argument.

const SIGN_BIT = 0x80000000u;

fn with_sign_of(size: f32, other: f32) -> f32 {
    return bitcast<f32>((bitcast<u32>(size) & ~SIGN_BIT) | (bitcast<u32>(other) & SIGN_BIT));
}

fn is_zero(x: f32) -> bool {
    return (bitcast<u32>(x) << 1u) == 0u;
}

fn c_is_zero(a: vec2<f32>) -> bool {
    return is_zero(a.x) && is_zero(a.y);
}

fn c_div(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> {
    if c_is_zero(b) {
        let real = select(with_sign_of(infinity_from(a.x), a.x), nan_from(a.x), is_zero(a.x) || is_nan(a.x));
        let imaginary = select(with_sign_of(infinity_from(a.y), a.y), nan_from(a.y), is_zero(a.y) || is_nan(a.y));
        return vec2(real, imaginary);
    }
    if c_is_infinite(b) {
        return select(vec2(nan_from(a.x)), vec2(0.0), is_finite(a.x) && is_finite(a.y));
    }
    let scale = c_safe_scale(b).x;
    let scaled = b * scale;
    let inverse_size = 1.0 / sqrt(c_abs2(scaled));
    return c_mul(a, c_conj(scaled) * inverse_size) * (inverse_size * scale);
}

fn real_sqrt(x: f32) -> f32 {
    return select(sqrt(x), nan_from(x), x < 0.0);
}

fn c_sqrt(a: vec2<f32>) -> vec2<f32> {
    if is_infinite(a.y) {
        return vec2(abs(a.y), a.y);
    }
    let scale = c_safe_scale(a);
    let scaled = a * scale.x;
    var larger = sqrt(0.5 * sqrt(c_abs2(scaled)) + 0.5 * abs(scaled.x)) * sqrt(scale.y);
    var smaller = select(0.5 * abs(a.y) / larger, 0.0, larger == 0.0);
    if is_nan(a.x) || is_nan(a.y) {
        larger = nan_from(a.x);
        smaller = larger;
    }
    if is_infinite(a.x) {
        larger = abs(a.x);
        smaller = select(0.0, a.y, is_nan(a.y));
    }
    let root = select(vec2(larger, smaller), vec2(smaller, larger), a.x < 0.0);
    return vec2(root.x, with_sign_of(root.y, a.y));
}

// The hardware's `estimate` of 2 to the `power_of_two`, which it need not get right beyond the range of f32.
fn within_range(estimate: f32, power_of_two: f32) -> f32 {
    let bounded = select(select(estimate, 0.0, power_of_two < -150.0), infinity_from(estimate), power_of_two >= 128.0);
    return select(bounded, power_of_two, is_nan(power_of_two));
}

const LN_2 = 0.6931471805599453;

// For x within ±100: the k and p for which exp(x) is 2^k (1 + p), with p small.
fn split_exp(x: f32) -> vec2<f32> {
    let k = f32(i32(x * (1.0 / LN_2) + 256.5) - 256);
    // log(2) is taken off in two parts, the first exactly. The `min` only keeps a compiler from joining them.
    let r = min(x - k * 0.693145751953125, 1.0) - k * 1.4286068e-6;
    let series = 0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0)))));
    return vec2(k, r + r * r * series);
}

// What would be subnormal is 0.
fn real_exp(x: f32) -> f32 {
    let parts = split_exp(x);
    let normal = bitcast<f32>(bitcast<i32>(1.0 + parts.y) + i32(parts.x) * 0x800000);
    let bounded = select(select(normal, 0.0, x < -87.33654), infinity_from(x), x > 88.72283);
    return select(bounded, x, is_nan(x));
}

fn real_expm1(x: f32) -> f32 {
    if !is_finite(x) || abs(x) > 20.0 {
        return real_exp(x) - 1.0;
    }
    let parts = split_exp(x);
    let scale = bitcast<f32>((i32(parts.x) + 127) * 0x800000);
    return with_sign_of(select(scale * parts.y + (scale - 1.0), parts.y, parts.x == 0.0), x);
}

// `product`, except where `factors` are 0: nothing makes those NaN.
fn keeping_zeros(product: vec2<f32>, factors: vec2<f32>) -> vec2<f32> {
    return select(product, factors, vec2(is_zero(factors.x), is_zero(factors.y)));
}

// `factors` times exp(x), which is taken in two halves where it alone would overflow.
fn times_exp(factors: vec2<f32>, x: f32) -> vec2<f32> {
    let overflows = x > 88.0;
    let first = real_exp(select(x, 0.5 * x, overflows));
    return keeping_zeros(factors * first * select(1.0, first, overflows), factors);
}

fn c_exp(a: vec2<f32>) -> vec2<f32> {
    if is_infinite(a.x) && !is_finite(a.y) {
        return select(vec2(a.x, nan_from(a.y)), vec2(0.0), is_negative(a.x));
    }
    return times_exp(c_cis(a.y), a.x);
}

// log((1 + s) / (1 - s)), for s within ±0.172.
fn log_of_ratio(s: f32) -> f32 {
    let t = s * s;
    return s * (2.0 + t * (2.0 / 3.0 + t * (2.0 / 5.0 + t * (2.0 / 7.0 + t * (2.0 / 9.0)))));
}

// For a finite x other than 0, whose size is m 2^e with m from √½ to √2: e and log(m).
fn split_log(x: f32) -> vec2<f32> {
    // The bits of a subnormal number count steps of 2^-149. `abs` may turn it into 0.
    let size = bitcast<u32>(x) & ~SIGN_BIT;
    let is_subnormal = size < 0x800000u;
    let bits = select(bitcast<i32>(size), bitcast<i32>(f32(size)), is_subnormal);
    let exponent = (bits - 0x3f3504f3) >> 23u;
    let mantissa = bitcast<f32>(bits - exponent * 0x800000);
    return vec2(f32(exponent - select(0, 149, is_subnormal)), log_of_ratio((mantissa - 1.0) / (mantissa + 1.0)));
}

// The logarithm of x to any base, given the `value` that it has if x is finite and above 0.
fn checked_log(x: f32, value: f32) -> f32 {
    let of_positive = select(x, value, is_finite(x));
    return select(select(of_positive, nan_from(x), is_negative(x)), -infinity_from(x), is_zero(x));
}

fn real_log(x: f32) -> f32 {
    let parts = split_log(x);
    return checked_log(x, parts.x * LN_2 + parts.y);
}

fn real_log2(x: f32) -> f32 {
    let parts = split_log(x);
    return checked_log(x, parts.x + parts.y * (1.0 / LN_2));
}

fn real_log10(x: f32) -> f32 {
    let parts = split_log(x);
    // log10(2) comes in two parts, so that powers of 10 give whole numbers. The `min` only keeps a compiler from joining them.
    return checked_log(x, parts.x * 0.30078125 + min(parts.x * 2.4874566e-4 + parts.y * 0.4342944819, 1.0));
}

fn real_log1p(x: f32) -> f32 {
    if !is_finite(x) || x < -0.29 || x > 0.41 {
        return real_log(1.0 + x);
    }
    return with_sign_of(select(log_of_ratio(x / (2.0 + x)), x, abs(x) < 0x1p-25f), x);
}

fn c_log(a: vec2<f32>) -> vec2<f32> {
    // |a| is the larger part times √(1 + t). Rounding that sum would lose what little there is of its logarithm.
    let size = abs(a) * c_safe_scale(a).x;
    let ratio = select(0.0, min(size.x, size.y) / max(size.x, size.y), max(size.x, size.y) > 0.0);
    let t = ratio * ratio;
    let log_of_sum = select(LN_2 + log_of_ratio((t - 1.0) / (t + 3.0)), log_of_ratio(t / (t + 2.0)), t < 0.41421356);
    var real = real_log(max(abs(a.x), abs(a.y))) + 0.5 * log_of_sum;
    real = select(real, nan_from(a.x), is_nan(a.x) || is_nan(a.y));
    return vec2(select(real, infinity_from(a.x), c_is_infinite(a)), c_arg(a));
}

// `factors` times (cosh y, sinh y).
fn times_hyperbolic(factors: vec2<f32>, y: f32) -> vec2<f32> {
    let signed = vec2(factors.x, bitcast<f32>(bitcast<u32>(factors.y) ^ (bitcast<u32>(y) & SIGN_BIT)));
    let size = abs(y);
    if is_zero(y) {
        return vec2(signed.x, with_sign_of(y, signed.y));
    }
    if !is_finite(y) || size > 20.0 {
        return keeping_zeros(times_exp(0.5 * signed, size), signed);
    }
    // The difference of two exponentials would cancel near 0.
    let excess = real_expm1(size);
    let growth = excess + 1.0;
    return signed * (0.5 * vec2(growth + 1.0 / growth, excess + excess / growth));
}

fn c_sin(a: vec2<f32>) -> vec2<f32> {
    if !is_finite(a.x) && is_infinite(a.y) {
        return vec2(nan_from(a.x), a.y);
    }
    return times_hyperbolic(c_cis(a.x).yx, a.y);
}

fn c_cos(a: vec2<f32>) -> vec2<f32> {
    if !is_finite(a.x) && is_infinite(a.y) {
        return vec2(abs(a.y), nan_from(a.x));
    }
    return times_hyperbolic(c_conj(c_cis(a.x)), a.y);
}

// For a power from 1 to 127.
fn c_whole_pow(base: vec2<f32>, power: u32) -> vec2<f32> {
    var product = base;
    for (var bit = (1u << firstLeadingBit(power)) >> 1u; bit > 0u; bit >>= 1u) {
        product = c_mul(product, product);
        product = select(product, c_mul(product, base), (power & bit) != 0u);
    }
    return product;
}

fn c_pow(base: vec2<f32>, exponent: vec2<f32>) -> vec2<f32> {
    if c_is_zero(exponent) {
        return vec2(1.0, 0.0);
    }
    if c_is_zero(base) {
        return select(vec2(nan_from(base.x)), vec2(0.0), exponent.x > 0.0 && !is_nan(exponent.x));
    }
    let logarithm = c_log(base);
    if !is_zero(exponent.y) {
        return c_exp(c_mul(exponent, logarithm));
    }
    // Small whole powers are products, so that i² is exactly -1.
    let power = abs(exponent.x);
    if is_finite(power) && power >= 1.0 && power < 100.0 && fract(power) == 0.0 {
        return c_whole_pow(select(base, c_div(vec2(1.0, 0.0), base), exponent.x < 0.0), u32(power));
    }
    return c_exp(keeping_zeros(exponent.x * logarithm, logarithm));
}

fn real_pow(base: f32, exponent: f32) -> f32 {
    let is_unit = bitcast<u32>(abs(base)) == 0x3f800000u;
    if is_zero(exponent) || (is_unit && (!is_negative(base) || is_infinite(exponent))) {
        return 1.0;
    }
    let is_extreme = is_zero(base) || is_infinite(base) || is_infinite(exponent);
    if is_nan(base) || is_nan(exponent) || (is_negative(base) && !is_extreme && floor(exponent) != exponent) {
        return nan_from(base);
    }
    let parts = split_log(base);
    let power_of_two = exponent * (parts.x + parts.y / LN_2);
    var size = within_range(exp2(power_of_two), power_of_two);
    if is_extreme {
        let grows = (bitcast<u32>(abs(base)) > 0x3f800000u) != is_negative(exponent);
        size = select(0.0, infinity_from(base), grows);
    }
    let is_odd = is_finite(exponent) && floor(exponent) == exponent && fract(0.5 * exponent) == 0.5;
    return select(size, with_sign_of(size, base), is_odd);
}
