//! Runs the `larmor` program in a folder of its own.

use std::path::PathBuf;
use std::process::{Command, Output};

use larmor::{ArrayRef, Element, NDArray, io};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save<T: Element>(&self, name: &str, array: &ArrayRef<T>) {
        io::save(self.path(name), array).unwrap();
    }

    pub fn load<T: Element>(&self, name: &str) -> NDArray<T> {
        io::load(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&std::fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// The width, height and bytes of a PNG.
    pub fn picture(&self, name: &str) -> (usize, usize, Vec<u8>) {
        let file = std::io::BufReader::new(std::fs::File::open(self.path(name)).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        (frame.width as usize, frame.height as usize, pixels)
    }

    /// Each file's name and content.
    pub fn contents(&self) -> std::collections::BTreeMap<std::ffi::OsString, Vec<u8>> {
        let entries = std::fs::read_dir(self.0.path()).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), std::fs::read(entry.path()).unwrap_or_default())).collect()
    }

    /// `arguments` are split at spaces. `LARMOR_PROGRAM` says where the program is if it has been moved, as in the bundle.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command =
            Command::new(std::env::var_os("LARMOR_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_larmor").into()));
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .env("LARMOR_CACHE", std::env::temp_dir().join("larmor-test-cache"))
            .env_remove("CUDA_VISIBLE_DEVICES")
            .env_remove("LARMOR_DEVICE")
            .env_remove("SLURM_ARRAY_TASK_ID")
            .env_remove("SLURM_PROCID")
            .env_remove("NODEVICE_SELECT");
        command
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> (String, String) {
        succeeded(&mut self.command(arguments))
    }

    /// Checks for `status`, one line that has each of `parts`, and no change to any file.
    #[track_caller]
    pub fn fails(&self, arguments: &str, status: i32, parts: &[&str]) {
        let before = self.contents();
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{arguments}: {message}");
        assert_eq!(message.lines().count(), 1, "{arguments}: {message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{arguments}: {message:?} lacks one of {parts:?}");
        assert!(self.contents() == before, "{arguments} changed a file");
    }
}

/// Standard output and standard error.
#[track_caller]
pub fn succeeded(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert!(status.success(), "{command:?}: {stderr}");
    (stdout, stderr)
}
