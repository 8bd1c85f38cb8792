//! Reading, uploading, computing, downloading and writing, side by side.

use std::sync::Arc;

use super::memory::default_memory;
use super::overlap::{Report, Stages};
use super::placement::{self, Place};
use super::plan::{Budget, Footprint, Plan, Workspace, plan};
use crate::array::RawArray;
use crate::io::{SaveOptions, UntypedBlockWriter, Variable, Writer};
use crate::layout::{Block, axis_flags};
use crate::{DType, Device, Element, Error, NDArray, Result, Shape};

/// Takes a [`Variable`] through a computation in blocks that fit a memory limit, or in one if all of it does.
///
/// While one block is computed, the next is read and uploaded, and the last result is downloaded and written. Where the
/// limit leaves no room for that, the stages take turns. Blocks are made of the file's whole chunks, if those fit.
#[derive(Clone, Debug)]
#[must_use]
pub struct Pipeline {
    pub(super) input: Variable,
    pub(super) whole: Vec<usize>,
    device: Device,
    max_memory: Option<u64>,
    footprint: Footprint,
    workspace: Option<Workspace>,
    casts: bool,
    result_axes: Option<Vec<Option<usize>>>,
    options: SaveOptions,
}

/// A computation that turns the elements of a block into its result.
type Compute<'a> = &'a mut dyn FnMut(&Block, RawArray) -> Result<RawArray>;

/// A function that is given the index that a block's result starts at, the shape of all results, and the result.
pub(crate) type Receive<'a, T> = &'a mut (dyn FnMut(&[usize], &[usize], NDArray<T>) -> Result<()> + Send);

impl Pipeline {
    /// A pipeline over `input` that runs on the CPU, within [`default_memory`], and takes every axis to be independent.
    pub fn new(input: &Variable) -> Self {
        Self {
            input: input.clone(),
            whole: Vec::new(),
            device: Device::cpu(),
            max_memory: None,
            footprint: Footprint { working: 2.0, result: 1.0 },
            workspace: None,
            casts: false,
            result_axes: None,
            options: SaveOptions::default(),
        }
    }

    /// The axes that each block must have all of, such as an FFT's. The others are independent.
    pub fn whole_axes(self, axes: &[usize]) -> Self {
        Self { whole: axes.to_vec(), ..self }
    }

    /// Places each block on `device`.
    pub fn on(self, device: &Device) -> Self {
        Self { device: device.clone(), ..self }
    }

    /// The most bytes that the blocks in flight take, on the host and again on a GPU.
    pub fn max_memory(self, bytes: u64) -> Self {
        Self { max_memory: Some(bytes), ..self }
    }

    /// What computing a block takes in all, with its input and its result, and what the result takes, as multiples of the
    /// block's bytes. By default they are 2 and 1.
    pub fn footprint(self, working: f64, result: f64) -> Self {
        Self { footprint: Footprint { working: working.max(1.0), result: result.max(0.0) }, ..self }
    }

    /// What computing a block takes besides its [footprint](Self::footprint), such as plans, tables and scratch memory.
    /// `bytes` is told the block's shape and its device. By default there is none. The smallest block that there can be
    /// is allowed 16 MiB of it beyond the limit.
    ///
    /// ```
    /// use larmor::{Complex32, NDArray, io, ops::Fft, stream::Pipeline};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("line.npy");
    /// # io::save(&path, &NDArray::<Complex32>::zeros(1_000_003)?)?;
    /// let line = io::open(&path)?.sole_variable()?; // 8 MB, of a prime length
    /// let pipeline = Pipeline::new(&line).whole_axes(&[0]).max_memory(20 << 20);
    /// let pipeline = pipeline.workspace(|shape, device| Fft::forward(&[0]).workspace_bytes::<f32>(shape, device));
    /// assert!(pipeline.block_shape::<Complex32>().is_err());
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn workspace(self, bytes: impl Fn(&[usize], &Device) -> u64 + Send + Sync + 'static) -> Self {
        Self { workspace: Some(Workspace(Arc::new(bytes))), ..self }
    }

    /// Whether blocks are read with [`Variable::read_cast`], which may round, rather than with [`Variable::read`].
    pub fn cast(self, casts: bool) -> Self {
        Self { casts, ..self }
    }

