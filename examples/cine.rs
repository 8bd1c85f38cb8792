//! Compressed sensing of a cine series, with total variation over time: `cine [OUT.gif]`.

use larmor::linop::Linop;
use larmor::mri::{Phantom, Sampling};
use larmor::ops::{Axes, concatenate};
use larmor::picture::Picture;
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Complex32, Device, Result, io};

const COIL: usize = 3;
const TIME: usize = 4;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("cine.gif".into());
    let phantom = Phantom::new(&[160, 160])?.frames(20).sampling(Sampling::VariableDensity(6.0)).noise(0.002);
    let scan = phantom.on(&Device::auto()?).simulate()?;
    let (kspace, shape) = (&scan.acquisition.kspace, scan.truth.shape());

    let sampled = kspace.not_equal(Complex32::ZERO).max(Axes::keep(&[COIL])).eval()?;
    let model = (Linop::mask(kspace.shape(), &sampled)?
        * Linop::fft_centered(kspace.shape(), &[0, 1])?
        * Linop::coil_maps(shape, &scan.maps)?)?;
    let series =
        LeastSquares::new(&model, kspace)?.penalty(Penalty::total_variation(0.005, shape, &[TIME])?).solve()?;

    let side_by_side = concatenate(&[&model.adjoint().apply(kspace)?, &series, &scan.truth], 1)?;
    io::save(&path, &Picture::default().plane(0, 1).frame_axis(TIME).render_frames(&side_by_side)?)?;
    println!("wrote {path}: zero-filled, reconstructed and true");
    Ok(())
}
