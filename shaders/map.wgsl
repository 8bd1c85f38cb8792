// Evaluates an expression at every index. The generator adds `Params`, `Value`, `value_at` and `store_at`.

fn run(group: u32, thread: u32) {
    let first = group * (4u * WORKGROUP_SIZE) + thread;
    let indices = first + vec4(0u, 1u, 2u, 3u) * WORKGROUP_SIZE;
    if first >= params.outputs {
        return;
    }
    // All loads come before the stores, which might alias them, so that they are in flight together.
    let inside = min(indices, vec4(params.outputs - 1u));
    let values = array(value_at(inside.x), value_at(inside.y), value_at(inside.z), value_at(inside.w));
    store_at(first, values[0]);
    if indices.y == inside.y {
        store_at(indices.y, values[1]);
    }
    if indices.z == inside.z {
        store_at(indices.z, values[2]);
    }
    if indices.w == inside.w {
        store_at(indices.w, values[3]);
    }
}
