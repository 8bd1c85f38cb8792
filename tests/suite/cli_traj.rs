//! `larmor traj`, and the commands that take what it writes. `tests/peers` compares it with `bart traj`.

use larmor::{Complex32, NDArray};

use crate::support::program::Folder;
use crate::support::*;

/// A smooth blob off the centre, with `shape`, whose first three axes are space.
fn blob(shape: &[usize]) -> NDArray<Complex32> {
    let value = |index: &[usize]| {
        let distance_sq = (index[0] as f32 - 14.0).powi(2) + (index[1] as f32 - 10.0).powi(2);
        Complex32::from((1 + index[2]) as f32 * (-distance_sq / 8.0).exp())
    };
    NDArray::from_fn(shape, value).unwrap()
}

#[test]
fn nufft_and_recon_take_what_traj_writes() {
    let folder = Folder::new();
    for (extension, options, shape, axes) in [
        ("cfl", "--sampling spiral --shots 6", &[24, 24, 1][..], ""),
        ("cfl", "--tiny 3 --frames 2 --bart --oversampling 2", &[24, 24, 1, 1, 1, 1, 1, 1, 1, 1, 2], ""),
        ("mat", "--partitions 4", &[24, 24, 4], " --axes _,sample,shot"),
        ("npy", "--frames 3 --shots 48", &[24, 24, 1, 1, 3], " --axes _,sample,shot,coil,time"),
    ] {
        let truth = blob(shape);
        folder.save("blob.npy", &truth);
        folder.succeeds(&format!("traj t.{extension} --size 24 {options}"));
        folder.succeeds(&format!("nufft blob.npy k.{extension} --traj t.{extension}"));
        folder.succeeds(&format!("recon k.{extension} image.cfl --traj t.{extension} --method rss{axes}"));

        let image = folder.load::<Complex32>("image.cfl").squeeze();
        assert_close(&image, &wide(&truth.squeeze()), 0.05, options);
    }
}

#[test]
fn traj_writes_the_phantoms_spokes_for_the_datas_axes() {
    let folder = Folder::new();
    let shots = "--size 16 --sampling golden-angle --shots 5 --frames 2";
    folder.succeeds(&format!("phantom k.npy {shots} --coils 2 --traj expected.npy"));
    assert_eq!(folder.messages_of(&format!("traj t.npy {shots} --axes time,coil,shot,sample")), "");
    assert_eq!(folder.load::<f32>("t.npy").shape(), [2, 5, 32, 2]);
    assert_eq!(folder.load::<f32>("t.npy").to_vec().unwrap(), folder.load::<f32>("expected.npy").to_vec().unwrap());
}

#[test]
fn traj_says_what_recon_cannot_tell() {
    let folder = Folder::new();
    assert_mentions(&folder.messages_of("traj t.cfl --size 16 --partitions 5"), &["--size 16,16,5"]);
    assert_mentions(&folder.messages_of("traj t.cfl --samples 32 --units cycles"), &["16,16 --traj-units cycles"]);
    assert_eq!(folder.messages_of("traj t.cfl --size 16"), "");
}

#[test]
fn traj_refuses_by_name_and_keeps_the_old_file() {
    let folder = Folder::new();
    folder.succeeds("traj t.npy --size 8");
    folder.fails("traj t.png", 1, &["picture"]);
    folder.fails("traj t.npy --size 8,8,8", 1, &["--partitions"]);
    folder.fails("traj t.npy --samples 33", 1, &["--size"]);
    folder.fails("traj t.npy --sampling spiral --bart", 1, &["no spirals"]);
    folder.fails("traj t.npy --frames 2 --axes coil,shot,sample", 1, &["'time'"]);
    folder.fails("traj t.cfl --axes shot,sample", 1, &["BART's axes"]);
    folder.fails("traj t.npy --frames 100 --max-memory 1M", 1, &["memory limit"]);
    folder.fails("traj t.npy --stats t.npy", 1, &["t.npy"]);
    folder.fails("traj t.npy --shots 0", 2, &["above 0"]);
}
