// Counts the passes that have run to their end.

@group(0) @binding(0) var<storage, read_write> serial_number: u32;

@compute @workgroup_size(1)
fn main() {
    serial_number += 1u;
}
