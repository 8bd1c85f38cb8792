//! What the test binaries share: devices, random data, double-precision references, and running the program.

#![allow(dead_code, reason = "each test binary uses a part")]

#[cfg(feature = "hdf5")]
pub mod ismrmrd;
#[cfg(feature = "cli")]
pub mod program;
pub mod reference;

use std::sync::LazyLock;

use larmor::device::{Options, Selector};
use larmor::ndarray::{ArrayD, ArrayViewD};
use larmor::{ArrayRef, Complex32, Complex64, Device, Element, NDArray, Shape, wgpu};

/// A GPU of the caller's own, for tests that count. `LARMOR_TEST_GPU` names another than the best. There must be one.
pub fn open_gpu(options: Options) -> Device {
    let selector = std::env::var("LARMOR_TEST_GPU").map_or(Selector::Gpu, |name| name.parse().unwrap());
    let device =
        Device::open_with(&selector, &keeping_shaders(options)).expect("GPU tests need an adapter, if only lavapipe");
    assert!(device.adapter().is_some(), "LARMOR_TEST_GPU must name a GPU");
    device
}

fn keeping_shaders(options: Options) -> Options {
    std::env::var_os("LARMOR_TEST_SHADERS").into_iter().fold(options, Options::shader_folder)
}

/// An application's device, at WebGPU's default limits.
pub fn applications_device(wanted: wgpu::Features) -> (wgpu::Device, wgpu::Queue) {
    // Dropping an instance unloads the driver under the other tests' threads.
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        })
    });
    let adapter = pollster::block_on(INSTANCE.request_adapter(&Default::default())).unwrap();
    let descriptor = wgpu::DeviceDescriptor { required_features: wanted & adapter.features(), ..Default::default() };
    pollster::block_on(adapter.request_device(&descriptor)).unwrap()
}

/// With `LARMOR_TEST_WEBGPU` set, it has WebGPU's default limits, which wgpu then enforces.
pub fn fresh_gpu() -> Device {
    if std::env::var_os("LARMOR_TEST_WEBGPU").is_none() {
        return open_gpu(Options::default());
    }
    use wgpu::Features as Feature;
    let (device, queue) = applications_device(
        Feature::TIMESTAMP_QUERY | Feature::FLOAT32_FILTERABLE | Feature::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES,
    );
    larmor::interop::adopt_device(device, queue, &keeping_shaders(Options::default())).unwrap()
}

/// Shared, so that kernels are compiled once.
pub fn gpu() -> Device {
    static GPU: LazyLock<Device> = LazyLock::new(fresh_gpu);
    GPU.clone()
}

/// A GPU on which arrays of a few thousand elements span several bindings, dispatches have several rows, and workgroups are small.
pub fn cramped_gpu() -> Device {
    let options = || {
        Options::default()
            .binding_bytes(10_000)
            .workgroup_bytes(16 << 10)
            .workgroups_per_dimension(12)
            .expression_threads(64)
            .fft_threads(64)
            .fft_lines(8)
    };
    static GPU: std::sync::OnceLock<Device> = std::sync::OnceLock::new();
    GPU.get_or_init(|| open_gpu(options())).clone()
}

pub fn both_back_ends() -> [Device; 2] {
    [Device::cpu(), gpu()]
}

pub fn all_devices() -> [Device; 3] {
    [Device::cpu(), gpu(), cramped_gpu()]
}

/// Seeds from 0 on the CPU, and again on the two GPUs in turn, where each new shape costs a compilation.
pub fn seeded_devices(on_cpu: u64, on_gpus: u64) -> impl Iterator<Item = (u64, Device)> {
    let gpus = (0..on_gpus).zip([gpu(), cramped_gpu()].into_iter().cycle());
    (0..on_cpu).zip(std::iter::repeat(Device::cpu())).chain(gpus)
}

/// Parts from -1 to 1.
pub fn random_complex(shape: impl Into<Shape>, seed: u64) -> NDArray<Complex32> {
    let mut random = fastrand::Rng::with_seed(seed);
    NDArray::from_fn(shape, |_| Complex32::new(2.0 * random.f32() - 1.0, 2.0 * random.f32() - 1.0)).unwrap()
}

pub fn random_real(shape: impl Into<Shape>, seed: u64) -> NDArray<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    NDArray::from_fn(shape, |_| 2.0 * random.f32() - 1.0).unwrap()
}

/// An element as a double-precision complex number, without the library's casts.
pub trait Wide: Element {
    fn wide(self) -> Complex64;
}

macro_rules! wide_reals {
    ($($type:ty)*) => {$(
        impl Wide for $type {
            fn wide(self) -> Complex64 {
                Complex64::new(self as f64, 0.0)
            }
        }
    )*};
}
wide_reals!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);

impl Wide for Complex32 {
    fn wide(self) -> Complex64 {
        Complex64::new(self.re.into(), self.im.into())
    }
}

impl Wide for Complex64 {
    fn wide(self) -> Complex64 {
        self
    }
}

pub fn wide<T: Wide>(array: &ArrayRef<T>) -> ArrayD<Complex64> {
    ArrayViewD::from(array.host().unwrap()).mapv(T::wide)
}

pub fn norm(array: &ArrayD<Complex64>) -> f64 {
    array.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

/// Fails unless the shapes are equal and the relative L2 error is at most `tolerance`.
#[track_caller]
pub fn assert_close<T: Wide>(
    actual: &ArrayRef<T>,
    expected: &ArrayD<Complex64>,
    tolerance: f64,
    case: impl std::fmt::Display,
) {
    assert_eq!(actual.shape(), expected.shape(), "{case}");
    let (error, size) = (norm(&(wide(actual) - expected)), norm(expected));
    assert!(error <= tolerance * size, "{case}: relative error {:e} on {:?}", error / size, actual.device());
}

/// Fails unless `result` is an error whose message has each of `parts`.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: larmor::Result<T>, parts: &[&str]) {
    let message = result.expect_err("it should be refused").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
