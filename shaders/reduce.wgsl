// Reduces one part of the terms of each of several outputs. The generator adds LANES_ARE_NEIGHBOURS, `Sum` (whose zero is the
// identity), `merge`, `deliver`, and `term`, which may store values too and so is called once for each term.
//
// A power of two threads, the lanes, share an output. Terms are merged as a tree whose shape depends only on the sizes, which is
// accurate and gives the same bits each run.

var<workgroup> sums: array<Sum, WORKGROUP_SIZE>;

fn term_before(output: u32, index: u32, end: u32) -> Sum {
    if index < end {
        return term(output, index);
    }
    return Sum();
}

fn four_terms(output: u32, index: u32, lanes: u32, end: u32) -> Sum {
    if index + 3u * lanes < end {
        let first_pair = merge(term(output, index), term(output, index + lanes));
        return merge(first_pair, merge(term(output, index + 2u * lanes), term(output, index + 3u * lanes)));
    }
    let first_pair = merge(term(output, index), term_before(output, index + lanes, end));
    return merge(first_pair, term_before(output, index + 2u * lanes, end));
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
        for (var block = start + lane; block < end; block += 32u * lanes) {
            var block_sum = Sum();
            for (var index = block; index < min(end, block + 32u * lanes); index += 4u * lanes) {
                block_sum = merge(block_sum, four_terms(output, index, lanes, end));
            }
            sum = merge(sum, block_sum);
        }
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
