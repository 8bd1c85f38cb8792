//! A k-space correction and a penalty of one's own, on a scanner's file: `cargo run --release --example own_steps scan.h5 image.png`

use larmor::job::Job;
use larmor::mri::{Acquisition, Axis, ImageLayout, Reconstruction};
use larmor::ops::Wavelet;
use larmor::solve::Penalty;
use larmor::{Error, Result};

/// Drops each sample that is ten times as strong as its two neighbours along the readout together.
fn remove_spikes(mut scan: Acquisition) -> Result<Acquisition> {
    let readout = scan.axes.position(Axis::Sample).or(scan.axes.position(Axis::X));
    let strength = scan.kspace.abs().eval()?;
    let neighbours = (&strength.roll(readout.as_slice(), &[1])? + &strength.roll(readout.as_slice(), &[-1])?).eval()?;
    scan.kspace.update(|kspace| kspace.masked(strength.less_equal(&neighbours * 10.0)))?;
    Ok(scan)
}

/// Sparsity in Haar's wavelet, with a threshold that starts high and falls as the iterations go on.
fn falling_threshold(image: &ImageLayout) -> Result<Penalty<'static>> {
    let wavelet = Wavelet::haar(&image.space());
    Ok(Penalty::stateful(0.002, move |image, threshold, iteration| {
        let threshold = threshold * (1.0 + 10.0 * 0.8f32.powi(iteration as i32));
        wavelet.forward_in_place(image)?;
        image.update(|coefficients| coefficients.soft_threshold(threshold))?;
        wavelet.inverse_in_place(image)
    }))
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [scan, image] = arguments.as_slice() else { return Err(Error::invalid("name a scan and its image")) };
    let reconstruction = Reconstruction::default().correction(remove_spikes).penalty(falling_threshold);
    let outcome = Job::new(scan, image).reconstruction(reconstruction).run()?;
    for remark in outcome.remarks {
        eprintln!("{remark}");
    }
    Ok(())
}
