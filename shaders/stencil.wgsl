// What the kernels of stencils share. The generator adds `border.wgsl`, `Params` and `visit`.

// The index that stands for position `shifted - before` on an axis of `len`, by a border that is not constant.
fn source_index(shifted: u32, before: u32, len: u32) -> u32 {
    // A position below 0 wraps around to a large number, so one comparison checks both ends.
    var index = shifted - before;
    if index >= len {
        let is_before = shifted < before;
        index = source_beyond_edge(params.border, is_before, select(index - len, ~index, is_before), len);
    }
    return index;
}

// An element's key is an unsigned integer, whose order is that of the elements. NaN has the greatest.
fn to_key(bits: u32) -> u32 {
    let flip = select(params.flip_positive, params.flip_negative, bits > 0x7fffffffu);
    return select(bits ^ flip, 0xffffffffu, (bits & 0x7fffffffu) > params.infinity);
}

fn from_key(key: u32) -> u32 {
    return key ^ select(params.flip_positive, params.flip_negative, (key ^ params.flip_positive) > 0x7fffffffu);
}

// Told by the bits, so that NaN counts as not 0.
fn is_not_zero(weight: vec2<f32>) -> bool {
    return ((bitcast<u32>(weight.x) | bitcast<u32>(weight.y)) << 1u) != 0u;
}
