//! The functions that have exact results: rounding, signs, remainders, and the operations on integers and truth values.

use larmor::Integer;
use larmor::ops::Assignments;

use super::*;
use crate::support::*;

/// Evaluates `expressions` of `len` elements in one pass, which costs a GPU one compilation.
fn together<T: Element, const N: usize>(expressions: [Expr<T>; N], len: usize) -> [Vec<T>; N] {
    let mut outputs = [(); N].map(|()| NDArray::zeros(len).unwrap());
    let mut pass = Assignments::new();
    for (output, expression) in outputs.iter_mut().zip(expressions) {
        pass.assign(output, expression);
    }
    pass.run().unwrap();
    outputs.map(|output| output.to_vec().unwrap())
}

/// Whether the two have the same bits, or are both NaN.
fn is_same(actual: f32, expected: f32) -> bool {
    actual.to_bits() == expected.to_bits() || (actual.is_nan() && expected.is_nan())
}

#[test]
fn rounding_keeps_signs_and_takes_halves_to_even() {
    let sizes = [0.0, 1e-30, 0.499_999_97, 0.5, 1.0, 1.5, 2.5, 2.7, 8_388_607.5, 8_388_609.0, 1e30, INF, NAN];
    let arguments = with_both_signs(sizes);
    for device in both_back_ends() {
        let x = array_of(&arguments, &device);
        let tests = (x.signbit() + x.is_nan() * 2 + x.is_infinite() * 4 + x.logical_not() * 8).cast();
        let results = together([x.ceil(), x.floor(), x.trunc(), x.round(), x.sign(), tests], arguments.len());
        for (place, &x) in arguments.iter().enumerate() {
            let sign = if x == 0.0 { 0.0 } else { x.signum() };
            let [a, b, c, d] = [x.is_sign_negative(), x.is_nan(), x.is_infinite(), x == 0.0].map(f32::from);
            let expected = [x.ceil(), x.floor(), x.trunc(), x.round_ties_even(), sign, a + 2.0 * b + 4.0 * c + 8.0 * d];
            for (number, result) in results.iter().enumerate() {
                assert!(is_same(result[place], expected[number]), "function {number} of {x} on {device}");
            }
        }
    }

    assert_eq!(values(array_of(&[0.5, 1.5, 1e15 + 0.5], &Device::cpu()).round()), [0.0, 2.0, 1e15]);
    let whole = array_of(&[i64::MAX, -3], &Device::cpu());
    assert_eq!(values(whole.ceil().floor().round().trunc().positive()), [i64::MAX, -3]);
}

#[test]
fn neighbours_and_copied_signs() {
    let special = with_both_signs([0.0, 1e-45, 1e-40, f32::MIN_POSITIVE, 1.0, f32::MAX, INF, NAN]);
    let (all_x, all_y) = pairs(&special, 0, || unreachable!());
    for device in both_back_ends() {
        let x = array_of(&all_x, &device);
        let y = array_of(&all_y, &device);
        let [next, signed] = together([x.nextafter(&y), x.copysign(&y)], all_x.len());
        for (place, (&x, &y)) in all_x.iter().zip(&all_y).enumerate() {
            let expected = match x.partial_cmp(&y) {
                Some(std::cmp::Ordering::Less) => x.next_up(),
                Some(std::cmp::Ordering::Greater) => x.next_down(),
                Some(std::cmp::Ordering::Equal) => y,
                None => NAN,
            };
            assert!(is_same(next[place], expected), "nextafter({x:e}, {y:e}) on {device}");
            assert!(is_same(signed[place], x.copysign(y)), "copysign({x:e}, {y:e}) on {device}");
        }
    }
    assert_eq!(values(array_of(&[1.0], &Device::cpu()).nextafter(2.0)), [1.0 + f64::EPSILON]);
}

/// The standard's floor division and remainder, from Rust's remainder, which is exact.
fn floored(a: f64, b: f64) -> (f64, f64) {
    let mut rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        rest += b;
    }
    let is_special = !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0;
    let quotient = if is_special { a / b } else { ((a - rest) / b).round().copysign(a / b) };
    (quotient, rest.copysign(b))
}

#[test]
fn remainders_are_exact_and_have_the_divisors_sign() {
    let special = with_both_signs([0.0, 1e-20, 0.1, 1.0, 3.0, 6.0, 16_777_215.0, 3e38, INF, NAN]);
    let mut random = fastrand::Rng::with_seed(5);
    let (dividends, divisors) = pairs(&special, 10_000, || {
        let divisor = log_uniform(&mut random, -60, 60);
        let quotient = log_uniform(&mut random, -3, 40);
        (divisor * if random.bool() { quotient.round() } else { quotient }, divisor)
    });

    for device in both_back_ends() {
        let a = array_of(&dividends, &device);
        let b = array_of(&divisors, &device);
        let [quotients, rests] = together([a.floor_divide(&b), &a % &b], dividends.len());
        for (place, (&a, &b)) in dividends.iter().zip(&divisors).enumerate() {
            let (quotient, rest) = floored(a.into(), b.into());
            // Only a quotient that an `f32` cannot hold is rounded.
            let allowed = if quotient.abs() <= 16_777_216.0 { 0.0 } else { 3.0 };
            assert!(ulps(quotients[place], quotient, &device) <= allowed, "{a:e} // {b:e} on {device}");
            assert!(is_same(rests[place], rest as f32), "{a:e} % {b:e} is {:e} on {device}", rests[place]);
        }
    }

    let double = array_of(&[1.0, -1.0, 0.5], &Device::cpu());
    assert_eq!(values(double.floor_divide(0.1)), [9.0, -10.0, 4.0]);
    assert_eq!(values(double.remainder(-0.75)), [-0.5, -0.25, -0.25]);
}

