//! Reading NIfTI and Analyze files.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::geometry::{Rotation, UntimedStep};
use super::header::{self, Header};
use super::{CODES, Geometry, MOST_AXES};
use crate::array::{RawArray, cast};
use crate::io::decode::Stored;
use crate::io::fault::{Fault, Parsed, refuse};
use crate::io::format::{extension, partner};
use crate::io::packed::Packed;
use crate::io::reader::{Listing, Reader};
use crate::io::section::Section;
use crate::io::selection::Selection;
use crate::io::source::Source;
use crate::io::{Content, Entry, Limits};
use crate::layout::Layout;
use crate::{DType, Float, Order};

const RGB: i32 = 128;
const RGBA: i32 = 2304;
const CIFTI_INTENTS: std::ops::Range<f64> = 3000.0..3100.0;

struct Nifti {
    data: Packed,
    /// The slope and the intercept, unless they change nothing.
    scaling: Option<[f64; 2]>,
    geometry: Geometry,
}

pub fn has_header(head: &[u8]) -> bool {
    Header::recognise(head).is_some()
}

/// The header of `path`, if that is the `.img` of a pair.
pub fn header_beside(path: &Path) -> Option<PathBuf> {
    extension(path).filter(|extension| extension == "img" || extension == "img.gz")?;
    Some(other_of_pair(path, "hdr")).filter(|header| header.is_file())
}

/// Either file may be gzipped.
fn other_of_pair(path: &Path, wanted: &str) -> PathBuf {
    let is_gzip = extension(path).is_some_and(|extension| extension.ends_with(".gz"));
    let plain = partner(&if is_gzip { path.with_extension("") } else { path.to_owned() }, wanted);
    let gzipped = plain.with_added_extension("gz");
    if gzipped.is_file() && (is_gzip || !plain.is_file()) { gzipped } else { plain }
}

pub fn list(path: &Path, limits: &Limits) -> Parsed<Listing> {
    let open = |path: &Path| Source::maybe_gzip(Section::open(path)?, limits);
    let source = open(path)?;
    let Some(header) = Header::recognise(&source.head(540)?).filter(Header::is_complete) else {
        refuse!("the NIfTI header is truncated or damaged");
    };
    let [offset] = header.get(header::DATA_OFFSET);
    if !(0.0..1e18).contains(&offset) {
        refuse!("the NIfTI header is damaged: the data start at byte {offset}");
    }
    if header.has_data() {
        // Some writers leave it 0.
        let start = (offset as u64).max(header.first_data_offset());
        return describe(&header, source, start);
    }
    let image = other_of_pair(path, "img");
    open(&image)
        .and_then(|source| describe(&header, source, offset as u64))
        .map_err(|fault| Fault::Complete(fault.at(&image)))
}

fn describe(header: &Header, source: Source, start: u64) -> Parsed<Listing> {
    let mut shape = shape(header)?;
    let geometry = geometry(header, shape.len());
    let code = header.get::<1>(header::DATA_TYPE)[0] as i32;
    let mut sequence = Order::ColumnMajor.fastest_first(shape.len());
    let dtype = match CODES.iter().find(|(known, _)| *known == code) {
        Some(&(_, dtype)) => dtype,
        None if code == RGB || code == RGBA => {
            sequence.insert(0, shape.len());
            shape.push(if code == RGB { 3 } else { 4 });
            DType::U8
        }
        None => refuse!("its NIfTI data type {code} is not one that larmor has"),
    };
    let layout = Layout::packed_in_sequence(&shape, &sequence)?;
    let data = Packed { source, start, stored: Stored::new(dtype, header.big_endian), layout };
    data.check_length(true)?;

    let [slope, intercept] = header.get(header::SCALING);
    let is_scaled =
        slope.is_finite() && slope != 0.0 && [slope, intercept] != [1.0, 0.0] && code != RGB && code != RGBA;
    if is_scaled && !intercept.is_finite() {
        refuse!("the NIfTI header is damaged: its slope is {slope}, and its intercept {intercept}");
    }
    let mut entry = data.entry(Order::ColumnMajor);
    if is_scaled {
        entry.content = Content::Numeric(if dtype.is_complex() { DType::C64 } else { DType::F64 });
        entry.unscaled = Some(dtype);
    }
    Ok((vec![entry], Box::new(Nifti { data, scaling: is_scaled.then_some([slope, intercept]), geometry })))
}

