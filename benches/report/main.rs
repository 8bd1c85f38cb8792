//! Times the standard kernels on one device, and prints a line of `name<TAB>seconds` for each.
//!
//! `cargo bench --bench report -- [DEVICE] [--mib N] [--unchecked] [--only PREFIX].. [--kernel-times] [--read FILE]`. The scripts
//! in `benches/peers` run it beside other libraries. `--mib` raises every batch to N MiB, as a GPU needs to be measured.
//! `--kernel-times` adds comments that say where a GPU's time went. `--expression-threads`, `--fft-threads` and `--fft-lines` set
//! those options of the device.

mod dispatch;
mod scans;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use larmor::device::{Kind, Options, Selector};
use larmor::mri::{Acquisition, AxisNames, Method, Reconstruction};
use larmor::ops::{Fft, MatMul, Nufft, Random, Sampler, Trajectory};
use larmor::{Complex32, Device, NDArray, Result, TextureKind, io};

/// The batch, and the axes that are transformed.
const FFTS: [(usize, &[usize]); 5] =
    [(64, &[256, 256]), (64, &[320, 320]), (32, &[640, 368]), (64, &[230, 180]), (1, &[128, 128, 128])];

struct Bench {
    device: Device,
    mebibytes: Option<usize>,
    /// The starts of the names that are wanted, or none for all.
    only: Vec<String>,
    times_kernels: bool,
}

fn main() -> Result<()> {
    let mut bench = Bench { device: Device::cpu(), mebibytes: None, only: Vec::new(), times_kernels: false };
    let mut selector = Selector::Cpu;
    let mut options = Options::default();
    let mut files = Vec::new();
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut number =
            || arguments.next().and_then(|text| text.parse::<u32>().ok()).expect("the option takes a number");
        match argument.as_str() {
            "--bench" => {}
            "--unchecked" => options = options.shader_checks(false),
            "--expression-threads" => options = options.expression_threads(number()),
            "--fft-threads" => options = options.fft_threads(number()),
            "--fft-lines" => options = options.fft_lines(number()),
            "--mib" => bench.mebibytes = Some(number() as usize),
            "--only" => bench.only.push(arguments.next().expect("--only takes the start of a name")),
            "--kernel-times" => bench.times_kernels = true,
            "--read" => files.extend(arguments.next().map(PathBuf::from)),
            device => selector = device.parse()?,
        }
    }
    bench.device = Device::open_with(&selector, &options)?;
    if bench.times_kernels {
        bench.device.time_kernels(true)?;
    }
    println!("# {}", bench.device);
    bench.dispatch()?;
    FFTS.iter().try_for_each(|&(batch, lengths)| bench.fft(batch, lengths))?;
    bench.expressions()?;
    bench.matmul()?;
    bench.warp()?;
    bench.nufft()?;
    bench.direct()?;
    bench.iterative()?;
    for path in files {
        bench.time(&format!("read {}", path.file_name().unwrap_or_default().display()), || {
            io::load_any(&path).map(drop)
        })?;
    }
    bench.transfers()
}

impl Bench {
    /// Complex data of shape `[batch, lengths..]`.
    fn data(&self, batch: usize, lengths: &[usize]) -> Result<NDArray<Complex32>> {
        let item_bytes = size_of::<Complex32>() * lengths.iter().product::<usize>();
        let batch = self.mebibytes.map_or(batch, |mebibytes| ((mebibytes << 20) / item_bytes).max(1));
        Random::new(1).on(&self.device).uniform(larmor::shape![batch, lengths])
    }

    fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|start| name.starts_with(start))
    }

    /// Prints the median time of `work` after a warm-up. A GPU gets several launches at once, to hide their latency.
    fn time(&self, name: &str, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        let kind = self.device.adapter().map(|adapter| adapter.kind);
        let launches = if matches!(kind, None | Some(Kind::Software)) { 1 } else { 4 };
        let mut round = || -> Result<f64> {
            let started = Instant::now();
            (0..launches).try_for_each(|_| work())?;
            self.device.finish()?;
            Ok(started.elapsed().as_secs_f64() / f64::from(launches))
        };
        let warm_up = round()?;
        let (mut seconds, started) = (Vec::new(), Instant::now());
        if kind == Some(Kind::Software) {
            // Its times say nothing, and repeating them would take many minutes.
            seconds.push(warm_up);
        } else {
            while seconds.len() < 3 || started.elapsed() < Duration::from_secs(1) {
                seconds.push(round()?);
            }
        }
        seconds.sort_by(f64::total_cmp);
        println!("{name}\t{:.6}", seconds[seconds.len() / 2]);
        if self.times_kernels {
            self.device.take_kernel_times()?;
            work()?;
            self.print_kernel_times()?;
        }
        Ok(())
    }

    fn print_kernel_times(&self) -> Result<()> {
        for kernel in self.device.take_kernel_times()? {
            let seconds = kernel.duration.as_secs_f64();
            let size = format!("{} x {}", kernel.workgroups, kernel.threads);
            println!("#   {seconds:.6} s in {:4} dispatches of {size:>12} threads: {}", kernel.dispatches, kernel.name);
        }
        Ok(())
    }

    fn dispatch(&self) -> Result<()> {
        if self.wants("dispatch")
            && let Some(seconds) = dispatch::measure(&self.device)?
        {
            println!("dispatch of an expression\t{:.9}", seconds.expression);
            println!("dispatch in bare wgpu\t{:.9}", seconds.bare);
        }
        Ok(())
    }

    fn fft(&self, batch: usize, lengths: &[usize]) -> Result<()> {
        let name = format!("fft {}", lengths.iter().map(usize::to_string).collect::<Vec<_>>().join("x"));
        if !self.wants(&name) {
            return Ok(());
        }
        let input = self.data(batch, lengths)?;
        let (mut output, fft) = (NDArray::zeros_like(&input)?, Fft::forward(&Vec::from_iter(1..input.rank())));
        self.time(&name, || fft.apply_into(&input, &mut output))
    }

    fn expressions(&self) -> Result<()> {
        if !self.wants("expression") {
            return Ok(());
        }
        let data = || self.data(32, &[16, 256 * 256]);
        let (a, b, c) = (data()?, data()?, data()?);
        let (mut output, mut sums) = (NDArray::zeros_like(&a)?, a.sum(&[1]).eval()?);
        self.time("expression copy", || output.assign(&a))?;
        self.time("expression a*conj(b)+c", || output.assign(&a * b.conj() + &c))?;
        self.time("expression sum(a*conj(b)+c)", || sums.assign((&a * b.conj() + &c).sum(&[1])))
    }

    fn matmul(&self) -> Result<()> {
        if !self.wants("matmul") {
            return Ok(());
        }
        let side = self.mebibytes.map_or(1024, |mebibytes| 128 * mebibytes.isqrt());
        let a = Random::new(1).on(&self.device).uniform::<Complex32>([side, side])?;
        let (real, mut product) = (a.real().eval()?, NDArray::zeros_like(&a)?);
        let mut real_product = NDArray::zeros_like(&a)?;
        self.time(&format!("matmul f32 {side}"), || MatMul::default().apply_into(&real, &real, &mut real_product))?;
        self.time(&format!("matmul c32 {side}"), || MatMul::default().apply_into(&a, &a, &mut product))
    }

    fn warp(&self) -> Result<()> {
        if !self.wants("warp") {
            return Ok(());
        }
        let images = self.data(16, &[512, 512])?;
        let field = NDArray::from_fn([512, 512, 2], |i| 4.0 * (i[1 - i[2]] as f32 / 40.0).sin())?;
        let warp = || Sampler::linear().warp(&images, &[1, 2], &field).map(drop);
        self.time("warp", warp)?;
        self.time("warp adjoint", || Sampler::linear().warp_adjoint(&images, &[1, 2], &field).map(drop))?;
        if self.device.adapter().is_some() {
            images.upload_texture(TextureKind::D2Array)?;
            self.time("warp from a texture", warp)?;
        }
        Ok(())
    }

    /// From k-space that is already on the device. Its copy is part of the time, since `combine` consumes it.
    fn direct(&self) -> Result<()> {
        if !self.wants("direct") {
            return Ok(());
        }
        let kspace = self.data(24, &[16, 256, 256])?;
        let (maps, axes) = (kspace.view().index_axis(0, 0)?.copy()?, "time,coil,y,x".parse::<AxisNames>()?);
        let combine = Reconstruction::default().method(Method::Combine);
        self.time("direct", || {
            combine.run(Acquisition::new(kspace.copy()?, axes.clone())?.with_maps(maps.copy()?)?).map(drop)
        })
    }

    fn nufft(&self) -> Result<()> {
        if !self.wants("nufft") {
            return Ok(());
        }
        let nufft = Nufft::new(&Trajectory::radial([256, 256], 402, 512), &[256, 256])?;
        let mut images = Random::new(1).on(&self.device).uniform([8, 256, 256])?;
        let mut samples = nufft.forward(&images)?;
        self.time("nufft forward", || nufft.forward_into(&images, &mut samples))?;
        self.time("nufft adjoint", || nufft.adjoint_into(&samples, &mut images))
    }

    /// Fifty iterations with their set-up, from data and maps that are already on the device.
    fn iterative(&self) -> Result<()> {
        for workload in scans::workloads()?.iter().filter(|workload| self.wants(workload.name)) {
            let scan = workload.scan(&self.device)?;
            let reconstruction = workload.reconstruction(50)?;
            self.time(workload.name, || reconstruction.run(scan.copy()?).map(drop))?;
        }
        Ok(())
    }

    fn transfers(&self) -> Result<()> {
        if self.device.adapter().is_none() || !self.wants("upload and download") {
            return Ok(());
        }
        let mut array = self.data(32, &[1 << 20])?;
        self.time("upload", || array.host_mut().map(drop).and_then(|()| array.upload()))?;
        // Writing one element on the device makes the host's whole copy stale.
        self.time("download", || {
            array.view_mut().index_axis(0, 0)?.index_axis(0, 0)?.assign(Complex32::ONE)?;
            array.host().map(drop)
        })
    }
}
