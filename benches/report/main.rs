//! Times the standard kernels on one device, and prints a line of `name<TAB>seconds` for each.
//!
//! `cargo bench --bench report -- [DEVICE] [--mib N] [--unchecked] [--only PREFIX].. [--kernel-times] [--read FILE] [--scan FILE]`.
//! The scripts in `benches/peers` run it beside other libraries. `--mib` raises every batch to N MiB, as a GPU needs to be measured.
//! `--kernel-times` adds comments that say where a GPU's time went. `--expression-threads`, `--fft-threads` and `--fft-lines` set
//! those options of the device.

mod arguments;
mod dispatch;
mod library;
mod scans;
mod timer;

use std::path::Path;

use larmor::mri::{Acquisition, AxisNames, Method, Reconstruction};
use larmor::ops::{Fft, MatMul, Nufft, Random, Sampler, Trajectory};
use larmor::{Complex32, Device, NDArray, Result, TextureKind, io};

use arguments::Arguments;
use timer::Timer;

/// The batch and the transformed lengths of each FFT.
const FFTS: [(usize, &[usize]); 6] = [
    (64, &[256, 256]),
    (64, &[320, 320]),
    (32, &[640, 368]),
    (64, &[230, 180]),
    (1, &[128, 128, 128]),
    (1, &[1 << 22]),
];

/// The rows of the report, as one method for each group of them.
struct Report {
    device: Device,
    timer: Timer,
    arguments: Arguments,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse()?;
    let device = Device::open_with(&arguments.selector, &arguments.device_options)?;
    if arguments.times_kernels {
        device.time_kernels(true)?;
    }
    println!("# {device}");

    let timer = Timer { device: device.clone(), times_kernels: arguments.times_kernels };
    let report = Report { device, timer, arguments };
    report.dispatch()?;
    for (batch, lengths) in FFTS {
        report.fft(batch, lengths)?;
        report.real_fft(batch, lengths)?;
    }
    report.expressions()?;
    report.matmul()?;
    report.warp()?;
    report.nufft()?;
    report.direct()?;
    report.iterative()?;
    report.library()?;
    for path in &report.arguments.files {
        report.read(path)?;
    }
    for path in &report.arguments.scans {
        report.timer.time("scan", || Acquisition::load(path).map(drop))?;
    }
    report.transfers()
}

/// Writes `lengths` as in `256x256`.
fn as_text(lengths: &[usize]) -> String {
    let words: Vec<String> = lengths.iter().map(usize::to_string).collect();
    words.join("x")
}

impl Report {
    /// Returns random data of shape `[batch, lengths..]`, or with the batch that `--mib` asks for.
    fn data(&self, mut batch: usize, lengths: &[usize]) -> Result<NDArray<Complex32>> {
        if let Some(mebibytes) = self.arguments.mebibytes {
            let item_bytes = size_of::<Complex32>() * lengths.iter().product::<usize>();
            batch = ((mebibytes << 20) / item_bytes).max(1);
        }
        Random::new(1).on(&self.device).uniform(larmor::shape![batch, lengths])
    }

    /// Returns whether `--only` lets the rows called `name` through.
    fn wants(&self, name: &str) -> bool {
        let only = &self.arguments.only;
        only.is_empty() || only.iter().any(|start| name.starts_with(start))
    }

    /// Times what a dispatch costs the host, if the device is a GPU.
    fn dispatch(&self) -> Result<()> {
        if self.wants("dispatch")
            && let Some(seconds) = dispatch::measure(&self.device)?
        {
            println!("dispatch of an expression\t{:.9}", seconds.expression);
            println!("dispatch in bare wgpu\t{:.9}", seconds.bare);
        }
        Ok(())
    }

    /// Times `batch` FFTs over axes of `lengths`.
    fn fft(&self, batch: usize, lengths: &[usize]) -> Result<()> {
        let name = format!("fft {}", as_text(lengths));
        if !self.wants(&name) {
            return Ok(());
        }
        let input = self.data(batch, lengths)?;
        let mut output = NDArray::zeros_like(&input)?;
        let axes: Vec<usize> = (1..input.rank()).collect();
        let fft = Fft::forward(&axes);
        self.timer.time(&name, || fft.apply_into(&input, &mut output))
    }

    /// Times as many FFTs of real data as [`Self::fft`] does of complex data.
    fn real_fft(&self, batch: usize, lengths: &[usize]) -> Result<()> {
        let name = format!("rfft {}", as_text(lengths));
        if !self.wants(&name) {
            return Ok(());
        }
        let input = self.data(batch, lengths)?.real().eval()?;
        let axes: Vec<usize> = (1..input.rank()).collect();
        let fft = Fft::forward(&axes);
        let mut output = fft.real_to_complex(&input)?;
        self.timer.time(&name, || fft.real_to_complex_into(&input, &mut output))
    }

    fn expressions(&self) -> Result<()> {
        if !self.wants("expression") {
            return Ok(());
        }
        let coil_images = || self.data(32, &[16, 256 * 256]);
        let a = coil_images()?;
        let b = coil_images()?;
        let c = coil_images()?;
        let mut output = NDArray::zeros_like(&a)?;
        let mut sums = a.sum(1).eval()?;

        self.timer.time("expression copy", || output.assign(&a))?;
        self.timer.time("expression a*conj(b)+c", || output.assign(&a * b.conj() + &c))?;
        self.timer.time("expression sum(a*conj(b)+c)", || sums.assign((&a * b.conj() + &c).sum(1)))?;
        self.timer.time("expression sum of rows", || a.sum(2).eval().map(drop))?;
        self.timer.time("expression norm", || a.norm().eval().map(drop))
    }

