// Finds the pixels around a point. The generator adds `border.wgsl`, `Params`, IS_NEAREST, BORDER and `visit`.

const IS_REFLECTED = BORDER == REFLECT_BORDER || BORDER == MIRROR_BORDER;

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

// The pixel that the border gives for one that may be outside.
fn source_pixel(pixel: i32, len: u32) -> u32 {
    if u32(pixel) < len {
        return u32(pixel);
    }
    return source_beyond_edge(BORDER, pixel < 0, select(u32(pixel) - len, u32(-1 - pixel), pixel < 0), len);
}

fn around(point: Point, len: u32) -> Pair {
    let fraction = select(point.fraction, f32(point.fraction >= 0.5), IS_NEAREST);
    let cells = point.cell + vec2(0, 1);
    let inside = clamp(cells, vec2(0), vec2(i32(len) - 1));
    var pair = Pair(vec2<u32>(inside), select(vec2(0.0), vec2(1.0 - fraction, fraction), point.is_finite));
    if BORDER == ZERO_BORDER {
        pair.weights = select(vec2(0.0), pair.weights, cells == inside);
    }
    if (BORDER == WRAP_BORDER || IS_REFLECTED) && any(cells != inside) {
        pair.pixels = vec2(source_pixel(cells.x, len), source_pixel(cells.y, len));
    }
    return pair;
}

// A point's texture coordinate, and the weight that makes a clamping sampler fade to a zero border.
fn for_sampler(point: Point, len: u32) -> vec2<f32> {
    let pair = around(point, len);
    var place = select(f32(point.cell), f32(pair.pixels.x), BORDER == WRAP_BORDER) + point.fraction;
    if IS_REFLECTED {
        place = f32(pair.pixels.x) + point.fraction * (f32(pair.pixels.y) - f32(pair.pixels.x));
    }
    return vec2((place + 0.5) / f32(len), pair.weights.x + pair.weights.y);
}
