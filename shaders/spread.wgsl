// Adds to a 64-bit sum kept as `high * 2^32 + low`, both signed, in two planes of `sums`. Integer addition gives the same
// result in any order, which floating-point atomics would not, where there are any.

fn add_share(plane: u32, pixel: u32, share: f32) {
    let amount = i32(round(clamp(share, -1.5, 1.5) * 0x1p30f));
    if amount != 0 {
        let old = update_sums(plane * params.pixels + pixel, amount);
        let total = old + amount;
        if ((old ^ total) & (amount ^ total)) < 0 {
            update_sums((plane + 1u) * params.pixels + pixel, sign(amount));
        }
    }
}
