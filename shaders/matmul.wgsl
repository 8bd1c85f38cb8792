// One tile of one matrix product. Each of the 16 x 16 threads keeps TALL x WIDE results, 16 apart. The generator adds
// the constants for the operands, `matrix_offsets`, and the steps on a thread's block.

const SIDE = 16u;
const TILE_DEPTH = 8u;
const TILE_ROWS = SIDE * TALL;
const TILE_COLUMNS = SIDE * WIDE;

alias Block = array<Element, TALL * WIDE>;

struct Tile {
    // Of the matrix in the left operand, the right one and the output.
    starts: vec3<u32>,
    corner: vec2<u32>,
}

// The padding spreads writes that run along the depth over the banks.
var<workgroup> left_tile: array<array<Element, TILE_ROWS + 4u>, TILE_DEPTH>;
var<workgroup> right_tile: array<array<Element, TILE_COLUMNS + 4u>, TILE_DEPTH>;

// Neighbouring threads fetch along whichever direction is contiguous.
fn fetch_left(tile: Tile, depth: u32, number: u32) {
    let k = select(number / TILE_ROWS, number % TILE_DEPTH, LEFT_IS_ROW_MAJOR);
    let row = select(number % TILE_ROWS, number / TILE_DEPTH, LEFT_IS_ROW_MAJOR);
    var value = Element();
    if tile.corner.x + row < params.rows && depth + k < params.end {
        value = left_at(tile.starts.x + (tile.corner.x + row) * params.left_down + (depth + k) * params.left_across);
    }
    left_tile[k][row] = value;
}

fn fetch_right(tile: Tile, depth: u32, number: u32) {
    let k = select(number % TILE_DEPTH, number / TILE_COLUMNS, RIGHT_IS_ROW_MAJOR);
    let column = select(number / TILE_DEPTH, number % TILE_COLUMNS, RIGHT_IS_ROW_MAJOR);
    var value = Element();
    if tile.corner.y + column < params.columns && depth + k < params.end {
        value = right_at(tile.starts.y + (depth + k) * params.right_down + (tile.corner.y + column) * params.right_across);
    }
    right_tile[k][column] = value;
}

fn store_sum(tile: Tile, in_tile: vec2<u32>, sum: Element) {
    let at = tile.corner + in_tile;
    if at.x < params.rows && at.y < params.columns {
        let place = tile.starts.z + at.x * params.output_down + at.y * params.output_across;
        var total = sum;
        if params.first > 0u {
            total += load_output(place);
        }
        store_output(place, total);
    }
}

fn run(group: u32, thread: u32) {
    let across = (params.columns + TILE_COLUMNS - 1u) / TILE_COLUMNS;
    let down = (params.rows + TILE_ROWS - 1u) / TILE_ROWS;
    let matrix = group / across / down;
    let starts = vec3(params.left_start, params.right_start, params.output_start) + matrix_offsets(matrix);
    let tile = Tile(starts, vec2(group / across % down * TILE_ROWS, group % across * TILE_COLUMNS));
    let at = select(vec2(thread % SIDE, thread / SIDE), vec2(thread / SIDE, thread % SIDE), OUTPUT_IS_ROW_MAJOR);
    var sums = Block();
    for (var depth = params.first; depth < params.end; depth += TILE_DEPTH) {
        fetch_tiles(tile, depth, thread);
        workgroupBarrier();
        accumulate(&sums, at);
        workgroupBarrier();
    }
    store_block(tile, sums, at);
}
