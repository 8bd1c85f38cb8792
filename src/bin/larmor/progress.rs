//! A solver's progress, shown only on a terminal.

use std::cell::Cell;
use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use larmor::mri::Status;

/// The bar's steps for each piece.
const STEPS: usize = 1000;

pub struct Bar {
    bar: ProgressBar,
    /// The pieces of earlier blocks, and with them those of this one so far.
    before: Cell<usize>,
    seen: Cell<usize>,
}

impl Bar {
    /// Nothing is drawn until a solver reports.
    pub fn new(pieces: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {elapsed} {msg}").expect("the template is valid");
        Self {
            bar: ProgressBar::new((pieces * STEPS) as u64).with_style(style).with_finish(ProgressFinish::AndClear),
            before: Cell::new(0),
            seen: Cell::new(0),
        }
    }

    pub fn show(&self, status: &Status) -> ControlFlow<()> {
        let (piece, progress) = (self.before.get() + status.piece, &status.solver);
        self.seen.set(piece + 1);
        if let Some(change) = progress.change {
            self.bar.set_message(format!("iteration {:3}, change {change:.1e}", progress.iteration));
        }
        self.bar.set_position((piece * STEPS + STEPS * progress.iteration / progress.limit) as u64);
        ControlFlow::Continue(())
    }

    pub fn end_block(&self) {
        self.before.set(self.seen.get());
    }
}
