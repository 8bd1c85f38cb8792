//! Cutting a selection into *pieces*: its share of each cell of a regular grid, such as that of a dataset's chunks.

use crate::io::common::{Selection, Span};
use crate::layout::Block;

/// The pieces of a selection, which is not empty.
pub(super) struct Pieces<'a> {
    pub selection: &'a Selection,
    /// The extent of a cell of the grid.
    pub cell: &'a [usize],
}

/// What one cell has of the selection, which is never nothing.
pub(super) struct Piece {
    /// The cell's first index.
    pub origin: Vec<usize>,
    /// The piece's elements, by the dataset's indices.
    pub picked: Selection,
    /// Where they belong in the array that is being read.
    pub place: Block,
}

impl Pieces<'_> {
    /// How many cells along `axis` have a share of the selection.
    fn count_along(&self, axis: usize) -> usize {
        let span = self.selection.0[axis];
        let cell = self.cell[axis];
        if span.step >= cell { span.len } else { (span.end() - 1) / cell - span.start / cell + 1 }
    }

    pub fn count(&self) -> usize {
        (0..self.cell.len()).map(|axis| self.count_along(axis)).product()
    }

    /// Piece number `number`, counted in row-major order.
    pub fn get(&self, mut number: usize) -> Piece {
        let rank = self.cell.len();
        let mut piece = Piece {
            origin: vec![0; rank],
            picked: self.selection.clone(),
            place: Block { start: vec![0; rank], shape: vec![0; rank] },
        };
        for axis in (0..rank).rev() {
            let along = number % self.count_along(axis);
            number /= self.count_along(axis);

            // Steps as long as a cell pass some cells by, so then each index has a cell of its own.
            let span = self.selection.0[axis];
            let cell = self.cell[axis];
            let cell_index =
                if span.step >= cell { (span.start + along * span.step) / cell } else { span.start / cell + along };
            let origin = cell_index * cell;

            let selected_before = |index: usize| index.saturating_sub(span.start).div_ceil(span.step).min(span.len);
            let first = selected_before(origin);
            let len = selected_before(origin + cell) - first;
            piece.origin[axis] = origin;
            piece.picked.0[axis] = span.part(first, len);
            piece.place.start[axis] = first;
            piece.place.shape[axis] = len;
        }
        piece
    }
}

impl Piece {
    /// What is picked, counted from the cell's origin.
    pub fn within_cell(&self) -> Selection {
        let spans = self.picked.0.iter().zip(&self.origin);
        Selection(spans.map(|(span, origin)| Span { start: span.start - origin, ..*span }).collect())
    }
}
