//! What each axis of a scan's arrays means.
//!
//! Files hold their axes in any order, so an array goes with a list of their names. That list can also guess names from a shape
//! (`guess`), put an array into another order (`arrange`), and tell the axes of the image of non-Cartesian data (`image`).

mod arrange;
mod axis;
mod guess;
mod image;

use std::fmt;
use std::str::FromStr;

pub use self::axis::Axis;
use crate::{Error, Result};

/// The meaning of each axis of an array, in order. It parses from a list such as `coil,y,x`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AxisNames(Vec<Axis>);

impl AxisNames {
    /// Names the axes of an array, in order.
    ///
    /// # Errors
    /// If an axis other than [`Axis::Other`] comes twice.
    pub fn new(axes: &[Axis]) -> Result<Self> {
        for (position, axis) in axes.iter().enumerate() {
            if *axis != Axis::Other && axes[..position].contains(axis) {
                return Err(Error::invalid(format!("the axis '{axis}' is named twice")));
            }
        }
        Ok(Self(axes.to_vec()))
    }

    /// The first `rank` of BART's axes: 0 to 2 space, 3 coil, 4 map, 5 echo, 10 time and 13 slice.
    pub fn bart(rank: usize) -> Self {
        Self((0..rank).map(bart_axis).collect())
    }

    /// The first `rank` of BART's axes for non-Cartesian data, and at least three. They begin 1 × samples × shots × coils, and go on
    /// as its [Cartesian](Self::bart) ones do.
    pub fn bart_non_cartesian(rank: usize) -> Self {
        let mut axes = Self::bart(rank.max(3));
        axes.0[1] = Axis::Sample;
        axes.0[2] = Axis::Shot;
        axes
    }

    /// The meanings, in order.
    pub fn as_slice(&self) -> &[Axis] {
        &self.0
    }

    /// Where `axis` is, if it is there.
    pub fn position(&self, axis: Axis) -> Option<usize> {
        self.0.iter().position(|&each| each == axis)
    }

    /// Where `x`, `y` and `z` are, in ascending order.
    pub fn spatial(&self) -> Vec<usize> {
        self.positions_where(Axis::is_spatial)
    }

    /// Where the axes are whose indices are reconstructed apart: all but space, samples, shots, coils, maps and time.
    pub fn independent(&self) -> Vec<usize> {
        self.positions_where(|axis| {
            matches!(axis, Axis::Slice | Axis::Echo | Axis::Rep | Axis::Set | Axis::Coefficient | Axis::Other)
        })
    }

    /// Where the axes are that meet `condition`, in ascending order.
    fn positions_where(&self, condition: impl Fn(Axis) -> bool) -> Vec<usize> {
        (0..self.0.len()).filter(|&position| condition(self.0[position])).collect()
    }

    /// The length of `axis` in `shape`, which is 1 if there is no such axis.
    pub fn len_of(&self, axis: Axis, shape: &[usize]) -> usize {
        let Some(position) = self.position(axis) else { return 1 };
        shape.get(position).copied().unwrap_or(1)
    }

    /// Whether these are the axes of Cartesian data, which have neither `sample` nor `shot`.
    pub fn is_cartesian(&self) -> bool {
        !self.0.iter().any(|axis| matches!(axis, Axis::Sample | Axis::Shot))
    }

    /// Checks that these names describe k-space of `shape`.
    ///
    /// # Errors
    /// If there is not one name for each axis, or the data are empty. Also if Cartesian data have none of `x`, `y` and `z`, or if
    /// non-Cartesian data have no `sample`, or one of those three with a length above 1.
    pub fn check(&self, shape: &[usize]) -> Result<()> {
        if let Some(fault) = self.fault(shape) {
            let hint = match self.suggestion(shape) {
                Some(likely) => format!("the shape {shape:?} suggests {likely}"),
                None => format!("the shape is {shape:?}"),
            };
            return Err(Error::invalid(format!("the names {self} {fault}; {hint}")));
        }
        if shape.contains(&0) {
            return Err(Error::invalid(format!("the data are empty: their shape is {shape:?}")));
        }
        Ok(())
    }

    /// What is wrong with these names for k-space of `shape`, if anything, as words that can follow "the names".
    fn fault(&self, shape: &[usize]) -> Option<String> {
        if self.0.len() != shape.len() {
            return Some(format!("are for {} axes, but the data have {}", self.0.len(), shape.len()));
        }
        if self.is_cartesian() {
            if self.spatial().is_empty() {
                return Some("have none of x, y and z".to_owned());
            }
        } else if self.position(Axis::Sample).is_none() || self.spatial().iter().any(|&axis| shape[axis] > 1) {
            return Some("are neither Cartesian nor non-Cartesian, which needs 'sample' and no x, y or z".to_owned());
        }
        None
    }

    /// The names of `axes` with commas between them, as in `coil,y,x`.
    pub(crate) fn listed(axes: &[Axis]) -> String {
        axes.iter().map(Axis::to_string).collect::<Vec<_>>().join(",")
    }
}

/// What BART keeps on the axis at `position`.
fn bart_axis(position: usize) -> Axis {
    match position {
        0 => Axis::X,
        1 => Axis::Y,
        2 => Axis::Z,
        3 => Axis::Coil,
        4 => Axis::Map,
        5 => Axis::Echo,
        10 => Axis::Time,
        13 => Axis::Slice,
        _ => Axis::Other,
    }
}

impl FromStr for AxisNames {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let axes: Vec<Axis> = list.split(',').map(str::parse).collect::<Result<_>>()?;
        Self::new(&axes)
    }
}

impl fmt::Display for AxisNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Self::listed(&self.0))
    }
}
