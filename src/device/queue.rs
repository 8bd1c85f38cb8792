//! The device's one list of queued commands, and its submission.
//!
//! Handing work to the driver is slow, so commands are collected, *encoded* into one of wgpu's command buffers, and *submitted*
//! together. The parameters of all their dispatches go to the device in one write, each dispatch's in a slot of its own.

use std::collections::VecDeque;
use std::ops::Range;

use super::command::{Command, Dispatch, MOST_COMMANDS, MOST_IN_FLIGHT, MOST_PARAMETER_BYTES, QueuedDispatch};
use super::driver::Driver;
use super::kernel_times::KernelTimer;
use super::serial_number::SerialNumber;
use crate::Result;

/// A submission ends once its dispatches have this many bytes of parameters.
const SUBMISSION_PARAMETER_BYTES: u64 = 64 << 10;

/// The latest commands that were handed to the driver.
#[derive(Clone)]
pub(crate) struct Submission {
    /// What to wait on for them, or `None` if nothing has been submitted yet.
    pub(super) index: Option<wgpu::SubmissionIndex>,
    /// The device's serial number once they have run.
    pub(super) serial_number: u32,
}

/// An entry in the queue.
enum Queued {
    /// A run of dispatches with nothing between them, as a range of [`CommandQueue::dispatches`].
    Dispatches(Range<usize>),
    Other(Box<Command>),
}

/// The commands that wait to be submitted to the GPU, with their parameters.
pub(super) struct CommandQueue {
    queued: Vec<Queued>,
    dispatches: Vec<QueuedDispatch>,
    command_count: usize,
    /// The slots of the queued dispatches, as they will lie in `parameter_buffer`.
    parameters: Vec<u32>,
    parameter_buffer: wgpu::Buffer,
    /// Each slot starts at a multiple of this many words.
    slot_alignment: usize,
    /// The arithmetic operations of the queued dispatches, roughly counted.
    work: u64,
    /// Drivers reset a GPU whose submission runs for seconds, so one has no more work than this.
    most_work: u64,
    serial_number: SerialNumber,
    /// Present while kernels are being timed.
    pub timer: Option<KernelTimer>,
    /// The submissions that may still be running, oldest first.
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

impl CommandQueue {
    pub fn new(driver: &Driver, most_work: u64) -> Result<Self> {
        // The last slot may start just short of the submission's limit.
        let buffer_bytes = SUBMISSION_PARAMETER_BYTES + MOST_PARAMETER_BYTES;
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        Ok(Self {
            queued: Vec::new(),
            dispatches: Vec::new(),
            command_count: 0,
            parameters: Vec::new(),
            parameter_buffer: driver.create_buffer(buffer_bytes, usage)?,
            slot_alignment: driver.device.limits().min_uniform_buffer_offset_alignment as usize / size_of::<u32>(),
            work: 0,
            most_work,
            serial_number: SerialNumber::new(driver)?,
            timer: None,
            in_flight: VecDeque::new(),
        })
    }

    /// The uniform buffer from which every dispatch reads its parameters.
    pub fn parameter_buffer(&self) -> &wgpu::Buffer {
        &self.parameter_buffer
    }

    /// Adds `command`, and submits the queue if it is then full.
    pub fn push(&mut self, driver: &Driver, command: Command) -> Result<()> {
        match command {
            Command::Dispatch(dispatch) => self.push_dispatch(driver, dispatch)?,
            other => self.queued.push(Queued::Other(Box::new(other))),
        }
        self.command_count += 1;

        if self.command_count >= MOST_COMMANDS || self.parameter_bytes() >= SUBMISSION_PARAMETER_BYTES {
            self.submit(driver)?;
        }
        Ok(())
    }

    fn push_dispatch(&mut self, driver: &Driver, dispatch: Dispatch) -> Result<()> {
        if self.work.saturating_add(dispatch.work) > self.most_work {
            self.submit(driver)?;
        }
        self.work = self.work.saturating_add(dispatch.work);

        // `write_buffer` lands before every command of its submission, so no two dispatches can share a slot.
        let parameter_offset = self.parameter_bytes() as u32;
        self.parameters.extend_from_slice(&dispatch.parameters);
        self.parameters.resize(self.parameters.len().next_multiple_of(self.slot_alignment), 0);

        let mut counters = driver.counters.lock();
        counters.dispatches += 1;
        counters.bytes_of_constants += size_of_val(&dispatch.parameters[..]) as u64;

        let number = self.dispatches.len();
        self.dispatches.push(QueuedDispatch {
            kernel: dispatch.kernel,
            workgroups: dispatch.workgroups,
            parameter_offset,
        });
        match self.queued.last_mut() {
            Some(Queued::Dispatches(run)) => run.end += 1,
            _ => self.queued.push(Queued::Dispatches(number..number + 1)),
        }
        Ok(())
    }

