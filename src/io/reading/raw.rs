//! Opening a file of numbers without a header, whose type and shape the user gives.

use std::path::Path;

use super::file::File;
use crate::io::bytes::{ByteSource, Section, StoredType};
use crate::io::common::{FileResult, Limits, refuse};
use crate::io::formats::Format;
use crate::io::interface::{ExtraBytes, Listing, Packed};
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

    /// Opens such a file. Its one array has the empty name.
    ///
    /// # Errors
    /// If the file cannot be opened, is too short for the offset and the shape, or is too long and that is not
    /// [allowed](Self::allow_longer).
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        let path = path.as_ref();
        let listing = self.list(path).map_err(|fault| fault.at(path))?;
        Ok(File::new(path, Format::Raw, listing, Limits::default()))
    }

    fn list(&self, path: &Path) -> FileResult<Listing> {
        let whole = Section::open(path)?;
        if self.offset > whole.len() {
            refuse!("the file is too short: the offset is {} bytes, and there are {}", self.offset, whole.len());
        }

        let order = self.shape.order();
        let stored = StoredType::new(self.dtype, self.big_endian);
        let data = Packed::new(ByteSource::plain(whole), self.offset, stored, self.shape.lengths(), order)?;
        data.list(order, if self.may_be_longer { ExtraBytes::Allowed } else { ExtraBytes::Refused })
    }
}
