// Reduces one part of the terms of each of several outputs. The generator adds LANES_ARE_NEIGHBOURS, `Sum` (whose zero is the
// identity), `merge`, `deliver`, and `term`, which may store values too and so is called once for each term.
//
// A power of two threads, the lanes, share an output. Terms are merged as a tree whose shape depends only on the sizes, which is
// accurate and gives the same bits each run.

var<workgroup> sums: array<Sum, WORKGROUP_SIZE>;

// Those from `first` to `end`, a `step` apart. They are merged in blocks of 32, so that rounding errors grow slowly.
fn lane_sum(output: u32, first: u32, step: u32, end: u32) -> Sum {
    var sum = Sum();
    var block_sum = Sum();
    var index = first;
    for (var fours = 1u; index + 3u * step < end; fours++) {
        let first_pair = merge(term(output, index), term(output, index + step));
        let second_pair = merge(term(output, index + 2u * step), term(output, index + 3u * step));
        block_sum = merge(block_sum, merge(first_pair, second_pair));
        index += 4u * step;
        if fours % 8u == 0u {
            sum = merge(sum, block_sum);
            block_sum = Sum();
        }
    }
    for (; index < end; index += step) {
        block_sum = merge(block_sum, term(output, index));
    }
    return merge(sum, block_sum);
}

fn run(group: u32, thread: u32) {
    let lanes = 1u << params.lane_bits;
    let outputs_per_group = WORKGROUP_SIZE >> params.lane_bits;
    let lane_step = select(outputs_per_group, 1u, LANES_ARE_NEIGHBOURS);
    let lane = (thread / lane_step) & (lanes - 1u);
    let place = select(thread & (outputs_per_group - 1u), thread >> params.lane_bits, LANES_ARE_NEIGHBOURS);
    let part = group % params.parts;
    let output = group / params.parts * outputs_per_group + place;

    var sum = Sum();
    if output < params.outputs {
        let start = part * params.terms_per_part;
        let end = start + min(params.terms_per_part, params.terms - start);
        sum = lane_sum(output, start + lane, lanes, end);
    }
    for (var half = lanes / 2u; half > 0u; half /= 2u) {
        if lane >= half && lane < 2u * half {
            sums[thread] = sum;
        }
        workgroupBarrier();
        if lane < half {
            sum = merge(sum, sums[thread + half * lane_step]);
        }
    }
    if lane == 0u && output < params.outputs {
        deliver(output, part, sum);
    }
}
