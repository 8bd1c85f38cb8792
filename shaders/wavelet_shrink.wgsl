// Soft thresholding of wavelet coefficients, several levels at once. The generator adds AXES and `locate`.
//
// A level is a sparse matrix for each of three axes, from the samples of a band to pairs of a coarse coefficient and its
// detail. A block is one pair on each axis. Its coefficients go to `scratch`, each in a plane of its own, the coarse one first.

// One of the batch.
struct Image {
    band_start: u32,
    scratch_start: u32,
}

// The samples that are transformed. Sample `i` is element `i + shift`, wrapped around.
struct Band {
    start: u32,
    lens: vec3<u32>,
    strides: vec3<u32>,
    shifts: vec3<u32>,
}

struct Level {
    pairs: vec3<u32>,
    blocks: u32,
    // Of its planes in `scratch`.
    start: u32,
    coarse_band_is: u32,
    // Where in the table each axis's matrix starts, and how long its rows are: for the way down, and for the way up.
    down: vec3<u32>,
    down_widths: vec3<u32>,
    up: vec3<u32>,
    up_widths: vec3<u32>,
}

const DROPPED = 0u;
const SHRUNK = 2u;

// One place in a row of a matrix.
struct Term {
    index: u32,
    low: f32,
    high: f32,
}

fn level_at(image: Image, number: u32) -> Level {
    let first = load_table(5u * number);
    let second = load_table(5u * number + 1u);
    let blocks = first.x * first.y * first.z;
    return Level(
        first.xyz, blocks, image.scratch_start + first.w, second.w,
        second.xyz, load_table(5u * number + 2u).xyz, load_table(5u * number + 3u).xyz, load_table(5u * number + 4u).xyz,
    );
}

// Rows lie side by side, so the `offset` of a row's next term is greater by the number of rows.
fn term_at(matrix: u32, row: u32, offset: u32) -> Term {
    let entry = load_table(matrix + row + offset);
    return Term(entry.x, bitcast<f32>(entry.y), bitcast<f32>(entry.z));
}

fn given_band(image: Image) -> Band {
    return Band(
        image.band_start,
        vec3(params.len_x, params.len_y, params.len_z),
        vec3(params.stride_x, params.stride_y, params.stride_z),
        vec3(params.shift_x, params.shift_y, params.shift_z),
    );
}

fn coarse_band(level: Level) -> Band {
    return Band(level.start, level.pairs, vec3(level.pairs.y * level.pairs.z, level.pairs.z, 1u), vec3(0u));
}

fn split(index: u32, lens: vec3<u32>) -> vec3<u32> {
    let row = index / lens.z;
    return vec3(row / lens.y, row % lens.y, index - row * lens.z);
}

fn place_in(band: Band, sample: vec3<u32>) -> u32 {
    let moved = sample + band.shifts;
    let offsets = select(moved, moved - band.lens, moved >= band.lens) * band.strides;
    return band.start + offsets.x + offsets.y + offsets.z;
}

// Written so that NaN passes through.
fn shrunk(value: vec2<f32>) -> vec2<f32> {
    let threshold = bitcast<f32>(params.threshold);
    let size = c_abs(value);
    return select(value * (1.0 - threshold / size), vec2(0.0), size <= threshold);
}

fn store_planes(level: Level, block: u32, plane: u32, values: vec4<f32>) {
    var first = shrunk(values.xy);
    if plane == 0u && level.coarse_band_is != SHRUNK {
        first = select(values.xy, vec2(0.0), level.coarse_band_is == DROPPED);
    }
    store_scratch(level.start + plane * level.blocks + block, first);
    store_scratch(level.start + (plane + 1u) * level.blocks + block, shrunk(values.zw));
}

fn load_planes(level: Level, block: u32, plane: u32, z: Term) -> vec2<f32> {
    let place = level.start + plane * level.blocks + block;
    return load_scratch(place) * z.low + load_scratch(place + level.blocks) * z.high;
}

