//! What a reconstruction may ask of a GPU, by the counters.

use std::ops::ControlFlow;

use larmor::device::Counters;
use larmor::linop::Linop;
use larmor::mri::{Acquisition, Phantom, Reconstruction, Sampling};
use larmor::ops::Trajectory;
use larmor::{Complex32, Device, NDArray};

use crate::support::*;

fn lines(side: usize, coils: usize) -> Phantom {
    Phantom::new(&[side, side]).unwrap().coils(coils).noise(0.002).sampling(Sampling::VariableDensity(2.5))
}

/// `count` copies of the phantom's scan, as slices.
fn slices(phantom: &Phantom, count: usize, has_maps: bool) -> Acquisition {
    let simulation = phantom.simulate().unwrap();
    let repeated = |array: &NDArray<Complex32>| larmor::ops::stack(&vec![array; count], 0).unwrap();
    let axes = format!("slice,{}", simulation.acquisition.axes).parse().unwrap();
    let mut scan = Acquisition::new(repeated(&simulation.acquisition.kspace), axes).unwrap();
    scan.trajectory = simulation.acquisition.trajectory.map(|points| points.insert_axis(0).unwrap());
    scan.size = simulation.acquisition.size;
    scan.maps = has_maps.then(|| repeated(&simulation.maps));
    scan
}

fn regularised(regulariser: &str) -> Reconstruction {
    Reconstruction::default().regulariser(regulariser.parse().unwrap())
}

/// The counters after each iteration.
fn watched(reconstruction: &Reconstruction, scan: Acquisition, device: &Device) -> Vec<Counters> {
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
            let scan = slices(&lines(side, coils), 1, true);
            let counters = watched(&regularised(regulariser).iterations(31), scan, &device);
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
    let cases = [
        ("l2:0.001", lines(40, 4), true),
        ("wavelet", lines(40, 4), true),
        ("wavelet", lines(40, 4), false),
        ("tv-time", lines(32, 2).frames(3), true),
        ("l2:0.001", spokes, true),
    ];
    for (regulariser, phantom, has_maps) in cases {
        let [one, sixteen] = [1, 16].map(|count| {
            let device = fresh_gpu();
            regularised(regulariser).iterations(10).run(slices(&phantom, count, has_maps).on(&device)).unwrap();
            device.counters().dispatches
        });
        assert!(sixteen as f64 <= 1.2 * one as f64, "{regulariser}, maps {has_maps}: {sixteen} against {one}");
    }
}

#[test]
fn coils_that_are_shared_among_workgroups_sum_to_the_same() {
    let device = fresh_gpu();
    let maps = random_complex([12, 96, 80], 1).on(&device);
    let image = random_complex([96, 80], 2).on(&device);
    for (pattern, most_dispatches) in [([96, 1], 2), ([1, 80], 2), ([96, 80], 4)] {
        let mask = random_real(pattern, 3).greater(0.0).eval().unwrap();
        let fft = Linop::fft_centered(maps.shape(), &[1, 2]).unwrap();
        let model = Linop::mask(maps.shape(), &mask).unwrap() * fft * Linop::coil_maps(image.shape(), &maps).unwrap();
        let normal = model.unwrap().normal().unwrap();
        let before = device.counters();
        let found = normal.apply(&image).unwrap();
        assert_eq!(device.counters().since(&before).dispatches, most_dispatches, "{pattern:?}");

        let spectra = reference::dft(wide(&maps) * wide(&image), &[1, 2], false, true) * wide(&mask);
        let weighted = reference::dft(spectra, &[1, 2], true, true) * wide(&maps).mapv(|map| map.conj());
        assert_close(&found, &weighted.sum_axis(larmor::ndarray::Axis(0)), 2e-6, format!("{pattern:?}"));
    }
}
