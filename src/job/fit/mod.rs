//! Mapping relaxation times from file to file.
//!
//! A first pass over the series finds its strongest pixel, and whether it has signs. The second fits it, so blocks change no result.

mod files;
mod series;

use self::files::{MapFile, write_maps};
use self::series::Series;
use super::data::Data;
use super::{ArrayPath, FileUse, Output, Runner, read_basis};
use crate::io::{Drafts, Writer};
use crate::mri::relaxation::findings::Overview;
use crate::mri::relaxation::fitter::{Fitter, SearchMemory};
use crate::mri::relaxation::rows::{AMPLITUDE, INVERSION, RESIDUAL, TIME};
use crate::mri::{Axis, AxisNames, RelaxationFit, RelaxationModel};
use crate::stream::Pipeline;
use crate::{Error, Result, Shape};

/// The maps of a pixel take as much as this many of its complex values.
const VALUES_FOR_MAPS: f64 = 2.0;
/// What is worked out for a pixel on the way to its maps takes as much as this many of its values.
const VALUES_FOR_WORK: f64 = 3.0;

/// The files of a [`RelaxationFit`], as `larmor fit` has them. A series that is too large for memory is streamed.
///
/// ```no_run
/// use larmor::job::FitJob;
/// use larmor::mri::{Relaxation, RelaxationFit, RelaxationModel};
/// let mut job = FitJob::new("echoes.nii.gz", "t2.nii.gz");
/// job.amplitude = Some("density.nii.gz".into());
/// let remarks = job.run(&RelaxationFit::new(Relaxation::new(RelaxationModel::T2, &[10.0, 30.0, 90.0])?))?;
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FitJob {
    /// The series of images, or their coefficients.
    pub input: ArrayPath,
    /// Where T2 or T1 goes. Each map has the axes of the input, without that of the series.
    pub output: ArrayPath,
    /// What the axes of a bare array are. A `.cfl` has BART's by default.
    pub axes: Option<AxisNames>,
    /// The axis of the series, where several could be that.
    pub series: Option<Axis>,
    /// The basis whose coefficients the input holds.
    pub basis: Option<ArrayPath>,
    /// Where the [amplitude](crate::mri::RelaxationMaps::amplitude) goes, if it is wanted.
    pub amplitude: Option<ArrayPath>,
    /// Where the [inversion](crate::mri::RelaxationMaps::inversion) goes, if it is wanted.
    pub inversion: Option<ArrayPath>,
    /// Where the [residual](crate::mri::RelaxationMaps::residual) goes, if it is wanted.
    pub residual: Option<ArrayPath>,
}

/// A function that is told how many pixels have been fitted, and how many there are.
type Progress<'a> = &'a mut dyn FnMut(usize, usize) -> Result<()>;

