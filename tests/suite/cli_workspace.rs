//! `--max-memory` covers plans, trajectories and working arrays, and not only the data.

use larmor::NDArray;
use larmor::ops::Trajectory;

use crate::support::program::Folder;
use crate::support::*;

/// Commands on the files of [`folder_with_small_inputs`], whose plans or working arrays are many times as large as those files.
const DEMANDING_COMMANDS: [&str; 5] = [
    "maps coils.npy out.npy --axes coil,y,x",
    "fft prime.npy out.npy --axes 0",
    "recon k.npy out.npy --axes shot,sample --traj spokes.npy --method rss",
    "recon k.npy out.npy --axes shot,sample --traj spokes.npy --method sense --iters 1",
    "nufft data.cfl out.npy --traj volume.cfl --adjoint --size 160,160,160",
];

/// A folder with the inputs of [`DEMANDING_COMMANDS`].
fn folder_with_small_inputs() -> Folder {
    let folder = Folder::new();
    folder.save("coils.npy", &random_complex([64, 12, 12], 1));
    folder.save("prime.npy", &random_complex(1_000_003, 2));
    folder.save("spokes.npy", &Trajectory::radial([1024, 1024], 4, 64).points().unwrap());
    folder.save("k.npy", &random_complex([4, 64], 3));
    let points: NDArray<f32> = (&random_real([3, 50], 4) * 79.0).eval().unwrap();
    folder.save("volume.cfl", &points);
    folder.save("data.cfl", &random_complex([1, 50], 5));
    folder
}

#[test]
fn plans_and_working_arrays_count_towards_the_limit() {
    let folder = folder_with_small_inputs();
    for command in DEMANDING_COMMANDS {
        folder.fails(&format!("{command} --device cpu --max-memory 35M"), 1, &["needs", "memory limit"]);
    }
}

#[test]
fn a_trajectory_that_does_not_fit_is_refused_before_it_is_read() {
    let folder = Folder::new();
    folder.save("k.npy", &random_complex([1, 8, 8], 1));
    folder.save("t.npy", &NDArray::<u8>::zeros([3, 8, 8, 20_000]).unwrap());
    for command in ["recon --axes coil,shot,sample", "maps --axes coil,shot,sample", "nufft"] {
        folder.fails(&format!("{command} k.npy out.npy --traj t.npy --max-memory 1M"), 1, &["the trajectory alone"]);
    }
}

/// Runs the program, which must succeed, and gives the peak of its resident memory.
///
/// The peak is read while the program runs, because the one that Linux reports at its end starts from this process's own.
#[cfg(target_os = "linux")]
fn peak_bytes(folder: &Folder, arguments: &str) -> u64 {
    let mut child = folder.command(arguments).stderr(std::process::Stdio::null()).spawn().unwrap();
    let mut kibibytes = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        if let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            kibibytes = line.trim_end_matches("kB").trim().parse().unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{arguments}");
    kibibytes * 1024
}

#[cfg(target_os = "linux")]
#[test]
fn the_limit_that_a_refusal_asks_for_is_enough_and_holds() {
    use crate::support::program::failed;

    /// What the manual says that the program takes beyond its limit.
    const DOCUMENTED_EXTRA_BYTES: u64 = 60_000_000;
    let folder = folder_with_small_inputs();
    for command in DEMANDING_COMMANDS {
        let command = format!("{command} --device cpu --threads 2 --max-memory");
        let refusal = failed(&mut folder.command(&format!("{command} 1M")), 1);
        let word_after_needs = refusal.split(' ').skip_while(|&word| word != "needs").nth(1).unwrap();
        let limit: u64 = word_after_needs.parse().unwrap();

        let peak = peak_bytes(&folder, &format!("{command} {limit}"));
        assert!((limit / 2..limit + DOCUMENTED_EXTRA_BYTES).contains(&peak), "{command} {limit}: {peak}");
    }
}
