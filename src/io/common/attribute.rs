//! Small values that an HDF5 file keeps beside a dataset or group.

use crate::array::{cast, with_array};
use crate::{AnyArray, Element, NDArray};

/// The value of an attribute. It converts from a string, a number, a slice or an array of numbers, or an [`NDArray`].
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
    /// The attribute's string, if it holds just one.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Texts(texts) if texts.len() == 1 => Some(&texts[0]),
            _ => None,
        }
    }

    /// The attribute's numbers in row-major order, if it holds real ones.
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

impl<T: Element> From<T> for Attribute {
    fn from(number: T) -> Self {
        NDArray::from_vec([], vec![number]).expect("a scalar has one element").into()
    }
}

impl<T: Element> From<&[T]> for Attribute {
    fn from(numbers: &[T]) -> Self {
        NDArray::from_vec(numbers.len(), numbers.to_vec()).expect("the length is its own").into()
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Attribute {
    fn from(numbers: [T; N]) -> Self {
        numbers[..].into()
    }
}

impl From<usize> for Attribute {
    fn from(count: usize) -> Self {
        (count as u64).into()
    }
}

impl From<&[usize]> for Attribute {
    fn from(counts: &[usize]) -> Self {
        let numbers: Vec<u64> = counts.iter().map(|&count| count as u64).collect();
        numbers.as_slice().into()
    }
}

impl From<String> for Attribute {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&String> for Attribute {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}
