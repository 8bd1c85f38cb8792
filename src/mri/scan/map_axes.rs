//! Which of the coil images' axes the axes of given coil maps stand for.
//!
//! Maps come without names, and may lack any axis but those of space and coils. They are first read axis for axis, then as having only
//! space and coils, and last as lacking some of the other axes. Maps that could then be read in two ways are refused.

use std::collections::BTreeSet;

use super::fitting::placed;
use crate::mri::{Axis, AxisNames};
use crate::{Error, Result};

/// The shape of some maps, and the coil images that they are to fit.
struct MapFit<'a> {
    /// The maps' shape, as it was given.
    maps: &'a [usize],
    /// The coil images' axes.
    axes: &'a AxisNames,
    /// The coil images' shape.
    shape: &'a [usize],
    /// Whether the maps set the size of the image, as they may for non-Cartesian data.
    is_size_free: bool,
}

/// One way to read the maps, as far as the first few of the coil images' axes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reading {
    /// The maps' length on each of those axes.
    lengths: Vec<usize>,
    /// How many of the maps' own axes that has used up.
    used: usize,
}

impl AxisNames {
    /// The shape, with one axis for each of the coil images', that `maps` for coil images of `shape` stand for.
    ///
    /// Axes other than space and coil may have length 1, or be left out.
    ///
    /// # Errors
    /// If the maps do not fit, or fit in two ways. Also if they have sets and leave out the axis of several slices, because
    /// that is how maps for another number of slices look: sets that all slices share need a `slice` axis of length 1.
    pub fn align_maps(&self, maps: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
        MapFit { maps, axes: self, shape, is_size_free: false }.aligned()
    }

    /// The size of the image that `maps` are for, if non-Cartesian data of `shape` have these axes and their trajectory has
    /// that many `coordinates`. The maps may leave out axes as for [`align_maps`](Self::align_maps).
    ///
    /// # Errors
    /// If these axes do not [fit](Self::check) `shape`, or the maps do not fit at any size, or fit in two ways.
    pub(crate) fn size_of_maps(&self, maps: &[usize], shape: &[usize], coordinates: usize) -> Result<Vec<usize>> {
        self.check(shape)?;
        let mut axes = self.for_image(coordinates);
        let mut shape = self.image_shape(shape, &axes, &[])?;
        // A further axis holds sets.
        if maps.len() > shape.len() && axes.position(Axis::Map).is_none() {
            axes = Self::new(&[axes.as_slice(), &[Axis::Map]].concat())?;
            shape.push(1);
        }
        let aligned = MapFit { maps, axes: &axes, shape: &shape, is_size_free: true }.aligned()?;
        Ok(axes.spatial().into_iter().map(|axis| aligned[axis]).collect())
    }
}

/// Whether all maps must have `axis`.
fn is_required(axis: Axis) -> bool {
    axis.is_spatial() || axis == Axis::Coil
}

