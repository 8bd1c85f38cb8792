//! Times a piece of work on one device, and prints its row of the report.

use std::time::{Duration, Instant};

use larmor::device::{Counters, Kind};
use larmor::{Device, Result};

/// A row is measured until it has this many rounds, and has taken the least time for its device.
const LEAST_ROUNDS: usize = 3;
const LEAST_TIME_ON_CPU: Duration = Duration::from_secs(1);
/// A card's times are steadier.
const LEAST_TIME_ON_GPU: Duration = Duration::from_millis(300);

/// Prints one row of the report.
pub fn print_row(name: &str, seconds: f64) {
    println!("{name}\t{seconds:.7}");
}

pub struct Timer {
    pub device: Device,
    /// Whether each row is followed by comments with the time of each kernel.
    pub times_kernels: bool,
}

impl Timer {
    /// Prints the median time of `work` after a warm-up.
    pub fn time(&self, name: &str, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        print_row(name, self.median_seconds(&mut work)?);
        self.explain(work)
    }

    /// Returns the median time of `work` after a warm-up.
    pub fn median_seconds(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let warm_up = self.round(&mut work)?;

        let mut seconds = Vec::new();
        if self.is_on_software() {
            // A software adapter's times say nothing, and repeating them would take many minutes.
            seconds.push(warm_up);
        } else {
            let least_time = if self.adapter_kind().is_some() { LEAST_TIME_ON_GPU } else { LEAST_TIME_ON_CPU };
            let started = Instant::now();
            while seconds.len() < LEAST_ROUNDS || started.elapsed() < least_time {
                seconds.push(self.round(&mut work)?);
            }
        }
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[seconds.len() / 2])
    }

    /// Returns the seconds that one launch of `work` takes. A GPU gets several launches at once, to hide their latency.
    fn round(&self, work: &mut impl FnMut() -> Result<()>) -> Result<f64> {
        let launches = match self.adapter_kind() {
            None | Some(Kind::Software) => 1,
            Some(_) => 4,
        };
        let started = Instant::now();
        for _ in 0..launches {
            work()?;
        }
        self.device.finish()?;
        Ok(started.elapsed().as_secs_f64() / f64::from(launches))
    }

    pub fn is_on_software(&self) -> bool {
        self.adapter_kind() == Some(Kind::Software)
    }

    /// Returns `None` for the CPU back end.
    fn adapter_kind(&self) -> Option<Kind> {
        self.device.adapter().map(|adapter| adapter.kind)
    }

    /// If kernels are timed, runs `work` once more, and prints comments on what it asked of the driver and on each of its kernels.
    pub fn explain(&self, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        if !self.times_kernels {
            return Ok(());
        }
        // Forget the launches of the timed rounds.
        self.device.take_kernel_times()?;
        let before = self.device.counters();
        work()?;
        let Counters { submissions, downloads, allocations, bind_groups, .. } = self.device.counters().since(&before);
        println!(
            "#   {submissions} submissions, {downloads} downloads, {allocations} allocations, {bind_groups} bind groups"
        );

        for kernel in self.device.take_kernel_times()? {
            let seconds = kernel.duration.as_secs_f64();
            let size = format!("{} x {}", kernel.workgroups, kernel.threads);
            println!("#   {seconds:.6} s in {:4} dispatches of {size:>12} threads: {}", kernel.dispatches, kernel.name);
        }
        Ok(())
    }
}
