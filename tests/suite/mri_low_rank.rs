//! The regularisers `llr` and `glr` in whole reconstructions of a simulated head that relaxes.

use std::ops::ControlFlow;

use larmor::mri::{
    Acquisition, Axis, Image, Phantom, Reconstruction, Regulariser, Relaxation, RelaxationModel, Sampling, Simulation,
    SolverReport,
};
use larmor::ops::{LowRank, Trajectory, stack};
use larmor::solve::Penalty;

use crate::support::*;

const ECHOES: usize = 9;

/// A head of `size` with four coils, whose echoes are called frames.
fn relaxing(size: &[usize]) -> Phantom {
    let times: Vec<f64> = (1..=ECHOES).map(|echo| 15.0 * echo as f64).collect();
    let relaxation = Relaxation::new(RelaxationModel::T2, &times).unwrap();
    Phantom::new(size).unwrap().coils(4).relaxation(relaxation).along(Axis::Time)
}

fn undersampled(size: &[usize], noise: f32) -> Simulation {
    relaxing(size).sampling(Sampling::VariableDensity(2.5)).noise(noise).simulate().unwrap()
}

fn with_maps(simulation: &Simulation) -> Acquisition {
    let mut scan = simulation.acquisition.copy().unwrap();
    scan.maps = Some(simulation.maps.copy().unwrap());
    scan
}

fn fixed(regulariser: &str) -> Reconstruction {
    Reconstruction::default().regulariser(regulariser.parse().unwrap())
}

fn by_default(regulariser: &str) -> Reconstruction {
    fixed(regulariser).weights_from_noise(true)
}

fn report(image: &Image) -> &SolverReport {
    image.reports[0].solver.as_ref().unwrap()
}

fn error(image: &Image, simulation: &Simulation) -> f64 {
    let truth = wide(&simulation.truth);
    nrmse(&wide(&image.values).to_shape(truth.shape()).unwrap().into_owned(), &truth)
}

#[test]
fn the_weight_is_multiplied_by_the_roots_of_the_pixels_and_the_frames() {
    // With all samples and maps of unit strength, the solution is the true series after one thresholding.
    let simulation = relaxing(&[20, 24]).simulate().unwrap();
    let cases = [("llr", 5, 25.0), ("llr4", 4, 16.0), ("llr16", 16, 120.0), ("glr", usize::MAX, 480.0)];
    for (name, side, pixels) in cases {
        let reconstruction = fixed(&format!("{name}:0.02")).scale(1.0).cycle_spinning(false);
        let image = reconstruction.run(with_maps(&simulation)).unwrap();

        let mut expected = simulation.truth.copy().unwrap();
        let threshold = 0.02 * (f32::sqrt(pixels) + f32::sqrt(ECHOES as f32));
        Penalty::low_rank(threshold, LowRank::new(4, &[0, 1]).block(side)).shrink(&mut expected, 1.0, 0).unwrap();
        assert_close(&image.values, &wide(&expected), 1e-4, name);
    }
}

#[test]
fn the_default_weight_follows_the_noise() {
    let noises = [0.002, 0.02];
    let simulations = noises.map(|noise| undersampled(&[32, 40], noise));
    let images = simulations.each_ref().map(|simulation| by_default("llr").run(with_maps(simulation)).unwrap());
    for (own, other) in [(0, 1), (1, 0)] {
        let solver = report(&images[own]);
        assert!((solver.noise.unwrap() / noises[own] - 1.0).abs() < 0.3, "{solver:?}");
        assert!(solver.iterations <= 80, "{solver:?}");

        let simulation = &simulations[own];
        let others_weight = Reconstruction::default().regulariser(report(&images[other]).regularisers[0]);
        let misjudged = others_weight.run(with_maps(simulation)).unwrap();
        assert!(error(&images[own], simulation) < 0.7 * error(&misjudged, simulation), "{solver:?}");
    }
}

#[test]
fn the_scale_of_the_data_changes_nothing_and_the_reported_weight_gives_the_same_image() {
    let simulation = undersampled(&[24, 30], 0.01);
    let image = by_default("llr").run(with_maps(&simulation)).unwrap();
    let again = fixed(&report(&image).regularisers[0].to_string()).run(with_maps(&simulation)).unwrap();
    assert_close(&again.values, &wide(&image.values), 1e-3, "the reported weight");

    for scale in [1e-9, 1e9] {
        let mut scan = with_maps(&simulation);
        scan.kspace.update(|kspace| kspace * scale).unwrap();
        let scaled = by_default("llr").run(scan).unwrap();
        assert_close(&(&scaled.values / scale).eval().unwrap(), &wide(&image.values), 1e-3, scale);
    }
}

