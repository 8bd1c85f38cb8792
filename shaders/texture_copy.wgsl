// Pairs each element of a buffer with its texel. The generator adds `copy`.

fn visit(index: u32) {
    let row = index / params.width;
    copy(index, vec3(index % params.width, row % params.height, row / params.height));
}
