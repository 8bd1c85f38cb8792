//! The device's one list of queued commands, and its submission.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::bind_groups::BoundKernel;
use super::driver::Driver;
use super::kernel_times::KernelTimer;
use super::tally::Tally;
use crate::Result;

/// The most bytes of parameters that a launch may have.
pub(super) const PARAMETER_BYTES: u64 = 16 << 10;
const ARENA_BYTES: u64 = 64 << 10;
/// A submission ends after this many commands, so that the GPU can start on them.
pub(super) const MOST_COMMANDS: usize = 128;
/// A host that runs further ahead than this only piles up command buffers.
pub(super) const MOST_IN_FLIGHT: usize = 16;

/// A launch's parameters.
pub(crate) type Words = SmallVec<[u32; 32]>;
/// The commands of one operation, which are seldom more than two.
pub(crate) type Commands = SmallVec<[Command; 2]>;

/// One piece of device work, checked and ready to queue.
pub(crate) enum Command {
    Dispatch(Dispatch),
    Copy {
        from: (wgpu::Buffer, u64),
        to: (wgpu::Buffer, u64),
        bytes: u64,
    },
    Clear(wgpu::Buffer),
    /// Notes when all that came before has ended.
    Timestamp(wgpu::QuerySet, u32),
    /// Copies that many timestamps to a buffer.
    Resolve(wgpu::QuerySet, u32, wgpu::Buffer),
    /// Copies the [serial number](super::tally) to this offset in a buffer. It is the last of its submission.
    CopySerial(wgpu::Buffer, u64),
}

pub(crate) struct Dispatch {
    pub(super) kernel: Arc<BoundKernel>,
    pub(super) parameters: Words,
    pub(super) workgroups: [u32; 3],
    pub(super) work: u64,
}

/// The latest commands that were handed to the driver.
#[derive(Clone)]
pub(crate) struct Submission {
    /// `None` if there have been none.
    pub(super) index: Option<wgpu::SubmissionIndex>,
    /// The device's serial number once they have run.
    pub(super) serial: u32,
}

/// A dispatch whose parameters have gone to the arena.
pub(super) struct Launch {
    pub kernel: Arc<BoundKernel>,
    pub workgroups: [u32; 3],
    /// Where its parameters are.
    offset: u32,
}

enum Queued {
    /// A run of dispatches, as a range of the launches.
    Launches(std::ops::Range<usize>),
    Other(Box<Command>),
}

pub(super) struct CommandQueue {
    queued: Vec<Queued>,
    launches: Vec<Launch>,
    command_count: usize,
    parameters: Vec<u32>,
    arena: wgpu::Buffer,
    alignment_words: usize,
    work: u64,
    /// Drivers reset a GPU whose submission runs for seconds, so one has no more work than this.
    most_work: u64,
    tally: Tally,
    pub timer: Option<KernelTimer>,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

impl CommandQueue {
    /// The queue, and the uniform buffer that holds its launches' parameters.
    pub fn new(driver: &Driver, most_work: u64) -> Result<(Self, wgpu::Buffer)> {
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let arena = driver.create_buffer(ARENA_BYTES + PARAMETER_BYTES, usage)?;
        let queue = Self {
            queued: Vec::new(),
            launches: Vec::new(),
            command_count: 0,
            parameters: Vec::new(),
            arena: arena.clone(),
            alignment_words: driver.device.limits().min_uniform_buffer_offset_alignment as usize / size_of::<u32>(),
            work: 0,
            most_work,
            tally: Tally::new(driver)?,
            timer: None,
            in_flight: VecDeque::new(),
        };
        Ok((queue, arena))
    }

    pub fn push(&mut self, driver: &Driver, command: Command) -> Result<()> {
        match command {
            Command::Dispatch(dispatch) => self.push_dispatch(driver, dispatch)?,
            other => self.queued.push(Queued::Other(Box::new(other))),
        }
        self.command_count += 1;
        if self.command_count >= MOST_COMMANDS || size_of_val(&self.parameters[..]) as u64 >= ARENA_BYTES {
            self.submit(driver)?;
        }
        Ok(())
    }

