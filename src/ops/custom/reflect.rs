//! Checks a user's WGSL, and reads from it what it must be given.

use wgpu::naga::{
    self, AddressSpace, ImageClass, ImageDimension, ScalarKind, Span, StorageAccess, StorageFormat, TypeInner,
};

use super::source::{LAYOUTS_BINDING, Source};
use crate::device::{Pipeline, Texel};
use crate::{DType, Result, TextureKind};

pub(super) struct Interface {
    pub slots: Vec<Slot>,
    pub workgroup_size: [u32; 3],
    pub entry: Span,
}

/// One resource that the code declares.
pub(super) struct Slot {
    pub name: String,
    pub binding: u32,
    pub span: Span,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// With the type of its numbers, unless it is a struct.
    Parameters {
        bytes: usize,
        scalar: Option<DType>,
    },
    Buffer {
        dtype: DType,
        writes: bool,
    },
    Texture {
        kind: TextureKind,
        texel: Option<Texel>,
        storage: Option<wgpu::StorageTextureAccess>,
    },
    Sampler,
    /// An `array<Layout>`.
    Layouts,
}

impl Role {
    pub fn writes(self) -> bool {
        use wgpu::StorageTextureAccess::ReadOnly;
        matches!(self, Self::Buffer { writes: true, .. })
            || matches!(self, Self::Texture { storage: Some(access), .. } if access != ReadOnly)
    }

    /// `None` for the parameters, which are a uniform.
    pub fn binding_type(self, filterable: bool) -> Option<wgpu::BindingType> {
        Some(match self {
            Self::Parameters { .. } => return None,
            Self::Buffer { .. } | Self::Layouts => Pipeline::storage(self.writes()),
            Self::Texture { kind, texel, storage: None } => texel.unwrap_or(Texel::Real).sampled(kind, filterable),
            Self::Texture { kind, texel, storage: Some(access) } => texel.unwrap_or(Texel::Real).storage(kind, access),
            Self::Sampler => wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering),
        })
    }
}

pub(super) fn reflect(source: &Source) -> Result<Interface> {
    let module = naga::front::wgsl::parse_str(&source.whole)
        .map_err(|error| source.error(error.labels().map(|(span, _)| span), error.message()))?;
    naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all()).validate(&module).map_err(
        |error| {
            // The innermost cause and the narrowest span say the most.
            let causes =
                std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |error| error.source());
            let spans: Vec<Span> = error.spans().map(|(span, _)| *span).collect();
            source.error(spans.into_iter().rev(), causes.last().map(ToString::to_string).unwrap_or_default())
        },
    )?;
    let entry =
        source.whole.find("@compute").map_or(Span::default(), |start| Span::new(start as u32, start as u32 + 1));
    let workgroup_size = match &module.entry_points[..] {
        [main] if main.stage == naga::ShaderStage::Compute && main.workgroup_size_overrides.is_none() => {
            main.workgroup_size
        }
        _ => {
            return Err(source
                .error([entry], "a kernel has one entry point, which is `@compute` with a constant workgroup size"));
        }
    };
    let mut slots: Vec<Slot> = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        let (Some(place), name) = (&variable.binding, variable.name.clone().unwrap_or_default()) else { continue };
        let span = module.global_variables.get_span(handle);
        if module.types[variable.ty].name.as_deref() == Some("LarmorLayouts") {
            continue;
        }
        let role = match role_of(&module, variable) {
            _ if place.group != 0 || place.binding >= LAYOUTS_BINDING => {
                Err("bindings are in group 0, with numbers below 999")
            }
            _ if slots.iter().any(|slot| slot.binding == place.binding) => Err("another variable has this binding"),
            Ok(Role::Parameters { .. }) if slots.iter().any(|slot| matches!(slot.role, Role::Parameters { .. })) => {
                Err("a kernel has one uniform, its parameters")
            }
            role => role,
        };
        slots.push(Slot {
            name,
            binding: place.binding,
            span,
            role: role.map_err(|reason| source.error([span], reason))?,
        });
    }
    Ok(Interface { slots, workgroup_size, entry })
}

