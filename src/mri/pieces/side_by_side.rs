//! Running a user's step on each piece of a scan, with several on the CPU's threads at once.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc;

use super::Watcher;
use crate::mri::{Acquisition, ImageLayout};
use crate::solve::Progress;
use crate::{Error, Result};

/// What is done to one piece, with a watcher for its progress.
pub(crate) type Work<'a, T> = &'a (dyn Fn(Acquisition, Watcher) -> Result<T> + Sync);

/// The pieces of a checked scan, whose coil images have `layout`.
pub(crate) struct EachPiece<'a> {
    pub scan: &'a Acquisition,
    pub layout: &'a ImageLayout,
    /// How many there is memory for.
    pub most_at_once: usize,
}

/// A piece's progress, on its way from the thread that works on it to the thread that has the watcher.
struct News {
    piece: usize,
    progress: Progress,
    answer: mpsc::Sender<ControlFlow<()>>,
}

impl EachPiece<'_> {
    /// Does `work` on a copy of each piece, and gives `collect` its number and the result, in their sequence. The `watcher` is only
    /// ever called on this thread.
    pub fn run<T: Send>(
        &self,
        work: Work<T>,
        watcher: Watcher,
        collect: &mut dyn FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        let count = self.scan.piece_count();
        let at_once = self.pieces_at_once();
        for first in (0..count).step_by(at_once) {
            let numbers = first..count.min(first + at_once);
            if numbers.len() == 1 {
                let piece = self.scan.copy_of_piece(first, self.layout)?;
                collect(first, work(piece, &mut |_, progress| watcher(first, progress))?)?;
                continue;
            }
            for (number, result) in numbers.clone().zip(self.run_together(numbers, work, watcher)?) {
                collect(number, result)?;
            }
        }
        Ok(())
    }

    /// How many pieces run side by side: one on a GPU, and otherwise as many as there are threads and memory for.
    fn pieces_at_once(&self) -> usize {
        let is_on_gpu = self.scan.working_device().adapter().is_some();
        // One of rayon's own threads must not sit and wait for the others, of which there may be none.
        let is_within_pool = rayon::current_thread_index().is_some();
        if is_on_gpu || is_within_pool { 1 } else { self.most_at_once.min(rayon::current_num_threads()) }
    }

    /// The results for the pieces with `numbers`, each from a thread of its own.
    fn run_together<T: Send>(&self, numbers: Range<usize>, work: Work<T>, watcher: Watcher) -> Result<Vec<T>> {
        let mut results: Vec<Result<T>> = numbers.clone().map(|_| Err(Error::Cancelled)).collect();
        rayon::in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for (number, result) in numbers.zip(&mut results) {
                let sender = sender.clone();
                scope.spawn(move |_| {
                    let mut tell = |_, progress: &Progress| send_and_wait(&sender, number, progress);
                    *result = self.scan.copy_of_piece(number, self.layout).and_then(|piece| work(piece, &mut tell));
                });
            }
            drop(sender);

            // If the watcher fails, the receiver goes with this loop, which cancels the pieces.
            for news in receiver {
                news.answer.send(watcher(news.piece, &news.progress)?).ok();
            }
            Result::Ok(())
        })?;
        results.into_iter().collect()
    }
}

/// Tells the watcher of the `progress` of a `piece`, and returns its answer.
fn send_and_wait(sender: &mpsc::Sender<News>, piece: usize, progress: &Progress) -> Result<ControlFlow<()>> {
    let (answer, answers) = mpsc::channel();
    sender.send(News { piece, progress: *progress, answer }).map_err(|_| Error::Cancelled)?;
    answers.recv().map_err(|_| Error::Cancelled)
}
