// The QR factorisation by Householder reflections. It needs `linalg.wgsl`.
//
// Each step reflects the rest of a column onto its first axis. The normal v of that mirror gives I - weight v vᴴ, and takes the
// place of the column from the diagonal down. A thread has one column, whose rows it shares with those in its column of the grid.

// A squared length below this counts as 0. It is far below rounding errors, and far above where squares lose their digits.
const NEGLIGIBLE_SQ = 0x1p-90f;
// The notes of a column.
const WEIGHT = 0u;
const DIAGONAL = 1u;

// Finds the mirror of a step, and reflects the later columns in it.
fn reflect_matrix(step: u32) {
    let is_later = team.x > step && team.x < params.columns;
    let column = select(step, team.x, is_later);
    // The top row is read before the barrier in `sum_down`, and written after it.
    let head = main_at(step, step);
    let top = main_at(step, column);
    var partial = vec4(0.0);
    for (var row = step + 1u + team.y; row < params.rows; row += team.down) {
        let below = main_at(row, step);
        partial += vec4(as_complex(times(conjugate(below), main_at(row, column))), abs2(below), 0.0);
    }
    let sums = sum_down(partial);

    // Adding in the head's own direction cancels nothing. A GPU's quotients are not exact, and the sign of a real number must be.
    let length_sq = sums.z + abs2(head);
    let is_real = as_complex(head).y == 0.0 || abs2(head) <= NEGLIGIBLE_SQ;
    let phase = select(head / sqrt(abs2(head)), from_real(select(1.0, -1.0, real_part(head) < 0.0)), is_real);
    let normal_head = head + phase * sqrt(length_sq);
    let is_reflected = length_sq > NEGLIGIBLE_SQ;
    let weight = select(0.0, 2.0 / (sums.z + abs2(normal_head)), is_reflected);
    // The column lands in this direction, which moves from the row of R to the column of Q.
    let direction = select(from_real(1.0), -phase, is_reflected);

    if is_later {
        let factor = (as_element(sums.xy) + times(conjugate(normal_head), top)) * weight;
        for (var row = step + 1u + team.y; row < params.rows; row += team.down) {
            set_main(row, column, main_at(row, column) - times(main_at(row, step), factor));
        }
        if team.y == 0u {
            set_main(step, column, times(conjugate(direction), top - times(normal_head, factor)));
        }
    }
    if team.member == 0u {
        set_main(step, step, normal_head);
        set_note(WEIGHT, step, weight);
        set_note(DIAGONAL, step, sqrt(length_sq));
        if team.first_column == 0u && params.slab > 0u {
            set_slab(step, step, direction);
        }
    }
    sync();
}

// Reflects the slab in the mirror of a step.
fn reflect_slab(step: u32) {
    let has_column = team.x < params.slab;
    var partial = Element();
    if has_column {
        for (var row = step + team.y; row < params.rows; row += team.down) {
            partial += times(conjugate(main_at(row, step)), slab_at(row, team.x));
        }
    }
    let factor = as_element(sum_down(vec4(as_complex(partial), 0.0, 0.0)).xy) * note_at(WEIGHT, step);
    if has_column {
        for (var row = step + team.y; row < params.rows; row += team.down) {
            set_slab(row, team.x, slab_at(row, team.x) - times(main_at(row, step), factor));
        }
    }
    sync();
}

fn qr() {
    for (var step = 0u; step < params.columns; step++) {
        reflect_matrix(step);
    }
    for (var left = min(params.columns, params.slab); left > 0u; left--) {
        reflect_slab(left - 1u);
    }

    if team.x < params.columns && team.first_column == 0u && !team.is_spare {
        for (var row = team.y; row < params.columns; row += team.down) {
            let upper = select(main_at(row, team.x), from_real(note_at(DIAGONAL, row)), row == team.x);
            let place = (team.matrix * params.columns + row) * params.columns + team.x;
            store_first(place, checked(select(Element(), upper * team.inverse_gain, row <= team.x)));
        }
    }
    if has_extra_column() {
        for (var row = team.y; row < params.rows; row += team.down) {
            store_second(extra_place(row), checked(slab_at(row, team.x)));
        }
    }
}
