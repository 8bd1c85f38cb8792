//! Phantoms that relax, and fits of relaxation times to series and to coefficients.

use larmor::mri::RelaxationModel::{InversionRecovery, T2};
use larmor::mri::{Axis, Basis, FitMethod, Phantom, Relaxation, RelaxationFit, RelaxationModel, Sampling};
use larmor::{ArrayRef, Complex32, Complex64, Device, NDArray};

use crate::support::{all_devices, assert_mentions, assert_refused, both_back_ends, fresh_gpu, random_complex};

/// They are unsorted, and one comes twice.
const ECHO_TIMES: [f64; 7] = [40.0, 10.0, 20.0, 160.0, 80.0, 120.0, 20.0];
const INVERSION_TIMES: [f64; 6] = [2000.0, 50.0, 300.0, 700.0, 1200.0, 5000.0];

fn fit_of(model: RelaxationModel, times: &[f64]) -> RelaxationFit {
    RelaxationFit::new(Relaxation::new(model, times).unwrap())
}

/// Times × pixels, with `value` of each time and of each pixel's relaxation time.
fn series(times: &[f64], pixels: &[f64], value: impl Fn(f64, f64) -> Complex64) -> NDArray<Complex32> {
    let wide = NDArray::from_fn([times.len(), pixels.len()], |index| value(times[index[0]], pixels[index[1]]));
    wide.unwrap().cast().eval().unwrap()
}

fn decay(time: f64, t2: f64) -> Complex64 {
    Complex64::from_polar((-time / t2).exp(), t2)
}

/// A recovery with an amplitude of 3, after an imperfect inversion.
fn recovery(time: f64, t1: f64) -> Complex64 {
    Complex64::from_polar(3.0, t1) * (1.0 - 1.7 * (-time / t1).exp())
}

/// So many times from `shortest` to `longest`, evenly on a log scale.
fn spread(shortest: f64, longest: f64, count: usize) -> Vec<f64> {
    (0..count).map(|step| shortest * (longest / shortest).powf(step as f64 / (count - 1) as f64)).collect()
}

/// Fails unless each pixel of `map` is within a relative `tolerance` of what is `expected`.
#[track_caller]
fn assert_each_close(map: &ArrayRef<f32>, expected: &[f64], tolerance: f64) {
    assert_eq!(map.len(), expected.len());
    for (found, expected) in map.to_vec().unwrap().into_iter().zip(expected) {
        assert!((f64::from(found) - expected).abs() <= tolerance * expected, "{found} is not {expected}");
    }
}

#[test]
fn a_phantoms_echoes_follow_its_true_times_and_are_sampled_anew() {
    let phantom = Phantom::new(&[24, 30]).unwrap().coils(1).sampling(Sampling::VariableDensity(3.0));
    let at_rest = phantom.simulate().unwrap().truth.to_vec().unwrap();
    for (model, times) in [(T2, &ECHO_TIMES[..]), (InversionRecovery, &INVERSION_TIMES)] {
        let scan = phantom.clone().relaxation(Relaxation::new(model, times).unwrap()).simulate().unwrap();
        assert_eq!(scan.acquisition.len_of(Axis::Echo), times.len());
        let true_times: Vec<f64> = scan.true_times.unwrap().to_vec().unwrap().into_iter().map(f64::from).collect();
        for (pixel, echoes) in scan.truth.to_vec().unwrap().chunks(times.len()).enumerate() {
            assert_eq!(true_times[pixel] == 0.0, at_rest[pixel] == Complex32::ZERO);
            for (echo, time) in echoes.iter().zip(times) {
                let left = (-time / true_times[pixel]).exp() as f32;
                let expected = at_rest[pixel] * if model == T2 { left } else { 1.0 - 2.0 * left };
                assert!((echo - expected).norm() < 1e-6);
            }
        }
        assert_each_close(&fit_of(model, times).run(&scan.truth, 4).unwrap().times, &true_times, 1e-4);

        let is_sampled = scan.acquisition.kspace.not_equal(Complex32::ZERO).eval().unwrap();
        let echoes = is_sampled.unstack(4).unwrap();
        assert_ne!(echoes[0].to_vec().unwrap(), echoes[1].to_vec().unwrap());
    }
    let relaxing = phantom.relaxation(Relaxation::new(T2, &ECHO_TIMES).unwrap());
    assert_refused(relaxing.clone().frames(3).simulate(), &["3 frames and 7 times"]);
    assert_refused(relaxing.along(Axis::Slice).simulate(), &["'slice'"]);
}

