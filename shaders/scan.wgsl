// Scans one part of each of a workgroup's lines, a tile at a time. The generator adds `carry_into`.
//
// A tile has ITEMS elements in a row for each lane. It passes through workgroup memory, so that the lanes can load and store
// neighbouring elements together, and yet each can scan its own row.

var<workgroup> tile: array<Element, WORKGROUP_SIZE * ITEMS>;

// Where `tile` keeps the element of this thread's line that is `index` after the tile's first.
fn slot_of(share: Share, index: u32) -> u32 {
    return (share.first_thread + index / ITEMS * share.lane_step) * ITEMS + index % ITEMS;
}

fn row_total(thread: u32) -> Partial {
    var total = to_partial(tile[thread * ITEMS]);
    for (var item = 1u; item < ITEMS; item++) {
        total = combine(total, to_partial(tile[thread * ITEMS + item]));
    }
    return total;
}

// Replaces the thread's row with its results. `before` is the total of all of the line that comes before the row.
fn scan_row(thread: u32, before: Partial) {
    var subtotal = NEUTRAL;
    for (var item = 0u; item < ITEMS; item++) {
        subtotal = combine(subtotal, to_partial(tile[thread * ITEMS + item]));
        tile[thread * ITEMS + item] = to_element(combine(before, subtotal));
    }
}

fn run(group: u32, thread: u32) {
    let share = share_of(group, thread);
    let starts = line_starts(share.line);
    var carry = NEUTRAL;
    if share.has_line {
        carry = carry_into(share.line, share.part);
    }

    // These bounds come from `group` alone, so that a compiler can see that all threads reach the barriers.
    let part_start = group / params.groups_per_part * params.part_len;
    let part_end = part_start + min(params.part_len, params.len - part_start);
    for (var first = part_start; first < part_end; first += params.lanes * ITEMS) {
        // Beyond the line's end its last element is repeated, which changes no result that is stored.
        if share.has_line {
            for (var item = 0u; item < ITEMS; item++) {
                let index = share.lane + item * params.lanes;
                tile[slot_of(share, index)] = load_input(starts.x + min(first + index, params.len - 1u) * params.input_step);
            }
        }
        workgroupBarrier();

        var total = NEUTRAL;
        if share.has_line {
            total = row_total(thread);
        }
        scan_lanes(share, thread, total);

        if share.has_line {
            var before = carry;
            if share.lane > 0u {
                before = combine(carry, totals[thread - share.lane_step]);
            }
            scan_row(thread, before);
            carry = combine(carry, totals[share.first_thread + (params.lanes - 1u) * share.lane_step]);
        }
        workgroupBarrier();

        // A thread stores from the same slots that it loads the next tile into, so that needs no barrier between.
        for (var item = 0u; item < ITEMS; item++) {
            let index = share.lane + item * params.lanes;
            if share.has_line && first + index < params.len {
                store_output(starts.y + (first + index) * params.output_step, tile[slot_of(share, index)]);
            }
        }
    }
}
