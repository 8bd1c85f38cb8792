// Finds the total of each part of a line but the last. Those parts are whole, and the order within them does not matter.

fn run(group: u32, thread: u32) {
    let share = share_of(group, thread);
    var total = NEUTRAL;
    if share.has_line {
        let start = line_starts(share.line).x + (share.part * params.part_len + share.lane) * params.input_step;
        for (var done = 0u; done < params.part_len; done += params.lanes * ITEMS) {
            var subtotal = NEUTRAL;
            for (var item = 0u; item < ITEMS; item++) {
                let element = load_input(start + (done + item * params.lanes) * params.input_step);
                subtotal = combine(subtotal, to_partial(element));
            }
            total = combine(total, subtotal);
        }
    }

    scan_lanes(share, thread, total);
    if share.has_line && share.lane == params.lanes - 1u {
        store_output(share.line * (params.parts - 1u) + share.part, totals[thread]);
    }
}
