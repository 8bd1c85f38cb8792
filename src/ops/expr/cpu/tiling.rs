//! Cuts nested loops into tiles, and moves a tile's elements between an array and a packed register.

use crate::layout::{Loop, add_offsets, loop_count};

/// The elements in a register. A handful of complex registers then fill the first-level cache.
pub(super) const TILE_LEN: usize = 512;
/// The columns of a tile that one operand is transposed in, so that both directions use whole cache lines.
const TRANSPOSING_COLUMNS: usize = 32;

/// A tile is some rows of some columns: a block of the innermost loop and of one other.
pub(super) struct Tiling {
    columns: Loop,
    rows: Loop,
    tile_columns: usize,
    tile_rows: usize,
    /// Over the tiles: along the columns, along the rows, and then the other loops.
    grid: Vec<Loop>,
}

pub(super) struct Tile<'a> {
    pub columns: usize,
    pub rows: usize,
    /// Of its first element in each operand.
    pub offsets: Vec<isize>,
    /// Those before its user added to them, its number, and its place along the columns.
    own_offsets: Vec<isize>,
    index: usize,
    across: usize,
    tiling: &'a Tiling,
}

impl Tiling {
    /// No loop may be empty.
    pub fn new(mut loops: Vec<Loop>, operands: usize) -> Self {
        loops.resize(loops.len().max(2), Loop::unit(operands));
        let columns = loops.remove(0);
        let crosses =
            |each: &Loop| each.strides.iter().zip(&columns.strides).any(|(s, column)| s.abs() == 1 && column.abs() > 8);
        let transposed = loops.iter().position(crosses);
        let rows = loops.remove(transposed.unwrap_or(0));
        let most_columns = if transposed.is_some() { TRANSPOSING_COLUMNS.max(TILE_LEN / rows.len) } else { TILE_LEN };
        let tile_columns = columns.len.min(most_columns);
        let tile_rows = rows.len.min(TILE_LEN / tile_columns);
        let in_steps = |each: &Loop, step: usize| Loop {
            len: each.len.div_ceil(step),
            strides: each.strides.iter().map(|stride| stride * step as isize).collect(),
        };
        let grid = [in_steps(&columns, tile_columns), in_steps(&rows, tile_rows)].into_iter().chain(loops).collect();
        Self { columns, rows, tile_columns, tile_rows, grid }
    }

    pub fn count(&self) -> usize {
        loop_count(&self.grid)
    }

    /// The elements in a full tile.
    pub fn tile_len(&self) -> usize {
        self.tile_columns * self.tile_rows
    }

    pub fn tile(&self, index: usize) -> Tile<'_> {
        let offsets = vec![0; self.columns.strides.len()];
        let mut tile =
            Tile { columns: 0, rows: 0, own_offsets: offsets.clone(), offsets, index, across: 0, tiling: self };
        self.move_to(index, &mut tile);
        tile
    }

    pub fn move_to(&self, index: usize, tile: &mut Tile) {
        // The usual move is to the next tile along the columns, which needs no division.
        if std::mem::replace(&mut tile.index, index).wrapping_add(1) == index && tile.across + 1 < self.grid[0].len {
            tile.across += 1;
            tile.columns = self.tile_columns.min(self.columns.len - tile.across * self.tile_columns);
            tile.own_offsets.iter_mut().zip(&self.grid[0].strides).for_each(|(offset, stride)| *offset += stride);
            return tile.offsets.copy_from_slice(&tile.own_offsets);
        }
        let (across, down) = (index % self.grid[0].len, index / self.grid[0].len % self.grid[1].len);
        tile.across = across;
        tile.columns = self.tile_columns.min(self.columns.len - across * self.tile_columns);
        tile.rows = self.tile_rows.min(self.rows.len - down * self.tile_rows);
        tile.offsets.fill(0);
        add_offsets(&self.grid, index, &mut tile.offsets);
        tile.own_offsets.copy_from_slice(&tile.offsets);
    }
}

/// Calls `$function::<T>` with a `T` of `$size` bytes.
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

    /// The strides of `operand` along a row and between rows.
    pub fn strides(&self, operand: usize) -> [isize; 2] {
        [self.tiling.columns.strides[operand], self.tiling.rows.strides[operand]]
    }

    /// Whether the tile lies in `operand` as it does in a register.
    pub fn is_contiguous(&self, operand: usize) -> bool {
        let [along, between] = self.strides(operand);
        (along == 1 || self.columns == 1) && (self.rows == 1 || between == self.columns as isize)
    }

    /// # Safety
    /// `first` is the tile's first element in `operand`, whose elements have `size` bytes, and `register` is apart from it.
    pub unsafe fn gather(&self, operand: usize, size: usize, first: *const u8, register: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { by_size!(size, self.copy(first, self.strides(operand), register, [1, self.columns as isize])) }
    }

    /// # Safety
    /// As for [`Self::gather`].
    pub unsafe fn scatter(&self, operand: usize, size: usize, register: *const u8, first: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { by_size!(size, self.copy(register, [1, self.columns as isize], first, self.strides(operand))) }
    }

    unsafe fn copy<T: Copy>(&self, from: *const u8, from_strides: [isize; 2], to: *mut u8, to_strides: [isize; 2]) {
        for row in 0..self.rows as isize {
            // SAFETY: promised to `gather` or `scatter`.
            unsafe {
                let (from, to) =
                    (from.cast::<T>().offset(row * from_strides[1]), to.cast::<T>().offset(row * to_strides[1]));
                match (from_strides[0], to_strides[0]) {
                    (1, 1) => to.copy_from_nonoverlapping(from, self.columns),
                    (0, 1) => std::slice::from_raw_parts_mut(to, self.columns).fill(*from),
                    (from_step, to_step) => {
                        (0..self.columns as isize)
                            .for_each(|column| *to.offset(column * to_step) = *from.offset(column * from_step));
                    }
                }
            }
        }
    }
}