    fn parameter_bytes(&self) -> u64 {
        size_of_val(&self.parameters[..]) as u64
    }

    /// Submits what is queued, if anything, and returns the latest submission.
    pub fn submit(&mut self, driver: &Driver) -> Result<Submission> {
        if !self.queued.is_empty() {
            let index = self.hand_to_driver(driver)?;
            if let Some(timer) = &mut self.timer {
                timer.note_submission(driver, &index)?;
            }
            self.in_flight.push_back(index);
            if self.in_flight.len() > MOST_IN_FLIGHT {
                driver.wait(self.in_flight.pop_front())?;
            }
        }
        driver.check_alive()?;
        Ok(Submission { index: self.in_flight.back().cloned(), serial_number: self.serial_number.expected })
    }

    /// Sends the queued commands and their parameters, and empties the queue.
    fn hand_to_driver(&mut self, driver: &Driver) -> Result<wgpu::SubmissionIndex> {
        let submitted = driver.catching(|| {
            if !self.parameters.is_empty() {
                driver.queue.write_buffer(&self.parameter_buffer, 0, bytemuck::cast_slice(&self.parameters));
            }
            driver.queue.submit([self.encode(driver)])
        });
        self.forget_queued();
        driver.counters.lock().submissions += 1;

        // Arrays already count on these commands, so if they did not run nothing on the device can be trusted.
        match submitted {
            Ok(Some(index)) => Ok(index),
            Ok(None) => Err(driver.lose("it accepts no more work")),
            Err(error) => Err(driver.lose(&error.to_string())),
        }
    }

    fn forget_queued(&mut self) {
        self.queued.clear();
        self.dispatches.clear();
        self.parameters.clear();
        self.command_count = 0;
        self.work = 0;
    }

    /// Writes the queued commands into a command buffer. Each run of dispatches ends by raising the serial number.
    fn encode(&mut self, driver: &Driver) -> wgpu::CommandBuffer {
        let mut encoder = driver.device.create_command_encoder(&Default::default());
        // Every submission raises the serial number, even one that only copies.
        if self.dispatches.is_empty() {
            self.serial_number.raise(&mut encoder.begin_compute_pass(&Default::default()));
        }

        for queued in &self.queued {
            match (queued, &self.timer) {
                (Queued::Dispatches(run), None) => {
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    for dispatch in &self.dispatches[run.clone()] {
                        encode_dispatch(&mut pass, dispatch);
                    }
                    self.serial_number.raise(&mut pass);
                }
                // Not every GPU can take a time inside a pass, so each timed dispatch gets a pass of its own.
                (Queued::Dispatches(run), Some(timer)) => {
                    for number in run.clone() {
                        let mut pass = encoder.begin_compute_pass(&timer.timed_pass(number));
                        encode_dispatch(&mut pass, &self.dispatches[number]);
                    }
                    self.serial_number.raise(&mut encoder.begin_compute_pass(&Default::default()));
                }
                (Queued::Other(command), _) => encode_other(&mut encoder, command, &self.serial_number),
            }
        }

        if let Some(timer) = &mut self.timer {
            timer.copy_timestamps(driver, &mut encoder, &self.dispatches);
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

fn encode_dispatch(pass: &mut wgpu::ComputePass, dispatch: &QueuedDispatch) {
    let compiled = &dispatch.kernel.compiled;
    // A kernel has at most two uniforms, and both lie in the dispatch's one slot.
    let uniform_offsets = [dispatch.parameter_offset; 2];
    let [x, y, z] = dispatch.workgroups;

    pass.set_pipeline(&compiled.pipeline);
    pass.set_bind_group(0, &dispatch.kernel.bind_group, &uniform_offsets[..compiled.uniform_count]);
    pass.dispatch_workgroups(x, y, z);
}

/// Encodes any command but a dispatch.
fn encode_other(encoder: &mut wgpu::CommandEncoder, command: &Command, serial_number: &SerialNumber) {
    match command {
        Command::Copy { from, to, bytes } => {
            encoder.copy_buffer_to_buffer(&from.buffer, from.offset, &to.buffer, to.offset, *bytes);
        }
        Command::Clear(buffer) => encoder.clear_buffer(buffer, 0, None),
        Command::Timestamp { queries, index } => {
            // The time is taken at the end of an empty pass.
            let writes = wgpu::ComputePassTimestampWrites {
                query_set: queries,
                beginning_of_pass_write_index: None,
                end_of_pass_write_index: Some(*index),
            };
            encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes: Some(writes) });
        }
        Command::CopyTimestamps { queries, count, to } => encoder.resolve_query_set(queries, 0..*count, to, 0),
        Command::CopySerialNumber { to } => serial_number.copy_to(encoder, &to.buffer, to.offset),
        Command::Dispatch(_) => unreachable!("dispatches are queued in runs"),
    }
}
