use std::ops::ControlFlow;

use larmor::linop::Linop;
use larmor::ndarray::{Array1, Array2, Ix1, Ix2};
use larmor::ops::{MatMul, Wavelet};
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::*;

const SHAPE: [usize; 2] = [6, 4];
const SPARSE: [Solver; 3] = [Solver::Fista, Solver::Admm, Solver::Nesta];

/// A dense matrix on images of `SHAPE`, and its data.
fn problem(device: &Device) -> (NDArray<Complex32>, NDArray<Complex32>) {
    ((&random_complex([40, 24], 1) * 0.15).eval().unwrap().on(device), random_complex([40, 1], 2).on(device))
}

fn operator(matrix: &NDArray<Complex32>) -> Linop<'_> {
    let forward =
        |x: &larmor::ArrayRef<_>, y: &mut _| MatMul::default().apply_into(matrix, &x.view().reshape([24, 1])?, y);
    Linop::custom(&SHAPE, &[40, 1], forward, |y, x| {
        MatMul::default().conj_left().apply_into(&matrix.view().transpose()?, y, &mut x.view_mut().reshape([24, 1])?)
    })
}

/// The minimiser of `½‖A x − y‖² + ½ l2 ‖x‖² + l1 ‖x‖₁ + tv TV(x)`, by Condat and Vũ's method in double precision.
fn reference(
    matrix: &NDArray<Complex32>,
    data: &NDArray<Complex32>,
    [l2, l1, tv]: [f64; 3],
) -> larmor::ndarray::ArrayD<Complex64> {
    let a: Array2<Complex64> = wide(matrix).into_dimensionality::<Ix2>().unwrap();
    let (adjoint, y) =
        (a.t().mapv(|z| z.conj()), wide(data).into_shape_with_order(40).unwrap().into_dimensionality::<Ix1>().unwrap());
    let before = |pixel: usize| [(pixel + 20) % 24, pixel / 4 * 4 + (pixel + 3) % 4];
    let (mut x, mut dual, step) = (Array1::<Complex64>::zeros(24), [[Complex64::ZERO; 2]; 24], 0.2);
    for _ in 0..6000 {
        let mut gradient = adjoint.dot(&(a.dot(&x) - &y)) + &x * l2;
        for (pixel, axis) in (0..24).flat_map(|pixel| [(pixel, 0), (pixel, 1)]) {
            gradient[pixel] += dual[pixel][axis];
            gradient[before(pixel)[axis]] -= dual[pixel][axis];
        }
        let next = (&x - gradient * step).mapv(|z| z * (1.0 - step * l1 / z.norm()).max(0.0));
        let ahead = &next * 2.0 - &x;
        for (pixel, pair) in dual.iter_mut().enumerate() {
            let moved = [0, 1].map(|axis| pair[axis] + (ahead[pixel] - ahead[before(pixel)[axis]]) * 0.3);
            *pair = moved.map(|part| part * (tv / moved[0].norm().hypot(moved[1].norm()).max(1e-300)).min(1.0));
        }
        x = next;
    }
    x.into_shape_with_order(&SHAPE[..]).unwrap()
}

#[test]
fn the_solvers_reach_the_same_minimum() {
    let (matrix, data) = problem(&Device::cpu());
    for weights @ [l2, l1, tv] in [[0.1, 0.0, 0.0], [0.0, 0.3, 0.0], [0.0, 0.0, 0.1], [0.05, 0.2, 0.08]] {
        let expected = reference(&matrix, &data, weights);
        for solver in SPARSE.into_iter().chain((l1 + tv == 0.0).then_some(Solver::ConjugateGradients)) {
            let penalties = [
                Penalty::l2(l2 as f32),
                Penalty::l1(l1 as f32),
                Penalty::total_variation(tv as f32, &SHAPE, &[0, 1]).unwrap(),
            ];
            let problem = penalties
                .into_iter()
                .fold(LeastSquares::new(&operator(&matrix), &data).unwrap(), LeastSquares::penalty);
            assert_close(
                &problem.solver(solver).until(1e-6, 8000).solve().unwrap(),
                &expected,
                1e-3,
                format!("{solver} with {weights:?}"),
            );
        }
    }
}

fn penalties(solver: Solver) -> Vec<Penalty<'static>> {
    let sparse = [
        Penalty::spinning_wavelet(0.1, Wavelet::haar(&[0, 1]), 3),
        Penalty::total_variation(0.05, &SHAPE, &[0]).unwrap(),
    ];
    sparse.into_iter().filter(|_| solver != Solver::ConjugateGradients).chain([Penalty::l2(0.01)]).collect()
}