    fn matmul(&self) -> Result<()> {
        if !self.wants("matmul") {
            return Ok(());
        }
        let side = match self.arguments.mebibytes {
            Some(mebibytes) => 128 * mebibytes.isqrt(),
            None => 1024,
        };
        let complex = Random::new(1).on(&self.device).uniform::<Complex32>([side, side])?;
        let real = complex.real().eval()?;
        let mut complex_product = NDArray::zeros_like(&complex)?;
        let mut real_product = NDArray::zeros_like(&complex)?;

        let square_real = || MatMul::default().apply_into(&real, &real, &mut real_product);
        self.timer.time(&format!("matmul f32 {side}"), square_real)?;
        let square_complex = || MatMul::default().apply_into(&complex, &complex, &mut complex_product);
        self.timer.time(&format!("matmul c32 {side}"), square_complex)
    }

    fn warp(&self) -> Result<()> {
        if !self.wants("warp") {
            return Ok(());
        }
        let images = self.data(16, &[512, 512])?;
        // The displacement along each axis is a wave along the other.
        let field = NDArray::from_fn([512, 512, 2], |i| 4.0 * (i[1 - i[2]] as f32 / 40.0).sin())?;

        let warp = || Sampler::linear().warp(&images, &[1, 2], &field).map(drop);
        self.timer.time("warp", warp)?;
        self.timer.time("warp adjoint", || Sampler::linear().warp_adjoint(&images, &[1, 2], &field).map(drop))?;
        if self.device.adapter().is_some() {
            images.upload_texture(TextureKind::D2Array)?;
            self.timer.time("warp from a texture", warp)?;
        }
        Ok(())
    }

    fn nufft(&self) -> Result<()> {
        if !self.wants("nufft") {
            return Ok(());
        }
        let nufft = Nufft::new(&Trajectory::radial([256, 256], 402, 512), &[256, 256])?;
        let mut images = Random::new(1).on(&self.device).uniform([8, 256, 256])?;
        let mut samples = nufft.forward(&images)?;

        self.timer.time("nufft forward", || nufft.forward_into(&images, &mut samples))?;
        self.timer.time("nufft adjoint", || nufft.adjoint_into(&samples, &mut images))
    }

    /// Times an inverse FFT and a coil combination, from k-space that is already on the device.
    fn direct(&self) -> Result<()> {
        if !self.wants("direct") {
            return Ok(());
        }
        let kspace = self.data(24, &[16, 256, 256])?;
        let maps = kspace.view().index_axis(0, 0)?.copy()?;
        let axes: AxisNames = "time,coil,y,x".parse()?;
        let combine = Reconstruction::default().method(Method::Combine);

        self.timer.time("direct", || {
            // The copies are part of the time, since a reconstruction uses up its scan.
            let scan = Acquisition::new(kspace.copy()?, axes.clone())?.with_maps(maps.copy()?)?;
            combine.run(scan).map(drop)
        })
    }

    /// Times fifty iterations of each workload, from data and maps that are already on the device. One row includes their set-up. The
    /// other is without it, as the peers' are: it is the time of a hundred iterations less that of fifty.
    fn iterative(&self) -> Result<()> {
        // A software adapter's times say nothing, and fifty iterations would take it many minutes.
        let iterations = if self.timer.is_on_software() { 1 } else { 50 };
        for workload in scans::workloads()?.iter().filter(|workload| self.wants(workload.name)) {
            let scan = workload.scan(&self.device)?;
            let once = workload.reconstruction(iterations)?;
            let twice = workload.reconstruction(2 * iterations)?;
            let run = |reconstruction: &Reconstruction| reconstruction.run(scan.copy()?).map(drop);

            let whole = self.timer.median_seconds(|| run(&once))?;
            let longer = self.timer.median_seconds(|| run(&twice))?;
            timer::print_row(workload.name, longer - whole);
            timer::print_row(&format!("{} with set-up", workload.name), whole);
            self.timer.explain(|| run(&once))?;
        }
        Ok(())
    }

    /// Times loading the array in the file at `path`.
    fn read(&self, path: &Path) -> Result<()> {
        let name = format!("read {}", path.file_name().unwrap_or_default().display());
        self.timer.time(&name, || io::load_any(path).map(drop))
    }

    /// Times copying an array to the device and back, if the device is a GPU.
    fn transfers(&self) -> Result<()> {
        if self.device.adapter().is_none() || !self.wants("upload and download") {
            return Ok(());
        }
        let mut array = self.data(32, &[1 << 20])?;
        self.timer.time("upload", || {
            // Borrowing the host's copy to write makes the device's stale.
            array.host_mut()?;
            array.upload()
        })?;
        self.timer.time("download", || {
            // Writing one element on the device makes the host's whole copy stale.
            array.view_mut().index_axis(0, 0)?.index_axis(0, 0)?.assign(Complex32::ONE)?;
            array.host().map(drop)
        })
    }
}
