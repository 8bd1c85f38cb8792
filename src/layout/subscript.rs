//! NumPy's basic indexing: what stands between the brackets of `a[1:-1, ::2, None, ..., 0]`.

use std::ops::{Bound, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::Layout;
use crate::{Error, Result};

/// Writes subscripts as NumPy has them, for [`at`](crate::ArrayRef::at) and [`at_mut`](crate::ArrayRef::at_mut).
///
/// | NumPy | here | is |
/// | --- | --- | --- |
/// | `2`, `-1` | `2`, `-1` | one index, whose axis is dropped; a negative one counts from the end |
/// | `:`, `1:`, `:-1`, `1:-1` | `..`, `1..`, `..-1`, `1..-1` | a range, which is cut short where it goes beyond the axis |
/// | `::2`, `5:1:-1` | `..;2`, `5..1;-1` | a range with a step, which runs from its start towards its stop |
/// | `None` | `NewAxis` | a new axis of length 1 |
/// | `...` | `...` | all of the axes that are not named; without it, those are the last |
///
/// A range may also include its end, as `1..=3` does. Indices are `usize`, `isize`, or 32- or 64-bit integers, and the two ends of a
/// range have one type.
///
/// ndarray's macro of this name differs in two ways. There a negative step reverses a rising range, so its `2..6;-1` is `5..1;-1`
/// here, where `2..6;-1` is empty. And there a range that goes beyond its axis panics.
///
/// ```
/// use larmor::{NDArray, s};
/// let mut a = NDArray::from_fn([3, 4], |i| (10 * i[0] + i[1]) as u32)?;
/// assert_eq!(a.at(s![-1, ..;-2])?.to_vec()?, [23, 21]);
/// assert_eq!(a.at(s![NewAxis, ..., 1..-1])?.shape(), [1, 3, 2]);
/// *a.at_mut(s![.., 0])? += 100;
/// assert_eq!(a.get([1, 0])?, 110);
/// # Ok::<(), larmor::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@[$($done:expr),*]) => {{
        // To Clippy, `1..-1` is empty.
        #[allow(clippy::reversed_empty_ranges)]
        let subscripts: [$crate::layout::Subscript; _] = [$($done),*];
        subscripts
    }};
    (@[$($done:expr),*] ... $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::layout::Subscript::Ellipsis] $($($rest)*)?)
    };
    (@[$($done:expr),*] NewAxis $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::layout::Subscript::NewAxis] $($($rest)*)?)
    };
    (@[$($done:expr),*] $range:expr; $step:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::layout::Subscript::stepped($range, $step)] $($($rest)*)?)
    };
    (@[$($done:expr),*] $index:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::layout::Subscript::from($index)] $($($rest)*)?)
    };
    (@$($unknown:tt)*) => {
        compile_error!("a subscript is an index, a range, `range;step`, `NewAxis` or `...`")
    };
    ($($subscripts:tt)*) => {
        $crate::s!(@[] $($subscripts)*)
    };
}

/// What to take of one axis, with NumPy's meaning. [`s!`](crate::s) writes a list of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subscript {
    /// One index, whose axis is dropped. A negative one counts from the end.
    Index(isize),
    /// Python's `start:stop:step`. Negative ends count from the end of the axis, and ends beyond the axis are moved to it.
    Range {
        /// The first index. Without one, the range starts at the end of the axis that its step leads away from.
        start: Option<isize>,
        /// The index before which the range stops. Without one, it runs to the end of the axis that its step leads to.
        stop: Option<isize>,
        /// The distance from each index to the next, which may be negative but not 0.
        step: isize,
    },
    /// A new axis of length 1.
    NewAxis,
    /// All of as many axes as the other subscripts leave.
    Ellipsis,
}

impl Subscript {
    /// The subscript that takes every `step`th index of `range`, from its start towards its end.
    pub fn stepped(range: impl sealed::Ends, step: impl sealed::Integer) -> Self {
        let step = step.to_isize();
        let (start, end) = range.ends();
        let stop = match end {
            Bound::Unbounded => None,
            Bound::Excluded(stop) => Some(stop),
            // Nothing lies one step beyond the axis's last element, or backwards beyond its first.
            Bound::Included(-1) if step > 0 => None,
            Bound::Included(0) if step < 0 => None,
            Bound::Included(last) => Some(last.saturating_add(step.signum())),
        };
        Self::Range { start, stop, step }
    }

    /// Whether it stands for exactly one of the array's axes.
    fn names_an_axis(self) -> bool {
        matches!(self, Self::Index(_) | Self::Range { .. })
    }
}

/// Traits that other crates cannot name, and so cannot implement.
mod sealed {
    use std::ops::Bound;

    /// An index or a step.
    #[diagnostic::on_unimplemented(message = "a subscript is made of integers, and `{Self}` is not one that it takes")]
    pub trait Integer: Copy {
        /// The nearest `isize`, which is beyond every axis if the number is.
        fn to_isize(self) -> isize;
    }