/// What the operations on integers of this many `bits` give before they wrap, in the order of `check_integers`.
fn unwrapped_results(a: i128, b: i128, bits: i128) -> [i128; 10] {
    let quotient = if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) };
    let rest = if b == 0 { 0 } else { a - quotient * b };
    let count = if (0..bits).contains(&b) { b } else { bits };
    let power = match a {
        -1 => 1 - 2 * (b & 1),
        1 => 1,
        _ if b < 0 => 0,
        _ => {
            // Rust's `wrapping_pow` takes only 32 bits of the exponent at a time.
            let of_high_bits = a.wrapping_pow(1 << 16).wrapping_pow(1 << 16).wrapping_pow((b >> 32) as u32);
            of_high_bits.wrapping_mul(a.wrapping_pow(b as u32))
        }
    };
    [quotient, rest, power, a << count, a >> count, a & b, a | b, a ^ b, !a, a.signum()]
}

/// Checks every operation on the integers `T`, into which `wrap` cuts a wider one.
fn check_integers<T: Integer + Into<i128>>(wrap: fn(i128) -> T, devices: &[Device]) {
    let bits = 8 * size_of::<T>() as i128;
    let top = 1 << (bits - 1);
    let special = [0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, bits + 1, top - 1, top].map(wrap);
    let mut random = fastrand::Rng::with_seed(6);
    let mut draw = || wrap(random.i128(..) >> random.u32(64..128));
    let (all_a, all_b) = pairs(&special, 1000, || (draw(), draw()));

    for device in devices {
        let a = &array_of(&all_a, device);
        let b = &array_of(&all_b, device);
        let arithmetic = together([a.floor_divide(b), a % b, a.wrapping_pow(b), a << b, a >> b], all_a.len());
        let others = together([a & b, a | b, a ^ b, a.bitwise_invert(), a.sign()], all_a.len());
        for (place, (&a, &b)) in all_a.iter().zip(&all_b).enumerate() {
            let actual: Vec<T> = arithmetic.iter().chain(&others).map(|results| results[place]).collect();
            assert_eq!(actual, unwrapped_results(a.into(), b.into(), bits).map(wrap), "{a} and {b} on {device}");
        }
    }
}

#[test]
fn integers_wrap_round_down_and_never_panic() {
    check_integers(|wide| wide as i32, &both_back_ends());
    check_integers(|wide| wide as u32, &both_back_ends());
    check_integers(|wide| wide as i8, &[Device::cpu()]);
    check_integers(|wide| wide as u16, &[Device::cpu()]);
    check_integers(|wide| wide as i64, &[Device::cpu()]);
}

#[test]
fn operators_take_scalars_on_either_side_and_work_in_place() {
    let mut a = array_of(&[0, 3, -5], &Device::cpu());
    assert_eq!(values(!&a), [-1, -4, 4]);
    assert_eq!(values(1 << a.abs()), [1, 8, 32]);
    assert_eq!(values(7 % &a), [0, 1, -3]);
    assert_eq!(values(2.5 % a.cast::<f32>().maximum(1.0)), [0.5, 2.5, 0.5]);
    assert_eq!(values(a.bitwise_left_shift(2).bitwise_or(3).bitwise_right_shift(1)), [1, 7, -9]);
    assert_eq!(values(a.bitwise_and(6).bitwise_xor(3)), [3, 1, 1]);

    a %= 4;
    a <<= 2;
    a |= 5;
    a ^= 3;
    a &= 11;
    a >>= 1;
    assert_eq!(a.to_vec().unwrap(), [1, 5, 5]);
}

#[test]
fn all_but_zero_is_true() {
    for device in both_back_ends() {
        let x = array_of(&[0.0, -0.0, 0.5, NAN], &device);
        let n = array_of(&[0, 2, 0, -4], &device);
        let results = together([x.logical_and(&n), x.logical_or(&n), x.logical_xor(&n), n.logical_not()], 4);
        assert_eq!(results, [[0, 0, 0, 1], [0, 1, 1, 1], [0, 1, 1, 0], [1, 0, 1, 0]]);
    }
    let whole = array_of(&[u8::MAX], &Device::cpu());
    assert_eq!(values(whole.is_nan() | whole.is_infinite()), [0]);
}
