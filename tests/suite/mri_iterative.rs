//! Iterative reconstructions of phantoms: their quality, their work on a GPU, and their scale.

use std::ops::ControlFlow;

use larmor::mri::{Acquisition, Method, Phantom, Reconstruction, Sampling, Simulation, Survey};
use larmor::ops::{Trajectory, stack};
use larmor::solve::Solver;
use larmor::{Complex32, Device, NDArray};

use crate::support::*;

/// A slightly noisy phantom with four coils, whose lines are sampled at random.
fn phantom(size: &[usize], acceleration: f64) -> Phantom {
    Phantom::new(size).unwrap().coils(4).noise(0.002).sampling(Sampling::VariableDensity(acceleration))
}

/// The scan of `phantom`, with its true maps.
fn scan_with_maps(phantom: &Phantom) -> Acquisition {
    let Simulation { acquisition, maps, .. } = phantom.simulate().unwrap();
    acquisition.with_maps(maps).unwrap()
}

/// A reconstruction with `regularisers`, which are written as on the command line.
fn regularised(regularisers: &[&str]) -> Reconstruction {
    let mut reconstruction = Reconstruction::default();
    for regulariser in regularisers {
        reconstruction = reconstruction.regulariser(regulariser.parse().unwrap());
    }
    reconstruction
}

/// A small scan of one kind, with a reconstruction that suits it.
struct Case {
    name: &'static str,
    phantom: Phantom,
    reconstruction: Reconstruction,
    /// A bound on the NRMSE, about a tenth above what the reconstruction reaches.
    most_error: f64,
}

fn cases() -> [Case; 7] {
    [
        Case {
            name: "odd lines",
            phantom: phantom(&[45, 53], 2.5),
            reconstruction: regularised(&["wavelet"]),
            most_error: 0.155,
        },
        Case {
            name: "a prime length",
            phantom: phantom(&[20, 37], 1.6),
            reconstruction: regularised(&["l2:0.0001"]),
            most_error: 0.078,
        },
        Case {
            name: "points",
            phantom: phantom(&[42, 39], 1.0).sampling(Sampling::PoissonDisc(4.0)),
            reconstruction: regularised(&["tv", "wavelet:0.0005"]),
            most_error: 0.063,
        },
        Case {
            name: "volume",
            phantom: phantom(&[9, 30, 27], 2.0).coils(8),
            reconstruction: regularised(&["wavelet:0.001"]),
            most_error: 0.02,
        },
        Case {
            name: "series",
            phantom: phantom(&[32, 41], 4.0).frames(7),
            reconstruction: regularised(&["tv-time", "tv:0.001"]).solver(Solver::Nesta),
            most_error: 0.043,
        },
        Case {
            name: "spokes",
            phantom: phantom(&[33, 33], 1.0).trajectory(Trajectory::radial([33, 33], 14, 66)),
            reconstruction: regularised(&["tv"]),
            most_error: 0.16,
        },
        Case {
            name: "spokes in turn",
            phantom: phantom(&[32, 32], 1.0).frames(6).trajectory(Trajectory::golden_angle([32, 32], 6, 7, 64)),
            reconstruction: regularised(&["tv-time", "tv:0.001"]),
            most_error: 0.124,
        },
    ]
}

#[test]
fn each_kind_of_scan_comes_out_near_its_truth_and_far_better_than_zero_filled() {
    for Case { name, phantom, reconstruction, most_error } in cases() {
        let truth = wide(&phantom.simulate().unwrap().truth);
        let error_of = |reconstruction: Reconstruction| {
            let image = reconstruction.run(scan_with_maps(&phantom)).unwrap();
            nrmse(&wide(&image.values), &truth)
        };
        let error = error_of(reconstruction);
        let zero_filled_error = error_of(Reconstruction::default().method(Method::Combine));

        assert!(error < most_error, "{name}: {error}");
        assert!(error < 0.5 * zero_filled_error, "{name}: {error} against {zero_filled_error}");
    }
}

