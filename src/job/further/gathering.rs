//! Gathering a job's further outputs block by block, and writing them once the image has been.
//!
//! A block is the part of the scan that is in memory at one time. The arrays of a streamed scan wait in a spool, which is a file without
//! a name beside the output. So they take no memory, and can follow the image into its own file.

use std::path::Path;
use std::sync::Arc;

use super::{Further, FurtherOutput, path_of};
use crate::io::{Spool, Writer};
use crate::job::destination::{Destination, Unfinished, series_of};
use crate::job::input::OpenScan;
use crate::job::{Job, Output};
use crate::layout::Block;
use crate::mri::finish::finite_on_host;
use crate::mri::write::arrangement::Arrangement;
use crate::mri::write::series::Series;
use crate::{Complex32, DType, Element, Error, NDArray, Order, Result};

/// What has been made so far of the further outputs of a job.
pub(in crate::job) struct Gathering<'a> {
    job: &'a Job,
    scan: &'a OpenScan,
    outputs: Vec<Gathered>,
}

/// One further output, with what has been made of it.
struct Gathered {
    kind: Further,
    destination: Destination,
    arrangement: Arrangement,
    values: Option<Values>,
}

/// The values of one output, with the axes of the scan's coil images.
enum Values {
    Whole(NDArray<Complex32>),
    /// The spool, and the parts that have been put in it.
    Spooled(Spool, Vec<Block>),
}

impl<'a> Gathering<'a> {
    /// Starts on the `outputs` of `job`, unless one cannot have the axes of the image of `scan`.
    pub fn new(job: &'a Job, scan: &'a OpenScan, outputs: &[FurtherOutput]) -> Result<Self> {
        let mut gathering = Self { job, scan, outputs: Vec::new() };
        for FurtherOutput { kind, destination } in outputs {
            let mut destination = destination.clone();
            let arrangement =
                destination.arrange(job, scan, kind.name, kind.coils).map_err(job.naming(kind.setting))?;
            gathering.outputs.push(Gathered { kind: *kind, destination, arrangement, values: None });
        }
        Ok(gathering)
    }

    /// Keeps `array`, which has the axes of the coil images and is of `block` or all of the scan, if its `kind` is asked for.
    pub fn add(&mut self, kind: Further, block: Option<&Block>, array: NDArray<Complex32>) -> Result<()> {
        let Some(Gathered { destination, values, .. }) = self.outputs.iter_mut().find(|output| output.kind == kind)
        else {
            return Ok(());
        };
        let array = finite_on_host(array)?;
        let Some(block) = block else {
            *values = Some(Values::Whole(array));
            return Ok(());
        };

        let kspace = &self.scan.stored.kspace;
        let mut part = Block { start: vec![0; array.rank()], shape: array.shape().to_vec() };
        let mut whole_shape = part.shape.clone();
        for (axis, origin) in self.scan.stored.origins().into_iter().enumerate() {
            if let Some(origin) = origin.filter(|&origin| block.shape[origin] < kspace.shape()[origin]) {
                part.start[axis] = block.start[origin];
                whole_shape[axis] = kspace.shape()[origin];
            }
        }

        let path = path_of(destination);
        if values.is_none() {
            let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
            let spool = Spool::new(&folder, DType::C32, &whole_shape, kspace.entry().order);
            *values = Some(Values::Spooled(spool.map_err(|fault| fault.at(path))?, Vec::new()));
        }
        let Some(Values::Spooled(spool, parts)) = values else { unreachable!("a scan is streamed or it is not") };
        spool.push(&part, array.raw()).map_err(|fault| fault.at(path))?;
        parts.push(part);
        Ok(())
    }

