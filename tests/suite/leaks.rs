use std::process::Command;

use larmor::{Complex32, Device, NDArray, io};

use crate::support::*;

const ALONE: &str = "LARMOR_TEST_ALONE";

fn resident_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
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
        (resident_kilobytes(), gpu.memory(), gpu.counters().allocations)
    };
    let (warm, late) = (after(500), after(10_000));
    // A leak of 100 bytes a round would show.
    assert!(late.0 < warm.0 + 1000, "{warm:?} became {late:?}");
    assert_eq!((late.1, late.2), (warm.1, warm.2));
    paths
        .iter()
        .for_each(|path| assert_close(&io::load::<Complex32>(path).unwrap(), &wide(&original), 2e-3, path.display()));
}
