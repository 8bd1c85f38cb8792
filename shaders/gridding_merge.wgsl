// Adds the partial sums of dense cells to the grid, with a thread for each cell and member of the batch. `shares` has three
// words for each cell: its number, its first share, and its count of shares.

fn visit(index: u32) {
    let entry = params.cells_start + 3u * (index / params.batch);
    let member = index % params.batch;
    let first_share = load_shares(entry + 1u);
    let share_count = load_shares(entry + 2u);
    var total = vec2(0.0);
    for (var share = 0u; share < share_count; share++) {
        total += load_sums((first_share + share) * params.batch + member);
    }
    let place = load_shares(entry) * params.batch + member;
    store_grid(place, load_grid(place) + total);
}
