//! Smooths each slice of an HDF5 volume within 16 MiB of memory: `out_of_core [FOLDER]`.

use larmor::io::{self, SaveOptions, Writer};
use larmor::stream::Pipeline;
use larmor::{Complex32, Device, NDArray, Result};

const SLICES: usize = 256;
const SIDE: usize = 256;

fn main() -> Result<()> {
    let folder = std::env::args_os().nth(1).map_or_else(std::env::temp_dir, Into::into);
    let (noisy, smooth) = (folder.join("noisy.h5"), folder.join("smooth.h5"));

    // The volume is never in memory, not even to make it.
    let mut file = Writer::create(&noisy)?;
    let mut volume =
        file.write_blocks("volume", [SLICES, SIDE, SIDE], &SaveOptions::default().chunk(&[1, SIDE, SIDE]))?;
    for slice in 0..SLICES {
        volume.write(&[slice, 0, 0], &larmor::ops::Random::new(slice as u64).normal::<f32>([1, SIDE, SIDE])?)?;
    }
    volume.finish()?;
    file.finish()?;

    let from_centre = |index: usize| index as f32 - (SIDE / 2) as f32;
    let window =
        NDArray::from_fn([SIDE, SIDE], |i| (-(from_centre(i[0]).hypot(from_centre(i[1])) / 20.0).powi(2)).exp())?;
    let pipeline = Pipeline::new(&io::open(&noisy)?.variable("volume")?)
        .whole_axes(&[1, 2])
        .on(&Device::auto()?)
        .max_memory(16 << 20)
        // In blocks: the input, two transforms of it, and a real result.
        .footprint(3.5, 0.5);
    let mut file = Writer::create(&smooth)?;
    let report = pipeline.save(&mut file, "volume", |_, slices: NDArray<Complex32>| {
        let mut spectra = slices.fft_centered(&[1, 2])?;
        spectra.update(|spectra| spectra * &window)?;
        spectra.ifft_centered(&[1, 2])?.real().eval()
    })?;
    file.finish()?;
    println!("wrote {} in {} blocks", smooth.display(), report.blocks);
    Ok(())
}
