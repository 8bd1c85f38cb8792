// Evaluates expressions at every index. The generator adds `Results`, with each output's value and place, `evaluate` and `store`.

fn run(group: u32, thread: u32) {
    let first = group * (4u * WORKGROUP_SIZE) + thread;
    let indices = first + vec4(0u, 1u, 2u, 3u) * WORKGROUP_SIZE;
    if first >= params.count {
        return;
    }
    // All loads come before the stores, which might alias them, so that they are in flight together.
    let inside = select(vec4(first), indices, indices < vec4(params.count));
    let a = evaluate(inside.x);
    let b = evaluate(inside.y);
    let c = evaluate(inside.z);
    let d = evaluate(inside.w);
    store(a);
    if indices.y == inside.y {
        store(b);
    }
    if indices.z == inside.z {
        store(c);
    }
    if indices.w == inside.w {
        store(d);
    }
}
