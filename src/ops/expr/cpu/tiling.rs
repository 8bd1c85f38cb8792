//! Cuts nested loops into tiles, and moves a tile's elements between an array and a register.
//!
//! A *tile* is some rows of some columns: a block of the innermost loop and of one other. A *register* is a small array that holds
//! one tile, row after row without gaps. An *operand* is one of the arrays that the loops walk through.

use crate::layout::{Loop, add_offsets, loop_count};

/// The elements in a register. A handful of complex registers then fill the first-level cache.
pub(super) const TILE_LEN: usize = 512;
/// The columns of a tile that one operand is transposed in, so that both directions use whole cache lines.
const TRANSPOSING_COLUMNS: usize = 32;
/// Elements that are further apart than this seldom share a cache line.
const LONGEST_NEAR_STRIDE: isize = 8;

/// The division of some loops into numbered tiles.
pub(super) struct Tiling {
    /// The innermost loop, which runs along a tile's rows.
    columns: Loop,
    /// The loop that runs from row to row.
    rows: Loop,
    /// The columns of a full tile.
    tile_columns: usize,
    /// The rows of a full tile.
    tile_rows: usize,
    /// The loops from tile to tile: along the columns, along the rows, and then the other loops.
    grid: Vec<Loop>,
}

/// One tile of a [`Tiling`]. It is moved from place to place, so that a loop over tiles allocates nothing.
pub(super) struct Tile<'a> {
    pub columns: usize,
    pub rows: usize,
    /// The offset of its first element in each operand. Its user may add to them, until the next move.
    pub offsets: Vec<isize>,
    /// The offsets as the last move left them.
    own_offsets: Vec<isize>,
    /// The tile's number among all tiles.
    index: usize,
    /// The tile's number among the tiles along the columns.
    across: usize,
    tiling: &'a Tiling,
}

/// How far apart a tile's elements are in an array or a register, in elements.
#[derive(Clone, Copy)]
pub(super) struct TileStrides {
    pub along_row: isize,
    pub between_rows: isize,
}

impl Tiling {
    /// Tiles `loops`, which are given innermost first and have strides for that many `operands`. No loop may be empty.
    pub fn new(mut loops: Vec<Loop>, operands: usize) -> Self {
        loops.resize(loops.len().max(2), Loop::unit(operands));
        let columns = loops.remove(0);
        let transposed = loops.iter().position(|other| is_transposed(&columns, other));
        let rows = loops.remove(transposed.unwrap_or(0));

        let most_columns = if transposed.is_some() { TRANSPOSING_COLUMNS.max(TILE_LEN / rows.len) } else { TILE_LEN };
        let tile_columns = columns.len.min(most_columns);
        let tile_rows = rows.len.min(TILE_LEN / tile_columns);

        let over_tiles = [in_steps_of(tile_columns, &columns), in_steps_of(tile_rows, &rows)];
        let grid = over_tiles.into_iter().chain(loops).collect();
        Self { columns, rows, tile_columns, tile_rows, grid }
    }

    /// The number of tiles.
    pub fn count(&self) -> usize {
        loop_count(&self.grid)
    }

    /// The elements in a full tile.
    pub fn tile_len(&self) -> usize {
        self.tile_columns * self.tile_rows
    }

    /// Makes tile number `index`.
    pub fn tile(&self, index: usize) -> Tile<'_> {
        let offsets = vec![0; self.columns.strides.len()];
        let mut tile =
            Tile { columns: 0, rows: 0, own_offsets: offsets.clone(), offsets, index, across: 0, tiling: self };
        self.move_to(index, &mut tile);
        tile
    }

    /// Turns `tile` into tile number `index`.
    pub fn move_to(&self, index: usize, tile: &mut Tile) {
        let is_next = index == tile.index.wrapping_add(1);
        tile.index = index;

        // The usual move is to the next tile along the columns, which needs no division.
        if is_next && tile.across + 1 < self.grid[0].len {
            tile.across += 1;
            tile.columns = self.tile_columns.min(self.columns.len - tile.across * self.tile_columns);
            for (offset, stride) in tile.own_offsets.iter_mut().zip(&self.grid[0].strides) {
                *offset += stride;
            }
            tile.offsets.copy_from_slice(&tile.own_offsets);
            return;
        }

        let across = index % self.grid[0].len;
        let down = index / self.grid[0].len % self.grid[1].len;
        tile.across = across;
        tile.columns = self.tile_columns.min(self.columns.len - across * self.tile_columns);
        tile.rows = self.tile_rows.min(self.rows.len - down * self.tile_rows);
        tile.offsets.fill(0);
        add_offsets(&self.grid, index, &mut tile.offsets);
        tile.own_offsets.copy_from_slice(&tile.offsets);
    }
}

