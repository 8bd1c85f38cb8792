//! `larmor convert`, which copies an array, a text, a file of those or a scan to another format.

mod bare_file;
mod cast;
mod dicom;
mod geometry;
mod ismrmrd;
mod raw;
mod sequence;
mod whole_file;

use std::path::PathBuf;

use larmor::device::Selector;
use larmor::io::{Attribute, Drafts, File, Format, Geometry, MatVersion, Variable, Writer};
use larmor::job::Output;
use larmor::mri::{Axis, Dialect, Export, ScanFile};
use larmor::{DType, Error, Result};

use self::cast::Cast;
use self::raw::RawArguments;
use crate::memory::{UNCOUNTED_BYTES, check_fits};
use crate::messages::{note, note_all};
use crate::options::computing::ComputingOptions;
use crate::options::{array_path, values};
use crate::own_name::own_name;
use crate::run::Run;
use crate::shapes::without_ones;

#[derive(clap::Args)]
pub struct Arguments {
    /// The array, the text, the scan or the series of images, as FILE or FILE:NAME
    input: PathBuf,
    /// Its copy, in the format that the extension names. FILE:NAME adds it to a MAT, HDF5 or .npz file
    output: PathBuf,
    /// Cast to u8, i16, f32, c32 and so on. Fractions are cut off, and a value out of range is an error
    #[arg(long = "type", value_name = "TYPE")]
    dtype: Option<DType>,
    /// Drop the axes of length 1
    #[arg(long)]
    squeeze: bool,
    /// [default: 7, or 7.3 from 2 GiB]
    #[arg(long, value_name = "5|7|7.3")]
    mat_version: Option<MatVersion>,
    /// Store HDF5 or MAT 7.3 in chunks of this shape
    #[arg(long, value_name = "1,64,64", value_delimiter = ',', value_parser = values::count)]
    chunk: Option<Vec<usize>>,
    /// Compress HDF5, MAT, .npz or .nii.gz at this level
    #[arg(long, value_name = "0-9", value_parser = clap::value_parser!(u8).range(..=9))]
    deflate: Option<u8>,
    /// For NIfTI or DICOM, in millimetres, and seconds for a fourth axis [default: the input's]
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',')]
    voxel_size: Option<Vec<f64>>,
    /// Write a scanner's file, or OpenCLIPER's, as OpenCLIPER's .mat, .cfl or .raw [default from its .mat to a .mat]
    #[arg(long, conflicts_with_all = ["dtype", "squeeze", "mat_version", "chunk", "deflate", "voxel_size", "shape"])]
    opencliper: bool,
    /// Write all the readouts of a scanner's file as ISMRMRD, whatever the output's extension [default for a .mrd]
    #[arg(long)]
    ismrmrd: bool,
    /// Write images as a folder of DICOM files. An array's axes are x, y, z and time, or in a .cfl BART's
    #[arg(long, conflicts_with_all = ["dtype", "squeeze", "mat_version", "chunk", "deflate", "shape", "opencliper", "ismrmrd"])]
    dicom: bool,
    /// Leave the patient and the study out of an ISMRMRD or DICOM output, and an array's attributes out of HDF5
    #[arg(long, alias = "anonymize")]
    anonymise: bool,
    /// Leave the ghosts of EPI in its k-space. Its ramps are still regridded
    #[arg(long)]
    no_ghost_correction: bool,
    /// The Pulseq file that a twix or ISMRMRD scan was measured with, which puts its readouts in their places
    #[arg(long, value_name = "FILE", conflicts_with = "shape")]
    seq: Option<PathBuf>,
    #[command(flatten)]
    raw: RawArguments,
    #[command(flatten)]
    computing: ComputingOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    // It is all host work.
    let run = Run::with_selector(&arguments.computing, Selector::Cpu);
    if arguments.dicom {
        return arguments.convert_to_dicom(run);
    }
    if arguments.are_for_ismrmrd() {
        return arguments.convert_to_ismrmrd(run);
    }
    let output = Output::new(array_path::parse(&arguments.output))?;
    if let Some(raw) = arguments.raw.description() {
        return arguments.convert(raw.open(&arguments.input)?.sole_variable()?.into(), output, run);
    }

    if arguments.seq.is_none()
        && let Some(array) = sequence::array_of(&array_path::parse(&arguments.input))?
    {
        return arguments.convert(array.into(), output, run);
    }

    let Some(file) = array_path::scan_file(&array_path::parse(&arguments.input), arguments.seq.as_deref())? else {
        if arguments.opencliper {
            return Err(Error::invalid(
                "--opencliper takes an ISMRMRD, fastMRI or OpenCLIPER file, and no names of arrays",
            ));
        }
        return arguments.convert_bare(&array_path::parse(&arguments.input), output, run);
    };
    let file = file.ghost_correction(!arguments.no_ghost_correction);
    let is_between_containers = is_between_containers(&file, &output)?;
    let stays_a_container = is_between_containers && arguments.are_plain() && output.place().name.is_none();
    if arguments.opencliper || stays_a_container {
        return save_for_opencliper(&file, &output, run);
    }

    let is_twix = file.summary().dialect == Dialect::Twix;
    let mut export = match file.export(output.format(), run.runner.memory_limit())? {
        Some(export) => export,
        None => array_path::open(&arguments.input)?.into(),
    };
    if is_twix && output.format() == Format::Hdf5 {
        export
            .remarks
            .push("this is plain HDF5 with one array; --ismrmrd, or the extension .mrd, writes ISMRMRD".into());
    }
    if is_between_containers {
        let remark = "with options or a name, only the array is written, without OpenCLIPER's Dims, maps and masks";
        export.remarks.push(remark.into());
    }
    arguments.convert(export, output, run)
}

