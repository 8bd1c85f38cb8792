fn over_peak(value: vec2<f32>, peak: f32) -> vec2<f32> {
    let scale = c_safe_scale(vec2(peak)).x;
    return select(vec2(0.0), value * scale / (peak * scale), peak > 0.0);
}

// Adds to a 64-bit sum kept as `high * 2^32 + low`, both signed, in two planes of `sums`. Integer addition gives the same
// result in any order, which floating-point atomics would not, where there are any.

fn add_share(plane: u32, pixel: u32, share: f32) {
    let amount = i32(round(share * 0x1p30f));
    if amount != 0 {
        let old = update_sums(plane * params.pixels + pixel, amount);
        let total = old + amount;
        if ((old ^ total) & (amount ^ total)) < 0 {
            update_sums((plane + 1u) * params.pixels + pixel, sign(amount));
        }
    }
}

// The plane `flags` comes after those of the parts.
fn add_shares(flags: u32, pixel: u32, shares: vec2<f32>, are_finite: bool) {
    if !are_finite {
        update_sums(flags * params.pixels + pixel, 1);
        return;
    }
    add_share(0u, pixel, shares.x);
    if flags > 2u {
        add_share(2u, pixel, shares.y);
    }
}
