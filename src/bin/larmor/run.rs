//! What every command that computes has: a device, threads, and statistics.

use std::path::PathBuf;
use std::time::Instant;

use larmor::device::{Kind, Selector};
use larmor::io::Drafts;
use larmor::{Device, Error, Result};
use serde_json::{Map, Value, json};

use crate::{note, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Computing")]
pub struct Options {
    /// auto, cpu, gpu, gpu:INDEX or gpu:NAME
    #[arg(long, env = "LARMOR_DEVICE", default_value = "auto")]
    pub device: Selector,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// Write the device's counters and the seconds of each stage, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

pub struct Run<'a> {
    options: &'a Options,
    pub device: Device,
    started: Instant,
    seconds: Map<String, Value>,
}

impl<'a> Run<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        options.stats.as_deref().map(output::check_place).transpose()?;
        let threads = rayon::ThreadPoolBuilder::new().num_threads(options.threads.map_or(0, usize::from));
        threads.build_global().map_err(|error| Error::invalid(format!("the threads could not be started: {error}")))?;
        Ok(Self { options, device: Device::cpu(), started: Instant::now(), seconds: Map::new() })
    }

    /// Opens the device while `read` runs, since both can take a good part of a second.
    pub fn open_device_beside<T>(&mut self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let selector = &self.options.device;
        let (data, (device, seconds)) = std::thread::scope(|scope| {
            let started = Instant::now();
            let opening = scope.spawn(move || (Device::open(selector), started.elapsed().as_secs_f64()));
            (self.stage("read", |_| read()), opening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        self.seconds.insert("open_device".into(), seconds.into());
        let data = data?;
        self.device = device?;
        Ok(data)
    }

    /// Times `work`, with all that it queues on the device.
    pub fn stage<T>(&mut self, name: &str, work: impl FnOnce(&Device) -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let result = work(&self.device)?;
        self.device.finish()?;
        self.seconds.insert(name.into(), started.elapsed().as_secs_f64().into());
        Ok(result)
    }

    /// Drafts the outputs with `write`, and publishes them with the statistics, so that a failure changes no file.
    pub fn finish(mut self, write: impl FnOnce(&mut Drafts) -> Result<()>) -> Result<()> {
        let mut drafts = Drafts::default();
        self.stage("write", |_| write(&mut drafts))?;
        if let Some(path) = &self.options.stats {
            self.seconds.insert("total".into(), self.started.elapsed().as_secs_f64().into());
            drafts.bytes(path, format!("{:#}\n", self.stats()).as_bytes())?;
        }
        drafts.publish()?;
        if self.device.adapter().is_some_and(|adapter| adapter.kind == Kind::Software) {
            note(format!("ran on {}, a software adapter; --device cpu is much faster", self.device));
        }
        Ok(())
    }

    fn stats(&self) -> Value {
        let counters = self.device.counters();
        json!({
            "device": self.device.to_string(),
            "threads": rayon::current_num_threads(),
            "uploads": counters.uploads,
            "downloads": counters.downloads,
            "bytes_uploaded": counters.bytes_uploaded,
            "bytes_downloaded": counters.bytes_downloaded,
            "bytes_of_constants": counters.bytes_of_constants,
            "dispatches": counters.dispatches,
            "submissions": counters.submissions,
            "allocations": counters.allocations,
            "compilations": counters.compilations,
            "peak_bytes": counters.peak_bytes,
            "seconds": self.seconds,
        })
    }
}
