//! The element-wise functions of the Array API standard: their accuracy over all of their range, and their special values.

mod complex;
mod exact;
mod real;

use larmor::ops::Expr;
use larmor::{Device, Element, NDArray};

const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

fn array_of<T: Element>(values: &[T], device: &Device) -> NDArray<T> {
    NDArray::from_vec(values.len(), values.to_vec()).unwrap().on(device)
}

fn values<T: Element>(expression: Expr<T>) -> Vec<T> {
    expression.eval().unwrap().to_vec().unwrap()
}

/// Each of `sizes` with both signs.
fn with_both_signs(sizes: impl IntoIterator<Item = f32>) -> Vec<f32> {
    sizes.into_iter().flat_map(|size| [size, -size]).collect()
}

/// A number of either sign, whose logarithm is uniform over the given powers of two.
fn log_uniform(random: &mut fastrand::Rng, lowest: i32, highest: i32) -> f32 {
    let size = (f64::from(lowest) + random.f64() * f64::from(highest - lowest)).exp2() as f32;
    size * random_sign(random)
}

fn random_sign(random: &mut fastrand::Rng) -> f32 {
    if random.bool() { 1.0 } else { -1.0 }
}

/// Every pair of `special` values, and then `count` pairs from `draw`, as the list of the firsts and that of the seconds.
fn pairs<T: Copy>(special: &[T], count: usize, mut draw: impl FnMut() -> (T, T)) -> (Vec<T>, Vec<T>) {
    let of_special = special.iter().flat_map(|&a| special.iter().map(move |&b| (a, b)));
    of_special.chain((0..count).map(|_| draw())).unzip()
}

/// How far `actual` is from `exact`, in units of the last place (ulps) of an `f32`.
///
/// It is infinite unless NaN, infinities and the sign of an exact zero agree. A GPU may flush what is subnormal.
fn ulps(actual: f32, exact: f64, device: &Device) -> f64 {
    let rounded = exact as f32;
    let agrees_if = |agrees: bool| if agrees { 0.0 } else { f64::INFINITY };
    if exact.is_nan() || actual.is_nan() {
        return agrees_if(exact.is_nan() && actual.is_nan());
    }
    if exact == 0.0 || rounded.is_infinite() {
        return agrees_if(actual.to_bits() == rounded.to_bits());
    }
    if !rounded.is_normal() && device.adapter().is_some() {
        return agrees_if(actual.abs() <= f32::MIN_POSITIVE);
    }

    let power_of_two = exact.abs().log2().floor().max(-126.0);
    (f64::from(actual) - exact).abs() / (power_of_two - 23.0).exp2()
}
