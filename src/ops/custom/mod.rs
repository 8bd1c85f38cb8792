//! Users' own WGSL kernels.

mod arguments;
mod checks;
mod code;
mod interface;
mod launch;
mod layouts;
mod prelude;
mod reflect;

pub use launch::Launch;

use self::code::KernelCode;
use self::interface::{Interface, Role};
use self::layouts::LAYOUTS_BINDING;
use self::reflect::reflect;
use crate::device::{Gpu, Pipeline, Shader};
use crate::{Device, Error, Result};

/// A compute shader of your own, compiled for one GPU.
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
    pipeline: Pipeline,
}

impl Kernel {
    /// Compiles `wgsl` for `device`.
    ///
    /// # Errors
    /// If `device` is the CPU back end, or is lost. An [`Error::Shader`] names the line at fault if `wgsl` is not valid, has
    /// anything but one compute entry point, declares a binding that no launch could give, or asks more than this GPU can do.
    pub fn new(device: &Device, wgsl: &str) -> Result<Self> {
        let gpu = device.gpu_for("a WGSL kernel")?;
        let code = KernelCode::new(wgsl)?;
        let interface = reflect(&code)?;

        // What is left to fail is what this device cannot do, such as a workgroup that is too large.
        let pipeline = compile(gpu, &code, &interface).map_err(|error| match error {
            Error::Driver { cause, .. } => code.error([interface.entry], cause),
            other => other,
        })?;
        Ok(Self { device: device.clone(), code, interface, pipeline })
    }

    /// Starts to describe one launch.
    pub fn launch(&self) -> Launch<'_> {
        Launch::new(self)
    }
}

/// Compiles `code`. The pipeline's uniforms are the parameters, if there are any, and then `layouts`.
fn compile(gpu: &Gpu, code: &KernelCode, interface: &Interface) -> Result<Pipeline> {
    let has_sampler = interface.slots.iter().any(|slot| slot.role == Role::Sampler);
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
