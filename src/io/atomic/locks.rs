//! Lock files, by which the writers of one file take turns to put theirs in its place.
//!
//! The system's own locks are missing on many cluster file systems, or hold only on one machine. Creating a file that
//! must not exist works on all of them. A holder keeps touching its file, so one that stays as it is was left by a
//! kill.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use super::stamp::Stamp;
use super::temporary::{Temporary, name_beside};
use crate::{Error, Result};

/// How often a holder changes the time of its lock files.
const TOUCH_INTERVAL: Duration = Duration::from_secs(1);
/// How long a lock file must stay untouched before another writer removes it.
const ABANDONED_AFTER: Duration = Duration::from_secs(20);
/// The longest that a writer sleeps between two tries for a lock.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// The sole right to replace some files, until it is dropped.
#[derive(Default)]
pub(crate) struct Locks(Vec<Temporary>);

impl Locks {
    /// Waits for the lock of each of `targets`.
    pub fn take(targets: &[&Path]) -> Result<Self> {
        // All writers take them in one sequence, so that no two wait for each other.
        let sorted: BTreeMap<_, _> = targets.iter().map(|target| (name_beside(target, &[], "lock"), target)).collect();
        let mut locks = Self::default();
        for (path, target) in sorted {
            locks.add(&path, ABANDONED_AFTER).map_err(|cause| Error::io(target, cause))?;
        }
        Ok(locks)
    }

    /// Waits until it can create the lock file `path`, and removes one that stays untouched for `abandoned_after`.
    fn add(&mut self, path: &Path, abandoned_after: Duration) -> io::Result<()> {
        let mut last_seen = None;
        let mut last_change = Instant::now();
        let mut pause = Duration::from_millis(1);
        loop {
            match Temporary::create(path) {
                Ok(lock) => {
                    self.0.push(lock);
                    return Ok(());
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }

            let stamp = Stamp::of(path);
            if stamp != last_seen {
                last_seen = stamp;
                last_change = Instant::now();
            } else if last_change.elapsed() >= abandoned_after {
                remove_abandoned(path)?;
                last_change = Instant::now();
            }
            self.touch();
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Does `work`, which may take long, while those who wait can see that the locks are in use.
    pub fn hold_during<T>(&self, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_until_done, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(TOUCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    self.touch();
                }
            });
            work()
        })
    }

    /// Whether the locks are still this process's. They are not if it stood still for so long that another took it for
    /// dead.
    pub fn are_held(&self) -> bool {
        self.0.iter().all(Temporary::is_in_place)
    }

    /// Shows other writers that the locks are in use.
    fn touch(&self) {
        for file in self.0.iter().filter_map(Temporary::file) {
            file.set_modified(SystemTime::now()).ok();
        }
    }
}

/// Removes a lock file, unless another writer has just done so.
fn remove_abandoned(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(io::Error::new(error.kind(), format!("the lock {} cannot be removed: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_nobody_touches_is_taken_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("left.lock");
        let mut stopped = Locks::default();
        stopped.add(&path, ABANDONED_AFTER).unwrap();

        let mut next = Locks::default();
        next.add(&path, Duration::ZERO).unwrap();
        if cfg!(unix) {
            assert!(!stopped.are_held());
            drop(stopped);
        }
        assert!(next.are_held());
        drop(next);
        assert!(!path.exists());
    }
}