fn role_of(module: &naga::Module, variable: &naga::GlobalVariable) -> Result<Role, &'static str> {
    const BUFFERS: &str =
        "a storage buffer is an array, without a length, of f32, vec2<f32>, u32, i32, their atomics, or Layout";
    const TEXTURES: &str =
        "a texture is 1d, 2d, 2d_array or 3d, and for storage is r32float, rg32float, r32uint or r32sint";
    let dtype_of = |scalar: naga::Scalar| match (scalar.kind, scalar.width) {
        (ScalarKind::Float, 4) => Ok(DType::F32),
        (ScalarKind::Uint, 4) => Ok(DType::U32),
        (ScalarKind::Sint, 4) => Ok(DType::I32),
        _ => Err(BUFFERS),
    };
    match (variable.space, &module.types[variable.ty].inner) {
        (AddressSpace::Uniform, inner) => {
            let scalar = inner.scalar().and_then(|scalar| dtype_of(scalar).ok());
            Ok(Role::Parameters { bytes: inner.size(module.to_ctx()) as usize, scalar })
        }
        (AddressSpace::Storage { access }, &TypeInner::Array { base, size: naga::ArraySize::Dynamic, .. }) => {
            let writes = access.contains(StorageAccess::STORE);
            match module.types[base].inner {
                TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                    Ok(Role::Buffer { dtype: dtype_of(scalar)?, writes })
                }
                TypeInner::Vector { size: naga::VectorSize::Bi, scalar: naga::Scalar::F32 } => {
                    Ok(Role::Buffer { dtype: DType::C32, writes })
                }
                _ if module.types[base].name.as_deref() == Some("Layout") && !writes => Ok(Role::Layouts),
                _ => Err(BUFFERS),
            }
        }
        (_, &TypeInner::Image { dim, arrayed, class }) => texture_role(dim, arrayed, class).ok_or(TEXTURES),
        (_, TypeInner::Sampler { comparison: false }) => Ok(Role::Sampler),
        _ => Err(BUFFERS),
    }
}

/// A sampled `f32` texture has no one texel: it takes real and complex arrays.
fn texture_role(dimension: ImageDimension, arrayed: bool, class: ImageClass) -> Option<Role> {
    let kind = match (dimension, arrayed) {
        (ImageDimension::D1, false) => TextureKind::D1,
        (ImageDimension::D2, false) => TextureKind::D2,
        (ImageDimension::D2, true) => TextureKind::D2Array,
        (ImageDimension::D3, false) => TextureKind::D3,
        _ => return None,
    };
    let (texel, storage) = match class {
        ImageClass::Sampled { kind: ScalarKind::Float, multi: false } => (None, None),
        ImageClass::Sampled { kind: ScalarKind::Uint, multi: false } => (Some(Texel::Unsigned), None),
        ImageClass::Sampled { kind: ScalarKind::Sint, multi: false } => (Some(Texel::Signed), None),
        ImageClass::Storage { format, access } => {
            let texel = match format {
                StorageFormat::R32Float => Texel::Real,
                StorageFormat::Rg32Float => Texel::Complex,
                StorageFormat::R32Uint => Texel::Unsigned,
                StorageFormat::R32Sint => Texel::Signed,
                _ => return None,
            };
            let access = match (access.contains(StorageAccess::LOAD), access.contains(StorageAccess::STORE)) {
                (true, true) => wgpu::StorageTextureAccess::ReadWrite,
                (true, false) => wgpu::StorageTextureAccess::ReadOnly,
                (false, _) => wgpu::StorageTextureAccess::WriteOnly,
            };
            (Some(texel), Some(access))
        }
        _ => return None,
    };
    Some(Role::Texture { kind, texel, storage })
}
