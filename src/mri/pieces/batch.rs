//! Some independent pieces of a scan, such as slices, with their arrays in one arrangement.

use std::ops::Range;
use std::sync::OnceLock;

use crate::layout::Block;
use crate::linop::{Linop, Pieces};
use crate::mri::{Acquisition, Axis, AxisNames, ImageLayout};
use crate::ops::{Axes, Nufft, Trajectory, Units};
use crate::{Complex32, Device, Element, NDArray, Result, View};

/// The axes of a batch's images, maps and Cartesian data. Its pieces are called slices, whatever they are in the scan.
pub(crate) const IMAGE_AXES: [Axis; 7] = [Axis::Time, Axis::Slice, Axis::Map, Axis::Coil, Axis::X, Axis::Y, Axis::Z];
/// Those of its non-Cartesian data.
const SAMPLE_AXES: [Axis; 6] = [Axis::Time, Axis::Slice, Axis::Map, Axis::Coil, Axis::Shot, Axis::Sample];
pub(crate) const TIME: usize = 0;
pub(crate) const PIECES: usize = 1;
pub(crate) const SETS: usize = 2;
pub(crate) const COILS: usize = 3;
pub(crate) const SPACE: [usize; 3] = [4, 5, 6];
pub(crate) const SHOTS: usize = 4;
pub(crate) const SAMPLES: usize = 5;
const DENSITY_ITERATIONS: usize = 12;

pub(crate) struct Batch<'a> {
    pub kspace: View<'a, Complex32>,
    pub maps: Option<View<'a, Complex32>>,
    pub mask: Option<View<'a, u32>>,
    pub calibration: Option<View<'a, Complex32>>,
    /// Frames or 1 × shots × samples × 3. All its pieces have the same.
    pub points: Option<NDArray<f32>>,
    pub units: Units,
    density: Option<View<'a, f32>>,
    pub size: [usize; 3],
    pub device: Device,
    /// Each piece's number in the scan.
    pub numbers: Vec<usize>,
    /// The axes along which its k-space has been rolled by half, to bring the echo to the centre.
    rolled: Vec<usize>,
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

/// The part of `array` that `block` covers on the independent ones of its `axes`, with the axes `wanted`.
fn part<'a, T: Element>(array: View<'a, T>, axes: &AxisNames, block: &Block, wanted: &[Axis]) -> Result<View<'a, T>> {
    let mut view = array;
    for (place, axis) in axes.independent().into_iter().enumerate() {
        view = narrowed(view, axis, block.range(place))?;
    }
    batch_names(axes, block)?.arrange(view, wanted)
}

/// An axis of length 1 stands for all of its indices, and so stays as it is.
pub(crate) fn narrowed<T: Element>(view: View<'_, T>, axis: usize, range: Range<usize>) -> Result<View<'_, T>> {
    if view.shape()[axis] > 1 { view.slice(axis, range) } else { Ok(view) }
}

fn centred<'a, T: Element>(view: View<'a, T>, rolled: &[usize]) -> Result<View<'a, T>> {
    if rolled.is_empty() { Ok(view) } else { view.fftshift(rolled).map(View::from) }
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
    /// The pieces with `numbers`, which `block` covers on the independent axes. The scan's layout has been checked.
    pub fn new(scan: &'a Acquisition, layout: &ImageLayout, block: &Block, numbers: Vec<usize>) -> Result<Self> {
        let axes = &scan.axes;
        let data_axes = if axes.is_cartesian() { &IMAGE_AXES[..] } else { &SAMPLE_AXES[..] };
        let rolled: Vec<usize> =
            (0..3).filter(|&axis| scan.internal.alternates[axis]).map(|axis| SPACE[axis]).collect();
        let maps = scan.maps.as_ref().map(|maps| part(maps.view(), &layout.axes, block, &IMAGE_AXES));
        let mask = scan.mask.as_ref().map(|mask| centred(part(mask.view(), axes, block, data_axes)?, &rolled));
        let calibration = scan.calibration.as_ref().map(|data| part(data.view(), axes, block, &IMAGE_AXES));
        let density = scan.density.as_ref().map(|density| part(density.view(), axes, block, data_axes));
        let points = scan.trajectory.as_ref().map(|trajectory| points_of(trajectory, axes, block));
        Ok(Self {
            kspace: centred(part(scan.kspace.view(), axes, block, data_axes)?, &rolled)?,
            maps: maps.transpose()?,
            mask: mask.transpose()?,
            calibration: calibration.transpose()?,
            density: density.transpose()?,
            points: points.transpose()?,
            units: scan.units,
            size: layout.size(),
            device: scan.working_device(),
            numbers,
            rolled,
            sampled: OnceLock::new(),
        })
    }

    /// How many pieces it has.
    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// How its images divide.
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

    /// The image of the k-space as it was before it was rolled.
    pub fn unrolled(&self, mut image: NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        for &axis in &self.rolled {
            let len = image.shape()[axis];
            let after = vec![1; image.rank() - axis - 1];
            let signs = NDArray::from_fn(crate::shape![len, after], |index| [1.0f32, -1.0][(index[0] + len / 2) % 2])?;
            image.update(|image| image * &signs)?;
        }
        Ok(image)
    }

    /// The shape of its images for `sets` of maps, or of its coil images.
    pub fn image_shape(&self, sets: usize, coils: usize) -> Vec<usize> {
        [&[self.kspace.shape()[TIME], self.len(), sets, coils][..], &self.size].concat()
    }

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
            None => self.kspace.not_equal(Complex32::ZERO).max(Axes::keep(&[COILS])).eval()?,
        };
        let least = full.on(&Device::cpu()).view().without_repeats()?.copy()?;
        Ok(self.sampled.get_or_init(|| least))
    }

    /// Whether one operator serves all its pieces. A NUFFT's normal operator has one set of weights.
    pub fn is_uniform(&self) -> Result<bool> {
        Ok(self.len() == 1 || self.points.is_none() || self.sampled()?.shape()[PIECES] == 1)
    }

    /// `None` for Cartesian data.
    pub fn nufft(&self) -> Result<Option<Nufft>> {
        let Some(points) = &self.points else { return Ok(None) };
        let trajectory = match points.shape()[0] {
            1 => Trajectory::new(&points.view().index_axis(0, 0)?, self.units),
            _ => Trajectory::new(points, self.units)?.per_frame(),
        };
        Nufft::new(&trajectory?, &self.size).map(Some)
    }

    /// From coil images to all of k-space, or to the whole trajectory.
    pub fn transform(&self, nufft: Option<&Nufft>) -> Result<Linop<'a>> {
        let coil_images = self.image_shape(1, self.coils());
        match nufft {
            Some(nufft) => Linop::nufft(&coil_images, nufft),
            None => Linop::fft_centered(&coil_images, &SPACE),
        }
    }

    /// The density-compensated gridding of each coil.
    pub fn gridded(&self, nufft: &Nufft) -> Result<NDArray<Complex32>> {
        let shots = self.kspace.shape()[SHOTS];
        let samples = self.kspace.shape()[SAMPLES];
        let density = match &self.density {
            Some(density) => density.clone(),
            None => {
                let density = nufft.density_compensation(DENSITY_ITERATIONS, &self.device)?;
                let frames = density.len() / (shots * samples);
                density.reshape([frames, 1, 1, 1, shots, samples])?.into()
            }
        };
        let mut weighted = &self.kspace * density;
        if let Some(mask) = &self.mask {
            weighted = weighted.masked(mask);
        }
        nufft.adjoint(&weighted.eval()?)
    }
}
