// The entry point of every built-in kernel.

@group(0) @binding(0) var<uniform> params: Params;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    // A long dispatch is rounded up to a rectangle, and a long launch is cut into dispatches.
    let number = group.y * groups.x + group.x;
    if number < params.group_count {
        run(params.first_group + number, thread);
    }
}

