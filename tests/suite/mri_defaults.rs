//! Estimated maps and default weights must not damage the object, and what is doubtful must be said.

use larmor::mri::{
    Acquisition, Espirit, Image, Method, Phantom, Reconstruction, Regulariser, Sampling, Simulation, SolverReport,
};
use larmor::ndarray::{ArrayD, Axis, Slice};
use larmor::ops::{Random, Trajectory, concatenate, stack};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::program::Folder;
use crate::support::reference::{centered_dft, rss};
use crate::support::*;

/// The centred k-space of `images`, whose first two axes are space.
fn kspace_of(images: &ArrayD<Complex64>) -> NDArray<Complex32> {
    NDArray::from(centered_dft(images.clone(), &[0, 1])).cast::<Complex32>().eval().unwrap()
}

/// Square images of x × y × coil. `pixel` is given a coil and the position in fields of view, from the middle.
fn coil_images(side: usize, coils: usize, pixel: impl Fn(usize, f64, f64) -> Complex64) -> ArrayD<Complex64> {
    let position = |index: usize| index as f64 / side as f64 - 0.5;
    ArrayD::from_shape_fn(&[side, side, coils][..], |i| pixel(i[2], position(i[0]), position(i[1])))
}

/// The sensitivity of one of a ring of loops outside the field of view. Its phase winds around the loop.
fn loop_coil(coil: usize, coils: usize, x: f64, y: f64) -> Complex64 {
    let centre = Complex64::from_polar(0.7, std::f64::consts::TAU * coil as f64 / coils as f64);
    0.3 / (Complex64::new(x, y) - centre)
}

/// The magnitude that the coils' `images` give when they are combined with the maps that `espirit` estimates.
fn combined(images: &ArrayD<Complex64>, espirit: Espirit, device: &Device) -> ArrayD<f64> {
    let scan = Acquisition::new(kspace_of(images), "x,y,coil".parse().unwrap()).unwrap().on(device);
    let image = Reconstruction::default().method(Method::Combine).espirit(espirit).run(scan).unwrap();
    wide(&image.values).index_axis_move(Axis(2), 0).mapv(|x| x.norm())
}

/// The least share of its true magnitude, which the coils' `images` give, that any pixel of the object keeps in `found`.
fn least_share(found: &ArrayD<f64>, images: &ArrayD<Complex64>) -> f64 {
    let expected = rss(images, 2);
    let inside = found.iter().zip(&expected).filter(|(_, expected)| expected.re > 0.0);
    inside.map(|(found, expected)| found / expected.re).fold(1.0, f64::min)
}

#[test]
fn a_faint_part_far_from_a_bright_one_is_not_cropped() {
    let images = coil_images(64, 6, |coil, x, y| {
        let is_bright = (x + 0.25).hypot(y + 0.2) < 0.15;
        let is_faint = (x - 0.25).hypot(y - 0.25) < 0.12;
        loop_coil(coil, 6, x, y) * (f64::from(is_bright) + 0.02 * f64::from(is_faint))
    });
    for device in both_back_ends() {
        let kept = least_share(&combined(&images, Espirit::default(), &device), &images);
        assert!(kept > 0.99, "on {device}, a pixel keeps {kept} of its signal");

        // A crop that is given keeps its meaning.
        let cropped = combined(&images, Espirit::default().crop(0.8), &device);
        assert_eq!(least_share(&cropped, &images), 0.0);
    }
}

#[test]
fn maps_are_whole_where_their_principal_component_vanishes() {
    // The first coil is the strongest, and is blind along a line through the object.
    // Every other pixel is halfway between two eigenvectors.
    let images = coil_images(128, 4, |coil, x, y| {
        let sensitivity = if coil == 0 { Complex64::from(12.0 * (x - 0.013)) } else { loop_coil(coil, 4, x, y) };
        sensitivity * f64::from(x.hypot(y) < 0.4)
    });
    for device in both_back_ends() {
        let kept = least_share(&combined(&images, Espirit::default(), &device), &images);
        assert!(kept > 0.99, "on {device}, a pixel keeps {kept} of its signal");
    }
}

