//! The shapes and element types that a texture can have, and how wgpu and WGSL spell them.
//!
//! A *texel* is one element of a texture. WGSL always reads it as four *channels*, `xyzw`, of which we use one, two
//! or, in an *RGBA* texture, all four.

/// What kind of texture an array is mirrored to.
///
/// `x` runs along the axis that is fastest in memory: the last of a row-major array, and the first of a column-major one.
/// `y` and `z` take the next axes, and the texture's last dimension takes all that remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TextureKind {
    /// `texture_1d`.
    D1,
    /// `texture_2d`.
    D2,
    /// `texture_2d_array`, with `z` as the layer.
    D2Array,
    /// `texture_3d`.
    D3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TextureShape {
    pub kind: TextureKind,
    /// The width, the height, and the depth or number of layers.
    pub extent: [usize; 3],
}

/// The type of a texture's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Texel {
    Real,
    Complex,
    Unsigned,
    Signed,
    RgbaReal,
    RgbaUnsigned,
    RgbaSigned,
    /// Four bytes, which WGSL sees as numbers from 0 to 1.
    RgbaFractions,
    /// Four bytes, which WGSL sees as whole numbers.
    RgbaBytes,
}

impl TextureKind {
    pub(crate) fn view_dimension(self) -> wgpu::TextureViewDimension {
        match self {
            Self::D1 => wgpu::TextureViewDimension::D1,
            Self::D2 => wgpu::TextureViewDimension::D2,
            Self::D2Array => wgpu::TextureViewDimension::D2Array,
            Self::D3 => wgpu::TextureViewDimension::D3,
        }
    }

    /// The arguments that address the texel `at`, in WGSL.
    pub(crate) fn wgsl_address(self) -> &'static str {
        match self {
            Self::D1 => "at.x",
            Self::D2 => "at.xy",
            Self::D2Array => "at.xy, at.z",
            Self::D3 => "at",
        }
    }
}

impl Texel {
    /// The elements of an array in one texel of an RGBA texture.
    pub const RGBA_CHANNELS: usize = 4;

    pub fn format(self) -> wgpu::TextureFormat {
        match self {
            Self::Real => wgpu::TextureFormat::R32Float,
            Self::Complex => wgpu::TextureFormat::Rg32Float,
            Self::Unsigned => wgpu::TextureFormat::R32Uint,
            Self::Signed => wgpu::TextureFormat::R32Sint,
            Self::RgbaReal => wgpu::TextureFormat::Rgba32Float,
            Self::RgbaUnsigned => wgpu::TextureFormat::Rgba32Uint,
            Self::RgbaSigned => wgpu::TextureFormat::Rgba32Sint,
            Self::RgbaFractions => wgpu::TextureFormat::Rgba8Unorm,
            Self::RgbaBytes => wgpu::TextureFormat::Rgba8Uint,
        }
    }

    /// Whether a texel holds four of an array's elements, rather than one.
    pub fn is_rgba(self) -> bool {
        !matches!(self, Self::Real | Self::Complex | Self::Unsigned | Self::Signed)
    }

    pub(super) fn bytes(self) -> u64 {
        match self {
            Self::Real | Self::Unsigned | Self::Signed | Self::RgbaFractions | Self::RgbaBytes => 4,
            Self::Complex => 8,
            Self::RgbaReal | Self::RgbaUnsigned | Self::RgbaSigned => 16,
        }
    }

    /// The WGSL type of one channel.
    pub fn wgsl_channel_type(self) -> &'static str {
        match self {
            Self::Real | Self::Complex | Self::RgbaReal | Self::RgbaFractions => "f32",
            Self::Unsigned | Self::RgbaUnsigned | Self::RgbaBytes => "u32",
            Self::Signed | Self::RgbaSigned => "i32",
        }
    }

    /// The WGSL type of an element of the array's buffer. Four bytes are one `u32` there.
    pub fn wgsl_element_type(self) -> &'static str {
        match self {
            Self::Complex => "vec2<f32>",
            Self::RgbaFractions => "u32",
            _ => self.wgsl_channel_type(),
        }
    }

    /// The channels that hold an element, as WGSL selects them, unless the texture is RGBA.
    pub fn wgsl_channels(self) -> &'static str {
        if self == Self::Complex { "xy" } else { "x" }
    }

    /// The binding type of a texture that a kernel loads or samples. `filterable` lets a sampler interpolate it.
    pub fn sampled(self, kind: TextureKind, filterable: bool) -> wgpu::BindingType {
        let sample_type = match self {
            Self::Real | Self::Complex | Self::RgbaReal | Self::RgbaFractions => {
                wgpu::TextureSampleType::Float { filterable }
            }
            Self::Unsigned | Self::RgbaUnsigned | Self::RgbaBytes => wgpu::TextureSampleType::Uint,
            Self::Signed | Self::RgbaSigned => wgpu::TextureSampleType::Sint,
        };
        wgpu::BindingType::Texture { sample_type, view_dimension: kind.view_dimension(), multisampled: false }
    }

    /// The binding type of a storage texture, which is the kind that a kernel can write.
    pub fn storage(self, kind: TextureKind, access: wgpu::StorageTextureAccess) -> wgpu::BindingType {
        wgpu::BindingType::StorageTexture { access, format: self.format(), view_dimension: kind.view_dimension() }
    }
}
