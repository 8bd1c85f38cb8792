//! Times the stretches of a device's work.

use std::time::{Duration, Instant};

use super::{Command, Device};
use crate::Result;

pub(crate) struct Stopwatch<'a> {
    device: &'a Device,
    /// Without them, each mark waits for the device and reads the host's clock.
    queries: Option<wgpu::QuerySet>,
    marks: Vec<Instant>,
}

impl<'a> Stopwatch<'a> {
    /// Makes the first mark, and room for `laps` more.
    pub fn start(device: &'a Device, laps: usize) -> Result<Self> {
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: laps as u32 + 1 };
        let timing_gpu = device.as_gpu().filter(|gpu| gpu.has(wgpu::Features::TIMESTAMP_QUERY));
        let queries = timing_gpu.map(|gpu| gpu.driver().create(0, |device| device.create_query_set(&descriptor)));
        let mut stopwatch = Self { device, queries: queries.transpose()?, marks: Vec::new() };
        stopwatch.mark()?;
        Ok(stopwatch)
    }

    pub fn uses_timestamps(&self) -> bool {
        self.queries.is_some()
    }

    pub fn mark(&mut self) -> Result<()> {
        match self.device.as_gpu().zip(self.queries.clone()) {
            Some((gpu, queries)) => gpu.enqueue([Command::Timestamp(queries, self.marks.len() as u32)])?,
            None => self.device.finish()?,
        }
        self.marks.push(Instant::now());
        Ok(())
    }

    /// Waits for the work, and returns the time from each mark to the next.
    pub fn laps(self) -> Result<Vec<Duration>> {
        let Some((gpu, queries)) = self.device.as_gpu().zip(self.queries) else {
            return Ok(self.marks.windows(2).map(|pair| pair[1] - pair[0]).collect());
        };
        let mut ticks = vec![0u64; self.marks.len()];
        let bytes = size_of_val(&ticks[..]) as u64;
        let buffer = gpu.allocate(bytes)?;
        gpu.enqueue([Command::Resolve(
            queries,
            ticks.len() as u32,
            buffer.single(bytes, gpu.limits())?.buffer.clone(),
        )])?;
        gpu.read(&buffer, bytemuck::cast_slice_mut(&mut ticks))?;
        let seconds_per_tick = f64::from(gpu.driver().queue.get_timestamp_period()) * 1e-9;
        Ok(ticks
            .windows(2)
            .map(|pair| Duration::from_secs_f64(pair[1].saturating_sub(pair[0]) as f64 * seconds_per_tick))
            .collect())
    }
}