/// The images, as x × y × coil, of a head of 80 lines that is folded into a field of view of `lines`.
fn folded_head(lines: usize) -> ArrayD<Complex64> {
    let head = Phantom::new(&[64, 80]).unwrap().simulate().unwrap();
    let mut folded = ArrayD::zeros(&[64, lines, 8][..]);
    for (i, value) in (wide(&head.maps) * wide(&head.truth)).indexed_iter() {
        folded[[i[0], (i[1] + lines + lines / 2 - 40) % lines, i[3]]] += value;
    }
    folded
}

#[test]
fn an_object_larger_than_the_field_of_view_is_told_of() {
    let folded = folded_head(56);
    let folder = Folder::new();
    let ordinary = Phantom::new(&[64, 56]).unwrap().simulate().unwrap().acquisition.kspace.squeeze();
    let slices = [&ordinary, &ordinary, &kspace_of(&folded)];
    folder.save("k.npy", &stack(&slices, 0).unwrap());

    let axes = "--axes slice,x,y,coil --device cpu";
    for command in ["maps k.npy out.npy", "recon k.npy out.npy --method sense", "recon k.npy out.npy --method combine"]
    {
        let messages = folder.messages_of(&format!("{command} {axes}"));
        assert!(
            messages.contains("field of view in slice 2,") && messages.contains("--sets 2"),
            "{command}: {messages}"
        );
    }

    let messages = folder.messages_of(&format!("recon k.npy out.npy --method sense --sets 2 --combine-sets {axes}"));
    assert!(!messages.contains("field of view"), "{messages}");
    let image = folder.load::<f32>("out.npy");
    assert_eq!(image.shape(), [3, 64, 56]);
    assert_close(&image.view().index_axis(0, 2).unwrap(), &rss(&folded, 2), 2e-4, "both sets together");
}

/// A phantom with that much `noise`, of whose lines two in five are measured.
fn undersampled(noise: f32) -> Phantom {
    Phantom::new(&[96, 96]).unwrap().noise(noise).sampling(Sampling::VariableDensity(2.5))
}

/// The solver's report on the first piece of `image`.
fn solver_report(image: &Image) -> &SolverReport {
    image.reports[0].solver.as_ref().unwrap()
}

/// Reconstructs `phantom` with its true maps.
fn image_of(phantom: &Phantom, reconstruction: &Reconstruction) -> Image {
    let simulation = phantom.simulate().unwrap();
    reconstruction.run(simulation.acquisition.with_maps(simulation.maps).unwrap()).unwrap()
}

#[test]
fn the_default_weight_follows_the_noise_and_a_given_one_does_not() {
    // The edge of this small k-space has signal of about 0.015, which the estimate cannot tell from noise.
    for noise in [0.04, 0.12] {
        let phantom = undersampled(noise);
        let truth = wide(&phantom.simulate().unwrap().truth);

        let image = image_of(&phantom, &Reconstruction::default());
        let default_error = nrmse(&wide(&image.values), &truth);
        let estimate = solver_report(&image).noise.unwrap();
        assert!(!solver_report(&image).stopped_at_limit, "at noise {noise}, cycle spinning hid the convergence");
        assert!((estimate / noise - 1.0).abs() < 0.08, "{estimate} for {noise}");

        let mut best_error = f64::INFINITY;
        for weight in [0.003, 0.012, 0.024, 0.048, 0.096, 0.192] {
            let image = image_of(&phantom, &Reconstruction::default().regulariser(Regulariser::Wavelet(weight)));
            assert_eq!(solver_report(&image).regularisers, [Regulariser::Wavelet(weight)]);
            best_error = best_error.min(nrmse(&wide(&image.values), &truth));
        }
        assert!(default_error < 1.05 * best_error, "at noise {noise}: {default_error} against {best_error}");
    }
}