impl MapFit<'_> {
    /// The maps' shape with one axis for each of the coil images'.
    fn aligned(&self) -> Result<Vec<usize>> {
        let names = self.axes.as_slice();
        let axis_for_axis = match self.placed_on(|_| true) {
            Some(aligned) if names.len() == self.shape.len() => aligned,
            _ => return Err(self.mismatch("they have more axes")),
        };
        let first_misfit = self.first_misfit(&axis_for_axis);

        // Where any size fits, maps that stop short of an axis of space are more likely to lack a leading one.
        let stops_short = names.iter().skip(self.maps.len()).any(|&axis| is_required(axis));
        let is_doubtful = self.is_size_free && stops_short;
        if first_misfit.is_none() && !is_doubtful {
            self.check_sets_are_not_slices(&axis_for_axis)?;
            return Ok(axis_for_axis);
        }

        if let Some(space_and_coils) = self.placed_on(is_required)
            && self.first_misfit(&space_and_coils).is_none()
        {
            return Ok(space_and_coils);
        }

        let mut readings = self.readings_without_some_axes();
        if let [first, second, ..] = &readings[..] {
            let advice = format!("they could be {first:?} or {second:?}, so give them one of those shapes");
            return Err(self.mismatch(&advice));
        }
        if let Some(sole_reading) = readings.pop() {
            return Ok(sole_reading);
        }

        let Some(axis) = first_misfit else { return Ok(axis_for_axis) };
        Err(self.mismatch(&format!(
            "'{}' has length {} in the maps and {} in the data",
            names[axis], axis_for_axis[axis], self.shape[axis]
        )))
    }

    /// Refuses maps that seem to be several sets for all the slices, when they may as well be one set for other slices.
    fn check_sets_are_not_slices(&self, aligned: &[usize]) -> Result<()> {
        let sets = self.axes.len_of(Axis::Map, aligned);
        let slices = self.axes.len_of(Axis::Slice, self.shape);
        let lacks_slice_axis = self.axes.position(Axis::Slice).is_some_and(|axis| axis >= self.maps.len());
        if sets > 1 && slices > 1 && lacks_slice_axis && !self.is_size_free {
            return Err(self.mismatch(&format!(
                "there are {slices} slices, and if the maps are {sets} sets for all of them, they need the shape {aligned:?}"
            )));
        }
        Ok(())
    }

    /// The maps' lengths on the axes for which `is_taken` holds, and 1 on the others. It is `None` if any but ones are left over.
    fn placed_on(&self, is_taken: impl Fn(Axis) -> bool) -> Option<Vec<usize>> {
        let names = self.axes.as_slice();
        placed(self.maps, names.len(), |axis| is_taken(names[axis]))
    }

    /// Every aligned shape that fits if the maps lack some axes. The slices' is never one of those: maps that vary along any axis
    /// vary from slice to slice, and those for another number of slices would pass for something else.
    fn readings_without_some_axes(&self) -> Vec<Vec<usize>> {
        let mut readings = BTreeSet::from([Reading { lengths: Vec::new(), used: 0 }]);
        for (axis, &name) in self.axes.as_slice().iter().enumerate() {
            let may_be_lacking = !is_required(name) && name != Axis::Slice;
            let mut longer = BTreeSet::new();
            for Reading { lengths, used } in readings {
                if let Some(&len) = self.maps.get(used)
                    && self.fits(axis, len)
                {
                    longer.insert(Reading { lengths: [&lengths[..], &[len]].concat(), used: used + 1 });
                }
                if may_be_lacking {
                    longer.insert(Reading { lengths: [&lengths[..], &[1]].concat(), used });
                }
            }
            readings = longer;
        }

        readings.retain(|reading| reading.used == self.maps.len());
        readings.into_iter().map(|reading| reading.lengths).collect()
    }

    /// Whether the maps may have the length `len` on the coil images' `axis`.
    fn fits(&self, axis: usize, len: usize) -> bool {
        match self.axes.as_slice()[axis] {
            name if name.is_spatial() && self.is_size_free => len > 0,
            name if is_required(name) => len == self.shape[axis],
            Axis::Map if self.shape[axis] == 1 => len > 0,
            _ => len == 1 || len == self.shape[axis],
        }
    }

    /// The first axis on which the `aligned` shape does not fit the coil images.
    fn first_misfit(&self, aligned: &[usize]) -> Option<usize> {
        (0..aligned.len()).find(|&axis| !self.fits(axis, aligned[axis]))
    }

    /// The error that says that the maps do not fit, and ends with `detail`.
    fn mismatch(&self, detail: &str) -> Error {
        let Self { axes, maps, shape, is_size_free } = self;
        let data = if *is_size_free { "coil images".to_owned() } else { format!("data of shape {shape:?}") };
        Error::invalid(format!("maps of shape {maps:?} do not fit {data} with axes {axes}: {detail}"))
    }
}
