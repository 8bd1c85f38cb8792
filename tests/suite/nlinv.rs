//! NLINV as a method, as a source of maps, and as what a reconstruction falls back on.

use larmor::mri::{Acquisition, Espirit, Image, Method, Nlinv, Phantom, Reconstruction, Sampling, Simulation};
use larmor::ops::{Trajectory, concatenate};
use larmor::{ArrayRef, Complex32, NDArray};

use crate::support::*;

const FALLBACK: &str = "too small for ESPIRiT, so NLINV estimates";

/// A head of `size` with every other line, and five at the centre.
fn few_lines(size: &[usize]) -> Phantom {
    Phantom::new(size).unwrap().coils(4).sampling(Sampling::Regular(2)).acs_lines(5)
}

fn nlinv(scan: Acquisition) -> Image {
    Reconstruction::default().method(Method::Nlinv).run(scan).unwrap()
}

/// The NRMSE of the magnitude, with no scale factor fitted.
fn error(image: &ArrayRef<Complex32>, truth: &ArrayRef<Complex32>) -> f64 {
    nrmse(&wide(&image.abs().eval().unwrap()), &wide(&truth.abs().eval().unwrap()))
}

/// The scan of the head in `phantom` after it is multiplied by `factor` of x and y, with the same lines.
fn with_object_times(mut phantom: Simulation, factor: impl Fn(f32, f32) -> Complex32) -> Simulation {
    let [nx, ny] = [0, 1].map(|axis| phantom.truth.shape()[axis] as f32);
    let at = |index: &[usize]| factor(index[0] as f32 / nx - 0.5, index[1] as f32 / ny - 0.5);
    let factors = NDArray::from_fn(phantom.truth.shape(), at).unwrap();
    phantom.truth.update(|truth| truth * &factors).unwrap();
    let full = (&phantom.truth * &phantom.maps).eval().unwrap().fft_centered(&[0, 1]).unwrap();
    phantom.acquisition.kspace.update(|kspace| full.masked(kspace.not_equal(Complex32::ZERO))).unwrap();
    phantom
}

#[test]
fn five_lines_give_the_true_image_at_any_scale() {
    for scale in [1e-9, 1e9] {
        let mut phantom = few_lines(&[57, 50]).noise(0.002).simulate().unwrap();
        phantom.acquisition.kspace.update(|kspace| kspace * scale).unwrap();
        let image = nlinv(phantom.acquisition);
        let found = error(&(&image.values / scale).eval().unwrap(), &phantom.truth);
        assert!(found < 0.02, "{scale}: {found}");
        assert_eq!(image.remarks, [""; 0]);
    }
}

#[test]
fn the_maps_are_the_true_ones_but_for_a_phase() {
    let phantom = few_lines(&[32, 40]).simulate().unwrap();
    let maps = Nlinv::default().estimate(&phantom.acquisition).unwrap().values;
    assert!((maps.rss(3) - 1.0).abs().max(..).item().unwrap() < 1e-5);

    let agreement = (maps.conj() * &phantom.maps).sum(3).abs().eval().unwrap().to_vec().unwrap();
    for (agreement, truth) in agreement.into_iter().zip(phantom.truth.to_vec().unwrap()) {
        assert!(truth.norm() < 0.3 || agreement > 0.995, "{agreement}");
    }
}

#[test]
fn in_strong_noise_it_beats_sense_with_the_true_maps() {
    let simulate = || few_lines(&[48, 48]).noise(0.1).simulate().unwrap();
    let phantom = simulate();
    let with_true_maps = phantom.acquisition.with_maps(phantom.maps).unwrap();
    let sense = Reconstruction::default().method(Method::Sense).run(with_true_maps).unwrap();
    let image = nlinv(simulate().acquisition);
    assert!(error(&image.values, &phantom.truth) < 0.8 * error(&sense.values, &phantom.truth));
    assert_eq!(image.remarks, [""; 0]);
}

#[test]
fn volumes_series_and_spokes_are_reconstructed() {
    let spokes = Phantom::new(&[56, 56]).unwrap().coils(4).trajectory(Trajectory::radial([56, 56], 45, 112));
    // Spokes leave out the corners of k-space, which costs any method most of its error.
    let cases = [(few_lines(&[12, 24, 10]), 0.03), (few_lines(&[24, 32]).frames(3), 0.03), (spokes, 0.15)];
    for (number, (phantom, bound)) in cases.into_iter().enumerate() {
        let phantom = phantom.simulate().unwrap();
        let found = error(&nlinv(phantom.acquisition).values, &phantom.truth);
        assert!(found < bound, "case {number}: {found}");
    }
}

#[test]
fn a_phase_that_winds_round_a_point_leaves_no_hole() {
    let phantom = few_lines(&[48, 48]).coils(8).simulate().unwrap();
    let phantom = with_object_times(phantom, |x, y| Complex32::cis((y - 0.17).atan2(x + 0.1)));
    let image = nlinv(phantom.acquisition).values;
    let greatest_error = (image.abs() - phantom.truth.abs()).abs().max(..).item().unwrap();
    assert!(greatest_error < 0.05, "{greatest_error}");
}

