//! Where in k-space the samples are.

use std::f64::consts::TAU;

use super::design::TrajectoryDesign;
use super::reach::{coordinate_count, even_size};
use super::spiral::Spiral;
use super::units::Units;
use crate::array::cast;
use crate::{ArrayRef, Error, Float, NDArray, Result};

/// The positions of non-Cartesian samples, for a [`Nufft`](super::Nufft).
#[derive(Clone, Debug)]
#[must_use]
pub struct Trajectory {
    /// The coordinates in row-major order, with `shape` and then one for each axis of the image.
    coordinates: Vec<f64>,
    shape: Vec<usize>,
    /// The number of coordinates that each sample has.
    axes: usize,
    units: Units,
    is_per_frame: bool,
}

/// A point in a plane of k-space.
pub(super) struct Polar {
    /// The signed distance from the centre, which is 1 at the band's edge.
    pub radius: f64,
    /// The angle from the first axis, in radians.
    pub angle: f64,
}

impl Polar {
    /// Its coordinates in cycles per field of view, for an image of `size`.
    pub fn in_cycles_per_field(&self, size: [usize; 2]) -> [f64; 2] {
        let Self { radius, angle } = self;
        [radius * angle.cos() * size[0] as f64 / 2.0, radius * angle.sin() * size[1] as f64 / 2.0]
    }
}

impl Trajectory {
    /// Makes a trajectory from `points`, which has the samples' axes and then one to three coordinates, in the order of
    /// the image's axes.
    ///
    /// # Errors
    /// If the last axis does not have a length of 1 to 3, a coordinate is NaN or infinite, or the points cannot be read
    /// from their device.
    pub fn new<F: Float>(points: &ArrayRef<F>, units: Units) -> Result<Self> {
        let axes = coordinate_count(points.shape())?;
        let shape = &points.shape()[..points.rank() - 1];
        let coordinates: Vec<f64> = points.host()?.iter().map(cast).collect();
        if !coordinates.iter().all(|coordinate| coordinate.is_finite()) {
            return Err(Error::invalid("the trajectory holds NaN or infinity"));
        }
        Ok(Self { coordinates, shape: shape.to_vec(), axes, units, is_per_frame: false })
    }

    /// Takes the first axis to be frames, each with its own image.
    ///
    /// # Errors
    /// If the trajectory is a single point, and so has no axes.
    pub fn per_frame(self) -> Result<Self> {
        if self.shape.is_empty() {
            return Err(Error::invalid("a trajectory of one point has no axis of frames"));
        }
        Ok(Self { is_per_frame: true, ..self })
    }

    /// Radial spokes of shape `[spokes, samples]` through the centre of k-space for an image of `size`, evenly spread
    /// over half a turn. A [`TrajectoryDesign`] has more choices.
    pub fn radial(size: [usize; 2], spokes: usize, samples: usize) -> Self {
        TrajectoryDesign::radial(size).shots(spokes).samples(samples).build_unchecked()
    }

    /// Radial spokes of shape `[frames, spokes, samples]`, each turned by the golden angle of 111.25° from the one
    /// before it.
    pub fn golden_angle(size: [usize; 2], frames: usize, spokes: usize, samples: usize) -> Self {
        TrajectoryDesign::golden_angle(size).frames(frames).shots(spokes).samples(samples).build_unchecked()
    }

    /// Archimedean spirals from the centre, of shape `[interleaves, samples]`, which together are `acceleration` times
    /// sparser than Nyquist's limit.
    ///
    /// The radius grows as the root of the sample's number, so the first few samples are far apart. Those of
    /// [`TrajectoryDesign::spiral`] are evenly spaced along the same curves.
    pub fn spiral(size: [usize; 2], interleaves: usize, samples: usize, acceleration: f64) -> Self {
        let spiral = Spiral::new(size, interleaves, acceleration, acceleration);
        let mut coordinates = Vec::new();
        for interleaf in 0..interleaves {
            for sample in 0..samples {
                let radius = (sample as f64 / samples as f64).sqrt();
                let angle = TAU * (spiral.turns_within(radius) + interleaf as f64 / interleaves as f64);
                coordinates.extend(Polar { radius, angle }.in_cycles_per_field(size));
            }
        }
        Self::from_coordinates(coordinates, vec![interleaves, samples], 2, Units::FieldOfView)
    }

    /// The trajectory of samples that have `axes` each of the `coordinates`. Its `shape` is shots × samples, after any frames.
    pub(super) fn from_coordinates(coordinates: Vec<f64>, shape: Vec<usize>, axes: usize, units: Units) -> Self {
        let is_per_frame = shape.len() > 2;
        Self { coordinates, shape, axes, units, is_per_frame }
    }

    /// The coordinates, in its own units.
    ///
    /// # Errors
    /// If there is no memory for the array.
    pub fn points(&self) -> Result<NDArray<f32>> {
        NDArray::from_vec(
            crate::shape![self.shape, self.axes],
            self.coordinates.iter().map(|&coordinate| coordinate as f32).collect(),
        )
    }

    /// The units of its coordinates.
    pub fn units(&self) -> Units {
        self.units
    }

    /// The shape of the samples, with the frames first if it has any.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The least even size whose band holds every sample, with 1 on an axis where all are at 0. [`Units::image_size`]
    /// gives the size that a scan was meant to have.
    ///
    /// # Errors
    /// If the units are not cycles per field of view, since the others say nothing of the size.
    pub fn least_size(&self) -> Result<Vec<usize>> {
        self.units.require_field_of_view()?;
        Ok((0..self.axes).map(|axis| even_size(self.reach(axis))).collect())
    }

    pub(super) fn is_per_frame(&self) -> bool {
        self.is_per_frame
    }

    /// The greatest distance of a sample from 0 along `axis`.
    fn reach(&self, axis: usize) -> f64 {
        self.coordinates.iter().skip(axis).step_by(self.axes).fold(0.0, |reach, coordinate| coordinate.abs().max(reach))
    }

    /// The coordinates in cycles per pixel of an image of `size`, or an error if they do not fit that image.
    pub(super) fn in_cycles(&self, size: &[usize]) -> Result<Vec<f64>> {
        if size.len() != self.axes || size.contains(&0) {
            return Err(Error::invalid(format!(
                "a trajectory with {} coordinates does not fit an image of size {size:?}",
                self.axes
            )));
        }
        let reaches: Vec<f64> = (0..self.axes).map(|axis| self.reach(axis)).collect();
        self.units.check_within_band(&reaches, size)?;
        let scales: Vec<f64> = size.iter().map(|&len| self.units.scale(len) / len as f64).collect();
        Ok(self.coordinates.iter().zip(scales.iter().cycle()).map(|(coordinate, scale)| coordinate * scale).collect())
    }
}
