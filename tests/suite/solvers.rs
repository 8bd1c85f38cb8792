//! The iterative solvers against an independent minimiser, and how they stop and fail.

use std::ops::ControlFlow;

use larmor::linop::Linop;
use larmor::ndarray::{Array1, Array2, ArrayD, Ix2};
use larmor::ops::{MatMul, Wavelet};
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{ArrayRef, Complex32, Complex64, Device, NDArray};

use crate::support::*;

const ROWS: usize = 6;
const COLUMNS: usize = 4;
const SHAPE: [usize; 2] = [ROWS, COLUMNS];
const PIXELS: usize = ROWS * COLUMNS;
const MEASUREMENTS: usize = 40;

const SOLVERS: [Solver; 4] = [Solver::Fista, Solver::Admm, Solver::Nesta, Solver::ConjugateGradients];

/// Returns a dense matrix that takes the pixels of an image to its measurements.
fn random_matrix(device: &Device) -> NDArray<Complex32> {
    (&random_complex([MEASUREMENTS, PIXELS], 1) * 0.15).eval().unwrap().on(device)
}

fn random_data(device: &Device) -> NDArray<Complex32> {
    random_complex([MEASUREMENTS, 1], 2).on(device)
}

/// Returns `matrix` as an operator on images of `SHAPE`.
fn operator(matrix: &NDArray<Complex32>) -> Linop<'_> {
    let forward = |image: &ArrayRef<Complex32>, data: &mut ArrayRef<Complex32>| {
        MatMul::default().apply_into(matrix, &image.view().reshape([PIXELS, 1])?, data)
    };
    let adjoint = |data: &ArrayRef<Complex32>, image: &mut ArrayRef<Complex32>| {
        let mut pixels = image.view_mut().reshape([PIXELS, 1])?;
        MatMul::default().conj_left().apply_into(&matrix.view().transpose()?, data, &mut pixels)
    };
    Linop::custom(&SHAPE, &[MEASUREMENTS, 1], forward, adjoint)
}

/// The weights in `½‖A x − y‖² + ½ l2 ‖x‖² + l1 ‖x‖₁ + tv TV(x)`.
#[derive(Clone, Copy, Debug)]
struct Weights {
    l2: f64,
    l1: f64,
    tv: f64,
}

/// Returns the pixel above `pixel` and the one to its left, wrapping around.
fn neighbours(pixel: usize) -> [usize; 2] {
    let above = (pixel + PIXELS - COLUMNS) % PIXELS;
    let left = pixel / COLUMNS * COLUMNS + (pixel + COLUMNS - 1) % COLUMNS;
    [above, left]
}

/// Finds the minimiser by Condat and Vũ's primal-dual method, which larmor does not have, in double precision.
fn exact_minimiser(matrix: &NDArray<Complex32>, data: &NDArray<Complex32>, weights: Weights) -> ArrayD<Complex64> {
    const STEP: f64 = 0.2;
    const DUAL_STEP: f64 = 0.3;
    let matrix: Array2<Complex64> = wide(matrix).into_dimensionality::<Ix2>().unwrap();
    let adjoint = matrix.t().mapv(|z| z.conj());
    let data = Array1::from_iter(wide(data));

    let mut x = Array1::<Complex64>::zeros(PIXELS);
    // Each pixel has a dual variable for its difference from each neighbour.
    let mut duals = [[Complex64::ZERO; 2]; PIXELS];
    for _ in 0..6000 {
        let mut gradient = adjoint.dot(&(matrix.dot(&x) - &data)) + &x * weights.l2;
        for (pixel, pair) in duals.iter().enumerate() {
            for (neighbour, dual) in neighbours(pixel).into_iter().zip(pair) {
                gradient[pixel] += dual;
                gradient[neighbour] -= dual;
            }
        }
        let soft_threshold = |z: Complex64| z * (1.0 - STEP * weights.l1 / z.norm()).max(0.0);
        let next = (&x - gradient * STEP).mapv(soft_threshold);

        // The duals follow the differences of an extrapolated image, and each pair is kept within a ball of radius `tv`.
        let ahead = &next * 2.0 - &x;
        for (pixel, pair) in duals.iter_mut().enumerate() {
            for (neighbour, dual) in neighbours(pixel).into_iter().zip(pair.iter_mut()) {
                *dual += (ahead[pixel] - ahead[neighbour]) * DUAL_STEP;
            }
            let length = pair[0].norm().hypot(pair[1].norm());
            if length > weights.tv {
                *pair = pair.map(|dual| dual * (weights.tv / length));
            }
        }
        x = next;
    }
    x.into_shape_with_order(&SHAPE[..]).unwrap()
}

