// Sorts a tile, which has some short lines or one part of a long one.
//
// Each line has `1 << params.line_bits` slots. The spare ones get the greatest key, so they stay at the end. The first `params.kept`
// elements of each part are written. The generator gives `IS_INTERLEAVED`, `sort_own_items` and `index_of`.

var<private> first_line: u32;
// Which part of its line the tile has.
var<private> part: u32;

// The slot that is loaded or written as number `number`. Neighbouring numbers are neighbours in the buffers.
fn slot_of(number: u32) -> u32 {
    if !IS_INTERLEAVED {
        return number;
    }
    let tile_bits = firstTrailingBit(TILE) - params.line_bits;
    return ((number << params.line_bits) % TILE) | (number >> tile_bits);
}

fn line_of(slot: u32) -> u32 {
    return first_line + (slot >> params.line_bits);
}

// How far a slot is from the first of its line.
fn offset_of(slot: u32) -> u32 {
    return slot & ((1u << params.line_bits) - 1u);
}

fn has_element(slot: u32) -> bool {
    return (line_of(slot) < params.lines) & (part * TILE + offset_of(slot) < params.len);
}

// Where element `index` of a line lies, in an array whose lines have `len` elements.
fn position(line: u32, index: u32, len: u32) -> u32 {
    if !IS_INTERLEAVED {
        return line * len + index;
    }
    let outer = line / params.step;
    return (outer * len + index) * params.step + (line - outer * params.step);
}

fn load_slot(slot: u32) -> u32 {
    // The spare slots load the first element, because loads without a branch can all be under way at once.
    let source = select(0u, position(line_of(slot), part * TILE + offset_of(slot), params.len), has_element(slot));
    let padding = select(GREATEST_KEY ^ params.flip, GREATEST_KEY, IS_FLOAT);
    return select(padding, load_values(params.values_start + source), has_element(slot));
}

fn is_written(slot: u32) -> bool {
    return has_element(slot) & (offset_of(slot) < params.kept);
}

fn destination(slot: u32) -> u32 {
    return position(line_of(slot), part * params.kept + offset_of(slot), params.sorted_len);
}

fn write_value(slot: u32) {
    if is_written(slot) {
        store_sorted_values(destination(slot), read_slot(slot));
    }
}

fn write_index(slot: u32) {
    if is_written(slot) {
        let index = part * TILE + offset_of(read_slot(slot));
        store_sorted_indices(destination(slot), index_of(line_of(slot), index));
    }
}

// Puts two neighbouring items in order. Equal ones stay as they are.
fn order_items(first: u32) {
    let values = vec2(own_values[first], own_values[first + 1u]);
    let origins = vec2(own_origins[first], own_origins[first + 1u]);
    let is_swapped = key_of(values.y) < key_of(values.x);
    own_values[first] = select(values.x, values.y, is_swapped);
    own_values[first + 1u] = select(values.y, values.x, is_swapped);
    own_origins[first] = select(origins.x, origins.y, is_swapped);
    own_origins[first + 1u] = select(origins.y, origins.x, is_swapped);
}

fn run(group: u32, thread: u32) {
    first_line = group / params.parts * (TILE >> params.line_bits);
    part = group % params.parts;

    own_values[ITEM_NUMBER] = load_slot(slot_of(ITEM_NUMBER * WORKGROUP_SIZE + thread));
    tile[place_of(slot_of(ITEM_NUMBER * WORKGROUP_SIZE + thread))] = own_values[ITEM_NUMBER];
    workgroupBarrier();

    let first_slot = thread * ITEMS;
    own_values[ITEM_NUMBER] = read_slot(first_slot + ITEM_NUMBER);
    own_origins[ITEM_NUMBER] = first_slot + ITEM_NUMBER;
    sort_own_items();

    for (var run_len = ITEMS; run_len < (1u << params.line_bits); run_len *= 2u) {
        share_values(thread);
        let start = first_slot & ~(2u * run_len - 1u);
        merge_items(start, start + run_len, start + 2u * run_len, first_slot - start);
        if HAS_INDICES {
            share_origins(thread);
            own_origins[ITEM_NUMBER] = read_slot(own_sources[ITEM_NUMBER]);
        }
    }

    if HAS_VALUES {
        share_values(thread);
        write_value(slot_of(ITEM_NUMBER * WORKGROUP_SIZE + thread));
    }
    if HAS_INDICES {
        share_origins(thread);
        write_index(slot_of(ITEM_NUMBER * WORKGROUP_SIZE + thread));
    }
}
