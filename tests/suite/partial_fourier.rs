//! Partial Fourier: what is filled and how well, what is left alone, and what the user is told.

use std::ops::Range;

use larmor::mri::{Acquisition, Image, Method, PartialFourier, Phantom, Reconstruction, Sampling, Simulation};
use larmor::ndarray::{ArrayD, IxDyn};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::program::Folder;
use crate::support::reference::{centered_dft, centered_inverse_dft};
use crate::support::*;

const WAYS: [PartialFourier; 2] = [PartialFourier::Homodyne, PartialFourier::Pocs];
const N: usize = 64;

/// A phantom of `N` × `N` pixels, whose axes are `x,y,z,coil,time`.
fn phantom() -> Phantom {
    Phantom::new(&[N, N]).unwrap().coils(4)
}

/// A copy of the simulated scan that is 0 wherever `is_kept` is false of an index.
fn cut(simulation: &Simulation, is_kept: impl Fn(&[usize]) -> bool) -> Acquisition {
    let mut scan = simulation.acquisition.copy().unwrap();
    let mask = NDArray::from_fn(scan.kspace.shape(), |index| u32::from(is_kept(index))).unwrap();
    scan.kspace.update(|kspace| kspace.masked(&mask)).unwrap();
    scan
}

/// A copy of the simulated scan that has only these `lines` along y.
fn with_lines(simulation: &Simulation, lines: Range<usize>) -> Acquisition {
    cut(simulation, |index| lines.contains(&index[1]))
}

fn run(settings: &Reconstruction, scan: &Acquisition) -> Image {
    settings.run(scan.copy().unwrap()).unwrap()
}

fn rss_with(way: PartialFourier) -> Reconstruction {
    Reconstruction::default().method(Method::Rss).partial_fourier(way)
}

/// The error of the magnitude of `image` against that of `truth`.
fn error(image: &Image, truth: &NDArray<Complex32>) -> f64 {
    nrmse(&wide(&image.values.abs().eval().unwrap()), &wide(&truth.abs().eval().unwrap()))
}

fn remarks(image: &Image) -> String {
    image.remarks.join("\n")
}

fn narrow(array: &ArrayD<Complex64>) -> NDArray<Complex32> {
    NDArray::from_fn(array.shape(), |index| Complex32::new(array[index].re as f32, array[index].im as f32)).unwrap()
}

/// A real image has conjugate samples at opposite points, so nothing is lost with one side. Odd lengths give each sample an opposite.
#[test]
fn an_image_of_constant_phase_is_recovered_along_any_axis_and_from_either_end() {
    let shape = [21, 25, 19];
    let real = wide(&random_real(shape, 1));
    let truth = real.mapv(|value| (value + 3.0) * Complex64::cis(0.7));
    let kspace = narrow(&centered_dft(truth.clone(), &[0, 1, 2]));

    let [cpu, gpu, cramped_gpu] = all_devices();
    let cases = [(0, 5..21, &cpu), (0, 0..16, &cpu), (1, 0..18, &cpu), (1, 6..25, &gpu), (2, 0..14, &cramped_gpu)];
    for (axis, lines, device) in cases {
        let name = ["z", "x", "y"][axis];
        let mut scan = Acquisition::new(kspace.copy().unwrap(), "z,x,y".parse().unwrap()).unwrap();
        scan.mask = Some(NDArray::from_fn(shape, |index| u32::from(lines.contains(&index[axis]))).unwrap());
        let scan = scan.with_maps(NDArray::full(shape, Complex32::ONE).unwrap()).unwrap().on(device);
        for way in WAYS {
            let image = run(&Reconstruction::default().partial_fourier(way), &scan);
            assert_close(&image.values, &truth, 1e-4, format!("{way} along {name}, {lines:?}"));
            assert_mentions(&remarks(&image), &[&format!("along {name}: the missing side is filled by {way}")]);
        }
    }
}

#[test]
fn two_and_three_axes_are_filled_at_once() {
    let volume = Phantom::new(&[40, 32, 24]).unwrap().coils(2).simulate().unwrap();
    let two = cut(&volume, |index| index[1] >= 8 && index[2] < 18);
    let three = cut(&volume, |index| index[0] >= 10 && index[1] >= 8 && index[2] < 18);
    for (scan, names) in [(two, "along y and z:"), (three, "along x and y and z:")] {
        let zero_filled = error(&run(&rss_with(PartialFourier::Zero), &scan), &volume.truth);
        for way in WAYS {
            let image = run(&rss_with(way), &scan);
            assert!(error(&image, &volume.truth) < 0.8 * zero_filled, "{way} {names}");
            assert_mentions(&remarks(&image), &[names]);
        }
    }
}

