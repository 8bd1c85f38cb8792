//! What a user's kernel declares, and so must be given at each launch.

use wgpu::StorageTextureAccess;
use wgpu::naga::Span;

use super::records::Record;
use crate::device::{Pipeline, Texel};
use crate::{DType, TextureKind};

/// The bindings and the workgroup size that a user's WGSL declares.
pub(super) struct Interface {
    pub slots: Vec<Slot>,
    pub workgroup_size: [u32; 3],
    /// Where the entry point is in the code.
    pub entry: Span,
}

/// One resource that the code declares.
pub(super) struct Slot {
    pub name: String,
    /// The number in its `@binding`.
    pub binding: u32,
    /// Where it is declared in the code.
    pub span: Span,
    pub role: Role,
}

/// What sort of resource a slot takes.
pub(super) enum Role {
    /// The uniform. `scalar` is the type of its numbers, unless it is a struct.
    Parameters {
        bytes: usize,
        scalar: Option<DType>,
    },
    /// An array as a storage buffer of numbers.
    Buffer {
        dtype: DType,
        writes: bool,
    },
    /// An array as a storage buffer of vectors, matrices or structs.
    Records {
        record: Record,
        writes: bool,
    },
    /// An array as a texture.
    Texture {
        kind: TextureKind,
        /// The format of a storage texture. A sampled one has only the type of its channels, and its array decides the rest.
        texel: Texel,
        /// `None` unless it is a storage texture, which is the kind that a kernel can write.
        storage: Option<StorageTextureAccess>,
    },
    Sampler,
    /// An `array<Layout>`, which says where the arrays of a `Pack` lie.
    Layouts,
}

impl Role {
    pub fn is_parameters(&self) -> bool {
        matches!(self, Self::Parameters { .. })
    }

    /// Whether the kernel may write the resource.
    pub fn writes(&self) -> bool {
        match *self {
            Self::Buffer { writes, .. } | Self::Records { writes, .. } => writes,
            Self::Texture { storage: Some(access), .. } => access != StorageTextureAccess::ReadOnly,
            _ => false,
        }
    }

    /// The type of the slot's binding, or `None` for the parameters, which are a uniform. `filterable` lets a sampler interpolate
    /// a texture.
    pub fn binding_type(&self, filterable: bool) -> Option<wgpu::BindingType> {
        match *self {
            Self::Parameters { .. } => None,
            Self::Buffer { .. } | Self::Records { .. } | Self::Layouts => Some(Pipeline::storage(self.writes())),
            Self::Texture { kind, texel, storage: Some(access) } => Some(texel.storage(kind, access)),
            Self::Texture { kind, texel, storage: None } => Some(texel.sampled(kind, filterable)),
            Self::Sampler => Some(wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering)),
        }
    }
}
