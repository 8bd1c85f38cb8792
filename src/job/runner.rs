//! Where work from file to file is done: the device, the memory that it may take, and the time that each stage has taken.
//!
//! A piece is the least that the work can be divided into, such as one slice. A card is a GPU, which several processes may share.

use std::fmt;
use std::time::{Duration, Instant};

use super::Output;
use super::data::Data;
use crate::io::{Variable, Writer};
use crate::layout::Block;
use crate::stream::{self, Pipeline, Report};
use crate::{Device, Element, Error, NDArray, Result};

/// A device and a memory limit, for one or more [jobs](super::Job) or other computations from file to file.
///
/// The device is opened when it is first needed, while the input is read. The default is [`Device::auto`], and the CPU for what is too
/// large for that.
///
/// ```
/// use larmor::job::{Output, Runner};
/// use larmor::stream::Pipeline;
/// use larmor::{NDArray, io};
/// # let folder = tempfile::tempdir().unwrap();
/// # let [numbers, squares] = ["numbers.npy", "squares.npy"].map(|name| folder.path().join(name));
/// # io::save(&numbers, &NDArray::full([100, 1000], 3.0f32)?)?;
/// let input = io::open(&numbers)?.sole_variable()?;
/// let mut runner = Runner::default().max_memory(100_000);
/// let square = |_: Option<&_>, block: NDArray<f32>| (&block * &block).eval();
/// runner.save(&input, &Pipeline::new(&input), &Output::new(&squares)?, square)?.finish()?;
/// assert!(runner.blocks() > 10);
/// # Ok::<(), larmor::Error>(())
/// ```
#[must_use]
pub struct Runner {
    open_device: Box<dyn Fn() -> Result<Device> + Send + Sync>,
    opened: Option<Device>,
    /// Where work is done now: the device that was opened, or the CPU for what is too large for that.
    device: Device,
    may_use_cpu: bool,
    max_memory: Option<u64>,
    /// The default memory limit, as it was before anything was read.
    host_memory: u64,
    /// The processes that share this machine's memory.
    processes: usize,
    /// The GPU memory that falls to this process, if others seem to use the same card.
    share_of_card: Option<u64>,
    /// Whether the work at hand is too large for that share, and so gets all of the card.
    takes_whole_card: bool,
    times: Vec<(&'static str, Duration)>,
    blocks: usize,
    listener: Option<Listener>,
    /// What has been remarked while there was no listener.
    remarks: Vec<String>,
}

/// A caller's function that is told each remark as it is made.
type Listener = Box<dyn Fn(&str) + Send + Sync>;

impl Default for Runner {
    fn default() -> Self {
        Self::new(Device::auto).or_cpu(true)
    }
}

impl Runner {
    /// A runner on the device that `open_device` will give.
    pub fn new(open_device: impl Fn() -> Result<Device> + Send + Sync + 'static) -> Self {
        Self {
            open_device: Box::new(open_device),
            opened: None,
            device: Device::cpu(),
            may_use_cpu: false,
            max_memory: None,
            host_memory: stream::default_memory(&Device::cpu()),
            processes: 1,
            share_of_card: None,
            takes_whole_card: false,
            times: Vec::new(),
            blocks: 0,
            listener: None,
            remarks: Vec::new(),
        }
    }

    /// A runner on a `device` that is open already.
    pub fn on(device: &Device) -> Self {
        let opened = device.clone();
        let runner = Self::new(move || Ok(opened.clone()));
        Self { opened: Some(device.clone()), device: device.clone(), ..runner }
    }

    /// Sets the most bytes that arrays may take, on the host and again on a GPU. Larger data are streamed in blocks. By default it is
    /// half of what the host and the device have.
    pub fn max_memory(self, bytes: u64) -> Self {
        Self { max_memory: Some(bytes), ..self }
    }

    /// Whether work that is too large for the GPU is done on the CPU, with a remark, rather than refused.
    pub fn or_cpu(self, may_use_cpu: bool) -> Self {
        Self { may_use_cpu, ..self }
    }