fn shape(header: &Header) -> Parsed<Vec<usize>> {
    let [rank, lengths @ ..] = header.get::<{ MOST_AXES + 1 }>(header::DIMENSIONS);
    let Some(lengths) =
        lengths.get(..rank as usize).filter(|lengths| rank > 0.0 && lengths.iter().all(|&len| len >= 0.0))
    else {
        refuse!("the NIfTI header is damaged: it has {rank} axes, of the lengths {lengths:?}");
    };
    // CIFTI keeps its matrix after the four axes of space and time.
    let is_cifti =
        CIFTI_INTENTS.contains(&header.get::<1>(header::INTENT)[0]) && lengths.len() > 4 && lengths[..4] == [1.0; 4];
    Ok(lengths[if is_cifti { 4 } else { 0 }..].iter().map(|&len| len as usize).collect())
}

fn geometry(header: &Header, rank: usize) -> Geometry {
    let [handedness, mut steps @ ..] = header.get::<{ MOST_AXES + 1 }>(header::STEPS);
    let is_stated = |step: f64| step.is_finite() && step != 0.0;
    let lacks_time_step = !is_stated(steps[3]);
    steps = steps.map(|step| if is_stated(step) { step.abs() } else { 1.0 });
    // Without a time step the voxel size ends with space, unless a later axis has a step worth keeping.
    let has_later_step = steps.iter().take(rank).skip(4).any(|&step| step != 1.0);
    let count = if lacks_time_step && !has_later_step { rank.min(3) } else { rank };
    let untimed = |units| (count > 3).then_some(UntimedStep { step: steps[3], units });
    if header.is_analyze() {
        return Geometry { untimed_step: untimed(0), ..Geometry::new(&steps[..count]) };
    }
    let units = header.get::<1>(header::UNITS)[0] as u8;
    let millimetres = match units & 0x07 {
        1 => 1e3,
        3 => 1e-3,
        _ => 1.0,
    };
    let [quaternion_space, affine_space] = header.get(header::SPACES);
    let (affine, space) = if affine_space > 0.0 {
        (Some(bytemuck::cast::<[f64; 12], _>(header.get(header::AFFINE))), affine_space)
    } else {
        let [b, c, d, origin @ ..] = header.get::<6>(header::QUATERNION);
        let rotation = Rotation { quaternion: [b, c, d], handedness: if handedness < 0.0 { -1.0 } else { 1.0 } };
        (
            (quaternion_space > 0.0).then(|| rotation.affine([steps[0], steps[1], steps[2]], origin)),
            quaternion_space.max(1.0),
        )
    };
    let time_units = if lacks_time_step { 0 } else { units & 0x38 };
    let seconds = match time_units {
        header::SECONDS => Some(1.0),
        header::MILLISECONDS => Some(1e-3),
        header::MICROSECONDS => Some(1e-6),
        _ => None,
    };
    let untimed_step = untimed(time_units).filter(|_| seconds.is_none());
    steps[..3].iter_mut().for_each(|step| *step *= millimetres);
    steps[3] *= seconds.unwrap_or(1.0);
    let affine = affine.map(|rows| rows.map(|row| row.map(|number| number * millimetres)));
    Geometry { voxel_size: steps[..count].to_vec(), affine, space: space as i32, untimed_step }
}

impl Reader for Nifti {
    fn read(&self, index: usize, entry: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
        let Some(scaling) = self.scaling else { return self.data.read(index, entry, selection, dtype) };
        let stored = self.data.stored.dtype();
        let is_direct = !dtype.is_integer() && stored.widens_to(dtype);
        let working = if is_direct {
            dtype
        } else if stored.is_complex() {
            DType::C64
        } else {
            DType::F64
        };
        let (mut block, layout) = self.data.read_selection(selection, working)?;
        // The standard scales both parts of a complex number. Real numbers that are read as complex have only one.
        let step = working.scalars() / stored.scalars();
        match working.real() {
            DType::F32 => scale::<f32>(block.bytes_mut(), step, scaling),
            _ => scale::<f64>(block.bytes_mut(), step, scaling),
        }
        if working != dtype {
            block = Stored::native(working).convert(block.bytes(), dtype)?;
        }
        Ok(RawArray::from_host(block, layout))
    }

    fn geometry(&self) -> Option<&Geometry> {
        Some(&self.geometry)
    }
}

fn scale<F: Float>(numbers: &mut [u8], step: usize, [slope, intercept]: [f64; 2]) {
    bytemuck::cast_slice_mut::<u8, F>(numbers).par_chunks_mut(1 << 16).for_each(|numbers| {
        numbers.iter_mut().step_by(step).for_each(|number| *number = cast(cast::<F, f64>(*number) * slope + intercept));
    });
}