#[test]
fn it_is_on_only_where_the_method_is_left_to_the_data() {
    let simulation = phantom().simulate().unwrap();
    let scan = with_lines(&simulation, 0..40);
    let by_default = run(&Reconstruction::default(), &scan);
    assert_eq!(wide(&by_default.values), wide(&run(&rss_with(PartialFourier::Pocs), &scan).values));
    assert_mentions(&remarks(&by_default), &["only positions 0 to 39", "filled by pocs"]);

    let coil_images = centered_inverse_dft(wide(&scan.kspace), &[0, 1]);
    let zero_filled = reference::rss(&coil_images, 3).insert_axis(larmor::ndarray::Axis(3));
    let named = Reconstruction::default().method(Method::Rss);
    for settings in [named, Reconstruction::default().partial_fourier(PartialFourier::Zero)] {
        let image = run(&settings, &scan);
        assert_close(&image.values, &zero_filled, 1e-5, "zero-filled");
        assert!(!remarks(&image).contains("filled by"));
        assert!(error(&by_default, &simulation.truth) < 0.4 * error(&image, &simulation.truth));
    }
}

#[test]
fn a_last_line_that_has_wrapped_to_index_0_hides_no_missing_side() {
    let simulation = phantom().simulate().unwrap();
    let scan = cut(&simulation, |index| index[1] == 0 || index[1] > 24);
    let zero_filled = error(&run(&rss_with(PartialFourier::Zero), &scan), &simulation.truth);
    for way in WAYS {
        let settings = Reconstruction::default().partial_fourier(way);
        assert!(error(&run(&settings, &scan), &simulation.truth) < 0.5 * zero_filled, "{way}");
    }
    assert_eq!(larmor::mri::Survey::of(&scan).unwrap().sampled_fraction(), 1.0);
    assert_mentions(&remarks(&run(&Reconstruction::default(), &scan)), &["filled by pocs"]);
}

#[test]
fn the_noise_that_sense_amplifies_on_the_missing_side_is_cleared_or_warned_of() {
    let simulation = phantom().sampling(Sampling::Regular(2)).noise(0.05).simulate().unwrap();
    let scan = with_lines(&simulation, 0..44).with_maps(simulation.maps.copy().unwrap()).unwrap();
    let sense = Reconstruction::default().method(Method::Sense);
    let unfilled = run(&sense, &scan);
    assert_mentions(&remarks(&unfilled), &["warning: sense amplifies noise", "pocs"]);

    let filled = run(&sense.partial_fourier(PartialFourier::Pocs), &scan);
    assert!(!remarks(&filled).contains("amplifies"));
    let errors = [&filled, &unfilled].map(|image| error(image, &simulation.truth));
    assert!(errors[0] < 0.5 * errors[1], "{errors:?}");
}

#[test]
fn pocs_keeps_the_measured_samples_and_leaves_zero_padding_empty() {
    let simulation = phantom().coils(1).noise(0.01).simulate().unwrap();
    let scan = with_lines(&simulation, 22..56).with_maps(NDArray::full([N, N], Complex32::ONE).unwrap()).unwrap();
    let measured = wide(&scan.kspace);
    let filled = centered_dft(wide(&run(&Reconstruction::default(), &scan).values), &[0, 1]);

    let change = filled - &measured;
    for (y, line) in change.axis_iter(larmor::ndarray::Axis(1)).enumerate() {
        let is_changed = norm(&line.to_owned()) > 1e-5 * norm(&measured);
        assert_eq!(is_changed, (9..22).contains(&y), "line {y}");
    }
}

#[test]
fn the_default_does_no_harm_to_a_noisy_scan() {
    let noisy = phantom().noise(0.15).simulate().unwrap();
    let scan = with_lines(&noisy, 0..48);
    let full = run(&Reconstruction::default(), &noisy.acquisition).values;
    let zero_filled = error(&run(&rss_with(PartialFourier::Zero), &scan), &full);
    assert!(error(&run(&Reconstruction::default(), &scan), &full) <= zero_filled);
}

#[test]
fn it_follows_every_method_with_coil_maps_on_both_back_ends() {
    let cases = [
        (Method::Combine, Sampling::Full, 1),
        (Method::Sense, Sampling::Regular(2), 1),
        (Method::CompressedSensing, Sampling::Regular(2), 1),
        (Method::MotionCompensated, Sampling::Regular(2), 2),
    ];
    for (method, sampling, frames) in cases {
        let simulation = phantom().sampling(sampling).frames(frames).noise(0.002).simulate().unwrap();
        let scan = with_lines(&simulation, 21..N);
        let mut settings = Reconstruction::default().method(method).motion_rounds(1);
        if method.is_iterative() {
            settings = settings.iterations(12);
        }
        let zero_filled = error(&run(&settings, &scan), &simulation.truth);
        for way in WAYS {
            let settings = settings.clone().partial_fourier(way);
            let image = run(&settings, &scan);
            assert!(error(&image, &simulation.truth) < 0.7 * zero_filled, "{method} with {way}");
            if method == Method::Sense && way == PartialFourier::Pocs {
                let on_gpu = run(&settings, &scan.copy().unwrap().on(&gpu()));
                assert_close(&on_gpu.values, &wide(&image.values), 2e-3, format!("{method} with {way}"));
            }
        }
    }
}

