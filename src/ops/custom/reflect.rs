//! Checks a user's WGSL with naga, which is wgpu's compiler, and reads from it what it must be given.

use std::error::Error;

use wgpu::naga::{
    self, AddressSpace, ImageClass, ImageDimension, ScalarKind, Span, StorageAccess, StorageFormat, TypeInner,
};

use super::code::KernelCode;
use super::interface::{Interface, Role, Slot};
use super::layouts::{LAYOUT_WORDS, LAYOUTS_BINDING};
use super::records::{Record, dtype_of};
use crate::device::Texel;
use crate::{Result, TextureKind};

const ALLOWED_BUFFERS: &str = "a storage buffer holds f32, u32, i32, their atomics, or vectors, matrices, arrays and \
    structs of those; only the buffer itself may be an array without a length";
const ALLOWED_TEXTURES: &str = "a texture is 1d, 2d, 2d_array or 3d, and for storage is r32float, rg32float, r32uint, \
    r32sint, rgba32float, rgba32uint, rgba32sint, rgba8unorm or rgba8uint";

/// Finds the interface of `code`. It fails if the code is not valid WGSL, or declares something that no launch could give.
pub(super) fn reflect(code: &KernelCode) -> Result<Interface> {
    let module = parse_and_validate(code)?;

    let entry = code.entry_span();
    let workgroup_size = match &module.entry_points[..] {
        [main] if main.stage == naga::ShaderStage::Compute && main.workgroup_size_overrides.is_none() => {
            main.workgroup_size
        }
        _ => {
            let reason = "a kernel has one entry point, which is `@compute` with a constant workgroup size";
            return Err(code.error([entry], reason));
        }
    };
    Ok(Interface { slots: find_slots(code, &module)?, workgroup_size, entry })
}

fn parse_and_validate(code: &KernelCode) -> Result<naga::Module> {
    let module = naga::front::wgsl::parse_str(&code.whole)
        .map_err(|error| code.error(error.labels().map(|(span, _)| span), error.message()))?;

    let mut validator = naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all());
    if let Err(error) = validator.validate(&module) {
        // The innermost cause and the narrowest span, which comes last, say the most.
        let spans: Vec<Span> = error.spans().map(|(span, _)| *span).collect();
        return Err(code.error(spans.into_iter().rev(), innermost_cause(error.as_inner())));
    }
    Ok(module)
}

fn innermost_cause(mut error: &dyn Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

/// Lists the resources that the user's code declares.
fn find_slots(code: &KernelCode, module: &naga::Module) -> Result<Vec<Slot>> {
    let mut slots: Vec<Slot> = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        let Some(place) = &variable.binding else { continue };
        let is_ours = module.types[variable.ty].name.as_deref() == Some("LarmorLayouts");
        if is_ours {
            continue;
        }

        let span = module.global_variables.get_span(handle);
        if place.group != 0 || place.binding >= LAYOUTS_BINDING {
            return Err(code.error([span], "bindings are in group 0, with numbers below 999"));
        }
        if slots.iter().any(|slot| slot.binding == place.binding) {
            return Err(code.error([span], "another variable has this binding"));
        }
        let role = role_of(module, variable).map_err(|reason| code.error([span], reason))?;
        if role.is_parameters() && slots.iter().any(|slot| slot.role.is_parameters()) {
            return Err(code.error([span], "a kernel has one uniform, its parameters"));
        }

        let name = variable.name.clone().unwrap_or_default();
        slots.push(Slot { name, binding: place.binding, span, role });
    }
    Ok(slots)
}

