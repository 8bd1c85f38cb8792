//! An input that is in memory if it fits, and is otherwise streamed in blocks.

use super::{Output, Runner};
use crate::io::{Variable, Writer};
use crate::layout::Block;
use crate::stream::{Pipeline, Receive};
use crate::{Element, NDArray, Result};

/// An array in a file, with the plan of its blocks.
pub(super) struct Data<T> {
    input: Variable,
    pipeline: Pipeline,
    /// All of the input, if that fits.
    whole: Option<NDArray<T>>,
    /// Whether the results of all blocks are put together in memory before they are delivered.
    joins_results: bool,
}

/// What is done to the elements of a block, or to all of the data if there is no block.
pub(super) type Compute<'a, I, O> = &'a mut dyn FnMut(Option<&Block>, NDArray<I>) -> Result<NDArray<O>>;

impl<T: Element> Data<T> {
    /// Reads `input` now if it fits. `pipeline` is for that input, and has the memory limit.
    pub fn load(input: &Variable, pipeline: Pipeline) -> Result<Self> {
        let mut whole = None;
        if pipeline.block_shape::<T>()? == input.shape() {
            whole = Some(input.read_cast()?);
        }
        Ok(Self { input: input.clone(), pipeline: pipeline.cast(true), whole, joins_results: false })
    }

    /// Moves on to the runner's device and to the pipeline that `pipeline_within` gives for a memory limit. There may be less room for
    /// that, so that data that were in memory are streamed after all.
    pub fn replan(self, runner: &mut Runner, pipeline_within: &dyn Fn(u64) -> Pipeline) -> Result<Self> {
        runner.make_room(&|limit, device| pipeline_within(limit).on(device).block_shape::<T>().map(drop));
        let pipeline = pipeline_within(runner.memory_limit()).cast(true).on(runner.device());
        let mut whole = None;
        if pipeline.block_shape::<T>()? == self.input.shape() {
            whole = self.whole.map(|whole| whole.on(runner.device()));
        }
        Ok(Self { pipeline, whole, ..self })
    }

    /// Whether all of the input is in memory.
    pub fn is_whole(&self) -> bool {
        self.whole.is_some()
    }

    /// All of the input, if that is in memory.
    pub fn whole(&self) -> Option<&NDArray<T>> {
        self.whole.as_ref()
    }

    /// Another stream of the same blocks, for a pass that may be given up.
    pub fn another_stream(&self) -> Self {
        Self { input: self.input.clone(), pipeline: self.pipeline.clone(), whole: None, ..*self }
    }

    /// Goes over the data before they are computed. `visit` gives the whole back as it was, and anything for a block.
    pub fn survey(&mut self, runner: &mut Runner, visit: Compute<T, T>) -> Result<()> {
        runner.stage("survey", || {
            if let Some(whole) = self.whole.take() {
                self.whole = Some(visit(None, whole)?);
            } else {
                self.pipeline.for_each(|block, array| visit(Some(block), array).map(drop))?;
            }
            Ok(())
        })
    }

    /// Writes the results of `compute` to `output`, and leaves the file to be finished.
    pub fn write<O: Element>(self, runner: &mut Runner, output: &Output, compute: Compute<T, O>) -> Result<Writer> {
        let mut writer = output.writer()?;
        let pipeline = self.pipeline.save_options(output.options.clone());
        if let Some(whole) = self.whole {
            let result = compute_whole(runner, whole, compute)?;
            runner.stage("write", || output.write(&mut writer, &result))?;
        } else if output.is_picture() && output.picture.is_some() {
            // A picture's grey levels go by all of its values.
            let (result, report) = pipeline.collect(|block, array| compute(Some(block), array))?;
            runner.record(&report);
            runner.stage("write", || output.write(&mut writer, &result))?;
        } else {
            let report = pipeline.save(&mut writer, output.name(), |block, array| compute(Some(block), array))?;
            runner.record(&report);
        }
        Ok(writer)
    }

    /// Sets whether [`deliver`](Self::deliver) gives one result for all of the data, even if those are streamed.
    pub fn joining_results(self, joins_results: bool) -> Self {
        Self { joins_results, ..self }
    }

    /// Gives `receive` the result of `compute` for each block, or for all of the data.
    pub fn deliver<O: Element>(self, runner: &mut Runner, compute: Compute<T, O>, receive: Receive<O>) -> Result<()> {
        let result = if let Some(whole) = self.whole {
            compute_whole(runner, whole, compute)?
        } else if self.joins_results {
            let (joined, report) = self.pipeline.collect(|block, array| compute(Some(block), array))?;
            runner.record(&report);
            joined
        } else {
            let report = self.pipeline.deliver(|block, array| compute(Some(block), array), receive)?;
            runner.record(&report);
            return Ok(());
        };
        let shape = result.shape().to_vec();
        runner.stage("write", || receive(&vec![0; shape.len()], &shape, result))
    }
}

/// The result of `compute` for the `whole` of some data, which has been brought to the host.
fn compute_whole<T: Element, O: Element>(
    runner: &mut Runner,
    whole: NDArray<T>,
    compute: Compute<T, O>,
) -> Result<NDArray<O>> {
    runner.stage("upload", || whole.upload())?;
    let result = runner.stage("compute", || compute(None, whole))?;
    runner.stage("download", || result.host().map(drop))?;
    Ok(result)
}
