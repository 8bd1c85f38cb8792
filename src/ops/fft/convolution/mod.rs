//! Convolution by FFT between coil maps: multiply, FFT, multiply, inverse FFT, multiply and sum, as one plan.
//!
//! This file checks the shapes and chooses an engine. The fast engines work on *tiles*, which are a few lines that stay
//! in cache or in workgroup memory through all those steps.

mod fast_grid;
mod steps;

use std::sync::Arc;

use self::fast_grid::on_fast_grid;
use super::convolution_problem::{Coupled, INPUT, MAPS, OPERANDS, OUTPUT, Problem, TransformedAxis, WEIGHTS};
use super::numbers::suits_tiles;
use super::{Coupling, cpu, gpu};
use crate::array::{Placement, RawRef, Spares};
use crate::device::Kept;
use crate::layout::{Loop, axes_fastest_first, axis_flags, broadcast_shapes, check_axis, merged_loops};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result, View};

/// `Fᴴ W F`, a convolution given by its real spectrum, and on request `Sᴴ Fᴴ W F S` for coil maps `S`.
///
/// This is the normal operator of SENSE, and of the NUFFT. An axis along which the weights are constant is not
/// transformed. The rest is done on tiles that stay in cache or in workgroup memory: one axis takes one dispatch and
/// two take three, with one more where the coils are shared out to fill a GPU. A product of
/// [`Linop`](crate::linop::Linop)s finds this plan by itself.
///
/// ```
/// use larmor::{Complex32, NDArray, ops::Convolution};
/// let only_the_mean = NDArray::from_vec(4, vec![0.0, 0.0, 1.0, 0.0])?;
/// let ramp = NDArray::from_fn(4, |i| Complex32::new(i[0] as f32, 0.0))?;
/// let mut mean = NDArray::zeros_like(&ramp)?;
/// Convolution::new(&[4], &[0], only_the_mean)?.apply_into(&ramp, &mut mean)?;
/// assert!((mean.host()?[[0]].re - 1.5).abs() < 1e-6);
/// # Ok::<(), larmor::Error>(())
/// ```
pub struct Convolution<'a> {
    /// The shape of the coil images, which are what is transformed. Its axis of sets has length 1.
    shape: Vec<usize>,
    /// The axes that are transformed, along each of which the weights vary.
    axes: Vec<usize>,
    weights: View<'a, f32>,
    /// Which images are mixed, if the weights are the entries of a matrix at each frequency.
    coupling: Option<Coupling>,
    /// The coil maps, with as many axes as `shape`.
    maps: View<'a, Complex32>,
    /// The shape of the input and the output, with 1s in front to make as many axes as `shape`.
    image_shape: Vec<usize>,
    /// The number of axes that the input and the output really have.
    image_rank: usize,
    set_axis: Option<usize>,
    plans: Kept<Arc<Plan>>,
    spares: Spares,
}

/// The engine for one device and one layout of the operands.
struct Plan {
    /// The strides of the input and of the output.
    strides: [Vec<isize>; 2],
    engine: Engine,
}

/// Which implementation runs a convolution.
enum Engine {
    Cpu(Box<cpu::Convolver>),
    Gpu(Box<gpu::Convolver>),
    /// Whole FFTs and expressions, for what does not suit a tile. A coupled convolution has its whole matrices here.
    Steps(Option<NDArray<Complex32>>),
}

impl<T: crate::Element> View<'_, T> {
    /// Cuts the view to length 1 on each axis that it is constant along, so that it broadcasts to the same values.
    pub(crate) fn without_repeats(mut self) -> Result<Self> {
        for axis in 0..self.rank() {
            let first = self.clone().slice(axis, ..1)?;
            if self.shape()[axis] > 1 && self.not_equal(&first).max(..).item()? == 0 {
                self = first;
            }
        }
        Ok(self)
    }
}

/// Puts axes of length 1 in front of `view` until it has `rank` axes.
fn with_rank<'a, T: crate::Element>(mut view: View<'a, T>, rank: usize) -> Result<View<'a, T>> {
    while view.rank() < rank {
        view = view.insert_axis(0)?;
    }
    Ok(view)
}

impl<'a> Convolution<'a> {
    /// Makes the convolution of arrays of `shape` that puts `weights` on the centred FFT over `axes`.
    ///
    /// The weights broadcast to `shape`, but may be longer on `axes`. The array is then padded with zeros to that
    /// length and cropped afterwards, so that nothing wraps around.
    ///
    /// # Errors
    /// If `shape` lacks one of `axes`, an axis is named twice, the weights do not fit `shape`, or their device fails
    /// while they are prepared.
    pub fn new(shape: &[usize], axes: &[usize], weights: impl Into<View<'a, f32>>) -> Result<Self> {
        Self::checked(shape, axes, None, weights.into())
    }

