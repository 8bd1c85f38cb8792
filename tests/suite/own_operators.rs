//! Operators that a user writes with the `Operator` trait.

use std::sync::atomic::{AtomicUsize, Ordering};

use larmor::linop::{Linop, Operator};
use larmor::ndarray::Axis;
use larmor::solve::{LeastSquares, Penalty};
use larmor::{ArrayRef, Complex32, Device, Error, NDArray, Result};

use crate::support::*;

type Array = ArrayRef<Complex32>;

/// Repeats four numbers three times, so its normal form is 3 and its norm √3. It tells only what a test asks it to.
#[derive(Default)]
struct Repeat<'a> {
    conjugates: bool,
    has_wrong_adjoint: bool,
    name: Option<&'a str>,
    normal: Option<Linop<'static>>,
    norm_bound: Option<f32>,
    is_complex_linear: bool,
    forward_calls: Option<&'a AtomicUsize>,
}

impl Operator for Repeat<'_> {
    fn input_shape(&self) -> &[usize] {
        &[4]
    }

    fn output_shape(&self) -> &[usize] {
        &[3, 4]
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        if let Some(calls) = self.forward_calls {
            calls.fetch_add(1, Ordering::Relaxed);
        }
        if self.conjugates { output.assign(input.conj()) } else { output.assign(input) }
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        let sum = if self.has_wrong_adjoint { input.mean(0) } else { input.sum(0) };
        output.assign(if self.conjugates { sum.conj() } else { sum })
    }

    fn name(&self) -> &str {
        self.name.unwrap_or("repeat")
    }

    fn normal(&self) -> Result<Option<Linop<'static>>> {
        Ok(self.normal.clone())
    }

    fn norm_bound(&self) -> Option<f32> {
        self.norm_bound
    }

    fn is_complex_linear(&self) -> bool {
        self.is_complex_linear
    }
}

/// Has only the methods that are needed, and its adjoint fails.
struct Unfinished;

impl Operator for Unfinished {
    fn input_shape(&self) -> &[usize] {
        &[2]
    }

    fn output_shape(&self) -> &[usize] {
        &[3, 2]
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        output.assign(input)
    }

    fn adjoint(&self, _: &Array, _: &mut Array) -> Result<()> {
        Err(Error::other(std::fmt::Error))
    }
}

#[test]
fn an_own_operator_combines_with_ours_and_is_inverted() {
    let model = (Linop::fft_centered(&[3, 4], &[1]).unwrap() * Linop::new(Repeat::default())).unwrap();
    assert_eq!(format!("{model:?}"), "fft * repeat, from [4] to [3, 4]");
    for device in both_back_ends() {
        let x = random_complex(4, 1).on(&device);
        let repeated = wide(&x).broadcast(&[3, 4][..]).unwrap().to_owned();
        let data = model.apply(&x).unwrap();
        assert_close(&data, &reference::dft(repeated, &[1], false, true), 1e-6, "forward");
        assert!(model.adjoint_error(&device).unwrap() < 1e-5);
        assert_close(&LeastSquares::new(&model, &data).unwrap().solve().unwrap(), &wide(&x), 1e-5, "solution");
    }
    assert_refused(Linop::new(Repeat::default()).apply(&random_complex(5, 1)), &["[4]", "[5]"]);
}

#[test]
fn the_defaults_claim_nothing_and_an_own_error_comes_back() {
    let operator = Linop::new(Unfinished);
    assert_eq!(operator.normal().unwrap().to_string(), "customᴴ * custom");
    assert_eq!((Complex32::I * &operator).to_string(), "(0+1i) * custom");
    let error = LeastSquares::new(&operator, &random_complex([3, 2], 1)).unwrap_err();
    assert!(matches!(error, Error::Other { cause, .. } if cause.is::<std::fmt::Error>()));
}

#[test]
fn a_wrong_adjoint_is_refused_whatever_the_operator_calls_itself_or_claims() {
    let data = random_complex([3, 4], 1);
    for name in ["repeat", "wavelet", "convolution"] {
        let wrong = Repeat { has_wrong_adjoint: true, name: Some(name), is_complex_linear: true, ..Repeat::default() };
        assert_refused(LeastSquares::new(&(2.0 * Linop::new(wrong)), &data), &[name, "adjoint disagree"]);
    }
}

#[test]
fn a_complex_factor_moves_to_the_smaller_side_only_of_a_complex_linear_operator() {
    let factor = Complex32::new(0.5, 2.0);
    let linear = factor * Linop::new(Repeat { is_complex_linear: true, name: Some("custom"), ..Repeat::default() });
    let conjugating = factor * Linop::new(Repeat { conjugates: true, ..Repeat::default() });
    assert_eq!(linear.to_string(), "custom * (0.5+2i)");
    assert_eq!(conjugating.to_string(), "(0.5+2i) * repeat");

    for device in both_back_ends() {
        let y = random_complex([3, 4], 2).on(&device);
        let sum = wide(&y).sum_axis(Axis(0));
        assert_close(&linear.adjoint().apply(&y).unwrap(), &(&sum * factor.wide().conj()), 1e-6, "linear");
        let expected = sum.mapv(|sum| sum.conj() * factor.wide());
        assert_close(&conjugating.adjoint().apply(&y).unwrap(), &expected, 1e-6, "conjugating");
    }
}

#[test]
fn an_own_normal_form_is_checked_and_used_unless_another_is_given() {
    let with_normal = |normal| Linop::new(Repeat { normal: Some(normal), ..Repeat::default() });
    let operator = with_normal(3.0 * Linop::identity(&[4]));
    let model = (&operator * Linop::fft_centered(&[4], &[0]).unwrap()).unwrap();
    assert_eq!(model.normal().unwrap().to_string(), "fftᴴ * 3 * fft");

    let threes = NDArray::full(4, 3.0).unwrap();
    let replaced = operator.with_normal(Linop::weights(&[4], &threes).unwrap()).unwrap();
    assert_eq!(replaced.to_string(), "repeat");
    assert_eq!(replaced.normal().unwrap().to_string(), "multiply");

    assert_refused(with_normal(Linop::identity(&[3, 4])).normal(), &["normal form", "[3, 4]"]);
}

#[test]
fn a_bound_on_the_norm_spares_the_power_iteration() {
    let x = NDArray::full(4, Complex32::new(2.0, 0.0)).unwrap().on(&Device::cpu());
    let data = x.view().broadcast(&[3, 4]).unwrap().copy().unwrap();
    let forward_calls_for = |norm_bound| {
        let calls = AtomicUsize::new(0);
        let operator = Linop::new(Repeat { norm_bound, forward_calls: Some(&calls), ..Repeat::default() });
        let problem = LeastSquares::new(&operator, &data).unwrap().scale(1.0).penalty(Penalty::l1(1.5));
        // The least of 3/2 (x - 2)² + 1.5 |x| is at 1.5.
        assert_close(&problem.iterations(10).solve().unwrap(), &(wide(&x) * 0.75), 1e-4, "solution");
        calls.load(Ordering::Relaxed)
    };
    assert_eq!(forward_calls_for(None) - forward_calls_for(Some(3f32.sqrt())), 20);
}
