//! The independent pieces of a scan, such as its slices, each with its arrays in one arrangement.

use super::{Acquisition, Axis, AxisNames};
use crate::layout::{Block, Blocks};
use crate::linop::Linop;
use crate::ops::{Axes, Nufft, Trajectory, Units};
use crate::{Complex32, Device, Element, NDArray, Order, Result, View};

/// The axes of a piece's images, maps and Cartesian data.
pub(super) const IMAGE_AXES: [Axis; 6] = [Axis::Time, Axis::Map, Axis::Coil, Axis::X, Axis::Y, Axis::Z];
/// Those of its non-Cartesian data.
const SAMPLE_AXES: [Axis; 5] = [Axis::Time, Axis::Map, Axis::Coil, Axis::Shot, Axis::Sample];
pub(super) const TIME: usize = 0;
pub(super) const SETS: usize = 1;
pub(super) const COILS: usize = 2;
pub(super) const SPACE: [usize; 3] = [3, 4, 5];
const DENSITY_ITERATIONS: usize = 12;

pub(super) struct Piece<'a> {
    pub kspace: View<'a, Complex32>,
    pub maps: Option<View<'a, Complex32>>,
    pub mask: Option<View<'a, u32>>,
    pub calibration: Option<View<'a, Complex32>>,
    /// Frames or 1 × shots × samples × 3.
    pub points: Option<NDArray<f32>>,
    pub units: Units,
    density: Option<View<'a, f32>>,
    pub size: [usize; 3],
    pub device: Device,
    /// The axes along which its k-space has been rolled by half, to bring the echo to the centre.
    rolled: Vec<usize>,
}

/// The index of each piece on the independent axes, in their order.
pub(super) fn indices(scan: &Acquisition) -> Result<impl ExactSizeIterator<Item = Vec<usize>> + use<>> {
    let lengths: Vec<usize> = scan.axes.independent().into_iter().map(|axis| scan.kspace.shape()[axis]).collect();
    Ok(Blocks::new(&lengths, &vec![1; lengths.len()], 0)?.map(|Block { start, .. }| start))
}

/// The part of `array` at `index`, with the axes `wanted`.
fn part<'a, T: Element>(array: View<'a, T>, axes: &AxisNames, index: &[usize], wanted: &[Axis]) -> Result<View<'a, T>> {
    let narrow = |view: View<'a, T>, (axis, &index): (usize, &usize)| {
        if view.shape()[axis] > 1 { view.slice(axis, index..=index) } else { Ok(view) }
    };
    axes.arrange(axes.independent().into_iter().zip(index).try_fold(array, narrow)?, wanted)
}

/// What `compute` makes of each piece, as one array of `shape` with the image's axes. `layout` is the scan's, checked.
pub(super) fn joined(
    scan: &Acquisition,
    layout: &(AxisNames, Vec<usize>),
    shape: &[usize],
    compute: &mut dyn FnMut(&Piece) -> Result<NDArray<Complex32>>,
) -> Result<NDArray<Complex32>> {
    let (axes, own, indices) = (&layout.0, AxisNames::new(&IMAGE_AXES)?, indices(scan)?);
    let (is_sole, is_column_major) = (indices.len() == 1, scan.kspace.is_packed(Order::ColumnMajor));
    let mut whole = NDArray::zeros((shape, if is_column_major { Order::ColumnMajor } else { Order::RowMajor }))?;
    for index in indices {
        let result = compute(&Piece::new(scan, layout, &index)?)?;
        let (sequence, lengths) = own.arrangement(result.shape(), axes.as_slice())?;
        let result = result.permute(&sequence)?.reshape(lengths)?;
        if is_sole {
            return Ok(result);
        }
        whole = result.device().iter().fold(whole, NDArray::on);
        axes.independent()
            .into_iter()
            .zip(index)
            .try_fold(whole.view_mut(), |view, (axis, index)| view.slice(axis, index..=index))?
            .assign(&result)?;
    }
    Ok(whole)
}

