//! Puts a kernel of your own between two FFTs, as a chain that is planned once, launched often, and timed by stage.
//!
//! `cargo run --release --example chain`

use larmor::ops::{Chain, CpuLaunch, Fft, Kernel, Process, Random};
use larmor::{ArrayRef, Complex32, Device, Result};

/// Multiplies a centred spectrum by a Gaussian. larmor supplies `layouts`, `extent` and `position2`, which find an element
/// wherever its array keeps it.
const LOW_PASS: &str = "
    @group(0) @binding(0) var<storage, read> spectrum: array<vec2<f32>>;
    @group(0) @binding(1) var<storage, read_write> filtered: array<vec2<f32>>;
    @group(0) @binding(2) var<uniform> settings: Settings;
    struct Settings { radius: f32, gain: f32 }
    @compute @workgroup_size(16, 16) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        let size = vec2(extent(layouts.spectrum, 1u), extent(layouts.spectrum, 0u));
        if any(id.xy >= size) { return; }
        let k = (vec2<f32>(id.xy) - vec2<f32>(size / 2u)) / settings.radius;
        let value = spectrum[position2(layouts.spectrum, id.y, id.x)];
        filtered[position2(layouts.filtered, id.y, id.x)] = value * settings.gain * exp(-dot(k, k));
    }";

/// The kernel's parameters, laid out as its own `Settings` are.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::NoUninit)]
struct Settings {
    /// How many samples from the centre the filter has fallen to 1/e.
    radius: f32,
    gain: f32,
}

/// What `LOW_PASS` does, for a machine without a GPU.
fn low_pass_on_cpu(launch: &CpuLaunch) -> Result<()> {
    let settings: Settings = launch.parameters()?;
    let spectrum = launch.read::<Complex32>("spectrum")?.host()?;
    let frequency = |axis: usize, index: usize| (index as f32 - (spectrum.shape()[axis] / 2) as f32) / settings.radius;

    launch.for_each("filtered", |index, filtered: &mut Complex32| {
        let k_sq = frequency(0, index[0]).powi(2) + frequency(1, index[1]).powi(2);
        *filtered = spectrum[index] * settings.gain * (-k_sq).exp();
    })
}

/// The kernel as a stage of a chain, which is any `Process`.
struct LowPass {
    kernel: Kernel,
    settings: Settings,
}

impl Process<Complex32, Complex32> for LowPass {
    fn name(&self) -> &str {
        "low pass"
    }

    fn launch(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
        let height = input.shape()[0];
        let width = input.shape()[1];
        let launch = self.kernel.launch().read("spectrum", input).write("filtered", output);
        launch.parameters(&self.settings).run([width, height])
    }
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let shape = [192, 256];

    // Plan the chain.
    let kernel = Kernel::with_cpu_side(&device, LOW_PASS, low_pass_on_cpu)?;
    let low_pass = LowPass { kernel, settings: Settings { radius: 20.0, gain: 1.0 } };
    let smooth = Chain::<Complex32>::new(shape)
        .then(Fft::forward(&[0, 1]).centered())?
        .then(low_pass)?
        .then(Fft::inverse(&[0, 1]).centered())?;

    // The first launch compiles kernels and allocates arrays.
    let noise = Random::new(1).on(&device).normal::<Complex32>(shape)?;
    let mut smoothed = smooth.apply(&noise)?;

    // Later launches do neither, as a GPU's counters show.
    let after_first_launch = device.counters();
    for _ in 0..10 {
        smooth.launch(&noise, &mut smoothed)?;
    }
    println!("ten more launches on {device}: {:#?}", device.counters().since(&after_first_launch));

    for stage in smooth.launch_timed(&noise, &mut smoothed)? {
        println!("{:10} {:?}", stage.name, stage.duration);
    }
    let fraction_left = (smoothed.norm() / noise.norm()).item()?;
    println!("{:.1}% of the noise is left", 100.0 * fraction_left);
    Ok(())
}
