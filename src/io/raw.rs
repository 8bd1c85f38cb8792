//! Numbers without a header.

use std::path::Path;

use super::decode::Stored;
use super::fault::refuse;
use super::packed::Packed;
use super::section::Section;
use super::source::Source;
use super::{File, Format, Limits};
use crate::{DType, Result, Shape};

/// What a file without a header holds.
///
/// ```no_run
/// use larmor::{DType, Order, io::Raw};
/// let image = Raw::new(DType::F32, ([64, 64], Order::ColumnMajor)).big_endian(true).open("image.raw")?.read::<f32>("")?;
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Raw {
    dtype: DType,
    shape: Shape,
    big_endian: bool,
    offset: u64,
    may_be_longer: bool,
}

impl Raw {
    /// Little-endian elements in the shape's order that fill the file. Complex ones have their parts side by side.
    pub fn new(dtype: DType, shape: impl Into<Shape>) -> Self {
        Self { dtype, shape: shape.into(), big_endian: false, offset: 0, may_be_longer: false }
    }

    /// Whether the most significant byte comes first.
    pub fn big_endian(self, big_endian: bool) -> Self {
        Self { big_endian, ..self }
    }

    /// The bytes before the first element.
    pub fn offset(self, bytes: u64) -> Self {
        Self { offset: bytes, ..self }
    }

    /// Whether the file may go on after the last element. By default that is an error, as it usually means a wrong shape.
    pub fn allow_longer(self, may_be_longer: bool) -> Self {
        Self { may_be_longer, ..self }
    }

    /// Checks the file's length. Its one array has the empty name.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        let (path, order) = (path.as_ref(), self.shape.order());
        let listing = Section::open(path).and_then(|whole| {
            if self.offset > whole.len() {
                refuse!("the file is too short: the offset is {} bytes, and there are {}", self.offset, whole.len());
            }
            let stored = Stored::new(self.dtype, self.big_endian);
            Packed::new(Source::plain(whole), self.offset, stored, self.shape.lengths(), order)?
                .list(order, self.may_be_longer)
        });
        Ok(File::new(path, Format::Raw, listing.map_err(|fault| fault.at(path))?, Limits::default()))
    }
}
