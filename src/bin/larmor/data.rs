//! An input that is in memory if it fits, and is otherwise streamed in blocks.

use larmor::io::{Variable, Writer};
use larmor::layout::Block;
use larmor::stream::Pipeline;
use larmor::{ArrayRef, Device, Element, NDArray, Result};

use crate::output::Output;
use crate::run::Run;

pub struct Data<T> {
    input: Variable,
    pipeline: Pipeline,
    whole: Option<NDArray<T>>,
}

/// What is done to a block, or to all of the data if there is none.
pub type Compute<'a, I, O> = &'a mut dyn FnMut(Option<&Block>, NDArray<I>) -> Result<O>;

pub type Visit<'a, T> = &'a mut dyn FnMut(Option<&Block>, &ArrayRef<T>) -> Result<()>;

impl<T: Element> Data<T> {
    /// `pipeline` is for `input`, and has its memory limit.
    pub fn load(input: &Variable, pipeline: Pipeline) -> Result<Self> {
        let whole = (pipeline.block_shape::<T>()? == input.shape()).then(|| input.read_cast()).transpose()?;
        Ok(Self { input: input.clone(), pipeline: pipeline.cast(true), whole })
    }

    /// A GPU may have less room than the host.
    pub fn on(self, device: &Device, limit: u64) -> Result<Self> {
        let pipeline = self.pipeline.on(device).max_memory(limit);
        let fits = pipeline.block_shape::<T>()? == self.input.shape();
        Ok(Self { input: self.input, pipeline, whole: self.whole.filter(|_| fits).map(|whole| whole.on(device)) })
    }

    /// A pass over the data before they are computed.
    pub fn survey(&self, run: &mut Run, visit: Visit<T>) -> Result<()> {
        run.stage("survey", |_| match &self.whole {
            Some(whole) => visit(None, whole),
            None => self.pipeline.for_each(|block, array| visit(Some(block), &array)).map(drop),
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
