//! The shares that a grid of chunks cuts a selection into.

use crate::io::selection::{Selection, Span};
use crate::layout::Block;

pub(super) struct Pieces<'a> {
    pub selection: &'a Selection,
    /// The extent of a cell of the grid.
    pub cell: &'a [usize],
}

/// What one cell has of the selection, which is never nothing.
pub(super) struct Piece {
    /// The cell's first index.
    pub origin: Vec<usize>,
    /// By the dataset's indices.
    pub picked: Selection,
    /// By the indices of the array that is being read.
    pub place: Block,
}

impl Pieces<'_> {
    fn count_along(&self, axis: usize) -> usize {
        let (span, cell) = (self.selection.0[axis], self.cell[axis]);
        if span.step >= cell { span.len } else { (span.end() - 1) / cell - span.start / cell + 1 }
    }

    pub fn count(&self) -> usize {
        (0..self.cell.len()).map(|axis| self.count_along(axis)).product()
    }

    /// In row-major order.
    pub fn get(&self, mut number: usize) -> Piece {
        let rank = self.cell.len();
        let mut piece = Piece {
            origin: vec![0; rank],
            picked: self.selection.clone(),
            place: Block { start: vec![0; rank], shape: vec![0; rank] },
        };
        for axis in (0..rank).rev() {
            let (span, cell, along) = (self.selection.0[axis], self.cell[axis], number % self.count_along(axis));
            number /= self.count_along(axis);
            let origin = cell
                * if span.step >= cell { (span.start + along * span.step) / cell } else { span.start / cell + along };
            let before = |index: usize| index.saturating_sub(span.start).div_ceil(span.step).min(span.len);
            let (first, len) = (before(origin), before(origin + cell) - before(origin));
            piece.origin[axis] = origin;
            piece.picked.0[axis] = span.part(first, len);
            (piece.place.start[axis], piece.place.shape[axis]) = (first, len);
        }
        piece
    }
}

impl Piece {
    /// What is picked, counted from the cell's origin.
    pub fn within_cell(&self) -> Selection {
        Selection(
            self.picked
                .0
                .iter()
                .zip(&self.origin)
                .map(|(span, origin)| Span { start: span.start - origin, ..*span })
                .collect(),
        )
    }
}
