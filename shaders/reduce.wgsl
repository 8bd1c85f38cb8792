// Reduces one part of the terms of each of several outputs. The generator adds `Params`, the constants in capitals,
// `Sum` (whose zero is the identity), `merge`, `term` and `deliver`.
//
// LANES threads share an output. Terms are merged as a tree whose shape depends only on the sizes, which is accurate and
// gives the same bits each run.

const OUTPUTS_PER_GROUP = WORKGROUP_SIZE / LANES;
const LANE_STEP = select(OUTPUTS_PER_GROUP, 1u, LANES_ARE_NEIGHBOURS);

var<workgroup> sums: array<Sum, select(1u, WORKGROUP_SIZE, LANES > 1u)>;

fn term_before(output: u32, index: u32, end: u32) -> Sum {
    if index < end {
        return term(output, index);
    }
    return Sum();
}

fn four_terms(output: u32, index: u32, end: u32) -> Sum {
    if index + 3u * LANES < end {
        let first_pair = merge(term(output, index), term(output, index + LANES));
        return merge(first_pair, merge(term(output, index + 2u * LANES), term(output, index + 3u * LANES)));
    }
    let first_pair = merge(term(output, index), term_before(output, index + LANES, end));
    return merge(first_pair, term_before(output, index + 2u * LANES, end));
}

fn run(group: u32, thread: u32) {
    let lane = thread / LANE_STEP % LANES;
    let place = select(thread % OUTPUTS_PER_GROUP, thread / LANES, LANES_ARE_NEIGHBOURS);
    let part = group % params.parts;
    let output = group / params.parts * OUTPUTS_PER_GROUP + place;

    var sum = Sum();
    if output < params.outputs {
        let start = part * params.terms_per_part;
        let end = start + min(params.terms_per_part, params.terms - start);
        for (var block = start + lane; block < end; block += 32u * LANES) {
            var block_sum = Sum();
            for (var index = block; index < min(end, block + 32u * LANES); index += 4u * LANES) {
                block_sum = merge(block_sum, four_terms(output, index, end));
            }
            sum = merge(sum, block_sum);
        }
    }
    for (var half = LANES / 2u; half > 0u; half /= 2u) {
        if lane >= half && lane < 2u * half {
            sums[thread] = sum;
        }
        workgroupBarrier();
        if lane < half {
            sum = merge(sum, sums[thread + half * LANE_STEP]);
        }
    }
    if lane == 0u && output < params.outputs {
        deliver(output, part, sum);
    }
}
