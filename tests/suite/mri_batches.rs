//! Pieces that are solved at once come out as they do one by one.

use std::ops::ControlFlow;

use larmor::device::Options;
use larmor::mri::{Acquisition, Espirit, Method, Phantom, Reconstruction, Sampling};
use larmor::ops::{Trajectory, stack};
use larmor::solve::Solver;
use larmor::{Complex32, Device, NDArray};

use crate::support::*;

/// Five slices that differ in sampling, brightness and the strength of their maps. The fourth is empty.
fn unlike_slices(phantom: impl Fn(u64) -> Phantom, has_maps: bool) -> Acquisition {
    let mut kspaces = Vec::new();
    let mut maps = Vec::new();
    for (seed, (brightness, strength)) in (0..).zip([(1.0, 1.0), (0.05, 3.0), (0.7, 0.4), (0.0, 1.0), (2.0, 1.1)]) {
        let simulation = phantom(seed).noise(0.002).seed(seed).simulate().unwrap();
        kspaces.push((&simulation.acquisition.kspace * brightness).eval().unwrap());
        maps.push((&simulation.maps * strength).eval().unwrap());
    }
    let first = phantom(0).simulate().unwrap().acquisition;
    let axes = format!("_,{},map", first.axes).parse().unwrap();
    let with_map_axis = |arrays: &[NDArray<Complex32>]| {
        let stacked = stack(arrays, 0).unwrap();
        let rank = stacked.rank();
        stacked.insert_axis(rank).unwrap()
    };
    let mut scan = Acquisition::new(with_map_axis(&kspaces), axes).unwrap();
    scan.trajectory = first.trajectory.map(|points| {
        let rank = points.rank();
        points.insert_axis(0).unwrap().insert_axis(rank).unwrap()
    });
    scan.size = first.size;
    scan.maps = has_maps.then(|| with_map_axis(&maps));
    scan
}

fn lines(seed: u64) -> Phantom {
    Phantom::new(&[24, 36]).unwrap().coils(3).sampling(Sampling::VariableDensity(1.3 + 0.3 * seed as f64))
}

fn spokes(_: u64) -> Phantom {
    Phantom::new(&[24, 24]).unwrap().coils(3).trajectory(Trajectory::radial([24, 24], 16, 48))
}

fn regularised(regulariser: &str) -> Reconstruction {
    Reconstruction::default().regulariser(regulariser.parse().unwrap())
}

/// The image, and the iterations that were reported of each of five pieces, which must come in order.
fn solved(reconstruction: &Reconstruction, scan: Acquisition) -> (NDArray<Complex32>, [usize; 5]) {
    let mut iterations = [0; 5];
    let image = reconstruction.run_with(scan, |status| {
        iterations[status.piece] += 1;
        assert_eq!((status.solver.iteration, status.pieces), (iterations[status.piece], 5));
        ControlFlow::Continue(())
    });
    (image.unwrap().values, iterations)
}

fn assert_slices_close(found: &NDArray<Complex32>, expected: &NDArray<Complex32>, tolerance: f64, case: &str) {
    for slice in 0..5 {
        let [found, expected] = [found, expected].map(|image| image.view().index_axis(0, slice).unwrap());
        assert_close(&found, &wide(&expected), tolerance, format!("{case}, slice {slice}"));
    }
}