#[test]
fn the_solvers_reach_the_same_minimum() {
    let matrix = random_matrix(&Device::cpu());
    let data = random_data(&Device::cpu());
    let cases = [
        Weights { l2: 0.1, l1: 0.0, tv: 0.0 },
        Weights { l2: 0.0, l1: 0.3, tv: 0.0 },
        Weights { l2: 0.0, l1: 0.0, tv: 0.1 },
        Weights { l2: 0.05, l1: 0.2, tv: 0.08 },
    ];
    for weights in cases {
        let expected = exact_minimiser(&matrix, &data, weights);
        let is_quadratic = weights.l1 == 0.0 && weights.tv == 0.0;
        for solver in SOLVERS {
            if solver == Solver::ConjugateGradients && !is_quadratic {
                continue;
            }
            let problem = LeastSquares::new(&operator(&matrix), &data)
                .unwrap()
                .penalty(Penalty::l2(weights.l2 as f32))
                .penalty(Penalty::l1(weights.l1 as f32))
                .penalty(Penalty::total_variation(weights.tv as f32, &SHAPE, &[0, 1]).unwrap());
            let solution = problem.solver(solver).until(1e-6, 8000).solve().unwrap();
            assert_close(&solution, &expected, 5e-5, format!("{solver} with {weights:?}"));
        }
    }
}

/// Returns a problem for `solver` with a wavelet, a total variation and an l2 penalty, or only the last if it takes no others.
fn penalised_problem<'a>(model: &Linop<'a>, data: &ArrayRef<Complex32>, solver: Solver) -> LeastSquares<'a> {
    let mut problem = LeastSquares::new(model, data).unwrap().solver(solver);
    if solver != Solver::ConjugateGradients {
        problem = problem.penalty(Penalty::spinning_wavelet(0.1, Wavelet::haar(&[0, 1]), 3));
        problem = problem.penalty(Penalty::total_variation(0.05, &SHAPE, &[0]).unwrap());
    }
    problem.penalty(Penalty::l2(0.01))
}

/// Runs 45 iterations on `device`, and calls `after_each` after each.
fn solve_on(device: &Device, solver: Solver, mut after_each: impl FnMut()) -> NDArray<Complex32> {
    let matrix = random_matrix(device);
    let problem = penalised_problem(&operator(&matrix), &random_data(device), solver);
    let watch = |_: &_| {
        after_each();
        ControlFlow::Continue(())
    };
    problem.iterations(45).solve_with(watch).unwrap()
}

#[test]
fn a_gpu_follows_the_cpu_and_its_iterations_allocate_and_transfer_nothing() {
    for solver in SOLVERS {
        let gpu = fresh_gpu();
        let mut counters = Vec::new();
        let on_cpu = solve_on(&Device::cpu(), solver, || {});
        let on_gpu = solve_on(&gpu, solver, || counters.push(gpu.counters()));
        assert_close(&on_gpu, &wide(&on_cpu), 2e-5, solver);
        assert_eq!(counters.len(), 45, "{solver}");

        // In thirty iterations, only the three measures of convergence come back.
        let used = counters[44].since(&counters[14]);
        assert_eq!([used.allocations, used.compilations, used.uploads], [0; 3], "{solver}: {used:?}");
        assert_eq!(used.downloads, 3, "{solver}");
        assert!(used.bytes_downloaded <= 32, "{solver}");
    }
}

