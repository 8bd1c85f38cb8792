//! Smooths each slice of a 64 MiB volume in an HDF5 file, within 16 MiB of memory.
//!
//! `cargo run --release --example out_of_core -- [FOLDER]`
//!
//! It writes `noisy.h5` and `smooth.h5` in the folder, which by default is the system's temporary one.

use std::path::{Path, PathBuf};

use larmor::io::{self, SaveOptions, Writer};
use larmor::ops::Random;
use larmor::stream::Pipeline;
use larmor::{Complex32, Device, NDArray, Result};

const SLICES: usize = 256;
const SIDE: usize = 256;
/// The axes within a slice. Axis 0 counts the slices.
const IN_PLANE: &[usize] = &[1, 2];
const MEBIBYTE: u64 = 1 << 20;

fn main() -> Result<()> {
    let folder = match std::env::args_os().nth(1) {
        Some(folder) => PathBuf::from(folder),
        None => std::env::temp_dir(),
    };
    let noisy_path = folder.join("noisy.h5");
    let smooth_path = folder.join("smooth.h5");
    write_noise(&noisy_path)?;

    // The pipeline cuts the volume into blocks of whole slices, as large as the limit allows.
    let volume = io::open(&noisy_path)?.variable("volume")?;
    let pipeline = Pipeline::new(&volume)
        .whole_axes(IN_PLANE)
        .on(&Device::auto()?)
        .max_memory(16 * MEBIBYTE)
        // A block, two transforms of it and the result take 3.5 times its bytes. The result is real, so it takes 0.5.
        .footprint(3.5, 0.5);

    let window = gaussian_window()?;
    let mut output = Writer::create(&smooth_path)?;
    let report = pipeline.save(&mut output, "volume", |_block, slices| smooth(&slices, &window))?;
    output.finish()?;
    println!("wrote {} in {} blocks", smooth_path.display(), report.blocks);
    Ok(())
}

/// Writes a volume of noise one slice at a time, so that it is never all in memory.
fn write_noise(path: &Path) -> Result<()> {
    let mut file = Writer::create(path)?;
    let chunk_per_slice = SaveOptions::default().chunk(&[1, SIDE, SIDE]);
    let mut volume = file.write_blocks("volume", [SLICES, SIDE, SIDE], &chunk_per_slice)?;
    for slice in 0..SLICES {
        let noise = Random::new(slice as u64).normal::<f32>([1, SIDE, SIDE])?;
        volume.write(&[slice, 0, 0], &noise)?;
    }
    volume.finish()?;
    file.finish()
}

/// Returns a low-pass filter for the centred spectrum of one slice.
fn gaussian_window() -> Result<NDArray<f32>> {
    let centre = (SIDE / 2) as f32;
    NDArray::from_fn([SIDE, SIDE], |index| {
        let distance = f32::hypot(index[0] as f32 - centre, index[1] as f32 - centre);
        (-(distance / 20.0).powi(2)).exp()
    })
}

/// Multiplies the spectrum of each slice by `window`.
fn smooth(slices: &NDArray<Complex32>, window: &NDArray<f32>) -> Result<NDArray<f32>> {
    let mut spectra = slices.fft_centered(IN_PLANE)?;
    spectra.update(|spectra| spectra * window)?;
    spectra.ifft_centered(IN_PLANE)?.real().eval()
}
