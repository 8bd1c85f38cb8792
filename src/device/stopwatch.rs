//! Times the stretches of a device's work. A *lap* is the time from one mark to the next.

use std::time::{Duration, Instant};

use super::{Command, Device, Gpu};
use crate::Result;

pub(crate) struct Stopwatch<'a> {
    device: &'a Device,
    /// `None` on a device that has no clock to read. Each mark then waits for the device, and reads the host's clock.
    gpu_clock: Option<GpuClock<'a>>,
    /// The host's time at each mark.
    marks: Vec<Instant>,
}

/// Room on a GPU for a timestamp at each mark.
struct GpuClock<'a> {
    gpu: &'a Gpu,
    queries: wgpu::QuerySet,
}

impl<'a> Stopwatch<'a> {
    /// Makes the first mark, and room for `laps` more.
    pub fn start(device: &'a Device, laps: usize) -> Result<Self> {
        let gpu_clock = match device.as_gpu() {
            Some(gpu) if gpu.has_features(wgpu::Features::TIMESTAMP_QUERY) => {
                Some(GpuClock::new(gpu, laps as u32 + 1)?)
            }
            _ => None,
        };
        let mut stopwatch = Self { device, gpu_clock, marks: Vec::new() };
        stopwatch.mark()?;
        Ok(stopwatch)
    }

    /// Whether the times come from the GPU's own clock.
    pub fn uses_timestamps(&self) -> bool {
        self.gpu_clock.is_some()
    }

    /// Marks the moment at which the work that has been queued so far ends.
    pub fn mark(&mut self) -> Result<()> {
        match &self.gpu_clock {
            Some(clock) => clock.queue_timestamp(self.marks.len() as u32)?,
            None => self.device.finish()?,
        }
        self.marks.push(Instant::now());
        Ok(())
    }

    /// Waits for the work, and returns the time from each mark to the next.
    pub fn laps(self) -> Result<Vec<Duration>> {
        match self.gpu_clock {
            Some(clock) => clock.laps(self.marks.len()),
            None => Ok(self.marks.windows(2).map(|pair| pair[1] - pair[0]).collect()),
        }
    }
}

impl<'a> GpuClock<'a> {
    fn new(gpu: &'a Gpu, count: u32) -> Result<Self> {
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let queries = gpu.driver().create(0, |device| device.create_query_set(&descriptor))?;
        Ok(Self { gpu, queries })
    }

    fn queue_timestamp(&self, index: u32) -> Result<()> {
        self.gpu.enqueue([Command::Timestamp { queries: self.queries.clone(), index }])
    }

    /// Downloads the first `count` timestamps, and returns the time from each to the next.
    fn laps(self, count: usize) -> Result<Vec<Duration>> {
        let gpu = self.gpu;
        let mut ticks = vec![0u64; count];
        let bytes = size_of_val(&ticks[..]) as u64;
        let buffer = gpu.allocate(bytes)?;
        let to = buffer.only_segment(bytes, gpu.limits())?.buffer.clone();
        gpu.enqueue([Command::CopyTimestamps { queries: self.queries, count: count as u32, to }])?;
        gpu.read(&buffer, bytemuck::cast_slice_mut(&mut ticks))?;

        let seconds_per_tick = f64::from(gpu.driver().queue.get_timestamp_period()) * 1e-9;
        let lap = |pair: &[u64]| Duration::from_secs_f64(pair[1].saturating_sub(pair[0]) as f64 * seconds_per_tick);
        Ok(ticks.windows(2).map(lap).collect())
    }
}