    /// Says which of the input's independent axes each axis of a result is, if any.
    ///
    /// By default they keep their places. If a result has fewer or more axes than its block, those before the first whole
    /// axis count from the front, and those after the last from the back.
    pub fn result_axes(self, axes: &[Option<usize>]) -> Self {
        Self { result_axes: Some(axes.to_vec()), ..self }
    }

    /// How results are saved.
    pub fn save_options(self, options: SaveOptions) -> Self {
        Self { options, ..self }
    }

    /// The shape of a block that no edge clips, for elements of `I`. It is the input's if all fits at once.
    ///
    /// # Errors
    /// If a whole axis is named twice or is not there, or the smallest independent piece does not fit the memory limit.
    pub fn block_shape<I: Element>(&self) -> Result<Vec<usize>> {
        match self.plan(I::DTYPE)?.blocks {
            Some(blocks) => Ok(blocks.extent().to_vec()),
            None => Ok(self.input.shape().to_vec()),
        }
    }

    /// Gives `visit` each block with its elements, in the file's order.
    ///
    /// # Errors
    /// If no [block shape](Self::block_shape) fits, a block cannot be read as `I` or uploaded, or `visit` fails. The
    /// first error ends the run.
    pub fn for_each<I: Element>(&self, mut visit: impl FnMut(&Block, NDArray<I>) -> Result<()>) -> Result<Report> {
        let compute = &mut |block: &Block, input| visit(block, NDArray::from_raw(input));
        self.run(I::DTYPE, compute, &mut |_, ()| Ok(()))
    }

    /// Joins what `compute` makes of each block into the array `name` of `output`, which is left to be finished.
    ///
    /// # Errors
    /// If no [block shape](Self::block_shape) fits, a block cannot be read as `I` or uploaded, `compute` fails, its
    /// results do not keep the independent axes or do not fit together, or `output` cannot take the array.
    pub fn save<I: Element, O: Element>(
        &self,
        output: &mut Writer,
        name: &str,
        mut compute: impl FnMut(&Block, NDArray<I>) -> Result<NDArray<O>>,
    ) -> Result<Report> {
        self.save_raw(I::DTYPE, output, name, &mut |block, input| {
            compute(block, NDArray::from_raw(input)).map(NDArray::into_raw)
        })
    }

    /// Copies the elements as they are, whatever their type, into the array `name` of `output`, which is left to be
    /// finished.
    ///
    /// # Errors
    /// If no [block shape](Self::block_shape) fits, a block cannot be read, or `output` cannot take the array.
    pub fn copy(&self, output: &mut Writer, name: &str) -> Result<Report> {
        self.save_raw(self.input.dtype(), output, name, &mut |_, block| Ok(block))
    }

    /// Joins what `compute` makes of each block into an array on the host, which the memory limit does not count.
    ///
    /// # Errors
    /// If no [block shape](Self::block_shape) fits, a block cannot be read as `I` or uploaded, `compute` fails, its
    /// results do not keep the independent axes or do not fit together, or there is no memory for all of them.
    pub fn collect<I: Element, O: Element>(
        &self,
        mut compute: impl FnMut(&Block, NDArray<I>) -> Result<NDArray<O>>,
    ) -> Result<(NDArray<O>, Report)> {
        let mut joined: Option<NDArray<O>> = None;
        let compute: Compute = &mut |block, input| compute(block, NDArray::from_raw(input)).map(NDArray::into_raw);
        let report = self.run_and_place(I::DTYPE, compute, &mut |start, shape, result| {
            let result = NDArray::<O>::from_raw(result).on(&Device::cpu());
            let whole = match &mut joined {
                Some(whole) => whole,
                None => joined.insert(NDArray::zeros(shape)?),
            };
            let block = Block { start, shape: result.shape().to_vec() };
            whole.view_mut().block(&block)?.assign(&result)
        })?;
        Ok((joined.expect("there is always a block"), report))
    }

    /// Gives `receive` what `compute` makes of each block, on the host.
    pub(crate) fn deliver<I: Element, O: Element>(
        &self,
        mut compute: impl FnMut(&Block, NDArray<I>) -> Result<NDArray<O>>,
        receive: Receive<O>,
    ) -> Result<Report> {
        let compute: Compute = &mut |block, input| compute(block, NDArray::from_raw(input)).map(NDArray::into_raw);
        self.run_and_place(I::DTYPE, compute, &mut |start, shape, result| {
            receive(&start, shape.lengths(), NDArray::from_raw(result).on(&Device::cpu()))
        })
    }

