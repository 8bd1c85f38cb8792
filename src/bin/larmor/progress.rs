//! A solver's progress, shown only on a terminal.

use std::cell::RefCell;
use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use larmor::mri::Status;

/// The bar's steps for each piece.
const STEPS: u64 = 1000;

pub struct Bar {
    bar: ProgressBar,
    /// How far each piece of this block is. Those that are solved at once report in turn.
    pieces: RefCell<Vec<PieceProgress>>,
}

#[derive(Clone, Default)]
struct PieceProgress {
    iteration: usize,
    /// Those of the bar that it has been given.
    steps: u64,
}

impl Bar {
    /// Nothing is drawn until a solver reports.
    pub fn new(pieces: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {elapsed} {msg}").expect("the template is valid");
        Self {
            bar: ProgressBar::new(pieces as u64 * STEPS).with_style(style).with_finish(ProgressFinish::AndClear),
            pieces: RefCell::default(),
        }
    }

    pub fn show(&self, status: &Status) -> ControlFlow<()> {
        let progress = &status.solver;
        if let Some(change) = progress.change {
            self.bar.set_message(format!("iteration {:3}, change {change:.1e}", progress.iteration));
        }
        let mut pieces = self.pieces.borrow_mut();
        pieces.resize(status.pieces, PieceProgress::default());
        // A piece starts either with the others of its group, or once all the earlier ones have ended.
        if pieces[status.piece].iteration == 0 {
            for ended in pieces.iter_mut().filter(|piece| piece.iteration > 1) {
                self.raise(ended, STEPS);
            }
        }
        let piece = &mut pieces[status.piece];
        piece.iteration = progress.iteration;
        self.raise(piece, STEPS * progress.iteration as u64 / progress.limit as u64);
        ControlFlow::Continue(())
    }

    pub fn end_block(&self) {
        for mut piece in self.pieces.take() {
            self.raise(&mut piece, STEPS);
        }
    }

    fn raise(&self, piece: &mut PieceProgress, steps: u64) {
        if steps > piece.steps {
            self.bar.inc(steps - piece.steps);
            piece.steps = steps;
        }
    }
}
