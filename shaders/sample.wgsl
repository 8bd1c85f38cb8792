// Finds the pixels around a point. The generator adds `Params`, IS_NEAREST, BORDER and `visit`.

const ZERO_BORDER = 1u;
const WRAP_BORDER = 2u;

// A point along one axis: `cell + fraction`.
struct Point {
    cell: i32,
    fraction: f32,
    is_finite: bool,
}

// The pixels on either side of a point.
struct Pair {
    pixels: vec2<u32>,
    weights: vec2<f32>,
}

// `step` and `start` are 64-bit fixed-point numbers, low word first.
fn locate(index: u32, step: vec2<u32>, start: vec2<u32>, coordinate: f32) -> Point {
    let low = index * step.x + start.x;
    let high = index * step.y + mul_high(index, step.x) + start.y + u32(low < start.x);
    let moved = clamp(select(0.0, coordinate, is_finite(coordinate)), -0x1p30f, 0x1p30f);
    let fraction = f32(low >> 8u) * 0x1p-24f + (moved - floor(moved));
    return Point(bitcast<i32>(high) + i32(floor(moved)) + i32(fraction), fraction - floor(fraction), is_finite(coordinate));
}

// Unsigned, since drivers differ on the remainder of a negative number.
fn wrapped(pixel: i32, len: u32) -> u32 {
    return select(u32(pixel) % len, len - 1u - u32(-1 - pixel) % len, pixel < 0);
}

fn around(point: Point, len: u32) -> Pair {
    let fraction = select(point.fraction, f32(point.fraction >= 0.5), IS_NEAREST);
    let cells = point.cell + vec2(0, 1);
    let inside = clamp(cells, vec2(0), vec2(i32(len) - 1));
    var pair = Pair(vec2<u32>(inside), select(vec2(0.0), vec2(1.0 - fraction, fraction), point.is_finite));
    if BORDER == ZERO_BORDER {
        pair.weights = select(vec2(0.0), pair.weights, cells == inside);
    }
    if BORDER == WRAP_BORDER && any(cells != inside) {
        pair.pixels = vec2(wrapped(cells.x, len), wrapped(cells.y, len));
    }
    return pair;
}

// A point's texture coordinate, and the weight that makes a clamping sampler fade to a zero border.
fn for_sampler(point: Point, len: u32) -> vec2<f32> {
    let cell = select(f32(point.cell), f32(wrapped(point.cell, len)), BORDER == WRAP_BORDER);
    let weights = around(point, len).weights;
    return vec2((cell + point.fraction + 0.5) / f32(len), weights.x + weights.y);
}
