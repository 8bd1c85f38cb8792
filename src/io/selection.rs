//! The part of a stored array that is to be read.

use std::ops::Bound;

use crate::Result;
use crate::layout::{Block, Layout};

/// `len` indices of one axis, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub start: usize,
    pub step: usize,
    pub len: usize,
}

impl Span {
    pub fn whole(len: usize) -> Self {
        Self { start: 0, step: 1, len }
    }

    /// One past its last index.
    pub fn end(self) -> usize {
        if self.len == 0 { self.start } else { self.start + (self.len - 1) * self.step + 1 }
    }

    /// `len` of its own indices, from number `first`.
    pub fn part(self, first: usize, len: usize) -> Self {
        Self { start: if len == 0 { 0 } else { self.start + first * self.step }, len, ..self }
    }
}

/// A span for each stored axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Selection(pub Vec<Span>);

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

    /// The selected elements of an array that has `layout`.
    pub fn within(&self, layout: Layout) -> Result<Layout> {
        self.0.iter().enumerate().try_fold(layout, |layout, (axis, span)| {
            layout.slice(axis, Bound::Included(span.start), Bound::Excluded(span.end()))?.step(axis, span.step as isize)
        })
    }
}
