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

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("filters.png".into());
    let device = Device::auto()?;

    // All that is computed from an array on a device stays on that device.
    let head = Phantom::new(&[160, 160])?.simulate()?.truth.squeeze().on(&device);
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
        let angle = 1.5 * (-position.norm_sqr() / 5000.0).exp();
        let displacement = position * Complex32::cis(angle) - position;
        if index[2] == 0 { displacement.re } else { displacement.im }
    })?;
    Sampler::linear().border(Border::Zero).warp(image, BOTH_AXES, &displacements)
}

/// Multiplies the spectrum of `image` by a Gaussian.
fn blur(image: &NDArray<f32>) -> Result<NDArray<f32>> {
    let gaussian = NDArray::from_fn([SIDE, SIDE], |index| (-from_centre(index).norm_sqr() / 800.0).exp())?;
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
    (gradient.abs() * 12.0).minimum(1.0).eval()
}

/// Returns a pixel's position from the centre, as a complex number so that a product turns it.
fn from_centre(index: &[usize]) -> Complex32 {
    let centre = SIDE as f32 / 2.0;
    Complex32::new(index[0] as f32 - centre, index[1] as f32 - centre)
}
