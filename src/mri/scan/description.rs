//! The one description of a scan, which serves whether its large arrays are in memory or in files.

use std::ops::Range;
use std::sync::Arc;

use crate::io::Geometry;
use crate::mri::calibrate::noise::Noise;
use crate::mri::correct::separation::Bands;
use crate::mri::scan::field_map::OffResonance;
use crate::mri::scan::frame_log::FrameLog;
use crate::mri::scan::gaps::Reported;
use crate::mri::scan::readout::ReadoutLog;
use crate::mri::{Axis, AxisNames, Basis, Delays, Metadata};
use crate::ops::Units;
use crate::{Complex32, NDArray, Result};

/// Measured k-space, with whatever else is known of the scan.
///
/// It is used under two names. An [`Acquisition`](crate::mri::Acquisition) has its arrays in memory, and a
/// [`StoredScan`](crate::mri::StoredScan) still has the large ones in their files.
///
/// The mask, the trajectory, the density weights and the calibration data have the k-space's axes, and the maps have the
/// [image's](Self::image_axes). An axis of length 1 stands for all of its indices.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scan<Values, Mask> {
    /// The samples. Cartesian data have their centre at index `N / 2`, and non-Cartesian data have a `sample` axis.
    pub kspace: Values,
    /// What each of the k-space's axes is.
    pub axes: AxisNames,
    /// The coils' sensitivities, in one or more sets.
    pub maps: Option<Values>,
    /// The sampling pattern, which is not 0 where a sample was taken. Without one, that is wherever any coil's data are not 0.
    pub mask: Option<Mask>,
    /// The samples' positions, with a last axis for their one to three coordinates.
    pub trajectory: Option<NDArray<f32>>,
    /// The units of the trajectory. One that [plainly has others](Units::check_reach) is refused.
    pub units: Units,
    /// The image's size for non-Cartesian data. By default it is the maps', or else [the trajectory's](Units::image_size).
    pub size: Option<Vec<usize>>,
    /// The area that each non-Cartesian sample stands for, in Cartesian samples. It is estimated if it is absent.
    pub density: Option<NDArray<f32>>,
    /// Samples without signal, as coils × samples.
    pub noise: Option<NDArray<Complex32>>,
    /// Centred Cartesian data for estimating maps, such as ACS lines, in place of the k-space's own centre. They may be smaller in
    /// space.
    pub calibration: Option<Values>,
    /// The lengths in x, y and z that the image is cropped or padded to about its centre, where the scan was oversampled.
    pub crop: Option<[usize; 3]>,
    /// The voxel size and the orientation of the image, after cropping, for its axes x, y and z and then time.
    pub geometry: Option<Geometry>,
    /// The indices of the k-space along x, y and z from the first that was sampled to the last, in any of the images. Partial
    /// Fourier and a partial echo leave out one end. It is known for Cartesian scans that are assembled from readouts.
    pub sampled_extent: Option<[Range<usize>; 3]>,
    /// What the file says of the patient, the study, the scanner and the sequence. Change it through [`Arc::make_mut`].
    pub metadata: Arc<Metadata>,
    /// What the reader of its file chose, left out or found missing, in sentences for the user.
    pub remarks: Vec<String>,
    pub(crate) internal: Internal,
}

/// What readers and reconstructions note of a scan for their own use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Internal {
    /// Whether the trajectory's units have been checked. A reader does that on all of it, since one block's may reach less far.
    pub has_settled_units: bool,
    /// For x, y and z, whether the echo is at the k-space's edge, so that the image's sign alternates from pixel to pixel.
    pub alternates: [bool; 3],
    /// The kinds of missing data that the remarks already tell of.
    pub reported: Reported,
    /// Whether a stored mask has the origin of k-space at index 0, as the file's own data do.
    pub has_unshifted_mask: bool,
    /// Where this is in a larger scan, if it is a block of one.
    pub part_of: Option<PartOf>,
    /// The true name of the axis that goes by `time`, once the series has been settled.
    pub series: Option<Axis>,
    /// The basis of the subspace that the series is held to.
    pub basis: Option<Basis>,
    /// The gradient delays that a job has moved the trajectory by.
    pub delays: Option<Delays>,
    /// Whether delays have moved samples out of the image's band, which are still to be left out of the k-space.
    pub has_parked_samples: bool,
    pub levels: Levels,
    pub noise_notes: NoiseNotes,
    pub bands: Bands,
    /// The field map of the whole scan.
    pub off_resonance: Option<Arc<OffResonance>>,
    /// The readouts of the whole scan, if its k-space is assembled from readouts.
    pub readout_log: Option<Arc<dyn ReadoutLog>>,
    /// Where and when each frame of the whole scan was measured.
    pub frame_log: Arc<FrameLog>,
}

