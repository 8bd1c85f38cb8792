//! Reading, uploading, computing, downloading and writing, side by side.

use std::sync::Arc;

use super::plan::{Budget, Footprint, Plan, Workspace, plan};
use super::{Report, default_memory, overlap, placement};
use crate::array::RawArray;
use crate::io::{Filling, SaveOptions, Variable, Writer};
use crate::layout::{Block, axis_flags};
use crate::{DType, Device, Element, Error, NDArray, Result, Shape};

/// Takes a [`Variable`] through a computation in blocks that fit a memory limit, or in one if all of it does.
///
/// While one block is computed, the next is read and uploaded, and the last result is downloaded and written. Where the limit
/// leaves no room for that, the stages take turns. Blocks are made of the file's whole chunks, if those fit.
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

type Compute<'a> = &'a mut dyn FnMut(&Block, RawArray) -> Result<RawArray>;

impl Pipeline {
    /// On the CPU, within [`default_memory`], and with every axis independent.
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

    /// What computing a block takes besides its [footprint](Self::footprint), such as plans, tables and scratch memory. `bytes` is
    /// told the block's shape and its device. By default there is none. The smallest block that there can be is allowed 16 MiB
    /// of it beyond the limit.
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

    /// For each axis of a result, which of the input's independent axes it is, if any.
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
    pub fn block_shape<I: Element>(&self) -> Result<Vec<usize>> {
        Ok(self.plan(I::DTYPE)?.blocks.map_or_else(|| self.input.shape().to_vec(), |blocks| blocks.extent().to_vec()))
    }

    /// Gives `visit` each block with its elements, in the file's order.
    pub fn for_each<I: Element>(&self, mut visit: impl FnMut(&Block, NDArray<I>) -> Result<()>) -> Result<Report> {
        self.stages(I::DTYPE, &mut |block, input| visit(block, NDArray::from_raw(input)).map(|()| None), &mut |_, _| {
            Ok(())
        })
    }

    /// Joins what `compute` makes of each block into the array `name` of `output`, which is left to be finished.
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

    /// [`save`](Self::save) for the elements as they are, whatever their type.
    pub fn copy(&self, output: &mut Writer, name: &str) -> Result<Report> {
        self.save_raw(self.input.dtype(), output, name, &mut |_, block| Ok(block))
    }

    /// Joins what `compute` makes of each block into an array on the host, which the memory limit does not count.
    pub fn collect<I: Element, O: Element>(
        &self,
        mut compute: impl FnMut(&Block, NDArray<I>) -> Result<NDArray<O>>,
    ) -> Result<(NDArray<O>, Report)> {
        let mut joined: Option<NDArray<O>> = None;
        let compute: Compute = &mut |block, input| compute(block, NDArray::from_raw(input)).map(NDArray::into_raw);
        let report = self.placed(I::DTYPE, compute, &mut |start, shape, result| {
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

    fn save_raw(&self, dtype: DType, output: &mut Writer, name: &str, compute: Compute) -> Result<Report> {
        let (mut unused, mut filling): (_, Option<Filling>) = (Some(output), None);
        let mut report = self.placed(dtype, compute, &mut |start, shape, result| {
            if let Some(output) = unused.take() {
                if shape.lengths() == result.shape() {
                    return output.write_raw(name, &result, &self.options);
                }
                filling = Some(output.begin_blocks(name, result.dtype(), shape, &self.options)?);
            }
            filling
                .as_mut()
                .ok_or_else(|| Error::invalid("the results of two blocks fall on one place"))?
                .write(&start, &result)
        })?;
        let started = std::time::Instant::now();
        filling.map(Filling::finish).transpose()?;
        report.writing += started.elapsed();
        Ok(report)
    }

    /// `deliver` gets each result with its start, and the shape of them all.
    fn placed(
        &self,
        dtype: DType,
        compute: Compute,
        deliver: &mut (dyn FnMut(Vec<usize>, Shape, RawArray) -> Result<()> + Send),
    ) -> Result<Report> {
        let (is_whole, mut first_shape) = (axis_flags(self.input.shape(), &self.whole)?, None);
        self.stages(dtype, &mut |block, input| compute(block, input).map(Some), &mut |block, result| {
            let axes =
                self.result_axes.clone().unwrap_or_else(|| placement::usual_axes(&is_whole, result.shape().len()));
            let [start, shape] = placement::place(&axes, self.input.shape(), block, result.shape())?;
            if *first_shape.get_or_insert_with(|| shape.clone()) != shape {
                return Err(Error::shape_mismatch(
                    "the results of two blocks",
                    first_shape.as_deref().unwrap_or_default(),
                    &shape,
                ));
            }
            deliver(start, (shape, self.input.entry().order).into(), result)
        })
    }

    fn stages(
        &self,
        dtype: DType,
        compute: &mut dyn FnMut(&Block, RawArray) -> Result<Option<RawArray>>,
        write: &mut (dyn FnMut(&Block, RawArray) -> Result<()> + Send),
    ) -> Result<Report> {
        if !self.casts {
            self.input.check_widens_to(dtype)?;
        }
        let (plan, shape) = (self.plan(dtype)?, self.input.shape());
        let whole = plan.blocks.is_none().then(|| Block { start: vec![0; shape.len()], shape: shape.to_vec() });
        let read = |block: &Block| {
            let array = self.input.clone().block(block)?.read_as(dtype)?.on(&self.device);
            // Types that WGSL lacks are first cast on the host.
            if self.device.as_gpu().is_some() && dtype.wgsl().is_ok() {
                array.mirror().buffer(&self.device)?;
            }
            Ok(array)
        };
        let mut blocks = plan.blocks.into_iter().flatten().chain(whole);
        let write = &mut |block: &Block, result: Option<RawArray>| result.map_or(Ok(()), |result| write(block, result));
        let report = overlap::run(&mut blocks, plan.overlaps, &read, compute, write)?;
        Ok(Report { split_chunks: plan.splits_chunks, ..report })
    }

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
