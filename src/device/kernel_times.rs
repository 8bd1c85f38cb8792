//! How long each kernel runs on the device, from timestamp queries.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::command::{MOST_COMMANDS, MOST_IN_FLIGHT, QueuedDispatch};
use super::compiled::{CompiledKernel, kernel_name};
use super::driver::Driver;
use super::mapping::Mapping;
use crate::Result;

/// A dispatch has two timestamps: its start and its end.
const BYTES_PER_DISPATCH: usize = 2 * size_of::<u64>();

/// The device's time in one compiled kernel, from [`Device::take_kernel_times`](super::Device::take_kernel_times).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelTime {
    /// The kernel's family, such as `fft`, `map` or `convolution`. A kernel of your own has the family `kernel`.
    pub family: &'static str,
    /// The family and a hash of the code. With `.wgsl` it names the file in a [shader folder](super::Options::shader_folder).
    pub name: String,
    /// How often it was dispatched.
    pub dispatches: u64,
    /// The time of all those dispatches together.
    pub duration: Duration,
    /// The workgroups of the largest dispatch.
    pub workgroups: u64,
    /// The threads in a workgroup.
    pub threads: u32,
}

/// What the timer remembers of a dispatch until its timestamps arrive.
struct TimedDispatch {
    kernel: Arc<CompiledKernel>,
    workgroups: u64,
}

/// The dispatches of one submission, and the buffer that gets their timestamps.
struct Batch<Buffer> {
    dispatches: Vec<TimedDispatch>,
    timestamps: Buffer,
}

/// Takes a timestamp before and after each dispatch, and adds up the differences for each kernel.
pub(super) struct KernelTimer {
    queries: wgpu::QuerySet,
    /// Where the device turns the queries into numbers. The host cannot map such a buffer, so they are copied on from here.
    resolved: wgpu::Buffer,
    /// The batch that has been encoded but not yet submitted.
    encoded: Option<Batch<wgpu::Buffer>>,
    /// The submitted batches that have not been read, oldest first.
    in_flight: VecDeque<Batch<Mapping>>,
    spare_buffers: Vec<wgpu::Buffer>,
    /// The time of each kernel, by its fingerprint.
    totals: HashMap<u64, KernelTime>,
}

impl KernelTimer {
    pub fn new(driver: &Driver) -> Result<Self> {
        let count = 2 * MOST_COMMANDS as u32;
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        Ok(Self {
            queries: driver.create(0, |device| device.create_query_set(&descriptor))?,
            resolved: driver.create_buffer((MOST_COMMANDS * BYTES_PER_DISPATCH) as u64, usage)?,
            encoded: None,
            in_flight: VecDeque::new(),
            spare_buffers: Vec::new(),
            totals: HashMap::new(),
        })
    }

    /// Describes a pass that takes the two timestamps for dispatch `number` of a submission.
    pub fn timed_pass(&self, number: usize) -> wgpu::ComputePassDescriptor<'_> {
        let writes = wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(2 * number as u32),
            end_of_pass_write_index: Some(2 * number as u32 + 1),
        };
        wgpu::ComputePassDescriptor { label: None, timestamp_writes: Some(writes) }
    }

    /// Ends a submission with the copy of the timestamps of its `dispatches` to a buffer that the host can read.
    pub fn copy_timestamps(
        &mut self,
        driver: &Driver,
        encoder: &mut wgpu::CommandEncoder,
        dispatches: &[QueuedDispatch],
    ) {
        if dispatches.is_empty() {
            return;
        }
        let timestamps = self.readable_buffer(driver);
        encoder.resolve_query_set(&self.queries, 0..2 * dispatches.len() as u32, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(
            &self.resolved,
            0,
            &timestamps,
            0,
            (dispatches.len() * BYTES_PER_DISPATCH) as u64,
        );

        let timed = dispatches.iter().map(|dispatch| TimedDispatch {
            kernel: dispatch.kernel.compiled.clone(),
            workgroups: dispatch.workgroups.map(u64::from).iter().product(),
        });
        self.encoded = Some(Batch { dispatches: timed.collect(), timestamps });
    }

    /// A spare or new buffer for one submission's timestamps.
    fn readable_buffer(&mut self, driver: &Driver) -> wgpu::Buffer {
        if let Some(spare) = self.spare_buffers.pop() {
            return spare;
        }
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let size = self.resolved.size();
        driver.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    /// Notes that what was encoded has been submitted. Reads only timestamps so old that the queue waits for them in any case.
    pub fn note_submission(&mut self, driver: &Driver, index: &wgpu::SubmissionIndex) -> Result<()> {
        if let Some(Batch { dispatches, timestamps }) = self.encoded.take() {
            let timestamps = Mapping::start(timestamps, wgpu::MapMode::Read, Some(index.clone()));
            self.in_flight.push_back(Batch { dispatches, timestamps });
        }
        self.read_all_but(driver, MOST_IN_FLIGHT)
    }

    /// Waits for the submitted work, and returns the totals since the last call, longest first.
    pub fn take_totals(&mut self, driver: &Driver) -> Result<Vec<KernelTime>> {
        self.read_all_but(driver, 0)?;
        let mut times: Vec<KernelTime> = self.totals.drain().map(|(_, time)| time).collect();
        times.sort_by(|a, b| b.duration.cmp(&a.duration).then_with(|| a.name.cmp(&b.name)));
        Ok(times)
    }

    /// Waits for the batches in flight, except for the `newest` few, and adds them to the totals.
    fn read_all_but(&mut self, driver: &Driver, newest: usize) -> Result<()> {
        while self.in_flight.len() > newest
            && let Some(Batch { dispatches, timestamps }) = self.in_flight.pop_front()
        {
            let buffer = timestamps.read(driver, (dispatches.len() * BYTES_PER_DISPATCH) as u64, |bytes| {
                self.add_timestamps(driver, &dispatches, bytes);
                Ok(())
            })?;
            self.spare_buffers.push(buffer);
        }
        Ok(())
    }

    /// Adds `dispatches` to the totals, from the bytes of their `timestamps`.
    fn add_timestamps(&mut self, driver: &Driver, dispatches: &[TimedDispatch], timestamps: &[u8]) {
        let nanoseconds_per_tick = f64::from(driver.queue.get_timestamp_period());
        for (dispatch, pair) in dispatches.iter().zip(timestamps.chunks_exact(BYTES_PER_DISPATCH)) {
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(pair);
            let nanoseconds = end.saturating_sub(start) as f64 * nanoseconds_per_tick;

            let total = self.totals.entry(dispatch.kernel.fingerprint).or_insert_with(|| no_time_yet(&dispatch.kernel));
            total.dispatches += 1;
            total.duration += Duration::from_nanos(nanoseconds as u64);
            total.workgroups = total.workgroups.max(dispatch.workgroups);
        }
    }
}

/// The total of a kernel before its first dispatch.
fn no_time_yet(kernel: &CompiledKernel) -> KernelTime {
    KernelTime {
        family: kernel.label,
        name: kernel_name(kernel.label, kernel.fingerprint),
        dispatches: 0,
        duration: Duration::ZERO,
        workgroups: 0,
        threads: kernel.threads,
    }
}
