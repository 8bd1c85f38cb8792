//! Element types as values.

use std::fmt;

use crate::device::{Access, Binding, Texel};
use crate::layout::strides_from;
use crate::{Error, Order, Result};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its Rust type")]
pub enum DType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    /// [`Complex32`](crate::Complex32): two `f32`, which NumPy calls `complex64`.
    C32,
    /// [`Complex64`](crate::Complex64): two `f64`, which NumPy calls `complex128`.
    C64,
}

/// Evaluates `$body` with `$T` as the Rust type of a [`DType`].
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::array::with_dtype!(@arms $dtype, $T, $body, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64,
            I64 i64, F32 f32, F64 f64, C32 $crate::Complex32, C64 $crate::Complex64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_dtype;

impl DType {
    pub(crate) const ALL: [Self; 12] = {
        use DType::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64, C32, C64]
    };

    /// The bytes in one element.
    pub fn size(self) -> usize {
        with_dtype!(self, T => size_of::<T>())
    }

    /// Whether an element has a real and an imaginary part.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// Whether elements are whole numbers.
    pub fn is_integer(self) -> bool {
        !matches!(self, Self::F32 | Self::F64 | Self::C32 | Self::C64)
    }

    /// The real numbers in one element: two if it is complex, and otherwise one.
    pub(crate) fn scalars(self) -> usize {
        if self.is_complex() { 2 } else { 1 }
    }

    /// The strides of an array without gaps, counted in scalars, of which a complex element has two.
    ///
    /// # Errors
    /// If a stride does not fit in `I`.
    pub fn scalar_strides<I: TryFrom<u128>>(self, shape: &[usize], order: Order) -> Result<Vec<I>> {
        strides_from(shape, order, self.scalars())
    }

    /// The strides of an array without gaps, counted in bytes.
    ///
    /// # Errors
    /// If a stride does not fit in `I`.
    pub fn byte_strides<I: TryFrom<u128>>(self, shape: &[usize], order: Order) -> Result<Vec<I>> {
        strides_from(shape, order, self.size())
    }

    /// The type of one part of an element.
    pub(crate) fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            real => real,
        }
    }

    /// The narrowest complex type for parts of this type. There are no complex integers.
    pub(crate) fn complex(self) -> Self {
        if self.widens_to(Self::C32) { Self::C32 } else { Self::C64 }
    }

    /// Whether `wider` holds every value of this type exactly.
    pub fn widens_to(self, wider: Self) -> bool {
        if self.is_complex() && !wider.is_complex() {
            return false;
        }
        let from = self.real();
        let to = wider.real();
        let keeps_sign = to.is_signed() || !from.is_signed();
        let keeps_fraction = from.is_integer() || !to.is_integer();
        from == to || (to.size() > from.size() && keeps_sign && keeps_fraction)
    }

    fn is_signed(self) -> bool {
        !matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The type's name in WGSL, or an error if a GPU cannot compute with it.
    pub(crate) fn wgsl(self) -> Result<&'static str> {
        match self {
            Self::U32 => Ok("u32"),
            Self::I32 => Ok("i32"),
            Self::F32 => Ok("f32"),
            Self::C32 => Ok("vec2<f32>"),
            dtype => Err(Error::UnsupportedOnGpu { dtype }),
        }
    }

    /// A kernel operand of this type.
    pub(crate) fn binding(self, name: impl Into<std::borrow::Cow<'static, str>>, access: Access) -> Result<Binding> {
        Ok(Binding { name: name.into(), element: self.wgsl()?, element_bytes: self.size() as u64, access })
    }

    /// What a texture of this type holds, or an error if there is no such texture.
    pub(crate) fn texel(self) -> Result<Texel> {
        match self {
            Self::U32 => Ok(Texel::Unsigned),
            Self::I32 => Ok(Texel::Signed),
            Self::F32 => Ok(Texel::Real),
            Self::C32 => Ok(Texel::Complex),
            dtype => Err(Error::UnsupportedOnGpu { dtype }),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Takes larmor's names, such as `u8`, `f32` and `c32`, and NumPy's, such as `uint8`, `float32` and `complex64`.
impl std::str::FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let short = match name.to_lowercase().as_str() {
            "complex64" => "c32".to_owned(),
            "complex128" => "c64".to_owned(),
            other => other.replace("float", "f").replace("uint", "u").replace("int", "i"),
        };
        Self::ALL.into_iter().find(|dtype| dtype.to_string() == short).ok_or_else(|| {
            let all = Self::ALL.map(|dtype| dtype.to_string()).join(", ");
            Error::invalid(format!("'{}' is not one of the types {all}", name.escape_debug()))
        })
    }
}
