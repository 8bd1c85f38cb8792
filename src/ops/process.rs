//! Work that is planned once and launched often, and chains of it.

use std::marker::PhantomData;
use std::time::Duration;

use super::Fft;
use crate::array::{Placement, RawArray, RawRef};
use crate::device::{Kept, Stopwatch};
use crate::layout::Layout;
use crate::{ArrayRef, Complex, DType, Device, Element, Error, Float, NDArray, Order, Result, Shape};

/// Work from an array of `I` to an array of `O` that can be launched again and again.
///
/// A process owns its kernels and constants, never its operands. Built on larmor's `_into` operations, `assign` and
/// [`Kernel`](super::Kernel)s, it allocates, compiles and transfers nothing after its first launch.
pub trait Process<I: Element, O: Element>: Send + Sync {
    /// What it is called in timings.
    fn name(&self) -> &str;

    /// The shape of the output for an input of `shape`, or why there is none. By default it is the same.
    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(shape.to_vec())
    }

    /// Overwrites all of `output`. On a GPU this only queues the work.
    fn launch(&self, input: &ArrayRef<I>, output: &mut ArrayRef<O>) -> Result<()>;
}

/// Lets one plan serve several stages, or several chains.
impl<I: Element, O: Element, P: Process<I, O> + ?Sized> Process<I, O> for &P {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        (**self).output_shape(shape)
    }

    fn launch(&self, input: &ArrayRef<I>, output: &mut ArrayRef<O>) -> Result<()> {
        (**self).launch(input, output)
    }
}

impl<F: Float> Process<Complex<F>, Complex<F>> for Fft {
    fn name(&self) -> &str {
        "fft"
    }

    fn launch(&self, input: &ArrayRef<Complex<F>>, output: &mut ArrayRef<Complex<F>>) -> Result<()> {
        self.apply_into(input, output)
    }
}

/// The time of one stage of a [`Chain`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageTime {
    /// The stage's name.
    pub name: String,
    /// How long it took.
    pub duration: Duration,
    /// Whether that is from the GPU's timestamps. If not, it is the host's time with a wait for the device.
    pub from_timestamps: bool,
}

/// Processes run one after another, from `I` to `O`, for inputs of one shape. It is a [`Process`] itself.
///
/// The chain keeps the arrays between its stages from one launch to the next, and ends each launch with one submission.
/// Launches from several threads at once each get their own.
///
/// ```
/// use larmor::{Complex32, NDArray, ops::{Chain, Fft, Process}};
/// let chain = Chain::<Complex32>::new([8, 16, 16])
///     .then(Fft::inverse(&[1, 2]).centered())?
///     .then_fn("rss", &[16, 16], |coils, image| image.assign(coils.rss(&[0])))?;
/// let (kspace, mut image) = (NDArray::full([8, 16, 16], Complex32::ONE)?, NDArray::<f32>::zeros([16, 16])?);
/// chain.launch(&kspace, &mut image)?;
/// assert!((image.host()?[[8, 8]] - 16.0 * 8f32.sqrt()).abs() < 1e-4);
/// # Ok::<(), larmor::Error>(())
/// ```
#[must_use]
pub struct Chain<'a, I, O = I> {
    input: Shape,
    stages: Vec<Stage<'a>>,
    /// Sets of arrays between the stages that no launch is using.
    spare: Kept<Vec<RawArray>>,
    types: PhantomData<fn(I) -> O>,
}

type Run<'a> = Box<dyn Fn(&RawRef, &mut RawRef) -> Result<()> + Send + Sync + 'a>;

struct Stage<'a> {
    name: String,
    output: (DType, Layout),
    run: Run<'a>,
}

impl<I: Element> Chain<'_, I> {
    /// A chain without stages, for inputs of `shape`. The arrays between stages have that shape's memory order.
    pub fn new(shape: impl Into<Shape>) -> Self {
        Self { input: shape.into(), stages: Vec::new(), spare: Kept::default(), types: PhantomData }
    }
}

