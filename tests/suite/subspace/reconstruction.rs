//! Joint echoes and bases in the library, on a head that relaxes.

use std::ops::ControlFlow;

use larmor::linop::Linop;
use larmor::mri::{
    Acquisition, Axis, Basis, Method, PartialFourier, Phantom, Reconstruction, Relaxation, RelaxationModel, Sampling,
    Simulation,
};
use larmor::ndarray::ArrayD;
use larmor::ops::{Trajectory, stack};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::reference::centered_dft;
use crate::support::*;

/// The phantom's axes are x, y, z, coil and echo.
const ECHO_AXIS: usize = 4;

/// Evenly spaced echoes up to 200 ms, or inversion times up to 4 s.
fn relaxation(model: RelaxationModel, count: usize) -> Relaxation {
    let last = if model == RelaxationModel::T2 { 200.0 } else { 4000.0 };
    let times: Vec<f64> = (1..=count).map(|number| last * number as f64 / count as f64).collect();
    Relaxation::new(model, &times).unwrap()
}

/// A head with 4 coils and T2 decay over so many `echoes`, each with other lines, and a basis of three curves for it.
fn decaying(size: [usize; 2], echoes: usize, acceleration: f64) -> (Simulation, Basis) {
    let decay = relaxation(RelaxationModel::T2, echoes);
    let basis = decay.basis(3).unwrap();
    let phantom = Phantom::new(&size).unwrap().coils(4).sampling(Sampling::VariableDensity(acceleration));
    (phantom.relaxation(decay).noise(0.002).simulate().unwrap(), basis)
}

fn with_maps(simulation: &Simulation) -> Acquisition {
    simulation.acquisition.copy().unwrap().with_maps(simulation.maps.copy().unwrap()).unwrap()
}

fn regularised(regulariser: &str) -> Reconstruction {
    Reconstruction::default().regulariser(regulariser.parse().unwrap()).weights_from_noise(true)
}

/// `series` with the phase that each pixel has in `reference`, since estimated maps give it another.
fn in_phase_with(series: &NDArray<Complex32>, reference: &NDArray<Complex32>) -> ArrayD<Complex64> {
    let along = larmor::ndarray::Axis(ECHO_AXIS);
    let overlaps = (wide(series).mapv(|value| value.conj()) * wide(reference)).sum_axis(along).insert_axis(along);
    wide(series) * overlaps.mapv(|overlap| Complex64::cis(overlap.arg()))
}

/// The spectra of a square `series`, within the disc that spokes reach.
fn within_disc(series: ArrayD<Complex64>) -> ArrayD<Complex64> {
    let radius = (series.shape()[0] / 2) as f64;
    let mut spectra = centered_dft(series, &[0, 1]);
    for (index, value) in spectra.indexed_iter_mut() {
        if (index[0] as f64 - radius).hypot(index[1] as f64 - radius) > radius {
            *value = Complex64::ZERO;
        }
    }
    spectra
}

#[test]
fn echoes_that_are_the_series_are_solved_as_frames_are() {
    let (simulation, _) = decaying([24, 32], 6, 2.0);
    let mut as_frames = with_maps(&simulation);
    as_frames.axes = "x,y,z,coil,time".parse().unwrap();
    let expected = wide(&regularised("llr").iterations(10).run(as_frames).unwrap().values);

    for reconstruction in [regularised("llr"), Reconstruction::default().series(Axis::Echo)] {
        let image = reconstruction.iterations(10).run(with_maps(&simulation)).unwrap();
        assert_close(&image.values, &expected, 1e-6, "joint echoes");
        assert_eq!(image.axes.to_string(), "x,y,z,coil,echo");
        assert_eq!(image.reports.len(), 1);
    }
    let one_by_one = Reconstruction::default().iterations(1).run(with_maps(&simulation)).unwrap();
    assert_eq!(one_by_one.reports.len(), 6);
}

