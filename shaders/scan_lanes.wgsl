// What both kernels of a scan share. A workgroup takes one part of each of several lines, and the threads that share a line are its
// lanes. The generator adds IS_INTERLEAVED, ITEMS, `line_starts`, and the arithmetic: `Element`, `Partial`, NEUTRAL, `combine`,
// `to_partial` and `to_element`.

var<workgroup> totals: array<Partial, WORKGROUP_SIZE>;

// A thread's share of the work.
struct Share {
    line: u32,
    part: u32,
    lane: u32,
    // The threads of this line are `first_thread + lane * lane_step`.
    first_thread: u32,
    lane_step: u32,
    // A thread without a line still has to reach every barrier.
    has_line: bool,
}

// Neighbouring threads get neighbouring elements: of several lines if those are interleaved, and otherwise of one.
fn share_of(group: u32, thread: u32) -> Share {
    let lines_per_group = WORKGROUP_SIZE / params.lanes;
    let lane_step = select(1u, lines_per_group, IS_INTERLEAVED);
    let lane = select(thread % params.lanes, thread / lines_per_group, IS_INTERLEAVED);
    let place = select(thread / params.lanes, thread % lines_per_group, IS_INTERLEAVED);
    let line = group % params.groups_per_part * lines_per_group + place;
    let has_line = thread < lines_per_group * params.lanes && line < params.lines;
    return Share(line, group / params.groups_per_part, lane, thread - lane * lane_step, lane_step, has_line);
}

// Leaves in `totals`, for each thread, its `own` total combined with those of all earlier lanes. Each round takes in four times as many.
fn scan_lanes(share: Share, thread: u32, own: Partial) {
    var total = own;
    for (var reach = 1u; reach < params.lanes; reach *= 4u) {
        totals[thread] = total;
        workgroupBarrier();
        for (var back = 1u; back < 4u; back++) {
            if share.lane >= back * reach {
                total = combine(totals[thread - back * reach * share.lane_step], total);
            }
        }
        workgroupBarrier();
    }
    totals[thread] = total;
    workgroupBarrier();
}
