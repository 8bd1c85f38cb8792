//! Solvers one iteration at a time: their iterates, residuals, objectives and reports of progress.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use larmor::linop::Linop;
use larmor::ndarray::ArrayD;
use larmor::ops::Wavelet;
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{ArrayRef, Complex32, Complex64, Device, NDArray};

use crate::support::*;

const SOLVERS: [Solver; 4] = [Solver::ConjugateGradients, Solver::Fista, Solver::Admm, Solver::Nesta];
const LEN: usize = 48;

const SCALE: f32 = 3.0;

/// Returns the factors of a diagonal operator, which are spread widely enough to take some tens of iterations.
fn factors() -> NDArray<Complex32> {
    NDArray::from_fn(LEN, |i| Complex32::from_polar(0.1 + i[0] as f32 / 40.0, i[0] as f32)).unwrap()
}

/// Returns the problem of dividing `data` by the factors, with an l2 penalty, and an l1 penalty if `solver` can take one.
fn problem(data: &ArrayRef<Complex32>, solver: Solver) -> LeastSquares<'static> {
    let diagonal = Linop::diagonal(&[LEN], factors()).unwrap();
    let sparsity = if solver == Solver::ConjugateGradients { 0.0 } else { 0.02 };
    let plain = LeastSquares::new(&diagonal, data).unwrap();
    plain.penalty(Penalty::l2(0.01)).penalty(Penalty::l1(sparsity)).solver(solver).scale(SCALE)
}

#[test]
fn stepping_a_state_is_solving() {
    for device in both_back_ends() {
        let data = random_complex(LEN, 1).on(&device);
        for solver in SOLVERS {
            let thirteen_iterations = || problem(&data, solver).start(random_complex(LEN, 2)).iterations(13);
            let mut state = thirteen_iterations().state().unwrap();
            assert_close(&state.iterate().unwrap(), &wide(&random_complex(LEN, 2)), 2e-7, solver);

            while state.iteration() < 13 {
                state.step().unwrap();
            }
            assert_close(&state.iterate().unwrap(), &wide(&thirteen_iterations().solve().unwrap()), 1e-6, solver);
        }
    }
}

/// Returns the sum at `x` of the problem's own two penalties, a total variation of 0.03 and a Haar penalty of 0.05.
fn exact_penalties(x: &ArrayD<Complex64>) -> f64 {
    let mut total = 0.5 * 0.01 * norm(x).powi(2);
    for i in 0..LEN {
        let difference = x[i] - x[(i + 1) % LEN];
        let sum_or_difference_of_pair = if i % 2 == 0 { x[i] + x[i + 1] } else { x[i - 1] - x[i] };
        let haar = sum_or_difference_of_pair / 2f64.sqrt();
        // The weights of l1 norms are relative to the scale.
        total += f64::from(SCALE) * (0.02 * x[i].norm() + 0.03 * difference.norm() + 0.05 * haar.norm());
    }
    total
}

#[test]
fn the_residual_and_the_objective_are_those_of_the_iterate() {
    for device in both_back_ends() {
        let data = random_complex(LEN, 1).on(&device);
        let variation = Penalty::total_variation(0.03, &[LEN], &[0]).unwrap();
        let wavelet = Penalty::wavelet(0.05, Wavelet::haar(&[0]).levels(1));
        let mut state = problem(&data, Solver::Fista).penalty(variation).penalty(wavelet).state().unwrap();

        let mut objectives = Vec::new();
        for _ in 0..3 {
            let x = wide(&state.iterate().unwrap());
            let residual = wide(&factors()) * &x - wide(&data);
            assert_close(&state.residual(&data).unwrap(), &residual, 1e-6, "residual");

            let objective = state.objective(&data).unwrap();
            let expected = 0.5 * norm(&residual).powi(2) + exact_penalties(&x);
            assert!((objective / expected - 1.0).abs() < 1e-5, "{objective} against {expected}");
            objectives.push(objective);

            for _ in 0..8 {
                state.step().unwrap();
            }
        }
        assert!(objectives.is_sorted_by(|a, b| a > b), "{objectives:?}");

        assert_refused(state.residual(&random_complex(LEN + 1, 1)), &["[48]", "[49]"]);
        let custom = problem(&data, Solver::Fista).penalty(Penalty::custom(1.0, |_, _| Ok(()))).state().unwrap();
        assert_refused(custom.objective(&data), &["custom"]);
    }
}