    /// Makes the convolution that mixes the images of a `coupling` by a Hermitian matrix at each frequency. `entries` are like the weights
    /// of [`new`](Self::new), but have the matrices' entries on the coupling's axis. Any maps must be constant along that.
    pub(crate) fn coupled(shape: &[usize], axes: &[usize], coupling: Coupling, entries: NDArray<f32>) -> Result<Self> {
        let coupling = Some(coupling).filter(|coupling| coupling.members > 1);
        Self::checked(shape, axes, coupling, entries.into())
    }

    /// Checks the shapes, and prepares the weights.
    fn checked(shape: &[usize], axes: &[usize], coupling: Option<Coupling>, weights: View<'a, f32>) -> Result<Self> {
        let is_transformed = axis_flags(shape, axes)?;
        let mut weights = with_rank(weights, shape.len())?;
        let fits = |axis: usize| {
            let len = weights.shape()[axis];
            if let Some(coupling) = coupling
                && coupling.axis == axis
            {
                return len == coupling.entries();
            }
            len == 1 || len == shape[axis] || (is_transformed[axis] && len > shape[axis])
        };
        if weights.rank() != shape.len() || !(0..shape.len()).all(fits) {
            return Err(Error::shape_mismatch("a convolution and its weights", shape, weights.shape()));
        }

        // An empty array is never transformed, so its weights need no preparing.
        let is_empty = shape.contains(&0);
        if !is_empty {
            weights = weights.without_repeats()?;
        }
        let axes: Vec<usize> = axes.iter().copied().filter(|&axis| weights.shape()[axis] > 1).collect();
        for &axis in &axes {
            if !is_empty && !suits_tiles(weights.shape()[axis]) {
                weights = on_fast_grid(&weights, axis, shape[axis])?.into();
            }
        }
        Ok(Self {
            shape: shape.to_vec(),
            axes,
            weights,
            coupling,
            maps: with_rank(NDArray::full([], Complex32::ONE)?.into(), shape.len())?,
            image_shape: shape.to_vec(),
            image_rank: shape.len(),
            set_axis: None,
            plans: Kept::default(),
            spares: Spares::default(),
        })
    }

    /// Puts the convolution between coil maps, so that it takes and gives images of `image_shape`.
    ///
    /// An image is first multiplied by `maps`, and that product is summed over `set_axis` if there is one. After the
    /// convolution, the adjoint of those steps is applied.
    ///
    /// # Errors
    /// If the maps and the image do not broadcast together, their product lacks `set_axis`, or the coil images do not
    /// have the shape that the convolution was made for.
    pub fn between(
        self,
        image_shape: &[usize],
        maps: impl Into<View<'a, Complex32>>,
        set_axis: Option<usize>,
    ) -> Result<Self> {
        let maps = maps.into();
        let mut product = broadcast_shapes(maps.shape(), image_shape)?;
        if let Some(axis) = set_axis {
            check_axis(&product, axis)?;
            product[axis] = 1;
        }
        if product != self.shape {
            return Err(Error::shape_mismatch("a convolution and its coil images", &self.shape, &product));
        }
        let leading_ones = vec![1; product.len() - image_shape.len()];
        Ok(Self {
            maps: with_rank(maps, product.len())?,
            image_shape: [&leading_ones, image_shape].concat(),
            image_rank: image_shape.len(),
            set_axis,
            plans: Kept::default(),
            ..self
        })
    }

    /// The shape of the input and the output.
    pub fn shape(&self) -> &[usize] {
        &self.image_shape[self.image_shape.len() - self.image_rank..]
    }

    /// Convolves `input` into `output`. The first call on a device lays the weights and maps out for it.
    ///
    /// # Errors
    /// If either array does not have the [shape](Self::shape) of the convolution, the arrays, maps and weights are on
    /// two different GPUs, or the device fails or runs out of memory.
    pub fn apply_into(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
        if let Some(wrong) = [input.shape(), output.shape()].into_iter().find(|&shape| shape != self.shape()) {
            return Err(Error::shape_mismatch("a convolution and its operand", self.shape(), wrong));
        }
        if self.shape.contains(&0) || self.maps.is_empty() || input.is_empty() {
            return output.assign(Complex32::ZERO);
        }

        let input = with_rank(input.view(), self.shape.len())?;
        let mut output = output.view_mut();
        while output.rank() < self.shape.len() {
            output = output.insert_axis(0)?;
        }
        let operands = [input.raw(), output.raw(), self.maps.raw(), self.weights.raw()];
        let device = Placement::of(operands)?.device();

        let strides = [INPUT, OUTPUT].map(|operand| broadcast_strides(operands[operand]));
        let build = || Ok(Arc::new(Plan { strides: strides.clone(), engine: self.choose_engine(&device, operands)? }));
        let plan = self.plans.get_or_build(&device, |known| known.strides == strides, build)?;
        match &plan.engine {
            Engine::Cpu(convolver) => convolver.run(input.raw(), output.raw_mut()),
            Engine::Gpu(convolver) => {
                convolver.launch(&device, input.raw(), self.maps.raw(), self.weights.raw(), output.raw_mut())
            }
            Engine::Steps(matrices) => self.in_steps(&device, matrices.as_ref(), &input, &mut output),
        }
    }

