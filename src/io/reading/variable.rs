//! An array in a file that has not been read yet, and narrowing it to the part that is wanted.

use std::ops::{Bound, RangeBounds};

use super::file::File;
use crate::io::common::{Entry, Geometry, Selection, Span};
use crate::layout::{Block, check_axis, check_range};
use crate::{DType, Error, Result};

/// A kind of element type, for [`Variable::require_class`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// Whole numbers, signed or not.
    Integer,
    /// Real floating-point numbers.
    Float,
    /// Complex numbers.
    Complex,
}

/// A numeric array in a [`File`]. It is narrowed as a [`View`](crate::View) is, and only what is left is then read.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("scan.npy");
/// # larmor::io::save(&path, &larmor::NDArray::from_fn([8, 6, 4], |i| (100 * i[0] + i[1]) as f32)?)?;
/// let scan = larmor::io::open(&path)?.sole_variable()?.require_rank(3..)?;
/// let coil = scan.index_axis(0, 5)?.step(0, 2)?.read::<f32>()?; // h5py's scan[5, ::2]
/// assert_eq!((coil.shape(), coil.host()?[[1, 0]]), (&[3, 4][..], 502.0));
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
pub struct Variable {
    file: File,
    /// The index of its entry in the file.
    pub(super) index: usize,
    dtype: DType,
    pub(super) selection: Selection,
    /// The stored axis that each of its own axes is. An inserted axis has none.
    pub(super) axes: Vec<Option<usize>>,
    shape: Vec<usize>,
}

impl Variable {
    pub(super) fn new(file: File, index: usize, dtype: DType) -> Self {
        let shape = file.entries()[index].shape.clone();
        Self {
            selection: Selection::whole(&shape),
            axes: (0..shape.len()).map(Some).collect(),
            shape,
            file,
            index,
            dtype,
        }
    }

    /// The file that it is in.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// The listing of the whole variable.
    pub fn entry(&self) -> &Entry {
        &self.file.entries()[self.index]
    }

