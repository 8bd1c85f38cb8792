//! Three stages, reading, computing and writing, that run side by side, each on one item.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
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

/// Does `work`, and adds the time that it takes to `total`.
fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    *total += started.elapsed();
    result
}

/// What is done to each item, which is known by its `Key`.
pub(super) struct Stages<'a, Key, Input, Output> {
    pub read: &'a (dyn Fn(&Key) -> Result<Input> + Sync),
    pub compute: &'a mut dyn FnMut(&Key, Input) -> Result<Output>,
    pub write: &'a mut (dyn FnMut(&Key, Output) -> Result<()> + Send),
}

impl<Key: Send, Input: Send, Output: Send> Stages<'_, Key, Input, Output> {
    /// Takes each item through all the stages before it starts on the next.
    pub fn run_in_turn(self, keys: impl Iterator<Item = Key>) -> Result<Report> {
        let mut report = Report::default();
        for key in keys {
            let input = timed(&mut report.reading, || (self.read)(&key))?;
            let output = timed(&mut report.computing, || (self.compute)(&key, input))?;
            timed(&mut report.writing, || (self.write)(&key, output))?;
            report.blocks += 1;
        }
        Ok(report)
    }

    /// Reads and writes on threads of their own, and computes on this one. No item waits between two stages.
    pub fn run_overlapped(self, keys: impl Iterator<Item = Key> + Send) -> Result<Report> {
        let Self { read, compute, write } = self;
        let (to_compute, inputs) = sync_channel(0);
        let (to_write, outputs) = sync_channel(0);
        // A stage that fails drops its ends of the channels, which stops the others.
        std::thread::scope(|scope| {
            let reader = scope.spawn(move || read_all(keys, read, to_compute));
            let writer = scope.spawn(move || write_all(outputs, write));
            let computed = compute_all(inputs, compute, to_write);
            let reading = joined(reader.join());
            let writing = joined(writer.join());
            let report = computed?;
            Ok(Report { reading: reading?, writing: writing?, ..report })
        })
    }
}

/// Reads each item and sends it on, until nobody takes them. It returns the time spent reading.
fn read_all<Key, Input>(
    keys: impl Iterator<Item = Key>,
    read: impl Fn(&Key) -> Result<Input>,
    to_compute: SyncSender<(Key, Input)>,
) -> Result<Duration> {
    let mut time = Duration::ZERO;
    for key in keys {
        let input = timed(&mut time, || read(&key))?;
        if to_compute.send((key, input)).is_err() {
            break;
        }
    }
    Ok(time)
}

/// Computes each input and sends the output on, until nobody takes them. The report has only this stage's time.
fn compute_all<Key, Input, Output>(
    inputs: Receiver<(Key, Input)>,
    mut compute: impl FnMut(&Key, Input) -> Result<Output>,
    to_write: SyncSender<(Key, Output)>,
) -> Result<Report> {
    let mut report = Report::default();
    for (key, input) in inputs {
        let output = timed(&mut report.computing, || compute(&key, input))?;
        report.blocks += 1;
        if to_write.send((key, output)).is_err() {
            break;
        }
    }
    Ok(report)
}

/// Writes each output, and returns the time spent writing.
fn write_all<Key, Output>(
    outputs: Receiver<(Key, Output)>,
    mut write: impl FnMut(&Key, Output) -> Result<()>,
) -> Result<Duration> {
    let mut time = Duration::ZERO;
    for (key, output) in outputs {
        timed(&mut time, || write(&key, output))?;
    }
    Ok(time)
}
