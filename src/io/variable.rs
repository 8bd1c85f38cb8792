//! An array in a file, or a part of one, that has not been read yet.

use std::ops::{Bound, RangeBounds};

use super::selection::{Selection, Span};
use super::{Entry, File, Geometry};
use crate::array::RawArray;
use crate::layout::{Block, Blocks, Layout, check_axis, check_range};
use crate::{AnyArray, DType, Element, Error, NDArray, Result};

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
    index: usize,
    dtype: DType,
    selection: Selection,
    /// For each of its axes, the stored one. An inserted axis has none.
    axes: Vec<Option<usize>>,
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

    /// Refuses a number of axes outside `ranks`.
    pub fn require_rank(self, ranks: impl RangeBounds<usize>) -> Result<Self> {
        let rank = self.shape.len();
        let wanted = match (ranks.start_bound(), ranks.end_bound()) {
            _ if ranks.contains(&rank) => return Ok(self),
            (Bound::Included(&least), _) if rank < least => format!("at least {least}"),
            (Bound::Excluded(&before), _) if rank <= before => format!("more than {before}"),
            (_, Bound::Included(most)) => format!("at most {most}"),
            (_, Bound::Excluded(end)) => format!("fewer than {end}"),
            (_, Bound::Unbounded) => unreachable!("a rank outside the range is below or above it"),
        };
        Err(self.refusal(format!("has {rank} axes, with shape {:?}, and must have {wanted}", self.shape)))
    }

    /// Refuses elements of any class but `classes`.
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
        Err(self
            .refusal(format!("holds {}, of class {class:?}, and must be of class {wanted}", self.dtype).to_lowercase()))
    }

    /// Keeps `range` of `axis`.
    pub fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = check_range(axis, check_axis(&self.shape, axis)?, range)?;
        self.narrow(axis, |span| span.part(range.start, range.len()));
        Ok(self)
    }

    /// Keeps every `step`th element of `axis`.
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
    pub fn insert_axis(mut self, axis: usize) -> Result<Self> {
        if axis > self.shape.len() {
            return Err(Error::NoSuchAxis { axis, shape: self.shape });
        }
        self.axes.insert(axis, None);
        self.shape.insert(axis, 1);
        Ok(self)
    }

    /// Adds and drops axes of length 1, so that it has `shape`.
    pub fn with_shape(self, shape: &[usize]) -> Result<Self> {
        let (mut lengths, mut own) =
            (shape.iter().filter(|&&len| len != 1), self.shape.iter().zip(&self.axes).filter(|(len, _)| **len != 1));
        if !lengths.by_ref().eq(own.clone().map(|(len, _)| len)) {
            return Err(self.refusal(format!("of shape {:?} cannot take the shape {shape:?}", self.shape)));
        }
        let axes = shape.iter().map(|&len| if len == 1 { None } else { *own.next()?.1 }).collect();
        Ok(Self { axes, shape: shape.to_vec(), ..self })
    }

    /// Keeps the elements in `block`.
    pub fn block(self, block: &Block) -> Result<Self> {
        if block.shape.len() != self.shape.len() {
            return Err(Error::shape_mismatch("a variable and a block of it", &self.shape, &block.shape));
        }
        (0..block.shape.len()).try_fold(self, |variable, axis| variable.slice(axis, block.range(axis)))
    }

    fn narrow(&mut self, axis: usize, change: impl FnOnce(Span) -> Span) {
        let mut inserted = Span::whole(self.shape[axis]);
        let span = self.axes[axis].map_or(&mut inserted, |stored| &mut self.selection.0[stored]);
        *span = change(*span);
        self.shape[axis] = span.len;
    }

    /// The extent of its chunks along each axis, which is 1 if it is contiguous.
    pub fn chunk(&self) -> Vec<usize> {
        let along = |stored: usize| Some(self.entry().chunk.as_ref()?[stored].div_ceil(self.selection.0[stored].step));
        self.axes.iter().map(|stored| stored.and_then(along).unwrap_or(1).max(1)).collect()
    }

    /// Blocks of at most `budget` elements that have all of the axes `whole`. Reading them inflates each chunk once.
    pub fn blocks(&self, whole: &[usize], budget: usize) -> Result<Blocks> {
        Blocks::keeping((&self.shape, self.entry().order), &self.chunk(), whole, budget)
    }

    /// Each of `blocks` with its elements, read as [`read`](Self::read) does when the iterator reaches it.
    pub fn read_blocks<T: Element>(
        &self,
        blocks: Blocks,
    ) -> impl ExactSizeIterator<Item = Result<(Block, NDArray<T>)>> + Send + use<T> {
        let whole = self.clone();
        blocks.map(move |block| whole.clone().block(&block)?.read().map(|array| (block, array)))
    }

    /// The elements, if `T` holds all their values: `i16` loads as `f32` and real as complex, but `f64` does not load
    /// as `f32`.
    pub fn read<T: Element>(&self) -> Result<NDArray<T>> {
        self.check_widens_to(T::DTYPE)?;
        self.read_cast()
    }

    pub(crate) fn check_widens_to(&self, wanted: DType) -> Result<()> {
        let stored = self.dtype;
        let fits_unscaled = self.entry().unscaled.is_some_and(|own| own.widens_to(wanted) && !wanted.is_integer());
        if !stored.widens_to(wanted) && !fits_unscaled && (wanted.is_complex() || !stored.is_complex()) {
            return Err(self.refusal(format!("holds {stored}, not all of which fits {wanted}; `read_cast` rounds it")));
        }
        Ok(())
    }

    /// The elements, converted as Rust's `as` does. Complex to real is still an error.
    pub fn read_cast<T: Element>(&self) -> Result<NDArray<T>> {
        self.read_as(T::DTYPE).map(NDArray::from_raw)
    }

    /// The elements, with the type that they have in the file.
    pub fn read_any(&self) -> Result<AnyArray> {
        self.read_as(self.dtype).map(AnyArray::from_raw)
    }

    pub(crate) fn read_as(&self, wanted: DType) -> Result<RawArray> {
        let (stored, entry, opened) = (self.dtype, self.entry(), &self.file.0);
        if stored.is_complex() && !wanted.is_complex() {
            return Err(self.refusal(format!("holds complex {stored}, which cannot load as real {wanted}")));
        }
        let read = || {
            let packed = Layout::packed(&self.shape, entry.order)?;
            if packed.len() == 0 {
                return Ok(RawArray::zeros(wanted, packed, None)?);
            }
            if entry.chunk.is_some() || !entry.filters.is_empty() {
                opened.limits.check_inflated(packed.len() as u128 * stored.size() as u128)?;
            }
            let array = opened.reader.read(self.index, entry, &self.selection, wanted)?;
            let strides =
                self.axes.iter().map(|stored| stored.map_or(0, |axis| array.layout().strides()[axis])).collect();
            Ok(array.relayout(|layout| Layout::new(self.shape.clone(), strides, layout.offset()))?)
        };
        read().map_err(|fault: super::fault::Fault| fault.at(&opened.path))
    }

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