    /// The length of each axis that is left.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type that its elements have in the file.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The voxel size and the orientation of the whole variable, in a NIfTI file.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.file.0.reader.geometry()
    }

    /// Checks the number of axes, and gives the variable back.
    ///
    /// # Errors
    /// If the number of axes is outside `ranks`.
    pub fn require_rank(self, ranks: impl RangeBounds<usize>) -> Result<Self> {
        let rank = self.shape.len();
        if ranks.contains(&rank) {
            return Ok(self);
        }
        let wanted = match (ranks.start_bound(), ranks.end_bound()) {
            (Bound::Included(&least), _) if rank < least => format!("at least {least}"),
            (Bound::Excluded(&before), _) if rank <= before => format!("more than {before}"),
            (_, Bound::Included(most)) => format!("at most {most}"),
            (_, Bound::Excluded(end)) => format!("fewer than {end}"),
            (_, Bound::Unbounded) => unreachable!("a rank outside the range is below or above it"),
        };
        Err(self.refusal(format!("has {rank} axes, with shape {:?}, and must have {wanted}", self.shape)))
    }

    /// Checks the kind of the elements, and gives the variable back.
    ///
    /// # Errors
    /// If the elements are of none of `classes`.
    pub fn require_class(self, classes: &[Class]) -> Result<Self> {
        let class = match self.dtype {
            dtype if dtype.is_integer() => Class::Integer,
            dtype if dtype.is_complex() => Class::Complex,
            _ => Class::Float,
        };
        if classes.contains(&class) {
            return Ok(self);
        }
        let wanted = classes.iter().map(|class| format!("{class:?}")).collect::<Vec<_>>().join(" or ");
        let reason = format!("holds {}, of class {class:?}, and must be of class {wanted}", self.dtype);
        Err(self.refusal(reason.to_lowercase()))
    }

    /// Keeps `range` of `axis`.
    ///
    /// # Errors
    /// If there is no such axis, or `range` does not lie within it.
    pub fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = check_range(axis, check_axis(&self.shape, axis)?, range)?;
        self.narrow(axis, |span| span.part(range.start, range.len()));
        Ok(self)
    }

    /// Keeps every `step`th element of `axis`.
    ///
    /// # Errors
    /// If there is no such axis, or `step` is 0.
    pub fn step(mut self, axis: usize, step: usize) -> Result<Self> {
        let len = check_axis(&self.shape, axis)?;
        if step == 0 {
            return Err(Error::invalid(format!("the step along axis {axis} is 0")));
        }
        self.narrow(axis, |span| Span {
            step: if step < len { span.step * step } else { 1 },
            len: len.div_ceil(step),
            ..span
        });
        Ok(self)
    }

    /// Keeps one `index` of `axis`, and drops the axis.
    ///
    /// # Errors
    /// If there is no such axis, or `index` is beyond it.
    pub fn index_axis(mut self, axis: usize, index: usize) -> Result<Self> {
        let len = check_axis(&self.shape, axis)?;
        if index >= len {
            return Err(Error::OutOfRange { index: index as i128, axis, len });
        }
        self.narrow(axis, |span| span.part(index, 1));
        self.axes.remove(axis);
        self.shape.remove(axis);
        Ok(self)
    }

    /// Adds an axis of length 1, which becomes axis `axis`.
    ///
    /// # Errors
    /// If `axis` is greater than the number of axes.
    pub fn insert_axis(mut self, axis: usize) -> Result<Self> {
        if axis > self.shape.len() {
            return Err(Error::NoSuchAxis { axis, shape: self.shape });
        }
        self.axes.insert(axis, None);
        self.shape.insert(axis, 1);
        Ok(self)
    }

    /// Adds and drops axes of length 1, so that it has `shape`.
    ///
    /// # Errors
    /// If `shape` differs from the variable's in more than axes of length 1.
    pub fn with_shape(self, shape: &[usize]) -> Result<Self> {
        let own = (0..self.shape.len()).filter(|&axis| self.shape[axis] != 1);
        let wanted = (0..shape.len()).filter(|&axis| shape[axis] != 1);
        if !own.clone().map(|axis| self.shape[axis]).eq(wanted.clone().map(|axis| shape[axis])) {
            return Err(self.refusal(format!("of shape {:?} cannot take the shape {shape:?}", self.shape)));
        }

        let mut axes = vec![None; shape.len()];
        for (own_axis, wanted_axis) in own.zip(wanted) {
            axes[wanted_axis] = self.axes[own_axis];
        }
        Ok(Self { axes, shape: shape.to_vec(), ..self })
    }

    /// Keeps the elements in `block`.
    ///
    /// # Errors
    /// If `block` has another number of axes, or does not lie within the variable.
    pub fn block(mut self, block: &Block) -> Result<Self> {
        if block.shape.len() != self.shape.len() {
            return Err(Error::shape_mismatch("a variable and a block of it", &self.shape, &block.shape));
        }
        for axis in 0..block.shape.len() {
            self = self.slice(axis, block.range(axis))?;
        }
        Ok(self)
    }

    /// Replaces the indices that are left of `axis` by what `change` makes of them.
    fn narrow(&mut self, axis: usize, change: impl FnOnce(Span) -> Span) {
        let mut inserted = Span::whole(self.shape[axis]);
        let span = match self.axes[axis] {
            Some(stored) => &mut self.selection.0[stored],
            None => &mut inserted,
        };
        *span = change(*span);
        self.shape[axis] = span.len;
    }

    /// An error about this variable. `reason` goes on from its name, as in "has 3 axes".
    pub(crate) fn refusal(&self, reason: String) -> Error {
        self.file.refusal(&self.entry().name, reason)
    }
}

impl std::fmt::Debug for Variable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}:{} ({} {:?})",
            self.file.path().display(),
            self.entry().name.escape_debug(),
            self.dtype,
            self.shape
        )
    }
}
