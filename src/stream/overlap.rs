//! Three stages that run side by side, each on one item.

use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use crate::Result;
use crate::io::joined;

/// What a [`Pipeline`](super::Pipeline) did. The stages overlap, so their times add up to more than the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// How many blocks there were.
    pub blocks: usize,
    /// Whether the file's chunks were too large to keep whole, so that each was read for several blocks.
    pub split_chunks: bool,
    /// The time spent reading and uploading.
    pub reading: Duration,
    /// The time spent computing, or on a GPU, queueing the work.
    pub computing: Duration,
    /// The time spent downloading and writing.
    pub writing: Duration,
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    *total += started.elapsed();
    result
}

/// Takes each of `items` through the stages. If they overlap, `compute` stays on this thread, and no item waits between two.
pub(super) fn run<K: Send, A: Send, B: Send>(
    items: &mut (dyn Iterator<Item = K> + Send),
    overlaps: bool,
    read: &(dyn Fn(&K) -> Result<A> + Sync),
    compute: &mut dyn FnMut(&K, A) -> Result<B>,
    write: &mut (dyn FnMut(&K, B) -> Result<()> + Send),
) -> Result<Report> {
    let mut report = Report::default();
    let Report { blocks, reading, computing, writing, .. } = &mut report;
    if !overlaps {
        for key in items {
            let input = timed(reading, || read(&key))?;
            let result = timed(computing, || compute(&key, input))?;
            timed(writing, || write(&key, result))?;
            *blocks += 1;
        }
        return Ok(report);
    }
    std::thread::scope(|scope| {
        let ((to_compute, inputs), (to_write, results)) = (sync_channel(0), sync_channel::<(K, B)>(0));
        // A stage that fails drops its ends of the channels, which stops the others.
        let reader = scope.spawn(move || {
            for key in items {
                let input = timed(reading, || read(&key))?;
                if to_compute.send((key, input)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let writer = scope
            .spawn(move || results.into_iter().try_for_each(|(key, result)| timed(writing, || write(&key, result))));
        let compute_all = move || {
            for (key, input) in inputs {
                let result = timed(computing, || compute(&key, input))?;
                *blocks += 1;
                if to_write.send((key, result)).is_err() {
                    break;
                }
            }
            Ok(())
        };
        compute_all().and(joined(reader.join())).and(joined(writer.join()))
    })?;
    Ok(report)
}
