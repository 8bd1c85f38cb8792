// For each tile of a merge's result, a binary search for its split: how many of the elements before it are from the left run.

fn visit(number: u32) {
    let runs = runs_of(number);
    let left_start = params.values_start + runs.start;
    let right_start = left_start + runs.left_len;

    var low = runs.skipped - min(runs.skipped, runs.right_len);
    var high = min(runs.skipped, runs.left_len);
    while low < high {
        let count = low + (high - low) / 2u;
        if key_of(load_values(left_start + count)) <= key_of(load_values(right_start + runs.skipped - 1u - count)) {
            low = count + 1u;
        } else {
            high = count;
        }
    }
    store_output(params.output_start + number, low);
}
