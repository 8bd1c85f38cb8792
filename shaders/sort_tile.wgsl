// What the kernels of the merge sort share: a tile of slots in workgroup memory, and merging in it.
//
// The generator gives `ITEMS`, `HAS_VALUES` and `HAS_INDICES`. It writes each line of code that has `ITEM_NUMBER` once for each of a
// thread's items, with the item's number in that word's place, so that the items stay in registers.
//
// A thread's items are `ITEMS` neighbouring slots while it sorts. To reach a buffer it takes every `WORKGROUP_SIZE`th instead, so that
// neighbouring threads have neighbouring elements. The tile is written only between two barriers, or before the first.

var<workgroup> tile: array<u32, TILE>;

// The bits of this thread's elements.
var<private> own_values: array<u32, ITEMS>;
// The slots that the last merge took them from.
var<private> own_sources: array<u32, ITEMS>;
// The slots that they were loaded into.
var<private> own_origins: array<u32, ITEMS>;

// Where a slot lies in `tile`. The shuffle gives neighbouring threads' items different banks of the memory.
fn place_of(slot: u32) -> u32 {
    return slot ^ ((slot >> 5u) % ITEMS);
}

fn read_slot(slot: u32) -> u32 {
    return tile[place_of(slot)];
}

fn share_values(thread: u32) {
    workgroupBarrier();
    tile[place_of(thread * ITEMS + ITEM_NUMBER)] = own_values[ITEM_NUMBER];
    workgroupBarrier();
}

fn share_origins(thread: u32) {
    workgroupBarrier();
    tile[place_of(thread * ITEMS + ITEM_NUMBER)] = own_origins[ITEM_NUMBER];
    workgroupBarrier();
}

// The next element of a run that is being merged.
struct Head {
    slot: u32,
    value: u32,
    key: u32,
}

var<private> left: Head;
var<private> right: Head;

// The head at a slot, which may be beyond the end of a run that has been used up.
fn head_at(slot: u32) -> Head {
    let value = read_slot(slot % TILE);
    return Head(slot, value, key_of(value));
}

fn choose(otherwise: Head, chosen: Head, condition: bool) -> Head {
    return Head(
        select(otherwise.slot, chosen.slot, condition),
        select(otherwise.value, chosen.value, condition),
        select(otherwise.key, chosen.key, condition),
    );
}

// Makes the lesser head an item. Of equal ones it takes the left, which keeps the sort stable.
fn take_lesser(item: u32, middle: u32, end: u32) {
    let is_left = (right.slot >= end) | ((left.slot < middle) & (left.key <= right.key));
    let taken = choose(right, left, is_left);
    own_values[item] = taken.value;
    own_sources[item] = taken.slot;

    let next = head_at(taken.slot + 1u);
    left = choose(left, next, is_left);
    right = choose(next, right, is_left);
}

// Merges the runs from `start` to `middle` and from there to `end`, and takes the items that follow the first `skipped` of the result.
fn merge_items(start: u32, middle: u32, end: u32, skipped: u32) {
    // A binary search for how many of the skipped elements are from the left run.
    var low = skipped - min(skipped, end - middle);
    var high = min(skipped, middle - start);
    while low < high {
        let count = (low + high) / 2u;
        let is_more = key_of(read_slot(start + count)) <= key_of(read_slot(middle + skipped - 1u - count));
        low = select(low, count + 1u, is_more);
        high = select(count, high, is_more);
    }

    left = head_at(start + low);
    right = head_at(middle + skipped - low);
    take_lesser(ITEM_NUMBER, middle, end);
}
