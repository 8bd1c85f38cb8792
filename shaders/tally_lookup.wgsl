// Finds a key's bin in a histogram. The generator adds `Key` and `ordinal_of`; `tally/thresholds.rs` explains ordinals and thresholds.

// A number beyond the bins if the key has none.
fn bin_of(key: Key) -> u32 {
    let ordinal = ordinal_of(bitcast<u32>(key));
    if ordinal < params.lowest || ordinal > params.highest {
        return params.bins;
    }

    // The bin is from `low` on and before `high`. The bin that even edges would give is tried first, and may be any number.
    var low = 0u;
    var high = params.thresholds;
    let place = (f32(key) - bitcast<f32>(params.first_edge)) * bitcast<f32>(params.bins_per_unit);
    let guess = min(u32(place), high - 1u);
    if ordinal < load_thresholds(guess) {
        high = guess;
    } else if ordinal < load_thresholds(min(guess + 1u, high - 1u)) {
        return guess;
    } else {
        low = guess;
    }

    while high - low > 1u {
        let middle = (low + high) / 2u;
        if ordinal < load_thresholds(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    return low;
}