/// Whether `file` is OpenCLIPER's MAT container, and `output` could be another.
fn is_between_containers(file: &ScanFile, output: &Output) -> Result<bool> {
    Ok(file.summary().dialect == Dialect::OpenCliper
        && output.format() == Format::Mat
        && file.data()?.file().format() == Format::Mat)
}

/// Writes all of `file` in the one of OpenCLIPER's forms that `output` names.
fn save_for_opencliper(file: &ScanFile, output: &Output, run: Run) -> Result<()> {
    if output.place().name.is_some() {
        return Err(Error::invalid("--opencliper writes a whole file, so its output takes no names of arrays"));
    }
    let remarks = file.save_for_opencliper(&output.place().path, run.runner.memory_limit())?;
    run.publish(Drafts::default())?;
    note_all(&remarks);
    Ok(())
}

impl Arguments {
    /// Whether they ask for no change to the array or to how it is stored.
    fn are_plain(&self) -> bool {
        let changes_array = self.dtype.is_some() || self.squeeze || self.voxel_size.is_some();
        let changes_storage = self.mat_version.is_some() || self.chunk.is_some() || self.deflate.is_some();
        !changes_array && !changes_storage
    }

    /// Writes the array of `export` to `output`, and says what the user should know.
    fn convert(&self, export: Export, output: Output, mut run: Run) -> Result<()> {
        let remarks = self.remarks_on(&export, output.format());
        let geometry = self.geometry(export.geometry, export.array.shape());
        let mut input = export.array;
        if self.squeeze {
            input = input.clone().with_shape(&without_ones(input.shape()))?;
        }
        let dtype = self.dtype.unwrap_or(input.dtype());
        self.check_chunk(input.shape(), dtype, run.runner.memory_limit())?;
        let output = self.configure(output, &input, dtype, geometry)?;

        let mut writer = Cast { runner: &mut run.runner, input: &input, output: &output }.to(dtype)?;
        // Any attribute may name the patient.
        if input.file().format() == Format::Hdf5 && output.format() == Format::Hdf5 && !self.anonymise {
            copy_attributes(input.file(), &input.entry().name, &mut writer, output.name())?;
        }
        run.finish(writer)?;

        note_all(&remarks);
        if output.format() == Format::Cfl && !dtype.widens_to(DType::C32) {
            note(format!("a .cfl holds single precision, so the {dtype} values were rounded"));
        }
        if output.is_picture() && output.picture.is_some() {
            note("these are not pixels, so their magnitude was windowed as `show` does");
        }
        Ok(())
    }

