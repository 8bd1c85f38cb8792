// Where the members of a wavelet step's pairs lie along a line. The odd one out is the first of the pair after the last.

fn sample_position(pair: u32, member: u32) -> u32 {
    let moved = 2u * pair + member + params.shift;
    return select(moved, moved - params.len, moved >= params.len);
}

fn coefficient_position(pair: u32, member: u32) -> u32 {
    return pair + member * (params.len - params.len / 2u);
}
