//! The wgpu device and queue, with their failures turned into errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Counters;
use super::bind_groups::BindGroups;
use crate::{Error, Result};

pub(crate) struct Driver {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub name: String,
    pub counters: Mutex<Counters>,
    pub(super) bind_groups: Arc<BindGroups>,
    /// Why the device's contents can no longer be trusted.
    loss: Arc<OnceLock<String>>,
}

impl Driver {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, name: String) -> Self {
        Self { device, queue, name, counters: Mutex::default(), bind_groups: Arc::default(), loss: Arc::default() }
    }

    /// Takes over the device's callbacks. By default wgpu panics on an error that no scope catches.
    pub fn own_callbacks(&self) {
        let loss = self.loss.clone();
        self.device.set_device_lost_callback(move |reason, message| {
            loss.get_or_init(|| format!("{reason:?} {}", one_line(&message)).trim().to_lowercase());
        });
        let loss = self.loss.clone();
        self.device.on_uncaptured_error(Arc::new(move |error| {
            loss.get_or_init(|| one_line(&error.to_string()));
        }));
    }

    pub fn check_alive(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |cause| Err(self.lose(cause)))
    }

    /// Gives the device up for good, and returns the error that says why.
    pub fn lose(&self, cause: &str) -> Error {
        Error::DeviceLost { device: self.name.clone(), cause: self.loss.get_or_init(|| one_line(cause)).clone() }
    }

    /// Runs `calls`, and catches the errors that wgpu raises for them on this thread.
    pub fn catching<T>(&self, calls: impl FnOnce() -> T) -> Result<T, wgpu::Error> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Validation, Internal, OutOfMemory].map(|filter| self.device.push_error_scope(filter));
        let value = calls();
        // All are popped, innermost first. Running out of memory comes first because it causes the others.
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        errors.into_iter().next().map_or(Ok(value), Err)
    }

    /// Creates an object of about `bytes`. A failure leaves the device usable.
    pub fn create<T>(&self, bytes: u64, create: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        let created = self.catching(|| create(&self.device));
        self.check_alive()?;
        created.map_err(|error| match error {
            wgpu::Error::OutOfMemory { .. } => self.out_of_memory(bytes),
            other => Error::Driver { device: self.name.clone(), cause: one_line(&other.to_string()) },
        })
    }

    pub fn create_buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.create(size, |device| device.create_buffer(&descriptor))
    }

    pub fn out_of_memory(&self, bytes: u64) -> Error {
        Error::OutOfMemory { device: self.name.clone(), bytes }
    }

    /// Waits for `submission`, or for everything submitted.
    pub fn wait(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.poll(wgpu::PollType::Wait { submission_index: submission, timeout: None }).map(drop)
    }

    /// Whether all submitted work has ended.
    pub fn is_idle(&self) -> Result<bool> {
        Ok(self.poll(wgpu::PollType::Poll)?.is_queue_empty())
    }

    fn poll(&self, how: wgpu::PollType) -> Result<wgpu::PollStatus> {
        // wgpu panics if the device is lost during a wait.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))) {
            Ok(Ok(status)) => self.check_alive().map(|()| status),
            Ok(Err(error)) => Err(self.lose(&error.to_string())),
            Err(_) => Err(self.lose("the driver failed while work was awaited")),
        }
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
