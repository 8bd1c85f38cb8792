// What the factorisations of small matrices share. `ops/linalg/kernels/gpu/plan.rs` explains teams, slabs, footprints and items.
//
// The generator adds `Element` and its arithmetic, `load_work`, `store_work`, `sync`, `batch_offsets`, `extra_element` and `run`.
// All teams of a workgroup pass the same barriers, so every loop that has one depends only on the parameters.

const SMALLEST_TEAM = 4u;
const EPSILON = 0x1p-23f;
// The gain brings the greatest element to 2 to this power, from where fourth powers still fit, and far smaller squares do too.
const SCALED_EXPONENT = 22;

// A thread's place in its team, and what that team works on.
struct Team {
    // The thread's number in the workgroup, and in the team.
    thread: u32,
    member: u32,
    // Its column and row in the team's grid, which is `down` threads high.
    x: u32,
    y: u32,
    down: u32,
    // The team's number in the workgroup.
    slot: u32,
    matrix: u32,
    // The number of the slab's first column among the extra ones.
    first_column: u32,
    // Where the footprint starts.
    base: u32,
    // Spare teams keep step on the last item, and store nothing.
    is_spare: bool,
    is_spoiled: bool,
    // The exponent of the greatest element once it has been multiplied by the gain, which is less for the smallest matrices.
    scaled_exponent: i32,
    gain: f32,
    inverse_gain: f32,
}

var<private> team: Team;
var<workgroup> exchanged: array<vec4<f32>, WORKGROUP_SIZE>;
// The bits of the greatest part in each team's matrix.
var<workgroup> peaks: array<atomic<u32>, WORKGROUP_SIZE / SMALLEST_TEAM>;
// A number for each team that starts as 0, and that any of its threads may raise.
var<workgroup> marks: array<atomic<u32>, WORKGROUP_SIZE / SMALLEST_TEAM>;

fn from_real(a: f32) -> Element {
    return as_element(vec2(a, 0.0));
}

fn real_part(a: Element) -> f32 {
    return as_complex(a).x;
}

fn conjugate(a: Element) -> Element {
    return as_element(c_conj(as_complex(a)));
}

fn abs2(a: Element) -> f32 {
    return c_abs2(as_complex(a));
}

// The sum of the parts' magnitudes, which needs no square.
fn size_of(a: Element) -> f32 {
    return abs(as_complex(a).x) + abs(as_complex(a).y);
}

// The exponent of the greatest power of two that is not above `size`, limited so that its inverse is normal too.
fn exponent_of(size: f32) -> i32 {
    return clamp(i32((bitcast<u32>(size) >> 23u) & 0xffu) - 127, -126, 126);
}

fn power_of_two(exponent: i32) -> f32 {
    return bitcast<f32>(u32(clamp(exponent, -126, 126) + 127) << 23u);
}

// An element of the matrix.
fn main_at(row: u32, column: u32) -> Element {
    return load_work(team.base + row * params.columns + column);
}

fn set_main(row: u32, column: u32, value: Element) {
    store_work(team.base + row * params.columns + column, value);
}

// An element of the slab.
fn slab_at(row: u32, column: u32) -> Element {
    return load_work(team.base + params.rows * params.columns + row * params.slab + column);
}

fn set_slab(row: u32, column: u32, value: Element) {
    store_work(team.base + params.rows * params.columns + row * params.slab + column, value);
}

// Note 0 or 1 of a column.
fn note_at(note: u32, column: u32) -> f32 {
    return real_part(load_work(team.base + params.footprint - 1u - 2u * column - note));
}

fn set_note(note: u32, column: u32, value: f32) {
    store_work(team.base + params.footprint - 1u - 2u * column - note, from_real(value));
}