/// The levels of signal and noise that a reconstruction has found for a whole scan. They hold for each part of it, so that dividing
/// the scan changes no result.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Levels {
    /// What the user wants the data divided by, in place of the peak.
    pub given_scale: Option<f32>,
    /// The estimated [peak](crate::mri::Survey::peak) of the image.
    pub peak: Option<f32>,
    /// The root mean square of the noise readouts, after prewhitening.
    pub measured_noise: Option<f32>,
    /// In the replicas of a piece, the levels of the piece itself.
    pub held: Option<HeldLevels>,
}

/// What the weights of one slice, echo or the like follow from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HeldLevels {
    pub noise: Noise,
    pub peak: f32,
}

/// What a reader knows of how strong the noise in the k-space is, beside that of the noise samples.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NoiseNotes {
    /// The time from one sample to the next, in microseconds, at which noise is as strong as the noise samples are.
    pub dwell_time_us: Option<f32>,
    /// That time in the first readout of an image.
    pub image_dwell_time_us: Option<f32>,
    /// What regridding EPI's lines has multiplied their noise's root mean square by.
    pub regridding_gain: Option<f32>,
}

/// Where a block is in the whole of its scan's k-space.
#[derive(Clone, Debug)]
pub(crate) struct PartOf {
    /// The block's first index on each axis.
    pub start: Vec<usize>,
    pub whole_shape: Vec<usize>,
}

/// The indices that a part of a scan has on one axis.
pub(crate) struct Cut {
    pub axis: usize,
    pub range: Range<usize>,
}

impl<Values, Mask> Scan<Values, Mask> {
    /// A scan of which nothing is known but its `kspace` and the `axes` of that.
    pub(crate) fn bare(kspace: Values, axes: AxisNames) -> Self {
        Self {
            kspace,
            axes,
            maps: None,
            mask: None,
            trajectory: None,
            units: Units::default(),
            size: None,
            density: None,
            noise: None,
            calibration: None,
            crop: None,
            geometry: None,
            sampled_extent: None,
            metadata: Arc::default(),
            remarks: Vec::new(),
            internal: Internal::default(),
        }
    }

    /// A scan of `kspace` with a copy of all that holds for every part of this one. The caller adds the arrays that differ from
    /// part to part: the maps, the mask, the trajectory, the density weights and the calibration data.
    pub(crate) fn described_alike<V, M>(&self, kspace: V) -> Result<Scan<V, M>> {
        let mut scan = Scan::bare(kspace, self.axes.clone());
        scan.units = self.units;
        scan.size = self.size.clone();
        scan.crop = self.crop;
        scan.geometry = self.geometry.clone();
        scan.sampled_extent = self.sampled_extent.clone();
        scan.metadata = self.metadata.clone();
        scan.remarks = self.remarks.clone();
        scan.internal = self.internal.clone();
        if let Some(noise) = &self.noise {
            scan.noise = Some(noise.copy()?);
        }
        Ok(scan)
    }

    /// The axes of the image and the maps: the k-space's, with those of space in place of `sample` and `shot`.
    pub fn image_axes(&self) -> AxisNames {
        let coordinates = self.trajectory.as_ref().and_then(|points| points.shape().last().copied());
        self.axes.for_image(coordinates.unwrap_or(0))
    }

    /// For each of the image's axes, which of the k-space's it is, unless it is one of space.
    pub fn origins(&self) -> Vec<Option<usize>> {
        let names = self.axes.as_slice();
        let mut kept = (0..names.len()).filter(|&axis| !names[axis].is_encoded());
        self.image_axes().as_slice().iter().map(|axis| if axis.is_spatial() { None } else { kept.next() }).collect()
    }

    /// What `cuts` of the k-space's axes are on the axes of the image and the maps.
    pub(crate) fn cuts_of_images(&self, cuts: &[Cut]) -> Vec<Cut> {
        let origins = self.origins();
        let mut of_images = Vec::new();
        for cut in cuts {
            if let Some(axis) = origins.iter().position(|&origin| origin == Some(cut.axis)) {
                of_images.push(Cut { axis, range: cut.range.clone() });
            }
        }
        of_images
    }
}
