// How one FFT pass reads and writes its lines. The generator adds the constants in capitals, the steps, `source_at`,
// `set_target`, `locate`, the butterflies, and `transform`, which holds the stages. `params.origin` is where index 0 of a line lies
// in memory.

// An inverse is the conjugate of the forward transform of the conjugate: this is -1 for one, else 1.
fn direction() -> f32 {
    return bitcast<f32>(params.direction);
}

// One of the interleaved parts into which a pass divides a line.
struct Part {
    source_start: u32,
    target_start: u32,
    number: u32,
    // The last workgroup may have threads to spare. They keep step with the others, but store nothing.
    is_real: bool,
}

fn in_memory(position: u32) -> u32 {
    let moved = position + params.origin;
    return select(moved, moved - LEN, moved >= LEN);
}

// A real line's spectrum is real at the frequencies that are their own negatives.
fn as_in_half_spectrum(frequency: u32, value: vec2<f32>) -> vec2<f32> {
    let is_own_negative = frequency == 0u || frequency == LEN - frequency;
    return vec2(value.x, select(value.y, 0.0, is_own_negative));
}

fn input_at(part: Part, position: u32) -> vec2<f32> {
    if !READS_HALF {
        return source_at(part.source_start + in_memory(position) * source_step());
    }
    let frequency = min(position, LEN - position);
    let value = as_in_half_spectrum(frequency, source_at(part.source_start + frequency * source_step()));
    return select(c_conj(value), value, frequency == position);
}

fn set_output(part: Part, position: u32, value: vec2<f32>) {
    if !WRITES_HALF {
        set_target(part.target_start + in_memory(position) * target_step(), value);
    } else if position <= LEN / 2u {
        set_target(part.target_start + position * target_step(), as_in_half_spectrum(position, value));
    }
}

// exp(-2πi k/TOTAL), as the product of two entries so that the table stays short.
fn long_root(k: u32) -> vec2<f32> {
    return c_mul(load_table(COARSE_ROOTS + k / FINE_COUNT), load_table(FINE_ROOTS + k % FINE_COUNT));
}

// Conjugating lets a forward transform do the work of the convolution's inverse one.
fn filtered(part: Part, position: u32, value: vec2<f32>) -> vec2<f32> {
    return c_conj(c_mul(value, load_table(FILTER + position)));
}

fn fetch(part: Part, i: u32) -> vec2<f32> {
    let position = part.number + i * (TOTAL / TILE_LEN);
    if IS_FIRST {
        if IS_CONVOLUTION && position >= LEN {
            return vec2(0.0);
        }
        let value = input_at(part, position) * vec2(1.0, direction());
        if IS_CONVOLUTION {
            return c_mul(value, load_table(CHIRP + position));
        }
        return value;
    }
    let value = source_at(part.source_start + position * source_step());
    if SPAN > 1u {
        return c_mul(value, long_root(part.number % SPAN * i * (TOTAL / SPAN / TILE_LEN)));
    }
    return value;
}

fn put(part: Part, i: u32, result: vec2<f32>, held: u32) {
    let position = part.number / SPAN * (SPAN * TILE_LEN) + part.number % SPAN + i * SPAN;
    var value = result;
    if IS_LAST {
        if IS_CONVOLUTION {
            if position >= LEN {
                return;
            }
            value = c_mul(c_conj(value), load_table(CHIRP + position));
        }
        value *= bitcast<f32>(params.scale) * vec2(1.0, direction());
        set_output(part, position, value);
        return;
    }
    if FILTERS {
        value = filtered(part, position, value);
    }
    set_target(part.target_start + position * target_step(), value);
}

fn run(group: u32, thread: u32) {
    transform(group, thread);
}
