// A binary search in `sorted` for each of `values`.

fn visit(index: u32) {
    let key = key_of(load_values(params.values_start + index));
    var low = 0u;
    var high = params.len;
    while low < high {
        let middle = low + (high - low) / 2u;
        let own_key = key_of(load_sorted(params.sorted_start + middle));
        if own_key < key || (own_key == key && params.is_right != 0u) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    store_output(params.output_start + index, low);
}