    /// Reads blocks as `dtype`, and writes what `compute` makes of them to the array `name` of `output`.
    fn save_raw(&self, dtype: DType, output: &mut Writer, name: &str, compute: Compute) -> Result<Report> {
        // The array is begun with the first result, which tells its shape and type.
        let mut not_begun = Some(output);
        let mut block_writer: Option<UntypedBlockWriter> = None;
        let mut report = self.run_and_place(dtype, compute, &mut |start, shape, result| {
            if let Some(output) = not_begun.take() {
                if shape.lengths() == result.shape() {
                    return output.write_raw(name, &result, &self.options);
                }
                block_writer = Some(output.begin_blocks(name, result.dtype(), shape, &self.options)?);
            }
            match &mut block_writer {
                Some(block_writer) => block_writer.write(&start, &result),
                None => Err(Error::invalid("the results of two blocks fall on one place")),
            }
        })?;

        if let Some(block_writer) = block_writer {
            let started = std::time::Instant::now();
            block_writer.finish()?;
            report.writing += started.elapsed();
        }
        Ok(report)
    }

    /// Runs `compute` on each block. `deliver` gets the index that its result starts at, the shape of all results, and
    /// the result.
    fn run_and_place(
        &self,
        dtype: DType,
        compute: Compute,
        deliver: &mut (dyn FnMut(Vec<usize>, Shape, RawArray) -> Result<()> + Send),
    ) -> Result<Report> {
        let is_whole = axis_flags(self.input.shape(), &self.whole)?;
        let mut first_shape = None;
        self.run(dtype, compute, &mut |block, result| {
            let Place { start, whole_shape } = self.place(&is_whole, block, result.shape())?;
            let first_shape = first_shape.get_or_insert_with(|| whole_shape.clone());
            if *first_shape != whole_shape {
                return Err(Error::shape_mismatch("the results of two blocks", first_shape, &whole_shape));
            }
            deliver(start, (whole_shape, self.input.entry().order).into(), result)
        })
    }

    /// Where the result of `block`, which has `result_shape`, belongs.
    fn place(&self, is_whole: &[bool], block: &Block, result_shape: &[usize]) -> Result<Place> {
        let origins =
            self.result_axes.clone().unwrap_or_else(|| placement::usual_origins(is_whole, result_shape.len()));
        placement::place(&origins, self.input.shape(), block, result_shape)
    }

    /// Reads each block as `dtype`, and takes it through `compute` and `write`.
    fn run<Output: Send>(
        &self,
        dtype: DType,
        compute: &mut dyn FnMut(&Block, RawArray) -> Result<Output>,
        write: &mut (dyn FnMut(&Block, Output) -> Result<()> + Send),
    ) -> Result<Report> {
        if !self.casts {
            self.input.check_widens_to(dtype)?;
        }
        let plan = self.plan(dtype)?;
        let stages = Stages { read: &|block: &Block| self.read_block(block, dtype), compute, write };
        let report = match plan.blocks {
            Some(blocks) if plan.overlaps => stages.run_overlapped(blocks)?,
            Some(blocks) => stages.run_in_turn(blocks)?,
            None => {
                let shape = self.input.shape();
                stages.run_in_turn(std::iter::once(Block { start: vec![0; shape.len()], shape: shape.to_vec() }))?
            }
        };
        Ok(Report { split_chunks: plan.splits_chunks, ..report })
    }

    /// Reads `block` as `dtype`, places it on the device, and uploads it.
    fn read_block(&self, block: &Block, dtype: DType) -> Result<RawArray> {
        let array = self.input.clone().block(block)?.read_as(dtype)?.on(&self.device);
        // Types that WGSL lacks are first cast on the host.
        if self.device.as_gpu().is_some() && dtype.wgsl().is_ok() {
            array.mirror().buffer(&self.device)?;
        }
        Ok(array)
    }

    /// Chooses the blocks, for elements of `dtype`.
    fn plan(&self, dtype: DType) -> Result<Plan> {
        let budget = Budget {
            element_bytes: dtype.size(),
            footprint: self.footprint,
            workspace: self.workspace.as_ref(),
            device: &self.device,
            limit: self.max_memory.unwrap_or_else(|| default_memory(&self.device)),
        };
        plan(&self.input, &self.whole, &budget)
    }
}
