// Complex numbers are vec2<f32>: x is the real part and y the imaginary. +, - and scaling work as they are.

fn c_conj(a: vec2<f32>) -> vec2<f32> {
    return vec2(a.x, -a.y);
}

fn c_mul(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> {
    return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn c_abs2(a: vec2<f32>) -> f32 {
    return a.x * a.x + a.y * a.y;
}

// A power of two that brings a's parts to where their squares neither vanish nor overflow, even summed 2^32 times, and its
// inverse.
fn c_safe_scale(a: vec2<f32>) -> vec2<f32> {
    let larger = max(abs(a.x), abs(a.y));
    let for_small = select(vec2(1.0), vec2(0x1p86f, 0x1p-86f), larger < 0x1p-40f);
    return select(for_small, vec2(0x1p-86f, 0x1p86f), larger > 0x1p40f);
}

fn c_abs(a: vec2<f32>) -> f32 {
    let scale = c_safe_scale(a);
    return sqrt(c_abs2(a * scale.x)) * scale.y;
}
