// Running products of floats, as `mantissa * 2^exponent`. A scan multiplies later factors together first, and as plain floats those
// could overflow where the running product does not: after a 0, say. The generator adds `Number`, ONE and `multiply`.

struct Partial {
    mantissa: Number,
    // A whole number. As a float it cannot wrap.
    exponent: f32,
}

const NEUTRAL = Partial(ONE, 0.0);

// For an `exponent` from -126 to 127.
fn power_of_two(exponent: i32) -> f32 {
    return bitcast<f32>((exponent + 127) << 23u);
}

// `value * 2^exponent`, with a mantissa near 1 unless it is 0, infinite or NaN.
fn normalised(value: Number, exponent: f32) -> Partial {
    let sizes = bitcast<vec2<u32>>(vec2<f32>(value)) & vec2(0x7fffffffu);
    let shift = clamp(i32(max(sizes.x, sizes.y) >> 23u) - 127, -126, 126);
    return Partial(value * power_of_two(-shift), exponent + f32(shift));
}

fn combine(a: Partial, b: Partial) -> Partial {
    return normalised(multiply(a.mantissa, b.mantissa), a.exponent + b.exponent);
}

// The nearest float. The power of two is applied in halves, since it may not be a float itself.
fn rounded(product: Partial) -> Number {
    let exponent = i32(clamp(product.exponent, -252.0, 254.0));
    let scaled = product.mantissa * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);

    // A compiler may multiply the halves first, and 0 times their overflow would be NaN.
    return select(scaled, product.mantissa, product.mantissa == Number());
}
