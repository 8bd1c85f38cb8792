use std::process::Command;

use larmor::{Complex32, Device, NDArray, io};

use crate::support::*;

const ALONE: &str = "LARMOR_TEST_ALONE";

fn resident_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Of Rust, libhdf5 and the driver alike. Resident memory hides a small leak, which first fills the heap's holes.
fn allocated_bytes() -> usize {
    // SAFETY: it only reads the allocator's statistics.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

#[test]
fn ten_thousand_rounds_of_load_compute_and_save_leave_memory_flat() {
    // Memory is the whole process's, so the test runs again in one of its own.
    if std::env::var_os(ALONE).is_none() {
        let name = std::thread::current().name().unwrap().to_owned();
        let output =
            Command::new(std::env::current_exe().unwrap()).args(["--exact", &name]).env(ALONE, "1").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    }
    let (folder, gpu, original) = (tempfile::tempdir().unwrap(), fresh_gpu(), random_complex([16, 12], 1));
    let names = ["a.npy", "a.cfl", "a.mat", "a.nii.gz"].into_iter().chain(cfg!(feature = "hdf5").then_some("a.h5"));
    let paths: Vec<_> = names.map(|name| folder.path().join(name)).collect();
    paths.iter().for_each(|path| io::save(path, &original).unwrap());
    let after = |rounds: usize| {
        for path in paths.iter().cycle().take(rounds) {
            let spectrum = io::load::<Complex32>(path).unwrap().on(&gpu).fft_centered(&[0, 1]).unwrap();
            let turned: NDArray<Complex32> = (&spectrum * Complex32::I).eval().unwrap().on(&Device::cpu());
            io::save(path, &(&turned.ifft_centered(&[0, 1]).unwrap() * -Complex32::I).eval().unwrap()).unwrap();
        }
        (allocated_bytes(), resident_kilobytes(), (gpu.memory(), gpu.counters().allocations))
    };
    let samples: Vec<_> = (0..=10).map(|_| after(1000)).collect();
    assert!(samples[10].0 < samples[0].0 + 10_000 * 20, "{samples:?}");
    // A leak of pages shows in most stretches, whereas the allocator only now and then moves a block to new ones.
    let growing = samples.windows(2).filter(|pair| pair[1].1 > pair[0].1 + 50).count();
    assert!(growing <= 5, "{samples:?}");
    assert!(samples.iter().all(|late| late.2 == samples[0].2), "{samples:?}");
    paths
        .iter()
        .for_each(|path| assert_close(&io::load::<Complex32>(path).unwrap(), &wide(&original), 2e-3, path.display()));
}
