//! Small values that an HDF5 file keeps beside a dataset or group.

use crate::array::{cast, with_array};
use crate::{AnyArray, Element, NDArray};

/// The value of an attribute. It converts from a string, an `f64`, an `i64` or an array.
#[derive(Debug)]
#[non_exhaustive]
pub enum Attribute {
    /// One string.
    Text(String),
    /// An array of strings, in row-major order.
    Texts(Vec<String>),
    /// A number, as an array of rank 0, or an array of them.
    Numbers(AnyArray),
    /// Something that is not read, by kind: `reference`, `compound` and so on.
    Other(&'static str),
}

impl Attribute {
    /// The string, if there is just one.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Texts(texts) if texts.len() == 1 => Some(&texts[0]),
            _ => None,
        }
    }

    /// The numbers in row-major order, if they are real.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        match self {
            Self::Numbers(numbers) if !numbers.dtype().is_complex() => {
                with_array!(numbers, array => Some(array.host().ok()?.iter().map(cast::<_, f64>).collect()))
            }
            _ => None,
        }
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl<T: Element> From<NDArray<T>> for Attribute {
    fn from(array: NDArray<T>) -> Self {
        Self::Numbers(array.into())
    }
}

macro_rules! from_numbers {
    ($($type:ty)*) => {$(
        impl From<$type> for Attribute {
            fn from(number: $type) -> Self {
                NDArray::from_vec([], vec![number]).expect("a scalar has one element").into()
            }
        }
    )*};
}
from_numbers!(f64 i64);
