//! The Fourier transform at samples that lie anywhere.

mod cpu;
mod derived;
mod gpu;
mod gridding;
mod memory;
mod reach;
mod trajectory;
mod window;

use std::sync::Arc;

use self::gridding::Gridding;
pub(crate) use self::memory::NufftSizes;
pub use self::trajectory::{Trajectory, Units};
use self::window::Window;
use super::{Fft, Norm};
use crate::array::{Placement, Spares};
use crate::device::Kept;
use crate::error::check_limit;
use crate::layout::{Block, Blocks, Layout, PerAxis, element_count};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result};

/// A batch is gridded in parts whose grids take no more than this together, on the CPU and on a GPU.
const GRID_BYTES: [usize; 2] = [256 << 20, 512 << 20];
const LARGEST_BATCH_ON_GPU: usize = 32;

/// How exact a [`Nufft`] is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Accuracy {
    tolerance: f64,
    oversampling: Option<f64>,
}

impl Default for Accuracy {
    fn default() -> Self {
        Self { tolerance: 1e-4, oversampling: None }
    }
}

impl Accuracy {
    /// The relative error, from 0.1 to 1e-6: 1e-4 by default. Rounding adds up to about 1e-6.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The least ratio of the grid to the image on each axis, from 1.25 to 4. By default it is 1.5, or 1.25 for a volume.
    ///
    /// A coarse grid amplifies rounding, so one that could not reach the tolerance is made finer.
    pub fn oversampling(self, oversampling: f64) -> Self {
        Self { oversampling: Some(oversampling), ..self }
    }

    /// The one for images of `size`, or an error if either setting is out of its range.
    fn checked_oversampling(self, size: &[usize]) -> Result<f64> {
        let is_volume = size.iter().filter(|&&len| len > 1).count() == 3;
        let oversampling = self.oversampling.unwrap_or(if is_volume { 1.25 } else { 1.5 });
        if !(1e-6..=0.1).contains(&self.tolerance) || !(1.25..=4.0).contains(&oversampling) {
            return Err(Error::invalid(format!(
                "a NUFFT takes a tolerance from 1e-6 to 0.1 and an oversampling from 1.25 to 4, not {:e} and {oversampling}",
                self.tolerance
            )));
        }
        Ok(oversampling)
    }
}

/// Refuses images of `size`, or frames of `samples`, that are too large for 32-bit indices.
fn check_limits(size: &[usize], samples: usize) -> Result<()> {
    check_limit("the number of voxels of a NUFFT", element_count::<u64>(size)?, 1 << 28)?;
    check_limit("the number of samples in a frame", samples as u64, 1 << 29)
}