/// The role of `variable`, or the rule that its type breaks.
fn role_of(module: &naga::Module, variable: &naga::GlobalVariable) -> Result<Role, &'static str> {
    match (variable.space, &module.types[variable.ty].inner) {
        (AddressSpace::Uniform, uniform) => {
            let bytes = uniform.size(module.to_ctx()) as usize;
            Ok(Role::Parameters { bytes, scalar: uniform.scalar().and_then(dtype_of) })
        }
        (AddressSpace::Storage { access }, _) => buffer_role(module, variable.ty, access).ok_or(ALLOWED_BUFFERS),
        (_, &TypeInner::Image { dim, arrayed, class }) => texture_role(dim, arrayed, class).ok_or(ALLOWED_TEXTURES),
        (_, TypeInner::Sampler { comparison: false }) => Ok(Role::Sampler),
        _ => Err(ALLOWED_BUFFERS),
    }
}

/// The role of a storage buffer of the type `handle`, if that is allowed.
fn buffer_role(module: &naga::Module, handle: naga::Handle<naga::Type>, access: StorageAccess) -> Option<Role> {
    let writes = access.contains(StorageAccess::STORE);
    let whole = &module.types[handle].inner;
    let &TypeInner::Array { base, size: naga::ArraySize::Dynamic, stride } = whole else {
        let record = Record::new(module, handle, whole.size(module.to_ctx()), true)?;
        return Some(Role::Records { record, writes });
    };

    let element = &module.types[base];
    let is_layout = element.name.as_deref() == Some("Layout") && stride as usize == size_of::<[u32; LAYOUT_WORDS]>();
    match element.inner {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
            Some(Role::Buffer { dtype: dtype_of(scalar)?, writes })
        }
        _ if is_layout && !writes => Some(Role::Layouts),
        _ => Some(Role::Records { record: Record::new(module, base, stride, false)?, writes }),
    }
}

/// The role of a texture, if an array can be mirrored to one of its type.
fn texture_role(dimension: ImageDimension, arrayed: bool, class: ImageClass) -> Option<Role> {
    let kind = match (dimension, arrayed) {
        (ImageDimension::D1, false) => TextureKind::D1,
        (ImageDimension::D2, false) => TextureKind::D2,
        (ImageDimension::D2, true) => TextureKind::D2Array,
        (ImageDimension::D3, false) => TextureKind::D3,
        _ => return None,
    };

    let sampled = |texel| Some(Role::Texture { kind, texel, storage: None });
    match class {
        ImageClass::Sampled { kind: ScalarKind::Float, multi: false } => sampled(Texel::Real),
        ImageClass::Sampled { kind: ScalarKind::Uint, multi: false } => sampled(Texel::Unsigned),
        ImageClass::Sampled { kind: ScalarKind::Sint, multi: false } => sampled(Texel::Signed),
        ImageClass::Storage { format, access } => {
            Some(Role::Texture { kind, texel: texel_of(format)?, storage: Some(texture_access(access)) })
        }
        _ => None,
    }
}

fn texel_of(format: StorageFormat) -> Option<Texel> {
    match format {
        StorageFormat::R32Float => Some(Texel::Real),
        StorageFormat::Rg32Float => Some(Texel::Complex),
        StorageFormat::R32Uint => Some(Texel::Unsigned),
        StorageFormat::R32Sint => Some(Texel::Signed),
        StorageFormat::Rgba32Float => Some(Texel::RgbaReal),
        StorageFormat::Rgba32Uint => Some(Texel::RgbaUnsigned),
        StorageFormat::Rgba32Sint => Some(Texel::RgbaSigned),
        StorageFormat::Rgba8Unorm => Some(Texel::RgbaFractions),
        StorageFormat::Rgba8Uint => Some(Texel::RgbaBytes),
        _ => None,
    }
}

fn texture_access(access: StorageAccess) -> wgpu::StorageTextureAccess {
    if !access.contains(StorageAccess::LOAD) {
        wgpu::StorageTextureAccess::WriteOnly
    } else if access.contains(StorageAccess::STORE) {
        wgpu::StorageTextureAccess::ReadWrite
    } else {
        wgpu::StorageTextureAccess::ReadOnly
    }
}
