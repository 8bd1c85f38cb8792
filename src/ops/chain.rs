//! Processes that run one after another, and the timing of each.

use std::marker::PhantomData;
use std::time::Duration;

use super::Process;
use crate::array::{Placement, RawArray, RawRef};
use crate::device::{Kept, Stopwatch};
use crate::layout::Layout;
use crate::{ArrayRef, DType, Device, Element, Error, NDArray, Order, Result, Shape};

/// The time of one stage of a [`Chain`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageTime {
    /// The stage's name.
    pub name: String,
    /// How long the stage took.
    pub duration: Duration,
    /// Whether the duration is from the GPU's timestamps. If not, it is the host's time with a wait for the device.
    pub from_timestamps: bool,
}

/// Processes run one after another, from `I` to `O`, for inputs of one shape. A chain is a [`Process`] itself.
///
/// The chain keeps the arrays between its stages from one launch to the next, and ends each launch with one submission.
/// Launches from several threads at once each get their own.
///
/// ```
/// use larmor::{Complex32, NDArray, ops::{Chain, Fft, Process}};
/// let chain = Chain::<Complex32>::new([8, 16, 16])
///     .then(Fft::inverse(&[1, 2]).centered())?
///     .then_fn("rss", &[16, 16], |coils, image| image.assign(coils.rss(0)))?;
/// let kspace = NDArray::full([8, 16, 16], Complex32::ONE)?;
/// let mut image = NDArray::<f32>::zeros([16, 16])?;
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

/// A stage's work from its input to its output, without their element types.
type Run<'a> = Box<dyn Fn(&RawRef, &mut RawRef) -> Result<()> + Send + Sync + 'a>;

/// One process of a chain, with the type and layout of its result.
struct Stage<'a> {
    name: String,
    output_dtype: DType,
    output_layout: Layout,
    run: Run<'a>,
}

impl<I: Element> Chain<'_, I> {
    /// A chain without stages, for inputs of `shape`. The arrays between stages have that shape's memory order.
    pub fn new(shape: impl Into<Shape>) -> Self {
        Self { input: shape.into(), stages: Vec::new(), spare: Kept::default(), types: PhantomData }
    }
}

impl<'a, I: Element, O: Element> Chain<'a, I, O> {
    /// Adds `process` as the last stage.
    ///
    /// # Errors
    /// If `process` cannot take the shape that the chain gives so far, or would give one that is too large to index.
    pub fn then<N: Element>(self, process: impl Process<O, N> + 'a) -> Result<Chain<'a, I, N>> {
        let name = process.name().to_owned();
        let shape = process.output_shape(self.last_shape())?;
        self.then_fn(&name, &shape, move |input, output| process.launch(input, output))
    }

    /// Adds as the last stage a function that overwrites all of an output of `shape`.
    ///
    /// # Errors
    /// If `shape` has too many elements to index.
    pub fn then_fn<N: Element>(
        mut self,
        name: &str,
        shape: &[usize],
        launch: impl Fn(&ArrayRef<O>, &mut ArrayRef<N>) -> Result<()> + Send + Sync + 'a,
    ) -> Result<Chain<'a, I, N>> {
        let run: Run = Box::new(move |input, output| launch(input.typed(), output.typed_mut()));
        let output_layout = Layout::packed(shape, self.order())?;
        self.stages.push(Stage { name: name.to_owned(), output_dtype: N::DTYPE, output_layout, run });
        Ok(Chain { input: self.input, stages: self.stages, spare: Kept::default(), types: PhantomData })
    }

    /// Launches the chain into a new array.
    ///
    /// # Errors
    /// If `input` has another shape than the chain was made for, or a stage fails.
    pub fn apply(&self, input: &ArrayRef<I>) -> Result<NDArray<O>> {
        let layout = Layout::packed(self.last_shape(), self.order())?;
        let mut output = NDArray::zeros_in(layout, input.device())?;
        self.launch(input, &mut output)?;
        Ok(output)
    }

    /// Launches the chain, waits for it, and returns the time of each stage. Launch it once before, to warm it up.
    ///
    /// # Errors
    /// If `input` or `output` has another shape than the chain's, they are on two GPUs, a stage fails, or the GPU is lost.
    pub fn launch_timed(&self, input: &ArrayRef<I>, output: &mut ArrayRef<O>) -> Result<Vec<StageTime>> {
        let device = Placement::of([input.raw(), output.raw()])?.device();
        let mut stopwatch = Stopwatch::start(&device, self.stages.len())?;
        self.run(&device, input, output, &mut || stopwatch.mark())?;

        let from_timestamps = stopwatch.uses_timestamps();
        let mut times = Vec::new();
        for (stage, duration) in self.stages.iter().zip(stopwatch.laps()?) {
            times.push(StageTime { name: stage.name.clone(), duration, from_timestamps });
        }
        Ok(times)
    }

    /// The memory order of the arrays that the chain makes.
    fn order(&self) -> Order {
        self.input.order()
    }

    /// The shape of the last stage's output, or of the input if there are no stages.
    fn last_shape(&self) -> &[usize] {
        match self.stages.last() {
            Some(stage) => stage.output_layout.shape(),
            None => self.input.lengths(),
        }
    }

    /// Runs the stages from `input` to `output`, and calls `after_stage` after each.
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

    /// An output array for each of `stages`: a spare set from an earlier launch on `device`, or else new ones.
    fn take_arrays(&self, device: &Device, stages: &[Stage]) -> Result<Vec<RawArray>> {
        if let Some(spare) = self.spare.take(device, |_| true) {
            return Ok(spare);
        }

        // Off a GPU the arrays get no device, so that a stage with constants on a GPU can take them there.
        let placement = if device.as_gpu().is_some() { Some(device.clone()) } else { None };
        let mut arrays = Vec::new();
        for stage in stages {
            arrays.push(RawArray::zeros(stage.output_dtype, stage.output_layout.clone(), placement.clone())?);
        }
        Ok(arrays)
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
        if let Some(gpu) = device.as_gpu() {
            gpu.submit([])?;
        }
        Ok(())
    }
}

impl<I, O> std::fmt::Debug for Chain<'_, I, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.stages.iter().map(|stage| &stage.name)).finish()
    }
}
