// Jacobi's method: for eigenvalues if the matrix IS_HERMITIAN, and otherwise for singular values. It needs `linalg.wgsl`.
// `ops/linalg/kernels/cpu/jacobi.rs` explains rotations, rounds and sweeps.
//
// In a round, each column of the team's grid has one pair of the matrix's columns. The team's mark is its last sweep with a rotation.

// Ten are usual. A matrix that needs more than these is given up.
const MOST_SWEEPS = 30u;
// An element or a column is left alone if it is 2 to this power times the greatest element.
const NEGLIGIBLE_EXPONENT = -30;
// The notes of a column: its value, and the column whose value takes this place in the order.
const VALUE = 0u;
const ORDER = 1u;

// The last sweep in which any team rotated, and a copy that all threads can branch on.
var<workgroup> last_busy_sweep: atomic<u32>;
var<workgroup> shared_last_busy_sweep: u32;

// The unitary matrix [[cosine, sine], [-conj(sine), cosine]].
struct Rotation {
    sine: Element,
    // 1 - cosine. Unlike a cosine near 1 it is not rounded the same way each time, so that columns keep their lengths.
    versine: f32,
    // What the first diagonal element loses, and the second gains.
    shift: f32,
}

// The columns of pair `number` in a round. Where their number is odd, one has a partner that is beyond the matrix.
fn pair_of(round: u32, number: u32) -> vec2<u32> {
    let circle = (params.columns - 1u) | 1u;
    let ahead = select(round + number - circle, round + number, round + number < circle);
    let behind = select(round + circle - number, round - number, round >= number);
    return vec2(ahead, select(behind, circle, number == 0u));
}

fn pair_count() -> u32 {
    return (params.columns + 1u) / 2u;
}

// The smallest rotation that makes [[first, between], [conj(between), second]] diagonal, or the identity if that is near enough.
fn find_rotation(first: f32, second: f32, between: Element, sweep: u32) -> Rotation {
    let between_sq = abs2(between);
    let negligible_sq = power_of_two(2 * (team.scaled_exponent + NEGLIGIBLE_EXPONENT));
    let matters = select(min(first, second), between_sq, IS_HERMITIAN) > negligible_sq;
    // Two columns cannot be told to be more orthogonal than the rounding of their inner product.
    let tolerance = select(2.0 + sqrt(f32(params.rows)), 0.5, IS_HERMITIAN) * EPSILON;
    if !matters || between_sq <= abs(first * tolerance) * abs(second * tolerance) {
        return Rotation();
    }
    if team.y == 0u {
        atomicMax(&marks[team.slot], sweep);
    }

    let half_gap = 0.5 * (second - first);
    let radius = sqrt(half_gap * half_gap + between_sq);
    let inverse = 1.0 / (half_gap + select(radius, -radius, half_gap < 0.0));
    let tangent = between * inverse;
    let cosine = inverseSqrt(1.0 + abs2(tangent));
    let sine = tangent * cosine;
    return Rotation(sine, abs2(sine) / (1.0 + cosine), between_sq * inverse);
}

// The row [a, b] times the rotation.
fn turned(a: Element, b: Element, rotation: Rotation) -> array<Element, 2> {
    let from_a = a * rotation.versine + times(conjugate(rotation.sine), b);
    let from_b = b * rotation.versine - times(rotation.sine, a);
    return array(a - from_a, b - from_b);
}

// Collects a rotation in the slab.
fn turn_slab(row: u32, pair: vec2<u32>, rotation: Rotation) {
    if params.slab > 0u {
        let after = turned(slab_at(row, pair.x), slab_at(row, pair.y), rotation);
        set_slab(row, pair.x, after[0]);
        set_slab(row, pair.y, after[1]);
    }
}

// A round that makes the columns of each pair orthogonal. A thread reads and writes only its own rows of its own pair.
fn one_sided_round(round: u32, sweep: u32) {
    let pair = pair_of(round, team.x);
    let has_pair = team.x < pair_count() && pair.y < params.columns;
    var partial = vec4(0.0);
    if has_pair {
        for (var row = team.y; row < params.rows; row += team.down) {
            let a = main_at(row, pair.x);
            let b = main_at(row, pair.y);
            partial += vec4(abs2(a), abs2(b), as_complex(times(conjugate(a), b)));
        }
    }
    let sums = sum_down(partial);

    let rotation = find_rotation(sums.x, sums.y, as_element(sums.zw), sweep);
    if has_pair && size_of(rotation.sine) > 0.0 {
        for (var row = team.y; row < params.rows; row += team.down) {
            let after = turned(main_at(row, pair.x), main_at(row, pair.y), rotation);
            set_main(row, pair.x, after[0]);
            set_main(row, pair.y, after[1]);
            turn_slab(row, pair, rotation);
        }
    }
    sync();
}

// An element of the matrix with a row and a column of zeros added.
fn padded_at(row: u32, column: u32) -> Element {
    if max(row, column) >= params.columns {
        return Element();
    }
    return main_at(row, column);
}

fn set_padded(row: u32, column: u32, value: Element) {
    if max(row, column) < params.columns {
        set_main(row, column, value);
    }
}

