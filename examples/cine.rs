//! Reconstructs a simulated cine series by compressed sensing, from operators and a penalty on the change between frames.
//!
//! `cargo run --release --example cine -- [OUT.gif]`

use larmor::linop::Linop;
use larmor::mri::{Phantom, Sampling};
use larmor::ops::{Axes, concatenate};
use larmor::picture::Picture;
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Complex32, Device, Result, io};

// The axes of a phantom's arrays. Axis 2 is z, which has length 1 here.
const X: usize = 0;
const Y: usize = 1;
const COIL: usize = 3;
const TIME: usize = 4;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("cine.gif".into());
    let device = Device::auto()?;

    // Simulate 20 frames, each with a sixth of its lines.
    let phantom = Phantom::new(&[160, 160])?.frames(20).sampling(Sampling::VariableDensity(6.0)).noise(0.002);
    let simulation = phantom.on(&device).simulate()?;
    let kspace = &simulation.acquisition.kspace;
    let image_shape = simulation.truth.shape();

    // The model takes images to k-space. A point was sampled if any coil has a value there.
    let sampled = kspace.not_equal(Complex32::ZERO).max(Axes::keep(COIL)).eval()?;
    let mask = Linop::mask(kspace.shape(), &sampled)?;
    let fft = Linop::fft_centered(kspace.shape(), &[X, Y])?;
    let coil_maps = Linop::coil_maps(image_shape, &simulation.maps)?;
    let model = (mask * fft * coil_maps)?;

    let change_over_time = Penalty::total_variation(0.005, image_shape, &[TIME])?;
    let reconstructed = LeastSquares::new(&model, kspace)?.penalty(change_over_time).solve()?;

    let zero_filled = model.adjoint().apply(kspace)?;
    let side_by_side = concatenate(&[&zero_filled, &reconstructed, &simulation.truth], Y)?;
    let frames = Picture::default().plane(X, Y).frame_axis(TIME).render_frames(&side_by_side)?;
    io::save(&path, &frames)?;
    println!("wrote {path}: zero-filled, reconstructed and true");
    Ok(())
}
