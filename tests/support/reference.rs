//! The definitions of the transforms, written out in double precision.

use std::f64::consts::TAU;

use larmor::Complex64;
use larmor::ndarray::{ArrayD, Axis};

/// Output `k` of the unscaled DFT of `line`, with both origins at `origin`. `roots` are `exp(±2πi j/N)`.
pub fn dft_at(line: &[Complex64], roots: &[Complex64], origin: usize, k: usize) -> Complex64 {
    let len = line.len();
    let frequency = (k + len - origin) % len;
    line.iter().enumerate().map(|(j, x)| x * roots[(j + len - origin) % len * frequency % len]).sum()
}

pub fn roots(len: usize, inverse: bool) -> Vec<Complex64> {
    let turn = if inverse { TAU } else { -TAU };
    (0..len).map(|j| Complex64::cis(turn * j as f64 / len as f64)).collect()
}

/// The unitary DFT over `axes`.
pub fn dft(mut array: ArrayD<Complex64>, axes: &[usize], inverse: bool, centered: bool) -> ArrayD<Complex64> {
    for &axis in axes {
        let len = array.shape()[axis];
        let (roots, origin) = (roots(len, inverse), if centered { len / 2 } else { 0 });
        for mut lane in array.lanes_mut(Axis(axis)) {
            let line = lane.to_vec();
            lane.iter_mut().enumerate().for_each(|(k, y)| *y = dft_at(&line, &roots, origin, k) / (len as f64).sqrt());
        }
    }
    array
}

pub fn rss(array: &ArrayD<Complex64>, axis: usize) -> ArrayD<Complex64> {
    array.mapv(|x| x.norm_sqr()).sum_axis(Axis(axis)).mapv(|sum| sum.sqrt().into())
}
