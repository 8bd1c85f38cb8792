//! What a reconstruction may ask of a GPU, by the counters.

use std::ops::ControlFlow;

use larmor::device::Counters;
use larmor::linop::Linop;
use larmor::mri::{Acquisition, Phantom, Reconstruction, Sampling};
use larmor::ndarray::Axis;
use larmor::ops::{Trajectory, stack};
use larmor::{Complex32, Device, NDArray};

use crate::support::reference::{centered_dft, centered_inverse_dft};
use crate::support::*;

fn undersampled_phantom(side: usize, coils: usize) -> Phantom {
    Phantom::new(&[side, side]).unwrap().coils(coils).noise(0.002).sampling(Sampling::VariableDensity(2.5))
}

/// Returns a scan whose slices are `count` copies of the phantom's, with the true coil maps if it `has_maps`.
fn repeated_slices(phantom: &Phantom, count: usize, has_maps: bool) -> Acquisition {
    let simulation = phantom.simulate().unwrap();
    let slice = simulation.acquisition;
    let repeated = |array: &NDArray<Complex32>| stack(&vec![array; count], 0).unwrap();

    let axes = format!("slice,{}", slice.axes).parse().unwrap();
    let mut scan = Acquisition::new(repeated(&slice.kspace), axes).unwrap();
    scan.trajectory = slice.trajectory.map(|points| points.insert_axis(0).unwrap());
    scan.size = slice.size;
    if has_maps {
        scan.maps = Some(repeated(&simulation.maps));
    }
    scan
}

fn regularised(regulariser: &str) -> Reconstruction {
    Reconstruction::default().regulariser(regulariser.parse().unwrap())
}

/// Runs `reconstruction` on `device`, and returns the device's counters after each iteration.
fn counters_by_iteration(reconstruction: &Reconstruction, scan: Acquisition, device: &Device) -> Vec<Counters> {
    let mut counters = Vec::new();
    let watch = |_: &_| {
        counters.push(device.counters());
        ControlFlow::Continue(())
    };
    reconstruction.run_with(scan.on(device), watch).unwrap();
    counters
}

#[test]
fn an_iteration_has_few_dispatches_and_prepares_nothing() {
    for (side, coils) in [(320, 16), (200, 6)] {
        for (regulariser, most_dispatches) in [("l2:0.001", 5), ("wavelet:0.002", 9)] {
            let device = fresh_gpu();
            let scan = repeated_slices(&undersampled_phantom(side, coils), 1, true);
            let counters = counters_by_iteration(&regularised(regulariser).iterations(31), scan, &device);

            // Twenty iterations, once all has been prepared.
            let used = counters[30].since(&counters[10]);
            let case = format!("{regulariser} at {side}: {used:?}");
            assert!(used.dispatches <= 20 * most_dispatches && used.downloads <= 2, "{case}");
            let prepared =
                [used.allocations, used.compilations, used.shaders_generated, used.bind_groups, used.uploads];
            assert_eq!(prepared, [0; 5], "{case}");
            assert!(device.counters().compilations <= 20, "{regulariser} at {side}: {:?}", device.counters());
        }
    }
}

#[test]
fn sixteen_slices_take_hardly_more_dispatches_than_one() {
    let spokes = Phantom::new(&[32, 32]).unwrap().coils(3).trajectory(Trajectory::radial([32, 32], 20, 64));
    // The regulariser, the phantom, and whether its maps are given.
    let cases = [
        ("l2:0.001", undersampled_phantom(40, 4), true),
        ("wavelet", undersampled_phantom(40, 4), true),
        ("wavelet", undersampled_phantom(40, 4), false),
        ("tv-time", undersampled_phantom(32, 2).frames(3), true),
        ("l2:0.001", spokes, true),
    ];
    for (regulariser, phantom, has_maps) in cases {
        let dispatches_for = |slices: usize| {
            let device = fresh_gpu();
            let scan = repeated_slices(&phantom, slices, has_maps).on(&device);
            regularised(regulariser).iterations(10).run(scan).unwrap();
            device.counters().dispatches
        };
        let one = dispatches_for(1);
        let sixteen = dispatches_for(16);
        assert!(sixteen as f64 <= 1.2 * one as f64, "{regulariser}, maps {has_maps}: {sixteen} against {one}");
    }
}

#[test]
fn coils_that_are_shared_among_workgroups_sum_to_the_same() {
    let device = fresh_gpu();
    let maps = random_complex([12, 96, 80], 1).on(&device);
    let image = random_complex([96, 80], 2).on(&device);
    for (mask_shape, dispatches) in [([96, 1], 2), ([1, 80], 2), ([96, 80], 4)] {
        let mask = random_real(mask_shape, 3).greater(0.0).eval().unwrap();
        let fft = Linop::fft_centered(maps.shape(), &[1, 2]).unwrap();
        let model = Linop::mask(maps.shape(), &mask).unwrap() * fft * Linop::coil_maps(image.shape(), &maps).unwrap();
        let normal = model.unwrap().normal().unwrap();

        let before = device.counters();
        let found = normal.apply(&image).unwrap();
        assert_eq!(device.counters().since(&before).dispatches, dispatches, "{mask_shape:?}");

        let spectra = centered_dft(wide(&maps) * wide(&image), &[1, 2]) * wide(&mask);
        let weighted = centered_inverse_dft(spectra, &[1, 2]) * wide(&maps).mapv(|map| map.conj());
        assert_close(&found, &weighted.sum_axis(Axis(0)), 2e-6, format!("{mask_shape:?}"));
    }
}
