//! Checking a corrected scan against what it was, so that a slip in a user's correction is no wrong image.

use std::sync::Arc;

use crate::io::Geometry;
use crate::mri::scan::description::Internal;
use crate::mri::{Acquisition, Axis, AxisNames, ImageLayout};
use crate::ops::Axes;
use crate::{Complex32, Device, Error, Result};

/// A scanner's integers are now and then exactly 0 by chance. A correction that fills no more than this share of k-space is not doubted.
const ZERO_BY_CHANCE: f32 = 0.01;

/// What is kept of a scan while a correction has it.
pub(super) struct Uncorrected {
    axes: AxisNames,
    kspace_shape: Vec<usize>,
    /// The layout of its image before cropping.
    image: ImageLayout,
    crop: Option<[usize; 3]>,
    geometry: Option<Geometry>,
    device: Option<Device>,
    /// The share of its k-space that was taken.
    sampled_share: f32,
    remarks: Vec<String>,
    internal: Internal,
}

impl Uncorrected {
    /// Takes note of a `scan` whose k-space is 0 wherever no sample was taken.
    pub fn of(scan: &Acquisition) -> Result<Self> {
        Ok(Self {
            axes: scan.axes.clone(),
            kspace_shape: scan.kspace.shape().to_vec(),
            image: scan.image_layout()?,
            crop: scan.crop,
            geometry: scan.geometry.clone(),
            device: scan.kspace.device(),
            sampled_share: share_not_zero(scan)?,
            remarks: scan.remarks.clone(),
            internal: scan.internal.clone(),
        })
    }

    /// Checks what a correction has made of the scan. That may be a new one, so it is given back what it may have lost.
    pub fn accept(self, mut corrected: Acquisition) -> Result<Acquisition> {
        self.check_field_map(&corrected)?;
        corrected.internal = self.internal.clone();
        if let Some(device) = &self.device {
            corrected = corrected.on(device);
        }
        self.check(&corrected)?;

        let names = self.axes.as_slice();
        let is_resized =
            |axis: usize| names[axis].is_encoded() && corrected.kspace.shape()[axis] != self.kspace_shape[axis];
        if (0..names.len()).any(is_resized) {
            // Their indices no longer hold.
            corrected.internal.readout_log = None;
            corrected.sampled_extent = None;
        }

        let mut remarks = self.remarks;
        for remark in std::mem::take(&mut corrected.remarks) {
            if !remarks.contains(&remark) {
                remarks.push(remark);
            }
        }
        if corrected.mask.is_none() && share_not_zero(&corrected)? > self.sampled_share + ZERO_BY_CHANCE {
            remarks.push(
                "warning: a correction gave values to samples that were not taken, and they now count as data; \
                 it should set the scan's mask to say which are"
                    .into(),
            );
        }
        corrected.remarks = remarks;
        Ok(corrected)
    }

    /// Refuses a new field map, which would be lost, and a change of the samples that a field map takes its times from.
    fn check_field_map(&self, corrected: &Acquisition) -> Result<()> {
        let own = self.internal.off_resonance.as_ref().map(Arc::as_ptr);
        if corrected.internal.off_resonance.as_ref().is_some_and(|map| Some(Arc::as_ptr(map)) != own) {
            return Err(Error::invalid("a correction cannot give a field map; the scan must have it before"));
        }
        if own.is_some() && corrected.len_of(Axis::Sample) != self.axes.len_of(Axis::Sample, &self.kspace_shape) {
            return Err(Error::invalid(
                "with a field map, a correction must keep the number of samples, which tells their times",
            ));
        }
        Ok(())
    }

    /// Refuses a change that the rest of the reconstruction, or the output that has been planned, could not follow.
    fn check(&self, corrected: &Acquisition) -> Result<()> {
        let image = corrected.image_layout().map_err(|error| Error::invalid(format!("after a correction, {error}")))?;
        if corrected.axes != self.axes || corrected.geometry != self.geometry {
            return Err(Error::invalid("a correction must keep the scan's axes and its geometry"));
        }
        if corrected.noise.is_some() {
            return Err(Error::invalid(
                "a correction comes after prewhitening, so the noise that it sets would be unused; it can call `whiten` itself",
            ));
        }

        // Any other length would be cropped or padded to the same shape, but with another field of view.
        let cropped = self.image.clone().cropped(self.crop);
        let is_kept = |axis: usize| [self.image.shape[axis], cropped.shape[axis]].contains(&image.shape[axis]);
        if image.axes != cropped.axes || !(0..image.shape.len()).all(is_kept) {
            return Err(changed_shape(&self.image, &image));
        }
        let found = image.cropped(corrected.crop);
        if found != cropped {
            return Err(changed_shape(&cropped, &found));
        }
        Ok(())
    }
}

fn changed_shape(before: &ImageLayout, after: &ImageLayout) -> Error {
    Error::invalid(format!(
        "a correction must keep the image's shape, and changed it from {:?} to {:?} (axes {})",
        before.shape, after.shape, before.axes
    ))
}

/// The share of the positions in the k-space of `scan` at which any coil is not 0.
fn share_not_zero(scan: &Acquisition) -> Result<f32> {
    let coil_axis = scan.axes.position(Axis::Coil);
    let is_taken = scan.kspace.not_equal(Complex32::ZERO).max(Axes::keep(coil_axis.as_slice())).eval()?;
    is_taken.cast::<f32>().mean(..).item()
}
