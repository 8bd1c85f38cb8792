//! Blurs a picture, finds its edges, counts their strengths, and undoes the blur by Richardson and Lucy's method.
//!
//! `cargo run --release --example image_pipeline -- [PHOTO.png] [OUT.png]`

use larmor::ops::{Bins, stack};
use larmor::picture::Picture;
use larmor::{Device, NDArray, Result, io};

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("docs/demo.png".into());
    let photo = io::load::<f32>(path)?.on(&Device::auto()?);
    // A colour picture has its channels on a third axis, and a grey one has none.
    let image = (photo.mean(Vec::from_iter(2..photo.rank())) / photo.max(..)).eval()?;

    // A lens that is out of focus spreads each point over a disc.
    let disc = NDArray::from_fn([9, 9], |i| f32::from((i[0] as f32 - 4.0).hypot(i[1] as f32 - 4.0) < 4.5))?;
    let psf = (&disc / disc.sum(..)).eval()?;
    let blurred = image.convolve(&psf)?;

    let smooth = image.gaussian_filter(1.5)?;
    let edges = smooth.sobel(0)?.hypot(&smooth.sobel(1)?).eval()?;
    println!("pixels by strength of edge: {}", edges.histogram(Bins::between(0.0, 2.0, 8))?.0);

    // Each step compares the blur of the estimate with what was seen, and spreads that ratio back.
    let mut restored = blurred.copy()?;
    for _ in 0..50 {
        let ratio = (&blurred / restored.convolve(&psf)?.maximum(1e-6)).eval()?;
        restored *= ratio.correlate(&psf)?;
    }

    let stages = Picture::default().render(&stack(&[&image, &edges, &blurred, &restored], 0)?)?;
    io::save(std::env::args().nth(2).unwrap_or("image_pipeline.png".into()), &stages)
}
