//! The program on a GPU that is small, shared, or not the one that was meant.

use larmor::Complex32;

use crate::support::program::{Folder, succeeded};
use crate::support::*;

fn with_scan() -> Folder {
    let folder = Folder::new();
    folder.succeeds("phantom k.cfl --size 64 --coils 4 --sampling regular --acceleration 2 --maps maps.cfl");
    folder
}

#[test]
fn stats_have_each_kernels_time_and_compiled_kernels_are_kept() {
    let folder = with_scan();
    let recon = "recon k.cfl image.cfl --maps maps.cfl --iters 12 --device gpu --stats stats.json";
    folder.succeeds(&format!("{recon} --cache kept"));
    let stats = folder.json("stats.json");
    let kernels = stats["kernels"].as_array().unwrap();
    assert_eq!(kernels.iter().map(|kernel| kernel["dispatches"].as_u64().unwrap()).sum::<u64>(), stats["dispatches"]);
    let convolution = kernels.iter().find(|kernel| kernel["family"] == "convolution").unwrap();
    assert!(convolution["dispatches"] == 12 && convolution["seconds"].as_f64().unwrap() > 0.0, "{convolution}");
    assert!(stats["compilations"].as_u64().unwrap() <= 20, "{stats}");

    if !folder.succeeds("devices").0.contains("vulkan") {
        assert!(!folder.path("kept").exists(), "only Vulkan keeps kernels");
        return;
    }
    let image = wide(&folder.load::<Complex32>("image.cfl"));
    let file = folder.path("kept").read_dir().unwrap().next().unwrap().unwrap().path();
    for is_damaged in [false, true] {
        if is_damaged {
            std::fs::write(&file, b"not what a driver wrote").unwrap();
        }
        folder.succeeds(&format!("{recon} --cache kept"));
        assert_close(&folder.load::<Complex32>("image.cfl"), &image, 0.0, is_damaged);
    }
    assert!(folder.succeeds(&format!("{recon} --cache k.cfl/inside")).1.contains("could not be kept"));
}

#[test]
fn what_is_too_large_for_the_gpu_goes_to_the_cpu_only_if_it_may() {
    let folder = with_scan();
    folder.succeeds("phantom r.cfl --size 64 --coils 4 --sampling radial --shots 30 --traj traj.cfl");
    for command in [
        "recon k.cfl --maps maps.cfl --iters 3",
        "fft k.cfl --axes 0,1,3",
        "maps k.cfl",
        "nufft maps.cfl --traj traj.cfl",
    ] {
        folder.succeeds(&format!("{command} expected.cfl --device cpu"));
        let on_small_gpu = format!("{command} found.cfl --device gpu --gpu-memory 200K");
        folder.fails(&on_small_gpu, 1, &["memory"]);
        let notes = folder.succeeds(&format!("{on_small_gpu} --or-cpu --stats stats.json")).1;
        assert!(notes.contains("goes to the CPU") && !notes.contains("ran on"), "{command}: {notes}");
        assert_eq!(folder.json("stats.json")["device"], "cpu");
        assert_close(
            &folder.load::<Complex32>("found.cfl"),
            &wide(&folder.load::<Complex32>("expected.cfl")),
            0.0,
            command,
        );
    }
}

#[test]
fn a_batch_returns_to_the_gpu_after_an_input_that_is_too_large() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([300, 300], 1));
    folder.save("b.npy", &random_complex([20, 20], 2));
    let notes = folder.succeeds("batch a.npy b.npy out --device gpu --gpu-memory 200K --or-cpu --stats stats.json").1;
    assert!(notes.matches("goes to the CPU").count() == 1 && notes.contains("2 done"), "{notes}");
    let uploaded = folder.json("stats.json")["bytes_uploaded"].as_u64().unwrap();
    assert!((3200..10_000).contains(&uploaded), "{uploaded}");
}

#[test]
fn ranks_that_share_a_card_share_its_memory() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([8, 8], 1));
    let adapters = larmor::device::adapters();
    let card = larmor::device::Selector::Gpu.choose(&adapters).unwrap().unwrap();
    let mut batch = folder.command(&format!("batch a.npy out --device gpu:{} --stats stats.json", card.index));
    for (name, value) in [("RANK", "0"), ("SIZE", "3"), ("LOCAL_RANK", "0"), ("LOCAL_SIZE", "3")] {
        batch.env(format!("OMPI_COMM_WORLD_{name}"), value);
    }
    succeeded(&mut batch);
    assert_eq!(folder.json("stats.json")["gpu_memory"].as_u64(), card.memory_bytes.map(|bytes| bytes / 3));
}

#[test]
fn cards_that_were_given_but_cannot_be_found_are_mentioned() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([8, 8], 1));
    let outcome = |list: &str, device: &str| {
        let mut command = folder.command(&format!("fft a.npy b.npy --axes 0 --device {device}"));
        command.env("CUDA_VISIBLE_DEVICES", list);
        command
    };
    // With NVIDIA's cards at hand this is an error, and without them a note.
    let unmatched = outcome("GPU-no-such-card", "auto").output().unwrap();
    assert!(String::from_utf8(unmatched.stderr).unwrap().contains("could not be matched"));
    assert_eq!(succeeded(&mut outcome("GPU-no-such-card", "cpu")).1, "");
    assert_eq!(succeeded(&mut outcome("", "auto")).1, "");
}