/// How many of a `batch` are gridded together, if each has a grid or values of `elements`.
fn batch_size(elements: usize, batch: usize, device: &Device) -> usize {
    let is_gpu = device.as_gpu().is_some();
    let fitting = (GRID_BYTES[usize::from(is_gpu)] / size_of::<Complex32>() / elements.max(1)).max(1);
    if is_gpu {
        batch.max(1).div_ceil(batch.div_ceil(fitting.min(LARGEST_BATCH_ON_GPU)).max(1))
    } else {
        cpu::BATCHES.into_iter().rfind(|&members| members <= fitting && members < 2 * batch).unwrap_or(1)
    }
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

struct Plan {
    size: Vec<usize>,
    /// The axis of the frames, or nothing.
    frames: Vec<usize>,
    samples: Vec<usize>,
    accuracy: Accuracy,
    /// The coordinates, in cycles per pixel.
    cycles: Arc<Vec<f64>>,
    windows: Arc<[Window; 3]>,
    griddings: Vec<Gridding>,
    /// Undoes the window and scales, with a last axis for the batch.
    correction: Arc<NDArray<f32>>,
    correction_on_gpus: Kept<Arc<NDArray<f32>>>,
    spares: Spares,
}

impl Nufft {
    /// For images of `size`, to a tolerance of 1e-4. A sample outside their band is an error that suggests the likely units.
    pub fn new(trajectory: &Trajectory, size: &[usize]) -> Result<Self> {
        Self::with_accuracy(trajectory, size, Accuracy::default())
    }

    /// The same with another `accuracy`.
    pub fn with_accuracy(trajectory: &Trajectory, size: &[usize], accuracy: Accuracy) -> Result<Self> {
        let (frames, samples) = trajectory.shape().split_at(usize::from(trajectory.frames().is_some()));
        Self::from_cycles(Arc::new(trajectory.in_cycles(size)?), frames, samples, size, accuracy)
    }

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
        let own = window::windows(size, accuracy.tolerance, oversampling);
        let factors: Vec<Vec<f64>> =
            own.iter().map(|window| (0..window.len).map(|pixel| window.correction(pixel)).collect()).collect();
        let scale = (size.iter().product::<usize>() as f64).sqrt().recip();
        let correction = NDArray::from_fn(crate::shape![size, 1], |index| {
            factors.iter().zip(index).fold(scale, |product, (along, &at)| product * along[at]) as f32
        })?;
        let windows = Arc::new(std::array::from_fn(|axis| {
            (axis + size.len()).checked_sub(3).map_or_else(Window::unit, |axis| own[axis].clone())
        }));
        let griddings = cycles
            .chunks(per_frame * size.len())
            .map(|frame| Gridding::new(windows.clone(), frame, size.len()))
            .collect();
        let (size, frames, samples) = (size.to_vec(), frames.to_vec(), samples.to_vec());
        Ok(Self(Arc::new(Plan {
            size,
            frames,
            samples,
            accuracy,
            cycles,
            windows,
            griddings,
            correction: Arc::new(correction),
            correction_on_gpus: Kept::default(),
            spares: Spares::default(),
        })))
    }

    /// The size of one image.
    pub fn size(&self) -> &[usize] {
        &self.0.size
    }

    /// The size of the oversampled grid.
    pub(crate) fn grid_size(&self) -> Vec<usize> {
        self.0.windows[3 - self.0.size.len()..].iter().map(|window| window.grid).collect()
    }

    /// The shape of the data for images of `shape`.
    pub fn data_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        self.with_other_end(shape, &self.0.size, &self.0.samples)
    }

    /// The shape of the images for data of `shape`.
    pub fn image_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        self.with_other_end(shape, &self.0.samples, &self.0.size)
    }

    fn with_other_end(&self, shape: &[usize], end: &[usize], other: &[usize]) -> Result<Vec<usize>> {
        let front = shape.strip_suffix(end).filter(|front| front.starts_with(&self.0.frames));
        let mismatch =
            || Error::shape_mismatch("a NUFFT's operand, without its batch", shape, &[&self.0.frames, end].concat());
        Ok([front.ok_or_else(mismatch)?, other].concat())
    }

    /// The samples of `images`, as a new row-major array.
    pub fn forward(&self, images: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let mut data =
            NDArray::zeros_in(Layout::packed(&self.data_shape(images.shape())?, Order::RowMajor)?, images.device())?;
        self.forward_into(images, &mut data).map(|()| data)
    }

    /// The adjoint, without density compensation, as a new row-major array.
    pub fn adjoint(&self, data: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let mut images =
            NDArray::zeros_in(Layout::packed(&self.image_shape(data.shape())?, Order::RowMajor)?, data.device())?;
        self.adjoint_into(data, &mut images).map(|()| images)
    }

    /// [`forward`](Self::forward) into `data`.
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

    /// [`adjoint`](Self::adjoint) into `images`.
    pub fn adjoint_into(&self, data: &ArrayRef<Complex32>, images: &mut ArrayRef<Complex32>) -> Result<()> {
        let batch = self.divide_batch(images, data)?;
        self.with_buffers(&batch.device, batch.members, |grid, values| {
            for block in batch.blocks()? {
                let mut images = images.view_mut().relayout(|layout| batch.part(layout, &block))?;
                let data = data.view().relayout(|layout| batch.part(layout, &block))?;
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
        let correction = self.correction_beside(grid)?;
        grid.view_mut().block(&centre)?.assign(images * &*correction)?;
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
        let correction = self.correction_beside(grid)?;
        images.assign(grid.view().block(&centre)? * &*correction)
    }

    /// A GPU gets a copy of its own, which it can give up with its other caches.
    fn correction_beside(&self, grid: &ArrayRef<Complex32>) -> Result<Arc<NDArray<f32>>> {
        let Some(gpu) = grid.device().filter(|device| device.adapter().is_some()) else {
            return Ok(self.0.correction.clone());
        };
        self.0.correction_on_gpus.get_or_build(&gpu, |_| true, || Ok(Arc::new(self.0.correction.copy()?.on(&gpu))))
    }

    /// The first `members` of the grid's batch, cropped to the image on the axes from `first_cropped` on.
    fn centre(&self, first_cropped: usize, members: usize) -> Block {
        let shape = [&self.grid_size()[..], &[members]].concat();
        let mut block = Block { start: vec![0; shape.len()], shape };
        for (axis, &len) in self.0.size.iter().enumerate().skip(first_cropped) {
            (block.start[axis], block.shape[axis]) = (block.shape[axis] / 2 - len / 2, len);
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
        let across = (self.0.frames.len()..shape.len()).max_by_key(|&axis| shape[axis]);
        let elements = self.grid_size().iter().product::<usize>().max(self.0.griddings[0].cells.len());
        let members = batch_size(elements, across.map_or(1, |axis| shape[axis]), &device);
        Ok(Batch { device, shape, across, members })
    }

    /// Lends `work` a grid and the samples' values, each with a last axis of `members`.
    fn with_buffers<R>(
        &self,
        device: &Device,
        members: usize,
        work: impl FnOnce(&mut NDArray<Complex32>, &mut NDArray<Complex32>) -> Result<R>,
    ) -> Result<R> {
        let [grid, values] = [self.grid_size(), vec![self.0.griddings[0].cells.len()]]
            .map(|shape| Layout::packed(&[&shape[..], &[members]].concat(), Order::RowMajor));
        self.0.spares.with(grid?, device, |grid| self.0.spares.with(values?, device, |values| work(grid, values)))
    }
}

/// The leading axes of a NUFFT's operands, divided into blocks that are gridded together.
struct Batch {
    device: Device,
    /// The lengths of those axes, with the frames first if there are any.
    shape: PerAxis<usize>,
    /// The longest of them other than the frames, whose members lie side by side in each cell of the grid.
    across: Option<usize>,
    /// How many members a block has along that axis.
    members: usize,
}

impl Batch {
    fn blocks(&self) -> Result<Blocks> {
        let mut extent = vec![1; self.shape.len()];
        if let Some(axis) = self.across {
            extent[axis] = self.members;
        }
        Blocks::new(&self.shape[..], &extent, 0)
    }

    /// The part of an operand's `layout` that lies in `block`, with one last axis for the members in place of the leading axes.
    fn part(&self, layout: Layout, block: &Block) -> Result<Layout> {
        let part = layout.block(block)?;
        let members = self.across.map_or(1, |axis| block.shape[axis]);
        let member_stride = self.across.map_or(0, |axis| part.strides()[axis]);
        let shape = [&part.shape()[self.shape.len()..], &[members]].concat();
        let strides = [&part.strides()[self.shape.len()..], &[member_stride]].concat();
        Layout::new(shape, strides, part.offset())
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
