//! The options of every command that computes: the device, the threads, the memory limit and the statistics.

use std::path::PathBuf;

use larmor::device::{self, Selector};
use larmor::{Error, Result};

use super::values;

#[derive(clap::Args)]
#[command(next_help_heading = "Computing")]
pub struct ComputingOptions {
    /// auto, cpu, gpu, gpu:INDEX or gpu:NAME
    #[arg(long, env = "LARMOR_DEVICE", default_value = "auto")]
    pub device: Selector,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// Larger data are streamed in blocks, such as 512M or 4G [default: half of what the host and the device have]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    pub max_memory: Option<u64>,
    /// The most GPU memory to hold [default: the card's, divided among the ranks that share it]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    gpu_memory: Option<u64>,
    /// Do on the CPU what is too large for the GPU, as --device auto does
    #[arg(long)]
    or_cpu: bool,
    /// Where compiled kernels are kept between runs [default: larmor, in the user's cache folder]
    #[arg(long, value_name = "FOLDER", env = "LARMOR_CACHE")]
    cache: Option<PathBuf>,
    /// Write the device's counters, the seconds of each stage and kernel, and each solver's outcome, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
}

impl ComputingOptions {
    /// Starts the CPU's threads. That must come before anything is computed, which would start the default number.
    pub fn start_threads(&self) -> Result<()> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        threads.build_global().map_err(|error| Error::invalid(format!("the threads could not be started: {error}")))
    }

    /// Whether what is too large for the GPU may be done on the CPU.
    pub fn may_use_cpu(&self) -> bool {
        self.or_cpu || self.device == Selector::Auto
    }

    /// What a GPU is opened with.
    pub fn device_options(&self) -> device::Options {
        let mut options = device::Options::default();
        if let Some(bytes) = self.gpu_memory {
            options = options.memory_budget(bytes);
        }
        if let Some(folder) = self.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("larmor"))) {
            options = options.pipeline_folder(folder);
        }
        options
    }
}