impl FitJob {
    /// The job that maps the relaxation times of `input` to `output`.
    pub fn new(input: impl Into<ArrayPath>, output: impl Into<ArrayPath>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            axes: None,
            series: None,
            basis: None,
            amplitude: None,
            inversion: None,
            residual: None,
        }
    }

    /// How many times a fit of this input needs: the length of its series, or that of the curves of its basis.
    ///
    /// # Errors
    /// If a file cannot be read, or it is not clear which axis the series lies along.
    pub fn count_of_times(&self, runner: &Runner) -> Result<usize> {
        if let Some(basis) = &self.basis {
            return Ok(read_basis(basis)?.frames());
        }
        let mut series = Series::open(self, runner.host_limit())?;
        let axis = series.axis(self, None)?;
        Ok(series.array.shape()[axis])
    }

    /// Does `fit` on the [default runner](Runner). Returns what there is to say of it, in sentences for the user.
    ///
    /// # Errors
    /// If a file cannot be read or written, an output would destroy an input, it is not clear which axis the series lies along, the
    /// inversion is asked of T2, or the [fit](RelaxationFit::run) fails. No file has then been changed.
    pub fn run(&self, fit: &RelaxationFit) -> Result<Vec<String>> {
        let mut drafts = Drafts::default();
        let remarks = self.draft(fit, &mut Runner::default(), &mut drafts, |_, _| Ok(()))?;
        drafts.publish()?;
        Ok(remarks)
    }

    /// Does `fit` on `runner`, and leaves the maps among `drafts`, to be published with other files. `progress` is told how many pixels
    /// have been fitted, and how many there are.
    ///
    /// # Errors
    /// The error of `progress`, such as [`Error::Cancelled`], and those of [`run`](Self::run).
    pub fn draft(
        &self,
        fit: &RelaxationFit,
        runner: &mut Runner,
        drafts: &mut Drafts,
        mut progress: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<Vec<String>> {
        let outputs = self.checked_outputs(fit.relaxation.model())?;
        let mut fit = fit.clone();
        if let Some(basis) = &self.basis {
            fit = fit.basis(read_basis(basis)?);
        }
        let mut series = Series::open(self, runner.host_limit())?;
        let axis = series.axis(self, Some(fit.values()))?;
        fit.check(series.array.shape(), axis)?;

        let mut files = Vec::new();
        for (row, mut output) in outputs {
            let arrangement = series.arrangement(axis, output.format())?;
            output.picture = Some(arrangement.picture.clone());
            if let Some(geometry) = series.geometry(axis) {
                output.options = output.options.geometry(geometry);
            }
            files.push(MapFile { row, output, arrangement });
        }

        let work = Work { fit: &fit, series: &series, axis, files: &files };
        let (writers, remarks) = runner.or_on_cpu(|runner| work.write(runner, &mut progress))?;
        for writer in writers {
            runner.stage("write", || writer.finish_into(drafts))?;
        }
        Ok([series.remarks, remarks, runner.take_remarks()].concat())
    }

    /// The row and the output of each map that is wanted, if they can be written and destroy none of the inputs.
    fn checked_outputs(&self, model: RelaxationModel) -> Result<Vec<(usize, Output)>> {
        if self.inversion.is_some() && model != RelaxationModel::InversionRecovery {
            return Err(Error::invalid(format!("{model} has no inversion to map; that is for t1-ir")));
        }
        let mut files = FileUse::default();
        files.reads(self.input.clone());
        if let Some(basis) = &self.basis {
            files.reads(basis.clone());
        }

        let maps = [
            (TIME, Some(&self.output), if model == RelaxationModel::T2 { "t2" } else { "t1" }),
            (AMPLITUDE, self.amplitude.as_ref(), "amplitude"),
            (INVERSION, self.inversion.as_ref(), "inversion"),
            (RESIDUAL, self.residual.as_ref(), "residual"),
        ];
        let mut outputs = Vec::new();
        for (row, place, name) in maps {
            let Some(place) = place else { continue };
            let mut output = Output::new(place.clone())?;
            output.default_name = name.into();
            files.writes(&output)?;
            outputs.push((row, output));
        }
        files.check()?;
        Ok(outputs)
    }
}

/// A job whose files have been opened and checked.
struct Work<'a> {
    fit: &'a RelaxationFit,
    series: &'a Series,
    /// The axis that the series lies along.
    axis: usize,
    files: &'a [MapFile],
}

impl Work<'_> {
    /// Fits the series. Returns the writers of its maps, which are still to be finished, and the remarks.
    fn write(&self, runner: &mut Runner, progress: Progress) -> Result<(Vec<Writer>, Vec<String>)> {
        let input = &self.series.array;
        let pipeline = self.pipeline()?;
        let limit = runner.host_limit();
        let data = runner.open_while(|| Data::load(input, pipeline.clone().max_memory(limit)))?;
        let mut data = data.replan(runner, &|limit| pipeline.clone().max_memory(limit))?;

        let mut overview = Overview::default();
        data.survey(runner, &mut |_, block| {
            overview.add(&block, self.axis)?;
            Ok(block)
        })?;
        let mut fitter = Fitter::new(self.fit, overview, runner.device())?;

        let shape = Shape::from((input.shape(), input.entry().order));
        let pixels = input.shape().iter().product::<usize>() / self.fit.values();
        let mut done = 0;
        let writers = write_maps(self.files, data, &shape, self.axis, runner, &mut |_, block| {
            fitter.maps(&block, self.axis, &mut |batch| {
                done += batch;
                progress(done, pixels)
            })
        })?;
        Ok((writers, fitter.remarks()?))
    }

    /// The pipeline whose blocks have all the values of some pixels.
    fn pipeline(&self) -> Result<Pipeline> {
        let values = self.fit.values();
        let search = SearchMemory::of(self.fit)?;
        let maps = VALUES_FOR_MAPS / values as f64;
        // A block may have to be copied, to put its pixels in one row.
        let working = 2.0 + maps + VALUES_FOR_WORK / values as f64;
        let pipeline = Pipeline::new(&self.series.array).whole_axes(&[self.axis]).footprint(working, maps);
        Ok(pipeline.workspace(move |block, device| search.bytes(block.iter().product::<usize>() / values, device)))
    }
}
