//! The part of a stored array that is to be read.

use std::ops::Bound;

use crate::Result;
use crate::layout::{Block, Layout};

/// `len` indices of one axis, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: usize,
    pub step: usize,
    pub len: usize,
}

impl Span {
    /// Every index of an axis of length `len`.
    pub fn whole(len: usize) -> Self {
        Self { start: 0, step: 1, len }
    }

    /// One past the span's last index.
    pub fn end(self) -> usize {
        if self.len == 0 { self.start } else { self.start + (self.len - 1) * self.step + 1 }
    }

    /// Keeps `len` of the span's indices, beginning with its index number `first`.
    pub fn part(self, first: usize, len: usize) -> Self {
        Self { start: if len == 0 { 0 } else { self.start + first * self.step }, len, ..self }
    }
}

/// The elements to read: a span for each axis of the stored array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Selection(pub Vec<Span>);

impl Selection {
    pub fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().copied().map(Span::whole).collect())
    }

    pub fn of_block(block: &Block) -> Self {
        Self(block.start.iter().zip(&block.shape).map(|(&start, &len)| Span { start, step: 1, len }).collect())
    }

    pub fn shape(&self) -> Vec<usize> {
        self.0.iter().map(|span| span.len).collect()
    }

    /// Narrows the `layout` of the whole array to the selected elements.
    pub fn within(&self, mut layout: Layout) -> Result<Layout> {
        for (axis, span) in self.0.iter().enumerate() {
            layout = layout.slice(axis, Bound::Included(span.start), Bound::Excluded(span.end()))?;
            layout = layout.step(axis, span.step as isize)?;
        }
        Ok(layout)
    }
}
