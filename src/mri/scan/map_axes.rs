//! Which of the coil images' axes the axes of given maps stand for.

use std::collections::BTreeSet;

use crate::mri::{Axis, AxisNames};
use crate::{Error, Result};

/// Maps, and the coil images that they are for.
struct Fit<'a> {
    axes: &'a AxisNames,
    maps: &'a [usize],
    shape: &'a [usize],
    /// Whether the maps set the size of the image, as they may for non-Cartesian data.
    is_size_free: bool,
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
        Fit { axes: self, maps, shape, is_size_free: false }.aligned()
    }

    /// The size of the image that `maps` are for, if non-Cartesian data of `shape` have these axes and their trajectory has
    /// that many `coordinates`. The maps may leave out axes as for [`align_maps`](Self::align_maps).
    ///
    /// # Errors
    /// If the maps do not fit at any size, or fit in two ways.
    pub fn size_of_maps(&self, maps: &[usize], shape: &[usize], coordinates: usize) -> Result<Vec<usize>> {
        self.check(shape)?;
        let mut axes = self.for_image(coordinates);
        let mut shape = self.image_shape(shape, &axes, &[])?;
        // A further axis holds sets.
        if maps.len() > shape.len() && axes.position(Axis::Map).is_none() {
            axes = Self::new(&[axes.as_slice(), &[Axis::Map]].concat())?;
            shape.push(1);
        }
        let aligned = Fit { axes: &axes, maps, shape: &shape, is_size_free: true }.aligned()?;
        Ok(axes.spatial().into_iter().map(|axis| aligned[axis]).collect())
    }
}

fn is_required(axis: Axis) -> bool {
    axis.is_spatial() || axis == Axis::Coil
}

impl Fit<'_> {
    fn aligned(&self) -> Result<Vec<usize>> {
        let names = self.axes.as_slice();
        let Some(in_place) = self.placed(|_| true).filter(|_| names.len() == self.shape.len()) else {
            return Err(self.mismatch("they have more axes"));
        };
        let first_misfit = self.first_misfit(&in_place);
        // Where any size fits, maps that stop short of an axis of space are more likely to lack a leading one.
        let stops_short = names.iter().skip(self.maps.len()).any(|&axis| is_required(axis));
        if first_misfit.is_none() && !(self.is_size_free && stops_short) {
            self.check_sets(&in_place)?;
            return Ok(in_place);
        }

        if let Some(required) = self.placed(is_required).filter(|own| self.first_misfit(own).is_none()) {
            return Ok(required);
        }
        match (&self.with_some_axes()[..], first_misfit) {
            ([sole], _) => Ok(sole.clone()),
            ([first, second, ..], _) => {
                Err(self.mismatch(&format!("they could be {first:?} or {second:?}, so give them one of those shapes")))
            }
            ([], None) => Ok(in_place),
            ([], Some(axis)) => Err(self.mismatch(&format!(
                "'{}' has length {} in the maps and {} in the data",
                names[axis], in_place[axis], self.shape[axis]
            ))),
        }
    }

    fn check_sets(&self, in_place: &[usize]) -> Result<()> {
        let sets = self.axes.len_of(Axis::Map, in_place);
        let slices = self.axes.len_of(Axis::Slice, self.shape);
        let lacks_slices = self.axes.position(Axis::Slice).is_some_and(|axis| axis >= self.maps.len());
        if sets > 1 && slices > 1 && lacks_slices && !self.is_size_free {
            return Err(self.mismatch(&format!(
                "there are {slices} slices, and if the maps are {sets} sets for all of them, they need the shape {in_place:?}"
            )));
        }
        Ok(())
    }

    /// The maps' lengths on the axes that are taken, and 1 on the others. `None` if any but ones are left over.
    fn placed(&self, is_taken: impl Fn(Axis) -> bool) -> Option<Vec<usize>> {
        let names = self.axes.as_slice();
        crate::mri::scan::fitting::placed(self.maps, names.len(), |axis| is_taken(names[axis]))
    }

    /// Every shape that fits when some axes are left out. The slices' is never one of those: maps that vary along any axis
    /// vary from slice to slice, and those for another number of slices would pass for something else.
    fn with_some_axes(&self) -> Vec<Vec<usize>> {
        // The lengths so far, and how many of the maps' axes they have used.
        let mut readings = BTreeSet::from([(Vec::new(), 0)]);
        for (axis, &name) in self.axes.as_slice().iter().enumerate() {
            let may_be_left_out = !is_required(name) && name != Axis::Slice;
            let mut longer = BTreeSet::new();
            for (lengths, used) in readings {
                if let Some(&len) = self.maps.get(used).filter(|&&len| self.fits(axis, len)) {
                    longer.insert(([&lengths[..], &[len]].concat(), used + 1));
                }
                if may_be_left_out {
                    longer.insert(([&lengths[..], &[1]].concat(), used));
                }
            }
            readings = longer;
        }
        readings.into_iter().filter(|(_, used)| *used == self.maps.len()).map(|(lengths, _)| lengths).collect()
    }

    fn fits(&self, axis: usize, len: usize) -> bool {
        match self.axes.as_slice()[axis] {
            name if name.is_spatial() && self.is_size_free => len > 0,
            name if is_required(name) => len == self.shape[axis],
            Axis::Map if self.shape[axis] == 1 => len > 0,
            _ => len == 1 || len == self.shape[axis],
        }
    }

    fn first_misfit(&self, aligned: &[usize]) -> Option<usize> {
        (0..aligned.len()).find(|&axis| !self.fits(axis, aligned[axis]))
    }

    fn mismatch(&self, detail: &str) -> Error {
        let Self { axes, maps, shape, is_size_free } = self;
        let data = if *is_size_free { "coil images".to_owned() } else { format!("data of shape {shape:?}") };
        Error::invalid(format!("maps of shape {maps:?} do not fit {data} with axes {axes}: {detail}"))
    }
}
