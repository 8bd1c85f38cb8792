//! Enlarges an image, swirls it, blurs it and finds its edges, with built-in operations that run on any device.
//!
//! `cargo run --release --example filters -- [OUT.png]`

use larmor::mri::Phantom;
use larmor::ops::{Border, Sampler, stack};
use larmor::picture::Picture;
use larmor::{Complex32, Device, NDArray, Result, io};

/// The height and width of the enlarged image.
const SIDE: usize = 320;
const BOTH_AXES: &[usize] = &[0, 1];
/// The angle by which the swirl turns the centre, in radians.
const SWIRL_ANGLE: f32 = 1.5;
/// The squared distance from the centre, in pixels, at which the swirl has faded to `1/e`.
const SWIRL_RADIUS_SQ: f32 = 5000.0;
/// The squared frequency, in cycles per image, at which the blur leaves `1/e` of the spectrum.
const BLUR_CUTOFF_SQ: f32 = 800.0;
/// The factor by which the edges are brightened.
const EDGE_GAIN: f32 = 12.0;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("filters.png".into());
    let device = Device::auto()?;
    let simulation = Phantom::new(&[160, 160])?.simulate()?;

    // All that is computed from an array on a device stays on that device.
    let head = simulation.truth.squeeze().on(&device);
    let magnitude = head.abs().eval()?;

    let enlarged = Sampler::linear().resize(&magnitude, BOTH_AXES, &[SIDE, SIDE])?;
    let swirled = swirl(&enlarged)?;
    let blurred = blur(&swirled)?;
    let edges = find_edges(&blurred)?;

    let stages = stack(&[&enlarged, &swirled, &blurred, &edges], 0)?;
    io::save(&path, &Picture::default().render(&stages)?)?;
    println!("wrote {path}");
    Ok(())
}

/// Turns `image` about its centre, by an angle that fades with the distance.
fn swirl(image: &NDArray<f32>) -> Result<NDArray<f32>> {
    // The last axis holds each pixel's displacement: first down, then across.
    let displacements = NDArray::from_fn([SIDE, SIDE, 2], |index| {
        let position = from_centre(index);
        let angle = SWIRL_ANGLE * (-position.norm_sqr() / SWIRL_RADIUS_SQ).exp();
        let displacement = position * Complex32::cis(angle) - position;
        if index[2] == 0 { displacement.re } else { displacement.im }
    })?;
    Sampler::linear().border(Border::Zero).warp(image, BOTH_AXES, &displacements)
}

/// Multiplies the spectrum of `image` by a Gaussian.
fn blur(image: &NDArray<f32>) -> Result<NDArray<f32>> {
    let gaussian = NDArray::from_fn([SIDE, SIDE], |index| (-from_centre(index).norm_sqr() / BLUR_CUTOFF_SQ).exp())?;
    let mut spectrum = image.cast::<Complex32>().eval()?.fft_centered(BOTH_AXES)?;
    spectrum.update(|spectrum| spectrum * &gaussian)?;
    spectrum.ifft_centered(BOTH_AXES)?.real().eval()
}

/// Returns the length of the gradient of `image`, brightened and then clipped at 1.
fn find_edges(image: &NDArray<f32>) -> Result<NDArray<f32>> {
    let above = image.roll(&[0], &[1])?;
    let left = image.roll(&[1], &[1])?;

    // Nothing is computed until `eval`, which does it all in one pass.
    let gradient = (image - &above).with_imag(image - &left);
    (gradient.abs() * EDGE_GAIN).minimum(1.0).eval()
}

/// Returns a pixel's position from the centre, as a complex number so that a product turns it.
fn from_centre(index: &[usize]) -> Complex32 {
    let centre = SIDE as f32 / 2.0;
    Complex32::new(index[0] as f32 - centre, index[1] as f32 - centre)
}
