//! What real drivers and shared machines ask of us.

use larmor::device::{Kind, Options};
use larmor::linop::Linop;
use larmor::ndarray::Ix2;
use larmor::ops::{Nufft, Trajectory, Wavelet};
use larmor::{Device, Error, NDArray};

use crate::support::*;

#[test]
fn a_large_product_is_cut_into_submissions_of_bounded_work() {
    let a = random_complex([256, 256], 1);
    let b = random_complex([256, 256], 2);
    let as_matrix = |array| wide(array).into_dimensionality::<Ix2>().unwrap();
    let expected = as_matrix(&a).dot(&as_matrix(&b)).into_dyn();

    let submissions = |options: Options| {
        let device = open_gpu(options);
        assert_close(&a.copy().unwrap().on(&device).matmul(&b).unwrap(), &expected, 1e-6, "product");
        device.counters().submissions
    };
    // The product is 2²⁷ operations.
    assert!(submissions(Options::default()) <= 3);
    assert!(submissions(Options::default().submission_work(1 << 24)) >= 8);
}

#[test]
fn a_nuffts_normal_operator_follows_its_operand() {
    let nufft = Nufft::new(&Trajectory::radial([16, 16], 9, 32), &[16, 16]).unwrap();
    let normal = Linop::nufft(&[16, 16], &nufft).unwrap().normal().unwrap();
    let expected = wide(&nufft.adjoint(&nufft.forward(&random_complex([16, 16], 1)).unwrap()).unwrap());

    let first = fresh_gpu();
    let second = fresh_gpu();
    for device in [&first, &Device::cpu(), &second] {
        let before = first.counters();
        let found = normal.apply(&random_complex([16, 16], 1).on(device)).unwrap();
        assert_close(&found, &expected, 5e-5, device);
        assert_eq!(found.device().as_ref(), Some(device));
        let first_did_work = first.counters().since(&before).dispatches > 0;
        assert_eq!(first_did_work, *device == first);
    }
}

#[test]
fn what_operators_keep_is_given_up_on_request_and_when_memory_runs_out() {
    const BUDGET: usize = 4 << 20;
    let device = open_gpu(Options::default().memory_budget(BUDGET as u64));
    let shape = [48, 48];
    let nufft = Linop::nufft(&shape, &Nufft::new(&Trajectory::radial(shape, 30, 96), &shape).unwrap()).unwrap();
    let wavelet = Linop::wavelet(&shape, Wavelet::haar(&[0, 1])).unwrap();
    let operators = [(&nufft * &wavelet).unwrap(), nufft.normal().unwrap()];
    let use_all = || {
        for operator in &operators {
            let expected = wide(&operator.apply(&random_complex(shape, 1)).unwrap());
            assert_close(&operator.apply(&random_complex(shape, 1).on(&device)).unwrap(), &expected, 3e-6, operator);
        }
        assert!(device.memory().used_bytes > 50_000);
    };

    use_all();
    device.clear_caches();
    assert_eq!(device.memory().used_bytes, 0);

    // An array as large as the whole budget fits only if the operators give up what they keep.
    use_all();
    NDArray::<f32>::zeros(BUDGET / 4).unwrap().on(&device).upload().unwrap();
    use_all();
}

#[test]
fn a_huge_array_is_refused_before_any_memory_is_taken() {
    let device = fresh_gpu();
    let huge = NDArray::<f32>::zeros([1 << 20, 1 << 20]).unwrap().on(&device);
    let one = NDArray::full([], 1.0f32).unwrap().on(&device);
    let repeated = one.view().broadcast(huge.shape()).unwrap();
    for outcome in [huge.upload(), huge.sum(..).eval().map(drop), repeated.sum(..).eval().map(drop)] {
        assert!(matches!(outcome, Err(Error::Limit { .. })), "{outcome:?}");
    }
    assert!(device.counters().peak_bytes < 1024, "{:?}", device.counters());
}

#[test]
fn large_arrays_make_the_round_trip_by_either_route() {
    let array = NDArray::from_fn((5 << 20) + 3, |index| index[0] as u32).unwrap();
    // An application's device lacks the feature that lets larmor go round the staging buffers.
    let (driver, queue) = applications_device(larmor::wgpu::Features::empty());
    let staged = adopt_gpu(driver, queue);
    for device in [open_gpu(Options::default()), staged.clone()] {
        let incremented = (&array.copy().unwrap().on(&device) + 1).eval().unwrap();
        assert!(incremented.host().unwrap().iter().eq(1..=array.len() as u32));

        let counters = device.counters();
        if device == staged {
            assert!(counters.bytes_staged >= counters.bytes_uploaded + counters.bytes_downloaded, "{counters:?}");
        } else if device.adapter().unwrap().kind == Kind::Software {
            assert_eq!(counters.bytes_staged, 0, "a software adapter's memory is the host's");
        }
    }
}

#[test]
fn a_crowded_centre_is_gridded_as_on_the_cpu() {
    // 900 spokes cross the centre, so its cells have thousands of samples each.
    let nufft = Nufft::new(&Trajectory::radial([12, 12], 900, 24), &[12, 12]).unwrap();
    let samples = random_complex([11, 900, 24], 1);
    let expected = wide(&nufft.adjoint(&samples).unwrap());
    assert_close(&nufft.adjoint(&samples.on(&gpu())).unwrap(), &expected, 1e-5, "crowded");
}
