//! Expressions and operators that a loop has built.

use larmor::linop::Linop;
use larmor::ops::{Assignments, Expr};
use larmor::{Complex32, Complex64, NDArray};

use crate::support::*;

const DEPTH: usize = 40_000;

/// Runs `test` on a stack that even seven bytes for each level of an expression would overflow.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

/// Adds 1 to `sum` so many times, each of which makes the expression one level deeper.
fn counted_up(mut sum: Expr<f32>, steps: usize) -> Expr<f32> {
    for _ in 0..steps {
        sum = sum + 1.0;
    }
    sum
}

#[test]
fn a_deep_expression_is_evaluated_and_dropped_without_recursion() {
    on_small_stack(|| {
        let mut x = NDArray::from_vec(2, vec![0.0f32, 5.0]).unwrap();
        assert_eq!(counted_up(&x * 1.0, DEPTH).eval().unwrap().to_vec().unwrap(), [40_000.0, 40_005.0]);

        let mut deep_on_the_right = &x * 1.0;
        for _ in 0..DEPTH {
            deep_on_the_right = &x + deep_on_the_right;
        }
        assert_eq!(deep_on_the_right.sum(..).item().unwrap(), 200_005.0);

        drop(counted_up(&x * 1.0, DEPTH));
        assert_refused(counted_up(&x + &random_real(3, 1), DEPTH).eval(), &["[2]", "[3]"]);

        x.update(|x| counted_up(x.clone(), DEPTH) + x).unwrap();
        assert_eq!(x.to_vec().unwrap(), [40_000.0, 40_010.0]);
    });
}

#[test]
fn the_work_for_a_deep_expression_is_in_proportion_to_its_depth() {
    let gpu = fresh_gpu();
    let x = NDArray::from_vec(2, vec![0.0f32, 5.0]).unwrap().on(&gpu);
    assert_eq!(counted_up(&x * 1.0, DEPTH).eval().unwrap().to_vec().unwrap(), [40_000.0, 40_005.0]);
    let used = gpu.counters();
    assert!(used.compilations <= 3 && used.dispatches as usize <= DEPTH / 100, "{used:?}");
}

#[test]
fn long_expressions_may_share_parts_reduce_and_have_many_constants() {
    for device in both_back_ends() {
        let x = random_complex(5, 1).on(&device);
        let turn = |step: usize| Complex32::cis(step as f32);
        let mut value = &x * 1.0;
        let mut expected = wide(&x);
        for step in 0..300 {
            value = (&value + &value) * (0.5 * turn(step)) + turn(2 * step);
            expected = expected * turn(step).wide() + turn(2 * step).wide();
            if step % 100 == 50 {
                value = &value - value.mean(..);
                expected -= expected.sum() / 5.0;
            }
        }
        assert_close(&value.eval().unwrap(), &expected, 1e-5, "shared parts");
    }
}

#[test]
fn long_assignments_still_see_the_old_values() {
    for device in both_back_ends() {
        let mut a = NDArray::full(3, 1.0f32).unwrap().on(&device);
        let mut b = NDArray::full(3, 2.0f32).unwrap();
        let mut pass = Assignments::new();
        let old_a = pass.variable(&mut a);
        let old_b = pass.variable(&mut b);
        pass.set(&old_a, counted_up(old_b.clone(), 500) + &old_b);
        pass.set(&old_b, counted_up(old_a.clone(), 500) + &old_a);
        pass.run().unwrap();
        assert_eq!(a.to_vec().unwrap(), [504.0; 3]);
        assert_eq!(b.to_vec().unwrap(), [502.0; 3]);
    }
}

#[test]
fn a_long_product_of_operators_runs_on_a_small_stack() {
    on_small_stack(|| {
        let quarter_turn = Linop::diagonal(&[3], NDArray::full([], Complex32::I).unwrap()).unwrap();
        let mut product = Linop::pad_or_crop(&[5], &[3]).unwrap();
        for _ in 0..1001 {
            product = (&quarter_turn * product).unwrap();
        }

        // 1001 quarter turns are one.
        let x = random_complex(5, 1);
        let expected = wide(&x.view().slice(0, 1..4).unwrap()) * Complex64::I;
        assert_close(&product.apply(&x).unwrap(), &expected, 0.0, "forward");
        assert!(product.adjoint_error(&larmor::Device::cpu()).unwrap() < 1e-5);
    });
}