/// Whether some operand has its neighbouring elements along `other`, and distant ones along `columns`.
fn is_transposed(columns: &Loop, other: &Loop) -> bool {
    let mut strides = columns.strides.iter().zip(&other.strides);
    strides.any(|(along_columns, along_other)| along_other.abs() == 1 && along_columns.abs() > LONGEST_NEAR_STRIDE)
}

/// The loop that visits every `step`th index of `whole`.
fn in_steps_of(step: usize, whole: &Loop) -> Loop {
    Loop { len: whole.len.div_ceil(step), strides: whole.strides.iter().map(|stride| stride * step as isize).collect() }
}

/// Calls `$tile.$function::<T>` with a `T` of `$size` bytes.
macro_rules! by_size {
    ($size:expr, $tile:ident.$function:ident($($argument:expr),*)) => {
        match $size {
            1 => $tile.$function::<u8>($($argument),*),
            2 => $tile.$function::<u16>($($argument),*),
            4 => $tile.$function::<u32>($($argument),*),
            8 => $tile.$function::<[u32; 2]>($($argument),*),
            _ => $tile.$function::<[u64; 2]>($($argument),*),
        }
    };
}

impl Tile<'_> {
    pub fn len(&self) -> usize {
        self.columns * self.rows
    }

    /// How far apart the tile's elements are in `operand`.
    pub fn strides(&self, operand: usize) -> TileStrides {
        TileStrides { along_row: self.tiling.columns.strides[operand], between_rows: self.tiling.rows.strides[operand] }
    }

    fn strides_in_register(&self) -> TileStrides {
        TileStrides { along_row: 1, between_rows: self.columns as isize }
    }

    /// Whether the tile lies in `operand` as it does in a register.
    pub fn is_contiguous(&self, operand: usize) -> bool {
        let TileStrides { along_row, between_rows } = self.strides(operand);
        (along_row == 1 || self.columns == 1) && (self.rows == 1 || between_rows == self.columns as isize)
    }

    /// Fills `offsets` with the offset in `operand` of each of the tile's elements.
    pub fn list_offsets(&self, operand: usize, offsets: &mut [u32]) {
        let strides = self.strides(operand);
        for (row, offsets_of_row) in offsets.chunks_mut(self.columns).enumerate() {
            let mut next = (self.offsets[operand] + row as isize * strides.between_rows) as u32;
            for offset in offsets_of_row {
                *offset = next;
                next = next.wrapping_add(strides.along_row as u32);
            }
        }
    }

    /// Copies the tile from `operand` to `register`.
    ///
    /// # Safety
    /// `first` is the tile's first element in `operand`, whose elements have `size` bytes, and `register` is apart from it.
    pub unsafe fn gather(&self, operand: usize, size: usize, first: *const u8, register: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { by_size!(size, self.copy(first, self.strides(operand), register, self.strides_in_register())) }
    }

    /// Copies the tile from `register` to `operand`.
    ///
    /// # Safety
    /// `first` is the tile's first element in `operand`, whose elements have `size` bytes, and `register` is apart from it.
    pub unsafe fn scatter(&self, operand: usize, size: usize, register: *const u8, first: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { by_size!(size, self.copy(register, self.strides_in_register(), first, self.strides(operand))) }
    }

    /// Copies the tile's elements between two places, each of which has strides of its own.
    ///
    /// # Safety
    /// `from` and `to` each have an element of `T` for each of the tile's, and they do not overlap.
    unsafe fn copy<T: Copy>(&self, from: *const u8, from_strides: TileStrides, to: *mut u8, to_strides: TileStrides) {
        for row in 0..self.rows as isize {
            // SAFETY: the caller's promise.
            unsafe {
                let from = from.cast::<T>().offset(row * from_strides.between_rows);
                let to = to.cast::<T>().offset(row * to_strides.between_rows);
                match (from_strides.along_row, to_strides.along_row) {
                    (1, 1) => to.copy_from_nonoverlapping(from, self.columns),
                    (0, 1) => std::slice::from_raw_parts_mut(to, self.columns).fill(*from),
                    (from_step, to_step) => {
                        for column in 0..self.columns as isize {
                            *to.offset(column * to_step) = *from.offset(column * from_step);
                        }
                    }
                }
            }
        }
    }
}
