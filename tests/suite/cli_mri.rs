use std::f64::consts::TAU;

use larmor::ndarray::ArrayD;
use larmor::{Complex32, Complex64, NDArray};

use crate::support::program::Folder;
use crate::support::*;

/// The NRMSE of the magnitudes.
fn error(folder: &Folder, image: &str, truth: &str) -> f64 {
    let [image, truth] =
        [image, truth].map(|name| wide(&folder.load::<Complex32>(name)).mapv(|x| Complex64::from(x.norm())));
    assert_eq!(image.shape(), truth.shape());
    norm(&(image - &truth)) / norm(&truth)
}

#[test]
fn with_only_its_axes_an_undersampled_scan_gives_a_good_image() {
    let folder = Folder::new();
    folder.succeeds("phantom k.npy --size 80,96 --acceleration 3 --noise 0.002 --truth truth.npy");
    let (_, report) = folder.succeeds("recon k.npy image.npy --axes coil,x,y");
    assert!(report.contains("% of k-space") && report.contains("method is cs"), "{report}");
    folder.succeeds("recon k.npy zero-filled.npy --axes coil,x,y --method rss");
    assert!(error(&folder, "image.npy", "truth.npy") < 0.4 * error(&folder, "zero-filled.npy", "truth.npy"));

    folder.succeeds("maps k.npy maps.npy --axes coil,x,y");
    folder.succeeds("recon k.npy again.npy --axes coil,x,y --maps maps.npy");
    assert!(error(&folder, "again.npy", "image.npy") < 1e-4);
    folder.succeeds("maps k.npy sets.npy --axes coil,x,y --sets 2");
    folder.succeeds("recon k.npy two.npy --axes coil,x,y --maps sets.npy --iters 3");
    assert_eq!(folder.load::<Complex32>("sets.npy").shape(), [8, 80, 96, 2]);
    assert_eq!(folder.load::<Complex32>("two.npy").shape(), [80, 96, 2]);
}

#[test]
fn a_mask_file_says_what_was_sampled() {
    let folder = Folder::new();
    folder.succeeds("phantom full.npy --size 24,30 --maps maps.npy");
    folder.succeeds("phantom part.npy --size 24,30 --acceleration 2");
    let part = folder.load::<Complex32>("part.npy");
    folder.save("mask.npy", &part.not_equal(Complex32::ZERO).max(&[0]).eval().unwrap());
    folder.succeeds("recon part.npy a.npy --axes coil,x,y --maps maps.npy");
    folder.succeeds("recon full.npy b.npy --axes coil,x,y --maps maps.npy --mask mask.npy");
    assert!(error(&folder, "b.npy", "a.npy") < 1e-5);
    folder.fails("recon full.npy b.npy --axes coil,x,y --mask maps.npy:none", 1, &["none"]);
}

#[test]
fn streaming_changes_no_iterative_result() {
    let folder = Folder::new();
    folder.succeeds("phantom k.npy --size 40,48 --coils 4 --frames 12 --acceleration 2 --noise 0.01");
    let gains = NDArray::from_fn([12, 1, 1, 1], |i| 1.0 + i[0] as f32).unwrap();
    folder.save("k.npy", &(&folder.load::<Complex32>("k.npy") * &gains).eval().unwrap());
    folder.succeeds("recon k.npy whole.npy --axes slice,coil,x,y");
    folder.succeeds("recon k.npy streamed.npy --axes slice,coil,x,y --max-memory 1M --stats stats.json");
    assert!(folder.json("stats.json")["blocks"].as_u64().unwrap() > 2);
    assert_close(
        &folder.load::<Complex32>("streamed.npy"),
        &wide(&folder.load::<Complex32>("whole.npy")),
        1e-6,
        "streamed",
    );
    folder.fails("recon k.npy no.npy --axes time,coil,x,y --max-memory 1M", 1, &["[12, 4, 40, 48]", "memory limit"]);
}