impl<'a, I: Element, O: Element> Chain<'a, I, O> {
    /// Adds `process` at the end.
    pub fn then<N: Element>(self, process: impl Process<O, N> + 'a) -> Result<Chain<'a, I, N>> {
        let (name, shape) = (process.name().to_owned(), process.output_shape(self.last_shape())?);
        self.then_fn(&name, &shape, move |input, output| process.launch(input, output))
    }

    /// Adds a function that overwrites all of an output of `shape`.
    pub fn then_fn<N: Element>(
        mut self,
        name: &str,
        shape: &[usize],
        launch: impl Fn(&ArrayRef<O>, &mut ArrayRef<N>) -> Result<()> + Send + Sync + 'a,
    ) -> Result<Chain<'a, I, N>> {
        let run: Run = Box::new(move |input, output| launch(input.typed(), output.typed_mut()));
        self.stages.push(Stage {
            name: name.to_owned(),
            output: (N::DTYPE, Layout::packed(shape, self.order())?),
            run,
        });
        Ok(Chain { input: self.input, stages: self.stages, spare: Kept::default(), types: PhantomData })
    }

    /// Launches the chain into a new array.
    pub fn apply(&self, input: &ArrayRef<I>) -> Result<NDArray<O>> {
        let layout = Layout::packed(self.last_shape(), self.order())?;
        let mut output = NDArray::zeros_in(layout, input.device())?;
        self.launch(input, &mut output)?;
        Ok(output)
    }

    /// Launches the chain, waits for it, and returns the time of each stage. Launch it once before, to warm it up.
    pub fn launch_timed(&self, input: &ArrayRef<I>, output: &mut ArrayRef<O>) -> Result<Vec<StageTime>> {
        let device = Placement::of([input.raw(), output.raw()])?.device();
        let mut stopwatch = Stopwatch::start(&device, self.stages.len())?;
        self.run(&device, input, output, &mut || stopwatch.mark())?;
        let from_timestamps = stopwatch.uses_timestamps();
        let laps = self.stages.iter().zip(stopwatch.laps()?);
        Ok(laps.map(|(stage, duration)| StageTime { name: stage.name.clone(), duration, from_timestamps }).collect())
    }

    fn order(&self) -> Order {
        self.input.order()
    }

    fn last_shape(&self) -> &[usize] {
        self.stages.last().map_or(self.input.lengths(), |stage| stage.output.1.shape())
    }

    fn run(
        &self,
        device: &Device,
        input: &ArrayRef<I>,
        output: &mut ArrayRef<O>,
        after_stage: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        if self.output_shape(input.shape())? != output.shape() {
            return Err(Error::shape_mismatch("a chain's result and its output", self.last_shape(), output.shape()));
        }
        let Some((last, earlier)) = self.stages.split_last() else { return output.assign(input.cast::<O>()) };
        let mut between = self.take_arrays(device, earlier)?;
        let mut from = input.raw();
        for (stage, to) in earlier.iter().zip(&mut between) {
            (stage.run)(from, to)?;
            after_stage()?;
            from = to;
        }
        (last.run)(from, output.raw_mut())?;
        after_stage()?;
        // A stage with constants on a GPU may have taken the arrays there, and that GPU may want its memory back.
        let holder = between.iter().find_map(|array| array.mirror().current_holder());
        self.spare.put_held_by(device, holder.as_ref().unwrap_or(device), between);
        Ok(())
    }

    fn take_arrays(&self, device: &Device, stages: &[Stage]) -> Result<Vec<RawArray>> {
        // A stage with constants on a GPU takes its arrays there, even if the operands have no device.
        let own_device = device.as_gpu().map(|_| device.clone());
        match self.spare.take(device, |_| true) {
            Some(arrays) => Ok(arrays),
            None => stages
                .iter()
                .map(|Stage { output: (dtype, layout), .. }| {
                    RawArray::zeros(*dtype, layout.clone(), own_device.clone())
                })
                .collect(),
        }
    }
}

impl<I: Element, O: Element> Process<I, O> for Chain<'_, I, O> {
    fn name(&self) -> &str {
        "chain"
    }

    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        if shape != self.input.lengths() {
            return Err(Error::shape_mismatch("a chain and its input", self.input.lengths(), shape));
        }
        Ok(self.last_shape().to_vec())
    }

    fn launch(&self, input: &ArrayRef<I>, output: &mut ArrayRef<O>) -> Result<()> {
        let device = Placement::of([input.raw(), output.raw()])?.device();
        self.run(&device, input, output, &mut || Ok(()))?;
        device.as_gpu().map_or(Ok(()), |gpu| gpu.submit([]).map(drop))
    }
}

impl<I, O> std::fmt::Debug for Chain<'_, I, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.stages.iter().map(|stage| &stage.name)).finish()
    }
}
