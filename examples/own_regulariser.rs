//! A regulariser of one's own, given by its proximal map: the image is 0 outside a known outline, and at most 1 in magnitude.

use larmor::linop::Linop;
use larmor::mri::{Phantom, Sampling};
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Complex32, Device, Result};

fn main() -> Result<()> {
    let phantom = Phantom::new(&[128, 128])?.coils(2).sampling(Sampling::VariableDensity(2.5)).noise(0.002);
    let scan = phantom.on(&Device::auto()?).simulate()?;
    let (kspace, truth) = (&scan.acquisition.kspace, &scan.truth);
    let sampled = kspace.not_equal(Complex32::ZERO).eval()?;
    let model = (Linop::mask(kspace.shape(), &sampled)?
        * Linop::fft_centered(kspace.shape(), &[0, 1])?
        * Linop::coil_maps(truth.shape(), &scan.maps)?)?;

    // The proximal map of a constraint is the nearest point that meets it, whatever the step.
    let outline = truth.abs().greater(0.0).eval()?;
    let constraint = Penalty::custom(1.0, |v, _step| v.update(|v| (v / v.abs().maximum(1.0)).masked(&outline)));

    for (name, penalty) in [("l2", Penalty::l2(0.001)), ("the constraint", constraint)] {
        let image = LeastSquares::new(&model, kspace)?.penalty(penalty).solve()?;
        println!("with {name}, the error is {:.3}", (&image - truth).norm().item()? / truth.norm().item()?);
    }
    Ok(())
}
