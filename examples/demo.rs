//! Simulates a scan with a quarter of its lines, and reconstructs it with maps from its own centre: `demo [OUT.png]`.

use larmor::mri::{Method, Phantom, Reconstruction, Sampling};
use larmor::ops::concatenate;
use larmor::picture::Picture;
use larmor::{Device, Result, io};

fn main() -> Result<()> {
    let (path, device) = (std::env::args().nth(1).unwrap_or("demo.png".into()), Device::auto()?);
    let phantom = Phantom::new(&[288, 256])?.coils(12).sampling(Sampling::VariableDensity(4.0)).noise(0.002);
    let scan = phantom.on(&device).simulate()?;
    let zero_filled = Reconstruction::default().method(Method::Rss).run(scan.acquisition.copy()?)?;
    let reconstructed = Reconstruction::default().run(scan.acquisition)?;

    let side_by_side = concatenate(&[&zero_filled.values, &reconstructed.values, &scan.truth], 1)?;
    io::save(&path, &Picture::default().plane(0, 1).render(&side_by_side)?)?;
    println!("{path} has the zero-filled, the reconstructed and the true image, computed on {device}");
    Ok(())
}
