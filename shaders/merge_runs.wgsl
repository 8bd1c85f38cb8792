// Finds the two runs that a tile of a merge's result is made from. Tiles are numbered through all lines.

struct Runs {
    // Where the left run starts in the array. The right one follows it.
    start: u32,
    left_len: u32,
    right_len: u32,
    // The elements of the merged run that come before the tile.
    skipped: u32,
}

fn runs_of(number: u32) -> Runs {
    let line = number / params.parts;
    let part = number % params.parts;
    let first_part = part & ~(2u * params.parts_per_run - 1u);

    let run_len = params.parts_per_run * TILE;
    let rest = params.len - first_part * TILE;
    let left_len = min(run_len, rest);
    return Runs(line * params.len + first_part * TILE, left_len, min(run_len, rest - left_len), (part - first_part) * TILE);
}
