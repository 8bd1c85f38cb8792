//! Dividing a scan into its independent pieces, and working on several at once.
//!
//! A piece is a slice, an echo, a repetition or the like, with all of its coils and frames. Pieces are numbered in row-major order,
//! and the image of one never depends on which others are worked on with it. larmor's own algorithms take them as views, in
//! [batches](batch::Batch). A user's steps get [copies](split), which are scans in their own right.

pub(crate) mod batch;
pub(crate) mod division;
mod gridding;
mod off_resonance;
pub(crate) mod side_by_side;
pub(crate) mod split;

use std::ops::ControlFlow;

use crate::Result;
use crate::solve::Progress;

/// How much of a scan a [`Correction`](crate::mri::Correction) or an [`Algorithm`](crate::mri::Algorithm) is given in one call.
///
/// A scan that is too large for memory comes in blocks. A step that takes more than one piece must treat each by itself, or its result
/// would depend on the size of those blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// One slice, echo or the like, with all of its coils and frames. On the CPU, several such calls run side by side.
    OnePiece,
    /// As many slices, echoes or the like as are in memory, each with all of its frames. That spares a copy, and fills a GPU better.
    ManyPieces,
    /// As many frames of as many pieces as are in memory, so that even one long series can be streamed.
    ManyFrames,
}

/// A callback that is told a piece's number and how far its solver is. It may end that piece by breaking, or everything by failing.
pub(crate) type Watcher<'a> = &'a mut dyn FnMut(usize, &Progress) -> Result<ControlFlow<()>>;
