// Some iterations of the power method for eigenvector number `params.number`, with a thread for each row of ROWS.
// The generator adds the constants of the module `eigen`, which explains the method.

var<workgroup> exchanged: array<vec2<f32>, WORKGROUP_SIZE>;

// What a thread works on.
struct Place {
    thread: u32,
    // The thread of its matrix's first row.
    first: u32,
    matrix: u32,
    row: u32,
}

// Makes each thread's value visible to the others.
fn publish(thread: u32, value: vec2<f32>) {
    workgroupBarrier();
    exchanged[thread] = value;
    workgroupBarrier();
}

fn sum_over_rows(place: Place, value: vec2<f32>) -> vec2<f32> {
    publish(place.thread, value);
    var sum = vec2(0.0);
    for (var row = 0u; row < ROWS; row++) {
        sum += exchanged[place.first + row];
    }
    return sum;
}

fn norm_over_rows(place: Place, part: vec2<f32>) -> f32 {
    return sqrt(sum_over_rows(place, vec2(c_abs2(part), 0.0)).x);
}

fn divided(part: vec2<f32>, size: f32) -> vec2<f32> {
    return select(vec2(0.0), part * (1.0 / size), size > SMALLEST);
}

fn earlier_part(place: Place, number: u32) -> vec2<f32> {
    return load_vectors((place.matrix * params.wanted + number) * ROWS + place.row);
}

// A part of the vector once it is orthogonal to the earlier eigenvectors.
fn without_earlier(place: Place, own: vec2<f32>) -> vec2<f32> {
    var part = own;
    for (var number = 0u; number < params.number; number++) {
        let other = earlier_part(place, number);
        part -= c_mul(other, sum_over_rows(place, c_mul(c_conj(other), part)));
    }
    return part;
}

// The coordinate axis with the greatest diagonal element that the earlier eigenpairs leave.
struct BestAxis {
    row: u32,
    diagonal: f32,
    // The square of its length, once it is orthogonal to the earlier eigenvectors.
    room: f32,
}

fn best_axis(place: Place, own_diagonal: f32, gain: f32) -> BestAxis {
    var left = own_diagonal * gain;
    var room = 1.0;
    for (var number = 0u; number < params.number; number++) {
        let share = c_abs2(earlier_part(place, number));
        left -= load_values(place.matrix * params.wanted + number) * gain * share;
        room -= share;
    }
    publish(place.thread, vec2(left, room));

    var best = BestAxis(0u, -2.0, 1.0);
    for (var row = 0u; row < ROWS; row++) {
        let other = exchanged[place.first + row];
        if other.y > 0.5 / f32(ROWS) && other.x > best.diagonal {
            best = BestAxis(row, other.x, other.y);
        }
    }
    return best;
}

// A part of the vector that takes the place of the one that has `part`.
fn along_axis(place: Place, axis: BestAxis, part: vec2<f32>) -> vec2<f32> {
    let size = sqrt(c_abs2(part));
    let phase = select(vec2(1.0, 0.0), part / size, size > LEAST_FOR_PHASE);
    return select(vec2(0.0), phase / sqrt(axis.room), place.row == axis.row);
}

fn run(group: u32, thread: u32) {
    // Spare threads keep step with the last matrix's, and store nothing.
    let per_group = WORKGROUP_SIZE / ROWS;
    let slot = min(thread / ROWS, per_group - 1u);
    let matrix = min(group * per_group + slot, params.matrices - 1u);
    let place = Place(thread, slot * ROWS, matrix, thread % ROWS);
    let own = matrix * params.wanted + params.number;

    let start = matrix / params.matrices_per_start * params.wanted + params.number;
    var part = load_starts(params.starts_start + start * ROWS + place.row);
    let diagonal = load_input(params.input_start + (matrix * ROWS + place.row) * ROWS + place.row).x;
    // The trace, and the size of the start.
    let sums = sum_over_rows(place, vec2(abs(diagonal), abs(part.x) + abs(part.y)));
    let gain = select(1.0, 1.0 / sums.x, sums.x > SMALLEST);
    let axis = best_axis(place, diagonal, gain);

    var size = 0.0;
    if params.done == 0u {
        part = without_earlier(place, divided(part, sums.y));
        let left = norm_over_rows(place, part);
        part = without_earlier(place, select(divided(part, left), along_axis(place, axis, part), left < LEAST_START));
    } else {
        part = load_vectors(own * ROWS + place.row);
        size = load_values(own) * gain + SHIFT;
    }

    for (var iteration = params.done; iteration < params.end; iteration++) {
        publish(thread, part);
        var product = vec2(0.0);
        // A row is the conjugate of its column, whose elements neighbouring threads read side by side.
        for (var column = 0u; column < ROWS; column++) {
            let element = load_input(params.input_start + (matrix * ROWS + column) * ROWS + place.row);
            product += c_mul(c_conj(element), exchanged[place.first + column]);
        }
        product = without_earlier(place, product * gain + part * SHIFT);
        let previous_size = size;
        size = norm_over_rows(place, product);
        part = divided(product, size);

        if iteration == params.check_at {
            let within_reach = size + abs(size - previous_size) * f32(2u * iteration) + MARGIN;
            part = without_earlier(place, select(part, along_axis(place, axis, part), axis.diagonal > within_reach));
        }
    }

    if thread / ROWS == slot && group * per_group + slot == matrix {
        store_vectors(own * ROWS + place.row, part);
        if place.row == 0u {
            store_values(own, select((size - SHIFT) / gain, 0.0, size < SHIFT + RESOLUTION));
        }
    }
}
