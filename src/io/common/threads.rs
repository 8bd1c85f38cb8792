//! Work that runs on another thread, so that reading and writing overlap computing.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use crate::Result;

/// A load or a save that is under way.
///
/// Dropping it waits for the end, so that a program cannot exit in the middle of a save. An error that nobody has waited
/// for then goes to standard error.
#[derive(Debug)]
#[must_use = "its error is returned by `wait`"]
pub struct Pending<T>(Option<JoinHandle<Result<T>>>);

impl<T: Send + 'static> Pending<T> {
    /// Starts any `work`, such as reading one variable of a file.
    ///
    /// # Panics
    /// If the system cannot start a thread.
    pub fn start(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self(Some(std::thread::spawn(work)))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the work to end, and returns its result.
    ///
    /// # Errors
    /// The error that the work returned.
    ///
    /// # Panics
    /// If the work panicked.
    pub fn wait(mut self) -> Result<T> {
        joined(self.0.take().expect("it is taken only here and on drop").join())
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(Ok(Err(error))) = self.0.take().map(JoinHandle::join) {
            use std::io::Write;
            writeln!(std::io::stderr(), "larmor: nothing waited for this failure: {error}").ok();
        }
    }
}

/// The result of a thread that has been joined. If the thread panicked, this one does too.
pub(crate) fn joined<T>(outcome: std::thread::Result<T>) -> T {
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs `items` on another thread, at most `ahead` items (and at least one) before the caller takes them.
///
/// # Panics
/// If the system cannot start a thread. A panic in `items` is passed on to the caller who takes them.
///
/// # Examples
/// ```no_run
/// use larmor::{NDArray, io};
/// for scan in io::prefetch(["a.npy", "b.npy"].into_iter().map(io::load::<f32>), 1) {
///     println!("{}", scan?.sum(..).item()?);
/// }
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn prefetch<I>(items: I, ahead: usize) -> impl Iterator<Item = I::Item> + Send
where
    I: Iterator<Item: Send + 'static> + Send + 'static,
{
    let (sender, receiver) = sync_channel(ahead.saturating_sub(1));
    let thread = std::thread::spawn(move || {
        for item in items {
            if sender.send(item).is_err() {
                break;
            }
        }
    });
    Prefetch { receiver, thread: Some(thread) }
}

/// The iterator that [`prefetch`] returns. Once it is dropped, the thread ends after the item that it is making.
struct Prefetch<T> {
    receiver: Receiver<T>,
    thread: Option<JoinHandle<()>>,
}

impl<T> Iterator for Prefetch<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let item = self.receiver.recv().ok();
        if item.is_none() {
            joined(self.thread.take()?.join());
        }
        item
    }
}
