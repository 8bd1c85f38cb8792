//! Reconstructs a cine scan from an ISMRMRD or OpenCLIPER file with motion compensation, and saves it as a GIF.
//!
//! `cargo run --release --example scan_to_gif -- [SCAN [OUT.gif]]`
//!
//! Without a scan, it simulates one.

use larmor::mri::{Acquisition, Axis, AxisNames, Method, Phantom, Reconstruction, Sampling};
use larmor::picture::Picture;
use larmor::{Device, Error, Result, io};

fn main() -> Result<()> {
    let scan = match std::env::args().nth(1) {
        Some(scan_path) => Acquisition::load(scan_path)?,
        None => simulated_scan()?,
    };
    let gif_path = std::env::args().nth(2).unwrap_or("scan.gif".into());
    let device = Device::auto()?;

    let image = Reconstruction::default().method(Method::MotionCompensated).run(scan.on(&device))?;

    // Files differ in the order of their axes, so find them by name.
    let x = find_axis(&image.axes, Axis::X)?;
    let y = find_axis(&image.axes, Axis::Y)?;
    let time = find_axis(&image.axes, Axis::Time)?;
    let frames = Picture::default().plane(y, x).frame_axis(time).render_frames(&image.values)?;
    io::save(&gif_path, &frames)?;
    println!("wrote {gif_path}");
    Ok(())
}

/// Simulates 16 frames, each with a quarter of its lines.
fn simulated_scan() -> Result<Acquisition> {
    let phantom = Phantom::new(&[128, 128])?.frames(16).sampling(Sampling::VariableDensity(4.0));
    Ok(phantom.simulate()?.acquisition)
}

/// Returns the position of `axis` among `axes`, or an error if the image lacks it.
fn find_axis(axes: &AxisNames, axis: Axis) -> Result<usize> {
    axes.position(axis).ok_or_else(|| Error::invalid(format!("a cine series has x, y and time, not {axes}")))
}
