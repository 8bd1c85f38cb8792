//! An input that is in memory if it fits, and is otherwise streamed in blocks.

use larmor::io::{Variable, Writer};
use larmor::layout::Block;
use larmor::stream::Pipeline;
use larmor::{Device, Element, NDArray, Result};

use crate::output::Output;
use crate::run::Run;

pub struct Data<T> {
    input: Variable,
    pipeline: Pipeline,
    whole: Option<NDArray<T>>,
}

/// What is done to a block, or to all of the data if there is none.
pub type Compute<'a, I, O> = &'a mut dyn FnMut(Option<&Block>, NDArray<I>) -> Result<O>;

impl<T: Element> Data<T> {
    /// `pipeline` is for `input`, and has its memory limit.
    pub fn load(input: &Variable, pipeline: Pipeline) -> Result<Self> {
        let whole = (pipeline.block_shape::<T>()? == input.shape()).then(|| input.read_cast()).transpose()?;
        Ok(Self { input: input.clone(), pipeline: pipeline.cast(true), whole })
    }

    /// Moves on to the run's device and another pipeline, for which there may be less room. `pipeline` takes the memory limit.
    /// A piece that is larger than this rank's share of a card gets all of the card.
    /// If only the host has room for its smallest piece, the run moves to the CPU, where it may.
    pub fn replan(self, run: &mut Run, pipeline: &dyn Fn(u64) -> Result<Pipeline>) -> Result<Self> {
        let try_within = |limit: u64, device: &Device| pipeline(limit)?.on(device).block_shape::<T>();
        if try_within(run.memory_limit(), &run.device).is_err() {
            run.share_of_card = None;
        }
        if run.may_move_to_cpu()
            && let Err(error) = try_within(run.memory_limit(), &run.device)
            && try_within(run.host_limit(), &Device::cpu()).is_ok()
        {
            run.move_to_cpu(&error);
        }
        let pipeline = pipeline(run.memory_limit())?.cast(true).on(&run.device);
        let fits = pipeline.block_shape::<T>()? == self.input.shape();
        let whole = self.whole.filter(|_| fits).map(|whole| whole.on(&run.device));
        Ok(Self { input: self.input, pipeline, whole })
    }

    pub fn is_whole(&self) -> bool {
        self.whole.is_some()
    }

    /// The same blocks for a pass that may be given up, unless the data are in memory.
    pub fn another_stream(&self) -> Option<Self> {
        (!self.is_whole()).then(|| Self { input: self.input.clone(), pipeline: self.pipeline.clone(), whole: None })
    }

    /// A pass over the data before they are computed. `visit` gives each array back as it was.
    pub fn survey(&mut self, run: &mut Run, visit: Compute<T, NDArray<T>>) -> Result<()> {
        run.stage("survey", |_| match self.whole.take() {
            Some(whole) => visit(None, whole).map(|whole| self.whole = Some(whole)),
            None => self.pipeline.for_each(|block, array| visit(Some(block), array).map(drop)).map(drop),
        })
    }

    /// Writes the results of `compute`, and leaves the file to be finished.
    pub fn write<O: Element>(self, run: &mut Run, output: &Output, compute: Compute<T, NDArray<O>>) -> Result<Writer> {
        let (mut writer, by_block) = (output.writer()?, self.whole.is_none());
        let pipeline = self.pipeline.save_options(output.options.clone());
        let result = match self.whole {
            Some(whole) => {
                run.stage("upload", |_| whole.upload())?;
                run.stage("compute", |_| compute(None, whole))?
            }
            None if output.is_picture() && output.picture.is_some() => {
                let (result, report) = pipeline.collect(|block, array| compute(Some(block), array))?;
                run.record(&report);
                result
            }
            None => {
                run.record(&pipeline.save(&mut writer, output.name(), |block, array| compute(Some(block), array))?);
                return Ok(writer);
            }
        };
        if !by_block {
            run.stage("download", |_| result.host().map(drop))?;
        }
        run.stage("write", |_| output.write(&mut writer, &result))?;
        Ok(writer)
    }
}
