//! A small simulated scanner: an object, its k-space, and the ISMRMRD readouts that measure it.

use std::f64::consts::TAU;
use std::ops::Range;

use larmor::ndarray::{ArrayD, IxDyn, s};
use larmor::{Complex32, Complex64};

use super::ismrmrd::Readout;
use super::reference::centered_dft;

/// The side of the matrix of most scans.
pub const N: usize = 32;
pub const COILS: usize = 4;

/// A lopsided object, which is a ball with a small bright one in it. Positions are in fields of view, from the middle.
fn object([x, y, z]: [f64; 3]) -> f64 {
    let soft_ball = |distance: f64, radius: f64| 1.0 / (1.0 + (20.0 * (distance / radius - 1.0)).exp());
    soft_ball(x.hypot(y).hypot(z), 0.38) + soft_ball((x - 0.12).hypot(y + 0.1).hypot(z), 0.1)
}

/// What one of the smooth coils in a ring sees of the object at a `position`.
fn seen_by(coil: usize, position: [f64; 3]) -> Complex64 {
    let [x, y, _] = position;
    let (sin, cos) = (TAU * coil as f64 / COILS as f64).sin_cos();
    let gain = (-2.0 * (x - cos / 2.0).hypot(y - sin / 2.0).powi(2)).exp();
    Complex64::from_polar(object(position) * gain, coil as f64 + x * sin - y * cos)
}

/// The images of the object, with the axes x, y, z and coil.
pub fn coil_images(size: [usize; 3]) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(IxDyn(&[size[0], size[1], size[2], COILS]), |index| {
        let position = [0, 1, 2].map(|axis| (index[axis] as f64 - (size[axis] / 2) as f64) / size[axis] as f64);
        seen_by(index[3], position)
    })
}

/// The centred k-space of [`coil_images`].
pub fn kspace(size: [usize; 3]) -> ArrayD<Complex64> {
    centered_dft(coil_images(size), &[0, 1, 2])
}

/// A readout of the samples `xs` of one line of `kspace`, with its true counters.
pub fn line(kspace: &ArrayD<Complex64>, xs: Range<usize>, y: usize, z: usize) -> Readout {
    let by_coil = kspace.slice(s![xs, y, z, ..]).reversed_axes();
    let samples = by_coil.iter().map(|sample| Complex32::new(sample.re as f32, sample.im as f32)).collect();
    let mut readout = Readout::new(samples, COILS);
    readout.head.idx.kspace_encode_step_1 = y as u16;
    readout.head.idx.kspace_encode_step_2 = z as u16;
    readout
}

/// Readouts of the whole lines `ys` of a plane. `change` is given each with its y, to alter it as some writer would.
pub fn lines(
    kspace: &ArrayD<Complex64>,
    ys: impl IntoIterator<Item = usize>,
    change: impl Fn(&mut Readout, usize),
) -> Vec<Readout> {
    let mut readouts = Vec::new();
    for y in ys {
        let mut readout = line(kspace, 0..kspace.shape()[0], y, 0);
        change(&mut readout, y);
        readouts.push(readout);
    }
    readouts
}

/// The `change` for [`lines`] that changes nothing.
pub fn unchanged(_: &mut Readout, _: usize) {}
