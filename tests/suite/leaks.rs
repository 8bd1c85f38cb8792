//! A long run holds no more memory at its end than near its start.

use std::path::{Path, PathBuf};
use std::process::Command;

use larmor::device::Memory;
use larmor::{Complex32, Device, io};

use crate::support::*;

/// The variable that is set in the process that runs the test alone.
const ALONE: &str = "LARMOR_TEST_ALONE";

const STRETCHES: usize = 10;
const ROUNDS_PER_STRETCH: usize = 1000;

/// What the process and its GPU hold at one moment.
#[derive(Debug)]
struct Holdings {
    /// What Rust, libhdf5 and the driver have from the C allocator. It shows a leak so small that it first fills the heap's holes.
    allocated_bytes: usize,
    /// Resident memory, which shows a leak of pages that were mapped without the allocator.
    resident_kibibytes: u64,
    gpu_memory: Memory,
    gpu_allocations: u64,
}

impl Holdings {
    fn now(gpu: &Device) -> Self {
        // SAFETY: it only reads the allocator's statistics.
        let heap = unsafe { libc::mallinfo2() };
        Self {
            allocated_bytes: heap.uordblks + heap.hblkhd,
            resident_kibibytes: resident_kibibytes(),
            gpu_memory: gpu.memory(),
            gpu_allocations: gpu.counters().allocations,
        }
    }
}

fn resident_kibibytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Runs the calling test again in a process of its own, where it must pass.
fn run_alone() {
    let name = std::thread::current().name().unwrap().to_owned();
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    let output = this_test.args(["--exact", &name]).env(ALONE, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

/// Loads the array at `path`, changes it on `gpu`, changes it back on the CPU, and saves it.
fn load_compute_and_save(path: &Path, gpu: &Device) {
    let spectrum = io::load::<Complex32>(path).unwrap().on(gpu).fft_centered(&[0, 1]).unwrap();
    let turned = (&spectrum * Complex32::I).eval().unwrap().on(&Device::cpu());
    let restored = (&turned.ifft_centered(&[0, 1]).unwrap() * -Complex32::I).eval().unwrap();
    io::save(path, &restored).unwrap();
}

#[test]
fn ten_thousand_rounds_of_load_compute_and_save_leave_memory_flat() {
    // Memory is the whole process's, so other tests must not run beside this one.
    if std::env::var_os(ALONE).is_none() {
        run_alone();
        return;
    }

    let folder = tempfile::tempdir().unwrap();
    let gpu = fresh_gpu();
    let original = random_complex([16, 12], 1);
    let mut names = vec!["a.npy", "a.cfl", "a.mat", "a.nii.gz"];
    if cfg!(feature = "hdf5") {
        names.push("a.h5");
    }
    let paths: Vec<PathBuf> = names.iter().map(|name| folder.path().join(name)).collect();
    for path in &paths {
        io::save(path, &original).unwrap();
    }

    // One more stretch comes first, which fills the caches.
    let mut history = Vec::with_capacity(1 + STRETCHES);
    for _ in 0..1 + STRETCHES {
        for path in paths.iter().cycle().take(ROUNDS_PER_STRETCH) {
            load_compute_and_save(path, &gpu);
        }
        history.push(Holdings::now(&gpu));
    }

    let first = &history[0];
    let last = &history[STRETCHES];
    // Caches that are still settling take 10 to 20 KB in all. The least block that can be leaked takes 32 bytes.
    assert!(last.allocated_bytes < first.allocated_bytes + 50_000, "{history:#?}");
    // Resident memory stays the same, but for a rare jump where the allocator moves a block to new pages. A leak of pages shows
    // in every stretch.
    let has_grown = |pair: &&[Holdings]| pair[1].resident_kibibytes > pair[0].resident_kibibytes + 16;
    let growing_stretches = history.windows(2).filter(has_grown).count();
    assert!(growing_stretches <= 2, "{history:#?}");
    for later in &history {
        assert_eq!(later.gpu_memory, first.gpu_memory);
        assert_eq!(later.gpu_allocations, first.gpu_allocations);
    }

    for path in &paths {
        assert_close(&io::load::<Complex32>(path).unwrap(), &wide(&original), 5e-4, path.display());
    }
}