#[test]
fn a_scan_with_echoes_and_frames_has_one_of_them_as_its_series() {
    let (simulation, basis) = decaying([24, 32], 6, 2.0);
    let two_frames = || {
        let kspace = stack(&[&simulation.acquisition.kspace; 2], 5).unwrap();
        let scan = Acquisition::new(kspace, "x,y,z,coil,echo,time".parse().unwrap()).unwrap();
        scan.with_maps(simulation.maps.copy().unwrap()).unwrap()
    };
    let along_frames = regularised("llr").iterations(1).run(two_frames()).unwrap();
    assert_eq!(along_frames.reports.len(), 6);
    assert_mentions(&along_frames.remarks.join("\n"), &["the frames are the series"]);

    let in_subspace = Reconstruction::default().basis(basis).iterations(5);
    let of_both = in_subspace.run(two_frames()).unwrap();
    assert_eq!(of_both.axes.to_string(), "x,y,z,coil,coeff,time");
    assert_mentions(&of_both.remarks.join("\n"), &["the echoes are the series", "each frame"]);
    let of_one = in_subspace.run(with_maps(&simulation)).unwrap();
    assert_close(&of_both.frame(1).unwrap(), &wide(&of_one.values), 1e-5, "the second frame");
}

#[test]
fn a_subspace_recovers_echoes_with_every_regulariser() {
    let (simulation, basis) = decaying([32, 40], 10, 4.0);
    let truth = wide(&simulation.truth);
    let error_of = |reconstruction: Reconstruction| {
        nrmse(&wide(&reconstruction.run(with_maps(&simulation)).unwrap().values), &truth)
    };
    let echo_by_echo = error_of(Reconstruction::default());
    let by_default = error_of(Reconstruction::default().basis(basis.clone()).expand_basis(true));
    assert!(by_default < 0.5 * echo_by_echo, "{by_default} against {echo_by_echo}");
    for regulariser in ["wavelet", "tv", "tv-time", "l2:0.001"] {
        let error = error_of(regularised(regulariser).basis(basis.clone()).expand_basis(true).iterations(40));
        assert!(error < echo_by_echo, "{regulariser}: {error} against {echo_by_echo}");
    }
}

#[test]
fn any_basis_of_a_subspace_gives_the_same_series_at_any_scale() {
    let (simulation, basis) = decaying([24, 32], 8, 2.0);
    let series_of = |basis: Basis, factor: f32| {
        let mut scan = with_maps(&simulation);
        scan.kspace.update(|kspace| kspace * factor).unwrap();
        let coefficients = Reconstruction::default().basis(basis.clone()).iterations(10).run(scan).unwrap().values;
        let to_series = Linop::matrix(coefficients.shape(), ECHO_AXIS, basis.matrix()).unwrap();
        (to_series.apply(&coefficients).unwrap() / factor).eval().unwrap()
    };
    let expected = wide(&series_of(basis.clone(), 1.0));

    let scales = NDArray::from_vec(3, vec![1e4f32, 1.0, 1e-3]).unwrap();
    let mixed = (basis.matrix().matmul(&random_complex([3, 3], 1)).unwrap() * &scales).eval().unwrap();
    assert_close(&series_of(Basis::new(&mixed).unwrap(), 1e9), &expected, 1e-3, "mixed and scaled");
    let transposed = Basis::new(&mixed.view().transpose().unwrap()).unwrap();
    assert_close(&series_of(transposed, 1e-9), &expected, 1e-3, "transposed");
}

#[test]
fn single_spokes_of_an_inversion_recovery_calibrate_themselves() {
    let recovery = relaxation(RelaxationModel::InversionRecovery, 200);
    let in_subspace = Reconstruction::default()
        .basis(recovery.basis(4).unwrap())
        .expand_basis(true)
        .measure_residuals(true)
        .iterations(25);
    let spokes = Trajectory::golden_angle([32, 32], 200, 1, 64);
    let phantom = Phantom::new(&[32, 32]).unwrap().coils(4).trajectory(spokes).relaxation(recovery);
    let simulation = phantom.noise(0.01).simulate().unwrap();

    let given = in_subspace.run(with_maps(&simulation)).unwrap();
    let truth = within_disc(wide(&simulation.truth));
    let error = nrmse(&within_disc(wide(&given.values)), &truth);
    assert!(error < 0.05, "{error}");
    let solver = given.reports[0].solver.as_ref().unwrap();
    assert!((0.007..0.02).contains(&solver.noise.unwrap()) && solver.residual.unwrap() < 0.03, "{solver:?}");

    let estimated = in_subspace.run(simulation.acquisition).unwrap();
    // Without the corners of k-space both images ring, so they are compared with each other.
    assert_close(&given.values, &in_phase_with(&estimated.values, &given.values), 0.05, "estimated maps");
}