#[test]
fn lines_volumes_and_spokes_gain_on_echoes_that_are_solved_one_by_one() {
    let spokes = relaxing(&[24, 24]).trajectory(Trajectory::golden_angle([24, 24], ECHOES, 7, 48)).noise(0.002);
    let cases = [
        ("lines", undersampled(&[31, 43], 0.002)),
        ("a volume", undersampled(&[10, 16, 14], 0.002)),
        ("spokes", spokes.simulate().unwrap()),
    ];
    for (name, simulation) in cases {
        let [jointly, singly] = ["llr", "wavelet"]
            .map(|regulariser| error(&by_default(regulariser).run(with_maps(&simulation)).unwrap(), &simulation));
        assert!(jointly < 0.7 * singly, "{name}: {jointly} against {singly}");
    }
}

/// Two slices with two sets of maps. The second slice is weaker and noisier.
fn two_slices() -> Acquisition {
    let Simulation { acquisition: first, maps, .. } = undersampled(&[10, 13], 0.002);
    let second = (&undersampled(&[10, 13], 0.02).acquisition.kspace * 0.3).eval().unwrap();
    let axes = format!("map,slice,{}", first.axes).parse().unwrap();
    let kspace = stack(&[first.kspace, second], 0).unwrap().insert_axis(0).unwrap();

    let mut scan = Acquisition::new(kspace, axes).unwrap();
    let other_set = (&maps.roll(&[1], &[6]).unwrap() * 0.5).eval().unwrap();
    scan.maps = Some(stack(&[maps, other_set], 0).unwrap().insert_axis(1).unwrap());
    scan
}

#[test]
fn a_gpu_solves_slices_with_two_sets_of_maps_at_once_and_prepares_nothing_in_an_iteration() {
    let reconstruction = by_default("llr").iterations(31);
    let alone = reconstruction.clone().pieces_at_once(1).run(two_slices()).unwrap();

    let device = fresh_gpu();
    let mut counters = Vec::new();
    let together = reconstruction.run_with(two_slices().on(&device), |status| {
        if status.piece == 0 {
            counters.push(device.counters());
        }
        ControlFlow::Continue(())
    });
    assert_close(&together.unwrap().values, &wide(&alone.values), 1e-3, "two slices");

    // By the second check of convergence, every launch has met all the buffers that the pool gives it.
    let used = counters[30].since(&counters[20]);
    let prepared = [used.allocations, used.compilations, used.shaders_generated, used.bind_groups, used.uploads];
    assert_eq!(prepared, [0; 5], "{used:?}");
    // The checks of iterations 20 and 30 may both arrive in that time.
    assert!(used.dispatches <= 10 * 15 && used.downloads <= 2, "{used:?}");
}

#[test]
fn names_parse_and_print_and_one_frame_is_refused() {
    for text in ["llr:0.002", "llr12:0.002", "glr:0.002"] {
        assert_eq!(text.parse::<Regulariser>().unwrap().to_string(), text);
    }
    assert!(matches!("llr12".parse(), Ok(Regulariser::LocallyLowRank { block: Some(12), .. })));
    for text in ["llr0", "llr1", "llr-8", "llr8x8", "glr8", "llr:8:0.1"] {
        assert_refused(text.parse::<Regulariser>(), &["llr12", "2 or more"]);
    }

    let one_frame = Phantom::new(&[16, 16]).unwrap().simulate().unwrap();
    for name in ["llr", "glr"] {
        assert_refused(fixed(name).run(with_maps(&one_frame)), &[&format!("needs a series for {name}"), "one frame"]);
    }
    let mut repeated = with_maps(&undersampled(&[16, 16], 0.0));
    repeated.axes = "x,y,z,coil,rep".parse().unwrap();
    assert_refused(fixed("llr").run(repeated), &["one frame", "the series is along rep"]);

    let no_pixels = Reconstruction::default().regulariser(Regulariser::LocallyLowRank { weight: 1.0, block: Some(0) });
    assert_refused(no_pixels.run(with_maps(&undersampled(&[16, 16], 0.0))), &["side of at least 1"]);
}
