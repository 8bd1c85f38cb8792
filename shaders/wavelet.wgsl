// Where the members of a wavelet step's pairs lie along a line. The odd one out is the first of the pair after the last.

fn sample_position(pair: u32, member: u32) -> u32 {
    return (2u * pair + member + params.shift) % LEN;
}

fn coefficient_position(pair: u32, member: u32) -> u32 {
    return pair + member * (LEN - LEN / 2u);
}
