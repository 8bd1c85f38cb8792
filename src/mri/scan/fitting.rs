//! Which of the data's axes the axes of a given mask or trajectory stand for.
//!
//! Such an array comes without names, and usually lacks the axes that it is constant along. So its lengths are placed on some of the
//! data's axes in a few usual ways, and the first way is taken in which each length is the data's or 1.

use crate::mri::{Axis, AxisNames};
use crate::{Error, Result};

/// Tells, from the position of one of the data's axes, whether an array has that axis too.
type AxisChoice<'a> = &'a dyn Fn(usize) -> bool;

impl AxisNames {
    /// The shape, with all of these axes, that a `mask` for data of `shape` stands for. It also serves for a trajectory
    /// without its axis of coordinates.
    ///
    /// The mask may have all the axes, all but the coil's, only those of space or of samples, or just the first or the last ones.
    ///
    /// # Errors
    /// If the mask fits in none of those ways, or only as the first axes and as the last ones, and differently. Also if
    /// the data have more axes than are named, unless the mask has them all.
    pub fn align_mask(&self, mask: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
        let misfit = |fault: &str| {
            Error::invalid(format!("the shape {mask:?} {fault} data of shape {shape:?} with axes {self}"))
        };
        if mask.len() == shape.len()
            && let Some(aligned) = placed_to_broadcast(mask, shape, &|_| true)
        {
            return Ok(aligned);
        }
        if self.as_slice().len() < shape.len() {
            return Err(misfit("does not fit"));
        }
        if let Some(aligned) = self.align_by_meaning(mask, shape) {
            return Ok(aligned);
        }

        let as_first_axes = placed_to_broadcast(mask, shape, &|_| true);
        let as_last_axes = placed_to_broadcast(mask, shape, &|axis| axis + mask.len() >= shape.len());
        match (as_first_axes, as_last_axes) {
            (Some(first), Some(last)) if first != last => Err(misfit(&format!("could be {first:?} or {last:?} for"))),
            (Some(aligned), _) | (None, Some(aligned)) => Ok(aligned),
            (None, None) => Err(misfit("does not fit")),
        }
    }

    /// Aligns a `mask` that has exactly one of the usual subsets of the axes of data of `shape`.
    fn align_by_meaning(&self, mask: &[usize], shape: &[usize]) -> Option<Vec<usize>> {
        let names = self.as_slice();
        let all_but_coils = |axis: usize| names[axis] != Axis::Coil;
        let in_kspace = |axis: usize| names[axis].is_encoded();
        let long_in_kspace = |axis: usize| in_kspace(axis) && shape[axis] > 1;

        let choices: [AxisChoice; 3] = [&all_but_coils, &in_kspace, &long_in_kspace];
        for has_axis in choices {
            let rank = (0..shape.len()).filter(|&axis| has_axis(axis)).count();
            if rank == mask.len()
                && let Some(aligned) = placed_to_broadcast(mask, shape, has_axis)
            {
                return Some(aligned);
            }
        }
        None
    }

    /// The shape, with all of these axes, that a trajectory of data of `shape` stands for. `points` is its own shape, without
    /// its axis of coordinates.
    ///
    /// It is `None` unless the trajectory has all the data's samples and shots, and is the same for every coil.
    pub(crate) fn align_trajectory(&self, points: &[usize], shape: &[usize]) -> Option<Vec<usize>> {
        if self.as_slice().len() != shape.len() {
            return None;
        }
        let aligned = self.align_mask(points, shape).ok()?;
        let has_all_of = |axis| self.len_of(axis, &aligned) == self.len_of(axis, shape);
        let fits = has_all_of(Axis::Sample) && has_all_of(Axis::Shot) && self.len_of(Axis::Coil, &aligned) == 1;
        fits.then_some(aligned)
    }
}

/// [Places](placed) `lengths` on the chosen axes of data of `shape`. It is `None` unless each is then the data's length or 1.
fn placed_to_broadcast(lengths: &[usize], shape: &[usize], has_axis: AxisChoice) -> Option<Vec<usize>> {
    let aligned = placed(lengths, shape.len(), has_axis)?;
    let broadcasts = aligned.iter().zip(shape).all(|(&own, &len)| own == 1 || own == len);
    broadcasts.then_some(aligned)
}

/// A shape of `rank` axes that has `lengths`, in order, on the axes for which `is_taken` holds, and 1 on the others.
///
/// It is `None` if a length other than 1 is left over.
pub(crate) fn placed(lengths: &[usize], rank: usize, is_taken: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
    let mut unplaced = lengths.iter().copied();
    let mut shape = vec![1; rank];
    for (axis, len) in shape.iter_mut().enumerate() {
        if is_taken(axis) {
            *len = unplaced.next().unwrap_or(1);
        }
    }
    unplaced.all(|len| len == 1).then_some(shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_for_data_with_more_axes_than_names_is_refused() {
        let axes: AxisNames = "y,x".parse().unwrap();
        let message = axes.align_mask(&[8, 6], &[4, 8, 6]).unwrap_err().to_string();
        assert!(message.contains("does not fit data of shape [4, 8, 6] with axes y,x"), "{message}");
    }
}
