// Lists the positions of the ones among flags. `counts` is the flags' cumulative sum, which rises at each.

fn visit(position: u32) {
    var before = 0u;
    if position > 0u {
        before = load_counts(position - 1u);
    }
    if load_counts(position) > before {
        store_output(before, position);
    }
}
