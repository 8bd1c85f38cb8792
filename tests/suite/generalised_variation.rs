//! Total generalised variation against an independent minimiser, beside total variation, and in a reconstruction.

use std::ops::ControlFlow;

use larmor::linop::Linop;
use larmor::mri::{Acquisition, Phantom, Reconstruction, Sampling};
use larmor::ndarray::{ArrayD, Axis};
use larmor::ops::stack;
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{Complex32, Complex64, NDArray};

use crate::support::*;

type Image = ArrayD<Complex64>;

/// Returns `image[i] − image[i + shift]` along `axis`, wrapping around.
fn difference(image: &Image, axis: usize, shift: isize) -> Image {
    let len = image.shape()[axis] as isize;
    let shifted: Vec<usize> = (0..len).map(|index| (index + shift).rem_euclid(len) as usize).collect();
    image - image.select(Axis(axis), &shifted)
}

/// Scales each pixel of `components` so that their Euclidean norm is at most `radius`.
fn clip(components: &mut [Image], radius: f64) {
    let mut squares = ArrayD::<f64>::zeros(components[0].shape());
    for component in components.iter() {
        squares += &component.mapv(|value| value.norm_sqr());
    }
    for component in components {
        *component *= &squares.mapv(|square| Complex64::from(radius / square.sqrt().max(radius)));
    }
}

/// Denoises `noisy` over all its axes by Chambolle and Pock's method, which larmor does not have, in double precision.
fn exact_minimiser(noisy: &Image, weight: f64) -> Image {
    const STEP: f64 = 0.25;
    let rank = noisy.ndim();
    let zeros = Image::zeros(noisy.shape());
    let mut image = zeros.clone();
    let mut slopes = vec![zeros.clone(); rank];
    let mut first_duals = vec![zeros.clone(); rank];
    // The whole symmetric matrix, row by row.
    let mut second_duals = vec![zeros; rank * rank];
    for _ in 0..1500 {
        let mut next_image = &image + noisy * STEP;
        let mut next_slopes = slopes.clone();
        for row in 0..rank {
            next_image -= &(difference(&first_duals[row], row, 1) * STEP);
            next_slopes[row] += &(&first_duals[row] * STEP);
            for column in 0..rank {
                next_slopes[row] -= &(difference(&second_duals[row * rank + column], column, 1) * STEP);
            }
        }
        next_image = next_image / (1.0 + STEP);

        let far_image = &next_image * 2.0 - &image;
        let far_slopes: Vec<Image> = (0..rank).map(|row| &next_slopes[row] * 2.0 - &slopes[row]).collect();
        for row in 0..rank {
            first_duals[row] += &((difference(&far_image, row, -1) - &far_slopes[row]) * STEP);
            for column in 0..rank {
                let both = difference(&far_slopes[row], column, -1) + difference(&far_slopes[column], row, -1);
                second_duals[row * rank + column] += &(both * (0.5 * STEP));
            }
        }
        clip(&mut first_duals, weight);
        clip(&mut second_duals, 2.0 * weight);
        image = next_image;
        slopes = next_slopes;
    }
    image
}

/// Returns a smooth hill of `shape`, whose slopes matter to the penalty.
fn hill(shape: &[usize]) -> NDArray<Complex32> {
    let height = |index: &[usize]| {
        let sides = index.iter().zip(shape).map(|(&index, &len)| index.min(len - index) as f32);
        Complex32::new(0.3, 0.1) * sides.sum::<f32>()
    };
    NDArray::from_fn(shape, height).unwrap()
}

fn denoising<'a>(noisy: &NDArray<Complex32>, penalty: Penalty<'a>) -> LeastSquares<'a> {
    LeastSquares::new(&Linop::identity(noisy.shape()), noisy).unwrap().penalty(penalty)
}