// The rotation that the top thread of a column of the grid has published.
fn published_rotation(number: u32) -> Rotation {
    let packed = exchanged[team.thread - team.member + number];
    return Rotation(as_element(packed.xy), packed.z, packed.w);
}

// Rotates the four elements where a pair of rows crosses a pair of columns.
fn turn_block(rows: vec2<u32>, by_rows: Rotation, columns: vec2<u32>, by_columns: Rotation) {
    let upper = turned(padded_at(rows.x, columns.x), padded_at(rows.x, columns.y), by_columns);
    let lower = turned(padded_at(rows.y, columns.x), padded_at(rows.y, columns.y), by_columns);
    let adjoint = Rotation(conjugate(by_rows.sine), by_rows.versine, 0.0);
    let left = turned(upper[0], lower[0], adjoint);
    let right = turned(upper[1], lower[1], adjoint);
    set_padded(rows.x, columns.x, left[0]);
    set_padded(rows.y, columns.x, left[1]);
    set_padded(rows.x, columns.y, right[0]);
    set_padded(rows.y, columns.y, right[1]);
}

// A round that makes the element between each pair 0. Each block of four elements is read and written by one thread.
fn two_sided_round(round: u32, sweep: u32) {
    let pair = pair_of(round, team.x);
    let has_pair = team.x < pair_count();
    if has_pair && team.y == 0u {
        let first = real_part(padded_at(pair.x, pair.x));
        let second = real_part(padded_at(pair.y, pair.y));
        let found = find_rotation(first, second, padded_at(pair.x, pair.y), sweep);
        exchanged[team.thread] = vec4(as_complex(found.sine), found.versine, found.shift);
        // The block on the diagonal is known, and no other thread touches it.
        if size_of(found.sine) > 0.0 {
            set_main(pair.x, pair.x, from_real(first - found.shift));
            set_main(pair.y, pair.y, from_real(second + found.shift));
            set_main(pair.x, pair.y, Element());
            set_main(pair.y, pair.x, Element());
        }
    }
    sync();

    if has_pair {
        let rotation = published_rotation(team.x);
        for (var number = team.y; number < pair_count(); number += team.down) {
            if number != team.x {
                turn_block(pair_of(round, number), published_rotation(number), pair, rotation);
            }
        }
        if size_of(rotation.sine) > 0.0 {
            for (var row = team.y; row < params.rows; row += team.down) {
                turn_slab(row, pair, rotation);
            }
        }
    }
    sync();
}

// Whether any team of the workgroup rotated in this sweep.
fn was_busy(sweep: u32) -> bool {
    if team.member == 0u {
        atomicMax(&last_busy_sweep, atomicLoad(&marks[team.slot]));
    }
    workgroupBarrier();
    if team.thread == 0u {
        shared_last_busy_sweep = atomicLoad(&last_busy_sweep);
    }
    return workgroupUniformLoad(&shared_last_busy_sweep) == sweep;
}

// Notes each column's value, and their order: ascending for eigenvalues, and descending for singular ones.
fn note_values() {
    for (var column = team.member; column < params.columns; column += params.team) {
        var value = real_part(main_at(column, column));
        if !IS_HERMITIAN {
            var length_sq = 0.0;
            for (var row = 0u; row < params.rows; row++) {
                length_sq += abs2(main_at(row, column));
            }
            value = sqrt(length_sq);
        }
        set_note(VALUE, column, value);
    }
    sync();

    let direction = select(-1.0, 1.0, IS_HERMITIAN);
    for (var column = team.member; column < params.columns; column += params.team) {
        let own = direction * note_at(VALUE, column);
        var place = 0u;
        for (var other = 0u; other < params.columns; other++) {
            let key = direction * note_at(VALUE, other);
            place += u32(key < own || (key == own && other < column));
        }
        set_note(ORDER, place, f32(column));
    }
    sync();
}

fn store_results() {
    let side = params.columns;
    for (var place = team.member; place < side; place += params.team) {
        let value = note_at(VALUE, u32(note_at(ORDER, place)));
        store_values(team.matrix * side + place, checked_real(value * team.inverse_gain));
    }
    for (var place = team.member; place < side * params.slab; place += params.team) {
        let row = place / side;
        let column = place % side;
        let in_result = team.matrix * side * side + place;
        if IS_HERMITIAN {
            store_second(in_result, checked(slab_at(row, u32(note_at(ORDER, column)))));
        } else {
            store_first(in_result, checked(main_at(row, u32(note_at(ORDER, column)))));
            store_second(in_result, checked(conjugate(slab_at(column, u32(note_at(ORDER, row))))));
        }
    }
}

fn diagonalise() {
    // The barriers of the first round come before any other use.
    if team.thread == 0u {
        atomicStore(&last_busy_sweep, 0u);
    }
    for (var sweep = 1u; sweep <= MOST_SWEEPS; sweep++) {
        for (var round = 0u; round < ((params.columns - 1u) | 1u); round++) {
            if IS_HERMITIAN {
                two_sided_round(round, sweep);
            } else {
                one_sided_round(round, sweep);
            }
        }
        if !was_busy(sweep) {
            break;
        }
    }

    team.is_spoiled = team.is_spoiled || atomicLoad(&marks[team.slot]) == MOST_SWEEPS;
    note_values();
    if !team.is_spare {
        store_results();
    }
}
