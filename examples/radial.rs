//! Radial data with a quarter of the spokes that Nyquist asks for, by gridding and with total variation: `radial [OUT.png]`.

use larmor::linop::Linop;
use larmor::mri::Phantom;
use larmor::ops::{Nufft, Trajectory, concatenate};
use larmor::picture::Picture;
use larmor::solve::{LeastSquares, Penalty, Solver};
use larmor::{Device, Result, io};

const SIZE: [usize; 2] = [192, 192];

fn main() -> Result<()> {
    let (path, device) = (std::env::args().nth(1).unwrap_or("radial.png".into()), Device::auto()?);
    let scan = Phantom::new(&SIZE)?.on(&device).simulate()?;
    let (truth, maps) = (scan.truth.squeeze(), scan.maps.squeeze().permute(&[2, 0, 1])?);

    let nufft = Nufft::new(&Trajectory::radial(SIZE, 75, 384), &SIZE)?;
    let model = (Linop::nufft(maps.shape(), &nufft)? * Linop::coil_maps(&SIZE, &maps)?)?;
    let data = model.apply(&truth)?;

    let gridded = model.adjoint().apply(&(&data * &nufft.density_compensation(12, &device)?).eval()?)?;
    let variation = Penalty::total_variation(0.002, &SIZE, &[0, 1])?;
    let image = LeastSquares::new(&model, &data)?.penalty(variation).solver(Solver::Admm).iterations(60).solve()?;

    io::save(&path, &Picture::default().plane(0, 1).render(&concatenate(&[&gridded, &image, &truth], 1)?)?)?;
    println!("wrote {path}: gridded, reconstructed and true");
    Ok(())
}
