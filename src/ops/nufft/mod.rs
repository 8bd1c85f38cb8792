//! The non-uniform FFT, by Kaiser-Bessel gridding.
//!
//! The forward transform divides the image by the window's own Fourier transform (*deapodisation*), pads it to an
//! oversampled *grid*, takes the FFT, and interpolates each sample from the cells around it. The adjoint does the
//! reverse. This file has those steps; `window` chooses the window and the grid, and `gridding` moves values between
//! grid and samples.
//!
//! Several images of a batch, usually coils, are gridded together. They are called *members*, and lie side by side in
//! each cell.

mod accuracy;
mod batch;
mod cpu;
mod density;
mod derived;
mod design;
mod design_check;
mod gpu;
mod gridding;
mod locations;
mod memory;
mod reach;
mod spiral;
mod subspace;
mod trajectory;
mod units;
mod units_check;
mod window;

use std::sync::Arc;

pub use self::accuracy::Accuracy;
use self::batch::Batch;
pub use self::design::TrajectoryDesign;
use self::gridding::Gridding;
pub(crate) use self::memory::NufftSizes;
pub use self::trajectory::Trajectory;
pub use self::units::Units;
use self::window::Window;
use super::{Fft, Norm};
use crate::array::{Placement, Spares};
use crate::device::Kept;
use crate::error::check_limit;
use crate::layout::{Block, Layout, PerAxis, element_count};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result};

/// The limits that keep the kernels' indices within 32 bits.
const MOST_VOXELS: u64 = 1 << 28;
const MOST_SAMPLES_PER_FRAME: u64 = 1 << 29;

/// Refuses images of `size`, or frames of `samples`, that are too large for 32-bit indices.
fn check_limits(size: &[usize], samples: usize) -> Result<()> {
    check_limit("the number of voxels of a NUFFT", element_count::<u64>(size)?, MOST_VOXELS)?;
    check_limit("the number of samples in a frame", samples as u64, MOST_SAMPLES_PER_FRAME)
}

/// The factor on each pixel that undoes the `windows` of the image's axes and divides by the root of the number of
/// voxels.
fn deapodisation(windows: &[Window]) -> Result<NDArray<f32>> {
    let size: Vec<usize> = windows.iter().map(|window| window.image_len).collect();
    let factors: Vec<Vec<f64>> =
        windows.iter().map(|window| (0..window.image_len).map(|pixel| window.deapodisation(pixel)).collect()).collect();
    let scale = (size.iter().product::<usize>() as f64).sqrt().recip();
    NDArray::from_fn(crate::shape![size, 1], |index| {
        factors.iter().zip(index).fold(scale, |product, (along, &pixel)| product * along[pixel]) as f32
    })
}

/// The non-uniform FFT in one to three dimensions, and its adjoint:
///
/// `y[j] = N^(-1/2) Σ x[n] exp(-2πi Σ_d k[j,d] (n_d - floor(N_d/2)) / N_d)`, for `N` voxels and `k` in cycles per field of view.
///
/// Images have the shape `[batch.., size..]` and data `[batch.., samples..]`, with any strides. A trajectory that is
/// [per frame](Trajectory::per_frame) puts the frames before both. Clones share the plan.
///
/// ```
/// use larmor::{Complex32, NDArray, ops::{Nufft, Trajectory}};
/// let nufft = Nufft::new(&Trajectory::radial([16, 16], 25, 32), &[16, 16])?;
/// let data = nufft.forward(&NDArray::full([4, 16, 16], Complex32::ONE)?)?;
/// assert_eq!(data.shape(), [4, 25, 32]);
/// assert!((data.host()?[[0, 3, 16]].re - 16.0).abs() < 1e-2);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
pub struct Nufft(Arc<Plan>);

/// All that is worked out once for a trajectory, and shared by the clones of its transform.
struct Plan {
    size: Vec<usize>,
    /// The number of frames as a shape of one axis, or an empty shape if all images have one trajectory.
    frames: Vec<usize>,
    /// The shape of one frame's samples.
    samples: Vec<usize>,
    accuracy: Accuracy,
    /// The coordinates, in cycles per pixel.
    cycles: Arc<Vec<f64>>,
    /// The window of each axis. An image with fewer than three axes has unit windows in front.
    windows: Arc<[Window; 3]>,
    /// The gridding of each frame.
    griddings: Vec<Gridding>,
    /// The factor on each pixel that undoes the window and scales, with a last axis of 1 for the members.
    deapodisation: Arc<NDArray<f32>>,
    deapodisation_on_gpus: Kept<Arc<NDArray<f32>>>,
    spares: Spares,
}