#[test]
fn noisy_decays_get_the_times_of_a_plain_search_at_any_scale() {
    let clean = series(&ECHO_TIMES, &spread(20.0, 400.0, 40), decay);
    let noisy = (&clean + &random_complex(clean.shape(), 1) * 0.02).eval().unwrap();

    let host = noisy.host().unwrap();
    let mut expected = Vec::new();
    for pixel in 0..40 {
        let explained = |t2: f64| {
            let mut product = Complex64::ZERO;
            let mut norm_sq = 0.0;
            for (echo, time) in ECHO_TIMES.iter().enumerate() {
                let Complex32 { re, im } = host[[echo, pixel]];
                product += Complex64::new(re.into(), im.into()) * (-time / t2).exp();
                norm_sq += (-2.0 * time / t2).exp();
            }
            product.norm_sqr() / norm_sq
        };
        let mut low = 5.0;
        let mut high = 2000.0;
        while high - low > 1e-5 {
            let third = (high - low) / 3.0;
            if explained(low + third) < explained(high - third) { low += third } else { high -= third }
        }
        expected.push(low);
    }

    for device in all_devices() {
        for scale in [1e-20f32, 1.0, 1e20] {
            let scaled = (&noisy * scale).eval().unwrap().on(&device);
            assert_each_close(&fit_of(T2, &ECHO_TIMES).run(&scaled, 0).unwrap().times, &expected, 1e-4);
        }
    }
    // The curves are 1% apart.
    let matched = fit_of(T2, &ECHO_TIMES).method(FitMethod::Dictionary).run(&noisy, 0).unwrap();
    assert_each_close(&matched.times, &expected, 0.006);
}

#[test]
fn a_recovery_gives_its_three_parameters_with_signs_or_without() {
    let t1 = spread(200.0, 4000.0, 30);
    let many_times: Vec<f64> = (1..=20).map(|frame| 200.0 * f64::from(frame)).collect();
    for device in both_back_ends() {
        for times in [&INVERSION_TIMES[..], &many_times] {
            let complex = series(times, &t1, recovery);
            let magnitudes = series(times, &t1, |time, t1| recovery(time, t1).norm().into());
            for values in [complex, magnitudes] {
                let maps = fit_of(InversionRecovery, times).run(&values.on(&device), 0).unwrap();
                assert_each_close(&maps.times, &t1, 2e-4);
                assert_each_close(&maps.amplitude, &[3.0; 30], 2e-4);
                assert_each_close(&maps.inversion.unwrap(), &[1.7; 30], 2e-4);
                assert!(maps.residual.to_vec().unwrap().iter().all(|&residual| residual < 1e-5));
            }
        }
    }

    let fit = fit_of(InversionRecovery, &INVERSION_TIMES).look_locker(true);
    let corrected: Vec<f64> = t1.iter().map(|apparent| 0.7 * apparent).collect();
    assert_each_close(&fit.run(&series(&INVERSION_TIMES, &t1, recovery), 0).unwrap().times, &corrected, 2e-4);
}

#[test]
fn coefficients_in_a_skewed_complex_basis_give_the_times_of_their_series() {
    type Curve = fn(f64, f64) -> Complex64;
    let cases: [(_, &[f64], _, Curve); 2] = [
        (T2, &ECHO_TIMES, spread(20.0, 400.0, 9), decay),
        (InversionRecovery, &INVERSION_TIMES, spread(200.0, 3000.0, 9), recovery),
    ];
    for (model, times, true_times, curve) in cases {
        let relaxation = Relaxation::new(model, times).unwrap();
        let orthonormal = relaxation.basis(4).unwrap();
        let skewed = orthonormal.matrix().matmul(&random_complex([4, 4], 3)).unwrap();
        let coefficients = larmor::linalg::pinv(&skewed).unwrap().matmul(&series(times, &true_times, curve)).unwrap();

        let maps = RelaxationFit::new(relaxation).basis(Basis::new(&skewed).unwrap()).run(&coefficients, 0).unwrap();
        assert_each_close(&maps.times, &true_times, 2e-4);
        assert_each_close(&maps.amplitude, &[if model == T2 { 1.0 } else { 3.0 }; 9], 2e-4);
        assert_eq!(maps.remarks, [""; 0]);
    }
}

