//! Runs the main workloads once, and leaves their kernels in a folder for `make shader-report`: the WGSL of each, and
//! `kernels.tsv`, which says how each workload launched them.

#[path = "report/scans.rs"]
mod scans;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;

use larmor::device::{Options, Selector};
use larmor::mri::{Espirit, Phantom};
use larmor::ops::{Fft, LowRank, Nufft, Trajectory};
use larmor::solve::Penalty;
use larmor::{Complex32, Device, NDArray};

/// The tenth iteration has kernels of its own, which measure convergence.
const ITERATIONS: usize = 10;

/// The text of `kernels.tsv`, as it grows, and the device whose launches it lists.
struct Listing {
    device: Device,
    table: String,
}

impl Listing {
    /// Runs `work`, and adds a row for each kernel that it launched.
    fn add<T>(&mut self, workload: &str, work: impl FnOnce() -> larmor::Result<T>) -> Result<(), Box<dyn Error>> {
        // Forget what earlier work launched.
        self.device.take_kernel_times()?;
        work()?;

        let mut kernels = self.device.take_kernel_times()?;
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        for kernel in kernels {
            let size = format!("{}\t{}", kernel.workgroups, kernel.threads);
            writeln!(self.table, "{workload}\t{}\t{}.wgsl\t{size}", kernel.family, kernel.name)?;
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo adds `--bench` to the arguments.
    let Some(folder) = std::env::args().skip(1).find(|argument| argument != "--bench") else {
        println!("this takes a folder, and `make shader-report` runs it");
        return Ok(());
    };
    let folder = PathBuf::from(folder);

    // NVIDIA's Vulkan driver gives no more workgroup memory than this.
    let options = Options::default().shader_folder(&folder).workgroup_bytes(48 << 10);
    let device = Device::open_with(&Selector::Gpu, &options)?;
    device.time_kernels(true)?;
    let mut listing = Listing { device: device.clone(), table: "workload\tkernel\tfile\tworkgroups\tthreads\n".into() };

    for workload in scans::workloads()? {
        if workload.slices > 1 {
            continue;
        }
        let scan = workload.scan(&Device::cpu())?.on(&device);
        listing.add(workload.name, || workload.reconstruction(ITERATIONS)?.run(scan))?;
    }

    let scan = Phantom::new(&[320, 320])?.coils(16).simulate()?.acquisition.on(&device);
    listing.add("ESPIRiT", || Espirit::default().maps(&scan))?;

    for [rows, columns] in [[256, 256], [320, 320], [640, 368], [230, 180]] {
        let mut images = NDArray::<Complex32>::zeros([32, rows, columns])?.on(&device);
        listing.add(&format!("FFT {rows} x {columns}"), || Fft::forward(&[1, 2]).apply_in_place(&mut images))?;
    }

    let nufft = Nufft::new(&Trajectory::radial([256, 256], 402, 512), &[256, 256])?;
    let images = NDArray::<Complex32>::zeros([8, 256, 256])?.on(&device);
    listing.add("NUFFT", || nufft.adjoint(&nufft.forward(&images)?))?;

    let mut echoes = NDArray::<Complex32>::zeros([16, 128, 128])?.on(&device);
    let low_rank = Penalty::low_rank(1.0, LowRank::new(0, &[1, 2]).block(5));
    listing.add("low rank", || low_rank.shrink(&mut echoes, 1.0, 0))?;

    let line = NDArray::<f32>::zeros(1 << 14)?.on(&device);
    listing.add("sort", || line.sort(0))?;
    listing.add("argsort", || line.argsort(0))?;

    let picture = NDArray::<f32>::zeros([256, 256])?.on(&device);
    let kernel = NDArray::full([5, 5], 1.0f32)?;
    listing.add("Gaussian filter", || picture.gaussian_filter(2.0))?;
    listing.add("5 x 5 convolution", || picture.convolve(&kernel))?;
    listing.add("5 x 5 median", || picture.median_filter(5))?;

    std::fs::write(folder.join("kernels.tsv"), listing.table)?;
    Ok(())
}
