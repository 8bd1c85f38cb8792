//! Users' own WGSL kernels.

mod launch;
mod prelude;
mod reflect;
mod source;
mod tokens;

pub use launch::Launch;

use self::reflect::{Interface, Role, reflect};
use self::source::{LAYOUTS_BINDING, Source};
use crate::device::{Pipeline, Shader};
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
    source: Source,
    interface: Interface,
    pipeline: Pipeline,
}

impl Kernel {
    /// Compiles `wgsl` for `device`. An error names the line of `wgsl` that is at fault.
    pub fn new(device: &Device, wgsl: &str) -> Result<Self> {
        let gpu = device.gpu_for("a WGSL kernel")?;
        let source = Source::new(wgsl)?;
        let interface = reflect(&source)?;
        let slots = || interface.slots.iter();
        let parameters = slots().filter(|slot| matches!(slot.role, Role::Parameters { .. })).map(|slot| slot.binding);
        let filterable = slots().any(|slot| slot.role == Role::Sampler) && gpu.has(wgpu::Features::FLOAT32_FILTERABLE);
        let resources = slots().filter_map(|slot| Some((slot.binding, slot.role.binding_type(filterable)?))).collect();
        let uniforms: Vec<u32> = parameters.chain([LAYOUTS_BINDING]).collect();

        let threads = interface.workgroup_size.iter().fold(1u32, |threads, &side| threads.saturating_mul(side));
        let shader = Shader { label: "kernel", code: &source.whole, threads, is_built_in: false };
        let pipeline = Pipeline::new(gpu, &shader, &uniforms, resources);
        // What is left to fail is what this device cannot do, such as a workgroup that is too large.
        let pipeline = pipeline.map_err(|error| match error {
            Error::Driver { cause, .. } => source.error([interface.entry], cause),
            other => other,
        })?;
        Ok(Self { device: device.clone(), source, interface, pipeline })
    }

    /// Starts to describe one launch.
    pub fn launch(&self) -> Launch<'_> {
        Launch::new(self)
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&str> = self.interface.slots.iter().map(|slot| &slot.name[..]).collect();
        write!(f, "kernel of {names:?} on {}", self.device)
    }
}
