//! `larmor convert`.

use std::path::PathBuf;

use larmor::io::{Attribute, Format, Geometry, MatVersion, Raw, Variable, Writer};
use larmor::mri::ScanFile;
use larmor::stream::Pipeline;
use larmor::{Complex32, Complex64, DType, Element, Error, Inexact, NDArray, Order, Result};

use crate::data::Data;
use crate::dialects::Source;
use crate::output::Output;
use crate::run::{Options, Run};
use crate::values::above_memory_limit;
use crate::{dialects, input, note};

/// Like the buffers of readers and writers, this much is allowed beside any memory limit.
const TOLERATED_CHUNK_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The array, the scan or the series of images, as FILE or FILE:NAME
    input: PathBuf,
    /// Its copy, in the format that the extension names. FILE:NAME adds it to a MAT or HDF5 file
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
    #[arg(long, value_name = "1,64,64", value_delimiter = ',', value_parser = crate::values::count)]
    chunk: Option<Vec<usize>>,
    /// Compress HDF5, MAT or .nii.gz at this level
    #[arg(long, value_name = "0-9", value_parser = clap::value_parser!(u8).range(..=9))]
    deflate: Option<u8>,
    /// For NIfTI, in millimetres, and seconds for a fourth axis [default: the input's]
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',')]
    voxel_size: Option<Vec<f64>>,
    /// Write a scanner's file, or OpenCLIPER's, as OpenCLIPER's .mat, .cfl or .raw [default from its .mat to a .mat]
    #[arg(long, conflicts_with_all = ["dtype", "squeeze", "mat_version", "chunk", "deflate", "voxel_size", "shape"])]
    opencliper: bool,
    #[command(flatten)]
    raw: RawArguments,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Raw files")]