#[test]
fn a_streamed_scan_is_read_once_unless_any_slice_is_undersampled() {
    let folder = Folder::new();
    folder.succeeds("phantom full.npy --size 40,48 --coils 4 --frames 12 --noise 0.01");
    let kept = NDArray::from_fn([12, 1, 1, 48], |i| f32::from(i[0] < 11 || i[3] % 2 == 0 || i[3].abs_diff(24) < 9));
    folder.save("last.npy", &(&folder.load::<Complex32>("full.npy") * &kept.unwrap()).eval().unwrap());
    for (scan, is_surveyed_first) in [("full", false), ("last", true)] {
        let recon = format!("recon {scan}.npy --axes slice,coil,x,y");
        folder.succeeds(&format!("{recon} whole.npy"));
        folder.succeeds(&format!("{recon} streamed.npy --max-memory 1M --stats stats.json"));
        let (stats, whole) = (folder.json("stats.json"), wide(&folder.load::<Complex32>("whole.npy")));
        assert!(stats["blocks"].as_u64().unwrap() > 2);
        assert_eq!(stats["seconds"].get("survey").is_some(), is_surveyed_first, "{scan}");
        assert_close(&folder.load::<Complex32>("streamed.npy"), &whole, 1e-6, scan);
        assert_eq!(
            Vec::from_iter(folder.contents().into_keys()),
            ["full.npy", "last.npy", "stats.json", "streamed.npy", "whole.npy"]
        );
    }
}

#[test]
fn non_cartesian_scans_reconstruct_from_either_format_and_in_any_units() {
    let folder = Folder::new();
    for (format, sampling, axes) in
        [("cfl", "radial --shots 30", ""), ("npy", "spiral --shots 6", " --axes coil,shot,sample")]
    {
        folder.succeeds(&format!(
            "phantom k.{format} --size 48 --coils 4 --sampling {sampling} --traj t.{format} --truth truth.{format}"
        ));
        folder.succeeds(&format!("recon k.{format} image.{format} --traj t.{format} --method cs{axes}"));
        let found = error(&folder, &format!("image.{format}"), &format!("truth.{format}"));
        assert!(found < 0.2, "{sampling}: {found}");
    }
    folder.save("radians.npy", &(&folder.load::<f32>("t.npy") * (TAU as f32 / 48.0)).eval().unwrap());
    let gridding = "recon k.npy --axes coil,shot,sample --method rss";
    folder.succeeds(&format!("{gridding} a.npy --traj t.npy"));
    folder.succeeds(&format!("{gridding} b.npy --traj radians.npy --traj-units radians --size 48,48"));
    assert!(error(&folder, "b.npy", "a.npy") < 1e-3 && error(&folder, "a.npy", "truth.npy") < 0.25);
    folder.fails(&format!("{gridding} c.npy --traj radians.npy"), 1, &["--traj-units radians"]);
    folder.fails(&format!("{gridding} c.npy --traj t.npy --traj-units cycles --size 48,48"), 1, &["outside", "fov"]);
}

#[test]
fn nufft_has_barts_axes_and_the_stated_sum() {
    let folder = Folder::new();
    let image = random_complex([9, 12, 1, 2], 1);
    let sizes = NDArray::from_vec([3, 1, 1], vec![4.5f32, 6.0, 0.0]).unwrap();
    let points = (&random_real([3, 7, 5], 2) * &sizes).eval().unwrap();
    folder.save("image.cfl", &image);
    folder.save("traj.cfl", &points);
    let (x, k) = (wide(&image), wide(&points));
    let wave = |sample: usize, shot: usize, a: usize, b: usize| {
        let turns =
            k[[0, sample, shot]].re * (a as f64 - 4.0) / 9.0 + k[[1, sample, shot]].re * (b as f64 - 6.0) / 12.0;
        Complex64::cis(-TAU * turns) / 108f64.sqrt()
    };
    let data = ArrayD::from_shape_fn(&[1, 7, 5, 2][..], |i| {
        (0..108).map(|n| x[[n / 12, n % 12, 0, i[3]]] * wave(i[1], i[2], n / 12, n % 12)).sum::<Complex64>()
    });
    let back = ArrayD::from_shape_fn(x.shape(), |i| {
        (0..35).map(|n| data[[0, n / 5, n % 5, i[3]]] * wave(n / 5, n % 5, i[0], i[1]).conj()).sum()
    });
    for device in ["cpu", "gpu"] {
        folder.succeeds(&format!("nufft image data.cfl --traj traj --device {device}"));
        assert_close(&folder.load::<Complex32>("data.cfl"), &data, 1e-4, device);
        folder.succeeds(&format!("nufft data back.cfl --traj traj --adjoint --size 9,12 --device {device}"));
        assert_close(&folder.load::<Complex32>("back.cfl"), &back, 2e-4, device);
    }
    folder.fails("nufft image back.cfl --traj traj --adjoint", 1, &["[3, 7, 5, 1]", "does not fit"]);
}
