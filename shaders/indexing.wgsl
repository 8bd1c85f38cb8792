// The indexing half of the prelude of users' kernels. The generator adds `layouts`, with a field for each array.

// Where the elements of an array or view lie in its buffer.
struct Layout {
    rank: u32,
    len: u32,
    offset: u32,
    // Read these with `extent` and `stride`.
    shape: array<vec4<u32>, 2>,
    strides: array<vec4<i32>, 2>,
}

// The number of this invocation in a launch of one dimension, which may be folded into rows.
fn invocation_index(id: vec3<u32>) -> u32 {
    return id.x + id.y * layouts.larmor_row;
}

// The length of an axis, or 1 beyond the rank.
fn extent(array_layout: Layout, axis: u32) -> u32 {
    return select(array_layout.shape[0], array_layout.shape[1], axis >= 4u)[axis % 4u];
}

fn stride(array_layout: Layout, axis: u32) -> i32 {
    return select(array_layout.strides[0], array_layout.strides[1], axis >= 4u)[axis % 4u];
}

// The position in the buffer of the element that is number `index` in row-major order.
fn position(array_layout: Layout, index: u32) -> u32 {
    var rest = index;
    var found = array_layout.offset;
    for (var axis = array_layout.rank; axis > 0u; axis--) {
        found += rest % extent(array_layout, axis - 1u) * u32(stride(array_layout, axis - 1u));
        rest /= extent(array_layout, axis - 1u);
    }
    return found;
}

// The position of the element [i, j, k, l]. The shorter forms leave the later indices at 0.
fn position4(array_layout: Layout, i: u32, j: u32, k: u32, l: u32) -> u32 {
    return array_layout.offset + dot(vec4(i, j, k, l), vec4<u32>(array_layout.strides[0]));
}

fn position3(array_layout: Layout, i: u32, j: u32, k: u32) -> u32 {
    return position4(array_layout, i, j, k, 0u);
}

fn position2(array_layout: Layout, i: u32, j: u32) -> u32 {
    return position4(array_layout, i, j, 0u, 0u);
}