#[test]
fn a_callback_stops_the_run() {
    let matrix = random_matrix(&Device::cpu());
    let data = random_data(&Device::cpu());
    let problem = || penalised_problem(&operator(&matrix), &data, Solver::Fista).scale(1.0);

    let stopped =
        problem().solve_with(
            |progress| {
                if progress.iteration == 7 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            },
        );
    let after_seven = problem().iterations(7).solve().unwrap();
    assert_eq!(wide(&stopped.unwrap()), wide(&after_seven));
}

#[test]
fn scale_changes_only_the_size() {
    let matrix = random_matrix(&Device::cpu());
    let data = random_data(&Device::cpu());
    let solve_at_scale = |scale: f32, solver: Solver| {
        let scaled_data = (&data * scale).eval().unwrap();
        penalised_problem(&operator(&matrix), &scaled_data, solver).scale(scale).iterations(7).solve().unwrap()
    };
    for (scale, solver) in [(1e25, Solver::Fista), (1e-25, Solver::ConjugateGradients)] {
        let expected = wide(&solve_at_scale(1.0, solver)) * f64::from(scale);
        assert_close(&solve_at_scale(scale, solver), &expected, 3e-6, solver);
    }
}

#[test]
fn divergence_and_bad_input_are_errors() {
    for device in both_back_ends() {
        let matrix = random_matrix(&device);
        let model = operator(&matrix);
        let mut data = random_data(&device);
        let with = |penalty| LeastSquares::new(&model, &data).unwrap().penalty(penalty);

        let growing = Penalty::custom(1.0, |v, _| v.update(|v| v * 1.5));
        assert_refused(with(growing).solve(), &["diverged"]);
        let not_a_number = Penalty::custom(1.0, |v, _| v.update(|v| v * f32::NAN));
        assert_refused(with(not_a_number).iterations(3).solve(), &["diverged by iteration 3"]);

        assert_refused(with(Penalty::l1(-1.0)).solve(), &["-1"]);
        assert_refused(with(Penalty::l1(1.0)).solver(Solver::ConjugateGradients).solve(), &["only l2"]);
        let of_another_shape = Penalty::total_variation(1.0, &[4, 6], &[0]).unwrap();
        assert_refused(with(of_another_shape).solve(), &["[6, 4]", "[4, 6]"]);

        data.host_mut().unwrap()[[3, 0]].im = f32::INFINITY;
        assert_refused(LeastSquares::new(&model, &data), &["infinity"]);
    }
}

#[test]
fn data_of_zeros_give_an_image_of_zeros() {
    for (device, solvers) in [(Device::cpu(), &SOLVERS[..]), (gpu(), &[Solver::Fista])] {
        let matrix = random_matrix(&device);
        let mut data = random_data(&device);
        data.assign(Complex32::ZERO).unwrap();
        for &solver in solvers {
            let solution = penalised_problem(&operator(&matrix), &data, solver).solve().unwrap();
            assert_eq!(solution.norm().item().unwrap(), 0.0, "{solver}");
        }
    }
}

#[test]
fn a_wrong_adjoint_is_refused_and_one_over_the_reals_is_not() {
    let factors = random_complex([40], 1);
    let data = random_complex([40], 2);
    let unconjugated = Linop::custom(&[40], &[40], |x, y| y.assign(x * &factors), |y, x| x.assign(y * &factors));
    let model = (Linop::fft_centered(&[40], &[0]).unwrap() * unconjugated).unwrap();
    assert_refused(LeastSquares::new(&model, &data), &["fft * custom", "adjoint"]);

    let real = |x: &ArrayRef<Complex32>, y: &mut ArrayRef<Complex32>| y.assign(x.real().cast::<Complex32>());
    let solution = LeastSquares::new(&Linop::custom(&[40], &[40], real, real), &data).unwrap().solve().unwrap();
    assert_close(&solution, &wide(&data).mapv(|value| value.re.into()), 1e-6, "real part");
}
