//! The wgpu device and queue, with their failures turned into errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Counters;
use super::bind_groups::BindGroups;
use crate::{Error, Result};

/// An opened wgpu device, with what every part of the GPU back end shares.
pub(crate) struct Driver {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The adapter's name, for messages.
    pub name: String,
    pub counters: Mutex<Counters>,
    pub(super) bind_groups: Arc<BindGroups>,
    /// Why the device's contents cannot be trusted, once it is lost.
    loss: Arc<OnceLock<String>>,
}

impl Driver {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, name: String) -> Self {
        Self { device, queue, name, counters: Mutex::default(), bind_groups: Arc::default(), loss: Arc::default() }
    }

    /// Has wgpu's reports of failure mark the device as lost. By default wgpu panics on an error that nothing catches.
    pub fn take_over_callbacks(&self) {
        let loss = self.loss.clone();
        self.device.set_device_lost_callback(move |reason, message| {
            loss.get_or_init(|| format!("{reason:?} {}", one_line(&message)).trim().to_lowercase());
        });
        let loss = self.loss.clone();
        self.device.on_uncaptured_error(Arc::new(move |error| {
            loss.get_or_init(|| one_line(&error.to_string()));
        }));
    }

    /// Fails if the device is lost.
    pub fn check_alive(&self) -> Result<()> {
        match self.loss.get() {
            Some(cause) => Err(self.lose(cause)),
            None => Ok(()),
        }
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

        // All scopes are popped, innermost first. Running out of memory comes first because it causes the other errors.
        let mut first_error = None;
        for scope in scopes.into_iter().rev() {
            let error = pollster::block_on(scope.pop());
            first_error = first_error.or(error);
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(value),
        }
    }

    /// Runs `calls`, and gives the device up if wgpu raises an error for them.
    pub fn losing_on_error<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.catching(calls) {
            Ok(outcome) => outcome,
            Err(error) => Err(self.lose(&error.to_string())),
        }
    }

    /// Creates a wgpu object. `bytes` is its rough size, for the message if memory runs out. A failure leaves the device usable.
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

    /// The error which says that `bytes` more could not be had.
    pub fn out_of_memory(&self, bytes: u64) -> Error {
        Error::OutOfMemory { device: self.name.clone(), bytes }
    }

    /// Waits for `submission`, or for everything submitted.
    pub fn wait(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.poll(wgpu::PollType::Wait { submission_index: submission, timeout: None })?;
        Ok(())
    }

    /// Whether all submitted work has ended.
    pub fn is_idle(&self) -> Result<bool> {
        Ok(self.poll(wgpu::PollType::Poll)?.is_queue_empty())
    }

    /// Lets wgpu look for work that has ended, and run the callbacks that waited for it.
    fn poll(&self, how: wgpu::PollType) -> Result<wgpu::PollStatus> {
        // wgpu panics if the device is lost during a wait.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))) {
            Ok(Ok(status)) => {
                self.check_alive()?;
                Ok(status)
            }
            Ok(Err(error)) => Err(self.lose(&error.to_string())),
            Err(_) => Err(self.lose("the driver failed while work was awaited")),
        }
    }
}

/// Joins the lines of one of wgpu's messages.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