#[test]
fn a_folded_object_and_a_thin_centre_are_warned_of() {
    // Every other line of a wider matrix has half of the field of view.
    let mut wide_scan = Phantom::new(&[32, 64]).unwrap().simulate().unwrap().acquisition;
    let folded = wide_scan.kspace.view().step(1, 2).unwrap().copy().unwrap();
    wide_scan.kspace = folded;
    let remarks = Nlinv::default().estimate(&wide_scan).unwrap().remarks;
    assert_mentions(&remarks.concat(), &["warning", "larger than the field of view"]);

    let thin = few_lines(&[24, 32]).acs_lines(2).simulate().unwrap().acquisition;
    assert_mentions(&nlinv(thin).remarks.concat(), &["warning", "along y", "only 3 neighbouring lines"]);
}

#[test]
fn an_acceleration_that_the_coils_cannot_undo_is_warned_of() {
    for (coils, step, is_too_high) in [(2, 3, true), (4, 4, true), (8, 6, true), (4, 2, false), (8, 4, false)] {
        let phantom = few_lines(&[12, 48]).coils(coils).sampling(Sampling::Regular(step));
        let scan = phantom.simulate().unwrap().acquisition;
        let remarks = Nlinv::default().newton_steps(1).estimate(&scan).unwrap().remarks.concat();
        assert_eq!(remarks.contains("may be folded"), is_too_high, "{coils} coils, every {step}: {remarks}");
    }
}

#[test]
fn every_method_that_needs_maps_falls_back_and_says_so() {
    let simulate = || few_lines(&[24, 32]).simulate().unwrap();
    let maps = Nlinv::default().estimate(&simulate().acquisition).unwrap().values;
    for method in [Method::Combine, Method::Sense, Method::CompressedSensing] {
        let settings = Reconstruction::default().method(method);
        let image = settings.run(simulate().acquisition).unwrap();
        assert_mentions(&image.remarks.concat(), &[FALLBACK]);
        let given = settings.run(simulate().acquisition.with_maps(maps.copy().unwrap()).unwrap()).unwrap();
        assert_close(&image.values, &wide(&given.values), 1e-4, method);
    }
    assert_refused(Espirit::default().maps(&simulate().acquisition), &["only 24 x 5 x 1", "nlinv"]);
}

#[test]
fn espirit_is_kept_from_ten_lines_on_and_where_it_is_set_up() {
    let remarks = |lines, espirit| {
        let scan = few_lines(&[12, 64]).acs_lines(lines).simulate().unwrap().acquisition;
        Reconstruction::default().method(Method::Combine).espirit(espirit).run(scan).unwrap().remarks.concat()
    };
    assert_mentions(&remarks(9, Espirit::default()), &[FALLBACK]);
    assert_eq!(remarks(10, Espirit::default()), "");
    assert_eq!(remarks(9, Espirit::default().crop(0.5)), "");
}

/// Three slices: one with five central lines, one with enough for ESPIRiT, and one without data.
fn unlike_slices() -> [NDArray<Complex32>; 3] {
    let with_lines = |lines| few_lines(&[16, 24]).acs_lines(lines).noise(0.01).simulate().unwrap().acquisition.kspace;
    [with_lines(5), with_lines(12), NDArray::zeros([16, 24, 1, 4, 1]).unwrap()]
}

fn scan_of(kspace: NDArray<Complex32>) -> Acquisition {
    Acquisition::new(kspace, "x,y,z,coil,slice".parse().unwrap()).unwrap()
}

#[test]
fn a_gpu_gives_each_slice_of_a_batch_its_own_image_and_its_steps_cost_no_memory() {
    let gpu = fresh_gpu();
    for method in [Method::Combine, Method::Nlinv] {
        let settings = Reconstruction::default().method(method);
        let alone = unlike_slices().map(|slice| settings.run(scan_of(slice)).unwrap().values);
        let together = scan_of(concatenate(&unlike_slices(), 4).unwrap()).on(&gpu);
        assert_close(&settings.run(together).unwrap().values, &wide(&concatenate(&alone, 4).unwrap()), 2e-3, method);
    }

    let [thin, ..] = unlike_slices();
    let scan = scan_of(thin).on(&gpu);
    let costs = [1, 1, 3].map(|steps| {
        let before = gpu.counters();
        Nlinv::default().newton_steps(steps).estimate(&scan).unwrap();
        let used = gpu.counters().since(&before);
        [used.allocations, used.compilations, used.uploads, used.downloads]
    });
    assert_eq!(costs[1], costs[2]);
}