fn join_team(group: u32, thread: u32) {
    team.thread = thread;
    team.member = thread % params.team;
    team.x = team.member % params.across;
    team.y = team.member / params.across;
    team.down = params.team / params.across;
    team.slot = thread / params.team;

    let own_item = params.first_item + group * (WORKGROUP_SIZE / params.team) + team.slot;
    let item = min(own_item, params.end_item - 1u);
    team.is_spare = own_item != item;
    team.matrix = item / params.slabs;
    team.first_column = item % params.slabs * params.slab;
    team.base = select(team.slot, group, IS_IN_STORAGE) * params.footprint;

    if team.member == 0u {
        atomicStore(&peaks[team.slot], 0u);
        atomicStore(&marks[team.slot], 0u);
    }
    workgroupBarrier();
}

// An element of the operand. Of a Hermitian matrix, only the lower triangle and the diagonal's real parts are read.
fn input_element(start: u32, row: u32, column: u32) -> Element {
    let is_mirrored = IS_HERMITIAN && column > row;
    let place = select(vec2(row, column), vec2(column, row), is_mirrored);
    let element = load_input(start + place.x * params.input_down + place.y * params.input_across);
    if IS_HERMITIAN && row == column {
        return from_real(real_part(element));
    }
    return select(element, conjugate(element), is_mirrored);
}

// Fills the matrix and the slab. A spoiled matrix is replaced by zeros, so that the methods meet no NaN.
fn read_operands() {
    let start = params.input_start + batch_offsets(team.matrix).x;
    let elements = params.rows * params.columns;
    // The bits of magnitudes are in the same order as they are, with infinity and NaN last.
    var peak_bits = 0u;
    for (var place = team.member; place < elements; place += params.team) {
        let element = input_element(start, place / params.columns, place % params.columns);
        let bits = bitcast<vec2<u32>>(as_complex(element)) & vec2(0x7fffffffu);
        peak_bits = max(peak_bits, max(bits.x, bits.y));
        store_work(team.base + place, element);
    }
    atomicMax(&peaks[team.slot], peak_bits);
    workgroupBarrier();

    let peak = bitcast<f32>(atomicLoad(&peaks[team.slot]));
    team.is_spoiled = !is_finite(peak);
    team.gain = power_of_two(SCALED_EXPONENT - exponent_of(peak));
    team.inverse_gain = power_of_two(exponent_of(peak) - SCALED_EXPONENT);
    team.scaled_exponent = exponent_of(peak) + exponent_of(team.gain);
    // Each thread comes back to the elements that it wrote itself.
    for (var place = team.member; place < elements; place += params.team) {
        let element = load_work(team.base + place) * select(1.0, team.gain, NEEDS_GAIN);
        store_work(team.base + place, select(element, Element(), team.is_spoiled));
    }

    for (var place = team.member; place < params.rows * params.slab; place += params.team) {
        // The last slab may reach past the extra columns, and then repeats the last of them.
        let column = min(team.first_column + place % params.slab, params.extra_columns - 1u);
        store_work(team.base + elements + place, extra_element(place / params.slab, column));
    }
    sync();
}

// The sum of `value` over the threads in this one's column of the grid. There must be a `sync` before it is called again.
fn sum_down(value: vec4<f32>) -> vec4<f32> {
    exchanged[team.thread] = value;
    sync();
    let top = team.thread - team.y * params.across;
    var sum = vec4(0.0);
    for (var y = 0u; y < team.down; y++) {
        sum += exchanged[top + y * params.across];
    }
    return sum;
}

// `value`, or NaN if the matrix is spoiled.
fn checked(value: Element) -> Element {
    return select(value, as_element(vec2(nan_from(team.gain))), team.is_spoiled);
}

fn checked_real(value: f32) -> f32 {
    return select(value, nan_from(team.gain), team.is_spoiled);
}

// Whether this thread's column of the grid has an extra column to store.
fn has_extra_column() -> bool {
    return !team.is_spare && team.x < params.slab && team.first_column + team.x < params.extra_columns;
}

// Where the element of that column in a `row` goes, in a result that has the extra columns.
fn extra_place(row: u32) -> u32 {
    return (team.matrix * params.rows + row) * params.extra_columns + team.first_column + team.x;
}
