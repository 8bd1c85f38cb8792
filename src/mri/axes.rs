//! What each axis of a scan means.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The meaning of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Axis {
    /// Space or k-space, along the readout.
    X,
    /// Space or k-space, along the first phase encoding.
    Y,
    /// Space or k-space, along the second phase encoding.
    Z,
    /// Receiver coils.
    Coil,
    /// Sets of coil maps.
    Map,
    /// Frames of a series.
    Time,
    /// Separately excited slices.
    Slice,
    /// Echoes.
    Echo,
    /// Repetitions.
    Rep,
    /// Sets of acquisitions.
    Set,
    /// The samples of a non-Cartesian readout.
    Sample,
    /// Non-Cartesian readouts.
    Shot,
    /// Anything else, written `_`.
    Other,
}

const NAMES: [(&str, Axis); 13] = [
    ("x", Axis::X),
    ("y", Axis::Y),
    ("z", Axis::Z),
    ("coil", Axis::Coil),
    ("map", Axis::Map),
    ("time", Axis::Time),
    ("slice", Axis::Slice),
    ("echo", Axis::Echo),
    ("rep", Axis::Rep),
    ("set", Axis::Set),
    ("sample", Axis::Sample),
    ("shot", Axis::Shot),
    ("_", Axis::Other),
];

impl Axis {
    /// Whether it is `X`, `Y` or `Z`.
    pub fn is_spatial(self) -> bool {
        matches!(self, Self::X | Self::Y | Self::Z)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(_, axis)| axis == self).map_or("_", |(name, _)| name))
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        known.map(|&(_, axis)| axis).ok_or_else(|| {
            let all = NAMES.map(|(name, _)| name).join(" ");
            Error::invalid(format!("'{}' is not the name of an axis; use {all}", name.escape_debug()))
        })
    }
}

/// The meaning of each axis of an array, in order. It parses from a list such as `coil,y,x`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AxisNames(Vec<Axis>);

impl AxisNames {
    /// Only [`Axis::Other`] may come twice.
    pub fn new(axes: &[Axis]) -> Result<Self> {
        match axes.iter().enumerate().find(|&(place, axis)| *axis != Axis::Other && axes[..place].contains(axis)) {
            Some((_, axis)) => Err(Error::invalid(format!("the axis '{axis}' is named twice"))),
            None => Ok(Self(axes.to_vec())),
        }
    }

    /// The first `rank` of BART's axes: 0 to 2 space, 3 coil, 4 map, 5 echo, 10 time and 13 slice.
    pub fn bart(rank: usize) -> Self {
        let meaning = |position| match position {
            0..=5 => [Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Map, Axis::Echo][position],
            10 => Axis::Time,
            13 => Axis::Slice,
            _ => Axis::Other,
        };
        Self((0..rank).map(meaning).collect())
    }

    /// A guess from the lengths alone, to suggest to a user and never to act on.
    pub fn likely(shape: &[usize]) -> Self {
        let mut longest_first: Vec<usize> = (0..shape.len()).rev().collect();
        longest_first.sort_by_key(|&axis| std::cmp::Reverse(shape[axis]));
        let is_volume = shape.len() > 2 && shape[longest_first[2]] > 64;
        let (space, others) = longest_first.split_at_mut(shape.len().min(if is_volume { 3 } else { 2 }));
        space.sort_unstable();
        // Python's users put space last, with x at the end; MATLAB's put it first. Coils lie next to it.
        if space.first().is_some_and(|&first| first > 0) {
            space.reverse();
        }
        others.sort_by_key(|&axis| (shape[axis] == 1, space.iter().map(|spatial| spatial.abs_diff(axis)).min()));
        let mut axes = vec![Axis::Other; shape.len()];
        space.iter().zip([Axis::X, Axis::Y, Axis::Z]).for_each(|(&axis, meaning)| axes[axis] = meaning);
        others.iter().zip([Axis::Coil, Axis::Time]).for_each(|(&axis, meaning)| axes[axis] = meaning);
        Self(axes)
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
        (0..self.0.len()).filter(|&position| self.0[position].is_spatial()).collect()
    }

    /// The shape, with one axis for each of the data's, that `maps` of data of `shape` stand for.
    ///
    /// Axes other than space and coil may have length 1, and may be left out: either the trailing ones, or all of them.
    pub fn align_maps(&self, maps: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
        let names = self.as_slice();
        let must_match = |axis: usize| names[axis].is_spatial() || names[axis] == Axis::Coil;
        let misfit = |maps: &[usize]| {
            (0..shape.len()).find(|&axis| {
                let stretches = maps[axis] == 1 || names[axis] == Axis::Map && shape[axis] == 1 && maps[axis] > 0;
                maps[axis] != shape[axis] && (must_match(axis) || !stretches)
            })
        };
        let mismatch = |detail: String| {
            Error::invalid(format!(
                "maps of shape {maps:?} do not fit data of shape {shape:?} with axes {self}: {detail}"
            ))
        };
        if names.len() != shape.len() || maps.iter().skip(shape.len()).any(|&len| len != 1) {
            return Err(mismatch("they have more axes".into()));
        }
        let with_trailing: Vec<usize> = (0..shape.len()).map(|axis| maps.get(axis).copied().unwrap_or(1)).collect();
        let Some(axis) = misfit(&with_trailing) else { return Ok(with_trailing) };
        let mut own = maps.iter().copied();
        let with_others: Vec<usize> =
            (0..shape.len()).map(|axis| if must_match(axis) { own.next().unwrap_or(1) } else { 1 }).collect();
        if own.all(|len| len == 1) && misfit(&with_others).is_none() {
            return Ok(with_others);
        }
        Err(mismatch(format!(
            "'{}' has length {} in the maps and {} in the data",
            names[axis], with_trailing[axis], shape[axis]
        )))
    }

    /// Checks that these describe Cartesian data of `shape`.
    pub fn check_cartesian(&self, shape: &[usize]) -> Result<()> {
        let fault = if self.0.len() != shape.len() {
            format!("are for {} axes, but the data have {}", self.0.len(), shape.len())
        } else if self.0.iter().any(|axis| matches!(axis, Axis::Sample | Axis::Shot)) {
            "describe non-Cartesian data, and only Cartesian data can be reconstructed".to_owned()
        } else if self.spatial().is_empty() {
            "have none of x, y and z".to_owned()
        } else if shape.contains(&0) {
            return Err(Error::invalid(format!("the data are empty: their shape is {shape:?}")));
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the names {self} {fault}; the shape {shape:?} suggests {}", Self::likely(shape))))
    }
}

impl FromStr for AxisNames {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        Self::new(&list.split(',').map(str::parse).collect::<Result<Vec<_>>>()?)
    }
}

impl fmt::Display for AxisNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(Axis::to_string).collect::<Vec<_>>().join(","))
    }
}
