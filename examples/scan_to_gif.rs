//! From a cine scan in an ISMRMRD or OpenCLIPER file to a GIF, with motion compensation: `scan_to_gif [SCAN [OUT.gif]]`.
//!
//! Without a scan, it simulates one.

use larmor::mri::{Acquisition, Axis, Method, Phantom, Reconstruction, Sampling};
use larmor::picture::Picture;
use larmor::{Device, Error, Result, io};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let scan = match arguments.next() {
        Some(path) => Acquisition::load(path)?,
        None => Phantom::new(&[128, 128])?.frames(16).sampling(Sampling::VariableDensity(4.0)).simulate()?.acquisition,
    };
    let image = Reconstruction::default().method(Method::MotionCompensated).run(scan.on(&Device::auto()?))?;

    let [Some(x), Some(y), Some(time)] = [Axis::X, Axis::Y, Axis::Time].map(|axis| image.axes.position(axis)) else {
        return Err(Error::invalid(format!("a cine series has x, y and time, not {}", image.axes)));
    };
    let path = arguments.next().unwrap_or("scan.gif".into());
    io::save(&path, &Picture::default().plane(y, x).frame_axis(time).render_frames(&image.values)?)?;
    println!("wrote {path}");
    Ok(())
}
