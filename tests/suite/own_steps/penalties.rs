//! Penalties with state, and callbacks that end or fail a run.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use larmor::linop::Linop;
use larmor::mri::{ImageLayout, Method, Reconstruction, Regulariser};
use larmor::ops::Wavelet;
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{Error, Result};

use super::{OutOfPatience, SLICES, assert_out_of_patience, unlike_slices};
use crate::support::*;

/// A limit on each pixel's magnitude that rises with each call. It is no norm, and it shows if a state is shared.
fn rising_ceiling(_: &ImageLayout) -> Result<Penalty<'static>> {
    let mut ceiling = 0.0f32;
    Ok(Penalty::stateful(0.01, move |image, threshold, _| {
        ceiling += 0.02;
        image.update(|image| image.soft_threshold(threshold))?;
        image.update(|image| image * (ceiling / image.abs().maximum(ceiling)))
    }))
}

#[test]
fn a_penalty_of_ones_own_gives_the_image_of_the_regulariser_that_it_copies() {
    let wavelet = |image: &ImageLayout| {
        let wavelet = Wavelet::daubechies(2, &image.space());
        Ok(Penalty::custom(0.01, move |image, threshold| {
            wavelet.forward_in_place(image)?;
            image.update(|coefficients| coefficients.soft_threshold(threshold))?;
            wavelet.inverse_in_place(image)
        }))
    };
    let total_variation = |image: &ImageLayout| Penalty::total_variation(0.01, &image.shape, &image.space());
    let settings = Reconstruction::default().cycle_spinning(false).iterations(15);
    let cases = [
        (settings.clone().penalty(wavelet), Regulariser::Wavelet(0.01)),
        (settings.clone().penalty(total_variation), Regulariser::TotalVariation(0.01)),
    ];
    for (own, regulariser) in cases {
        let expected = wide(&settings.clone().regulariser(regulariser).run(unlike_slices(true)).unwrap().values);
        for device in both_back_ends() {
            assert_close(&own.run(unlike_slices(true).on(&device)).unwrap().values, &expected, 2e-5, regulariser);
        }
    }
}

#[test]
fn each_slice_has_its_own_state_also_when_a_gpu_solves_them_as_one_batch() {
    let device = fresh_gpu();
    for solver in [Solver::Fista, Solver::Admm] {
        let settings = Reconstruction::default().penalty(rising_ceiling).solver(solver).iterations(12);
        let expected = wide(&settings.clone().pieces_at_once(1).run(unlike_slices(true)).unwrap().values);
        assert_close(&settings.run(unlike_slices(true)).unwrap().values, &expected, 1e-6, "side by side");

        let dispatches_with = |pieces_at_once| {
            let before = device.counters().dispatches;
            let image = settings.clone().pieces_at_once(pieces_at_once).run(unlike_slices(true).on(&device)).unwrap();
            assert_close(&image.values, &expected, 1e-4, format!("{solver}, {pieces_at_once} at once"));
            device.counters().dispatches - before
        };
        let in_one_batch = dispatches_with(SLICES);
        assert!(in_one_batch < dispatches_with(1), "{solver}: {in_one_batch} dispatches");
    }
}

#[test]
fn a_penalty_is_told_the_iteration_and_the_layout() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let recorder = move |layout: &ImageLayout| {
        assert_eq!(layout.axes.to_string(), "time,slice,map,coil,x,y,z");
        assert_eq!(layout.shape, [1, 1, 1, 1, 24, 36, 1]);
        let log = log.clone();
        Ok(Penalty::stateful(1.0, move |_, _, iteration| {
            log.lock().unwrap().push(iteration);
            Ok(())
        }))
    };
    Reconstruction::default().penalty(recorder).iterations(3).pieces_at_once(1).run(unlike_slices(true)).unwrap();
    assert_eq!(*calls.lock().unwrap(), [0, 1, 2].repeat(SLICES));
}

#[test]
fn methods_that_would_leave_a_penalty_unused_refuse_it() {
    let settings = Reconstruction::default().penalty(rising_ceiling);
    assert_eq!(settings.chosen_method(), Some(Method::CompressedSensing));
    assert_refused(settings.clone().method(Method::Rss).run(unlike_slices(true)), &["rss is direct"]);
    assert_refused(settings.method(Method::Sense).run(unlike_slices(true)), &["sense takes only l2"]);
}

#[test]
fn a_callback_ends_the_whole_run_with_its_own_error() {
    let mut calls = 0;
    let outcome = Reconstruction::default().try_run_with(unlike_slices(true), |status| {
        calls += 1;
        if status.solver.iteration < 3 { Ok(ControlFlow::Continue(())) } else { Err(Error::other(OutOfPatience)) }
    });
    assert_out_of_patience(outcome);
    assert!(calls <= 2 * SLICES + 1, "it was called {calls} times");

    let data = random_complex([8], 0);
    let problem = LeastSquares::new(&Linop::identity(&[8]), &data).unwrap();
    assert!(matches!(problem.try_solve_with(|_| Err(Error::Cancelled)), Err(Error::Cancelled)));
}

#[test]
fn a_penaltys_own_error_reaches_the_caller() {
    let failing = |_: &ImageLayout| Ok(Penalty::stateful(1.0, |_, _, _| Err(Error::other(OutOfPatience))));
    assert_out_of_patience(Reconstruction::default().penalty(failing).run(unlike_slices(true)));
    let never_made = |_: &ImageLayout| Err(Error::other(OutOfPatience));
    assert_out_of_patience(Reconstruction::default().penalty(never_made).run(unlike_slices(true)));
}