impl Nufft {
    /// Plans the transform of images of `size`, to a tolerance of 1e-4.
    ///
    /// # Errors
    /// If `size` does not have one length above 0 for each coordinate, a sample lies outside the image's band, or there
    /// are no samples. If the image has more than 2²⁸ voxels, or a frame more than 2²⁹ samples. The error for a sample
    /// outside the band suggests the likely units.
    pub fn new(trajectory: &Trajectory, size: &[usize]) -> Result<Self> {
        Self::with_accuracy(trajectory, size, Accuracy::default())
    }

    /// Plans the transform of images of `size`, to the given `accuracy`.
    ///
    /// # Errors
    /// If the tolerance or the oversampling is out of its range, and in the cases that [`Nufft::new`] lists.
    pub fn with_accuracy(trajectory: &Trajectory, size: &[usize], accuracy: Accuracy) -> Result<Self> {
        let frame_axes = if trajectory.is_per_frame() { 1 } else { 0 };
        let (frames, samples) = trajectory.shape().split_at(frame_axes);
        Self::from_cycles(Arc::new(trajectory.in_cycles(size)?), frames, samples, size, accuracy)
    }

    /// Plans the transform for coordinates in cycles per pixel, of shape `[frames.., samples.., size.len()]`.
    fn from_cycles(
        cycles: Arc<Vec<f64>>,
        frames: &[usize],
        samples: &[usize],
        size: &[usize],
        accuracy: Accuracy,
    ) -> Result<Self> {
        let oversampling = accuracy.checked_oversampling(size)?;
        let per_frame = element_count::<usize>(samples)?;
        check_limits(size, per_frame)?;
        if cycles.is_empty() {
            return Err(Error::invalid("the trajectory has no samples"));
        }

        let image_windows = window::windows(size, accuracy.tolerance, oversampling);
        let deapodisation = deapodisation(&image_windows)?;
        let windows = Arc::new(window::in_three_axes(&image_windows));
        let griddings = cycles
            .chunks(per_frame * size.len())
            .map(|frame| Gridding::new(windows.clone(), frame, size.len()))
            .collect();
        Ok(Self(Arc::new(Plan {
            size: size.to_vec(),
            frames: frames.to_vec(),
            samples: samples.to_vec(),
            accuracy,
            cycles,
            windows,
            griddings,
            deapodisation: Arc::new(deapodisation),
            deapodisation_on_gpus: Kept::default(),
            spares: Spares::default(),
        })))
    }

    /// The size of one image.
    pub fn size(&self) -> &[usize] {
        &self.0.size
    }

    /// The size of the oversampled grid.
    pub(crate) fn grid_size(&self) -> Vec<usize> {
        self.0.windows[3 - self.0.size.len()..].iter().map(|window| window.grid_len).collect()
    }