    /// Says that this is one of so many `processes` on its machine, which divide the default memory limit among them. If some use the
    /// same GPU, `gpu_bytes` is what falls to this one. A piece that cannot be done in that still gets all of the card.
    pub fn sharing(self, processes: usize, gpu_bytes: Option<u64>) -> Self {
        Self { processes: processes.max(1), share_of_card: gpu_bytes, ..self }
    }

    /// Has `listener` told at once when work moves to the CPU or is slowed by the memory limit. Without one, those remarks wait for
    /// [`take_remarks`](Self::take_remarks), or join a job's [outcome](super::Outcome::remarks).
    pub fn on_remark(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Box::new(listener)), ..self }
    }

    /// Opens the device, unless it is open, and returns it.
    ///
    /// # Errors
    /// If it cannot be opened.
    pub fn open(&mut self) -> Result<Device> {
        self.open_while(|| Ok(()))?;
        Ok(self.device.clone())
    }

    /// Takes `input` through `compute` to `output`: all at once if it fits in memory, and otherwise in the blocks of `pipeline`, which
    /// is for that input. `compute` is told which block it gets, if not the whole. The writer that is returned is still to be finished.
    ///
    /// # Errors
    /// If the smallest block does not fit the memory limit, a file cannot be read or written, or `compute` fails.
    pub fn save<I: Element, O: Element>(
        &mut self,
        input: &Variable,
        pipeline: &Pipeline,
        output: &Output,
        mut compute: impl FnMut(Option<&Block>, NDArray<I>) -> Result<NDArray<O>>,
    ) -> Result<Writer> {
        self.or_on_cpu(|runner| {
            let limit = runner.memory_limit();
            let data = runner.open_while(|| Data::load(input, pipeline.clone().max_memory(limit)))?;
            let data = data.replan(runner, &|limit| pipeline.clone().max_memory(limit))?;
            data.write(runner, output, &mut compute)
        })
    }

    /// Does `work`, waits for what it has queued on the device, and adds the time to the stage `name`.
    ///
    /// # Errors
    /// If the work or the device fails.
    pub fn stage<T>(&mut self, name: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let result = work()?;
        self.device.finish()?;
        self.add_time(name, started.elapsed());
        Ok(result)
    }

    /// The device that was opened, if any has been.
    pub fn opened_device(&self) -> Option<&Device> {
        self.opened.as_ref()
    }

    /// The device that the last work was done on, which is the CPU if that was too large for the one that was opened.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The most bytes that work on its device may take.
    pub fn memory_limit(&self) -> u64 {
        self.limit_with(if self.takes_whole_card { None } else { self.share_of_card })
    }

    /// The time of each stage so far, such as `read`, `compute` and `write`. Those of a stream overlap.
    pub fn times(&self) -> &[(&'static str, Duration)] {
        &self.times
    }

    /// How many blocks have been streamed so far.
    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// Takes the remarks that no [listener](Self::on_remark) has been told of.
    pub fn take_remarks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.remarks)
    }

    /// The most bytes that work on the CPU may take.
    pub(super) fn host_limit(&self) -> u64 {
        self.max_memory.unwrap_or(self.host_memory / self.processes as u64)
    }

    /// The most bytes for a piece that cannot be done in less. It may take all of a shared card, or go to the CPU.
    pub(super) fn greatest_limit(&self) -> u64 {
        if self.may_move_to_cpu() { self.host_limit() } else { self.limit_with(None) }
    }

    /// The memory limit on its device, if it has only a `share_of_card`.
    fn limit_with(&self, share_of_card: Option<u64>) -> u64 {
        let mut on_gpu = self.device.memory().budget_bytes;
        if on_gpu.is_none()
            && self.max_memory.is_none()
            && let Some(adapter) = self.device.adapter()
        {
            on_gpu = share_of_card.or(adapter.memory_bytes);
        }
        self.host_limit().min(on_gpu.map_or(u64::MAX, |bytes| bytes / 2))
    }

    /// Opens the device while `read` runs, since both can take a good part of a second. Once one is open, this only reads.
    pub(super) fn open_while<T>(&mut self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.opened.is_some() {
            return self.stage("read", read);
        }
        let (reading, opening) = std::thread::scope(|scope| {
            let opening = scope.spawn(|| Timed::of(&self.open_device));
            (Timed::of(read), opening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        self.add_time("read", reading.time);
        self.add_time("open_device", opening.time);
        let data = reading.result?;
        self.device = opening.result?;
        self.opened = Some(self.device.clone());
        Ok(data)
    }

    /// Makes room for work whose smallest block `fits` a limit on a device, or else gives the error. Work that is too large for this
    /// process's share of a card gets all of the card, and work that only the host has room for moves to the CPU, where it may.
    pub(super) fn make_room(&mut self, fits: &dyn Fn(u64, &Device) -> Result<()>) {
        if fits(self.memory_limit(), &self.device).is_err() {
            self.takes_whole_card = true;
        }
        if self.may_move_to_cpu()
            && let Err(error) = fits(self.memory_limit(), &self.device)
            && fits(self.host_limit(), &Device::cpu()).is_ok()
        {
            self.move_to_cpu(&error);
        }
    }

    /// Does `work` on the device that was opened, and again on the CPU if it may and the GPU turns out too small.
    pub(super) fn or_on_cpu<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.return_to_device();
        match work(self) {
            Err(error @ (Error::OutOfMemory { .. } | Error::Limit { .. })) if self.may_move_to_cpu() => {
                self.move_to_cpu(&error);
                work(self)
            }
            outcome => outcome,
        }
    }

    /// Undoes what was done to make room for the last work.
    pub(super) fn return_to_device(&mut self) {
        self.device = self.opened.clone().unwrap_or_else(Device::cpu);
        self.takes_whole_card = false;
    }

    /// Whether it is on a GPU, and may leave it.
    fn may_move_to_cpu(&self) -> bool {
        self.device.adapter().is_some() && self.may_use_cpu
    }

    /// Leaves the GPU, which has refused with `error`.
    fn move_to_cpu(&mut self, error: &Error) {
        self.remark(format!("this is too large for {}, so it goes to the CPU: {error}", self.device));
        self.device = Device::cpu();
    }

    /// Adds the blocks and the times of a stream.
    pub(super) fn record(&mut self, report: &Report) {
        if report.split_chunks {
            let remark = "the input's chunks do not fit the memory limit, so each was read several times; a larger limit is faster";
            self.remark(remark.into());
        }
        self.blocks += report.blocks;
        self.add_time("read", report.reading);
        self.add_time("compute", report.computing);
        self.add_time("write", report.writing);
    }

    /// Tells the listener, if there is one, of a `remark` that belongs in no outcome.
    pub(super) fn tell_listener(&self, remark: &str) {
        if let Some(listener) = &self.listener {
            listener(remark);
        }
    }

    /// Tells the listener of `remark`, or keeps it for later if there is none.
    fn remark(&mut self, remark: String) {
        match &self.listener {
            Some(listener) => listener(&remark),
            None => self.remarks.push(remark),
        }
    }

    /// Adds `time` to the total of the stage `name`.
    fn add_time(&mut self, name: &'static str, time: Duration) {
        match self.times.iter_mut().find(|(stage, _)| *stage == name) {
            Some((_, total)) => *total += time,
            None => self.times.push((name, time)),
        }
    }
}

/// What some work gave, and how long it took.
struct Timed<T> {
    result: T,
    time: Duration,
}

impl<T> Timed<T> {
    /// Does `work`, and measures how long it takes.
    fn of(work: impl FnOnce() -> T) -> Self {
        let started = Instant::now();
        Self { result: work(), time: started.elapsed() }
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "runner on {} within {} bytes", self.device, self.memory_limit())
    }
}
