//! NVIDIA's figures for sm_90, the H100's architecture, from the log of NVRTC, which needs no card or driver.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::Result;

const OPTIONS: [&CStr; 6] = [
    c"--gpu-architecture=sm_90",
    c"--std=c++17",
    // WGSL allows approximate division and functions. CUDA's exact ones have slow paths that take registers and stack.
    c"--use_fast_math",
    c"--disable-warnings",
    // The figures are in the assembler's log, and a cached program is not assembled.
    c"--ptxas-options=--verbose",
    c"--no-cache",
];

// The signatures in nvrtc.h. Each function returns 0 for success.
type Program = *mut c_void;
type Text = *const c_char;
type CreateProgram = unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int;
type CompileProgram = unsafe extern "C" fn(Program, c_int, *const Text) -> c_int;
type GetProgramLogSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetProgramLog = unsafe extern "C" fn(Program, *mut c_char) -> c_int;

#[derive(Clone, Copy)]
pub struct Usage {
    pub registers: u64,
    pub spilled_bytes: u64,
    /// Spills and private arrays in memory, for one thread.
    pub stack_bytes: u64,
    pub shared_bytes: u64,
}

/// What NVRTC compiles is never freed, because the report is short-lived.
pub struct Nvrtc {
    library: Library,
    /// NVRTC opens this by name, and finds it only because it is already loaded.
    _builtins: Library,
}

impl Nvrtc {
    /// Loads the libraries that `pip install --target` put in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let libraries = folder.join("nvidia/cuda_nvrtc/lib");
        // SAFETY: NVIDIA's libraries ask nothing of the program that loads them.
        let builtins = unsafe { Library::new(libraries.join("libnvrtc-builtins.so.12.9")) }?;
        // SAFETY: as for the built-ins.
        let library = unsafe { Library::new(libraries.join("libnvrtc.so.12")) }?;
        Ok(Self { library, _builtins: builtins })
    }

    /// Compiles CUDA C++ with one kernel. `path` is only its name in messages.
    pub fn compile(&self, source: &str, path: &Path) -> Result<Usage> {
        let program = self.create_program(source, path)?;
        let options = OPTIONS.map(CStr::as_ptr);
        // SAFETY: the signature is nvrtc.h's, the program is alive, and the count is that of the options.
        let status = unsafe {
            let compile = self.library.get::<CompileProgram>(b"nvrtcCompileProgram")?;
            compile(program, options.len() as c_int, options.as_ptr())
        };

        let log = self.log(program)?;
        check(status).and_then(|()| parse_log(&log)).map_err(|error| format!("{error}\n{log}").into())
    }

    fn create_program(&self, source: &str, path: &Path) -> Result<Program> {
        let source = CString::new(source)?;
        let name = CString::new(path.display().to_string())?;
        let mut program = null_mut();
        // SAFETY: the signature is nvrtc.h's, NVRTC copies both strings, and there are no headers.
        unsafe {
            let create = self.library.get::<CreateProgram>(b"nvrtcCreateProgram")?;
            check(create(&mut program, source.as_ptr(), name.as_ptr(), 0, null(), null()))?;
        }
        Ok(program)
    }

    fn log(&self, program: Program) -> Result<String> {
        let mut size = 0;
        // SAFETY: the signature is nvrtc.h's, and the program is alive.
        check(unsafe { self.library.get::<GetProgramLogSize>(b"nvrtcGetProgramLogSize")?(program, &mut size) })?;

        let mut log = vec![0_u8; size];
        // SAFETY: the signature is nvrtc.h's, and the buffer has the size that NVRTC asked for.
        check(unsafe { self.library.get::<GetProgramLog>(b"nvrtcGetProgramLog")?(program, log.as_mut_ptr().cast()) })?;
        Ok(CStr::from_bytes_until_nul(&log)?.to_string_lossy().into_owned())
    }
}

fn check(status: c_int) -> Result<()> {
    if status != 0 {
        return Err(format!("NVRTC failed with status {status}").into());
    }
    Ok(())
}

fn parse_log(log: &str) -> Result<Usage> {
    Ok(Usage {
        registers: number_before(log, " registers")?,
        spilled_bytes: number_before(log, " bytes spill stores")?,
        stack_bytes: number_before(log, " bytes stack frame")?,
        // The log mentions shared memory only if there is some.
        shared_bytes: number_before(log, " bytes smem").unwrap_or(0),
    })
}

fn number_before(log: &str, words: &str) -> Result<u64> {
    let (before, _) = log.split_once(words).ok_or_else(|| format!("NVRTC's log has no{words}"))?;
    Ok(before.split_whitespace().next_back().unwrap_or_default().parse()?)
}
