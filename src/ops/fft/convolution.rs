//! Multiply, FFT, multiply, inverse FFT, multiply and sum, as one plan.

use std::sync::Arc;

use super::numbers::{next_fast_len, suits_tiles};
use super::{Fft, cpu, gpu};
use crate::array::{Placement, RawRef, Spares};
use crate::device::Kept;
use crate::layout::{Layout, Loop, axes_fastest_first, axis_flags, broadcast_shapes, check_axis, merged_loops};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result, View};

/// The operands, in the sequence of each loop's strides.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;
pub(super) const MAPS: usize = 2;
pub(super) const WEIGHTS: usize = 3;

/// `Fᴴ W F`, a convolution given by its real spectrum, and on request `Sᴴ Fᴴ W F S` for coil maps `S`.
///
/// This is the normal operator of SENSE, and of the NUFFT. An axis along which the weights are constant is not transformed.
/// The rest is done on tiles that stay in cache or in workgroup memory: one axis takes one dispatch and two take three,
/// with one more where the coils are shared out to fill a GPU. A product of [`Linop`](crate::linop::Linop)s finds this plan by itself.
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
    /// That of what is transformed, which has coils and no sets.
    shape: Vec<usize>,
    axes: Vec<usize>,
    weights: View<'a, f32>,
    /// This and `image` have as many axes as `shape`.
    maps: View<'a, Complex32>,
    image: Vec<usize>,
    /// The image's own number of axes.
    rank: usize,
    set_axis: Option<usize>,
    /// Each with the strides of the input and the output that it is for.
    engines: Kept<Arc<([Vec<isize>; 2], Engine)>>,
    spares: Spares,
}

enum Engine {
    Cpu(Box<cpu::Convolver>),
    Gpu(Box<gpu::Convolver>),
    /// Whole FFTs and expressions, for what does not suit a tile.
    Steps,
}

/// A convolution for operands with given strides.
pub(super) struct Problem {
    /// Those that are transformed, the input's fastest first, each with the length that it is padded to.
    pub axes: Vec<(Loop, usize)>,
    /// Over the images of a batch, the coils that are summed, and the sets of maps.
    pub free: Vec<Loop>,
    pub coils: Vec<Loop>,
    pub sets: Loop,
}

impl<T: crate::Element> View<'_, T> {
    /// With length 1 on each axis that it is constant along, so that it broadcasts to the same values.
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

fn with_rank<'a, T: crate::Element>(view: View<'a, T>, rank: usize) -> Result<View<'a, T>> {
    (view.rank()..rank).try_fold(view, |view, _| view.insert_axis(0))
}

