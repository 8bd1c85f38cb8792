// The operations of expressions whose meaning differs from WGSL's own, or that it lacks.

fn nan_min(a: f32, b: f32) -> f32 {
    return select(min(a, b), nan_from(a), is_nan(a) || is_nan(b));
}

fn nan_max(a: f32, b: f32) -> f32 {
    return select(max(a, b), nan_from(a), is_nan(a) || is_nan(b));
}

fn divide_u32(a: u32, b: u32) -> u32 {
    return select(a / max(b, 1u), 0u, b == 0u);
}

fn divide_i32(a: i32, b: i32) -> i32 {
    let size = bitcast<i32>(divide_u32(bitcast<u32>(abs(a)), bitcast<u32>(abs(b))));
    return select(size, -size, (a < 0) != (b < 0));
}

// These saturate, and take NaN to 0, as Rust's `as` does.
fn to_u32(x: f32) -> u32 {
    return select(select(u32(max(x, 0.0)), 0xffffffffu, x >= 0x1p32f), 0u, is_nan(x));
}

fn to_i32(x: f32) -> i32 {
    return select(select(i32(max(x, -0x1p31f)), 0x7fffffff, x >= 0x1p31f), 0, is_nan(x));
}

// What soft thresholding multiplies a value of this size by.
fn shrinkage(size: f32, threshold: f32) -> f32 {
    return select(0.0, 1.0 - threshold / size, size > max(threshold, 0.0));
}

// Extremes are found among keys: unsigned integers that rise as the values do. The identity is then 0, not an infinity,
// which WGSL cannot write. NaN gets the highest key either way, so that it wins.
fn key_of_f32(x: f32, flip: u32) -> u32 {
    let bits = select(bitcast<u32>(x), 0u, (bitcast<u32>(x) << 1u) == 0u);
    return select(select(bits | 0x80000000u, ~bits, bits >= 0x80000000u) ^ flip, 0xffffffffu, is_nan(x));
}

fn f32_of_key(key: u32, flip: u32) -> f32 {
    let rising = key ^ flip;
    return bitcast<f32>(select(~rising, rising & 0x7fffffffu, rising >= 0x80000000u));
}

fn key_of_i32(x: i32, flip: u32) -> u32 {
    return bitcast<u32>(x) ^ 0x80000000u ^ flip;
}

fn i32_of_key(key: u32, flip: u32) -> i32 {
    return bitcast<i32>(key ^ 0x80000000u ^ flip);
}

fn key_of_u32(x: u32, flip: u32) -> u32 {
    return x ^ flip;
}

fn u32_of_key(key: u32, flip: u32) -> u32 {
    return key ^ flip;
}

// Of two (key, inverted index) pairs, the one with the higher key, and of equal keys the earlier.
fn higher(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, b.x > a.x || (b.x == a.x && b.y > a.y));
}

// Squares are summed in three bins, for small, ordinary and large values, each scaled to stay in range.
fn binned_square(a: vec2<f32>) -> vec4<f32> {
    let scale = c_safe_scale(a).x;
    return select(vec4(0.0), vec4(c_abs2(a * scale)), vec4(scale > 1.0, scale == 1.0, scale < 1.0, false));
}

fn root_of_bins(bins: vec4<f32>) -> f32 {
    let roots = sqrt(bins.xyz) * vec3(0x1p-86f, 1.0, 0x1p86f);
    return c_abs(vec2(c_abs(roots.xy), roots.z));
}

// A product is carried as the bits of a mantissa near 1 and a separate exponent, so that no part of the tree overflows or vanishes.
// The bits of 1.0 are flipped in the mantissa's real part, so that the product of no terms is all zeros.
const BITS_OF_ONE = 0x3f800000u;

// 2^exponent, from -126 to 127.
fn power_of_two(exponent: i32) -> f32 {
    return bitcast<f32>(u32(exponent + 127) << 23u);
}

// The number a × 2^exponent in that form.
fn c_scaled(a: vec2<f32>, exponent: i32) -> vec4<u32> {
    let sizes = bitcast<vec2<u32>>(a) & vec2(0x7fffffffu);
    let size = max(sizes.x, sizes.y);
    let shift = clamp(i32(size >> 23u) - 127, -126, 126);
    let bits = bitcast<vec2<u32>>(a * power_of_two(-shift));
    // Two exponents must add without wrapping. That of 0, an infinity or NaN means nothing.
    let total = select(clamp(exponent + shift, -0x3fff0000, 0x3fff0000), 0, size == 0u || size >= 0x7f800000u);
    return vec4(bits.x ^ BITS_OF_ONE, bits.y, bitcast<u32>(total), 0u);
}

fn c_mantissa(scaled: vec4<u32>) -> vec2<f32> {
    return bitcast<vec2<f32>>(vec2(scaled.x ^ BITS_OF_ONE, scaled.y));
}

fn real_mantissa(scaled: vec2<u32>) -> f32 {
    return bitcast<f32>(scaled.x ^ BITS_OF_ONE);
}

fn times_power_of_two(a: vec2<f32>, exponent_bits: u32) -> vec2<f32> {
    let exponent = clamp(bitcast<i32>(exponent_bits), -250, 250);
    let half = exponent >> 1u;
    return a * power_of_two(half) * power_of_two(exponent - half);
}
