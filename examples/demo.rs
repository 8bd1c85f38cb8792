//! Simulates a scan with a quarter of its lines, reconstructs it with the default settings, and saves a picture.
//!
//! `cargo run --release --example demo -- [OUT.png]`

use larmor::mri::{Method, Phantom, Reconstruction, Sampling};
use larmor::ops::concatenate;
use larmor::picture::Picture;
use larmor::{Device, Result, io};

// The first two axes of a phantom's arrays.
const X: usize = 0;
const Y: usize = 1;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("demo.png".into());
    let device = Device::auto()?;

    let phantom = Phantom::new(&[288, 256])?.coils(12).sampling(Sampling::VariableDensity(4.0)).noise(0.002);
    let simulation = phantom.on(&device).simulate()?;
    let scan = simulation.acquisition;

    // A reconstruction uses up its scan, so the first gets a copy.
    let zero_filled = Reconstruction::default().method(Method::Rss).run(scan.copy()?)?;
    // The scan has no coil maps, so they are estimated from the centre of its k-space.
    let reconstructed = Reconstruction::default().run(scan)?;

    let side_by_side = concatenate(&[&zero_filled.values, &reconstructed.values, &simulation.truth], Y)?;
    let pixels = Picture::default().plane(X, Y).render(&side_by_side)?;
    io::save(&path, &pixels)?;
    println!("{path} has the zero-filled, the reconstructed and the true image, computed on {device}");
    Ok(())
}