    /// A range of any form.
    #[diagnostic::on_unimplemented(message = "a step follows a range such as `1..-1`, and `{Self}` is not one")]
    pub trait Ends {
        /// Its start and its end.
        fn ends(self) -> (Option<isize>, Bound<isize>);
    }
}

use sealed::{Ends, Integer};

/// Lets each of these types be an index or a step.
macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            fn to_isize(self) -> isize {
                (self as i128).clamp(isize::MIN as i128, isize::MAX as i128) as isize
            }
        }

        impl From<$type> for Subscript {
            fn from(index: $type) -> Self {
                Self::Index(index.to_isize())
            }
        }
    )*};
}

integers!(usize isize u32 i32 u64 i64);

/// Lets each of these types be a range. In `[generics] X, |x| start, end`, the type `X` has that start and that end.
macro_rules! ranges {
    ($([$($I:ident)?] $type:ty, |$range:pat_param| $start:expr, $end:expr;)*) => {$(
        impl<$($I: Integer)?> Ends for $type {
            fn ends(self) -> (Option<isize>, Bound<isize>) {
                let $range = self;
                ($start, $end)
            }
        }

        impl<$($I: Integer)?> From<$type> for Subscript {
            fn from(range: $type) -> Self {
                Self::stepped(range, 1)
            }
        }
    )*};
}

ranges! {
    [] RangeFull, |_| None, Bound::Unbounded;
    [I] RangeFrom<I>, |range| Some(range.start.to_isize()), Bound::Unbounded;
    [I] RangeTo<I>, |range| None, Bound::Excluded(range.end.to_isize());
    [I] RangeToInclusive<I>, |range| None, Bound::Included(range.end.to_isize());
    [I] Range<I>, |range| Some(range.start.to_isize()), Bound::Excluded(range.end.to_isize());
    [I] RangeInclusive<I>, |range| Some(range.start().to_isize()), Bound::Included(range.end().to_isize());
}

impl Layout {
    /// Keeps what NumPy's indexing by `subscripts` keeps.
    pub fn subscript(mut self, subscripts: &[Subscript]) -> Result<Self> {
        let unnamed_axes = count_unnamed_axes(self.shape(), subscripts)?;

        // The array's own axis is the one that an error names. In the result it may have moved.
        let mut own_axis = 0;
        let mut axis = 0;
        for &subscript in subscripts {
            match subscript {
                Subscript::Index(index) => {
                    let index = checked_index(index, own_axis, self.shape()[axis])?;
                    self = self.index_axis(axis, index)?;
                    own_axis += 1;
                }
                Subscript::Range { step: 0, .. } => {
                    return Err(Error::invalid(format!("the step along axis {own_axis} is 0")));
                }
                Subscript::Range { start, stop, step } => {
                    let span = span(start, stop, step, self.shape()[axis]);
                    self =
                        self.slice(axis, Bound::Included(span.start), Bound::Excluded(span.end))?.step(axis, step)?;
                    own_axis += 1;
                    axis += 1;
                }
                Subscript::NewAxis => {
                    self = self.insert_axis(axis)?;
                    axis += 1;
                }
                Subscript::Ellipsis => {
                    own_axis += unnamed_axes;
                    axis += unnamed_axes;
                }
            }
        }
        Ok(self)
    }
}

/// The number of axes of `shape` that `subscripts` leave for an ellipsis, unless they name too many or have two of those.
fn count_unnamed_axes(shape: &[usize], subscripts: &[Subscript]) -> Result<usize> {
    let ellipses = subscripts.iter().filter(|&&subscript| subscript == Subscript::Ellipsis).count();
    if ellipses > 1 {
        return Err(Error::invalid("subscripts may have only one `...`"));
    }
    let named = subscripts.iter().filter(|subscript| subscript.names_an_axis()).count();
    let too_many = || Error::invalid(format!("{named} subscripts are too many for shape {shape:?}"));
    shape.len().checked_sub(named).ok_or_else(too_many)
}

/// `index` as counted from the start of an axis of `len`. A negative one counts from the end.
fn from_start(index: isize, len: usize) -> isize {
    if index < 0 { index + len as isize } else { index }
}

/// `index` as counted from the start of an `axis` of `len`, if the axis has it.
fn checked_index(index: isize, axis: usize, len: usize) -> Result<usize> {
    match usize::try_from(from_start(index, len)) {
        Ok(counted) if counted < len => Ok(counted),
        _ => Err(Error::OutOfRange { index: index as i128, axis, len }),
    }
}

/// The indices of an axis of `len` that `start:stop:step` runs through, from the lowest, and with those that it steps over.
fn span(start: Option<isize>, stop: Option<isize>, step: isize, len: usize) -> Range<usize> {
    // Going backwards, the start is the highest index and is included, and the stop is the one below the lowest.
    let (low, high) = if step > 0 { (start, stop) } else { (stop, start) };
    let shift = isize::from(step < 0);
    let inside = |index: isize| from_start(index, len).saturating_add(shift).clamp(0, len as isize) as usize;

    let low = low.map_or(0, inside);
    let high = high.map_or(len, inside);
    low..high.max(low)
}
