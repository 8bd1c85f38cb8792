// What lies beyond the edges of an axis.

const CLAMP_BORDER = 0u;
const ZERO_BORDER = 1u;
const WRAP_BORDER = 2u;
const REFLECT_BORDER = 3u;
const MIRROR_BORDER = 4u;

// The index that stands for a place outside an axis of `len`, with `gap` other places between it and the edge. The border is not
// ZERO_BORDER.
fn source_beyond_edge(border: u32, is_before: bool, gap: u32, len: u32) -> u32 {
    // Going outwards crosses the axis again and again, in laps. A mirror's laps leave out their first element.
    let skipped = u32(border == MIRROR_BORDER && len > 1u);
    let lap = gap / (len - skipped);
    let inwards = gap - lap * (len - skipped) + skipped;
    let starts_at_far_edge = border == WRAP_BORDER || (lap & 1u) == 1u;
    let index = select(len - 1u - inwards, inwards, is_before != starts_at_far_edge);
    return select(index, select(len - 1u, 0u, is_before), border == CLAMP_BORDER);
}