struct RawArguments {
    /// The input has no header, and this shape
    #[arg(long, value_name = "64,64", value_delimiter = ',', requires = "raw_type")]
    shape: Option<Vec<usize>>,
    /// Its element type
    #[arg(long, value_name = "TYPE", requires = "shape")]
    raw_type: Option<DType>,
    /// Whether the last index (c) or the first (f) runs fastest, in a raw input or output [default: c]
    #[arg(long, ignore_case = true)]
    order: Option<IndexOrder>,
    /// The byte order of a raw input or output [default: little]
    #[arg(long)]
    endian: Option<Endian>,
    /// The bytes before the input's first element
    #[arg(long, value_name = "BYTES", requires = "shape")]
    offset: Option<u64>,
    /// Let the input go on after its last element
    #[arg(long, requires = "shape")]
    allow_longer: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum IndexOrder {
    C,
    F,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Endian {
    Little,
    Big,
}

impl RawArguments {
    fn order(&self) -> Order {
        if self.order == Some(IndexOrder::F) { Order::ColumnMajor } else { Order::RowMajor }
    }

    fn is_big_endian(&self) -> bool {
        self.endian == Some(Endian::Big)
    }

    fn description(&self) -> Option<Raw> {
        let raw = Raw::new(self.raw_type?, (self.shape.as_ref()?, self.order())).big_endian(self.is_big_endian());
        Some(raw.offset(self.offset.unwrap_or(0)).allow_longer(self.allow_longer))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut run = Run::new(&arguments.options)?;
    let output = Output::new(&arguments.output)?;
    let mut source = if let Some(raw) = arguments.raw.description() {
        Source::bare(raw.open(&arguments.input)?.sole_variable()?)
    } else {
        let (path, name) = input::split(&arguments.input);
        match input::described(&path, name.as_deref())? {
            Some(file) if arguments.opencliper || arguments.keeps_container(&file, &output)? => {
                let remarks = dialects::save_for_opencliper(&file, &output, run.memory_limit())?;
                run.finish_all(|_| Ok(()))?;
                remarks.into_iter().for_each(note);
                return Ok(());
            }
            Some(file) => Source::described(file, &arguments.input, &output, run.memory_limit())?,
            None if arguments.opencliper => {
                return Err(Error::invalid(
                    "--opencliper takes an ISMRMRD, fastMRI or OpenCLIPER file, and no names of arrays",
                ));
            }
            None => Source::bare(input::open(&arguments.input)?),
        }
    };

    let shape = source.array.shape();
    let has_time_in_space = shape.iter().take(3).any(|&len| len == 1) && shape.iter().skip(3).any(|&len| len > 1);
    if arguments.squeeze && has_time_in_space && source.geometry.is_some() && output.format == Format::Nifti {
        source.remarks.push(
            "warning: --squeeze puts a later axis where NIfTI has space, so its step reads as millimetres and the orientation is lost".into(),
        );
    }
    let geometry = arguments.geometry(source.geometry.take(), source.array.shape());
    let mut input = source.array;
    if arguments.squeeze {
        input = input.clone().with_shape(&input::without_ones(input.shape()))?;
    }
    if let Some(mut axes) = source.axes {
        axes.retain(|&(_, len)| len > 1 || !arguments.squeeze);
        let names: Vec<String> = axes.iter().map(|(axis, _)| axis.to_string()).collect();
        source.remarks.push(format!("the k-space has the axes {}", names.join(",").trim_end_matches(",_")));
    }
    let dtype = arguments.dtype.unwrap_or(input.dtype());
    arguments.check_chunk(input.shape(), dtype, run.memory_limit())?;
    let output = arguments.configure(output, &input, dtype, geometry)?;
    let mut writer = Conversion { run: &mut run, input: &input, output: &output }.to(dtype)?;
    if [input.file().format(), output.format] == [Format::Hdf5; 2] {
        copy_attributes(&input, &mut writer, output.name())?;
    }
    run.finish(writer)?;
    source.remarks.into_iter().for_each(note);
    match output.format {
        Format::Cfl if !dtype.widens_to(DType::C32) => {
            note(format!("a .cfl holds single precision, so the {dtype} values were rounded"))
        }
        _ if output.is_picture() && output.picture.is_some() => {
            note("these are not pixels, so their magnitude was windowed as `show` does")
        }
        _ => {}
    }
    Ok(())
}

impl Arguments {
    /// Whether `output` is to be OpenCLIPER's container, as `file` is. That takes no options.
    fn keeps_container(&self, file: &ScanFile, output: &Output) -> Result<bool> {
        let is_plain = (self.dtype, self.squeeze, self.mat_version, &self.chunk, self.deflate, &self.voxel_size)
            == (None, false, None, &None, None, &None);
        Ok(is_plain && !output.has_name() && dialects::is_between_containers(file, output)?)
    }

    /// A chunk is held whole while it is written, and once more while it is compressed.
    fn check_chunk(&self, shape: &[usize], dtype: DType, limit: u64) -> Result<()> {
        let Some(chunk) = &self.chunk else { return Ok(()) };
        let elements: f64 = chunk.iter().zip(shape).map(|(&side, &len)| side.min(len) as f64).product();
        let needed = (2.0 * elements * dtype.size() as f64) as u64;
        if needed > limit.max(TOLERATED_CHUNK_BYTES) {
            return Err(above_memory_limit(&format!("chunks of {chunk:?} need"), needed, limit));
        }
        Ok(())
    }

    fn configure(
        &self,
        mut output: Output,
        input: &Variable,
        dtype: DType,
        geometry: Option<Geometry>,
    ) -> Result<Output> {
        output.default_name = own_name(input, output.format);
        output.mat_version = self.mat_version;
        let mut options = output.options;
        if let Some(level) = self.deflate {
            options = options.deflate(level);
        }
        if let Some(chunk) = &self.chunk {
            options = options.chunk(chunk);
        }
        if let Some(geometry) = geometry {
            options = options.geometry(geometry);
        }
        if output.format == Format::Raw {
            options = options.order(self.raw.order()).big_endian(self.raw.is_big_endian());
        } else if self.raw.shape.is_none() && (self.raw.order.is_some() || self.raw.endian.is_some()) {
            return Err(Error::invalid(
                "--order and --endian are for a raw output, or a raw input with --shape and --raw-type",
            ));
        }
        if self.voxel_size.is_some() && output.format != Format::Nifti {
            return Err(Error::invalid("--voxel-size is for NIfTI outputs"));
        }
        output.options = options;
        let are_pixels = matches!(
            (output.format, dtype, input.shape()),
            (Format::Png, DType::U8 | DType::U16, [_, _] | [_, _, 1..=4])
                | (Format::Gif, DType::U8, [_, _] | [_, _, _, 3] | [_, _, 5..=usize::MAX])
        );
        output.picture = output.picture.filter(|_| !are_pixels);
        Ok(output)
    }

    /// The `given` one of an input of `shape`, for the axes that are left, with any new voxel size.
    fn geometry(&self, given: Option<Geometry>, shape: &[usize]) -> Option<Geometry> {
        let Some(mut geometry) = given else {
            return self.voxel_size.as_deref().map(Geometry::new);
        };
        let own = geometry.voxel_size.clone();
        let is_kept = |&axis: &usize| !self.squeeze || shape[axis] != 1;
        let mut axes: Vec<usize> = (0..own.len()).filter(is_kept).collect();
        geometry.voxel_size = axes.iter().map(|&axis| own[axis]).collect();
        // An axis of space that is dropped keeps its direction, unless another axis takes its place.
        let is_spatial = (0..shape.len()).filter(is_kept).take(3).all(|axis| axis < 3);
        axes.extend((0..3).filter(|axis| !axes.contains(axis)).collect::<Vec<_>>());
        geometry.affine = geometry
            .affine
            .filter(|_| is_spatial)
            .map(|rows| rows.map(|row| [row[axes[0]], row[axes[1]], row[axes[2]], row[3]]));
        for (axis, &step) in self.voxel_size.iter().flatten().enumerate() {
            geometry.voxel_size.resize(geometry.voxel_size.len().max(axis + 1), 1.0);
            geometry.voxel_size[axis] = step;
            if let Some(rows) = geometry.affine.as_mut().filter(|_| axis < 3) {
                let length = rows.iter().map(|row| row[axis] * row[axis]).sum::<f64>().sqrt();
                rows.iter_mut().filter(|_| length > 0.0).for_each(|row| row[axis] *= step / length);
            }
        }
        Some(geometry)
    }
}

/// The last part of the input's name, if `format` allows it.
pub fn own_name(input: &Variable, format: Format) -> String {
    let last = input
        .entry()
        .name
        .rsplit(if input.file().format() == Format::Mat { '.' } else { '/' })
        .next()
        .unwrap_or_default();
    let is_word = last.starts_with(|c: char| c.is_ascii_alphabetic())
        && last.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && last.len() < 64 || [input.file().format(), format] == [Format::Hdf5; 2] {
        last.to_owned()
    } else {
        String::new()
    }
}

fn copy_attributes(input: &Variable, writer: &mut Writer, name: &str) -> Result<()> {
    for (attribute, value) in input.file().attributes(&input.entry().name)? {
        match value {
            Attribute::Other(kind) => note(format!("the attribute '{attribute}' ({kind}) is not copied")),
            value => writer
                .set_attribute(name, &attribute, value)
                .unwrap_or_else(|error| note(format!("the attribute '{attribute}' is not copied: {error}"))),
        }
    }
    Ok(())
}

/// It is all host work, so no device is opened.
struct Conversion<'a, 'b> {
    run: &'a mut Run<'b>,
    input: &'a Variable,
    output: &'a Output,
}

impl Conversion<'_, '_> {
    fn to(mut self, dtype: DType) -> Result<Writer> {
        macro_rules! integers {
            ($($variant:ident $type:ty),*) => {
                match dtype {
                    $(DType::$variant => self.check_range(dtype, <$type>::MIN as f64, <$type>::MAX as f64).and_then(|()| self.copy::<$type>()),)*
                    DType::F32 if self.input.dtype() == DType::F64 => self.round::<f64, f32>(),
                    DType::C32 if matches!(self.input.dtype(), DType::F64 | DType::C64) => self.round::<Complex64, Complex32>(),
                    DType::F32 => self.copy::<f32>(),
                    DType::F64 => self.copy::<f64>(),
                    DType::C32 => self.copy::<Complex32>(),
                    DType::C64 => self.copy::<Complex64>(),
                    other => Err(Error::invalid(format!("{other} cannot be converted to"))),
                }
            };
        }
        integers!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64)
    }

    fn load<T: Element>(&mut self, working: f64) -> Result<Data<T>> {
        let pipeline = Pipeline::new(self.input).footprint(working, 1.0).max_memory(self.run.memory_limit());
        self.run.stage("read", |_| Data::load(self.input, pipeline))
    }

    fn copy<T: Element>(&mut self) -> Result<Writer> {
        self.load::<T>(1.0)?.write(self.run, self.output, &mut |_, array| Ok(array))
    }

    fn round<T: Inexact, U: Inexact>(&mut self) -> Result<Writer> {
        self.load::<T>(1.5)?.write(self.run, self.output, &mut |_, array| {
            let rounded: NDArray<U> = array.cast().eval()?;
            match array.is_finite().greater(rounded.is_finite()).sum(..).item()? {
                0 => Ok(rounded),
                _ => Err(Error::invalid(format!("the input has values that are too large for {}", U::DTYPE))),
            }
        })
    }

    /// A cast that wraps or saturates would give a wrong image.
    fn check_range(&mut self, dtype: DType, least: f64, greatest: f64) -> Result<()> {
        if self.input.dtype().widens_to(dtype) || self.input.dtype().is_complex() || self.input.shape().contains(&0) {
            return Ok(());
        }
        self.load::<f64>(1.0)?.survey(self.run, &mut |_, array| match [array.min(..).item()?, array.max(..).item()?]
            .into_iter()
            .find(|value| !(least..greatest + 1.0).contains(&value.trunc()))
        {
            Some(value) => Err(Error::invalid(format!("the input has the value {value}, which {dtype} cannot hold"))),
            None => Ok(array),
        })
    }
}
