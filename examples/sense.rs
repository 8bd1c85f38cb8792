//! Writes SENSE out as three operators and a solver, and runs as fast as `larmor recon --method sense`.
//!
//! `cargo run --release --example sense -- KSPACE MAPS IMAGE`
//!
//! The files have BART's axes: x, y, z and coil. `larmor phantom k.cfl --acceleration 3 --maps maps.cfl` makes the first two.

use larmor::linop::Linop;
use larmor::ops::Axes;
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Complex32, Device, Error, NDArray, Result, io};

const SPACE: &[usize] = &[0, 1, 2];
const COIL: usize = 3;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kspace_path, maps_path, image_path] = arguments.as_slice() else {
        return Err(Error::invalid("usage: sense KSPACE MAPS IMAGE"));
    };

    // The maps are given no device, so they follow the k-space to its own.
    let kspace: NDArray<Complex32> = io::load(kspace_path)?.on(&Device::auto()?);
    let maps: NDArray<Complex32> = io::load(maps_path)?;
    let &[x, y, z, _coils] = kspace.shape() else {
        return Err(Error::invalid("the axes must be x, y, z and coil"));
    };
    let image_shape = [x, y, z, 1];

    // The model takes an image to k-space. A point was sampled if any coil has a value there.
    let sampled = kspace.not_equal(Complex32::ZERO).max(Axes::keep(COIL)).eval()?;
    let mask = Linop::mask(kspace.shape(), &sampled)?;
    let fft = Linop::fft_centered(kspace.shape(), SPACE)?;
    let coil_maps = Linop::coil_maps(&image_shape, &maps)?;
    let model = (mask * fft * coil_maps)?;

    let image = LeastSquares::new(&model, &kspace)?.penalty(Penalty::l2(0.001)).iterations(50).solve()?;
    io::save(image_path, &image)
}
