//! SENSE from operators, as fast as `larmor recon --method sense`: `sense KSPACE MAPS IMAGE`, with BART's axes.
//!
//! `larmor phantom k.cfl --acceleration 3 --maps maps.cfl` makes data for it.

use larmor::linop::Linop;
use larmor::ops::Axes;
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Complex32, Device, Error, NDArray, Result, io};

fn main() -> Result<()> {
    let [_, kspace, maps, output] = &Vec::from_iter(std::env::args())[..] else {
        return Err(Error::invalid("usage: sense KSPACE MAPS IMAGE"));
    };
    let kspace: NDArray<Complex32> = io::load(kspace)?.on(&Device::auto()?);
    let maps: NDArray<Complex32> = io::load(maps)?;
    let &[x, y, z, _] = kspace.shape() else { return Err(Error::invalid("the axes must be x, y, z and coil")) };

    let sampled = kspace.not_equal(Complex32::ZERO).max(Axes::keep(&[3])).eval()?;
    let m = Linop::mask(kspace.shape(), &sampled)?;
    let f = Linop::fft_centered(kspace.shape(), &[0, 1, 2])?;
    let s = Linop::coil_maps(&[x, y, z, 1], &maps)?;
    let image = LeastSquares::new(&(m * f * s)?, &kspace)?.penalty(Penalty::l2(0.001)).iterations(50).solve()?;
    io::save(output, &image)
}