#[test]
fn the_reported_weights_give_the_same_image_again() {
    for phantom in [undersampled(0.04), undersampled(0.04).coils(4).frames(3)] {
        let mut reconstruction = Reconstruction::default().iterations(12);
        let first = image_of(&phantom, &reconstruction);

        for &regulariser in &solver_report(&first).regularisers {
            reconstruction = reconstruction.regulariser(regulariser);
        }
        let again = image_of(&phantom, &reconstruction);
        assert_close(&again.values, &wide(&first.values), 1e-4, "given weights");
    }
}

#[test]
fn a_weak_echo_keeps_its_ratio_to_a_strong_one() {
    let simulation = undersampled(0.0).simulate().unwrap();
    let weak = (&simulation.acquisition.kspace * 0.02).eval().unwrap();
    for device in both_back_ends() {
        let kspace = stack(&[&simulation.acquisition.kspace, &weak], 0).unwrap();
        let scan = Acquisition::new(kspace, "echo,x,y,z,coil,time".parse().unwrap()).unwrap();
        let echoes = wide(&Reconstruction::default().run(scan.on(&device)).unwrap().values);

        let scaled_up = echoes.slice_axis(Axis(0), Slice::from(1..)).mapv(|x| x / 0.02);
        let strong = echoes.slice_axis(Axis(0), Slice::from(..1)).to_owned();
        assert_close(&NDArray::from(scaled_up), &strong, 1e-3, &device);
    }
}

#[test]
fn statistics_have_each_slices_iterations_residual_weight_and_scale() {
    let simulation = undersampled(0.01).coils(4).simulate().unwrap();
    let kspace = simulation.acquisition.kspace.squeeze();
    let maps = simulation.maps.squeeze();
    let folder = Folder::new();
    folder.save("k.npy", &stack(&[&kspace; 6], 0).unwrap());
    folder.save("maps.npy", &maps);

    let command =
        "recon k.npy out.npy --axes slice,x,y,coil --maps maps.npy --reg wavelet:0.004 --iters 12 --stats s.json";
    for options in ["--device gpu", "--device cpu"] {
        folder.succeeds(&format!("{command} {options}"));
        let last_image = folder.load_wide("out.npy").index_axis_move(Axis(0), 5).insert_axis(Axis(2));
        let data = wide(&kspace);
        let mask = data.mapv(|sample| f64::from(sample.norm() > 0.0));
        let predicted = centered_dft(wide(&maps) * last_image, &[0, 1]) * mask;
        let residual = nrmse(&predicted, &data);

        let stats = folder.json("s.json");
        let last = &stats["pieces"][5];
        assert_eq!(last["index"]["slice"], 5, "{stats}");
        assert_eq!(last["iterations"], 12);
        assert!((last["residual"].as_f64().unwrap() / residual - 1.0).abs() < 1e-3, "{last} against {residual}");
        assert_eq!(last["regularisers"][0]["name"], "wavelet");
        assert_eq!(last["regularisers"][0]["lambda"].as_f64().unwrap() as f32, 0.004);
        assert!((0.7..0.85).contains(&last["scale"].as_f64().unwrap()), "{last}");
    }
}

#[test]
fn a_solver_that_stops_at_its_limit_says_so() {
    let folder = Folder::new();
    folder.succeeds("phantom k.npy --size 48 --coils 4 --acceleration 3.5 --noise 0.01 --maps maps.npy");
    let command = "recon k.npy out.npy --axes coil,x,y --maps maps.npy --device cpu";
    // Without a regulariser, conjugate gradients go on fitting the noise.
    let messages = folder.messages_of(&format!("{command} --method sense"));
    assert!(messages.contains("limit of 50 iterations"), "{messages}");

    for options in ["--reg l2:0.1", "--method sense --iters 50"] {
        let messages = folder.messages_of(&format!("{command} {options}"));
        assert!(!messages.contains("limit"), "{options}: {messages}");
    }
}