#[test]
fn grappa_is_followed_by_pocs_unless_that_is_turned_off() {
    let simulation = phantom().coils(8).sampling(Sampling::Regular(2)).noise(0.002).simulate().unwrap();
    let scan = with_lines(&simulation, 20..N);
    let grappa = Reconstruction::default().method(Method::Grappa);
    let zero_filled = run(&grappa.clone().partial_fourier(PartialFourier::Zero), &scan);
    let image = run(&grappa, &scan);
    assert_mentions(&remarks(&image), &["along y: the missing side is filled by pocs"]);
    assert!(error(&image, &simulation.truth) < 0.5 * error(&zero_filled, &simulation.truth));

    // A regular pattern may skip its last lines, which is no partial Fourier.
    let regular = phantom().coils(8).sampling(Sampling::Regular(4)).simulate().unwrap();
    assert!(!remarks(&run(&grappa, &regular.acquisition)).contains("filled by pocs"));
}

#[test]
fn given_maps_may_have_any_strength_and_phase() {
    let simulation = phantom().sampling(Sampling::Regular(2)).simulate().unwrap();
    let factors =
        NDArray::from_fn([N, N, 1, 1, 1], |index| Complex32::cis((index[0] * index[1]) as f32) * 50.0).unwrap();
    let maps = (&simulation.maps * &factors).eval().unwrap();
    let scan = with_lines(&simulation, 0..42).with_maps(maps).unwrap();
    let truth = wide(&(&simulation.truth / &factors).eval().unwrap());

    let sense = Reconstruction::default().method(Method::Sense);
    let zero_filled = nrmse(&wide(&run(&sense, &scan).values), &truth);
    assert_close(&run(&sense.partial_fourier(PartialFourier::Pocs), &scan).values, &truth, 0.5 * zero_filled, "pocs");
}

#[test]
fn other_gaps_are_not_taken_for_partial_fourier() {
    let full = phantom().simulate().unwrap();
    let is_in_ellipse = |index: &[usize]| index[0].abs_diff(N / 2).pow(2) + index[1].abs_diff(N / 2).pow(2) < 30 * 30;
    let mut scans = vec![
        with_lines(&full, 0..N),
        with_lines(&full, 12..52),
        with_lines(&full, 0..N - 2),
        with_lines(&full, 3..N),
        with_lines(&full, 0..30),
        cut(&full, is_in_ellipse),
        cut(&full, |index| index[1] % 5 == 0 || index[1].abs_diff(N / 2) < 12),
    ];
    for seed in 0..3 {
        scans.push(phantom().sampling(Sampling::PoissonDisc(4.0)).seed(seed).simulate().unwrap().acquisition);
    }

    for (case, scan) in scans.iter().enumerate() {
        let zero_filled = wide(&run(&rss_with(PartialFourier::Zero), scan).values);
        let image = run(&rss_with(PartialFourier::Homodyne), scan);
        assert_close(&image.values, &zero_filled, 1e-6, case);
        assert_mentions(&remarks(&image), &["homodyne finds no side of k-space to fill"]);
    }
}

/// The scan of `simulation` with its k-space moved by so many `lines` along y, as a linear phase does, up to the line `end`.
fn with_displaced_echo(simulation: &Simulation, lines: f32, end: usize) -> Acquisition {
    let turn = std::f32::consts::TAU * lines / N as f32;
    let ramp = NDArray::from_fn([1, N, 1, 1, 1], |index| Complex32::cis(turn * index[1] as f32)).unwrap();
    let coil_images = (&simulation.truth * &simulation.maps * &ramp).eval().unwrap();
    let mut scan = simulation.acquisition.copy().unwrap();
    scan.kspace = coil_images.fft_centered(&[0, 1]).unwrap();
    scan.mask = Some(NDArray::from_fn([1, N, 1, 1, 1], |index| u32::from(index[1] < end)).unwrap());
    scan
}

#[test]
fn an_echo_off_the_centre_is_followed() {
    let simulation = phantom().simulate().unwrap();
    // The first would end too near to the centre, but not to its echo.
    for (lines, end) in [(-8.0, 34), (-2.5, 44), (3.0, 44)] {
        let scan = with_displaced_echo(&simulation, lines, end);
        let zero_filled = error(&run(&rss_with(PartialFourier::Zero), &scan), &simulation.truth);
        for way in WAYS {
            assert!(error(&run(&rss_with(way), &scan), &simulation.truth) < 0.9 * zero_filled, "{way}, {lines} lines");
        }
    }
}

