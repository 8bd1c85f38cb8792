//! Reading and writing on another thread while this one computes.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use crate::{Element, NDArray, Result};

/// A load or a save that is under way.
///
/// Dropping it waits for the end, so that a program cannot exit in the middle of a save. An error that nobody has waited
/// for then goes to standard error.
#[derive(Debug)]
#[must_use = "its error is returned by `wait`"]
pub struct Pending<T>(Option<JoinHandle<Result<T>>>);

impl<T: Send + 'static> Pending<T> {
    /// Starts any `work`, such as reading one variable of a file.
    pub fn start(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self(Some(std::thread::spawn(work)))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// The result, or the error.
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

/// Passes on a thread's panic.
pub(crate) fn joined<T>(outcome: std::thread::Result<T>) -> T {
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Starts [`load`](super::load) on another thread.
///
/// ```no_run
/// use larmor::{Complex32, io};
/// let next = io::load_in_background::<Complex32>("second.npy");
/// let image = io::load::<Complex32>("first.npy")?.ifft_centered(&[0, 1])?;
/// let saving = io::save_in_background("first_image.npy", image);
/// let second = next.wait()?;
/// saving.wait()?;
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn load_in_background<T: Element>(path: impl Into<PathBuf>) -> Pending<NDArray<T>> {
    let path = path.into();
    Pending::start(|| super::load(path))
}

/// Starts [`save`](super::save) on another thread, which gives the array back at the end.
pub fn save_in_background<T: Element>(path: impl Into<PathBuf>, array: NDArray<T>) -> Pending<NDArray<T>> {
    let path = path.into();
    Pending::start(|| super::save(path, &array).map(|()| array))
}

/// Runs `items` on another thread, at most `ahead` items (and at least one) before the caller takes them.
///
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
    let thread = std::thread::spawn(move || items.into_iter().try_for_each(|item| sender.send(item)).unwrap_or(()));
    Prefetch { receiver, thread: Some(thread) }
}

/// When it is dropped, the thread ends after the item that it is making.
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
