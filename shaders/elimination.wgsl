// Gaussian elimination with partial pivoting, and Cholesky's form of it. It needs `linalg.wgsl`.
//
// A thread has one column of the matrix and one of the slab, and shares their rows with the others in its column of the grid. The
// elements below a pivot stay as they are, and are divided by it where they are used, which saves a barrier.

// A pivot is lost to rounding if it is at most this share of the terms that were subtracted to make it.
const LOST_PIVOT_SHARE = 2.0 * EPSILON;
const LN_2 = 0.6931471805599453;

// The quotient, in which nothing overflows or vanishes unless it must. Dividing by 0 gives 0.
fn over(a: Element, divisor: Element) -> Element {
    let gain = power_of_two(-exponent_of(size_of(divisor)));
    let scaled = divisor * gain;
    let inverse = conjugate(scaled) / abs2(scaled);
    let quotient = select(times(a * gain, inverse), from_real(1.0), all(as_complex(a) == as_complex(divisor)));
    return select(Element(), quotient, size_of(divisor) > 0.0);
}

// The first row from `step` down whose element in that column is the greatest.
fn pivot_row(step: u32) -> u32 {
    var best_row = step;
    var best_size = 0.0;
    for (var row = step; row < params.rows; row++) {
        let size = size_of(main_at(row, step));
        if size > best_size {
            best_row = row;
            best_size = size;
        }
    }
    return best_row;
}

fn exchange_rows(upper: u32, lower: u32) {
    if team.x < params.columns {
        let kept = main_at(upper, team.x);
        set_main(upper, team.x, main_at(lower, team.x));
        set_main(lower, team.x, kept);
    }
    if team.x < params.slab {
        let kept = slab_at(upper, team.x);
        set_slab(upper, team.x, slab_at(lower, team.x));
        set_slab(lower, team.x, kept);
    }
}

// Makes the upper triangle U, and takes the same steps on the slab. Returns -1 if an odd number of rows were exchanged, and else 1.
fn eliminate() -> f32 {
    var parity = 1.0;
    for (var step = 0u; step + 1u < params.rows; step++) {
        let best_row = pivot_row(step);
        parity = select(-parity, parity, best_row == step);
        sync();
        if team.y == 0u {
            exchange_rows(step, best_row);
        }
        sync();

        // Neither the pivot's row nor its column is written here.
        let pivot = main_at(step, step);
        for (var row = step + 1u + team.y; row < params.rows; row += team.down) {
            let multiplier = over(main_at(row, step), pivot);
            if team.x > step && team.x < params.columns {
                set_main(row, team.x, main_at(row, team.x) - times(multiplier, main_at(step, team.x)));
            }
            if team.x < params.slab {
                set_slab(row, team.x, slab_at(row, team.x) - times(multiplier, slab_at(step, team.x)));
            }
        }
        sync();
    }
    return parity;
}

fn is_pivot_lost(step: u32) -> bool {
    var subtracted = 0.0;
    for (var earlier = 0u; earlier < step; earlier++) {
        let multiplier = over(main_at(step, earlier), main_at(earlier, earlier));
        subtracted += size_of(multiplier) * size_of(main_at(earlier, step));
    }
    let size = size_of(main_at(step, step));
    return !is_finite(size) || size <= LOST_PIVOT_SHARE * subtracted;
}

// Stores 1 as the matrix's value if any thread of the team `has_failed`, and otherwise 0.
fn store_failure(has_failed: bool) {
    if has_failed && !team.is_spoiled {
        atomicMax(&marks[team.slot], 1u);
    }
    workgroupBarrier();
    if team.member == 0u && team.first_column == 0u && !team.is_spare {
        store_values(team.matrix, f32(atomicLoad(&marks[team.slot])));
    }
}

fn solve() {
    eliminate();
    for (var step = params.rows - 1u; step > 0u; step--) {
        if team.x < params.slab {
            let unknown = over(slab_at(step, team.x), main_at(step, step));
            for (var row = team.y; row < step; row += team.down) {
                set_slab(row, team.x, slab_at(row, team.x) - times(main_at(row, step), unknown));
            }
        }
        sync();
    }

    if has_extra_column() {
        for (var row = team.y; row < params.rows; row += team.down) {
            store_first(extra_place(row), checked(over(slab_at(row, team.x), main_at(row, row))));
        }
    }
    store_failure(team.member < params.columns && is_pivot_lost(team.member));
}

fn find_determinant() {
    // The product is `mantissa × 2^exponent`, so that it neither overflows nor vanishes on the way.
    var mantissa = from_real(eliminate());
    var exponent = 0;
    if team.member != 0u || team.is_spare {
        return;
    }
    for (var step = 0u; step < params.rows; step++) {
        let pivot = main_at(step, step);
        let pivot_exponent = exponent_of(size_of(pivot));
        mantissa = times(mantissa, pivot * power_of_two(-pivot_exponent));
        let own_exponent = exponent_of(size_of(mantissa));
        mantissa *= power_of_two(-own_exponent);
        exponent += pivot_exponent + own_exponent;
    }

    let size = sqrt(abs2(mantissa));
    let is_zero = size_of(mantissa) == 0.0;
    let parts = as_complex(mantissa);
    // A GPU's quotients are not exact, and the sign of a real number must be.
    let direction = select(mantissa / size, from_real(sign(parts.x)), parts.y == 0.0);
    let value = mantissa * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
    let logarithm = select(log(size) + f32(exponent) * LN_2, -infinity_from(size), is_zero);
    store_first(team.matrix, checked(select(value, Element(), is_zero)));
    store_second(team.matrix, checked(direction));
    store_values(team.matrix, checked_real(logarithm));
}

fn cholesky() {
    let column = team.x;
    for (var step = 0u; step + 1u < params.rows; step++) {
        if column > step && column < params.columns {
            let multiplier = over(conjugate(main_at(column, step)), from_real(real_part(main_at(step, step))));
            for (var row = column + team.y; row < params.rows; row += team.down) {
                set_main(row, column, main_at(row, column) - times(main_at(row, step), multiplier));
            }
        }
        sync();
    }

    var has_failed = false;
    if column < params.columns && !team.is_spare {
        let pivot = real_part(main_at(column, column));
        has_failed = !is_finite(pivot) || pivot <= 0.0;
        let root = sqrt(pivot);
        for (var row = team.y; row < params.rows; row += team.down) {
            let lower = select(main_at(row, column) / root, from_real(root), row == column);
            let place = (team.matrix * params.rows + row) * params.columns + column;
            store_first(place, checked(select(Element(), lower, row >= column)));
        }
    }
    store_failure(has_failed);
}