    fn push_dispatch(&mut self, driver: &Driver, dispatch: Dispatch) -> Result<()> {
        if self.work.saturating_add(dispatch.work) > self.most_work {
            self.submit(driver)?;
        }
        self.work = self.work.saturating_add(dispatch.work);

        // `write_buffer` lands before every command of its submission, so no two launches share a slot.
        let offset = size_of_val(&self.parameters[..]) as u32;
        self.parameters.extend_from_slice(&dispatch.parameters);
        self.parameters.resize(self.parameters.len().next_multiple_of(self.alignment_words), 0);
        let mut counters = driver.counters.lock();
        counters.dispatches += 1;
        counters.bytes_of_constants += size_of_val(&dispatch.parameters[..]) as u64;

        let number = self.launches.len();
        self.launches.push(Launch { kernel: dispatch.kernel, workgroups: dispatch.workgroups, offset });
        match self.queued.last_mut() {
            Some(Queued::Launches(run)) => run.end += 1,
            _ => self.queued.push(Queued::Launches(number..number + 1)),
        }
        Ok(())
    }

    /// Submits what is queued, and returns the latest submission.
    pub fn submit(&mut self, driver: &Driver) -> Result<Submission> {
        if !self.queued.is_empty() {
            let submitted = driver.catching(|| {
                if !self.parameters.is_empty() {
                    driver.queue.write_buffer(&self.arena, 0, bytemuck::cast_slice(&self.parameters));
                }
                driver.queue.submit([self.encode(driver)])
            });
            self.forget_queued();
            driver.counters.lock().submissions += 1;
            // Arrays already count on these commands, so if they did not run nothing on the device can be trusted.
            let index = submitted.map_err(|error| driver.lose(&error.to_string()))?;
            let index = index.ok_or_else(|| driver.lose("it accepts no more work"))?;
            if let Some(timer) = &mut self.timer {
                timer.submitted(driver, &index)?;
            }
            self.in_flight.push_back(index);
            if self.in_flight.len() > MOST_IN_FLIGHT {
                driver.wait(self.in_flight.pop_front())?;
            }
        }
        driver.check_alive()?;
        Ok(Submission { index: self.in_flight.back().cloned(), serial: self.tally.serial })
    }

    fn forget_queued(&mut self) {
        self.queued.clear();
        self.launches.clear();
        self.parameters.clear();
        self.command_count = 0;
        self.work = 0;
    }

    fn encode(&mut self, driver: &Driver) -> wgpu::CommandBuffer {
        let mut encoder = driver.device.create_command_encoder(&Default::default());
        // Every submission raises the serial number, even one that only copies.
        if self.launches.is_empty() {
            self.tally.raise(&mut encoder.begin_compute_pass(&Default::default()));
        }
        for queued in &self.queued {
            match (queued, &self.timer) {
                (Queued::Launches(run), None) => {
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    encode_launches(&mut pass, &self.launches[run.clone()]);
                    self.tally.raise(&mut pass);
                }
                // Not every GPU can take a time inside a pass, so each launch gets its own.
                (Queued::Launches(run), Some(timer)) => {
                    for number in run.clone() {
                        let mut pass = encoder.begin_compute_pass(&timer.timed_pass(number));
                        encode_launches(&mut pass, &self.launches[number..=number]);
                    }
                    self.tally.raise(&mut encoder.begin_compute_pass(&Default::default()));
                }
                (Queued::Other(command), _) => encode_other(&mut encoder, command, &self.tally),
            }
        }
        if let Some(timer) = &mut self.timer {
            timer.resolve(driver, &mut encoder, &self.launches);
        }
        encoder.finish()
    }

    /// Encodes what is queued and throws it away, as a system does that kills a command buffer.
    #[cfg(test)]
    pub fn lose_queued(&mut self, driver: &Driver) {
        drop(self.encode(driver));
        self.forget_queued();
    }
}

fn encode_launches(pass: &mut wgpu::ComputePass, launches: &[Launch]) {
    for Launch { kernel, workgroups: [x, y, z], offset } in launches {
        pass.set_pipeline(&kernel.program.pipeline);
        pass.set_bind_group(0, &kernel.bind_group, &[*offset; 2][..kernel.program.uniforms]);
        pass.dispatch_workgroups(*x, *y, *z);
    }
}

fn encode_other(encoder: &mut wgpu::CommandEncoder, command: &Command, tally: &Tally) {
    match command {
        Command::Copy { from, to, bytes } => encoder.copy_buffer_to_buffer(&from.0, from.1, &to.0, to.1, *bytes),
        Command::Clear(buffer) => encoder.clear_buffer(buffer, 0, None),
        Command::Timestamp(query_set, index) => {
            let writes = wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: None,
                end_of_pass_write_index: Some(*index),
            };
            encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes: Some(writes) });
        }
        Command::Resolve(query_set, count, buffer) => encoder.resolve_query_set(query_set, 0..*count, buffer, 0),
        Command::CopySerial(buffer, offset) => tally.copy_to(encoder, buffer, *offset),
        Command::Dispatch(_) => unreachable!("dispatches are queued as launches"),
    }
}
