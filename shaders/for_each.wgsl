// One invocation for each index.

fn run(group: u32, thread: u32) {
    let index = group * WORKGROUP_SIZE + thread;
    if index < params.count {
        visit(index);
    }
}
