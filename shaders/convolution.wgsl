// How one pass of a convolution reads and writes its lines. The generator adds the constants in capitals, `locate`, the
// butterflies, and `transform`, which holds the stages. An inverse FFT is the conjugate of the forward one of the conjugate.

struct Params {
    parts: u32,
    source_offset: u32,
    target_offset: u32,
    maps_offset: u32,
    weights_offset: u32,
    // The coils that each line goes through in turn, where the pass sums over them.
    coils: u32,
    scale: f32,
}

struct Part {
    source_start: u32,
    target_start: u32,
    maps_start: u32,
    weights_start: u32,
    is_real: bool,
}

var<private> coil: u32;

// Spectra are kept with frequency 0 in the middle, as the weights are.
fn centred(frequency: u32) -> u32 {
    return (frequency + PADDED_LEN / 2u) % PADDED_LEN;
}

fn map_at(part: Part, i: u32, map_set: u32) -> vec2<f32> {
    return load_maps(part.maps_start + i * MAPS_STEP + map_set * MAPS_SET_STEP);
}

fn fetch(part: Part, i: u32) -> vec2<f32> {
    if !TRANSFORMS_FORWARD {
        return c_conj(load_source(part.source_start + centred(i) * SOURCE_STEP));
    }
    if LEN < PADDED_LEN && i >= LEN {
        return vec2(0.0);
    }
    let start = part.source_start + i * SOURCE_STEP;
    if !READS_IMAGE {
        return load_source(start);
    }
    var sum = c_mul(load_source(start), map_at(part, i, 0u));
    for (var map_set = 1u; map_set < SETS; map_set++) {
        sum += c_mul(load_source(start + map_set * SOURCE_SET_STEP), map_at(part, i, map_set));
    }
    return sum;
}

fn filtered(part: Part, i: u32, value: vec2<f32>) -> vec2<f32> {
    return c_conj(value) * (load_weights(part.weights_start + centred(i) * WEIGHTS_STEP) * params.scale);
}

// One thread has the same pixel for every coil, so it can add to what it stored.
fn add_to_image(part: Part, i: u32, map_set: u32, value: vec2<f32>) {
    let place = part.target_start + i * TARGET_STEP + map_set * TARGET_SET_STEP;
    var sum = c_conj(c_mul(value, map_at(part, i, map_set)));
    if coil > 0u {
        sum += load_target(place);
    }
    store_target(place, sum);
}

fn put(part: Part, i: u32, value: vec2<f32>) {
    if !TRANSFORMS_BACK {
        store_target(part.target_start + centred(i) * TARGET_STEP, value);
        return;
    }
    if LEN < PADDED_LEN && i >= LEN {
        return;
    }
    if !WRITES_IMAGE {
        store_target(part.target_start + i * TARGET_STEP, c_conj(value));
        return;
    }
    add_to_image(part, i, 0u, value);
    for (var map_set = 1u; map_set < SETS; map_set++) {
        add_to_image(part, i, map_set, value);
    }
}

fn run(group: u32, thread: u32) {
    if group * LINES >= params.parts {
        return;
    }
    for (var each = 0u; each < params.coils; each++) {
        coil = each;
        transform(group, thread);
        workgroupBarrier();
    }
}
