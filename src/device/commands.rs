//! The device's one list of queued commands, and its submission.

use std::collections::VecDeque;

use super::driver::Driver;
use crate::Result;

/// The most bytes of parameters that a launch may have.
pub(super) const PARAMETER_BYTES: u64 = 16 << 10;
const ARENA_BYTES: u64 = 64 << 10;
/// Drivers reset submissions that run for seconds, so one ends after this many commands or bytes bound.
const MOST_COMMANDS: usize = 128;
const MOST_BYTES_BOUND: u64 = 4 << 30;
/// A host that runs further ahead than this only piles up command buffers.
const MOST_IN_FLIGHT: usize = 16;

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
}

pub(crate) struct Dispatch {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) bind_group: wgpu::BindGroup,
    /// Each has a dynamic offset, which picks the launch's slot in the parameter arena.
    pub(super) uniforms: usize,
    pub(super) parameters: Vec<u8>,
    pub(super) workgroups: [u32; 3],
    pub(super) bytes_bound: u64,
}

pub(super) struct CommandQueue {
    /// Each command with the offset of its parameters.
    queued: Vec<(Command, u32)>,
    parameters: Vec<u8>,
    arena: wgpu::Buffer,
    alignment: usize,
    bytes_bound: u64,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

impl CommandQueue {
    /// The queue, and the uniform buffer that holds its launches' parameters.
    pub fn new(driver: &Driver) -> Result<(Self, wgpu::Buffer)> {
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let arena = driver.create_buffer(ARENA_BYTES + PARAMETER_BYTES, usage)?;
        let queue = Self {
            queued: Vec::new(),
            parameters: Vec::new(),
            arena: arena.clone(),
            alignment: driver.device.limits().min_uniform_buffer_offset_alignment as usize,
            bytes_bound: 0,
            in_flight: VecDeque::new(),
        };
        Ok((queue, arena))
    }

    pub fn push(&mut self, driver: &Driver, command: Command) -> Result<()> {
        let slot = self.parameters.len();
        if let Command::Dispatch(dispatch) = &command {
            // `write_buffer` lands before every command of its submission, so no two launches share a slot.
            self.parameters.extend_from_slice(&dispatch.parameters);
            self.parameters.resize(self.parameters.len().next_multiple_of(self.alignment), 0);
            self.bytes_bound += dispatch.bytes_bound;
            let mut counters = driver.counters.lock();
            counters.dispatches += 1;
            counters.bytes_of_constants += dispatch.parameters.len() as u64;
        }
        self.queued.push((command, slot as u32));
        let is_full = self.queued.len() >= MOST_COMMANDS
            || self.bytes_bound >= MOST_BYTES_BOUND
            || self.parameters.len() as u64 >= ARENA_BYTES;
        if is_full { self.submit(driver).map(drop) } else { Ok(()) }
    }

    /// Submits what is queued, and returns the latest submission.
    pub fn submit(&mut self, driver: &Driver) -> Result<Option<wgpu::SubmissionIndex>> {
        if !self.queued.is_empty() {
            let submitted = driver.catching(|| {
                if !self.parameters.is_empty() {
                    driver.queue.write_buffer(&self.arena, 0, &self.parameters);
                }
                driver.queue.submit([self.encode(driver)])
            });
            self.queued.clear();
            self.parameters.clear();
            self.bytes_bound = 0;
            driver.counters.lock().submissions += 1;
            // Arrays already count on these commands, so if they did not run nothing on the device can be trusted.
            let index = submitted.map_err(|error| driver.lose(&error.to_string()))?;
            self.in_flight.push_back(index.ok_or_else(|| driver.lose("it accepts no more work"))?);
            if self.in_flight.len() > MOST_IN_FLIGHT {
                driver.wait(self.in_flight.pop_front())?;
            }
        }
        driver.check_alive()?;
        Ok(self.in_flight.back().cloned())
    }

    fn encode(&self, driver: &Driver) -> wgpu::CommandBuffer {
        let mut encoder = driver.device.create_command_encoder(&Default::default());
        let mut commands = self.queued.iter().peekable();
        while let Some(first) = commands.next() {
            match &first.0 {
                Command::Copy { from, to, bytes } => {
                    encoder.copy_buffer_to_buffer(&from.0, from.1, &to.0, to.1, *bytes)
                }
                Command::Clear(buffer) => encoder.clear_buffer(buffer, 0, None),
                Command::Timestamp(query_set, index) => {
                    let (beginning_of_pass_write_index, end_of_pass_write_index) = (None, Some(*index));
                    let writes = wgpu::ComputePassTimestampWrites {
                        query_set,
                        beginning_of_pass_write_index,
                        end_of_pass_write_index,
                    };
                    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                        label: None,
                        timestamp_writes: Some(writes),
                    });
                }
                Command::Resolve(query_set, count, buffer) => {
                    encoder.resolve_query_set(query_set, 0..*count, buffer, 0)
                }
                Command::Dispatch(_) => {
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    let mut next = Some(first);
                    while let Some((Command::Dispatch(dispatch), slot)) = next {
                        let [x, y, z] = dispatch.workgroups;
                        pass.set_pipeline(&dispatch.pipeline);
                        pass.set_bind_group(0, &dispatch.bind_group, &[*slot; 2][..dispatch.uniforms]);
                        pass.dispatch_workgroups(x, y, z);
                        next = commands.next_if(|(command, _)| matches!(command, Command::Dispatch(_)));
                    }
                }
            }
        }
        encoder.finish()
    }
}
