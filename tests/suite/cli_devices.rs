//! The program on a GPU that is small, shared, or not the one that was meant.

use std::fs;

use larmor::Complex32;
use larmor::device::{Selector, adapters};

use crate::support::program::{Folder, succeeded};
use crate::support::*;

/// A folder with an undersampled scan in `k.cfl`, and its maps in `maps.cfl`.
fn folder_with_scan() -> Folder {
    let folder = Folder::new();
    folder.succeeds("phantom k.cfl --size 64 --coils 4 --sampling regular --acceleration 2 --maps maps.cfl");
    folder
}

#[test]
fn stats_have_each_kernels_time_and_compiled_kernels_are_kept() {
    let folder = folder_with_scan();
    let recon = "recon k.cfl image.cfl --maps maps.cfl --iters 12 --device gpu --stats stats.json";
    folder.succeeds(&format!("{recon} --cache kept"));

    let stats = folder.json("stats.json");
    let kernels = stats["kernels"].as_array().unwrap();
    let dispatches: u64 = kernels.iter().map(|kernel| kernel["dispatches"].as_u64().unwrap()).sum();
    assert_eq!(dispatches, stats["dispatches"]);
    let convolution = kernels.iter().find(|kernel| kernel["family"] == "convolution").unwrap();
    assert_eq!(convolution["dispatches"], 12);
    assert!(convolution["seconds"].as_f64().unwrap() > 0.0, "{convolution}");
    assert!(folder.stat("compilations") <= 20, "{stats}");

    if !folder.output_of("devices").contains("vulkan") {
        assert!(!folder.path("kept").exists(), "only Vulkan keeps kernels");
        return;
    }
    let first_image = folder.load_wide("image.cfl");
    let cache_file = folder.path("kept").read_dir().unwrap().next().unwrap().unwrap().path();
    folder.succeeds(&format!("{recon} --cache kept"));
    assert_close(&folder.load::<Complex32>("image.cfl"), &first_image, 0.0, "with the kept kernels");

    fs::write(&cache_file, b"not what a driver wrote").unwrap();
    folder.succeeds(&format!("{recon} --cache kept"));
    assert_close(&folder.load::<Complex32>("image.cfl"), &first_image, 0.0, "with a damaged cache");

    assert_mentions(&folder.messages_of(&format!("{recon} --cache k.cfl/inside")), &["could not be kept"]);
}

#[test]
fn what_is_too_large_for_the_gpu_goes_to_the_cpu_only_if_it_may() {
    let folder = folder_with_scan();
    folder.succeeds("phantom r.cfl --size 64 --coils 4 --sampling radial --shots 30 --traj traj.cfl");
    for command in [
        "recon k.cfl --maps maps.cfl --iters 3",
        "fft k.cfl --axes 0,1,3",
        "maps k.cfl",
        "nufft maps.cfl --traj traj.cfl",
    ] {
        let on_small_gpu = format!("{command} found.cfl --device gpu --gpu-memory 200K");
        folder.fails(&on_small_gpu, 1, &["memory"]);

        let messages = folder.messages_of(&format!("{on_small_gpu} --or-cpu --stats stats.json"));
        assert!(messages.contains("goes to the CPU") && !messages.contains("ran on"), "{command}: {messages}");
        assert_eq!(folder.json("stats.json")["device"], "cpu");
        folder.succeeds(&format!("{command} expected.cfl --device cpu"));
        folder.assert_files_close("found.cfl", "expected.cfl", 0.0, command);
    }
}

#[test]
fn a_batch_returns_to_the_gpu_after_an_input_that_is_too_large() {
    const BYTES_OF_SMALL_INPUT: u64 = 20 * 20 * 8;
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([300, 300], 1));
    folder.save("b.npy", &random_complex([20, 20], 2));

    let batch = "batch a.npy b.npy out --device gpu --gpu-memory 200K --or-cpu --stats stats.json";
    let messages = folder.messages_of(batch);
    assert_eq!(messages.matches("goes to the CPU").count(), 1, "{messages}");
    assert_mentions(&messages, &["2 done"]);
    assert_eq!(folder.stat("bytes_uploaded"), BYTES_OF_SMALL_INPUT);
}

#[test]
fn ranks_that_share_a_card_share_its_memory() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([8, 8], 1));
    let adapters = adapters();
    let card = Selector::Gpu.choose(&adapters).unwrap().unwrap();

    let mut first_of_three = folder.command(&format!("batch a.npy out --device gpu:{} --stats stats.json", card.index));
    for (name, value) in [("RANK", "0"), ("SIZE", "3"), ("LOCAL_RANK", "0"), ("LOCAL_SIZE", "3")] {
        first_of_three.env(format!("OMPI_COMM_WORLD_{name}"), value);
    }
    succeeded(&mut first_of_three);
    assert_eq!(folder.json("stats.json")["gpu_memory"].as_u64(), card.memory_bytes.map(|bytes| bytes / 3));
}

#[test]
fn cards_that_were_given_but_cannot_be_found_are_mentioned() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([8, 8], 1));
    let fft_on = |device: &str, visible_cards: &str| {
        let mut command = folder.command(&format!("fft a.npy b.npy --axes 0 --device {device}"));
        command.env("CUDA_VISIBLE_DEVICES", visible_cards);
        command
    };

    // The status is not checked: this is an error where there are NVIDIA cards, and a note elsewhere.
    let unmatched = fft_on("auto", "GPU-no-such-card").output().unwrap();
    assert_mentions(&String::from_utf8(unmatched.stderr).unwrap(), &["could not be matched"]);

    let (_, messages) = succeeded(&mut fft_on("cpu", "GPU-no-such-card"));
    assert_eq!(messages, "");
    let (_, messages) = succeeded(&mut fft_on("auto", ""));
    assert_eq!(messages, "");
}
