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

    /// Whether it is one of space, or of non-Cartesian samples.
    pub(crate) fn is_encoded(self) -> bool {
        self.is_spatial() || matches!(self, Self::Sample | Self::Shot)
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

    /// The same for BART's non-Cartesian data, which are 1 × samples × shots × coils.
    pub fn bart_non_cartesian(rank: usize) -> Self {
        let mut axes = Self::bart(rank.max(3));
        axes.0[1..3].copy_from_slice(&[Axis::Sample, Axis::Shot]);
        axes
    }

    /// A guess for Cartesian data from the lengths alone, to suggest to a user and never to act on.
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

    /// A guess for non-Cartesian data of `shape`, to suggest to a user and never to act on. It fits a trajectory whose shape,
    /// without its axis of coordinates, is `points`. `None` if no axes do.
    pub fn likely_for_trajectory(shape: &[usize], points: &[usize]) -> Option<Self> {
        Self::non_cartesian_guesses(shape).into_iter().find(|axes| axes.align_trajectory(points, shape).is_some())
    }

    /// The likeliest first: samples are the longest axis, shots lie next to them, and coils next to those.
    fn non_cartesian_guesses(shape: &[usize]) -> Vec<Self> {
        let mut longest_first: Vec<usize> = (0..shape.len()).rev().filter(|&axis| shape[axis] > 1).collect();
        longest_first.sort_by_key(|&axis| std::cmp::Reverse(shape[axis]));
        let mut guesses = Vec::new();
        for &sample in &longest_first {
            let mut nearest_first: Vec<usize> = longest_first.iter().copied().filter(|&axis| axis != sample).collect();
            nearest_first.sort_by_key(|axis| axis.abs_diff(sample));
            for shot in nearest_first.iter().copied().map(Some).chain([None]) {
                let others: Vec<usize> = nearest_first.iter().copied().filter(|&axis| Some(axis) != shot).collect();
                for coil in others.iter().copied().map(Some).chain([None]) {
                    let time = others.iter().copied().find(|&axis| Some(axis) != coil);
                    let mut axes = vec![Axis::Other; shape.len()];
                    axes[sample] = Axis::Sample;
                    for (place, meaning) in [(shot, Axis::Shot), (coil, Axis::Coil), (time, Axis::Time)] {
                        if let Some(place) = place {
                            axes[place] = meaning;
                        }
                    }
                    guesses.push(Self(axes));
                }
            }
        }
        guesses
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

    /// Where the axes are whose indices are reconstructed apart: all but space, samples, shots, coils, maps and time.
    pub fn independent(&self) -> Vec<usize> {
        let is_independent = |axis| matches!(axis, Axis::Slice | Axis::Echo | Axis::Rep | Axis::Set | Axis::Other);
        (0..self.0.len()).filter(|&position| is_independent(self.0[position])).collect()
    }

    /// The length of `axis` in `shape`, which is 1 if there is no such axis.
    pub fn len_of(&self, axis: Axis, shape: &[usize]) -> usize {
        self.position(axis).and_then(|position| shape.get(position).copied()).unwrap_or(1)
    }

    /// Whether it has neither `sample` nor `shot`.
    pub fn is_cartesian(&self) -> bool {
        !self.0.iter().any(|axis| matches!(axis, Axis::Sample | Axis::Shot))
    }

    /// Checks that these describe data of `shape`.
    pub fn check(&self, shape: &[usize]) -> Result<()> {
        let fault = if self.0.len() != shape.len() {
            format!("are for {} axes, but the data have {}", self.0.len(), shape.len())
        } else if self.is_cartesian() && self.spatial().is_empty() {
            "have none of x, y and z".to_owned()
        } else if !self.is_cartesian()
            && (self.position(Axis::Sample).is_none() || self.spatial().iter().any(|&axis| shape[axis] > 1))
        {
            "are neither Cartesian nor non-Cartesian, which needs 'sample' and no x, y or z".to_owned()
        } else if shape.contains(&0) {
            return Err(Error::invalid(format!("the data are empty: their shape is {shape:?}")));
        } else {
            return Ok(());
        };
        let likely = if self.is_cartesian() {
            Some(Self::likely(shape))
        } else {
            Self::non_cartesian_guesses(shape).into_iter().next()
        };
        Err(Error::invalid(match likely.filter(|likely| !likely.0.is_empty()) {
            Some(likely) => format!("the names {self} {fault}; the shape {shape:?} suggests {likely}"),
            None => format!("the names {self} {fault}; the shape is {shape:?}"),
        }))
    }

    pub(crate) fn listed(axes: &[Axis]) -> String {
        axes.iter().map(Axis::to_string).collect::<Vec<_>>().join(",")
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
        f.pad(&Self::listed(&self.0))
    }
}
