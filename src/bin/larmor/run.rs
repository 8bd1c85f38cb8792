//! What every command that computes has: a device, threads, a memory limit, and statistics.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use larmor::device::Selector;
use larmor::io::{Drafts, Variable, Writer};
use larmor::layout::Shard;
use larmor::stream::{self, Pipeline, Report};
use larmor::{Device, Element, Error, Result};
use serde_json::{Map, Value};

use crate::data::Data;
use crate::gpu::{self, GpuOptions};
use crate::{note, overwrite, stats};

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
    #[command(flatten)]
    gpu: GpuOptions,
    /// Write the device's counters, the seconds of each stage and kernel, and each solver's outcome, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
}

impl Options {
    /// Must come before anything is computed, which would start the default number.
    pub fn start_threads(&self) -> Result<()> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        threads.build_global().map_err(|error| Error::invalid(format!("the threads could not be started: {error}")))
    }
}

pub struct Run<'a> {
    options: &'a Options,
    /// Where work is done now: the device that was opened, or the CPU for what is too large for that.
    pub device: Device,
    opened: Option<Device>,
    /// What chose the device that was opened.
    selector: Selector,
    times_kernels: bool,
    /// This process among those of its job on this machine, which share the memory.
    pub on_machine: Shard,
    /// The GPU memory that falls to it, if other ranks seem to use the same card. A launcher may have given each its own.
    pub share_of_card: Option<u64>,
    host_memory: u64,
    started: Instant,
    seconds: Map<String, Value>,
    blocks: usize,
    /// The statistics of each slice, echo or the like that has been reconstructed.
    pub pieces: Vec<Value>,
}

impl<'a> Run<'a> {
    /// On the CPU, until a device is opened.
    pub fn new(options: &'a Options) -> Result<Self> {
        Ok(Self {
            options,
            device: Device::cpu(),
            opened: None,
            selector: Selector::Cpu,
            times_kernels: false,
            on_machine: Shard::default(),
            share_of_card: None,
            host_memory: options.max_memory.unwrap_or_else(|| stream::default_memory(&Device::cpu())),
            started: Instant::now(),
            seconds: Map::new(),
            blocks: 0,
            pieces: Vec::new(),
        })
    }

    pub fn writes_stats(&self) -> bool {
        self.options.stats.is_some()
    }

    /// For work on the CPU. The host's share is as it was before anything was read.
    pub fn host_limit(&self) -> u64 {
        self.options.max_memory.unwrap_or(self.host_memory / self.on_machine.count() as u64)
    }

    /// For work on its device.
    pub fn memory_limit(&self) -> u64 {
        self.limit_with(self.share_of_card)
    }

    /// For a piece that cannot be done in less. It may take all of a shared card, or go to the CPU.
    pub fn greatest_limit(&self) -> u64 {
        if self.may_move_to_cpu() { self.host_limit() } else { self.limit_with(None) }
    }

    fn limit_with(&self, share_of_card: Option<u64>) -> u64 {
        let mut on_gpu = self.device.memory().budget_bytes;
        if let (None, None, Some(adapter)) = (on_gpu, self.options.max_memory, self.device.adapter()) {
            on_gpu = share_of_card.or(adapter.memory_bytes);
        }
        self.host_limit().min(on_gpu.map_or(u64::MAX, |bytes| bytes / 2))
    }

    /// Opens the device while `read` runs, since both can take a good part of a second. Once one is open, this only reads.
    pub fn open_device_beside<T>(&mut self, selector: &Selector, read: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.opened.is_some() {
            return self.stage("read", |_| read());
        }
        let options = self.options;
        let (data, (device, time)) = std::thread::scope(|scope| {
            let started = Instant::now();
            let opening = scope.spawn(move || (options.gpu.open(selector), started.elapsed()));
            (self.stage("read", |_| read()), opening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        self.add_time("open_device", time);
        let data = data?;
        self.device = device?;
        self.opened = Some(self.device.clone());
        self.selector = selector.clone();
        // Without timestamp queries, the statistics have no kernels.
        self.times_kernels = options.stats.is_some() && self.device.time_kernels(true).is_ok();
        Ok(data)
    }

    /// Opens the device, and reads the input of `pipeline` meanwhile if it fits in memory.
    pub fn load<T: Element>(&mut self, selector: &Selector, input: &Variable, pipeline: &Pipeline) -> Result<Data<T>> {
        let limit = self.memory_limit();
        let data = self.open_device_beside(selector, || Data::load(input, pipeline.clone().max_memory(limit)))?;
        data.replan(self, &|limit| Ok(pipeline.clone().max_memory(limit)))
    }

    /// Whether it is on a GPU, and may leave it.
    pub fn may_move_to_cpu(&self) -> bool {
        self.device.adapter().is_some() && (self.options.device == Selector::Auto || self.options.gpu.or_cpu)
    }

    /// Leaves the GPU, which has refused with `error`.
    pub fn move_to_cpu(&mut self, error: &Error) {
        note(format!("this is too large for {}, so it goes to the CPU: {error}", self.device));
        self.device = Device::cpu();
    }

    /// Goes back to the device that was opened.
    pub fn return_to_device(&mut self) {
        self.device = self.opened.clone().unwrap_or_else(Device::cpu);
    }

    /// Does `work`, and again on the CPU if it may and the GPU turns out too small.
    pub fn or_on_cpu<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(error @ (Error::OutOfMemory { .. } | Error::Limit { .. })) if self.may_move_to_cpu() => {
                self.move_to_cpu(&error);
                work(self)
            }
            outcome => outcome,
        }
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
            let text = format!("{:#}\n", self.stats()?);
            match overwrite::standard_stream(path) {
                Some(mut stream) => stream
                    .write_all(text.as_bytes())
                    .map_err(|cause| Error::invalid(format!("{}: {cause}", path.display())))?,
                None => drafts.bytes(path, text.as_bytes())?,
            }
        }
        drafts.publish()?;
        if let Some(device) = self.opened.as_ref().filter(|&opened| *opened == self.device) {
            gpu::close(device, if self.selector == Selector::Cpu { &self.selector } else { &self.options.device });
        }
        Ok(())
    }

    fn stats(&self) -> Result<Value> {
        let mut stats = stats::of_device(self.opened.as_ref().unwrap_or(&self.device), self.times_kernels)?;
        stats["device"] = self.device.to_string().into();
        stats["threads"] = rayon::current_num_threads().into();
        stats["blocks"] = self.blocks.max(1).into();
        stats["memory_limit"] = self.memory_limit().into();
        stats["gpu_memory"] = self.device.memory().budget_bytes.or(self.share_of_card).into();
        stats["seconds"] = self.seconds.clone().into();
        stats["pieces"] = self.pieces.clone().into();
        Ok(stats)
    }
}
