//! Operators that are linear only over the reals, and those of empty or very short arrays.

use larmor::linop::Linop;
use larmor::ndarray::{ArrayD, Axis, s};
use larmor::ops::{Convolution, Nufft, Sampler, Trajectory, Wavelet};
use larmor::solve::LeastSquares;
use larmor::{Complex32, Complex64, NDArray};

use crate::support::reference::{centered_dft, centered_inverse_dft};
use crate::support::*;

/// Returns an operator that repeats the conjugate of its input three times.
fn conjugates() -> Linop<'static> {
    Linop::custom(&[4], &[3, 4], |x, y| y.assign(x.conj()), |y, x| x.assign(y.conj().sum(0)))
}

fn real_part() -> Linop<'static> {
    Linop::custom(&[4], &[4], |x, y| y.assign(x.real().cast()), |y, x| x.assign(y.real().cast()))
}

#[test]
fn a_complex_factor_scales_the_result_of_a_real_linear_operator() {
    let factor = Complex32::new(0.5, 2.0);
    let forms = [
        conjugates(),
        conjugates().with_normal(3.0 * Linop::identity(&[4])).unwrap(),
        (0.5 * conjugates() + 0.5 * conjugates()).unwrap(),
        (conjugates() * Linop::pad_or_crop(&[4], &[4]).unwrap()).unwrap(),
    ];
    for device in both_back_ends() {
        let x = random_complex(4, 1).on(&device);
        let y = random_complex([3, 4], 2).on(&device);
        let forward = wide(&x).mapv(|x| factor.wide() * x.conj()).broadcast(&[3, 4][..]).unwrap().to_owned();
        let back = wide(&y).mapv(|y| factor.wide() * y.conj()).sum_axis(Axis(0));
        // The normal form multiplies by 3 |factor|², which is 12.75.
        for form in &forms {
            let scaled = factor * form;
            assert_close(&scaled.apply(&x).unwrap(), &forward, 1e-6, form);
            assert_close(&scaled.adjoint().apply(&y).unwrap(), &back, 1e-6, form);
            assert_close(&scaled.normal().unwrap().apply(&x).unwrap(), &(wide(&x) * 12.75), 1e-6, form);
        }
    }
}

#[test]
fn adjoint_error_passes_real_linear_operators_and_still_finds_wrong_adjoints() {
    let fft = Linop::fft_centered(&[4], &[0]).unwrap();
    let right = [conjugates(), real_part(), Complex32::I * conjugates(), (fft * real_part()).unwrap()];
    let wrong = [
        Linop::custom(&[40], &[40], |x, y| y.assign(x.conj()), |y, x| x.assign(y)),
        Linop::custom(&[40], &[40], |x, y| y.assign(x), |y, x| x.assign(y.real().cast())),
        // The real parts of the two products alone would hardly differ.
        Linop::custom(&[4000], &[4000], |x, y| y.assign(x), |y, x| x.assign(y * Complex32::cis(0.15))),
    ];
    for device in both_back_ends() {
        for operator in &right {
            assert!(operator.adjoint_error(&device).unwrap() < 1e-5, "{operator:?} on {device}");
        }
        for operator in &wrong {
            assert!(operator.adjoint_error(&device).unwrap() > 0.1, "{operator:?} on {device}");
        }
    }
}

#[test]
fn a_solver_inverts_a_real_linear_operator() {
    let x = random_complex(4, 1);
    let model = Complex32::I * conjugates();
    let data = NDArray::from_fn([3, 4], |i| Complex32::I * x.host().unwrap()[[i[1]]].conj()).unwrap();
    assert_close(&LeastSquares::new(&model, &data).unwrap().solve().unwrap(), &wide(&x), 1e-6, "solution");
}

#[test]
fn a_solver_ignores_nan_outside_a_mask() {
    let mask = NDArray::from_vec(3, vec![1u8, 0, 1]).unwrap();
    let model = Linop::mask(&[3], &mask).unwrap();
    for device in both_back_ends() {
        let data = NDArray::from_vec(3, [2.0, f32::NAN, 4.0].map(Complex32::from).to_vec()).unwrap().on(&device);
        let mut state = LeastSquares::new(&model, &data).unwrap().state().unwrap();
        // At the start, the objective is ½ (2² + 4²).
        assert!((state.objective(&data).unwrap() - 10.0).abs() < 1e-5);
        state.step().unwrap();
        assert_eq!(state.iterate().unwrap().real().eval().unwrap().to_vec().unwrap(), [2.0, 0.0, 4.0]);

        let halving_back = Linop::custom(&[3], &[3], |x, y| y.assign(x), |y, x| x.assign(y * 0.5));
        assert_refused(LeastSquares::new(&(&model * halving_back).unwrap(), &data), &["adjoint disagree"]);
    }
}

#[test]
fn a_convolution_of_few_points_or_none_takes_weights_of_any_length() {
    for device in both_back_ends() {
        for (len, weight_count) in [(0, 37), (0, 8), (0, 1), (0, 0), (1, 37), (2, 37), (1, 8)] {
            let weights = random_real(weight_count, 1);
            let x = random_complex(len, 2).on(&device);
            let mut result = random_complex(len, 3);
            Convolution::new(&[len], &[0], &weights).unwrap().apply_into(&x, &mut result).unwrap();

            let mut expected = wide(&x);
            if len > 0 {
                let mut padded = ArrayD::<Complex64>::zeros(&[weight_count][..]);
                padded.slice_mut(s![..len]).assign(&expected);
                let filtered = centered_inverse_dft(centered_dft(padded, &[0]) * wide(&weights), &[0]);
                expected.assign(&filtered.slice(s![..len]));
            }
            assert_close(&result, &expected, 3e-6, format!("{len} points and {weight_count} weights"));
        }
    }
}

#[test]
fn operators_on_empty_arrays_give_zeros_of_their_shape() {
    let nufft = Nufft::new(&Trajectory::radial([6, 6], 3, 8), &[6, 6]).unwrap();
    let weights =
        |shape: &[usize], weight_shape: &[usize]| Linop::weights(shape, random_real(weight_shape, 1)).unwrap();
    let fft = |shape: &[usize]| Linop::fft_centered(shape, &[0, 1]).unwrap();
    let operators = [
        (weights(&[0, 37], &[37]) * fft(&[0, 37])).unwrap(),
        (weights(&[37, 0], &[37, 0]) * fft(&[37, 0])).unwrap(),
        (Linop::mask(&[0, 37], &random_real([0, 1], 1)).unwrap() * fft(&[0, 37])).unwrap(),
        (weights(&[0, 37], &[37]) * fft(&[0, 37]) * Linop::coil_maps(&[37], random_complex([0, 37], 1)).unwrap())
            .unwrap(),
        Linop::nufft(&[0, 6, 6], &nufft).unwrap(),
        Linop::wavelet(&[0, 8], Wavelet::haar(&[0, 1])).unwrap(),
        Linop::pad_or_crop(&[0, 3], &[2, 3]).unwrap(),
        Linop::warp(&[0, 3], Sampler::linear(), &[1], random_real([0, 3, 1], 1)).unwrap(),
    ];
    for device in both_back_ends() {
        for operator in &operators {
            for form in [operator.clone(), operator.adjoint(), operator.normal().unwrap()] {
                let result = form.apply(&random_complex(form.input_shape(), 1).on(&device)).unwrap();
                assert_close(&result, &ArrayD::zeros(form.output_shape()), 0.0, format!("{form:?}"));
            }
        }
    }
}