#[test]
fn a_gpu_follows_the_cpu_without_allocating_or_transferring() {
    let device = fresh_gpu();
    for Case { name, phantom, reconstruction, .. } in cases() {
        let reconstruction = reconstruction.iterations(20);
        let mut counters = Vec::new();
        let on_gpu = reconstruction.run_with(scan_with_maps(&phantom).on(&device), |_| {
            counters.push(device.counters());
            ControlFlow::Continue(())
        });
        let on_cpu = reconstruction.run(scan_with_maps(&phantom)).unwrap();
        assert_close(&on_gpu.unwrap().values, &wide(&on_cpu.values), 1e-3, name);

        let in_last_ten_iterations = counters[19].since(&counters[9]);
        assert_eq!(in_last_ten_iterations.allocations, 0, "{name}");
        assert_eq!(in_last_ten_iterations.compilations, 0, "{name}");
        assert_eq!(in_last_ten_iterations.uploads, 0, "{name}");
        // The one download is the check for convergence.
        assert_eq!(in_last_ten_iterations.downloads, 1, "{name}");
    }
}

/// The image of a phantom whose k-space is multiplied by `factor`.
fn image_of_scaled_data(factor: f32, device: &Device) -> NDArray<Complex32> {
    let mut scan = phantom(&[40, 48], 2.0).simulate().unwrap().acquisition;
    scan.kspace.update(|kspace| kspace * factor).unwrap();
    Reconstruction::default().iterations(10).run(scan.on(device)).unwrap().values
}

#[test]
fn the_units_of_the_data_change_only_the_scale_of_the_image() {
    let usual = wide(&image_of_scaled_data(1.0, &Device::cpu()));
    for device in both_back_ends() {
        for factor in [1e14, 1e-14] {
            let expected = &usual * f64::from(factor);
            assert_close(&image_of_scaled_data(factor, &device), &expected, 1e-3, factor);
        }
    }
}

#[test]
fn slices_share_one_scale_and_are_otherwise_solved_alone() {
    let bright = phantom(&[30, 40], 2.0).seed(1).simulate().unwrap().acquisition;
    let mut dim = phantom(&[30, 40], 2.0).seed(2).simulate().unwrap().acquisition;
    dim.kspace.update(|kspace| kspace * 0.1).unwrap();
    let kspace = stack(&[&bright.kspace, &dim.kspace], 0).unwrap();
    let both = Acquisition::new(kspace, "slice,x,y,z,coil,time".parse().unwrap()).unwrap();

    let bright_peak = Survey::of(&bright).unwrap().peak();
    assert!((0.75..0.92).contains(&bright_peak), "{bright_peak}");

    let reconstruction = regularised(&["wavelet:0.003"]);
    let dim_alone = reconstruction.clone().scale(bright_peak).run(dim).unwrap().values;
    let together = reconstruction.run(both).unwrap().values;
    assert_close(&together.view().index_axis(0, 1).unwrap(), &wide(&dim_alone), 1e-4, "the dim slice");
}

#[test]
fn the_strength_of_the_maps_changes_only_the_scale_of_the_image() {
    let image_with_maps_times = |factor: f32| {
        let mut scan = scan_with_maps(&phantom(&[30, 40], 2.0));
        scan.maps.as_mut().unwrap().update(|maps| maps * factor).unwrap();
        Reconstruction::default().iterations(20).run(scan).unwrap().values
    };
    let usual = wide(&image_with_maps_times(1.0));
    assert_close(&image_with_maps_times(1e-4), &(usual * 1e4), 1e-4, "weak maps");
}

#[test]
fn one_undersampled_slice_decides_the_method_and_an_empty_one_stays_empty() {
    let is_measured = |slice: usize, y: usize| match slice {
        0 => false,
        1 => y.is_multiple_of(2) || (14..26).contains(&y),
        _ => true,
    };
    let masks = NDArray::from_fn([30, 1, 40, 1, 1, 1], |i| u32::from(is_measured(i[0], i[2]))).unwrap();
    let one_slice = Phantom::new(&[30, 40]).unwrap().simulate().unwrap().acquisition.kspace;
    let kspace = one_slice.masked(&masks).eval().unwrap();
    let scan = Acquisition::new(kspace, "slice,x,y,z,coil,time".parse().unwrap()).unwrap();

    // Slice 1 has 26 lines. The last of its 40 is an empty margin, which does not count.
    let sampled_fraction = Survey::of(&scan).unwrap().sampled_fraction();
    assert!((sampled_fraction - 26.0 / 39.0).abs() < 1e-6, "{sampled_fraction}");

    let image = Reconstruction::default().iterations(2).run(scan).unwrap().values;
    let has_signal = image.rss([1, 2, 3, 4, 5]).greater(0.0).eval().unwrap().to_vec().unwrap();
    assert_eq!(has_signal[..3], [0, 1, 1]);
}