#[test]
fn what_cannot_tell_the_maps_is_refused() {
    let run = |scan| Reconstruction::default().run(scan);
    let no_centre = few_lines(&[24, 32]).acs_lines(0).simulate().unwrap().acquisition;
    assert_refused(run(no_centre), &["NLINV", "along y", "no neighbours"]);

    let mut in_corners = Phantom::new(&[48, 48]).unwrap().simulate().unwrap().acquisition;
    in_corners.kspace = in_corners.kspace.fftshift(&[0, 1]).unwrap();
    assert_refused(Nlinv::default().estimate(&in_corners), &["NLINV", "centre is in the middle"]);

    let scan = few_lines(&[24, 32]).simulate().unwrap().acquisition;
    assert_refused(Nlinv::default().newton_steps(0).estimate(&scan), &["one Newton step"]);
}

#[cfg(feature = "cli")]
mod from_the_program {
    use super::*;
    use crate::support::program::Folder;

    /// A folder with `k.npy`, which has three slices of five central lines each, and the options that it needs.
    fn slices() -> (Folder, &'static str) {
        let folder = Folder::new();
        let simulate = |seed| few_lines(&[16, 24]).noise(0.002).seed(seed).simulate().unwrap().acquisition.kspace;
        folder.save("k.npy", &concatenate(&[0, 1, 2].map(simulate), 4).unwrap());
        (folder, "--axes x,y,z,coil,slice --device cpu")
    }

    #[test]
    fn its_maps_are_written_and_taken_back() {
        let (folder, options) = slices();
        folder.succeeds(&format!("recon k.npy image.npy --method nlinv --iters 6 --write-maps beside.npy {options}"));
        folder.succeeds(&format!("maps k.npy six.npy --method nlinv --iters 6 {options}"));
        folder.assert_files_close("beside.npy", "six.npy", 1e-6, "maps");

        folder.succeeds(&format!("maps k.npy maps.npy --method nlinv {options}"));
        assert!(nrmse(&folder.load_wide("six.npy"), &folder.load_wide("maps.npy")) > 1e-4);
        folder.succeeds(&format!("recon k.npy given.npy --maps maps.npy {options}"));
        assert_mentions(&folder.messages_of(&format!("recon k.npy default.npy {options}")), &[FALLBACK]);
        folder.assert_files_close("default.npy", "given.npy", 1e-4, "fallback");
        assert!(!folder.messages_of(&format!("recon k.npy asked.npy --nlinv-maps {options}")).contains(FALLBACK));
        folder.assert_files_close("asked.npy", "default.npy", 1e-6, "asked for");
    }

    #[test]
    fn streaming_changes_neither_the_image_nor_the_maps() {
        let folder = Folder::new();
        let simulate =
            |lines| few_lines(&[256, 16]).acs_lines(lines).noise(0.002).simulate().unwrap().acquisition.kspace;
        folder.save("k.npy", &concatenate(&[4, 8, 4, 8].map(simulate), 4).unwrap());
        let options = "--axes x,y,z,coil,slice --device cpu --threads 1 --stats stats.json";
        for method in ["sense", "nlinv --iters 2 --write-maps maps_NAME.npy"] {
            let recon = |name| format!("recon k.npy {name}.npy {options} --method {}", method.replace("NAME", name));
            let remarks = folder.messages_of(&recon("whole"));
            assert_eq!(folder.messages_of(&format!("{} --max-memory 1M", recon("streamed"))), remarks);
            assert!(folder.stat("blocks") > 1);
            folder.assert_files_close("streamed.npy", "whole.npy", 1e-6, method);
        }
        folder.assert_files_close("maps_streamed.npy", "maps_whole.npy", 1e-6, "maps");
    }

    #[test]
    fn options_that_do_not_apply_are_named() {
        let (folder, options) = slices();
        folder.fails(&format!("maps k.npy out.npy {options}"), 1, &["fully sampled centre", "method nlinv"]);
        folder.fails(&format!("maps k.npy out.npy --iters 3 {options}"), 1, &["--iters", "--method nlinv"]);
        let recon = format!("recon k.npy out.npy {options}");
        folder.fails(&format!("{recon} --sets 2"), 1, &["NLINV", "only one set"]);
        folder.fails(&format!("{recon} --method nlinv --sets 2"), 1, &["NLINV", "one set"]);
        folder.fails(&format!("{recon} --method nlinv --reg tv"), 1, &["nlinv", "no regulariser"]);
        folder.fails(&format!("{recon} --method sense --write-maps m.npy"), 1, &["--write-maps", "--method nlinv"]);
        folder.fails(&format!("{recon} --method nlinv --write-maps k.npy"), 1, &["--write-maps"]);
        let remarks = folder.messages_of(&format!("{recon} --method nlinv --iters 1 --crop 0.5"));
        assert_mentions(&remarks, &["crop", "unused"]);
        assert_mentions(&folder.messages_of(&format!("{recon} --method rss --nlinv-maps")), &["NLINV estimates none"]);
    }
}
