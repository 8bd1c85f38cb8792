//! The definitions of the transforms, written out in double precision.

use std::f64::consts::TAU;

use larmor::Complex64;
use larmor::ndarray::{ArrayD, Axis};

/// Output `k` of the unscaled DFT of `line`, with the origins of both at index `origin`. `roots` come from [`roots`].
pub fn dft_at(line: &[Complex64], roots: &[Complex64], origin: usize, k: usize) -> Complex64 {
    let len = line.len();
    let from_origin = |index: usize| (index + len - origin) % len;
    let frequency = from_origin(k);
    line.iter().enumerate().map(|(j, x)| x * roots[from_origin(j) * frequency % len]).sum()
}

/// The roots of unity `exp(-2πi j / len)`, or their conjugates for the `inverse` transform.
pub fn roots(len: usize, inverse: bool) -> Vec<Complex64> {
    let turn = if inverse { TAU } else { -TAU };
    (0..len).map(|j| Complex64::cis(turn * j as f64 / len as f64)).collect()
}

/// The unitary DFT over `axes`. If it is `centered`, the origin of each axis is in its middle.
pub fn dft(mut array: ArrayD<Complex64>, axes: &[usize], inverse: bool, centered: bool) -> ArrayD<Complex64> {
    for &axis in axes {
        let len = array.shape()[axis];
        let roots = roots(len, inverse);
        let origin = if centered { len / 2 } else { 0 };
        for mut lane in array.lanes_mut(Axis(axis)) {
            let line = lane.to_vec();
            for (k, output) in lane.iter_mut().enumerate() {
                *output = dft_at(&line, &roots, origin, k) / (len as f64).sqrt();
            }
        }
    }
    array
}

/// The centred, unitary DFT over `axes`, which takes images to k-space.
pub fn centered_dft(images: ArrayD<Complex64>, axes: &[usize]) -> ArrayD<Complex64> {
    dft(images, axes, false, true)
}

/// The centred, unitary inverse DFT over `axes`, which takes k-space to images.
pub fn centered_inverse_dft(kspace: ArrayD<Complex64>, axes: &[usize]) -> ArrayD<Complex64> {
    dft(kspace, axes, true, true)
}

/// The root sum of squares along `axis`, which the result lacks.
pub fn rss(array: &ArrayD<Complex64>, axis: usize) -> ArrayD<Complex64> {
    array.mapv(|x| x.norm_sqr()).sum_axis(Axis(axis)).mapv(|sum| sum.sqrt().into())
}

/// The sum over the coils, which are along `axis`, of each coil's image times the conjugate of its map.
pub fn combine_coils(images: &ArrayD<Complex64>, maps: &ArrayD<Complex64>, axis: usize) -> ArrayD<Complex64> {
    (images * maps.mapv(|map| map.conj())).sum_axis(Axis(axis))
}
