//! Where in k-space the samples are.

use std::f64::consts::{PI, TAU};

use crate::array::cast;
use crate::{ArrayRef, Error, Float, NDArray, Result};

/// The units of a [`Trajectory`]. They parse from `fov`, `cycles`, `radians` and `nyquist`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Units {
    /// Cycles per field of view, from -N/2 to N/2, as in BART and SigPy.
    #[default]
    FieldOfView,
    /// Cycles per pixel, from -1/2 to 1/2.
    Cycles,
    /// Radians per pixel, from -π to π, as in FINUFFT.
    Radians,
    /// Fractions of the Nyquist frequency, from -1 to 1.
    Nyquist,
}

impl Units {
    /// The units whose band does not depend on the image's size, from the narrowest to the widest.
    pub(crate) const PER_PIXEL: [Self; 3] = [Self::Cycles, Self::Nyquist, Self::Radians];

    /// The cycles per field of view in one of these, on an axis of `len` pixels.
    pub fn scale(self, len: usize) -> f64 {
        match self {
            Self::FieldOfView => 1.0,
            Self::Cycles => len as f64,
            Self::Radians => len as f64 / TAU,
            Self::Nyquist => len as f64 / 2.0,
        }
    }

    /// Only these tell an image's size.
    pub(super) fn require_field_of_view(self) -> Result<()> {
        if self == Self::FieldOfView {
            return Ok(());
        }
        Err(Error::invalid(format!("a trajectory in the units '{self}' does not give the image's size, so state it")))
    }
}

impl std::str::FromStr for Units {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::PER_PIXEL.into_iter().chain([Self::FieldOfView]).find(|units| units.to_string() == name);
        known.ok_or_else(|| {
            Error::invalid(format!("'{}' is not one of fov, cycles, radians and nyquist", name.escape_debug()))
        })
    }
}

impl std::fmt::Display for Units {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["fov", "cycles", "radians", "nyquist"][*self as usize])
    }
}

/// The positions of non-Cartesian samples, for a [`Nufft`](super::Nufft).
#[derive(Clone, Debug)]
#[must_use]
pub struct Trajectory {
    /// Row-major, with `shape` and then one coordinate for each axis of the image.
    coordinates: Vec<f64>,
    shape: Vec<usize>,
    axes: usize,
    units: Units,
    is_per_frame: bool,
}

impl Trajectory {
    /// `points` has the samples' axes, and then one to three coordinates, in the order of the image's axes.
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
    pub fn per_frame(self) -> Result<Self> {
        if self.shape.is_empty() {
            return Err(Error::invalid("a trajectory of one point has no axis of frames"));
        }
        Ok(Self { is_per_frame: true, ..self })
    }

    /// `[spokes, samples]` through the centre of an image of `size`, evenly spread over half a turn.
    pub fn radial(size: [usize; 2], spokes: usize, samples: usize) -> Self {
        Self::in_plane(size, vec![spokes, samples], |spoke, sample| {
            (along_spoke(sample, samples), PI * spoke as f64 / spokes as f64)
        })
    }

    /// `[frames, spokes, samples]`, with each spoke turned by the golden angle of 111.25° from the one before it.
    pub fn golden_angle(size: [usize; 2], frames: usize, spokes: usize, samples: usize) -> Self {
        let angle = PI * (5f64.sqrt() - 1.0) / 2.0;
        let all = Self::in_plane(size, vec![frames, spokes, samples], |spoke, sample| {
            (along_spoke(sample, samples), angle * spoke as f64)
        });
        Self { is_per_frame: true, ..all }
    }

    /// `[interleaves, samples]` of Archimedean spirals from the centre, which together are `acceleration` times sparser than
    /// Nyquist's limit.
    pub fn spiral(size: [usize; 2], interleaves: usize, samples: usize, acceleration: f64) -> Self {
        let turns = size[0].max(size[1]) as f64 / 2.0 / interleaves as f64 / acceleration;
        Self::in_plane(size, vec![interleaves, samples], |arm, sample| {
            // This radius moves along the arm at a nearly even speed.
            let radius = (sample as f64 / samples as f64).sqrt();
            (radius, TAU * (turns * radius + arm as f64 / interleaves as f64))
        })
    }

    /// `polar` gives a shot's sample as a radius, which is 1 at the band's edge, and an angle.
    fn in_plane(size: [usize; 2], shape: Vec<usize>, polar: impl Fn(usize, usize) -> (f64, f64)) -> Self {
        let samples = shape[shape.len() - 1];
        let point = |number: usize| {
            let (radius, angle) = polar(number / samples, number % samples);
            [radius * angle.cos() * size[0] as f64 / 2.0, radius * angle.sin() * size[1] as f64 / 2.0]
        };
        let coordinates = (0..shape.iter().product()).flat_map(point).collect();
        Self { coordinates, shape, axes: 2, units: Units::FieldOfView, is_per_frame: false }
    }

    /// The coordinates, in its own units.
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

    /// The least even size whose band holds every sample, with 1 where all are at 0. Other units than cycles per field of view
    /// say nothing of it. [`Units::image_size`] gives the size that a scan was meant to have.
    pub fn least_size(&self) -> Result<Vec<usize>> {
        self.units.require_field_of_view()?;
        Ok((0..self.axes).map(|axis| even_size(self.reach(axis))).collect())
    }

    pub(super) fn frames(&self) -> Option<usize> {
        self.is_per_frame.then(|| self.shape[0])
    }

    fn reach(&self, axis: usize) -> f64 {
        self.coordinates.iter().skip(axis).step_by(self.axes).fold(0.0, |reach, coordinate| coordinate.abs().max(reach))
    }

    /// The coordinates in cycles per pixel of an image of `size`.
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

/// The coordinates that each point has, in an array of `shape`.
pub(super) fn coordinate_count(shape: &[usize]) -> Result<usize> {
    match shape.last() {
        Some(&count @ 1..=3) => Ok(count),
        _ => {
            Err(Error::invalid(format!("a trajectory's last axis has 1 to 3 coordinates, but its shape is {shape:?}")))
        }
    }
}

/// The least even size whose band holds `reach` cycles per field of view, or 1 for none.
pub(super) fn even_size(reach: f64) -> usize {
    // Rounding can put an edge sample a hair outside.
    (2.0 * (reach * (1.0 - 1e-6)).ceil()).max(1.0) as usize
}

fn along_spoke(sample: usize, samples: usize) -> f64 {
    2.0 * (sample as f64 - (samples / 2) as f64) / samples as f64
}
