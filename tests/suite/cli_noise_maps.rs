//! The further outputs of `recon` and `batch`: their axes and formats, streaming, progress and guards.

use std::fs;
use std::ops::ControlFlow;

use larmor::job::{Job, Runner};
use larmor::mri::Replicas;
use larmor::ops::Random;
use larmor::{Complex32, Device, Error, NDArray, io};

use crate::support::program::Folder;
use crate::support::*;

const AXES: &str = "--axes slice,time,coil,y,x --replicas 3 --noise-level 0.1 --device cpu";

/// A folder with `k.npy`, which has 6 slices, 2 frames and 2 coils of 20 x 16.
fn folder_with_scan() -> Folder {
    let folder = Folder::new();
    folder.save("k.npy", &Random::new(0).normal::<Complex32>([6, 2, 2, 20, 16]).unwrap());
    folder
}

#[test]
fn maps_have_the_axes_of_the_image_in_each_format_and_streaming_changes_nothing() {
    let folder = folder_with_scan();
    for format in ["npy", "cfl", "nii.gz", "mat", "png"] {
        let outputs = |name: &str| format!("{name}.{format} --noise-map n_{name}.{format} --gfactor g_{name}.{format}");
        folder.succeeds(&format!("recon k.npy {} {AXES}", outputs("whole")));
        folder.succeeds(&format!("recon k.npy {} {AXES} --max-memory 400K --stats stats.json", outputs("streamed")));
        assert!(folder.stat("blocks") > 1);

        let load = |name: &str| {
            let array = io::open(folder.path(&format!("{name}.{format}"))).unwrap().sole_variable().unwrap();
            wide(&array.read_cast::<Complex32>().unwrap())
        };
        for map in ["n", "g"] {
            assert_eq!(load(&format!("{map}_whole")).shape(), load("whole").shape(), "{format}");
            assert_eq!(load(&format!("{map}_whole")), load(&format!("{map}_streamed")), "{format}");
        }
    }

    folder.succeeds("recon k.npy alone.npy --axes slice,time,coil,y,x --device cpu");
    assert_eq!(fs::read(folder.path("alone.npy")).unwrap(), fs::read(folder.path("whole.npy")).unwrap());
    // A root sum of squares has the noise of one part, and each slice has random numbers of its own.
    let noise: NDArray<f32> = folder.load("n_whole.npy");
    assert!((noise.square().mean(..).item().unwrap() / 0.005 - 1.0).abs() < 0.05);
    let [first, second] = [0, 1].map(|slice| noise.view().index_axis(0, slice).unwrap());
    assert!((&first - &second).norm().item().unwrap() > 0.3 * first.norm().item().unwrap());
}

#[test]
fn maps_may_share_the_file_of_the_image_and_have_its_geometry() {
    let folder = folder_with_scan();
    folder.succeeds(&format!("recon k.npy i.nii --noise-map n.nii --gfactor g.npy {AXES} --voxel-size 2,3,4"));
    let geometry = |name| io::open(folder.path(name)).unwrap().sole_variable().unwrap().geometry().cloned();
    assert_eq!(geometry("n.nii").unwrap().voxel_size[..3], [2.0, 3.0, 4.0]);

    let shared = "all.mat:image --noise-map all.mat:sigma --gfactor all.mat:g";
    folder.succeeds(&format!("recon k.npy {shared} {AXES} --max-memory 400K"));
    let file = io::open(folder.path("all.mat")).unwrap();
    assert_eq!(file.entries().len(), 3);
    assert_eq!(wide(&file.read_cast::<f32>("g").unwrap()), wide(&folder.load::<f32>("g.npy")));
}

#[test]
fn nothing_is_lost_to_a_further_output() {
    let folder = folder_with_scan();
    folder.save("mask.npy", &NDArray::full([20, 16], 1u8).unwrap());
    fs::write(folder.path("earlier.npy"), "precious").unwrap();
    let fails = |outputs: &str, parts: &[&str]| folder.fails(&format!("recon k.npy {outputs} {AXES}"), 1, parts);

    fails("i.npy --noise-map k.npy", &["--noise-map", "an input"]);
    fails("i.npy --gfactor mask.npy --mask mask.npy", &["--gfactor", "an input"]);
    fails("i.npy --noise-map ./i.npy", &["two outputs"]);
    fails("i.npy --noise-map n.cfl --gfactor n.hdr", &["--gfactor", "two outputs"]);
    fails("a.mat:x --noise-map a.mat:x", &["two outputs"]);
    fails("a.mat --noise-map a.mat:x", &["two outputs"]);
    fails("i.npy --noise-map n.npy --stats n.npy", &["two outputs"]);
    fails("i.npy --noise-map missing/n.npy", &["no folder"]);
    fails("i.npy --noise-map n.txt", &["--noise-map", "extension"]);
    fails("i.npy", &["--noise-map and --gfactor", "neither"]);
    fails("i.npy --noise-map earlier.npy --method rss --iters 3", &["direct"]);
    folder.fails("recon k.npy i.npy --noise-map n.npy --replicas 1", 2, &["2 or more"]);
    folder.fails("recon k.npy i.npy --noise-map n.npy --noise-level 0", 2, &["above 0"]);
}

#[test]
fn a_job_tells_of_each_replica_and_leaves_nothing_if_it_is_cancelled() {
    let folder = folder_with_scan();
    let job = Job::new(folder.path("k.npy"), folder.path("i.npy")).axes("slice,time,coil,y,x".parse().unwrap());
    let job = job.noise_map(folder.path("n.npy")).replicas(Replicas::default().count(2));
    let mut runner = Runner::on(&Device::cpu()).max_memory(400 << 10);

    let before = folder.contents();
    let in_last_slice = |piece| if piece == 5 { Err(Error::Cancelled) } else { Ok(ControlFlow::Continue(())) };
    assert!(matches!(job.run_with(&mut runner, |status| in_last_slice(status.piece)), Err(Error::Cancelled)));
    assert!(folder.contents() == before);

    let mut told = Vec::new();
    job.run_with(&mut runner, |status| {
        if status.is_replica {
            told.push([status.piece, status.solver.iteration, status.solver.limit]);
        }
        Ok(ControlFlow::Continue(()))
    })
    .unwrap();
    assert_eq!(told, Vec::from_iter((0..6).flat_map(|slice| [[slice, 1, 2], [slice, 2, 2]])));
}

#[test]
fn a_batch_puts_each_kind_of_map_in_a_folder_and_makes_up_for_missing_ones() {
    let folder = folder_with_scan();
    folder.succeeds("batch k.npy images --axes slice,time,coil,y,x --device cpu");
    let batch = format!("batch . images --recursive --noise-map noise --gfactor g {AXES}");
    assert_mentions(&folder.messages_of(&batch), &["1 done, 0 there already, 0 failed"]);
    assert_mentions(&folder.messages_of(&batch), &["0 done, 1 there already, 0 failed"]);

    folder.succeeds(&format!("recon k.npy i.npy --noise-map n.npy --gfactor g.npy {AXES}"));
    assert_eq!(fs::read(folder.path("noise/k.npy")).unwrap(), fs::read(folder.path("n.npy")).unwrap());
    assert_eq!(fs::read(folder.path("g/k.npy")).unwrap(), fs::read(folder.path("g.npy")).unwrap());
    folder.fails(&format!("batch k.npy images --noise-map ./images {AXES}"), 1, &["a folder of its own"]);
    folder.fails(&format!("batch k.npy images --noise-map . {AXES}"), 1, &["is an input"]);
}
