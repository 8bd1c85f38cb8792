// How one pass of a convolution reads and writes its lines. The generator adds the constants in capitals, the steps,
// `locate`, the butterflies, and `transform`, which holds the stages. An inverse FFT is the conjugate of the forward one of
// the conjugate.

struct Part {
    source_start: u32,
    target_start: u32,
    maps_start: u32,
    weights_start: u32,
    is_real: bool,
}

// Where the pass sums over the coils, a workgroup goes through some of them in turn. A thread has the same pixels for each.
var<private> coil: u32;
var<private> is_last_coil: bool;
var<private> partial_image_start: u32;
var<private> sums: array<vec2<f32>, HELD * SETS>;

// Spectra are kept with frequency 0 in the middle, as the weights are.
fn centred(frequency: u32) -> u32 {
    let moved = frequency + PADDED_LEN / 2u;
    return select(moved, moved - PADDED_LEN, moved >= PADDED_LEN);
}

fn map_at(part: Part, i: u32, map_set: u32) -> vec2<f32> {
    return load_maps(part.maps_start + i * maps_step() + map_set * maps_set_step());
}

fn fetch(part: Part, i: u32) -> vec2<f32> {
    if !TRANSFORMS_FORWARD {
        return c_conj(load_source(part.source_start + centred(i) * source_step()));
    }
    if LEN < PADDED_LEN && i >= LEN {
        return vec2(0.0);
    }
    let start = part.source_start + i * source_step();
    if !READS_IMAGE {
        return load_source(start);
    }
    var sum = c_mul(load_source(start), map_at(part, i, 0u));
    if SETS > 1u {
        for (var map_set = 1u; map_set < SETS; map_set++) {
            sum += c_mul(load_source(start + map_set * source_set_step()), map_at(part, i, map_set));
        }
    }
    return sum;
}

fn filtered(part: Part, i: u32, value: vec2<f32>) -> vec2<f32> {
    let weight = load_weights(part.weights_start + centred(i) * weights_step());
    return c_conj(value) * (weight * bitcast<f32>(params.scale));
}

fn add_to_image(part: Part, i: u32, value: vec2<f32>, held: u32, map_set: u32) {
    if map_set >= SETS {
        return;
    }
    var sum = c_conj(c_mul(value, map_at(part, i, map_set)));
    if SUMS_COILS {
        sum += sums[held * SETS + map_set];
        sums[held * SETS + map_set] = sum;
    }
    if !SUMS_COILS || is_last_coil {
        store_target(partial_image_start + part.target_start + i * target_step() + map_set * target_set_step(), sum);
    }
}

fn put(part: Part, i: u32, value: vec2<f32>, held: u32) {
    if !TRANSFORMS_BACK {
        store_target(part.target_start + centred(i) * target_step(), value);
        return;
    }
    if LEN < PADDED_LEN && i >= LEN {
        return;
    }
    if !WRITES_IMAGE {
        store_target(part.target_start + i * target_step(), c_conj(value));
        return;
    }
    // Not a loop, since `sums` stays in registers only while every index is a constant.
    add_to_image(part, i, value, held, 0u);
    add_to_image(part, i, value, held, 1u);
    add_to_image(part, i, value, held, 2u);
    add_to_image(part, i, value, held, 3u);
}

fn sum_over_coils(group: u32, thread: u32) {
    let coil_group = group / params.line_groups;
    let first_coil = coil_group * params.coils_per_group;
    let coils = min(params.coils_per_group, params.coils - first_coil);
    partial_image_start = coil_group * params.image_len;
    for (var each = 0u; each < coils; each++) {
        coil = first_coil + each;
        is_last_coil = each + 1u == coils;
        // A compiler that saw the same thread in each turn would keep all its addresses and twiddles in registers.
        transform(group % params.line_groups, thread + each * params.zero);
        workgroupBarrier();
    }
}
