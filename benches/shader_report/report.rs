//! Prints what AMD's and NVIDIA's compilers make of the kernels in a folder, and checks it against the budgets.
//!
//! The status is 1 if a budget is missed, and 2 if a kernel could not be measured.

mod cuda;
mod launches;
mod nvrtc;
mod radv;
mod shader;
mod table;
mod verdict;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use launches::Launch;
use nvrtc::Nvrtc;
use radv::Radv;
use shader::Shader;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: shader-report FOLDER NVRTC
  FOLDER  holds kernels.tsv and the WGSL files that it names
  NVRTC   is where `pip install --target` put nvidia-cuda-nvrtc-cu12";

/// What one shader takes on each compiler.
#[derive(Clone, Copy)]
struct Usage {
    sm_90: nvrtc::Usage,
    amd: radv::Usage,
}

struct Row {
    launch: Launch,
    usage: Usage,
}

fn measure(path: &Path, radv: &Radv, nvrtc: &Nvrtc) -> Result<Usage> {
    let shader = Shader::read(path)?;
    let source = cuda::translate(&shader)?;

    // NVRTC's messages give line numbers in this file.
    let source_path = path.with_extension("cu");
    std::fs::write(&source_path, &source)?;

    Ok(Usage { sm_90: nvrtc.compile(&source, &source_path)?, amd: radv.compile(&shader)? })
}

fn measure_folder(folder: &Path, radv: &Radv, nvrtc: &Nvrtc) -> Result<Vec<Row>> {
    let mut measured = HashMap::new();
    let mut rows = Vec::new();
    for launch in launches::read(&folder.join("kernels.tsv"))? {
        if !measured.contains_key(&launch.file) {
            let path = folder.join(&launch.file);
            let usage = measure(&path, radv, nvrtc).map_err(|error| format!("{}: {error}", path.display()))?;
            measured.insert(launch.file.clone(), usage);
        }
        rows.push(Row { usage: measured[&launch.file], launch });
    }
    Ok(rows)
}

fn report() -> Result<ExitCode> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [folder, nvrtc_folder] = arguments.as_slice() else {
        return Err(USAGE.into());
    };

    // SAFETY: the program has no other thread yet.
    let radv = unsafe { Radv::open() }.map_err(|error| format!("cannot open Mesa's RADV: {error}"))?;
    let nvrtc = Nvrtc::open(nvrtc_folder).map_err(|error| format!("cannot open NVRTC: {error}"))?;

    let rows = measure_folder(folder, &radv, &nvrtc)?;
    table::print(&rows);
    println!();
    Ok(verdict::print(&rows))
}

fn main() -> ExitCode {
    report().unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::from(2)
    })
}