#[test]
fn every_solver_finds_the_minimiser() {
    // The shape, the solver and its iterations.
    let cases =
        [(vec![17], Solver::Nesta, 8000), (vec![14, 11], Solver::Fista, 2500), (vec![12, 2, 5], Solver::Admm, 300)];
    for (shape, solver, iterations) in cases {
        let noisy = (&hill(&shape) + &random_complex(&shape[..], 1) * 0.1).eval().unwrap();
        let axes: Vec<usize> = (0..shape.len()).collect();
        let penalty = Penalty::total_generalised_variation(0.1, &shape, &axes).unwrap();
        let expected = exact_minimiser(&wide(&noisy), 0.1);

        let plain = denoising(&noisy, Penalty::total_variation(0.1, &shape, &axes).unwrap()).solve().unwrap();
        assert!(nrmse(&wide(&plain), &expected) > 5e-3, "total variation must not pass for it at {shape:?}");
        let found = denoising(&noisy, penalty).solver(solver).until(1e-6, iterations).solve().unwrap();
        assert_close(&found, &expected, 1e-3, format!("{solver:?} at {shape:?}"));
    }
}

#[test]
fn a_start_other_penalties_and_a_loop_of_ones_own_see_only_the_image() {
    let noisy = (&hill(&[14, 11]) + &random_complex([14, 11], 1) * 0.1).eval().unwrap();
    let penalty = Penalty::total_generalised_variation(0.1, &[14, 11], &[0, 1]).unwrap();
    // With the l2 term, it is the problem for half the data and half the weight.
    let expected = exact_minimiser(&(wide(&noisy) * 0.5), 0.05);

    let problem = denoising(&noisy, penalty).penalty(Penalty::l2(1.0));
    let mut solver = problem.start(noisy.copy().unwrap()).state().unwrap();
    assert_close(&solver.iterate().unwrap(), &wide(&noisy), 1e-6, "the start");
    let first_objective = solver.objective(&noisy).unwrap();
    for _ in 0..2000 {
        solver.step().unwrap();
    }
    assert_close(&solver.iterate().unwrap(), &expected, 1e-3, "the end");
    assert!(solver.objective(&noisy).unwrap() < 0.6 * first_objective);
}

#[test]
fn what_it_cannot_do_is_refused() {
    let mut image = hill(&[6, 4]);
    let penalty = Penalty::total_generalised_variation(0.1, &[6, 4], &[0, 1]).unwrap();
    assert_refused(Penalty::total_generalised_variation(0.1, &[6, 4], &[]), &["axes []"]);
    assert_refused(penalty.clone().of(&Linop::identity(&[6, 4])), &["takes no operator"]);
    assert_refused(denoising(&image, penalty.clone()).penalty(penalty.clone()).solve(), &["only one"]);
    assert_refused(denoising(&hill(&[4, 6]), penalty.clone()).solve(), &["[4, 6]", "[6, 4]"]);
    assert_refused(penalty.shrink(&mut image, 1.0, 0), &["no proximal map"]);
}

#[test]
fn slices_are_solved_together_on_a_gpu_as_alone_on_the_cpu() {
    let phantom = Phantom::new(&[32, 28]).unwrap().coils(4).noise(0.005).sampling(Sampling::Regular(2));
    let simulation = phantom.simulate().unwrap();
    let slice = simulation.acquisition;
    let weaker = (&slice.kspace * 0.1).eval().unwrap();
    let axes = format!("slice,{}", slice.axes).parse().unwrap();
    let mut scan = Acquisition::new(stack(&[&slice.kspace, &weaker], 0).unwrap(), axes).unwrap();
    scan.maps = Some(stack(&[&simulation.maps; 2], 0).unwrap());
    let reconstruction = Reconstruction::default().regulariser("tgv".parse().unwrap()).weights_from_noise(true);

    let on_cpu = reconstruction.run(scan.copy().unwrap()).unwrap().values;
    assert_close(&on_cpu.view().index_axis(0, 0).unwrap(), &wide(&simulation.truth), 0.05, "the truth");

    let device = fresh_gpu();
    let mut counters = Vec::new();
    let watch = |_: &_| {
        counters.push(device.counters());
        ControlFlow::Continue(())
    };
    let on_gpu = reconstruction.run_with(scan.on(&device), watch).unwrap().values;
    assert_close(&on_gpu, &wide(&on_cpu), 1e-3, "on a GPU");
    // Each of the two slices is reported in each iteration.
    let used = counters[58].since(&counters[38]);
    assert_eq!([used.allocations, used.compilations, used.uploads], [0; 3], "{used:?}");
    assert!(used.dispatches > 0);
}
