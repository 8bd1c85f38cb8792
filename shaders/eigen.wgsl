// Some iterations of the power method for eigenvector number `params.number`, with a thread for each row of ROWS.

var<workgroup> exchanged: array<vec2<f32>, WORKGROUP_SIZE>;

// Makes each thread's value visible to the others.
fn publish(thread: u32, value: vec2<f32>) {
    workgroupBarrier();
    exchanged[thread] = value;
    workgroupBarrier();
}

fn sum_over_rows(first: u32, thread: u32, value: vec2<f32>) -> vec2<f32> {
    publish(thread, value);
    var sum = vec2(0.0);
    for (var row = 0u; row < ROWS; row++) {
        sum += exchanged[first + row];
    }
    return sum;
}

fn run(group: u32, thread: u32) {
    // Spare threads keep step with the last matrix's, and store nothing.
    let per_group = WORKGROUP_SIZE / ROWS;
    let slot = min(thread / ROWS, per_group - 1u);
    let matrix = min(group * per_group + slot, params.matrices - 1u);
    let is_real = thread / ROWS == slot && group * per_group + slot == matrix;
    let first = slot * ROWS;
    let row = thread % ROWS;
    let own = matrix * params.wanted + params.number;

    let start = matrix / params.matrices_per_start * params.wanted + params.number;
    var part = load_starts(params.starts_start + start * ROWS + row);
    if params.done > 0u {
        part = load_vectors(own * ROWS + row);
    }
    var size = 0.0;
    for (var iteration = 0u; iteration < params.iterations; iteration++) {
        publish(thread, part);
        part = vec2(0.0);
        // A row is the conjugate of its column, whose elements neighbouring threads read side by side.
        for (var column = 0u; column < ROWS; column++) {
            let element = load_input(params.input_start + (matrix * ROWS + column) * ROWS + row);
            part += c_mul(c_conj(element), exchanged[first + column]);
        }
        for (var earlier = 0u; earlier < params.number; earlier++) {
            let other = load_vectors((matrix * params.wanted + earlier) * ROWS + row);
            part -= c_mul(other, sum_over_rows(first, thread, c_mul(c_conj(other), part)));
        }
        size = sqrt(sum_over_rows(first, thread, vec2(c_abs2(part), 0.0)).x);
        part = select(vec2(0.0), part / size, size > 0.0);
    }
    if is_real {
        store_vectors(own * ROWS + row, part);
        if row == 0u {
            store_values(own, size);
        }
    }
}
