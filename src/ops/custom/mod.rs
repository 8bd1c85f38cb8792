//! Users' own kernels: WGSL for a GPU, and perhaps a closure for the CPU.

mod arguments;
mod checks;
mod code;
mod cpu;
mod fitting;
mod gpu;
mod interface;
mod launch;
mod layouts;
mod prelude;
mod records;
mod reflect;

pub use cpu::CpuLaunch;
pub use launch::Launch;

use self::code::KernelCode;
use self::interface::{Interface, Role};
use self::layouts::LAYOUTS_BINDING;
use self::reflect::reflect;
use crate::device::{Gpu, Pipeline, Shader};
use crate::{Device, Error, Result};

/// A compute shader of your own, compiled for one GPU. [With a CPU side](Self::with_cpu_side), it runs on any device.
///
/// Declare arrays as storage buffers or textures and parameters as one uniform, all in group 0, and give them by name at
/// each [`launch`](Self::launch). The shader's declared access tells the mirror what is written. Bounds checks are always on.
///
/// ```
/// use larmor::{Device, NDArray, ops::Kernel};
/// let scale = Kernel::new(&Device::gpu()?, "
///     @group(0) @binding(0) var<storage, read_write> image: array<f32>;
///     @group(0) @binding(1) var<uniform> gain: f32;
///     @compute @workgroup_size(64)
///     fn main(@builtin(global_invocation_id) id: vec3<u32>) {
///         let i = invocation_index(id);
///         if i < layouts.image.len { image[position(layouts.image, i)] *= gain; }
///     }")?;
/// let mut image = NDArray::full([2, 3], 1.0f32)?;
/// scale.launch().write("image", &mut image).parameters(&2.0f32).run(6)?;
/// assert_eq!(image.to_vec()?, [2.0; 6]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
#[doc = include_str!("../../../docs/prelude.md")]
pub struct Kernel {
    device: Device,
    code: KernelCode,
    interface: Interface,
    side: Side,
}

/// What runs when a kernel is launched.
enum Side {
    Gpu(Box<Pipeline>),
    Cpu(CpuSide),
}

/// The closure that does a kernel's work on the CPU.
type CpuSide = Box<dyn Fn(&CpuLaunch) -> Result<()> + Send + Sync>;

impl Kernel {
    /// Compiles `wgsl` for `device`.
    ///
    /// # Errors
    /// If `device` is lost, or is the CPU back end, which takes [`with_cpu_side`](Self::with_cpu_side).
    /// An [`Error::Shader`] names the line at fault if `wgsl` is not valid, has
    /// anything but one compute entry point, declares a binding that no launch could give, or asks more than this GPU can do.
    pub fn new(device: &Device, wgsl: &str) -> Result<Self> {
        let Some(gpu) = device.as_gpu() else {
            return Err(Error::invalid(
                "a WGSL kernel needs a GPU, not the CPU back end, unless `Kernel::with_cpu_side` gives it a closure",
            ));
        };
        let code = KernelCode::new(wgsl)?;
        let interface = reflect(&code)?;

        // What is left to fail is what this device cannot do, such as a workgroup that is too large.
        let pipeline = compile(gpu, &code, &interface).map_err(|error| match error {
            Error::Driver { cause, .. } => code.error([interface.entry], cause),
            other => other,
        })?;
        Ok(Self { device: device.clone(), code, interface, side: Side::Gpu(Box::new(pipeline)) })
    }

    /// Makes a kernel that runs `wgsl` if `device` is a GPU, and `cpu_side` if it is the CPU back end.
    ///
    /// The closure does the work of a whole launch, and finds its arguments in a [`CpuLaunch`]. The WGSL is checked on either
    /// device, and so is each launch against its declarations. That the two sides compute the same is for you to test.
    ///
    /// ```
    /// use larmor::{Device, NDArray, ops::Kernel};
    /// let wgsl = "
    ///     @group(0) @binding(0) var<storage, read_write> image: array<f32>;
    ///     @group(0) @binding(1) var<uniform> gain: f32;
    ///     @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    ///         if id.x < arrayLength(&image) { image[id.x] *= gain; }
    ///     }";
    /// let scale = Kernel::with_cpu_side(&Device::auto()?, wgsl, |launch| {
    ///     let gain: f32 = launch.parameters()?;
    ///     launch.for_each("image", |_, pixel: &mut f32| *pixel *= gain)
    /// })?;
    /// let mut image = NDArray::full([2, 3], 1.0f32)?;
    /// scale.launch().write("image", &mut image).parameters(&2.0f32).run(6)?;
    /// assert_eq!(image.to_vec()?, [2.0; 6]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// For any fault of `wgsl` or of a GPU for which [`new`](Self::new) fails.
    pub fn with_cpu_side(
        device: &Device,
        wgsl: &str,
        cpu_side: impl Fn(&CpuLaunch) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        if device.as_gpu().is_some() { Self::new(device, wgsl) } else { Self::on_cpu(wgsl, Box::new(cpu_side)) }
    }

    fn on_cpu(wgsl: &str, cpu_side: CpuSide) -> Result<Self> {
        let code = KernelCode::new(wgsl)?;
        let interface = reflect(&code)?;
        Ok(Self { device: Device::cpu(), code, interface, side: Side::Cpu(cpu_side) })
    }

    /// Starts to describe one launch.
    pub fn launch(&self) -> Launch<'_> {
        Launch::new(self)
    }
}

/// Compiles `code`. The pipeline's uniforms are the parameters, if there are any, and then `layouts`.
fn compile(gpu: &Gpu, code: &KernelCode, interface: &Interface) -> Result<Pipeline> {
    let has_sampler = interface.slots.iter().any(|slot| matches!(slot.role, Role::Sampler));
    let filterable = has_sampler && gpu.has_features(wgpu::Features::FLOAT32_FILTERABLE);

    let mut uniforms = Vec::new();
    let mut resources = Vec::new();
    for slot in &interface.slots {
        match slot.role.binding_type(filterable) {
            Some(binding_type) => resources.push((slot.binding, binding_type)),
            None => uniforms.push(slot.binding),
        }
    }
    uniforms.push(LAYOUTS_BINDING);

    let [x, y, z] = interface.workgroup_size;
    let threads = x.saturating_mul(y).saturating_mul(z);
    let shader = Shader { label: "kernel", code: &code.whole, threads, is_built_in: false };
    Pipeline::new(gpu, &shader, &uniforms, resources)
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&str> = self.interface.slots.iter().map(|slot| &slot.name[..]).collect();
        write!(f, "kernel of {names:?} on {}", self.device)
    }
}