#[test]
fn each_piece_has_its_own_steps_and_stops_where_it_would_alone() {
    let two_sets = regularised("wavelet").espirit(Espirit::default().sets(2));
    let cases = [
        ("cg", regularised("l2:0.01"), unlike_slices(lines, true)),
        ("fista", regularised("wavelet").regulariser("l2:0.01".parse().unwrap()), unlike_slices(lines, true)),
        ("primal-dual", regularised("tv"), unlike_slices(lines, true)),
        ("admm", regularised("tv").solver(Solver::Admm), unlike_slices(lines, true)),
        ("two estimated sets", two_sets, unlike_slices(lines, false)),
        ("spokes", regularised("tv"), unlike_slices(spokes, false)),
    ];
    for (name, reconstruction, scan) in cases {
        let (alone, iterations) = solved(&reconstruction.clone().pieces_at_once(1), scan.copy().unwrap());
        assert!(iterations.iter().any(|&count| count != iterations[0]), "{name}: {iterations:?}");
        for device in both_back_ends() {
            let (together, found) = solved(&reconstruction, scan.copy().unwrap().on(&device));
            assert_eq!(found, iterations, "{name} on {device}");
            assert_slices_close(&together, &alone, if device == Device::cpu() { 0.0 } else { 1e-3 }, name);
        }
    }
}

#[test]
fn direct_methods_take_batches_too() {
    for scan in [unlike_slices(lines, false), unlike_slices(spokes, false)] {
        let combine = Reconstruction::default().method(Method::Combine);
        let alone = combine.clone().pieces_at_once(1).run(scan.copy().unwrap()).unwrap().values;
        assert_slices_close(&combine.run(scan.on(&gpu())).unwrap().values, &alone, 1e-3, "combine");
    }
}

#[test]
fn a_break_ends_only_its_own_piece() {
    for device in both_back_ends() {
        let scan = || unlike_slices(lines, true).on(&device);
        let image = regularised("wavelet").iterations(14).run_with(scan(), |status| {
            let is_stopped = status.piece == 1 && status.solver.iteration == 12;
            if is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let mut expected = regularised("wavelet").iterations(14).run(scan()).unwrap().values;
        let earlier = regularised("wavelet").iterations(12).run(scan()).unwrap().values;
        expected.view_mut().index_axis(0, 1).unwrap().assign(earlier.view().index_axis(0, 1).unwrap()).unwrap();
        assert_slices_close(&image.unwrap().values, &expected, 0.0, "stopped");
    }
}

#[test]
fn pieces_on_two_axes_keep_their_places_and_numbers() {
    let slices = unlike_slices(lines, true);
    let echoes = stack(&[&slices.kspace, &(&slices.kspace * Complex32::I).eval().unwrap()], slices.kspace.rank());
    let mut scan = Acquisition::new(echoes.unwrap(), format!("{},echo", slices.axes).parse().unwrap()).unwrap();
    scan = scan.with_maps(slices.maps.as_ref().unwrap().copy().unwrap()).unwrap();
    let reconstruction = regularised("l2:0.01").iterations(3).pieces_at_once(3);
    let mut started = Vec::new();
    let image = reconstruction.run_with(scan.on(&gpu()), |status| {
        started.extend((status.solver.iteration == 1).then_some(status.piece));
        ControlFlow::Continue(())
    });
    assert_eq!(started, [0, 2, 4, 1, 3, 5, 6, 8, 7, 9]);
    let first = reconstruction.run(slices).unwrap().values;
    let expected = stack(&[&first, &(&first * Complex32::I).eval().unwrap()], first.rank()).unwrap();
    assert_slices_close(&image.unwrap().values, &expected, 1e-4, "echoes");
}

#[test]
fn a_batch_that_does_not_fit_is_halved() {
    let reconstruction = regularised("wavelet").iterations(3);
    let peak_with = |count: usize| {
        let device = open_gpu(Options::default().pool_bytes(0));
        reconstruction.clone().pieces_at_once(count).run(unlike_slices(lines, true).on(&device)).unwrap();
        device.counters().peak_bytes
    };
    let [of_one, of_five] = [1, 5].map(peak_with);
    assert!(of_one + 50_000 < of_five, "{of_one} and {of_five}");
    let small = open_gpu(Options::default().memory_budget(of_one + 1024));
    let image = reconstruction.clone().pieces_at_once(5).run(unlike_slices(lines, true).on(&small)).unwrap();
    assert_slices_close(&image.values, &reconstruction.run(unlike_slices(lines, true)).unwrap().values, 1e-4, "halved");
}
