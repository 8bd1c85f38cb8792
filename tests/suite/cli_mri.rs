//! `larmor recon`, `maps` and `nufft` on simulated scans.

use std::f64::consts::TAU;

use larmor::ndarray::ArrayD;
use larmor::{Complex32, Complex64, NDArray};

use crate::support::program::Folder;
use crate::support::*;

/// The NRMSE of the magnitude of the file `image` against that of the file `reference`.
fn magnitude_error(folder: &Folder, image: &str, reference: &str) -> f64 {
    let magnitude = |name| folder.load_wide(name).mapv(|pixel| Complex64::from(pixel.norm()));
    nrmse(&magnitude(image), &magnitude(reference))
}

#[test]
fn with_only_its_axes_an_undersampled_scan_gives_a_good_image() {
    let folder = Folder::new();
    folder.succeeds("phantom k.npy --size 80,96 --acceleration 3 --noise 0.002 --truth truth.npy");
    let report = folder.messages_of("recon k.npy image.npy --axes coil,x,y");
    assert_mentions(&report, &["% of k-space", "method is cs"]);

    folder.succeeds("recon k.npy zero-filled.npy --axes coil,x,y --method rss");
    let error = magnitude_error(&folder, "image.npy", "truth.npy");
    let zero_filled_error = magnitude_error(&folder, "zero-filled.npy", "truth.npy");
    assert!(error < 0.063, "{error}");
    assert!(error < 0.25 * zero_filled_error, "{error} against {zero_filled_error}");

    // `maps` saves the very maps that `recon` estimates.
    folder.succeeds("maps k.npy maps.npy --axes coil,x,y");
    folder.succeeds("recon k.npy again.npy --axes coil,x,y --maps maps.npy");
    assert!(magnitude_error(&folder, "again.npy", "image.npy") < 1e-4);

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
    folder.save("mask.npy", &part.not_equal(Complex32::ZERO).max(0).eval().unwrap());

    folder.succeeds("recon part.npy of-part.npy --axes coil,x,y --maps maps.npy");
    folder.succeeds("recon full.npy masked.npy --axes coil,x,y --maps maps.npy --mask mask.npy");
    assert!(magnitude_error(&folder, "masked.npy", "of-part.npy") < 1e-5);
    folder.fails("recon full.npy masked.npy --axes coil,x,y --mask maps.npy:none", 1, &["none"]);
}

#[test]
fn streaming_changes_no_iterative_result() {
    let folder = Folder::new();
    folder.succeeds("phantom k.npy --size 40,48 --coils 4 --frames 12 --acceleration 2 --noise 0.01");
    // The frames serve as slices. They differ in brightness, so that a scale for each block would show.
    let gains = NDArray::from_fn([12, 1, 1, 1], |i| 1.0 + i[0] as f32).unwrap();
    folder.save("k.npy", &(&folder.load::<Complex32>("k.npy") * &gains).eval().unwrap());

    folder.succeeds("recon k.npy whole.npy --axes slice,coil,x,y");
    folder.succeeds("recon k.npy streamed.npy --axes slice,coil,x,y --max-memory 1M --stats stats.json");
    assert!(folder.stat("blocks") > 2);
    folder.assert_files_close("streamed.npy", "whole.npy", 1e-6, "streamed");

    // A series is solved as a whole, so it cannot be streamed.
    folder.fails("recon k.npy no.npy --axes time,coil,x,y --max-memory 1M", 1, &["[12, 4, 40, 48]", "memory limit"]);
}

#[test]
fn a_streamed_scan_is_read_once_unless_any_slice_is_undersampled() {
    let folder = Folder::new();
    folder.succeeds("phantom full.npy --size 40,48 --coils 4 --frames 12 --noise 0.01");
    let is_kept = |slice: usize, line: usize| slice < 11 || line.is_multiple_of(2) || line.abs_diff(24) < 9;
    let last_slice_thinned = NDArray::from_fn([12, 1, 1, 48], |i| f32::from(is_kept(i[0], i[3]))).unwrap();
    folder.save("last.npy", &(&folder.load::<Complex32>("full.npy") * &last_slice_thinned).eval().unwrap());

    for (scan, is_surveyed_first) in [("full", false), ("last", true)] {
        let recon = format!("recon {scan}.npy --axes slice,coil,x,y");
        folder.succeeds(&format!("{recon} whole.npy"));
        folder.succeeds(&format!("{recon} streamed.npy --max-memory 1M --stats stats.json"));

        assert!(folder.stat("blocks") > 2);
        assert_eq!(folder.json("stats.json")["seconds"].get("survey").is_some(), is_surveyed_first, "{scan}");
        folder.assert_files_close("streamed.npy", "whole.npy", 1e-6, scan);
        let files: Vec<_> = folder.contents().into_keys().collect();
        assert_eq!(files, ["full.npy", "last.npy", "stats.json", "streamed.npy", "whole.npy"]);
    }
}

