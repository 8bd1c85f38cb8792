//! Non-linear operators, and the Gauss-Newton method.

use std::ops::ControlFlow;

use larmor::linop::{Linop, NonlinearOperator};
use larmor::solve::GaussNewton;
use larmor::{ArrayRef, Complex32, Complex64, Error, NDArray, Result};

use crate::support::*;

/// The square of each element, with a derivative of `slope` times it. That is right for a slope of 2.
struct Square {
    slope: f32,
}

const SQUARE: Square = Square { slope: 2.0 };

impl NonlinearOperator for Square {
    fn value(&self, x: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        (x * x).eval()
    }

    fn derivative<'a>(&'a self, x: &'a ArrayRef<Complex32>) -> Result<Linop<'a>> {
        Linop::diagonal(x.shape(), (x * self.slope).eval()?)
    }
}

/// Twelve numbers near 1.
fn roots() -> NDArray<Complex32> {
    NDArray::from_fn([12], |index| Complex32::from_polar(0.7 + 0.05 * index[0] as f32, 0.1 * index[0] as f32 - 0.5))
        .unwrap()
}

fn ones() -> NDArray<Complex32> {
    NDArray::full([12], Complex32::ONE).unwrap()
}

#[test]
fn each_step_solves_the_linearised_problem_with_its_weight() {
    let data = SQUARE.value(&roots()).unwrap();
    let reference = Complex64::new(0.0, 0.5);
    let expected = wide(&data).mapv(|y| {
        let mut x = Complex64::ONE;
        for weight in [0.8, 0.2, 0.05] {
            let slope = 2.0 * x;
            x += (slope.conj() * (y - x * x) + weight * (reference - x)) / (slope.norm_sqr() + weight);
        }
        x
    });

    for device in all_devices() {
        let data = data.copy().unwrap().on(&device);
        let reference = NDArray::full([12], Complex32::new(0.0, 0.5)).unwrap();
        let problem = GaussNewton::new(&SQUARE, &data, ones()).reference(reference).weights(0.8, 0.25).steps(3);
        assert_close(&problem.solve().unwrap(), &expected, 1e-5, "three steps");
    }
}

#[test]
fn a_model_is_fitted_through_an_encoding_and_a_step_costs_a_gpu_no_memory() {
    let gpu = fresh_gpu();
    let encoding = Linop::fft_centered(&[12], &[0]).unwrap();
    let data = encoding.apply(&SQUARE.value(&roots()).unwrap()).unwrap().on(&gpu);

    let mut costs = Vec::new();
    let problem = GaussNewton::new(&SQUARE, &data, ones()).encoding(&encoding).steps(30).inner_iterations(5);
    let solution = problem.try_solve_with(|progress| {
        let counters = gpu.counters();
        costs.push([counters.allocations, counters.compilations, counters.uploads, counters.downloads]);
        Ok(if progress.iteration == 18 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    assert_close(&solution.unwrap(), &wide(&roots()), 1e-5, "roots");
    assert_eq!(costs.len(), 18);
    assert_eq!(costs[1], costs[17]);
}

#[test]
fn a_wrong_derivative_shows_against_differences() {
    assert!(SQUARE.derivative_error(&roots()).unwrap() < 1e-4);
    let error = Square { slope: 1.5 }.derivative_error(&roots()).unwrap();
    assert!((error - 0.25).abs() < 1e-3, "{error}");
}

#[test]
fn what_does_not_fit_is_refused() {
    let data = ones();
    let problem = || GaussNewton::new(&SQUARE, &data, ones());
    assert_refused(problem().weights(1.0, 2.0).solve(), &["reduction", "2"]);
    assert_refused(problem().reference(NDArray::zeros([3]).unwrap()).solve(), &["reference", "[3]"]);
    assert_refused(GaussNewton::new(&SQUARE, &data, NDArray::zeros([3]).unwrap()).solve(), &["[3]", "[12]"]);

    let not_numbers = NDArray::full([12], Complex32::new(f32::NAN, 0.0)).unwrap();
    assert_refused(GaussNewton::new(&SQUARE, &not_numbers, ones()).solve(), &["NaN"]);
    let far_off = NDArray::full([12], Complex32::new(1e30, 0.0)).unwrap();
    assert!(matches!(GaussNewton::new(&SQUARE, &data, far_off).solve(), Err(Error::Diverged { .. })));
}