impl<'a> Piece<'a> {
    /// With the scan's checked layout.
    pub fn new(
        scan: &'a Acquisition,
        (image_axes, image_shape): &(AxisNames, Vec<usize>),
        index: &[usize],
    ) -> Result<Self> {
        let (axes, own) = (&scan.axes, if scan.axes.is_cartesian() { &IMAGE_AXES[..] } else { &SAMPLE_AXES[..] });
        let rolled: Vec<usize> =
            SPACE.into_iter().zip(scan.alternates).filter_map(|(axis, is_rolled)| is_rolled.then_some(axis)).collect();
        fn centred<'a, T: Element>(view: View<'a, T>, axes: &[usize]) -> Result<View<'a, T>> {
            if axes.is_empty() { Ok(view) } else { view.fftshift(axes).map(View::from) }
        }
        let kspace = centred(part(scan.kspace.view(), axes, index, own)?, &rolled)?;
        let on_gpu = [scan.kspace.device(), scan.maps.as_ref().and_then(|maps| maps.device())]
            .into_iter()
            .flatten()
            .find(|device| device.adapter().is_some());
        let size = [Axis::X, Axis::Y, Axis::Z].map(|axis| image_axes.len_of(axis, image_shape));
        let points = |given: &NDArray<f32>| {
            let coordinate = |axis: usize| {
                part(
                    given.view().index_axis(given.rank() - 1, axis)?,
                    axes,
                    index,
                    &[Axis::Time, Axis::Shot, Axis::Sample],
                )
            };
            let mut points = NDArray::zeros(crate::shape![coordinate(0)?.shape(), 3])?;
            (0..given.shape()[given.rank() - 1])
                .try_for_each(|axis| points.view_mut().index_axis(3, axis)?.assign(coordinate(axis)?))?;
            Result::Ok(points)
        };
        Ok(Self {
            maps: scan.maps.as_ref().map(|maps| part(maps.view(), image_axes, index, &IMAGE_AXES)).transpose()?,
            mask: scan.mask.as_ref().map(|mask| centred(part(mask.view(), axes, index, own)?, &rolled)).transpose()?,
            calibration: scan
                .calibration
                .as_ref()
                .map(|data| part(data.view(), axes, index, &IMAGE_AXES))
                .transpose()?,
            density: scan.density.as_ref().map(|density| part(density.view(), axes, index, own)).transpose()?,
            points: scan.trajectory.as_ref().map(points).transpose()?,
            kspace,
            units: scan.units,
            size,
            device: on_gpu.unwrap_or_else(Device::cpu),
            rolled,
        })
    }

    /// The image of the k-space as it was before it was rolled.
    pub fn unrolled(&self, mut image: NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        for &axis in &self.rolled {
            let (len, after) = (image.shape()[axis], vec![1; image.rank() - axis - 1]);
            let signs = NDArray::from_fn(crate::shape![len, after], |index| [1.0f32, -1.0][(index[0] + len / 2) % 2])?;
            image.update(|image| image * &signs)?;
        }
        Ok(image)
    }

    /// The shape of its images for `sets` of maps, or of its coil images.
    pub fn image_shape(&self, sets: usize, coils: usize) -> Vec<usize> {
        [&[self.kspace.shape()[TIME], sets, coils][..], &self.size].concat()
    }

    pub fn coils(&self) -> usize {
        self.kspace.shape()[COILS]
    }

    /// The mask that was given, or else where any coil's data are not 0.
    pub fn sampled(&self) -> Result<View<'a, u32>> {
        match &self.mask {
            Some(mask) => Ok(mask.clone()),
            None => self.kspace.not_equal(Complex32::ZERO).max(Axes::keep(&[COILS])).eval().map(View::from),
        }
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

    /// From coil images to the samples that were taken.
    pub fn sampling(&self, nufft: Option<&Nufft>) -> Result<Linop<'a>> {
        let coil_images = self.image_shape(1, self.coils());
        let transform = nufft
            .map_or_else(|| Linop::fft_centered(&coil_images, &SPACE), |nufft| Linop::nufft(&coil_images, nufft))?;
        Linop::mask(self.kspace.shape(), &self.sampled()?)? * transform
    }

    /// The density-compensated gridding of each coil.
    pub fn gridded(&self, nufft: &Nufft) -> Result<NDArray<Complex32>> {
        let &[_, _, _, shots, samples] = self.kspace.shape() else { unreachable!("such data have five axes") };
        let density = match &self.density {
            Some(density) => density.clone(),
            None => {
                let density = nufft.density_compensation(DENSITY_ITERATIONS, &self.device)?;
                let frames = density.len() / (shots * samples);
                density.reshape([frames, 1, 1, shots, samples])?.into()
            }
        };
        let weighted = &self.kspace * density;
        nufft.adjoint(&self.mask.iter().fold(weighted, |weighted, mask| weighted.masked(mask)).eval()?)
    }
}
