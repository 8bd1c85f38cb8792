// Threefry-2x32 with 20 rounds, as the CPU back end has it.

fn mix_once(x: vec2<u32>, rotation: u32) -> vec2<u32> {
    let sum = x.x + x.y;
    return vec2(sum, ((x.y << rotation) | (x.y >> (32u - rotation))) ^ sum);
}

fn mix_odd(x: vec2<u32>) -> vec2<u32> {
    return mix_once(mix_once(mix_once(mix_once(x, 13u), 15u), 26u), 6u);
}

fn mix_even(x: vec2<u32>) -> vec2<u32> {
    return mix_once(mix_once(mix_once(mix_once(x, 17u), 29u), 16u), 24u);
}

fn uniform_pair(index: u32) -> vec2<f32> {
    let keys = vec3(params.key_low, params.key_high, params.key_low ^ params.key_high ^ 0x1bd11bdau);
    let low = params.drawn_low + index;
    var x = vec2(low, params.drawn_high + u32(low < index)) + keys.xy;
    x = mix_odd(x) + keys.yz + vec2(0u, 1u);
    x = mix_even(x) + keys.zx + vec2(0u, 2u);
    x = mix_odd(x) + keys.xy + vec2(0u, 3u);
    x = mix_even(x) + keys.yz + vec2(0u, 4u);
    x = mix_odd(x) + keys.zx + vec2(0u, 5u);
    return vec2<f32>(x >> vec2(8u)) * 0x1p-24f;
}

fn normal_pair(index: u32, variance: f32) -> vec2<f32> {
    let pair = uniform_pair(index);
    let u = pair.x;
    // WGSL's log has a large relative error near 1.
    let exponential = select(-log(1.0 - u), u * (1.0 + u * (0.5 + u * (1.0 / 3.0 + u * 0.25))), u < 0.02);
    return sqrt(variance * exponential) * c_cis(4.0 * HALF_PI * pair.y);
}