impl<'a> Convolution<'a> {
    /// For arrays of `shape`, with `weights` on the centred FFT over `axes`.
    ///
    /// The weights broadcast to `shape`, but may be longer on `axes`. The array is then padded with zeros to that length and
    /// cropped afterwards, so that nothing wraps around.
    pub fn new(shape: &[usize], axes: &[usize], weights: impl Into<View<'a, f32>>) -> Result<Self> {
        let (is_transformed, mut weights) = (axis_flags(shape, axes)?, with_rank(weights.into(), shape.len())?);
        let fits = |axis: usize| {
            [1, shape[axis]].contains(&weights.shape()[axis])
                || is_transformed[axis] && weights.shape()[axis] > shape[axis]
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
            maps: with_rank(NDArray::full([], Complex32::ONE)?.into(), shape.len())?,
            image: shape.to_vec(),
            rank: shape.len(),
            set_axis: None,
            engines: Kept::default(),
            spares: Spares::default(),
        })
    }

    /// Takes images of `image_shape` instead. They are multiplied by `maps` first, and summed over `set_axis` of that product
    /// if there is one. Afterwards the adjoint of that is applied.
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
        let image = [&vec![1; product.len() - image_shape.len()], image_shape].concat();
        Ok(Self {
            maps: with_rank(maps, product.len())?,
            image,
            rank: image_shape.len(),
            set_axis,
            engines: Kept::default(),
            ..self
        })
    }

    /// The shape of the input and the output.
    pub fn shape(&self) -> &[usize] {
        &self.image[self.image.len() - self.rank..]
    }

    /// Overwrites `output`. The first call on a device lays the constants out for it.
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
        let strides = [INPUT, OUTPUT].map(|side| self.strides_of(operands[side]));
        let build = || Ok(Arc::new((strides.clone(), self.engine(&device, operands)?)));
        let planned = self.engines.get_or_build(&device, |known| known.0 == strides, build)?;
        match &planned.1 {
            Engine::Cpu(convolver) => convolver.run(input.raw(), output.raw_mut()),
            Engine::Gpu(convolver) => {
                convolver.launch(&device, input.raw(), self.maps.raw(), self.weights.raw(), output.raw_mut())
            }
            Engine::Steps => self.in_steps(&device, &input, &mut output),
        }
    }

    fn engine(&self, device: &Device, operands: [&RawRef; 4]) -> Result<Engine> {
        let engine = match (self.problem(operands)?, device.as_gpu()) {
            (None, _) => None,
            (Some(problem), Some(gpu)) => gpu::Convolver::new(gpu, &problem)?.map(Box::new).map(Engine::Gpu),
            (Some(problem), None) => {
                cpu::Convolver::new(problem, operands[MAPS], operands[WEIGHTS])?.map(Box::new).map(Engine::Cpu)
            }
        };
        Ok(engine.unwrap_or(Engine::Steps))
    }

    /// With 0 where it has length 1, as broadcasting does.
    fn strides_of(&self, array: &RawRef) -> Vec<isize> {
        array
            .shape()
            .iter()
            .zip(array.layout().strides())
            .map(|(&len, &stride)| if len == 1 { 0 } else { stride })
            .collect()
    }

    /// The axes that the maps have and the image lacks.
    fn coil_axes(&self) -> Vec<usize> {
        (0..self.shape.len()).filter(|&axis| self.image[axis] == 1 && self.maps.shape()[axis] > 1).collect()
    }

    fn problem(&self, operands: [&RawRef; 4]) -> Result<Option<Problem>> {
        let (full, coils) = (broadcast_shapes(&self.image, self.maps.shape())?, self.coil_axes());
        let is_plain = |axis: &usize| self.weights.shape()[*axis] == 1 && Some(*axis) != self.set_axis;
        if !(1..=3).contains(&self.axes.len())
            || !coils.iter().all(is_plain)
            || self.set_axis.is_some_and(|axis| self.axes.contains(&axis))
        {
            return Ok(None);
        }
        let strides = operands.map(|operand| self.strides_of(operand));
        let strides = strides.each_ref().map(Vec::as_slice);
        let sequence = axes_fastest_first(&full, &strides);
        let single =
            |axis: usize| Loop { len: full[axis], strides: strides.iter().map(|strides| strides[axis]).collect() };
        let is_free = |axis: &usize| !self.axes.contains(axis) && !coils.contains(axis) && Some(*axis) != self.set_axis;
        Ok(Some(Problem {
            axes: sequence
                .iter()
                .filter(|axis| self.axes.contains(axis))
                .map(|&axis| (single(axis), self.weights.shape()[axis]))
                .collect(),
            free: merged_loops(&full, &strides, sequence.iter().copied().filter(is_free)),
            coils: merged_loops(&full, &strides, sequence.iter().copied().filter(|axis| coils.contains(axis))),
            sets: self.set_axis.map_or(Loop::unit(operands.len()), single),
        }))
    }

    fn in_steps(&self, device: &Device, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
        let padded: Vec<usize> = self.shape.iter().zip(self.weights.shape()).map(|(&len, &own)| len.max(own)).collect();
        let sequence = axes_fastest_first(&padded, &[&self.strides_of(self.maps.raw()), &self.strides_of(input.raw())]);
        self.spares.with(Layout::packed_in_sequence(&padded, &sequence)?, device, |spectra: &mut NDArray<Complex32>| {
            if padded != self.shape {
                spectra.assign(Complex32::ZERO)?;
            }
            spectra.view_mut().corner(&self.shape)?.assign((input * &self.maps).sum_over(self.set_axis.as_slice()))?;
            Fft::forward(&self.axes).centered().apply_in_place(spectra)?;
            spectra.update(|spectra| spectra * &self.weights)?;
            Fft::inverse(&self.axes).centered().apply_in_place(spectra)?;
            output.assign((spectra.view().corner(&self.shape)? * self.maps.conj()).sum_over(&self.coil_axes()))
        })
    }
}

/// The same convolution of `len` points, on a grid with small factors that is long enough for no lag to wrap.
fn on_fast_grid(weights: &ArrayRef<f32>, axis: usize, len: usize) -> Result<NDArray<f32>> {
    let (own, fast) = (weights.shape()[axis], next_fast_len(2 * len - 1));
    let lags = NDArray::from_fn(fast, |index| ((index[0] + own * fast - fast / 2 + own / 2) % own) as u32)?;
    let kernel = weights.cast::<Complex32>().eval()?.ifft_centered(&[axis])?.gather(axis, &lags)?;
    (kernel.fft_centered(&[axis])?.real() * (fast as f64 / own as f64).sqrt() as f32).eval()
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
