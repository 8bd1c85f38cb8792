//! The command line of the report.

use std::path::PathBuf;

use larmor::Result;
use larmor::device::{Options, Selector};

pub struct Arguments {
    pub selector: Selector,
    pub device_options: Options,
    /// The size to which every batch is raised.
    pub mebibytes: Option<usize>,
    /// The starts of the names of the rows that are wanted. If there are none, all rows are.
    pub only: Vec<String>,
    pub times_kernels: bool,
    /// The files whose reading is timed.
    pub files: Vec<PathBuf>,
    /// The scanners' files whose reading is timed.
    pub scans: Vec<PathBuf>,
}

impl Arguments {
    /// Reads this process's arguments. Any that is not an option names the device.
    pub fn parse() -> Result<Self> {
        let mut selector = Selector::Cpu;
        let mut options = Options::default();
        let mut mebibytes = None;
        let mut only = Vec::new();
        let mut times_kernels = false;
        let mut files = Vec::new();
        let mut scans = Vec::new();

        let mut words = std::env::args().skip(1);
        while let Some(word) = words.next() {
            match word.as_str() {
                // Cargo adds this one.
                "--bench" => {}
                "--unchecked" => options = options.shader_checks(false),
                "--expression-threads" => options = options.expression_threads(number(words.next())),
                "--fft-threads" => options = options.fft_threads(number(words.next())),
                "--fft-lines" => options = options.fft_lines(number(words.next())),
                "--mib" => mebibytes = Some(number(words.next()) as usize),
                "--only" => only.push(words.next().expect("--only takes the start of a name")),
                "--kernel-times" => times_kernels = true,
                "--read" => files.push(words.next().expect("--read takes a file").into()),
                "--scan" => scans.push(words.next().expect("--scan takes a file").into()),
                device => selector = device.parse()?,
            }
        }
        Ok(Self { selector, device_options: options, mebibytes, only, times_kernels, files, scans })
    }
}

/// Parses the word after an option, which must be a number.
fn number(word: Option<String>) -> u32 {
    word.and_then(|word| word.parse().ok()).expect("the option takes a number")
}