/// What a solver told its callback after one iteration.
#[derive(Debug, PartialEq)]
struct Report {
    iteration: usize,
    has_change: bool,
}

struct Outcome {
    reports: Vec<Report>,
    solution: NDArray<Complex32>,
}

/// Solves the problem until it converges or has had `limit` iterations, and keeps what the callback is told.
fn solve_and_listen(solver: Solver, limit: usize, device: &Device) -> Outcome {
    let data = random_complex(LEN, 1).on(device);
    let mut reports = Vec::new();
    let solution = problem(&data, solver).until(3e-3, limit).solve_with(|progress| {
        reports.push(Report { iteration: progress.iteration, has_change: progress.change.is_some() });
        ControlFlow::Continue(())
    });
    Outcome { reports, solution: solution.unwrap() }
}

#[test]
fn both_back_ends_report_and_return_the_same_iterations() {
    for solver in SOLVERS {
        for limit in [400, 25] {
            let on_cpu = solve_and_listen(solver, limit, &Device::cpu());
            let last = on_cpu.reports.len();
            assert!((20..400).contains(&last), "{solver} took {last}");
            let expected: Vec<Report> =
                (1..=last).map(|iteration| Report { iteration, has_change: iteration % 10 == 0 }).collect();
            assert_eq!(on_cpu.reports, expected, "{solver}");

            let on_gpu = solve_and_listen(solver, limit, &gpu());
            assert_eq!(on_gpu.reports, expected, "{solver}");
            assert_close(&on_gpu.solution, &wide(&on_cpu.solution), 1e-4, solver);
        }
    }
}

/// Solves a problem that converges at once, and counts its iterations by the calls of a penalty that does nothing.
fn iterations_started(device: &Device) -> usize {
    let calls = AtomicUsize::new(0);
    let counting = Penalty::custom(1.0, |_, _| {
        calls.fetch_add(1, Ordering::Relaxed);
        Ok(())
    });
    let data = random_complex(LEN, 1).on(device);
    LeastSquares::new(&Linop::identity(&[LEN]), &data).unwrap().penalty(counting).solve().unwrap();
    calls.into_inner()
}

#[test]
fn a_gpu_has_nine_more_iterations_queued_when_convergence_is_read() {
    assert_eq!(iterations_started(&Device::cpu()), 20);
    assert_eq!(iterations_started(&gpu()), 29);
}

/// The plain transform, which the expected values come from, is checked against its filter bank elsewhere.
#[test]
fn a_gpu_shrinks_all_of_a_wavelets_levels_as_the_transform_does() {
    // The shape, the axes that are transformed, and the wavelet's vanishing moments.
    let cases: [(&[usize], &[usize], usize); 8] = [
        (&[320, 320], &[0, 1], 2),
        (&[3, 45, 131], &[1, 2], 2),
        (&[37, 2, 64], &[0, 2], 4),
        (&[19, 34, 41], &[0, 1, 2], 2),
        (&[5001], &[0], 3),
        (&[9000], &[0], 1),
        (&[2, 3], &[0, 1], 3),
        (&[700, 17], &[0, 1], 1),
    ];
    for (shape, axes, moments) in cases {
        for levels in [None, Some(20)] {
            let mut wavelet = Wavelet::daubechies(moments, axes);
            if let Some(levels) = levels {
                wavelet = wavelet.levels(levels);
            }
            let mut expected = random_complex(shape, 1);
            wavelet.forward_in_place(&mut expected).unwrap();
            expected.update(|coefficients| coefficients.soft_threshold(0.4)).unwrap();
            wavelet.inverse_in_place(&mut expected).unwrap();

            let shrunk = |penalty: &Penalty, device: &Device| {
                let mut array = random_complex(shape, 1).on(device);
                penalty.shrink(&mut array, 1.0, 5).unwrap();
                array
            };
            let case = format!("{shape:?} with {levels:?} levels");
            assert_close(&shrunk(&Penalty::wavelet(0.4, wavelet.clone()), &gpu()), &wide(&expected), 2e-6, &case);

            let spinning = Penalty::spinning_wavelet(0.4, wavelet, 7);
            let device = if expected.len() < 5000 { cramped_gpu() } else { gpu() };
            assert_close(&shrunk(&spinning, &device), &wide(&shrunk(&spinning, &Device::cpu())), 2e-6, &case);
        }
    }
}
