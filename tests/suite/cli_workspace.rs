use larmor::NDArray;
use larmor::ops::Trajectory;

use crate::support::program::Folder;
use crate::support::*;

/// Small inputs, each with a command whose plans or working arrays are many times as large.
fn demanding_commands(folder: &Folder) -> [&'static str; 5] {
    folder.save("coils.npy", &random_complex([64, 12, 12], 1));
    folder.save("prime.npy", &random_complex(1_000_003, 2));
    folder.save("spokes.npy", &Trajectory::radial([1024, 1024], 4, 64).points().unwrap());
    folder.save("k.npy", &random_complex([4, 64], 3));
    let points: NDArray<f32> = (&random_real([3, 50], 4) * 79.0).eval().unwrap();
    folder.save("volume.cfl", &points);
    folder.save("data.cfl", &random_complex([1, 50], 5));
    [
        "maps coils.npy out.npy --axes coil,y,x",
        "fft prime.npy out.npy --axes 0",
        "recon k.npy out.npy --axes shot,sample --traj spokes.npy --method rss",
        "recon k.npy out.npy --axes shot,sample --traj spokes.npy --method sense --iters 1",
        "nufft data.cfl out.npy --traj volume.cfl --adjoint --size 160,160,160",
    ]
}

#[test]
fn plans_and_working_arrays_count_towards_the_limit() {
    let folder = Folder::new();
    for command in demanding_commands(&folder) {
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

/// The kernel's own record of a child's peak starts from this process's, so it is read while the child runs.
#[cfg(target_os = "linux")]
fn peak_bytes(folder: &Folder, arguments: &str) -> u64 {
    let mut child = folder.command(arguments).stderr(std::process::Stdio::null()).spawn().unwrap();
    let mut kilobytes = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        if let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            kilobytes = line.trim_end_matches("kB").trim().parse().unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{arguments}");
    kilobytes << 10
}

#[cfg(target_os = "linux")]
#[test]
fn the_limit_that_a_refusal_asks_for_is_enough_and_holds() {
    const DOCUMENTED_EXTRA: u64 = 60_000_000;
    let folder = Folder::new();
    for command in demanding_commands(&folder) {
        let command = format!("{command} --device cpu --threads 2 --max-memory");
        let refusal = String::from_utf8(folder.command(&format!("{command} 1M")).output().unwrap().stderr).unwrap();
        let limit: u64 = refusal.split(' ').skip_while(|&word| word != "needs").nth(1).unwrap().parse().unwrap();
        let peak = peak_bytes(&folder, &format!("{command} {limit}"));
        assert!((limit / 2..limit + DOCUMENTED_EXTRA).contains(&peak), "{command} {limit}: {peak}");
    }
}