    /// The shape of the data for images of `shape`.
    ///
    /// # Errors
    /// If `shape` does not end with the image's size, or does not begin with the trajectory's frames.
    pub fn data_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        self.replace_end(shape, &self.0.size, &self.0.samples)
    }

    /// The shape of the images for data of `shape`.
    ///
    /// # Errors
    /// If `shape` does not end with the shape of the samples, or does not begin with the trajectory's frames.
    pub fn image_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        self.replace_end(shape, &self.0.samples, &self.0.size)
    }

    /// Gives `shape` with `new_end` in place of `end`, after checking that it has that end and begins with the frames.
    fn replace_end(&self, shape: &[usize], end: &[usize], new_end: &[usize]) -> Result<Vec<usize>> {
        match shape.strip_suffix(end) {
            Some(front) if front.starts_with(&self.0.frames) => Ok([front, new_end].concat()),
            _ => Err(Error::shape_mismatch(
                "a NUFFT's operand, without its batch",
                shape,
                &[&self.0.frames, end].concat(),
            )),
        }
    }

    /// Computes the samples of `images`, as a new row-major array.
    ///
    /// # Errors
    /// If the images do not have the shape `[frames, batch.., size..]`, with frames only for a trajectory that has
    /// them, or the device fails or runs out of memory.
    pub fn forward(&self, images: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let layout = Layout::packed(&self.data_shape(images.shape())?, Order::RowMajor)?;
        let mut data = NDArray::zeros_in(layout, images.device())?;
        self.forward_into(images, &mut data)?;
        Ok(data)
    }

    /// Applies the adjoint to `data`, without density compensation, and gives the images as a new row-major array.
    ///
    /// # Errors
    /// If the data do not have the shape `[frames, batch.., samples..]`, with frames only for a trajectory that has
    /// them, or the device fails or runs out of memory.
    pub fn adjoint(&self, data: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let layout = Layout::packed(&self.image_shape(data.shape())?, Order::RowMajor)?;
        let mut images = NDArray::zeros_in(layout, data.device())?;
        self.adjoint_into(data, &mut images)?;
        Ok(images)
    }

    /// Computes the samples of `images`, and overwrites `data` with them.
    ///
    /// # Errors
    /// If the images do not fit the plan, `data` does not have their [`data_shape`](Self::data_shape), the two are on
    /// different GPUs, or the device fails or runs out of memory.
    pub fn forward_into(&self, images: &ArrayRef<Complex32>, data: &mut ArrayRef<Complex32>) -> Result<()> {
        let batch = self.divide_batch(images, data)?;
        self.with_buffers(&batch.device, batch.members, |grid, values| {
            for block in batch.blocks()? {
                let images = images.view().relayout(|layout| batch.part(layout, &block))?;
                let mut data = data.view_mut().relayout(|layout| batch.part(layout, &block))?;
                self.forward_part(self.gridding_of(&block), &images, grid, values)?;
                let samples = values.view().reshape(self.values_shape(batch.members))?.corner(data.shape())?;
                data.assign(samples)?;
            }
            Ok(())
        })
    }

    /// Applies the adjoint to `data`, without density compensation, and overwrites `images` with the result.
    ///
    /// # Errors
    /// If the images do not fit the plan, `data` does not have their [`data_shape`](Self::data_shape), the two are on
    /// different GPUs, or the device fails or runs out of memory.
    pub fn adjoint_into(&self, data: &ArrayRef<Complex32>, images: &mut ArrayRef<Complex32>) -> Result<()> {
        let batch = self.divide_batch(images, data)?;
        self.with_buffers(&batch.device, batch.members, |grid, values| {
            for block in batch.blocks()? {
                let mut images = images.view_mut().relayout(|layout| batch.part(layout, &block))?;
                let data = data.view().relayout(|layout| batch.part(layout, &block))?;
                // The last block may have fewer members than there is room for.
                if data.len() < values.len() {
                    values.assign(Complex32::ZERO)?;
                }
                values.view_mut().reshape(self.values_shape(batch.members))?.corner(data.shape())?.assign(&data)?;
                self.adjoint_part(self.gridding_of(&block), values, grid, &mut images)?;
            }
            Ok(())
        })
    }

    /// Takes a few `images`, which lie along the last axis, through `grid` to the samples' `values`.
    fn forward_part(
        &self,
        gridding: &Gridding,
        images: &ArrayRef<Complex32>,
        grid: &mut ArrayRef<Complex32>,
        values: &mut ArrayRef<Complex32>,
    ) -> Result<()> {
        grid.assign(Complex32::ZERO)?;
        let centre = self.centre(0, images.shape()[self.0.size.len()]);
        let deapodisation = self.deapodisation_beside(grid)?;
        grid.view_mut().block(&centre)?.assign(images * &*deapodisation)?;
        for axis in 0..self.0.size.len() {
            self.transform(Fft::forward(&[axis]).centered().norm(Norm::Backward), grid, axis)?;
        }
        gridding.interpolate(grid, values)
    }

    /// Takes the samples' `values` through `grid` to a few `images`, which lie along the last axis.
    fn adjoint_part(
        &self,
        gridding: &Gridding,
        values: &ArrayRef<Complex32>,
        grid: &mut ArrayRef<Complex32>,
        images: &mut ArrayRef<Complex32>,
    ) -> Result<()> {
        gridding.spread(values, grid)?;
        for axis in (0..self.0.size.len()).rev() {
            self.transform(Fft::inverse(&[axis]).centered().norm(Norm::Forward), grid, axis)?;
        }
        let centre = self.centre(0, images.shape()[self.0.size.len()]);
        let deapodisation = self.deapodisation_beside(grid)?;
        images.assign(grid.view().block(&centre)? * &*deapodisation)
    }

    /// The deapodisation on the device of `grid`. A GPU gets a copy of its own, which it can give up with its other
    /// caches.
    fn deapodisation_beside(&self, grid: &ArrayRef<Complex32>) -> Result<Arc<NDArray<f32>>> {
        let Some(gpu) = grid.device().filter(|device| device.adapter().is_some()) else {
            return Ok(self.0.deapodisation.clone());
        };
        let copy = || Ok(Arc::new(self.0.deapodisation.copy()?.on(&gpu)));
        self.0.deapodisation_on_gpus.get_or_build(&gpu, |_| true, copy)
    }

    /// The first `members` of the grid's batch, cropped to the image on the axes from `first_cropped` on.
    fn centre(&self, first_cropped: usize, members: usize) -> Block {
        let shape = [&self.grid_size()[..], &[members]].concat();
        let mut block = Block { start: vec![0; shape.len()], shape };
        for (axis, &len) in self.0.size.iter().enumerate().skip(first_cropped) {
            block.start[axis] = block.shape[axis] / 2 - len / 2;
            block.shape[axis] = len;
        }
        block
    }

    /// Transforms only the lines along `axis` that are not padding on the later axes.
    fn transform(&self, fft: Fft, grid: &mut ArrayRef<Complex32>, axis: usize) -> Result<()> {
        let block = self.centre(axis + 1, grid.shape()[self.0.size.len()]);
        let mut lines = grid.view_mut().block(&block)?;
        fft.apply_in_place(&mut lines)
    }

    /// The shape of the values of `members`, with the samples' own axes.
    fn values_shape(&self, members: usize) -> Vec<usize> {
        [&self.0.samples[..], &[members]].concat()
    }

    /// The gridding of the frame that `block` of a batch lies in.
    fn gridding_of(&self, block: &Block) -> &Gridding {
        let frame = if self.0.frames.is_empty() { 0 } else { block.start[0] };
        &self.0.griddings[frame]
    }

    /// Checks the operands' shapes, and decides which of their images are gridded together.
    fn divide_batch(&self, images: &ArrayRef<Complex32>, data: &ArrayRef<Complex32>) -> Result<Batch> {
        let data_shape = self.data_shape(images.shape())?;
        if data_shape != data.shape() {
            return Err(Error::shape_mismatch("a NUFFT's result and its output", &data_shape, data.shape()));
        }
        let device = Placement::of([images.raw(), data.raw()])?.device();
        let shape = PerAxis::from_slice(&images.shape()[..images.rank() - self.0.size.len()]);
        let elements = self.grid_size().iter().product::<usize>().max(self.samples_per_frame());
        Ok(Batch::new(device, shape, self.0.frames.len(), elements))
    }

    fn samples_per_frame(&self) -> usize {
        self.0.griddings[0].sample_count()
    }

    /// Lends `work` a grid and the samples' values, each with a last axis of `members`.
    fn with_buffers<R>(
        &self,
        device: &Device,
        members: usize,
        work: impl FnOnce(&mut NDArray<Complex32>, &mut NDArray<Complex32>) -> Result<R>,
    ) -> Result<R> {
        let grid = Layout::packed(&[&self.grid_size()[..], &[members]].concat(), Order::RowMajor)?;
        let values = Layout::packed(&[self.samples_per_frame(), members], Order::RowMajor)?;
        let spares = &self.0.spares;
        spares.with(grid, device, |grid| spares.with(values, device, |values| work(grid, values)))
    }
}

impl std::fmt::Debug for Nufft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "NUFFT from {:?} to {:?} on a grid of {:?}",
            self.0.size,
            [&self.0.frames[..], &self.0.samples].concat(),
            self.grid_size()
        )
    }
}
