//! An image-filter pipeline from built-in operations, which runs on any device: enlarge, swirl, blur, and find edges.
//!
//! `cargo run --release --example filters -- filters.png`

use larmor::mri::Phantom;
use larmor::ops::{self, Border, Sampler};
use larmor::picture::Picture;
use larmor::{Complex32, Device, NDArray, Result, io};

const SIDE: usize = 320;
const PLANE: &[usize] = &[0, 1];

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("filters.png".into());
    let small = Phantom::new(&[160, 160])?.simulate()?.truth.squeeze().on(&Device::auto()?);
    let image = Sampler::linear().resize(&small.abs().eval()?, PLANE, &[SIDE, SIDE])?;

    let from_centre =
        |index: &[usize]| Complex32::new(index[0] as f32, index[1] as f32) - Complex32::new(0.5, 0.5) * SIDE as f32;
    let field = NDArray::from_fn([SIDE, SIDE, 2], |index| {
        let at = from_centre(index);
        let moved = at * Complex32::cis(1.5 * (-at.norm_sqr() / 5000.0).exp()) - at;
        [moved.re, moved.im][index[2]]
    })?;
    let swirled = Sampler::linear().border(Border::Zero).warp(&image, PLANE, &field)?;

    let gaussian = NDArray::from_fn([SIDE, SIDE], |index| (-from_centre(index).norm_sqr() / 800.0).exp())?;
    let mut spectrum = swirled.cast::<Complex32>().eval()?.fft_centered(PLANE)?;
    spectrum.update(|spectrum| spectrum * &gaussian)?;
    let blurred = spectrum.ifft_centered(PLANE)?.real().eval()?;

    let (down, across) = (blurred.roll(&[0], &[1])?, blurred.roll(&[1], &[1])?);
    let edges = ((&blurred - &down).with_imag(&blurred - &across).abs() * 12.0).minimum(1.0).eval()?;

    io::save(&path, &Picture::default().render(&ops::stack(&[&image, &swirled, &blurred, &edges], 0)?)?)?;
    println!("wrote {path}");
    Ok(())
}
