//! A regulariser of one's own, given by its proximal map: the image is 0 outside a known outline, and at most 1 in magnitude.
//!
//! Run it with `cargo run --release --example own_regulariser`.

use larmor::mri::{Phantom, Sampling};
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Device, Result};

fn main() -> Result<()> {
    let phantom = Phantom::new(&[128, 128])?.coils(2).sampling(Sampling::VariableDensity(2.5)).noise(0.002);
    let simulation = phantom.on(&Device::auto()?).simulate()?;
    let truth = simulation.truth;
    let scan = simulation.acquisition.with_maps(simulation.maps)?;
    let encoding = scan.encoding()?;

    // The proximal map of a constraint is the nearest point that meets it, whatever the step.
    let outline = truth.abs().greater(0.0).eval()?;
    let constraint = Penalty::custom(1.0, |v, _step| v.update(|v| (v / v.abs().maximum(1.0)).masked(&outline)));

    for (name, penalty) in [("l2", Penalty::l2(0.001)), ("the constraint", constraint)] {
        let image = LeastSquares::new(&encoding, &scan.kspace)?.penalty(penalty).solve()?;
        let error = (&image - &truth).norm().item()? / truth.norm().item()?;
        println!("with {name}, the error is {error:.3}");
    }
    Ok(())
}
