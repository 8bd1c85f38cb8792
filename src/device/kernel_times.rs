//! How long each kernel runs on the device, from timestamp queries.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::commands::{Launch, MOST_COMMANDS, MOST_IN_FLIGHT};
use super::driver::Driver;
use super::mapping::Mapping;
use super::pipeline::Program;
use crate::Result;

/// A launch's start and its end.
const BYTES_PER_LAUNCH: usize = 2 * size_of::<u64>();

/// The device's time in one compiled kernel, from [`Device::take_kernel_times`](super::Device::take_kernel_times).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelTime {
    /// The kernel's family, such as `fft`, `map` or `convolution`. It is `kernel` for one of your own.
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

/// The launches of one submission, each with its number of workgroups, and the buffer that gets their timestamps.
struct Batch<Buffer> {
    launches: Vec<(Arc<Program>, u64)>,
    timestamps: Buffer,
}

pub(super) struct KernelTimer {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    encoded: Option<Batch<wgpu::Buffer>>,
    /// Oldest first.
    in_flight: VecDeque<Batch<Mapping>>,
    spare_buffers: Vec<wgpu::Buffer>,
    /// By the kernels' fingerprints.
    totals: HashMap<u64, KernelTime>,
}

impl KernelTimer {
    pub fn new(driver: &Driver) -> Result<Self> {
        let count = 2 * MOST_COMMANDS as u32;
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        Ok(Self {
            queries: driver.create(0, |device| device.create_query_set(&descriptor))?,
            resolved: driver.create_buffer((MOST_COMMANDS * BYTES_PER_LAUNCH) as u64, usage)?,
            encoded: None,
            in_flight: VecDeque::new(),
            spare_buffers: Vec::new(),
            totals: HashMap::new(),
        })
    }

    /// The pass for launch `number` of a submission.
    pub fn timed_pass(&self, number: usize) -> wgpu::ComputePassDescriptor<'_> {
        let writes = wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(2 * number as u32),
            end_of_pass_write_index: Some(2 * number as u32 + 1),
        };
        wgpu::ComputePassDescriptor { label: None, timestamp_writes: Some(writes) }
    }

    /// Ends a submission with the copy of its timestamps.
    pub fn resolve(&mut self, driver: &Driver, encoder: &mut wgpu::CommandEncoder, launches: &[Launch]) {
        if launches.is_empty() {
            return;
        }
        let timestamps = self.spare_buffers.pop().unwrap_or_else(|| {
            let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
            let size = self.resolved.size();
            driver.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
        });
        encoder.resolve_query_set(&self.queries, 0..2 * launches.len() as u32, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &timestamps, 0, (launches.len() * BYTES_PER_LAUNCH) as u64);
        let describe =
            |launch: &Launch| (launch.kernel.program.clone(), launch.workgroups.map(u64::from).iter().product());
        self.encoded = Some(Batch { launches: launches.iter().map(describe).collect(), timestamps });
    }

    /// Is told of each submission. It reads only timestamps so old that the queue waits for them in any case.
    pub fn submitted(&mut self, driver: &Driver, index: &wgpu::SubmissionIndex) -> Result<()> {
        if let Some(Batch { launches, timestamps }) = self.encoded.take() {
            let timestamps = Mapping::start(timestamps, wgpu::MapMode::Read, Some(index.clone()));
            self.in_flight.push_back(Batch { launches, timestamps });
        }
        self.read_all_but(driver, MOST_IN_FLIGHT)
    }

    /// Waits for the submitted work, and returns the totals since the last call, longest first.
    pub fn take(&mut self, driver: &Driver) -> Result<Vec<KernelTime>> {
        self.read_all_but(driver, 0)?;
        let mut times: Vec<KernelTime> = self.totals.drain().map(|(_, time)| time).collect();
        times.sort_by(|a, b| b.duration.cmp(&a.duration).then_with(|| a.name.cmp(&b.name)));
        Ok(times)
    }

    fn read_all_but(&mut self, driver: &Driver, newest: usize) -> Result<()> {
        while self.in_flight.len() > newest
            && let Some(Batch { launches, timestamps }) = self.in_flight.pop_front()
        {
            let nanoseconds_per_tick = f64::from(driver.queue.get_timestamp_period());
            let buffer = timestamps.read(driver, (launches.len() * BYTES_PER_LAUNCH) as u64, |bytes| {
                for ((program, workgroups), pair) in launches.iter().zip(bytes.chunks_exact(BYTES_PER_LAUNCH)) {
                    let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(pair);
                    let nanoseconds = end.saturating_sub(start) as f64 * nanoseconds_per_tick;
                    self.add(program, *workgroups, Duration::from_nanos(nanoseconds as u64));
                }
                Ok(())
            })?;
            self.spare_buffers.push(buffer);
        }
        Ok(())
    }

    fn add(&mut self, program: &Program, workgroups: u64, duration: Duration) {
        let total = self.totals.entry(program.fingerprint).or_insert_with(|| KernelTime {
            family: program.label,
            name: kernel_name(program.label, program.fingerprint),
            dispatches: 0,
            duration: Duration::ZERO,
            workgroups: 0,
            threads: program.threads,
        });
        total.dispatches += 1;
        total.duration += duration;
        total.workgroups = total.workgroups.max(workgroups);
    }
}

pub(super) fn kernel_name(label: &str, fingerprint: u64) -> String {
    format!("{label} {fingerprint:016x}")
}
