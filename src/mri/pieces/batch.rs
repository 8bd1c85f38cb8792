//! Some independent pieces of a scan, such as slices, with their arrays in one fixed arrangement.
//!
//! Whatever axes a scan has, a batch has [`IMAGE_AXES`] or [`SAMPLE_AXES`]. So calibration and solvers are written for those alone.

use std::ops::Range;
use std::sync::OnceLock;

use super::off_resonance::BatchField;
use crate::layout::Block;
use crate::linop::{Linop, Pieces};
use crate::mri::scan::description::Levels;
use crate::mri::scan::echo_position::restore_signs;
use crate::mri::{Acquisition, Axis, AxisNames, Basis, ImageLayout};
use crate::ops::{Axes, Nufft, Trajectory, Units};
use crate::{Complex32, Device, Element, NDArray, Result, View};

/// The axes of a batch's images, maps and Cartesian data. Its pieces are called slices, whatever they are in the scan.
pub(crate) const IMAGE_AXES: [Axis; 7] = [Axis::Time, Axis::Slice, Axis::Map, Axis::Coil, Axis::X, Axis::Y, Axis::Z];
/// The axes of a batch's non-Cartesian data.
const SAMPLE_AXES: [Axis; 6] = [Axis::Time, Axis::Slice, Axis::Map, Axis::Coil, Axis::Shot, Axis::Sample];
pub(crate) const TIME: usize = 0;
pub(crate) const PIECES: usize = 1;
pub(crate) const SETS: usize = 2;
pub(crate) const COILS: usize = 3;
pub(crate) const SPACE: [usize; 3] = [4, 5, 6];
pub(crate) const SHOTS: usize = 4;
pub(crate) const SAMPLES: usize = 5;

/// Views of a scan's arrays for one or more of its pieces.
pub(crate) struct Batch<'a> {
    pub kspace: View<'a, Complex32>,
    pub maps: Option<View<'a, Complex32>>,
    pub mask: Option<View<'a, u32>>,
    pub calibration: Option<View<'a, Complex32>>,
    /// The trajectory, as frames or 1 × shots × samples × 3. All the pieces have the same.
    pub points: Option<NDArray<f32>>,
    pub units: Units,
    pub(super) density: Option<View<'a, f32>>,
    pub off_resonance: Option<BatchField<'a>>,
    /// The image's lengths in x, y and z.
    pub size: [usize; 3],
    pub device: Device,
    /// Each piece's number in the scan.
    pub numbers: Vec<usize>,
    pub levels: Levels,
    /// The basis of the subspace that its series is held to.
    pub basis: Option<&'a Basis>,
    /// The axes along which the k-space has been rolled by half, to bring the echo to the centre.
    pub rolled: Vec<usize>,
    sampled: OnceLock<NDArray<u32>>,
}

/// `axes` as a batch sees them: the independent axis along which `block` is long is the slices', and the others have no name.
pub(crate) fn batch_names(axes: &AxisNames, block: &Block) -> Result<AxisNames> {
    let mut names = axes.as_slice().to_vec();
    for (axis, &len) in axes.independent().into_iter().zip(&block.shape) {
        names[axis] = if len > 1 { Axis::Slice } else { Axis::Other };
    }
    AxisNames::new(&names)
}

/// The axes that a batch gives data whose own are `axes`.
pub(crate) fn data_axes(axes: &AxisNames) -> &'static [Axis] {
    if axes.is_cartesian() { &IMAGE_AXES } else { &SAMPLE_AXES }
}

/// The part of `array` that `block` covers on the independent ones of its `axes`, with the axes `wanted`.
fn part<'a, T: Element>(array: View<'a, T>, axes: &AxisNames, block: &Block, wanted: &[Axis]) -> Result<View<'a, T>> {
    let mut view = array;
    for (place, axis) in axes.independent().into_iter().enumerate() {
        view = narrowed(view, axis, block.range(place))?;
    }
    batch_names(axes, block)?.arrange(view, wanted)
}

/// The `range` of `axis` of a `view`. An axis of length 1 stands for all of its indices, and so stays as it is.
pub(crate) fn narrowed<T: Element>(view: View<'_, T>, axis: usize, range: Range<usize>) -> Result<View<'_, T>> {
    if view.shape()[axis] > 1 { view.slice(axis, range) } else { Ok(view) }
}

/// `view` rolled by half along `axes`, which takes a copy if there are any.
fn rolled_by_half<'a, T: Element>(view: View<'a, T>, axes: &[usize]) -> Result<View<'a, T>> {
    if axes.is_empty() { Ok(view) } else { view.fftshift(axes).map(View::from) }
}

/// The trajectory of `block`, with all three coordinates.
fn points_of(trajectory: &NDArray<f32>, axes: &AxisNames, block: &Block) -> Result<NDArray<f32>> {
    let last = trajectory.rank() - 1;
    let coordinate =
        |axis| part(trajectory.view().index_axis(last, axis)?, axes, block, &[Axis::Time, Axis::Shot, Axis::Sample]);
    let mut points = NDArray::zeros(crate::shape![coordinate(0)?.shape(), 3])?;
    for axis in 0..trajectory.shape()[last] {
        points.view_mut().index_axis(3, axis)?.assign(coordinate(axis)?)?;
    }
    Ok(points)
}

