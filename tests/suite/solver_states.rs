use std::ops::ControlFlow;

use larmor::linop::Linop;
use larmor::ops::Wavelet;
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{ArrayRef, Complex32, Device, NDArray};

use crate::support::*;

const SOLVERS: [Solver; 4] = [Solver::ConjugateGradients, Solver::Fista, Solver::Admm, Solver::Nesta];
const LEN: usize = 48;

/// A diagonal operator whose factors are spread widely enough to take some tens of iterations.
fn diagonal() -> (NDArray<Complex32>, Linop<'static>) {
    let factors = NDArray::from_fn(LEN, |i| Complex32::from_polar(0.1 + i[0] as f32 / 40.0, i[0] as f32)).unwrap();
    let operator = Linop::diagonal(&[LEN], factors.copy().unwrap()).unwrap();
    (factors, operator)
}

fn problem(data: &ArrayRef<Complex32>, solver: Solver) -> LeastSquares<'static> {
    let sparsity = if solver == Solver::ConjugateGradients { 0.0 } else { 0.02 };
    let plain = LeastSquares::new(&diagonal().1, data).unwrap();
    plain.penalty(Penalty::l2(0.01)).penalty(Penalty::l1(sparsity)).solver(solver).scale(3.0)
}

#[test]
fn stepping_a_state_is_solving() {
    for device in both_back_ends() {
        let data = random_complex(LEN, 1).on(&device);
        for solver in SOLVERS {
            let posed = || problem(&data, solver).start(random_complex(LEN, 2)).iterations(13);
            let mut state = posed().state().unwrap();
            assert_close(&state.iterate().unwrap(), &wide(&random_complex(LEN, 2)), 2e-7, solver);
            while state.iteration() < 13 {
                state.step().unwrap();
            }
            assert_close(&state.iterate().unwrap(), &wide(&posed().solve().unwrap()), 1e-6, solver);
        }
    }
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
            let residual = wide(&diagonal().0) * &x - wide(&data);
            assert_close(&state.residual(&data).unwrap(), &residual, 1e-6, "residual");

            let mut expected = 0.5 * norm(&residual).powi(2) + 0.5 * 0.01 * norm(&x).powi(2);
            for i in 0..LEN {
                let haar = if i % 2 == 0 { x[i] + x[i + 1] } else { x[i - 1] - x[i] } / 2f64.sqrt();
                // The scale is 3.
                expected += 3.0 * (0.02 * x[i].norm() + 0.03 * (x[i] - x[(i + 1) % LEN]).norm() + 0.05 * haar.norm());
            }
            let objective = state.objective(&data).unwrap();
            assert!((objective / expected - 1.0).abs() < 1e-5, "{objective} against {expected}");
            objectives.push(objective);
            (0..8).for_each(|_| state.step().unwrap());
        }
        assert!(objectives.is_sorted_by(|a, b| a > b), "{objectives:?}");
        assert_refused(state.residual(&random_complex(LEN + 1, 1)), &["[48]", "[49]"]);
        let custom = problem(&data, Solver::Fista).penalty(Penalty::custom(1.0, |_, _| Ok(()))).state().unwrap();
        assert_refused(custom.objective(&data), &["custom"]);
    }
}

#[test]
fn both_back_ends_report_and_return_the_same_iterations() {
    for solver in SOLVERS {
        for limit in [400, 25] {
            let [on_cpu, on_gpu] = both_back_ends().map(|device| {
                let mut reports = Vec::new();
                let posed = problem(&random_complex(LEN, 1).on(&device), solver).until(3e-3, limit);
                let solution = posed.solve_with(|progress| {
                    reports.push((progress.iteration, progress.change.is_some()));
                    ControlFlow::Continue(())
                });
                (reports, solution.unwrap())
            });
            let last = on_cpu.0.len();
            assert!((20..400).contains(&last), "{solver} took {last}");
            assert_eq!(on_cpu.0, Vec::from_iter((1..=last).map(|iteration| (iteration, iteration % 10 == 0))));
            assert_eq!(on_gpu.0, on_cpu.0, "{solver}");
            assert_close(&on_gpu.1, &wide(&on_cpu.1), 1e-4, solver);
        }
    }
}

#[test]
fn a_gpu_has_nine_more_iterations_queued_when_convergence_is_read() {
    let steps_taken = |device: Device| {
        let calls = std::sync::atomic::AtomicUsize::new(0);
        let counting = Penalty::custom(1.0, |_, _| {
            calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            Ok(())
        });
        let data = random_complex(LEN, 1).on(&device);
        LeastSquares::new(&Linop::identity(&[LEN]), &data).unwrap().penalty(counting).solve().unwrap();
        calls.into_inner()
    };
    assert_eq!(both_back_ends().map(steps_taken), [20, 29]);
}

/// The plain transform, which the expected values come from, is checked against its filter bank elsewhere.
#[test]
fn a_gpu_shrinks_all_of_a_wavelets_levels_as_the_transform_does() {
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
