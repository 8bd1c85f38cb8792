// Gridding. A thread has one sample or cell, and MEMBERS of the batch from `first_member` on, which share each weight. The
// generator adds the constants in capitals, `weight0` to `weight2`, `add_members` and `store_members`. `samples` has four
// words for each, sorted by cell: its cell's number, and its three places.

fn cell_of(number: u32) -> vec3<u32> {
    return vec3(number / (GRID.y * GRID.z), number / GRID.z % GRID.y, number % GRID.z);
}

fn place_of(sample: u32, axis: u32) -> f32 {
    return bitcast<f32>(load_samples(4u * sample + 1u + axis));
}

fn interpolate(sample: u32, first_member: u32) {
    let first = cell_of(load_samples(4u * sample));
    var along: array<f32, TAPS.z>;
    for (var tap = 0u; tap < TAPS.z; tap++) {
        along[tap] = weight2(tap, place_of(sample, 2u));
    }
    var sums = Sums();
    for (var row = 0u; row < TAPS.x * TAPS.y; row++) {
        let taps = vec2(row / TAPS.y, row % TAPS.y);
        let cell = (first.xy + taps) % GRID.xy;
        let across = weight0(taps.x, place_of(sample, 0u)) * weight1(taps.y, place_of(sample, 1u));
        for (var tap = 0u; tap < TAPS.z; tap++) {
            let number = (cell.x * GRID.y + cell.y) * GRID.z + (first.z + tap) % GRID.z;
            sums = add_members(sums, across * along[tap], number * BATCH, first_member);
        }
    }
    store_members(sums, load_order(sample) * BATCH, first_member);
}

// A cell gathers the samples that reach it, so no atomics are needed and the bits repeat. This passes over the first
// `passed_over` of them, and takes SAMPLES_PER_THREAD at most.
fn gather(number: u32, passed_over: u32, first_member: u32) -> Sums {
    let cell = cell_of(number);
    var skipped = passed_over;
    var left = SAMPLES_PER_THREAD;
    var sums = Sums();
    // The cells from which this one is reached lie in one run of each row, or in two where that wraps.
    let lowest = (cell.z + GRID.z + 1u - TAPS.z) % GRID.z;
    let runs = select(1u, 2u, lowest > cell.z);
    for (var part = 0u; part < TAPS.x * TAPS.y * runs; part++) {
        let taps = vec2(part / runs / TAPS.y, part / runs % TAPS.y);
        let row = (cell.xy + GRID.xy - taps) % GRID.xy;
        let start = (row.x * GRID.y + row.y) * GRID.z;
        let end = load_starts(start + select(cell.z + 1u, GRID.z, part % runs == 1u));
        var sample = load_starts(start + select(lowest, 0u, part % runs + 1u < runs));
        let passed = min(skipped, end - sample);
        let taken = min(left, end - sample - passed);
        skipped -= passed;
        left -= taken;
        sample += passed;
        let stop = sample + taken;
        for (; sample < stop; sample++) {
            let tap = (cell.z + GRID.z - (load_samples(4u * sample) - start)) % GRID.z;
            let across = weight0(taps.x, place_of(sample, 0u)) * weight1(taps.y, place_of(sample, 1u));
            let weight = across * weight2(tap, place_of(sample, 2u));
            sums = add_members(sums, weight, load_order(sample) * BATCH, first_member);
        }
    }
    return sums;
}

fn spread(cell: u32, first_member: u32) {
    store_members(gather(cell, 0u, first_member), cell * BATCH, first_member);
}

// Further samples of a cell where the trajectory is dense. `shares` has two words for each: its cell, and the samples before it.
fn spread_share(share: u32, first_member: u32) {
    let entry = params.shares_start + 2u * share;
    store_members(gather(load_shares(entry), load_shares(entry + 1u), first_member), share * BATCH, first_member);
}
