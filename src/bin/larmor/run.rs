//! What every command that computes has: a device, threads, a memory limit, and statistics.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use larmor::device::{Kind, Selector};
use larmor::io::{Drafts, Variable, Writer};
use larmor::layout::Shard;
use larmor::stream::{self, Pipeline, Report};
use larmor::{Device, Element, Error, Result};
use serde_json::{Map, Value, json};

use crate::data::Data;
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
    /// Larger data are streamed in blocks, such as 512M or 4G [default: half of what the host and the device have]
    #[arg(long, value_name = "SIZE", value_parser = crate::values::bytes)]
    max_memory: Option<u64>,
    /// Write the device's counters and the seconds of each stage, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
}

pub struct Run<'a> {
    options: &'a Options,
    pub device: Device,
    /// This process among those of its job on this machine, which share the memory.
    pub on_machine: Shard,
    host_memory: u64,
    started: Instant,
    seconds: Map<String, Value>,
    blocks: usize,
}

impl<'a> Run<'a> {
    /// On the CPU, until a device is opened.
    pub fn new(options: &'a Options) -> Result<Self> {
        options.stats.as_deref().map(output::check_place).transpose()?;
        let threads = rayon::ThreadPoolBuilder::new().num_threads(options.threads.map_or(0, usize::from));
        threads.build_global().map_err(|error| Error::invalid(format!("the threads could not be started: {error}")))?;
        let (device, on_machine) = (Device::cpu(), Shard::default());
        let host_memory = options.max_memory.unwrap_or_else(|| stream::default_memory(&device));
        Ok(Self { options, device, on_machine, host_memory, started: Instant::now(), seconds: Map::new(), blocks: 0 })
    }

    pub fn memory_limit(&self) -> u64 {
        // The host's share is as it was before anything was read.
        let on_gpu = self.device.adapter().and_then(|adapter| adapter.memory_bytes).map_or(u64::MAX, |bytes| bytes / 2);
        self.options.max_memory.unwrap_or((self.host_memory / self.on_machine.count() as u64).min(on_gpu))
    }

    /// Opens the device while `read` runs, since both can take a good part of a second.
    pub fn open_device_beside<T>(&mut self, selector: &Selector, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let (data, (device, time)) = std::thread::scope(|scope| {
            let started = Instant::now();
            let opening = scope.spawn(move || (Device::open(selector), started.elapsed()));
            (self.stage("read", |_| read()), opening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        self.add_time("open_device", time);
        let data = data?;
        self.device = device?;
        Ok(data)
    }

    /// Opens the device, and reads the input of `pipeline` meanwhile if it fits in memory.
    pub fn load<T: Element>(&mut self, selector: &Selector, input: &Variable, pipeline: Pipeline) -> Result<Data<T>> {
        let limit = self.memory_limit();
        let data = self.open_device_beside(selector, || Data::load(input, pipeline.clone().max_memory(limit)))?;
        data.replan(pipeline.max_memory(self.memory_limit()), &self.device)
    }

    /// Times `work`, with all that it queues on the device.
    pub fn stage<T>(&mut self, name: &str, work: impl FnOnce(&Device) -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let result = work(&self.device)?;
        self.device.finish()?;
        self.add_time(name, started.elapsed());
        Ok(result)
    }

    pub fn record(&mut self, report: &Report) {
        if report.split_chunks {
            note(
                "the input's chunks do not fit the memory limit, so each was read several times; a larger --max-memory is faster",
            );
        }
        self.blocks += report.blocks;
        for (name, time) in [("read", report.reading), ("compute", report.computing), ("write", report.writing)] {
            self.add_time(name, time);
        }
    }

    fn add_time(&mut self, name: &str, time: Duration) {
        let before = self.seconds.get(name).and_then(Value::as_f64).unwrap_or(0.0);
        self.seconds.insert(name.into(), (before + time.as_secs_f64()).into());
    }

    /// Publishes the one output.
    pub fn finish(self, writer: Writer) -> Result<()> {
        self.finish_all(|drafts| writer.finish_into(drafts))
    }

    /// Drafts the outputs with `write`, and publishes them with the statistics, so that a failure changes no file.
    pub fn finish_all(mut self, write: impl FnOnce(&mut Drafts) -> Result<()>) -> Result<()> {
        let mut drafts = Drafts::default();
        self.stage("write", |_| write(&mut drafts))?;
        if let Some(path) = &self.options.stats {
            self.add_time("total", self.started.elapsed());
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
            "blocks": self.blocks.max(1),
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
