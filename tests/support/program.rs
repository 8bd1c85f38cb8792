//! Runs the `larmor` program in a folder of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use larmor::ndarray::ArrayD;
use larmor::{ArrayRef, Complex32, Complex64, Element, NDArray, io};

use super::{assert_close, wide};

/// A temporary folder, in which the program runs and from which the names of files count.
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

    /// Loads an array of single precision, and widens it for a comparison.
    pub fn load_wide(&self, name: &str) -> ArrayD<Complex64> {
        wide(&self.load::<Complex32>(name))
    }

    /// Fails unless the array in the file `actual` is within a relative `tolerance` of the one in the file `expected`.
    #[track_caller]
    pub fn assert_files_close(&self, actual: &str, expected: &str, tolerance: f64, case: impl std::fmt::Display) {
        assert_close(&self.load::<Complex32>(actual), &self.load_wide(expected), tolerance, case);
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// A count that the last command with `--stats stats.json` reported.
    #[track_caller]
    pub fn stat(&self, name: &str) -> u64 {
        self.json("stats.json")[name].as_u64().unwrap()
    }

    /// The width, height and pixels of a PNG.
    pub fn picture(&self, name: &str) -> (usize, usize, Vec<u8>) {
        let file = std::io::BufReader::new(fs::File::open(self.path(name)).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        (frame.width as usize, frame.height as usize, pixels)
    }

    /// Each file's name and content. A folder or a broken link has no content.
    pub fn contents(&self) -> BTreeMap<OsString, Vec<u8>> {
        let entries = fs::read_dir(self.0.path()).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap_or_default())).collect()
    }

    /// The program with `arguments`, which are split at spaces, and without the variables that would choose its device or shard.
    ///
    /// `LARMOR_PROGRAM` says where the program is if it has been moved, as in the bundle.
    pub fn command(&self, arguments: &str) -> Command {
        let program = std::env::var_os("LARMOR_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_larmor").into());
        let mut command = Command::new(program);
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

    /// A shell that runs `prelude`, such as a `ulimit`, and then becomes the program with `arguments`.
    pub fn command_in_shell(&self, prelude: &str, arguments: &str) -> Command {
        let program = self.command(arguments);
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{prelude}; exec \"$@\""), "sh"]);
        shell.arg(program.get_program()).args(program.get_args());
        shell.current_dir(self.0.path()).env_remove("SLURM_ARRAY_TASK_ID");
        shell
    }

    /// Runs the program, which must succeed, and gives its standard output and its standard error.
    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> (String, String) {
        succeeded(&mut self.command(arguments))
    }

    /// Runs the program, which must succeed, and gives the results that it printed on standard output.
    #[track_caller]
    pub fn output_of(&self, arguments: &str) -> String {
        let (output, _) = self.succeeds(arguments);
        output
    }

    /// Runs the program, which must succeed, and gives the notes and warnings that it printed on standard error.
    #[track_caller]
    pub fn messages_of(&self, arguments: &str) -> String {
        let (_, messages) = self.succeeds(arguments);
        messages
    }

    /// Runs the program, which must end with `status`, print one line that has each of `parts`, and change no file.
    ///
    /// The status is 1 for a fault in the work, and 2 for arguments that make no sense.
    #[track_caller]
    pub fn fails(&self, arguments: &str, status: i32, parts: &[&str]) {
        let before = self.contents();
        let message = failed(&mut self.command(arguments), status);
        assert_eq!(message.lines().count(), 1, "{arguments}: {message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{arguments}: {message:?} lacks one of {parts:?}");
        assert!(self.contents() == before, "{arguments} changed a file");
    }
}

/// Runs `command`, which must succeed, and gives its standard output and its standard error.
#[track_caller]
pub fn succeeded(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stdout = String::from_utf8(stdout).unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{command:?}: {stderr}");
    (stdout, stderr)
}

/// Runs `command`, which must end with `status`, and gives its standard error.
#[track_caller]
pub fn failed(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {message}");
    message
}