impl<'a> Batch<'a> {
    /// The pieces with `numbers`, which `block` covers on the independent axes of a checked `scan` whose coil images have `layout`.
    pub fn new(scan: &'a Acquisition, layout: &ImageLayout, block: &Block, numbers: Vec<usize>) -> Result<Self> {
        let axes = &scan.axes;
        let data_axes = data_axes(axes);
        let rolled: Vec<usize> =
            (0..3).filter(|&axis| scan.internal.alternates[axis]).map(|axis| SPACE[axis]).collect();
        let mut batch = Self {
            kspace: rolled_by_half(part(scan.kspace.view(), axes, block, data_axes)?, &rolled)?,
            maps: None,
            mask: None,
            calibration: None,
            points: None,
            density: None,
            off_resonance: None,
            units: scan.units,
            size: layout.size(),
            device: scan.working_device(),
            numbers,
            levels: scan.internal.levels,
            basis: scan.internal.basis.as_ref(),
            rolled,
            sampled: OnceLock::new(),
        };

        if let Some(maps) = &scan.maps {
            batch.maps = Some(part(maps.view(), &layout.axes, block, &IMAGE_AXES)?);
        }
        if let Some(mask) = &scan.mask {
            batch.mask = Some(rolled_by_half(part(mask.view(), axes, block, data_axes)?, &batch.rolled)?);
        }
        if let Some(calibration) = &scan.calibration {
            batch.calibration = Some(part(calibration.view(), axes, block, &IMAGE_AXES)?);
        }
        if let Some(density) = &scan.density {
            batch.density = Some(part(density.view(), axes, block, data_axes)?);
        }
        if let (Some(hertz), Some(whole)) = (scan.own_hertz()?, &scan.internal.off_resonance) {
            batch.off_resonance = Some(BatchField { hertz: part(hertz, &layout.axes, block, &IMAGE_AXES)?, whole });
        }
        if let Some(trajectory) = &scan.trajectory {
            batch.points = Some(points_of(trajectory, axes, block)?);
        }
        Ok(batch)
    }

    /// How many pieces it has.
    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// How its images divide into pieces, for a solver.
    pub fn pieces(&self) -> Pieces {
        Pieces::along(PIECES, &self.image_shape(1, 1))
    }

    /// The norm of what was sampled of one piece's k-space.
    pub fn norm_of(&self, piece: usize) -> Result<f32> {
        let kspace = self.kspace.clone().slice(PIECES, piece..piece + 1)?;
        match &self.mask {
            Some(mask) => kspace.masked(narrowed(mask.clone(), PIECES, piece..piece + 1)?).norm().item(),
            None => kspace.norm().item(),
        }
    }

    /// Turns an `image` of its k-space into that of the k-space as it was before it was rolled.
    pub fn unrolled(&self, mut image: NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        restore_signs(&mut image, &self.rolled)?;
        Ok(image)
    }

    /// The shape of its images for `sets` of maps and one coil, or of its coil images for one set and all the `coils`.
    pub fn image_shape(&self, sets: usize, coils: usize) -> Vec<usize> {
        [&[self.kspace.shape()[TIME], self.len(), sets, coils][..], &self.size].concat()
    }

    /// How many coils the k-space has.
    pub fn coils(&self) -> usize {
        self.kspace.shape()[COILS]
    }

    /// The mask that was given, or else where any coil's data are not 0. It has length 1 on each axis that it is constant along.
    ///
    /// It is on the host, where the little that is done with it needs no kernel compiled and no wait for a GPU.
    pub fn sampled(&self) -> Result<&NDArray<u32>> {
        if let Some(known) = self.sampled.get() {
            return Ok(known);
        }
        let full = match &self.mask {
            Some(mask) => mask.copy()?,
            None => self.kspace.not_equal(Complex32::ZERO).max(Axes::keep(COILS)).eval()?,
        };
        let least = full.on(&Device::cpu()).view().without_repeats()?.copy()?;
        Ok(self.sampled.get_or_init(|| least))
    }

    /// Whether one operator serves all its pieces. A NUFFT's normal operator has one set of weights.
    pub fn is_uniform(&self) -> Result<bool> {
        Ok(self.len() == 1 || self.points.is_none() || self.sampled()?.shape()[PIECES] == 1)
    }

    /// A plan for its trajectory, or `None` for Cartesian data.
    pub fn nufft(&self) -> Result<Option<Nufft>> {
        let Some(points) = &self.points else { return Ok(None) };
        let trajectory = match points.shape()[0] {
            1 => Trajectory::new(&points.view().index_axis(0, 0)?, self.units)?,
            _ => Trajectory::new(points, self.units)?.per_frame()?,
        };
        Nufft::new(&trajectory, &self.size).map(Some)
    }

    /// The Fourier transform `F`, from coil images to all of k-space or to the whole trajectory.
    pub fn transform(&self) -> Result<Linop<'a>> {
        let coil_images = self.image_shape(1, self.coils());
        match self.nufft()? {
            Some(nufft) => self.transform_along(&nufft),
            None => Linop::fft_centered(&coil_images, &SPACE),
        }
    }

    /// The image of each coil by an inverse FFT or by gridding, with zeros for what was not sampled.
    pub fn coil_images(&self) -> Result<NDArray<Complex32>> {
        let images = match (self.nufft()?, &self.mask) {
            (Some(nufft), _) => self.gridded(&nufft)?,
            (None, Some(mask)) => self.kspace.masked(mask).eval()?.ifft_centered(&SPACE)?,
            (None, None) => self.kspace.ifft_centered(&SPACE)?,
        };
        self.unrolled(images)
    }

    /// The density-compensated gridding of each coil.
    fn gridded(&self, nufft: &Nufft) -> Result<NDArray<Complex32>> {
        self.transform_along(nufft)?.adjoint().apply(&self.weighted_kspace(nufft)?)
    }
}