#[test]
fn non_cartesian_scans_reconstruct_from_either_format_and_in_any_units() {
    let folder = Folder::new();
    // Each bound on the error is about a tenth above what the reconstruction reaches.
    for (format, sampling, axes, most_error) in
        [("cfl", "radial --shots 30", "", 0.123), ("npy", "spiral --shots 6", " --axes coil,shot,sample", 0.112)]
    {
        let outputs = format!("k.{format} --traj t.{format} --truth truth.{format}");
        folder.succeeds(&format!("phantom {outputs} --size 48 --coils 4 --sampling {sampling}"));
        folder.succeeds(&format!("recon k.{format} image.{format} --traj t.{format} --method cs{axes}"));
        let error = magnitude_error(&folder, &format!("image.{format}"), &format!("truth.{format}"));
        assert!(error < most_error, "{sampling}: {error}");
    }

    let gridding = "recon k.npy --axes coil,shot,sample --method rss";
    folder.succeeds(&format!("{gridding} gridded.npy --traj t.npy"));
    let gridding_error = magnitude_error(&folder, "gridded.npy", "truth.npy");
    assert!(gridding_error < 0.25, "{gridding_error}");

    folder.save("radians.npy", &(&folder.load::<f32>("t.npy") * (TAU as f32 / 48.0)).eval().unwrap());
    folder.succeeds(&format!("{gridding} of-radians.npy --traj radians.npy --traj-units radians --size 48,48"));
    let difference = magnitude_error(&folder, "of-radians.npy", "gridded.npy");
    assert!(difference < 1e-5, "{difference}");

    folder.fails(&format!("{gridding} no.npy --traj radians.npy"), 1, &["--traj-units radians"]);
    folder.fails(&format!("{gridding} no.npy --traj t.npy --traj-units cycles --size 48,48"), 1, &["outside", "fov"]);
}

#[test]
fn nufft_has_barts_axes_and_the_stated_sum() {
    // Two coils see an image of 9 x 12 pixels, with 5 shots of 7 samples anywhere in its k-space.
    let folder = Folder::new();
    let image = random_complex([9, 12, 1, 2], 1);
    let reach = NDArray::from_vec([3, 1, 1], vec![4.5f32, 6.0, 0.0]).unwrap();
    let points = (&random_real([3, 7, 5], 2) * &reach).eval().unwrap();
    folder.save("image.cfl", &image);
    folder.save("traj.cfl", &points);

    let image = wide(&image);
    let points = wide(&points);
    let weight = |sample: usize, shot: usize, x: usize, y: usize| {
        let turns_along_x = points[[0, sample, shot]].re * (x as f64 - 4.0) / 9.0;
        let turns_along_y = points[[1, sample, shot]].re * (y as f64 - 6.0) / 12.0;
        Complex64::cis(-TAU * (turns_along_x + turns_along_y)) / f64::sqrt(9.0 * 12.0)
    };
    let mut data = ArrayD::<Complex64>::zeros(&[1, 7, 5, 2][..]);
    let mut adjoint = ArrayD::<Complex64>::zeros(image.shape());
    for (sample, shot, coil) in larmor::ndarray::indices((7, 5, 2)) {
        let pixels = larmor::ndarray::indices((9, 12));
        let value = pixels.into_iter().map(|(x, y)| image[[x, y, 0, coil]] * weight(sample, shot, x, y)).sum();
        data[[0, sample, shot, coil]] = value;
        for (x, y) in pixels {
            adjoint[[x, y, 0, coil]] += value * weight(sample, shot, x, y).conj();
        }
    }

    for device in ["cpu", "gpu"] {
        folder.succeeds(&format!("nufft image data.cfl --traj traj --device {device}"));
        assert_close(&folder.load::<Complex32>("data.cfl"), &data, 1e-4, device);
        folder.succeeds(&format!("nufft data back.cfl --traj traj --adjoint --size 9,12 --device {device}"));
        assert_close(&folder.load::<Complex32>("back.cfl"), &adjoint, 2e-4, device);
    }
    folder.fails("nufft image back.cfl --traj traj --adjoint", 1, &["[3, 7, 5, 1]", "does not fit"]);
}
