//! Where a job's image goes: to one array in a file, or frame by frame to a series, such as DICOM's.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::data::{Compute, Data};
use super::input::OpenScan;
use super::{FileUse, Job, Output, Runner};
use crate::io::{Drafts, Format, Writer};
use crate::mri::Axis;
use crate::mri::write::arrangement::{Arrangement, Coils};
use crate::mri::write::dicom;
use crate::mri::write::series::{Series, SeriesFormat, SeriesWriter};
use crate::{Complex32, Error, Result};

/// Where an image goes.
#[derive(Clone)]
pub(super) enum Destination {
    Array(Box<Output>),
    Series(SeriesFormat, PathBuf),
}

/// An output that has all its values, and is still to be finished.
pub(super) enum Unfinished {
    Array(Box<Writer>),
    Series(Box<dyn SeriesWriter>),
}

impl Destination {
    /// Where the image of `job` goes, if it can be written there and destroys none of the job's inputs.
    pub fn checked(job: &Job) -> Result<Self> {
        if job.writes_ismrmrd() {
            return Self::checked_ismrmrd(job);
        }
        if !job.is_dicom {
            return Ok(Self::Array(Box::new(checked_output(job)?)));
        }
        if job.is_for_opencliper || job.output.name.is_some() {
            return Err(Error::invalid("a DICOM series is a folder, with no names of arrays or OpenCLIPER's forms"));
        }
        // No input is at risk, since only an earlier series is ever replaced.
        dicom::check_place(&job.output.path)?;
        Ok(Self::Series(SeriesFormat::Dicom, job.output.path.clone()))
    }

    /// The ISMRMRD file of `job`, if it can be written and destroys none of the job's inputs.
    fn checked_ismrmrd(job: &Job) -> Result<Self> {
        if job.is_dicom || job.is_for_opencliper || job.output.name.is_some() {
            return Err(Error::invalid("ISMRMRD is written as a whole file, with no name in it and in no other form"));
        }
        let mut files = files_read_by(job);
        files.writes_report(&job.output.path)?;
        files.check()?;
        Ok(Self::Series(SeriesFormat::Ismrmrd, job.output.path.clone()))
    }

    /// The format of arrays that the scan is opened for. A series is like NIfTI: its slices go by their positions, it takes a voxel
    /// size, and a scanner's file gives it the magnitude.
    pub fn format(&self) -> Format {
        match self {
            Self::Array(output) => output.format(),
            Self::Series(..) => Format::Nifti,
        }
    }

    /// The axes that an image of `scan` has here, or with its `coils` kept, its maps. An array is also given the scan's geometry, and
    /// `name` unless it has its own.
    pub fn arrange(&mut self, job: &Job, scan: &OpenScan, name: &str, coils: Coils) -> Result<Arrangement> {
        if coils == Coils::Combined {
            job.check_coefficients(scan, self)?;
        }
        let Self::Array(output) = self else { return Ok(Arrangement::unchanged(&scan.coil_images)) };
        let arrangement = match coils {
            Coils::Combined => arrangement(job, scan, output)?,
            Coils::Kept => {
                let one_frame = scan.coil_images.clone().with_len(scan.stored.series_axis(), 1);
                Arrangement::new(&one_frame, scan.dialect, output.format(), coils)
            }
        };
        output.default_name = name.into();
        output.picture = Some(arrangement.picture.clone());
        if coils == Coils::Combined
            && let Some(geometry) = &scan.stored.geometry
        {
            output.options = output.options.clone().geometry(geometry.clone());
        }
        Ok(arrangement)
    }
}

/// The axes that the image of `scan` has in `output`. Sets of maps that are combined leave no last axis behind, as coils leave none.
fn arrangement(job: &Job, scan: &OpenScan, output: &Output) -> Result<Arrangement> {
    let format = output.format();
    let mut layout = job.image_layout(scan);
    if job.combines_sets {
        layout = layout.with_len(Axis::Map, 1);
    }
    if output.is_opencliper {
        return Arrangement::for_opencliper(&layout);
    }

    let mut arrangement = Arrangement::new(&layout, scan.dialect, format, Coils::Combined);
    if job.combines_sets
        && format != Format::Cfl
        && let Some(sets) = layout.axes.position(Axis::Map)
        && arrangement.picks.last() == Some(&Some(sets))
    {
        arrangement.picks.pop();
    }
    Ok(arrangement)
}

impl Unfinished {
    /// Completes the output among `drafts`. Returns what there is to say of it, in sentences for the user.
    pub fn finish_into(self, drafts: &mut Drafts) -> Result<Vec<String>> {
        match self {
            Self::Array(writer) => writer.finish_into(drafts).map(|()| Vec::new()),
            Self::Series(writer) => writer.finish_into(drafts),
        }
    }
}

/// The array that `job` writes, if it can be written and destroys none of the job's inputs.
pub(super) fn checked_output(job: &Job) -> Result<Output> {
    let mut output = Output::new(job.output.clone())?;
    if job.is_for_opencliper {
        output = output.for_opencliper()?;
    }
    let mut files = files_read_by(job);
    files.writes(&output)?;
    files.check()?;
    Ok(output)
}

/// The inputs of `job`, to which its output is still to be added.
pub(super) fn files_read_by(job: &Job) -> FileUse {
    let mut files = FileUse::default();
    files.reads(job.input.clone());
    for input in
        [&job.maps, &job.mask, &job.noise, &job.weights, &job.trajectory, &job.field_map.file].into_iter().flatten()
    {
        files.reads(input.clone());
    }
    if let Some(basis) = &job.basis {
        files.reads(basis.clone());
    }
    if let Some(sequence) = &job.pulseq {
        files.reads(sequence);
    }
    files
}

/// What describes an image of `scan`, which `is_complex` or not, to a format that is written frame by frame.
pub(super) fn series_of(job: &Job, scan: &OpenScan, is_complex: bool) -> Series {
    let stored = &scan.stored;
    Series {
        layout: scan.coil_images.clone(),
        geometry: stored.geometry.clone(),
        log: stored.internal.frame_log.clone(),
        metadata: if job.anonymises { Arc::new(stored.metadata.anonymised()) } else { stored.metadata.clone() },
        is_complex,
    }
}

/// Writes what `compute` makes of `data` to `path` in `format`. `series` describes that, but the first result tells its shape.
pub(super) fn write_series(
    data: Data<Complex32>,
    runner: &mut Runner,
    format: SeriesFormat,
    path: &Path,
    mut series: Series,
    compute: Compute<Complex32, Complex32>,
) -> Result<Unfinished> {
    let mut begun: Option<Box<dyn SeriesWriter>> = None;
    data.deliver(runner, compute, &mut |start, whole_shape, block| {
        let writer = match &mut begun {
            Some(writer) => writer,
            None => {
                series.layout.shape = whole_shape.to_vec();
                begun.insert(format.begin(path, series.clone())?)
            }
        };
        series.write_block(writer.as_mut(), start, &block)
    })?;
    Ok(Unfinished::Series(begun.expect("there is always a block")))
}
