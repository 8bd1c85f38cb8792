// Copies one element between a series of images and the matrices of its blocks, which are blocks × frames × pixels.
// The generator adds TO_MATRICES and `series_offset`. Each vector has the three axes of space, as `low_rank/tiling.rs` explains them.

// The place of element `number` in a box with these `sides`, whose first axis is the fastest.
fn place_in_box(number: u32, sides: vec3<u32>) -> vec3<u32> {
    return vec3(number, number / sides.x, number / (sides.x * sides.y)) % sides;
}

fn volume(sides: vec3<u32>) -> u32 {
    return sides.x * sides.y * sides.z;
}

fn visit(index: u32) {
    let lens = vec3(params.inner_len, params.middle_len, params.outer_len);
    let strides = vec3(params.inner_stride, params.middle_stride, params.outer_stride);
    let blocks = vec3(params.inner_blocks, params.middle_blocks, params.outer_blocks);
    let longest = vec3(params.inner_longest, params.middle_longest, params.outer_longest);
    let shifts = vec3(params.inner_shift, params.middle_shift, params.outer_shift);

    let pixel = place_in_box(index, longest);
    let frame = index / volume(longest) % params.frames;
    let number = index / volume(longest) / params.frames;
    let block = place_in_box(number, blocks);

    let shortest = lens / blocks;
    let long_blocks = lens % blocks;
    let start = shifts + block * shortest + min(block, long_blocks);
    let is_in_block = all(pixel < select(shortest, longest, block < long_blocks));
    let in_space = dot((start + pixel) % lens, strides);
    let offset = series_offset(number / volume(blocks)) + frame * params.frame_stride + in_space;

    if TO_MATRICES {
        var value = vec2(0.0);
        if is_in_block {
            value = load_input(params.input_start + offset);
        }
        store_output(params.output_start + index, value);
    } else if is_in_block {
        store_output(params.output_start + offset, load_input(params.input_start + index));
    }
}