#[test]
fn a_gpu_follows_the_cpu_and_its_iterations_allocate_and_transfer_nothing() {
    for solver in SPARSE.into_iter().chain([Solver::ConjugateGradients]) {
        let device = fresh_gpu();
        let mut counters = Vec::new();
        let [on_cpu, on_gpu] = [Device::cpu(), device.clone()].map(|own| {
            let (matrix, data) = problem(&own);
            let problem = penalties(solver)
                .into_iter()
                .fold(LeastSquares::new(&operator(&matrix), &data).unwrap(), LeastSquares::penalty);
            counters.clear();
            let watch = |_: &_| {
                counters.push(device.counters());
                ControlFlow::Continue(())
            };
            problem.solver(solver).iterations(45).solve_with(watch).unwrap()
        });
        assert_close(&on_gpu, &wide(&on_cpu), 1e-3, solver);
        let used = counters[44].since(&counters[14]);
        assert_eq!(
            (counters.len(), used.allocations, used.compilations, used.uploads, used.downloads),
            (45, 0, 0, 0, 3),
            "{solver}"
        );
        assert!(used.bytes_downloaded <= 32, "{solver}");
    }
}

#[test]
fn a_callback_stops_the_run_and_scale_changes_only_the_size() {
    let (matrix, data) = problem(&Device::cpu());
    let solve = |factor: f32, solver: Solver| {
        let problem = LeastSquares::new(&operator(&matrix), &(&data * factor).eval().unwrap()).unwrap().scale(factor);
        penalties(solver).into_iter().fold(problem, LeastSquares::penalty).solver(solver)
    };
    let stopped = solve(1.0, Solver::Fista).solve_with(|progress| {
        if progress.iteration == 7 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let seven = wide(&solve(1.0, Solver::Fista).iterations(7).solve().unwrap());
    assert_eq!(wide(&stopped.unwrap()), seven);
    for (factor, solver) in [(1e25, Solver::Fista), (1e-25, Solver::ConjugateGradients)] {
        let expected = wide(&solve(1.0, solver).iterations(7).solve().unwrap()) * f64::from(factor);
        assert_close(&solve(factor, solver).iterations(7).solve().unwrap(), &expected, 1e-5, solver);
    }
}

#[test]
fn divergence_and_bad_input_are_errors_and_zeros_are_not() {
    for device in both_back_ends() {
        let (matrix, mut data) = problem(&device);
        let model = operator(&matrix);
        let start = || LeastSquares::new(&model, &data).unwrap();
        assert_refused(start().penalty(Penalty::custom(1.0, |v, _| v.update(|v| v * 1.5))).solve(), &["diverged"]);
        assert_refused(
            start().penalty(Penalty::custom(1.0, |v, _| v.update(|v| v * f32::NAN))).iterations(3).solve(),
            &["diverged by iteration 3"],
        );
        assert_refused(start().penalty(Penalty::l1(-1.0)).solve(), &["-1"]);
        assert_refused(start().penalty(Penalty::l1(1.0)).solver(Solver::ConjugateGradients).solve(), &["only l2"]);
        assert_refused(
            start().penalty(Penalty::total_variation(1.0, &[4, 6], &[0]).unwrap()).solve(),
            &["[6, 4]", "[4, 6]"],
        );
        data.host_mut().unwrap()[[3, 0]].im = f32::INFINITY;
        assert_refused(LeastSquares::new(&model, &data), &["infinity"]);
        data.assign(Complex32::ZERO).unwrap();
        for solver in
            SPARSE.into_iter().chain([Solver::ConjugateGradients]).take(if device.adapter().is_some() { 1 } else { 4 })
        {
            let problem =
                penalties(solver).into_iter().fold(LeastSquares::new(&model, &data).unwrap(), LeastSquares::penalty);
            assert_eq!(problem.solver(solver).solve().unwrap().norm().item().unwrap(), 0.0, "{solver}");
        }
    }
}

#[test]
fn a_wrong_adjoint_is_refused_and_one_over_the_reals_is_not() {
    let (factors, data) = (random_complex([40], 1), random_complex([40], 2));
    let unconjugated = Linop::custom(&[40], &[40], |x, y| y.assign(x * &factors), |y, x| x.assign(y * &factors));
    let model = (Linop::fft_centered(&[40], &[0]).unwrap() * unconjugated).unwrap();
    assert_refused(LeastSquares::new(&model, &data), &["fft * custom", "adjoint"]);

    let real =
        |x: &larmor::ArrayRef<Complex32>, y: &mut larmor::ArrayRef<Complex32>| y.assign(x.real().cast::<Complex32>());
    let solution = LeastSquares::new(&Linop::custom(&[40], &[40], real, real), &data).unwrap().solve().unwrap();
    assert_close(&solution, &wide(&data).mapv(|value| value.re.into()), 1e-6, "real part");
}