#[test]
fn a_few_lines_of_each_inversion_time_calibrate_themselves() {
    let recovery = relaxation(RelaxationModel::InversionRecovery, 40);
    let in_subspace = Reconstruction::default().basis(recovery.basis(4).unwrap()).expand_basis(true);
    let mut simulation =
        Phantom::new(&[32, 32]).unwrap().coils(4).relaxation(recovery).noise(0.002).simulate().unwrap();
    // Each inversion time has every eighth line, and no line is in all of them.
    let lines = NDArray::from_fn([1, 32, 1, 1, 40], |index| u32::from((index[1] + 3 * index[4]) % 8 == 0)).unwrap();
    simulation.acquisition.mask = Some(lines);

    let error = nrmse(&wide(&in_subspace.run(with_maps(&simulation)).unwrap().values), &wide(&simulation.truth));
    let estimated = in_subspace.run(simulation.acquisition).unwrap();
    let own_error = nrmse(&in_phase_with(&estimated.values, &simulation.truth), &wide(&simulation.truth));
    assert!(error < 0.05 && own_error < 0.06, "{own_error} with estimated maps, and {error} with the true ones");
}

#[test]
fn a_gpu_gives_the_same_coefficients_and_its_iterations_do_not_grow_with_the_echoes() {
    let device = fresh_gpu();
    let mut dispatches = Vec::new();
    for echoes in [6, 24] {
        let (simulation, basis) = decaying([24, 32], echoes, 2.0);
        let reconstruction = Reconstruction::default().basis(basis).iterations(25);
        let mut counters = Vec::new();
        let watch = |_: &_| {
            counters.push(device.counters());
            ControlFlow::Continue(())
        };
        let on_gpu = reconstruction.run_with(with_maps(&simulation).on(&device), watch).unwrap();
        let on_cpu = reconstruction.run(with_maps(&simulation).on(&Device::cpu())).unwrap();
        assert_close(&on_gpu.values, &wide(&on_cpu.values), 1e-3, echoes);

        let used = counters[24].since(&counters[14]);
        assert_eq!([used.allocations, used.compilations, used.uploads], [0; 3], "{used:?}");
        dispatches.push(used.dispatches);
    }
    assert_eq!(dispatches[0], dispatches[1]);
}

#[test]
fn what_does_not_suit_a_basis_or_a_series_is_refused() {
    let (simulation, basis) = decaying([16, 16], 6, 1.0);
    let run = |reconstruction: Reconstruction| reconstruction.run(with_maps(&simulation));
    let in_subspace = || Reconstruction::default().basis(basis.clone());
    let too_long = Basis::new(&random_real([7, 2], 1)).unwrap();
    assert_refused(run(Reconstruction::default().basis(too_long)), &["2 curves of 7", "6 echoes"]);
    assert_refused(run(in_subspace().series(Axis::Time)), &["no series"]);
    assert_refused(run(in_subspace().method(Method::Rss)), &["rss takes no basis"]);
    assert_refused(run(in_subspace().partial_fourier(PartialFourier::Homodyne)), &["homodyne", "basis"]);
    assert_refused(run(Reconstruction::default().expand_basis(true)), &["no basis"]);
    assert_refused(run(Reconstruction::default().series(Axis::Slice)), &["not along slice"]);
    assert_refused(run(Reconstruction::default().series(Axis::Rep)), &["along rep", "one index"]);

    let maps_of_each_echo = random_complex(simulation.acquisition.kspace.shape(), 2);
    let scan = simulation.acquisition.copy().unwrap().with_maps(maps_of_each_echo).unwrap();
    assert_refused(in_subspace().run(scan), &["same coil maps for all echoes"]);
    let square = Acquisition::new(random_complex([8, 8, 6, 6], 3), "x,y,echo,time".parse().unwrap()).unwrap();
    assert_refused(in_subspace().run(square), &["6 echoes and 6 frames", "which is the series"]);

    let twice = NDArray::from_fn([6, 2], |index| (index[0] * (index[1] + 1)) as f32).unwrap();
    assert_refused(Basis::new(&twice), &["not independent"]);
    assert_refused(Basis::new(&NDArray::full([6, 2], f32::NAN).unwrap()), &["NaN"]);
    assert_refused(Basis::new(&random_real([6, 2, 2], 1)), &["[6, 2, 2]"]);
}
