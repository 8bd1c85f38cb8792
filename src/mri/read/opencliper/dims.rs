//! The axes that OpenCLIPER's files state for their data, and fitting the stored arrays to them.

use crate::io::Variable;
use crate::mri::{Axis, AxisNames};
use crate::{Error, Result};

/// A number in `Dims` that is not below this is no length.
const TOO_LONG: f64 = 1e9;
/// An error quotes at most so many numbers of `Dims`.
const MOST_QUOTED: usize = 12;

/// One axis of the data.
#[derive(Clone, Copy)]
pub(super) struct Dim {
    pub axis: Axis,
    pub len: usize,
}

/// The axes of the data, in the sequence in which they are stored.
pub(super) struct Dims(Vec<Dim>);

impl Dims {
    /// Decodes a container's `Dims`: the number of axes of space, 1, the coils, the number of axes of time, their lengths, and those
    /// of space, width first.
    pub fn decode(numbers: &[f64]) -> Result<Self> {
        let is_length = |number: &&f64| number.fract() == 0.0 && (0.0..TOO_LONG).contains(*number);
        let whole: Vec<usize> = numbers.iter().filter(is_length).map(|&number| number as usize).collect();
        match whole[..] {
            [_, 0, ..] => Err(Error::invalid("its Dims say that the images differ in size, which is not read")),
            [axes_of_space @ 2..=3, 1, coils, axes_of_time, ref lengths @ ..]
                if whole.len() == numbers.len() && lengths.len() == axes_of_space + axes_of_time =>
            {
                let (times, size) = lengths.split_at(axes_of_time);
                Ok(Self::of_container(size, coils, times))
            }
            _ => Err(Error::invalid(format!(
                "its Dims {:?} are not 2 or 3, then 1, the coils, the number of axes of time, and the lengths of time and of space",
                &numbers[..numbers.len().min(MOST_QUOTED)]
            ))),
        }
    }

    /// A container's axes, which start with the height. `size` starts with the width.
    fn of_container(size: &[usize], coils: usize, times: &[usize]) -> Self {
        let mut dims = vec![Dim { axis: Axis::Y, len: size[1] }, Dim { axis: Axis::X, len: size[0] }];
        if let Some(&depth) = size.get(2) {
            dims.push(Dim { axis: Axis::Z, len: depth });
        }
        dims.push(Dim { axis: Axis::Coil, len: coils.max(1) });
        for (number, &len) in times.iter().enumerate() {
            dims.push(Dim { axis: if number == 0 { Axis::Time } else { Axis::Other }, len });
        }
        Self(dims)
    }

    /// The axes of a pair or a raw series, whose `shape` is width × height × [depth] × coils × frames. Unless there are several, the
    /// coils and the frames get no axis.
    pub fn of_raw_data(shape: &[usize]) -> Self {
        let (size, counts) = shape.split_at(shape.len() - 2);
        let mut dims = Vec::new();
        for (axis, &len) in [Axis::X, Axis::Y, Axis::Z].into_iter().zip(size) {
            dims.push(Dim { axis, len });
        }
        for (axis, &len) in [Axis::Coil, Axis::Time].into_iter().zip(counts) {
            if len > 1 {
                dims.push(Dim { axis, len });
            }
        }
        Self(dims)
    }

    /// Drops or merges those of a container's axes that its data, which have `shape`, are stored without.
    pub fn adapt_to(&mut self, shape: &[usize]) {
        let dims = &mut self.0;
        let axes_of_space = dims.iter().filter(|dim| dim.axis.is_spatial()).count();

        // A single coil has no axis, though some writers give it one.
        let coil = axes_of_space;
        let has_one_frame = dims[coil + 1..].iter().all(|dim| dim.len == 1);
        if dims[coil].len == 1 && (shape.get(coil) != Some(&1) || has_one_frame) {
            dims.remove(coil);
        }

        // Some writers run the axes of time together.
        let first_time = dims.iter().position(|dim| dim.axis == Axis::Time).unwrap_or(dims.len());
        if shape.len() == first_time + 1 && dims.len() > first_time + 1 {
            dims[first_time].len = dims[first_time..].iter().fold(1, |frames, dim| dim.len.saturating_mul(frames));
            dims.truncate(first_time + 1);
        }

        // MATLAB leaves out the last axes if their lengths are 1.
        while dims.len() > axes_of_space.max(shape.len()) && dims.last().is_some_and(|dim| dim.len == 1) {
            dims.pop();
        }
    }

    pub fn axes(&self) -> Result<AxisNames> {
        AxisNames::new(&self.0.iter().map(|dim| dim.axis).collect::<Vec<_>>())
    }

    /// The shape of an array with all of these axes that does not vary along those in `constant`.
    pub fn shape_without(&self, constant: &[Axis]) -> Vec<usize> {
        self.0.iter().map(|dim| if constant.contains(&dim.axis) { 1 } else { dim.len }).collect()
    }

    /// Only the axes that `is_kept` accepts.
    pub fn only(&self, is_kept: impl Fn(&Dim) -> bool) -> Self {
        Self(self.0.iter().copied().filter(is_kept).collect())
    }

    /// Refuses a container's `variable` unless it has these lengths.
    pub fn check(&self, variable: &Variable) -> Result<()> {
        let shape = variable.shape();
        for position in 0..shape.len().max(self.0.len()) {
            let dim = self.0.get(position);
            let stated = dim.map_or(1, |dim| dim.len);
            let found = shape.get(position).copied().unwrap_or(1);
            if found != stated {
                let what = dim.map_or("length of any further axis", Dim::name);
                let entry = variable.entry();
                return Err(Error::invalid(format!(
                    "its Dims say that the {what} is {stated}, but in {}, of shape {:?}, it is {found}",
                    entry.name, entry.shape
                )));
            }
        }
        Ok(())
    }
}

impl Dim {
    /// What its length is called in a message.
    fn name(&self) -> &'static str {
        match self.axis {
            Axis::X => "width",
            Axis::Y => "height",
            Axis::Z => "depth",
            Axis::Coil => "number of coils",
            _ => "number of frames (time)",
        }
    }
}
