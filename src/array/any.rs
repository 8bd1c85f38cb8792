//! An array whose element type is known only at run time.

use super::{DType, Element, NDArray, RawArray, RawRef};
use crate::{Complex32, Complex64};

/// An array of whichever element type a file held.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its `DType`")]
pub enum AnyArray {
    U8(NDArray<u8>),
    I8(NDArray<i8>),
    U16(NDArray<u16>),
    I16(NDArray<i16>),
    U32(NDArray<u32>),
    I32(NDArray<i32>),
    U64(NDArray<u64>),
    I64(NDArray<i64>),
    F32(NDArray<f32>),
    F64(NDArray<f64>),
    C32(NDArray<Complex32>),
    C64(NDArray<Complex64>),
}

/// Evaluates `$body` with the typed array inside an [`AnyArray`].
macro_rules! with_array {
    ($any:expr, $array:ident => $body:expr) => {
        $crate::array::with_array!(@arms $any, $array, $body, U8 I8 U16 I16 U32 I32 U64 I64 F32 F64 C32 C64)
    };
    (@arms $any:expr, $array:ident, $body:expr, $($variant:ident)*) => {
        match $any {
            $($crate::AnyArray::$variant($array) => $body,)*
        }
    };
}
pub(crate) use with_array;

impl AnyArray {
    /// Gives `raw` the element type that it has.
    pub(crate) fn from_raw(raw: RawArray) -> Self {
        macro_rules! variant_for_dtype {
            ($($variant:ident)*) => {
                match raw.dtype() {
                    $(DType::$variant => Self::$variant(NDArray::from_raw(raw)),)*
                }
            };
        }
        variant_for_dtype!(U8 I8 U16 I16 U32 I32 U64 I64 F32 F64 C32 C64)
    }

    /// The array without its element type.
    pub(crate) fn raw(&self) -> &RawRef {
        with_array!(self, array => array.raw())
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.raw().dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.raw().shape()
    }
}

impl<T: Element> From<NDArray<T>> for AnyArray {
    fn from(array: NDArray<T>) -> Self {
        Self::from_raw(array.into_raw())
    }
}