// Each `vec4` holds the coarse coefficient and the detail along z.
fn analyse(band: Band, level: Level, block: u32) {
    let pair = split(block, level.pairs);
    var low_low = vec4(0.0);
    var low_high = vec4(0.0);
    var high_low = vec4(0.0);
    var high_high = vec4(0.0);
    for (var i = 0u; i < level.down_widths.x * level.pairs.x; i += level.pairs.x) {
        let x = term_at(level.down.x, pair.x, i);
        for (var j = 0u; j < level.down_widths.y * level.pairs.y; j += level.pairs.y) {
            let y = term_at(level.down.y, pair.y, j);
            var row = vec4(0.0);
            for (var k = 0u; k < level.down_widths.z * level.pairs.z; k += level.pairs.z) {
                let z = term_at(level.down.z, pair.z, k);
                let sample = load_band(place_in(band, vec3(x.index, y.index, z.index)));
                row += vec4(sample * z.low, sample * z.high);
            }
            low_low += row * (x.low * y.low);
            low_high += row * (x.low * y.high);
            high_low += row * (x.high * y.low);
            high_high += row * (x.high * y.high);
        }
    }
    store_planes(level, block, 0u, low_low);
    if AXES > 1u {
        store_planes(level, block, 2u, low_high);
    }
    if AXES > 2u {
        store_planes(level, block, 4u, high_low);
        store_planes(level, block, 6u, high_high);
    }
}

// What one level adds to a sample of `band`.
fn synthesise(band: Band, level: Level, sample: vec3<u32>) -> vec2<f32> {
    var sum = vec2(0.0);
    for (var i = 0u; i < level.up_widths.x * band.lens.x; i += band.lens.x) {
        let x = term_at(level.up.x, sample.x, i);
        for (var j = 0u; j < level.up_widths.y * band.lens.y; j += band.lens.y) {
            let y = term_at(level.up.y, sample.y, j);
            for (var k = 0u; k < level.up_widths.z * band.lens.z; k += band.lens.z) {
                let z = term_at(level.up.z, sample.z, k);
                let block = (x.index * level.pairs.y + y.index) * level.pairs.z + z.index;
                sum += load_planes(level, block, 0u, z) * (x.low * y.low);
                if AXES > 1u {
                    sum += load_planes(level, block, 2u, z) * (x.low * y.high);
                }
                if AXES > 2u {
                    sum += load_planes(level, block, 4u, z) * (x.high * y.low);
                    sum += load_planes(level, block, 6u, z) * (x.high * y.high);
                }
            }
        }
    }
    return sum;
}

// A thread for each block of each level. The coarsest come first, as they take longest.
fn down(index: u32) {
    let image = locate(index / params.blocks);
    var block = index % params.blocks;
    var level = level_at(image, params.end_level - 1u);
    for (var number = params.end_level - 1u; block >= level.blocks; number--) {
        block -= level.blocks;
        level = level_at(image, number - 1u);
    }
    analyse(given_band(image), level, block);
}

// A thread for each sample.
fn up(index: u32) {
    let samples = params.len_x * params.len_y * params.len_z;
    let image = locate(index / samples);
    let band = given_band(image);
    let sample = split(index % samples, band.lens);
    var sum = vec2(0.0);
    for (var number = params.first_level; number < params.end_level; number++) {
        sum += synthesise(band, level_at(image, number), sample);
    }
    store_band(place_in(band, sample), sum);
}

// A workgroup for each image. Here each level transforms the coarse band of the one before it.
fn down_and_up(group: u32, thread: u32) {
    let image = locate(group);
    for (var number = params.first_level; number < params.end_level; number++) {
        let band = coarse_band(level_at(image, number - 1u));
        let level = level_at(image, number);
        for (var block = thread; block < level.blocks; block += WORKGROUP_SIZE) {
            analyse(band, level, block);
        }
        storageBarrier();
    }
    for (var number = params.end_level; number > params.first_level; number--) {
        let finer = level_at(image, number - 2u);
        let band = coarse_band(finer);
        let level = level_at(image, number - 1u);
        for (var index = thread; index < finer.blocks; index += WORKGROUP_SIZE) {
            store_band(band.start + index, synthesise(band, level, split(index, band.lens)));
        }
        storageBarrier();
    }
}
