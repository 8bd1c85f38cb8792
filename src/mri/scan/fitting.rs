//! Matching the shapes of masks and trajectories to their data's, and arrays to other axes.

use crate::mri::{Axis, AxisNames};
use crate::{Element, Error, Result, View};

impl AxisNames {
    /// The shape, with all of these axes, that a `mask` for data of `shape` stands for. It also serves for a trajectory
    /// without its axis of coordinates.
    ///
    /// It may have all the axes, all but the coil's, only those of space or of samples, or just the first or the last ones.
    pub fn align_mask(&self, mask: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
        let names = self.as_slice();
        let is_encoded = |axis: usize| names[axis].is_encoded();
        let fitted = |is_taken: &dyn Fn(usize) -> bool| {
            placed(mask, shape.len(), is_taken)
                .filter(|own| own.iter().zip(shape).all(|(&own, &len)| own == 1 || own == len))
        };
        let exactly = |is_taken: &dyn Fn(usize) -> bool| {
            fitted(is_taken).filter(|_| (0..shape.len()).filter(|&axis| is_taken(axis)).count() == mask.len())
        };
        let by_meaning =
            exactly(&|_| true).or_else(|| exactly(&|axis| names[axis] != Axis::Coil)).or_else(|| exactly(&is_encoded));
        let by_meaning = by_meaning.or_else(|| exactly(&|axis| is_encoded(axis) && shape[axis] > 1));
        let fault = match (by_meaning, fitted(&|_| true), fitted(&|axis| axis + mask.len() >= shape.len())) {
            (Some(aligned), ..) => return Ok(aligned),
            (None, Some(first), Some(last)) if first != last => format!("could be {first:?} or {last:?} for"),
            (None, Some(aligned), _) | (None, None, Some(aligned)) => return Ok(aligned),
            (None, None, None) => "does not fit".into(),
        };
        Err(Error::invalid(format!("the shape {mask:?} {fault} data of shape {shape:?} with axes {self}")))
    }

    /// The shape, with all of these axes, that a trajectory of data of `shape` stands for. `points` is its own shape, without
    /// its axis of coordinates. `None` unless it has all their samples and shots, and is the same for every coil.
    pub fn align_trajectory(&self, points: &[usize], shape: &[usize]) -> Option<Vec<usize>> {
        if self.as_slice().len() != shape.len() {
            return None;
        }
        let aligned = self.align_mask(points, shape).ok()?;
        let is_whole = |axis| self.len_of(axis, &aligned) == self.len_of(axis, shape);
        (is_whole(Axis::Sample) && is_whole(Axis::Shot) && self.len_of(Axis::Coil, &aligned) == 1).then_some(aligned)
    }

    /// `array`, which has these axes, with the axes `wanted` instead. Those that only one side has must be of length 1.
    pub fn arrange<'a, T: Element>(&self, array: View<'a, T>, wanted: &[Axis]) -> Result<View<'a, T>> {
        let (sequence, shape) = self.arrangement(array.shape(), wanted)?;
        array.permute(&sequence)?.reshape(shape)
    }

    /// The permutation and then the shape that do that. Several `_` keep their sequence.
    pub(crate) fn arrangement(&self, shape: &[usize], wanted: &[Axis]) -> Result<(Vec<usize>, Vec<usize>)> {
        let nth = |axes: &[Axis], place: usize| axes[..place].iter().filter(|&&axis| axis == axes[place]).count();
        let own = |place: usize| {
            (0..shape.len().min(self.as_slice().len()))
                .filter(|&axis| self.as_slice()[axis] == wanted[place])
                .nth(nth(wanted, place))
        };
        let mut sequence: Vec<usize> = (0..wanted.len()).filter_map(own).collect();
        let left_out: Vec<usize> = (0..shape.len()).filter(|axis| !sequence.contains(axis)).collect();
        if shape.len() != self.as_slice().len() || left_out.iter().any(|&axis| shape[axis] != 1) {
            return Err(Error::invalid(format!(
                "shape {shape:?} with axes {self} does not fit the axes {}",
                Self::listed(wanted)
            )));
        }
        sequence.extend(left_out);
        Ok((sequence, (0..wanted.len()).map(|place| own(place).map_or(1, |axis| shape[axis])).collect()))
    }

    /// The axes of the image of data with these, whose trajectory has `coordinates`. Cartesian data keep theirs.
    pub(crate) fn for_image(&self, coordinates: usize) -> Self {
        let is_encoded = |axis: &Axis| axis.is_encoded();
        let Some(first) = self.as_slice().iter().position(is_encoded).filter(|_| !self.is_cartesian()) else {
            return self.clone();
        };
        // BART's data have three such axes, and its images three of space, whatever the trajectory.
        let count = self.as_slice().iter().filter(|axis| is_encoded(axis)).count();
        let mut axes: Vec<Axis> = self.as_slice().iter().copied().filter(|axis| !is_encoded(axis)).collect();
        axes.splice(
            first..first,
            [Axis::X, Axis::Y, Axis::Z].into_iter().take(if count > 2 { 3 } else { coordinates }),
        );
        Self::new(&axes).expect("each of space comes once")
    }

    /// The shape of the coil images, with the axes `image` and of `size`, of non-Cartesian data of `shape`.
    pub(crate) fn image_shape(&self, shape: &[usize], image: &Self, size: &[usize]) -> Result<Vec<usize>> {
        if size.iter().skip(image.spatial().len()).any(|&len| len != 1) || size.contains(&0) {
            return Err(Error::invalid(format!("the size {size:?} does not fit an image with the axes {image}")));
        }
        let is_kept = |(axis, _): &(&Axis, &usize)| !axis.is_encoded();
        let (mut kept, mut size) = (self.as_slice().iter().zip(shape).filter(is_kept).map(|(_, len)| len), size.iter());
        Ok(image
            .as_slice()
            .iter()
            .map(|axis| if axis.is_spatial() { size.next() } else { kept.next() }.copied().unwrap_or(1))
            .collect())
    }
}

/// `lengths` on the axes of `rank` that are taken, and 1 on the others. `None` if any but trailing ones of 1 are left over.
pub(crate) fn placed(lengths: &[usize], rank: usize, is_taken: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
    let mut lengths = lengths.iter().copied();
    let shape = (0..rank).map(|axis| if is_taken(axis) { lengths.next().unwrap_or(1) } else { 1 }).collect();
    lengths.all(|len| len == 1).then_some(shape)
}
