// Makes one tile of a merge's result. The splits say which elements of the two runs belong in it. The left run's are loaded into the
// first slots, and the right run's after them.

// Where the tile's elements of each run start in the array.
var<private> left_start: u32;
var<private> right_start: u32;
var<private> left_count: u32;
// The elements in the tile, which is full unless it ends its line.
var<private> tile_len: u32;
var<private> tile_start: u32;

// Where the element that is loaded into a slot lies in the array.
fn source_of(slot: u32) -> u32 {
    return select(right_start + slot - left_count, left_start + slot, slot < left_count);
}

fn write_value(slot: u32) {
    if slot < tile_len {
        store_sorted_values(tile_start + slot, read_slot(slot));
    }
}

fn load_index(slot: u32) -> u32 {
    return load_indices(source_of(read_slot(min(slot, tile_len - 1u))));
}

fn write_index(slot: u32, index: u32) {
    if slot < tile_len {
        store_sorted_indices(tile_start + slot, index);
    }
}

fn run(group: u32, thread: u32) {
    let runs = runs_of(group);
    let rest = runs.left_len + runs.right_len - runs.skipped;
    let split = load_splits(group);
    var next_split = runs.left_len;
    if rest > TILE {
        next_split = load_splits(group + 1u);
    }
    left_start = runs.start + split;
    right_start = runs.start + runs.left_len + runs.skipped - split;
    left_count = next_split - split;
    tile_len = min(rest, TILE);
    tile_start = runs.start + runs.skipped;

    // The spare slots load the last element, because loads without a branch can all be under way at once.
    own_values[ITEM_NUMBER] = load_values(params.values_start + source_of(min(ITEM_NUMBER * WORKGROUP_SIZE + thread, tile_len - 1u)));
    tile[place_of(ITEM_NUMBER * WORKGROUP_SIZE + thread)] = own_values[ITEM_NUMBER];
    workgroupBarrier();

    merge_items(0u, left_count, tile_len, min(thread * ITEMS, tile_len));
    if HAS_VALUES {
        share_values(thread);
        write_value(ITEM_NUMBER * WORKGROUP_SIZE + thread);
    }
    if HAS_INDICES {
        own_origins[ITEM_NUMBER] = own_sources[ITEM_NUMBER];
        share_origins(thread);
        // All the indices are loaded before one is written, so that the loads are under way at once.
        own_values[ITEM_NUMBER] = load_index(ITEM_NUMBER * WORKGROUP_SIZE + thread);
        write_index(ITEM_NUMBER * WORKGROUP_SIZE + thread, own_values[ITEM_NUMBER]);
    }
}