    /// The device's tiled engine if the problem suits it, and otherwise separate steps.
    fn choose_engine(&self, device: &Device, operands: [&RawRef; OPERANDS]) -> Result<Engine> {
        let Some(problem) = self.problem(operands)? else { return self.engine_of_steps(device) };
        if let Some(gpu) = device.as_gpu() {
            if problem.coupled.is_none()
                && let Some(convolver) = gpu::Convolver::new(gpu, &problem)?
            {
                return Ok(Engine::Gpu(Box::new(convolver)));
            }
        } else if let Some(convolver) = cpu::Convolver::new(problem, operands[MAPS], operands[WEIGHTS])? {
            return Ok(Engine::Cpu(Box::new(convolver)));
        }
        self.engine_of_steps(device)
    }

    /// The engine that takes any problem.
    fn engine_of_steps(&self, device: &Device) -> Result<Engine> {
        let matrices = self.coupling.map(|coupling| coupling.unpacked(&self.weights, device));
        Ok(Engine::Steps(matrices.transpose()?))
    }

    /// The axes that the maps have and the image lacks.
    fn coil_axes(&self) -> Vec<usize> {
        (0..self.shape.len()).filter(|&axis| self.image_shape[axis] == 1 && self.maps.shape()[axis] > 1).collect()
    }

    /// Describes the convolution of `operands` to a tiled engine, or gives `None` if it has a form that those do not
    /// take.
    fn problem(&self, operands: [&RawRef; OPERANDS]) -> Result<Option<Problem>> {
        let full_shape = broadcast_shapes(&self.image_shape, self.maps.shape())?;
        let coil_axes = self.coil_axes();
        let is_set_axis = |axis: usize| Some(axis) == self.set_axis;
        let coils_are_plain = coil_axes.iter().all(|&axis| self.weights.shape()[axis] == 1 && !is_set_axis(axis));
        let sets_are_transformed = self.axes.iter().any(|&axis| is_set_axis(axis));
        if !(1..=3).contains(&self.axes.len()) || !coils_are_plain || sets_are_transformed {
            return Ok(None);
        }

        let strides = operands.map(broadcast_strides);
        let strides = strides.each_ref().map(Vec::as_slice);
        let loop_along =
            |axis: usize| Loop { len: full_shape[axis], strides: strides.iter().map(|each| each[axis]).collect() };
        let mut transformed = Vec::new();
        let mut coils = Vec::new();
        let mut batch = Vec::new();
        for axis in axes_fastest_first(&full_shape, &strides) {
            if self.axes.contains(&axis) {
                transformed.push(TransformedAxis { along: loop_along(axis), padded_len: self.weights.shape()[axis] });
            } else if coil_axes.contains(&axis) {
                coils.push(axis);
            } else if !is_set_axis(axis) && self.coupling.is_none_or(|coupling| coupling.axis != axis) {
                batch.push(axis);
            }
        }
        Ok(Some(Problem {
            axes: transformed,
            batch: merged_loops(&full_shape, &strides, batch),
            coils: merged_loops(&full_shape, &strides, coils),
            sets: self.set_axis.map_or(Loop::unit(OPERANDS), loop_along),
            coupled: self.coupling.map(|coupling| Coupled { coupling, along: loop_along(coupling.axis) }),
        }))
    }
}

/// The strides of `array`, with 0 on each axis of length 1, as broadcasting gives them.
fn broadcast_strides(array: &RawRef) -> Vec<isize> {
    let axes = array.shape().iter().zip(array.layout().strides());
    axes.map(|(&len, &stride)| if len == 1 { 0 } else { stride }).collect()
}

impl std::fmt::Debug for Convolution<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "convolution of shape {:?} along {:?}, with weights of shape {:?}",
            self.shape,
            self.axes,
            self.weights.shape()
        )
    }
}