#[test]
fn background_is_zero_and_times_beyond_the_range_are_held_at_its_ends() {
    let mut values = series(&ECHO_TIMES, &[60.0, 60.0, 60.0, 60.0, 60.0, 15.0, 900.0], decay);
    let mut scale = |pixel: usize, factor: f32| {
        values.view_mut().index_axis(1, pixel).unwrap().update(|echoes| echoes * factor).unwrap();
    };
    scale(1, 1e-4);
    scale(2, 0.0);
    scale(3, f32::NAN);
    // Weak magnitudes that hardly change are a floor of noise, though a slow decay fits them to a tenth.
    let floor = NDArray::from_fn([ECHO_TIMES.len()], |index| Complex32::from(0.01 + 0.001 * (index[0] % 2) as f32));
    values.view_mut().index_axis(1, 4).unwrap().assign(floor.unwrap()).unwrap();

    let fit = RelaxationFit::new(Relaxation::new(T2, &ECHO_TIMES).unwrap().range(20.0, 500.0).unwrap()).magnitude(true);
    for device in both_back_ends() {
        let maps = fit.run(&values.copy().unwrap().on(&device), 0).unwrap();
        assert_each_close(&maps.times, &[60.0, 60.0, 0.0, 0.0, 0.0, 20.0, 500.0], 1e-4);
        assert_mentions(
            &maps.remarks.join("\n"),
            &["1 pixels hold NaN", "3 of 7 pixels are background", "2 of 4 fitted"],
        );
    }
    let with_threshold = |share| fit.clone().threshold(share).run(&values, 0).unwrap().times;
    assert_each_close(&with_threshold(0.0), &[60.0, 60.0, 0.0, 0.0, 500.0, 20.0, 500.0], 1e-4);
    assert_each_close(&with_threshold(0.02), &[60.0, 0.0, 0.0, 0.0, 0.0, 20.0, 500.0], 1e-4);
}

#[test]
fn a_drifting_phase_and_a_wrong_model_are_warned_of() {
    let drifting = series(&ECHO_TIMES, &[50.0, 90.0], |time, t2| decay(time, t2) * Complex64::cis(0.02 * time));
    let fit = fit_of(T2, &ECHO_TIMES);
    assert_mentions(&fit.run(&drifting, 0).unwrap().remarks.join("\n"), &["warning", "--magnitude"]);
    let maps = fit.magnitude(true).run(&drifting, 0).unwrap();
    assert_each_close(&maps.times, &[50.0, 90.0], 1e-4);
    assert_eq!(maps.remarks, [""; 0]);

    let to_a_floor = series(&ECHO_TIMES, &[50.0, 90.0], |time, t2| (0.05 + (-time / t2).exp()).into());
    let remarks = fit_of(InversionRecovery, &ECHO_TIMES).run(&to_a_floor, 0).unwrap().remarks;
    assert_mentions(&remarks.join("\n"), &["decay rather than recover"]);
}

#[test]
fn a_phase_that_drifts_in_a_few_pixels_and_coefficients_without_signs_are_warned_of() {
    let mut t2 = [50.0; 200];
    t2[..2].fill(60.0);
    let drift = |t2: f64| if t2 == 60.0 { 0.02 } else { 0.0 };
    let echoes = series(&ECHO_TIMES, &t2, |time, t2| decay(time, t2) * Complex64::cis(drift(t2) * time));
    let fit = fit_of(T2, &ECHO_TIMES);
    assert_mentions(&fit.run(&echoes, 0).unwrap().remarks.join("\n"), &["of 2 strong pixels", "--magnitude"]);

    let basis = Relaxation::new(T2, &ECHO_TIMES).unwrap().basis(3).unwrap();
    let coefficients = basis.matrix().view().transpose().unwrap().matmul(&echoes).unwrap();
    let magnitudes = coefficients.abs().cast::<Complex32>().eval().unwrap();
    let remarks = fit.basis(basis).run(&magnitudes, 0).unwrap().remarks;
    assert_mentions(&remarks.join("\n"), &["warning: no coefficient is negative"]);
}

