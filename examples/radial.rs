//! Reconstructs simulated radial data in two ways: by gridding, and by least squares with total variation.
//!
//! `cargo run --release --example radial -- [OUT.png]`

use larmor::linop::Linop;
use larmor::mri::Phantom;
use larmor::ops::{Nufft, Trajectory, concatenate};
use larmor::picture::Picture;
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{Device, Result, io};

const SIZE: [usize; 2] = [192, 192];
/// A quarter of the spokes that Nyquist's limit asks for.
const SPOKES: usize = 75;
const SAMPLES_PER_SPOKE: usize = 384;
const DENSITY_ITERATIONS: usize = 12;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("radial.png".into());
    let device = Device::auto()?;

    // The NUFFT transforms the last axes, so the maps go from [x, y, coil] to [coil, x, y].
    let simulation = Phantom::new(&SIZE)?.on(&device).simulate()?;
    let truth = simulation.truth.squeeze();
    let maps = simulation.maps.squeeze().permute(&[2, 0, 1])?;

    // The model takes an image to each coil's samples, so it also simulates the data.
    let trajectory = Trajectory::radial(SIZE, SPOKES, SAMPLES_PER_SPOKE);
    let nufft = Nufft::new(&trajectory, &SIZE)?;
    let model = (Linop::nufft(maps.shape(), &nufft)? * Linop::coil_maps(&SIZE, &maps)?)?;
    let samples = model.apply(&truth)?;

    // Gridding is the adjoint, once each sample is weighted by the area of k-space that it stands for.
    let weights = nufft.density_compensation(DENSITY_ITERATIONS, &device)?;
    let weighted_samples = (&samples * &weights).eval()?;
    let gridded = model.adjoint().apply(&weighted_samples)?;

    let total_variation = Penalty::total_variation(0.002, &SIZE, &[0, 1])?;
    let problem = LeastSquares::new(&model, &samples)?.penalty(total_variation);
    let reconstructed = problem.solver(Solver::Admm).iterations(60).solve()?;

    let side_by_side = concatenate(&[&gridded, &reconstructed, &truth], 1)?;
    let pixels = Picture::default().plane(0, 1).render(&side_by_side)?;
    io::save(&path, &pixels)?;
    println!("wrote {path}: gridded, reconstructed and true");
    Ok(())
}