    /// Writes each output, and adds its file to `files` unless it goes into one of those.
    pub fn write(self, files: &mut Vec<Unfinished>) -> Result<()> {
        let order = self.scan.stored.kspace.entry().order;
        for Gathered { kind, destination, arrangement, values } in self.outputs {
            let Some(values) = values else {
                return Err(Error::invalid(format!("the method has nothing for {}", self.job.spell(kind.setting))));
            };
            match &destination {
                Destination::Array(output) => {
                    let writer = writer_among(files, output)?;
                    if kind.is_complex {
                        write_array(values, &arrangement, order, output, writer, Ok)?;
                    } else {
                        write_array(values, &arrangement, order, output, writer, |array| array.real().eval())?;
                    }
                }
                Destination::Series(format, path) => {
                    let mut series = series_named(self.job, self.scan, kind);
                    series.layout.shape = values.shape().to_vec();
                    let mut writer = format.begin(path, series.clone())?;
                    values.each_part(path, &mut |start, part| series.write_block(writer.as_mut(), start, &part))?;
                    files.push(Unfinished::Series(writer));
                }
            }
        }
        Ok(())
    }
}

/// A function that is given a part of an array, with the index that it starts at.
type VisitPart<'a> = &'a mut dyn FnMut(&[usize], NDArray<Complex32>) -> Result<()>;

impl Values {
    fn shape(&self) -> &[usize] {
        match self {
            Self::Whole(array) => array.shape(),
            Self::Spooled(spool, _) => &spool.shape,
        }
    }

    /// Gives `visit` each part, with the index that it starts at. An error names the output's `path`.
    fn each_part(self, path: &Path, visit: VisitPart) -> Result<()> {
        match self {
            Self::Whole(array) => visit(&vec![0; array.rank()], array),
            Self::Spooled(spool, parts) => {
                for part in parts {
                    visit(&part.start, NDArray::from_raw(spool.gather(&part).map_err(|fault| fault.at(path))?))?;
                }
                Ok(())
            }
        }
    }
}

/// The writer of the file of `output`: that of an earlier array in the same file, or else a new one that joins the `files`.
fn writer_among<'a>(files: &'a mut Vec<Unfinished>, output: &Output) -> Result<&'a mut Writer> {
    let own = output.writer()?;
    let is_same = |file: &Unfinished| matches!(file, Unfinished::Array(writer) if writer.paths() == own.paths());
    let place = files.iter().position(is_same).unwrap_or(files.len());
    if place == files.len() {
        files.push(Unfinished::Array(Box::new(own)));
    }
    let Unfinished::Array(writer) = &mut files[place] else { unreachable!("it is an array's") };
    Ok(writer)
}

/// Gives `writer`, which is that of `output`, what `convert` makes of `values`. Parts go to a file that has the memory `order`.
fn write_array<T: Element>(
    mut values: Values,
    arrangement: &Arrangement,
    order: Order,
    output: &Output,
    writer: &mut Writer,
    convert: fn(NDArray<Complex32>) -> Result<NDArray<T>>,
) -> Result<()> {
    let path = &output.place().path;
    // A picture's grey levels go by all of its values.
    if output.is_picture()
        && let Values::Spooled(spool, parts) = &mut values
    {
        *parts = vec![Block { start: vec![0; spool.shape.len()], shape: spool.shape.clone() }];
    }
    if output.is_picture() || matches!(values, Values::Whole(_)) {
        return values.each_part(path, &mut |_, all| output.write(writer, &*arrangement.apply(convert(all)?)?));
    }

    let shape = arrangement.shape_of(values.shape());
    let mut blocks = writer.write_blocks::<T>(output.name(), (&shape[..], order), &output.options)?;
    values.each_part(path, &mut |start, part| {
        let start: Vec<usize> = arrangement.picks.iter().map(|pick| pick.map_or(0, |axis| start[axis])).collect();
        blocks.write(&start, &*arrangement.apply(convert(part)?)?)
    })?;
    blocks.finish()
}

/// The series of an output of this `kind`, with a description and a number that tell it from the image's in a viewer's list.
fn series_named(job: &Job, scan: &OpenScan, kind: Further) -> Series {
    let mut series = series_of(job, scan, kind.is_complex);
    let metadata = Arc::make_mut(&mut series.metadata);
    let of_image = metadata.study.series_description.as_deref().or(metadata.sequence.protocol.as_deref());
    let description = format!("{} {}", kind.name, of_image.unwrap_or_default());
    metadata.study.series_description = Some(description.trim_end().to_owned());
    metadata.study.series_number = Some(metadata.study.number_of_series().saturating_add(kind.series_offset));
    series
}
