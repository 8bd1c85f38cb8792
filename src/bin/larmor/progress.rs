//! A reconstruction's progress, shown only on a terminal.
//!
//! The bar gives each piece, which is a slice, an echo or the like, an equal share.

use std::collections::HashMap;
use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use larmor::mri::Status;

/// The bar's steps for each slice, echo or the like.
const STEPS: u64 = 1000;

/// A progress bar, which is first drawn when there is something to show, and is cleared when it is dropped.
#[derive(Default)]
pub struct Bar {
    bar: Option<ProgressBar>,
    /// The pieces that are being solved, by their numbers. Those that are solved at once report in turn.
    at_work: HashMap<usize, Piece>,
    /// Whether there are replicas for a noise map. They take nearly all of the time, so the bar then follows only them.
    has_replicas: bool,
}

/// How far one slice, echo or the like is.
#[derive(Default)]
struct Piece {
    iteration: usize,
    /// The steps of the bar that it has been given.
    steps: u64,
}

impl Bar {
    /// Moves the bar on to `status`. The answer is always to go on.
    pub fn show(&mut self, status: &Status) -> ControlFlow<()> {
        let bar = self.bar.get_or_insert_with(|| new_bar(status.pieces));
        let progress = &status.solver;
        self.has_replicas |= status.is_replica;
        if status.is_replica {
            bar.set_message(format!("replica {} of {}", progress.iteration, progress.limit));
        } else if self.has_replicas {
            return ControlFlow::Continue(());
        }
        if let Some(change) = progress.change {
            bar.set_message(format!("iteration {:3}, change {change:.1e}", progress.iteration));
        }

        // A piece starts either with the others of its group, or once all the earlier ones have ended.
        if !self.at_work.contains_key(&status.piece) {
            for (_, ended) in self.at_work.extract_if(|_, piece| piece.iteration > 1 || piece.steps == STEPS) {
                bar.inc(STEPS - ended.steps);
            }
        }
        let piece = self.at_work.entry(status.piece).or_default();
        let steps = STEPS * progress.iteration as u64 / progress.limit as u64;
        bar.inc(steps.saturating_sub(piece.steps));
        *piece = Piece { iteration: progress.iteration, steps: steps.max(piece.steps) };
        ControlFlow::Continue(())
    }
}

fn new_bar(pieces: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {elapsed} {msg}").expect("the template is valid");
    ProgressBar::new(pieces as u64 * STEPS).with_style(style).with_finish(ProgressFinish::AndClear)
}
