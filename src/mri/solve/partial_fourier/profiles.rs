//! Looking at k-space along each axis, which shows both how far it was sampled and where its echo is.
//!
//! An image's profile along an axis has, for each index, the greatest magnitude of the samples there. It is 0 where there are none.

use super::extent::{AxisExtent, Extent};
use super::of_image;
use crate::layout::Block;
use crate::mri::{Axis, AxisNames};
use crate::ops::{Axes, Expr};
use crate::{Device, NDArray, Result};

/// The profiles of many images, which a GPU finds and hands over together.
pub(super) struct Profiles {
    /// For each axis of space, its position and an array on the host. That has the k-space's axes, with length 1 on the rest of space.
    along: Vec<(usize, NDArray<f32>)>,
}

impl Profiles {
    /// The profiles of k-space that has `magnitudes` and `axes`. All the indices of the `shared` axes have one profile together.
    pub fn of(magnitudes: Expr<f32>, axes: &AxisNames, shared: &[usize]) -> Result<Self> {
        let greatest = magnitudes.max(Axes::keep(shared)).eval()?;
        let mut along = Vec::new();
        for position in axes.spatial() {
            let mut others = axes.spatial();
            others.retain(|&other| other != position);
            let profiles = greatest.max(Axes::keep(others.as_slice())).eval()?;
            along.push((position, profiles.on(&Device::cpu())));
        }
        Ok(Self { along })
    }

    /// The extent of the image in `block` of an array that has `axes` and `shape`.
    pub fn extent(&self, block: &Block, axes: &AxisNames, shape: &[usize]) -> Result<Extent> {
        let mut extent =
            Extent { axes: Vec::new(), coil_axis: axes.position(Axis::Coil), rank: shape.len(), peak: 0.0 };
        for (position, profiles) in &self.along {
            let profile = of_image(profiles.view(), block, axes)?.to_vec()?;
            extent.peak = profile.iter().copied().fold(extent.peak, f32::max);
            extent.axes.push(AxisExtent::of(axes.as_slice()[*position], *position, &profile));
        }
        Ok(extent)
    }
}