#[test]
fn recon_takes_the_options_of_maps() {
    let folder = Folder::new();
    folder.succeeds("phantom k.npy --size 48 --coils 4");
    let options = "--axes coil,x,y --device cpu";
    let map_options = "--calibration-size 14 --crop 0.95";
    folder.succeeds(&format!("maps k.npy maps.npy {options} {map_options}"));
    folder.succeeds(&format!("recon k.npy given.npy {options} --maps maps.npy"));
    folder.succeeds(&format!("recon k.npy own.npy {options} --method combine {map_options}"));
    folder.succeeds(&format!("recon k.npy usual.npy {options} --method combine"));

    folder.assert_files_close("own.npy", "given.npy", 1e-5, "the same options");
    let effect_of_options = nrmse(&folder.load_wide("usual.npy"), &folder.load_wide("own.npy"));
    assert!(effect_of_options > 1e-3, "{effect_of_options}");

    let messages = folder.messages_of(&format!("recon k.npy rss.npy {options} {map_options}"));
    assert!(messages.contains("left unused"), "{messages}");
}

/// The level of the noise that a default reconstruction finds in `scan`.
fn estimated_noise(scan: Acquisition) -> f32 {
    let image = Reconstruction::default().iterations(1).run(scan).unwrap();
    solver_report(&image).noise.unwrap()
}

#[test]
fn neither_few_coils_nor_empty_channels_mislead_the_estimate_of_the_noise() {
    // The edge of k-space has signal of 0.07 here, so it is the bound of three times the background that holds.
    let noise = 0.005;
    for coils in [1, 2] {
        let found = estimated_noise(undersampled(noise).coils(coils).simulate().unwrap().acquisition);
        assert!((noise..3.0 * noise).contains(&found), "{found} for {noise} with {coils} coils");
    }

    // Four coils, padded with six channels of zeros.
    let mut scan = undersampled(0.08).coils(4).simulate().unwrap().acquisition;
    scan.kspace = scan.kspace.pad_or_crop(&[96, 96, 1, 10, 1]).unwrap();
    let found = estimated_noise(scan);
    assert!((found / 0.08 - 1.0).abs() < 0.15, "{found} beside empty channels");

    // A scan of scattered points has no whole line with a background, so only the noise readouts tell.
    let points = undersampled(0.002).coils(2).sampling(Sampling::PoissonDisc(2.0));
    let mut scan = points.simulate().unwrap().acquisition;
    scan.noise = Some((&Random::new(1).normal::<Complex32>([2, 4000]).unwrap() * 0.002).eval().unwrap());
    let found = estimated_noise(scan);
    assert!(found < 0.005, "{found} from the noise readouts");
}

#[test]
fn frames_whose_average_cancels_still_give_maps_and_a_scale() {
    let still = Phantom::new(&[48, 48]).unwrap().coils(4).noise(0.002);
    let lines = still.clone().sampling(Sampling::Regular(2));
    let spokes = still.trajectory(Trajectory::radial([48, 48], 40, 96));
    for (phantom, most_error) in [(lines, 0.008), (spokes, 0.092)] {
        let Simulation { acquisition: mut scan, truth, .. } = phantom.simulate().unwrap();
        let repeated = phantom.seed(1).simulate().unwrap().acquisition.kspace;
        let inverted = (&repeated * -1.0).eval().unwrap();
        scan.kspace = concatenate(&[&scan.kspace, &inverted], 4).unwrap();

        let image = Reconstruction::default().regulariser(Regulariser::Wavelet(0.001)).run(scan).unwrap();
        let second = image.values.view().slice(4, 1..).unwrap().abs().eval().unwrap();
        assert_close(&second, &wide(&truth.abs().eval().unwrap()), most_error, "the inverted frame");
        let scale = solver_report(&image).scale;
        assert!((0.7..0.85).contains(&scale), "{scale}");
    }
}
