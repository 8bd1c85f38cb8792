// Gridding, with a thread for each member of the batch at each sample or cell. The generator adds GRID, TAPS, BATCH and
// `weight0` to `weight2`. `samples` has four words for each, sorted by cell: its cell's number, and its three places.

fn cell_of(number: u32) -> vec3<u32> {
    return vec3(number / (GRID.y * GRID.z), number / GRID.z % GRID.y, number % GRID.z);
}

fn place_of(sample: u32, axis: u32) -> f32 {
    return bitcast<f32>(load_samples(4u * sample + 1u + axis));
}

fn interpolate(index: u32) {
    let sample = index / BATCH;
    let member = index % BATCH;
    let first = cell_of(load_samples(4u * sample));
    var along: array<f32, TAPS.z>;
    for (var tap = 0u; tap < TAPS.z; tap++) {
        along[tap] = weight2(tap, place_of(sample, 2u));
    }
    var total = vec2(0.0);
    for (var row = 0u; row < TAPS.x * TAPS.y; row++) {
        let taps = vec2(row / TAPS.y, row % TAPS.y);
        let cell = (first.xy + taps) % GRID.xy;
        var sum = vec2(0.0);
        for (var tap = 0u; tap < TAPS.z; tap++) {
            sum += along[tap] * load_input(((cell.x * GRID.y + cell.y) * GRID.z + (first.z + tap) % GRID.z) * BATCH + member);
        }
        total += sum * weight0(taps.x, place_of(sample, 0u)) * weight1(taps.y, place_of(sample, 1u));
    }
    store_output(load_order(sample) * BATCH + member, total);
}

// Each cell gathers the samples that reach it, so no atomics are needed and the bits repeat. A launch passes over the first
// `params.skipped` of them and takes `params.most`, which keeps the loops short where a trajectory is dense.
fn spread(index: u32) {
    let cell = cell_of(index / BATCH);
    let member = index % BATCH;
    var skipped = params.skipped;
    var left = params.most;
    var total = vec2(0.0);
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
        var sum = vec2(0.0);
        let stop = sample + taken;
        for (; sample < stop; sample++) {
            let tap = (cell.z + GRID.z - (load_samples(4u * sample) - start)) % GRID.z;
            let weight = weight0(taps.x, place_of(sample, 0u)) * weight1(taps.y, place_of(sample, 1u)) * weight2(tap, place_of(sample, 2u));
            sum += weight * load_input(load_order(sample) * BATCH + member);
        }
        total += sum;
    }
    if params.skipped == 0u {
        store_output(index, total);
    } else if left < params.most {
        store_output(index, load_output(index) + total);
    }
}
