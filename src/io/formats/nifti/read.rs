//! Reading NIfTI and Analyze files.

use std::path::Path;

use rayon::prelude::*;

use super::header::{self, CODES, Header, MOST_AXES};
use super::pair;
use super::read_geometry::geometry;
use crate::array::{RawArray, cast};
use crate::io::bytes::{ByteSource, Section, StoredType};
use crate::io::common::{Content, Entry, Fault, FileResult, Geometry, Limits, Selection, refuse};
use crate::io::interface::{ExtraBytes, Listing, Packed, Reader};
use crate::layout::Layout;
use crate::{DType, Float, Order};

/// The codes of the data types whose voxels are three or four bytes of colour.
const RGB: i32 = 128;
const RGBA: i32 = 2304;
/// The intents that mark a CIFTI file, which holds a matrix rather than an image.
const CIFTI_INTENTS: std::ops::Range<f64> = 3000.0..3100.0;
const NUMBERS_PER_TASK: usize = 1 << 16;

/// The reader of a file's one image.
struct Nifti {
    data: Packed,
    /// `None` if the stored numbers are the values themselves.
    scaling: Option<Scaling>,
    geometry: Geometry,
}

/// The line that turns a stored number into its value.
#[derive(Clone, Copy)]
struct Scaling {
    slope: f64,
    intercept: f64,
}

/// Lists the image whose header is at the start of the file `path`.
pub(super) fn list(path: &Path, limits: &Limits) -> FileResult<Listing> {
    let open = |path: &Path| ByteSource::maybe_gzip(Section::open(path)?, limits);
    let source = open(path)?;
    let Some(header) = Header::recognise(&source.head(header::MOST_BYTES)?).filter(Header::is_complete) else {
        refuse!("the NIfTI header is truncated or damaged");
    };
    let [offset] = header.get(header::DATA_OFFSET);
    if !(0.0..1e18).contains(&offset) {
        refuse!("the NIfTI header is damaged: the data start at byte {offset}");
    }

    if header.has_data() {
        // Some writers leave the offset 0.
        let start = (offset as u64).max(header.first_data_offset());
        return list_data(&header, source, start);
    }
    let image = pair::other_file(path, "img");
    let listing = open(&image).and_then(|source| list_data(&header, source, offset as u64));
    listing.map_err(|fault| Fault::Complete(fault.at(&image)))
}

/// Lists the image that `header` describes, whose numbers are in `source` from `start` on.
fn list_data(header: &Header, source: ByteSource, start: u64) -> FileResult<Listing> {
    let mut shape = shape(header)?;
    let geometry = geometry(header, shape.len());

    let code = header.get::<1>(header::DATA_TYPE)[0] as i32;
    let is_colour = code == RGB || code == RGBA;
    let mut fastest_first = Order::ColumnMajor.fastest_first(shape.len());
    let dtype = match CODES.iter().find(|(known, _)| *known == code) {
        Some(&(_, dtype)) => dtype,
        None if is_colour => {
            // The channels become a last axis, though they run fastest.
            fastest_first.insert(0, shape.len());
            shape.push(if code == RGB { 3 } else { 4 });
            DType::U8
        }
        None => refuse!("its NIfTI data type {code} is not one that larmor has"),
    };
    let layout = Layout::packed_in_sequence(&shape, &fastest_first)?;
    let data = Packed { source, start, stored: StoredType::new(dtype, header.big_endian), layout };
    data.check_length(ExtraBytes::Allowed)?;

    let scaling = if is_colour { None } else { scaling(header)? };
    let mut entry = data.entry(Order::ColumnMajor);
    if scaling.is_some() {
        entry.content = Content::Numeric(double_precision(dtype));
        entry.unscaled = Some(dtype);
    }
    Ok(Listing::new(vec![entry], Nifti { data, scaling, geometry }))
}

fn shape(header: &Header) -> FileResult<Vec<usize>> {
    let [rank, lengths @ ..] = header.get::<{ MOST_AXES + 1 }>(header::DIMENSIONS);
    let lengths = match lengths.get(..rank as usize) {
        Some(used) if rank > 0.0 && used.iter().all(|&len| len >= 0.0) => used,
        _ => refuse!("the NIfTI header is damaged: it has {rank} axes, of the lengths {lengths:?}"),
    };
    // CIFTI keeps its matrix after the four axes of space and time.
    let [intent] = header.get(header::INTENT);
    let is_cifti = CIFTI_INTENTS.contains(&intent) && lengths.len() > 4 && lengths[..4] == [1.0; 4];
    let lengths = if is_cifti { &lengths[4..] } else { lengths };
    Ok(lengths.iter().map(|&len| len as usize).collect())
}

/// The header's scaling, unless it states none or one that changes nothing.
fn scaling(header: &Header) -> FileResult<Option<Scaling>> {
    let [slope, intercept] = header.get(header::SCALING);
    if !slope.is_finite() || slope == 0.0 || [slope, intercept] == [1.0, 0.0] {
        return Ok(None);
    }
    if !intercept.is_finite() {
        refuse!("the NIfTI header is damaged: its slope is {slope}, and its intercept {intercept}");
    }
    Ok(Some(Scaling { slope, intercept }))
}

fn double_precision(dtype: DType) -> DType {
    if dtype.is_complex() { DType::C64 } else { DType::F64 }
}

impl Reader for Nifti {
    fn read(&self, index: usize, entry: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let Some(scaling) = self.scaling else { return self.data.read(index, entry, selection, dtype) };
        let stored = self.data.stored.dtype();
        let scales_in_place = !dtype.is_integer() && stored.widens_to(dtype);
        let working = if scales_in_place { dtype } else { double_precision(stored) };
        let (mut block, layout) = self.data.read_selection(selection, working)?;

        // The standard scales both parts of a complex number. Real numbers that are read as complex have only one.
        let step = working.scalars() / stored.scalars();
        match working.real() {
            DType::F32 => scale::<f32>(block.bytes_mut(), step, scaling),
            _ => scale::<f64>(block.bytes_mut(), step, scaling),
        }
        if working != dtype {
            block = StoredType::native(working).convert(block.bytes(), dtype)?;
        }
        Ok(RawArray::from_host(block, layout))
    }

    fn geometry(&self) -> Option<&Geometry> {
        Some(&self.geometry)
    }
}

/// Scales every `step`th of the `numbers`, which are the bytes of values of `F`.
fn scale<F: Float>(numbers: &mut [u8], step: usize, Scaling { slope, intercept }: Scaling) {
    bytemuck::cast_slice_mut::<u8, F>(numbers).par_chunks_mut(NUMBERS_PER_TASK).for_each(|numbers| {
        for number in numbers.iter_mut().step_by(step) {
            *number = cast(cast::<F, f64>(*number) * slope + intercept);
        }
    });
}
