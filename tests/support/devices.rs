//! The devices that tests run on. These environment variables change them:
//!
//! | variable | effect |
//! | --- | --- |
//! | `LARMOR_TEST_GPU` | names the adapter, in place of the best one |
//! | `LARMOR_TEST_SHADERS` | names a folder that gets the WGSL of every kernel |
//! | `LARMOR_TEST_WEBGPU` | gives [`fresh_gpu`] and [`gpu`] WebGPU's default limits, which wgpu then enforces |
//! | `LARMOR_TEST_UNCHECKED` | opens every GPU with `shader_checks(false)` |
//! | `LARMOR_TEST_CPU_ONLY` | for Valgrind: the CPU stands in for the two shared GPUs, and a test that opens its own fails |

use std::sync::LazyLock;

use larmor::device::{Options, Selector};
use larmor::{Device, wgpu};

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

fn is_cpu_only() -> bool {
    is_set("LARMOR_TEST_CPU_ONLY")
}

/// Keeps the driver out of a run under Valgrind. It also fails any other run that has been left without a GPU by mistake.
fn assert_gpu_is_allowed() {
    assert!(!is_cpu_only(), "LARMOR_TEST_CPU_ONLY is set, but this test needs a GPU: see NEED_A_GPU in the Makefile");
}

/// Adds to `options` what the environment asks of every GPU in this run.
fn with_run_settings(mut options: Options) -> Options {
    if let Some(folder) = std::env::var_os("LARMOR_TEST_SHADERS") {
        options = options.shader_folder(folder);
    }
    if is_set("LARMOR_TEST_UNCHECKED") {
        options = options.shader_checks(false);
    }
    options
}

/// Opens a GPU with `options` for one test alone. It fails the test if there is no adapter.
pub fn open_gpu(options: Options) -> Device {
    assert_gpu_is_allowed();
    let selector = match std::env::var("LARMOR_TEST_GPU") {
        Ok(name) => name.parse().unwrap(),
        Err(_) => Selector::Gpu,
    };
    let options = with_run_settings(options);
    let device = Device::open_with(&selector, &options).expect("GPU tests need an adapter, if only lavapipe");
    assert!(device.adapter().is_some(), "LARMOR_TEST_GPU must name a GPU");
    device
}

/// Opens a wgpu device as an application would: at WebGPU's default limits, with those `wanted` features that the adapter has.
pub fn applications_device(wanted: wgpu::Features) -> (wgpu::Device, wgpu::Queue) {
    // Dropping an instance unloads the driver under the other tests' threads.
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        })
    });
    assert_gpu_is_allowed();
    let adapter = pollster::block_on(INSTANCE.request_adapter(&Default::default())).unwrap();
    let descriptor = wgpu::DeviceDescriptor { required_features: wanted & adapter.features(), ..Default::default() };
    pollster::block_on(adapter.request_device(&descriptor)).unwrap()
}

/// Adopts an application's device, with the settings that the environment asks for.
pub fn adopt_gpu(device: wgpu::Device, queue: wgpu::Queue) -> Device {
    larmor::interop::adopt_device(device, queue, &with_run_settings(Options::default())).unwrap()
}

/// Opens a GPU for one test alone, so that its counters count only that test's work.
pub fn fresh_gpu() -> Device {
    if !is_set("LARMOR_TEST_WEBGPU") {
        return open_gpu(Options::default());
    }
    let features = wgpu::Features::TIMESTAMP_QUERY
        | wgpu::Features::FLOAT32_FILTERABLE
        | wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES;
    let (device, queue) = applications_device(features);
    adopt_gpu(device, queue)
}

/// The GPU that tests share, so that kernels are compiled once.
pub fn gpu() -> Device {
    static GPU: LazyLock<Device> = LazyLock::new(fresh_gpu);
    if is_cpu_only() { Device::cpu() } else { GPU.clone() }
}

/// A shared GPU with low limits: arrays of a few thousand elements span several bindings, dispatches have several rows, and
/// workgroups are small.
pub fn cramped_gpu() -> Device {
    static GPU: LazyLock<Device> = LazyLock::new(|| open_gpu(low_limits()));
    if is_cpu_only() { Device::cpu() } else { GPU.clone() }
}

fn low_limits() -> Options {
    Options::default()
        .binding_bytes(10_000)
        .workgroup_bytes(16 << 10)
        .workgroups_per_dimension(12)
        .expression_threads(64)
        .fft_threads(64)
        .fft_lines(8)
}

/// The CPU and the shared GPU.
pub fn both_back_ends() -> [Device; 2] {
    [Device::cpu(), gpu()]
}

/// The CPU and both shared GPUs.
pub fn all_devices() -> [Device; 3] {
    [Device::cpu(), gpu(), cramped_gpu()]
}

/// The seeds and devices of a random test: the seeds below `on_cpu` with the CPU, and then those below `on_gpus` with the two
/// shared GPUs in turn. The GPUs are given fewer, because each new shape costs them a compilation.
pub fn seeded_devices(on_cpu: u64, on_gpus: u64) -> impl Iterator<Item = (u64, Device)> {
    let cpu_cases = (0..on_cpu).map(|seed| (seed, Device::cpu()));
    let gpu_cases = (0..on_gpus).zip([gpu(), cramped_gpu()].into_iter().cycle());
    cpu_cases.chain(gpu_cases)
}