#[test]
fn noise_is_background_even_in_a_series_so_short_that_curves_fit_it() {
    const PIXELS: usize = 2000;
    let cases: [(_, &[f64], _); 5] = [
        (T2, &[10.0, 40.0], true),
        (T2, &[10.0, 40.0], false),
        (T2, &[10.0, 30.0, 60.0], true),
        (InversionRecovery, &[50.0, 700.0, 3000.0], false),
        (InversionRecovery, &[50.0, 400.0, 1100.0, 2500.0], true),
    ];
    for (model, times, takes_magnitude) in cases {
        let mut values = random_complex([times.len(), PIXELS], 1);
        // One strong pixel makes all the others weak.
        values.view_mut().index_axis(1, 0).unwrap().update(|values| values * 1e4).unwrap();
        let maps = fit_of(model, times).magnitude(takes_magnitude).run(&values, 0).unwrap();
        let fitted = maps.times.to_vec().unwrap().into_iter().filter(|&time| time > 0.0).count();
        assert!((1..PIXELS / 100).contains(&fitted), "{fitted} pixels of {model} at {times:?}");
    }
}

#[test]
fn settings_that_cannot_be_fitted_are_refused() {
    let ones = NDArray::full([3, 5], Complex32::ONE).unwrap();
    let run = |fit: RelaxationFit| fit.run(&ones, 0);
    let times = [1.0, 2.0, 3.0];
    assert_refused(Relaxation::new(T2, &[1.0, -2.0]), &["-2"]);
    assert_refused(run(fit_of(T2, &[1.0, 2.0])), &["2 times", "3 images"]);
    assert_refused(run(fit_of(T2, &[2.0; 3])), &["2 different times"]);
    assert_refused(run(fit_of(InversionRecovery, &[1.0, 2.0, 2.0])), &["3 different times"]);
    assert_refused(run(fit_of(InversionRecovery, &times)), &["magnitudes", "4 different times"]);
    assert_refused(run(fit_of(T2, &times).look_locker(true)), &["t1-ir"]);
    assert_refused(run(fit_of(T2, &times).threshold(5.0)), &["0 to 1"]);

    let relaxation = Relaxation::new(T2, &ECHO_TIMES).unwrap();
    let basis = relaxation.basis(3).unwrap();
    assert_refused(relaxation.basis(7), &["1 to 6 coefficients"]);
    assert_refused(relaxation.range(0.01, 2.0), &["unit"]);
    assert_refused(run(fit_of(T2, &times).basis(basis.clone())), &["7 echoes", "3 times"]);
    assert_refused(run(fit_of(T2, &ECHO_TIMES).basis(basis).magnitude(true)), &["magnitudes"]);
}

#[test]
fn batches_of_pixels_change_no_time_and_only_the_series_goes_to_a_gpu() {
    let t2 = spread(20.0, 400.0, 12_001);
    let values = series(&ECHO_TIMES, &t2, decay);
    let fit = fit_of(T2, &ECHO_TIMES);
    assert_each_close(&fit.run(&values.copy().unwrap().on(&Device::cpu()), 0).unwrap().times, &t2, 1e-4);

    let gpu = fresh_gpu();
    let bytes = (values.len() * size_of::<Complex32>()) as u64;
    let maps = fit.run(&values.on(&gpu), 0).unwrap();
    let counters = gpu.counters();
    assert!(counters.bytes_uploaded < bytes + 30_000 && counters.bytes_downloaded < 100, "{counters:?}");
    assert_each_close(&maps.times, &t2, 1e-4);
}
