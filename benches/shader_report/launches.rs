//! Reads `kernels.tsv`, the list of the kernels that each workload launched.

use std::path::Path;

use crate::Result;

const HEADER: &str = "workload\tkernel\tfile\tworkgroups\tthreads";

pub struct Launch {
    pub workload: String,
    /// The kernel's family, such as `fft`.
    pub kernel: String,
    /// The name of the WGSL file.
    pub file: String,
    pub workgroups: u64,
    pub threads: u64,
}

pub fn read(path: &Path) -> Result<Vec<Launch>> {
    let name = path.display();
    let text = std::fs::read_to_string(path).map_err(|error| format!("{name}: {error}"))?;
    let mut lines = text.lines();
    if lines.next() != Some(HEADER) {
        return Err(format!("{name}: the first line is not {HEADER:?}").into());
    }

    let mut launches = Vec::new();
    for line in lines {
        launches.push(parse(line).map_err(|error| format!("{name}: {line:?}: {error}"))?);
    }
    Ok(launches)
}

fn parse(line: &str) -> Result<Launch> {
    let fields: Vec<&str> = line.split('\t').collect();
    let [workload, kernel, file, workgroups, threads] = fields[..] else {
        return Err(format!("{} columns instead of 5", fields.len()).into());
    };
    Ok(Launch {
        workload: workload.into(),
        kernel: kernel.into(),
        file: file.into(),
        workgroups: workgroups.parse()?,
        threads: threads.parse()?,
    })
}