    /// The remarks of `export`, and what becomes of its axes in `format`.
    fn remarks_on(&self, export: &Export, format: Format) -> Vec<String> {
        let mut remarks = export.remarks.clone();
        let shape = export.array.shape();
        let (space, later) = shape.split_at(shape.len().min(3));
        let moves_into_space = self.squeeze && space.contains(&1) && later.iter().any(|&len| len > 1);
        if moves_into_space && export.geometry.is_some() && format == Format::Nifti {
            remarks.push(
                "warning: --squeeze puts a later axis where NIfTI has space, so its step reads as millimetres and the orientation is lost".into(),
            );
        }
        if let Some(axes) = &export.axes {
            let kept = axes.as_slice().iter().zip(shape).filter(|&(_, &len)| len > 1 || !self.squeeze);
            let names: Vec<String> = kept.map(|(axis, _)| Axis::to_string(axis)).collect();
            remarks.push(format!("the k-space has the axes {}", names.join(",").trim_end_matches(",_")));
        }
        remarks
    }

    /// The output's geometry, for an input of `shape` that has a `given` one or none.
    fn geometry(&self, given: Option<Geometry>, shape: &[usize]) -> Option<Geometry> {
        let Some(mut geometry) = given else {
            return self.voxel_size.as_deref().map(Geometry::new);
        };
        if self.squeeze {
            geometry = geometry::squeezed(geometry, shape);
        }
        if let Some(steps) = &self.voxel_size {
            geometry = geometry::with_voxel_size(geometry, steps);
        }
        Some(geometry)
    }

    /// Refuses chunks that are too large for the memory limit. One is held whole while it is written, and once more while it is
    /// compressed.
    fn check_chunk(&self, shape: &[usize], dtype: DType, limit: u64) -> Result<()> {
        let Some(chunk) = &self.chunk else { return Ok(()) };
        let elements: f64 = chunk.iter().zip(shape).map(|(&side, &len)| side.min(len) as f64).product();
        let needed = (2.0 * elements * dtype.size() as f64) as u64;
        if needed <= UNCOUNTED_BYTES {
            return Ok(());
        }
        check_fits(&format!("chunks of {chunk:?} need"), needed, limit)
    }

    /// `output` with what the arguments say of how any array is stored there.
    fn with_storage(&self, mut output: Output) -> Result<Output> {
        let format = output.format();
        output.mat_version = self.mat_version;
        if let Some(level) = self.deflate {
            output.options = output.options.deflate(level);
        }
        if let Some(chunk) = &self.chunk {
            output.options = output.options.chunk(chunk);
        }
        output.options = self.raw.apply_to(output.options, format)?;
        Ok(output)
    }

    /// `output` with all that the arguments say of how `input` is stored there as `dtype`.
    fn configure(
        &self,
        mut output: Output,
        input: &Variable,
        dtype: DType,
        geometry: Option<Geometry>,
    ) -> Result<Output> {
        let format = output.format();
        output.default_name = own_name(input.file(), &input.entry().name, format);
        output = self.with_storage(output)?;
        if let Some(geometry) = geometry {
            output.options = output.options.geometry(geometry);
        }
        if self.voxel_size.is_some() && format != Format::Nifti {
            return Err(Error::invalid("--voxel-size is for NIfTI outputs"));
        }
        if are_pixels(format, dtype, input.shape()) {
            output.picture = None;
        }
        Ok(output)
    }
}

/// Whether an array of `dtype` and `shape` is what a picture in `format` holds: grey levels or colours, and for a GIF perhaps frames.
fn are_pixels(format: Format, dtype: DType, shape: &[usize]) -> bool {
    match format {
        Format::Png => matches!(dtype, DType::U8 | DType::U16) && matches!(shape, [_, _] | [_, _, 1..=4]),
        Format::Gif => dtype == DType::U8 && matches!(shape, [_, _] | [_, _, _, 3] | [_, _, 5..=usize::MAX]),
        _ => false,
    }
}

/// Gives `name` in `writer` the HDF5 attributes of the dataset or group `own` of `file`, and says which it cannot have.
fn copy_attributes(file: &File, own: &str, writer: &mut Writer, name: &str) -> Result<()> {
    for (attribute, value) in file.attributes(own)? {
        if let Attribute::Other(kind) = value {
            note(format!("the attribute '{attribute}' ({kind}) is not copied"));
        } else if let Err(error) = writer.set_attribute(name, &attribute, value) {
            note(format!("the attribute '{attribute}' is not copied: {error}"));
        }
    }
    Ok(())
}
