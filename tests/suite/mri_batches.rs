//! Pieces that are solved at once come out as they do one by one. A piece is a part of a scan with an image of its own, such
//! as a slice.

use std::ops::ControlFlow;

use larmor::device::Options;
use larmor::mri::{Acquisition, Espirit, Method, Phantom, Reconstruction, Sampling};
use larmor::ops::{Trajectory, stack};
use larmor::solve::Solver;
use larmor::{Complex32, Device, NDArray};

use crate::support::*;

const SLICES: usize = 5;
/// The factor on each slice's k-space. The fourth slice is empty.
const BRIGHTNESSES: [f32; SLICES] = [1.0, 0.05, 0.7, 0.0, 2.0];
/// The factor on each slice's maps.
const MAP_STRENGTHS: [f32; SLICES] = [1.0, 3.0, 0.4, 1.0, 1.1];

/// Adds a last axis of length 1.
fn with_last_axis<T: larmor::Element>(array: NDArray<T>) -> NDArray<T> {
    let rank = array.rank();
    array.insert_axis(rank).unwrap()
}

/// A scan with maps, whose slices differ in sampling, brightness and the strength of their maps. The slices are along the
/// first axis, and sets of maps along the last. `phantom` is given each slice's number.
fn unlike_slices(phantom: impl Fn(usize) -> Phantom) -> Acquisition {
    let mut kspaces = Vec::new();
    let mut maps = Vec::new();
    for slice in 0..SLICES {
        let simulation = phantom(slice).noise(0.002).seed(slice as u64).simulate().unwrap();
        kspaces.push((&simulation.acquisition.kspace * BRIGHTNESSES[slice]).eval().unwrap());
        maps.push((&simulation.maps * MAP_STRENGTHS[slice]).eval().unwrap());
    }

    let one_slice = phantom(0).simulate().unwrap().acquisition;
    let axes = format!("_,{},map", one_slice.axes).parse().unwrap();
    let mut scan = Acquisition::new(with_last_axis(stack(&kspaces, 0).unwrap()), axes).unwrap();
    scan.maps = Some(with_last_axis(stack(&maps, 0).unwrap()));
    scan.size = one_slice.size;
    if let Some(points) = one_slice.trajectory {
        // The points gain the same two axes, and their coordinates stay last.
        let rank = points.rank();
        scan.trajectory = Some(points.insert_axis(0).unwrap().insert_axis(rank).unwrap());
    }
    scan
}

/// Cartesian slices, each more undersampled than the one before.
fn slices_of_lines() -> Acquisition {
    let sampling = |slice: usize| Sampling::VariableDensity(1.3 + 0.3 * slice as f64);
    unlike_slices(|slice| Phantom::new(&[24, 36]).unwrap().coils(3).sampling(sampling(slice)))
}

/// Radial slices, which share one trajectory.
fn slices_of_spokes() -> Acquisition {
    unlike_slices(|_| Phantom::new(&[24, 24]).unwrap().coils(3).trajectory(Trajectory::radial([24, 24], 16, 48)))
}

fn without_maps(mut scan: Acquisition) -> Acquisition {
    scan.maps = None;
    scan
}

fn regularised(regulariser: &str) -> Reconstruction {
    Reconstruction::default().regulariser(regulariser.parse().unwrap())
}

/// An image, and how many iterations were reported for each of its slices.
struct Solved {
    image: NDArray<Complex32>,
    iterations: [usize; SLICES],
}

/// Runs `reconstruction`, and checks that each slice's iterations are reported in order.
fn solve(reconstruction: &Reconstruction, scan: Acquisition) -> Solved {
    let mut iterations = [0; SLICES];
    let image = reconstruction.run_with(scan, |status| {
        iterations[status.piece] += 1;
        assert_eq!(status.solver.iteration, iterations[status.piece]);
        assert_eq!(status.pieces, SLICES);
        ControlFlow::Continue(())
    });
    Solved { image: image.unwrap().values, iterations }
}

/// Compares each slice by itself, so that a dim one cannot hide behind a bright one.
#[track_caller]
fn assert_slices_close(found: &NDArray<Complex32>, expected: &NDArray<Complex32>, tolerance: f64, case: &str) {
    for slice in 0..SLICES {
        let found = found.view().index_axis(0, slice).unwrap();
        let expected = expected.view().index_axis(0, slice).unwrap();
        assert_close(&found, &wide(&expected), tolerance, format!("{case}, slice {slice}"));
    }
}