#[test]
fn a_scan_that_ends_at_its_echo_stays_zero_filled_with_a_warning() {
    let simulation = phantom().simulate().unwrap();
    for scan in [with_lines(&simulation, 0..34), with_displaced_echo(&simulation, 10.0, 44)] {
        let zero_filled = wide(&run(&rss_with(PartialFourier::Zero), &scan).values);
        for settings in [Reconstruction::default(), rss_with(PartialFourier::Homodyne)] {
            let image = run(&settings, &scan);
            assert_close(&image.values, &zero_filled, 1e-6, "too narrow");
            assert_mentions(&remarks(&image), &["warning: along y, k-space ends too near to its echo"]);
        }
    }
}

#[test]
fn the_image_scales_with_the_data() {
    let scan = with_lines(&phantom().noise(0.02).simulate().unwrap(), 0..44);
    let usual = wide(&run(&Reconstruction::default(), &scan).values);
    for device in both_back_ends() {
        for factor in [1e-20f32, 1e20] {
            let mut scaled = scan.copy().unwrap().on(&device);
            scaled.kspace.update(|kspace| kspace * factor).unwrap();
            let image = run(&Reconstruction::default(), &scaled);
            assert_close(&image.values, &(&usual * f64::from(factor)), 1e-4, factor);
        }
    }
}

#[test]
fn each_frame_has_its_own_extent_streamed_or_whole() {
    let series = phantom().frames(24).noise(0.002).simulate().unwrap();
    // The first frames are whole, so that a stream is well under way when it meets the others.
    let lines_of = |frame: usize| match frame {
        21 => 20..N,
        23 => 0..42,
        _ => 0..N,
    };
    let scan = cut(&series, |index| lines_of(index[4]).contains(&index[1]));
    let folder = Folder::new();
    folder.save("k.npy", &scan.kspace);

    let recon = "recon k.npy --device cpu --axes x,y,z,coil";
    let whole = folder.messages_of(&format!("{recon},time whole.npy"));
    let image = folder.load::<f32>("whole.npy");
    assert_mentions(&whole, &["the method is rss", "filled by pocs"]);
    for options in ["slice", "time --method rss --partial-fourier pocs"] {
        let streamed = folder.messages_of(&format!("{recon},{options} streamed.npy --max-memory 2M"));
        assert_eq!(streamed.matches("filled by pocs").count(), 1, "{streamed}");
        assert_close(&folder.load::<f32>("streamed.npy"), &wide(&image), 1e-6, options);
    }

    let image = wide(&image).into_shape_clone(IxDyn(&[N, N, 24])).unwrap();
    let truth = wide(&series.truth.abs().eval().unwrap()).into_shape_clone(IxDyn(&[N, N, 24])).unwrap();
    for frame in [0, 21, 23] {
        let of_frame = |array: &ArrayD<Complex64>| array.index_axis(larmor::ndarray::Axis(2), frame).to_owned();
        assert!(nrmse(&of_frame(&image), &of_frame(&truth)) < 0.07, "frame {frame}");
    }
}

#[test]
fn the_program_fills_an_undersampled_scan_unless_the_method_is_named() {
    let simulation = phantom().sampling(Sampling::Regular(2)).noise(0.002).simulate().unwrap();
    let folder = Folder::new();
    folder.save("k.cfl", &with_lines(&simulation, 0..44).kspace);
    let error_with = |options: &str| {
        let messages = folder.messages_of(&format!("recon k.cfl image.cfl --device cpu{options}"));
        let image = folder.load::<Complex32>("image.cfl").abs().eval().unwrap();
        let truth = simulation.truth.abs().eval().unwrap().reshape(image.shape()).unwrap();
        (nrmse(&wide(&image), &wide(&truth)), messages)
    };

    let (by_default, messages) = error_with("");
    assert_mentions(&messages, &["the method is cs", "filled by pocs"]);
    let (named, messages) = error_with(" --method cs");
    assert!(!messages.contains("filled by"), "{messages}");
    assert!(by_default < 0.7 * named, "{by_default} and {named}");
    folder.fails("recon k.cfl image.cfl --partial-fourier half", 2, &["zero, homodyne and pocs"]);
}

#[test]
fn a_setting_that_cannot_apply_is_not_passed_over() {
    let spokes = larmor::ops::Trajectory::radial([32, 32], 50, 64);
    let radial = Phantom::new(&[32, 32]).unwrap().coils(2).trajectory(spokes).simulate().unwrap();
    let image = run(&rss_with(PartialFourier::Pocs), &radial.acquisition.on(&Device::cpu()));
    assert_mentions(&remarks(&image), &["partial Fourier is for Cartesian scans"]);
}