#[test]
fn each_piece_has_its_own_steps_and_stops_where_it_would_alone() {
    let two_sets = regularised("wavelet").espirit(Espirit::default().sets(2));
    let cases = [
        ("cg", regularised("l2:0.01"), slices_of_lines()),
        ("fista", regularised("wavelet").regulariser("l2:0.01".parse().unwrap()), slices_of_lines()),
        ("primal-dual", regularised("tv"), slices_of_lines()),
        ("admm", regularised("tv").solver(Solver::Admm), slices_of_lines()),
        ("two estimated sets", two_sets, without_maps(slices_of_lines())),
        ("spokes", regularised("tv"), without_maps(slices_of_spokes())),
    ];
    for (name, reconstruction, scan) in cases {
        let alone = solve(&reconstruction.clone().pieces_at_once(1), scan.copy().unwrap());
        let stop_apart = alone.iterations.iter().any(|&count| count != alone.iterations[0]);
        assert!(stop_apart, "{name}: {:?}", alone.iterations);

        for device in both_back_ends() {
            let together = solve(&reconstruction, scan.copy().unwrap().on(&device));
            assert_eq!(together.iterations, alone.iterations, "{name} on {device}");
            let tolerance = if device == Device::cpu() { 0.0 } else { 1e-3 };
            assert_slices_close(&together.image, &alone.image, tolerance, name);
        }
    }
}

#[test]
fn direct_methods_take_batches_too() {
    for scan in [slices_of_lines(), slices_of_spokes()].map(without_maps) {
        let combine = Reconstruction::default().method(Method::Combine);
        let alone = combine.clone().pieces_at_once(1).run(scan.copy().unwrap()).unwrap();
        let together = combine.run(scan.on(&gpu())).unwrap();
        assert_slices_close(&together.values, &alone.values, 1e-3, "combine");
    }
}

#[test]
fn a_break_ends_only_its_own_piece() {
    for device in both_back_ends() {
        let scan = || slices_of_lines().on(&device);
        let image = regularised("wavelet").iterations(14).run_with(scan(), |status| {
            let is_stopped = status.piece == 1 && status.solver.iteration == 12;
            if is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });

        // Slice 1 is as after 12 iterations, and the others are as after 14.
        let mut expected = regularised("wavelet").iterations(14).run(scan()).unwrap().values;
        let after_twelve = regularised("wavelet").iterations(12).run(scan()).unwrap().values;
        let stopped_slice = after_twelve.view().index_axis(0, 1).unwrap();
        expected.view_mut().index_axis(0, 1).unwrap().assign(stopped_slice).unwrap();
        assert_slices_close(&image.unwrap().values, &expected, 0.0, "stopped");
    }
}

/// Stacks `first` and a second echo, which is a quarter of a turn ahead of it, along a new last axis.
fn with_second_echo(first: &NDArray<Complex32>) -> NDArray<Complex32> {
    let second = (first * Complex32::I).eval().unwrap();
    stack(&[first, &second], first.rank()).unwrap()
}

#[test]
fn pieces_on_two_axes_keep_their_places_and_numbers() {
    let one_echo = slices_of_lines();
    let axes = format!("{},echo", one_echo.axes).parse().unwrap();
    let maps = one_echo.maps.as_ref().unwrap().copy().unwrap();
    let two_echoes = Acquisition::new(with_second_echo(&one_echo.kspace), axes).unwrap().with_maps(maps).unwrap();

    let reconstruction = regularised("l2:0.01").iterations(3).pieces_at_once(3);
    let mut started = Vec::new();
    let image = reconstruction.run_with(two_echoes.on(&gpu()), |status| {
        if status.solver.iteration == 1 {
            started.push(status.piece);
        }
        ControlFlow::Continue(())
    });
    // A piece's number is 2 × slice + echo, and a batch is up to three slices of one echo.
    assert_eq!(started, [0, 2, 4, 1, 3, 5, 6, 8, 7, 9]);

    let expected = with_second_echo(&reconstruction.run(one_echo).unwrap().values);
    assert_slices_close(&image.unwrap().values, &expected, 1e-4, "echoes");
}

#[test]
fn a_batch_that_does_not_fit_is_halved() {
    let reconstruction = regularised("wavelet").iterations(3);
    let peak_bytes_with = |pieces: usize| {
        let device = open_gpu(Options::default().pool_bytes(0));
        reconstruction.clone().pieces_at_once(pieces).run(slices_of_lines().on(&device)).unwrap();
        device.counters().peak_bytes
    };
    let peak_of_one = peak_bytes_with(1);
    let peak_of_all = peak_bytes_with(SLICES);
    assert!(peak_of_one + 50_000 < peak_of_all, "{peak_of_one} and {peak_of_all}");

    let small = open_gpu(Options::default().memory_budget(peak_of_one + 1024));
    let image = reconstruction.clone().pieces_at_once(SLICES).run(slices_of_lines().on(&small)).unwrap();
    let on_cpu = reconstruction.run(slices_of_lines()).unwrap();
    assert_slices_close(&image.values, &on_cpu.values, 1e-4, "halved");
}
