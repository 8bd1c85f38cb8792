//! The `.cfl` pair, whose header is the bare line `width height [depth] coils frames 1`, and its companions: the maps and the mask
//! in files beside it. A stem is the path that all their names start with.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::path::{Path, PathBuf};

use super::dims::Dims;
use super::output::{COIL, Mask, Output, TIME};
use super::stored::{DataKind, Stored};
use crate::io::{self, Drafts, File, Raw, Variable};
use crate::mri::Axis;
use crate::{ArrayRef, Complex32, DType, Element, Error, NDArray, Order, Result};

const MAPS: &str = "_SensitivityMaps.cfl";
const ROW_MASK: &str = "_SamplingMasks.u32";
const PIXEL_MASK: &str = "_SamplingMasks.u8";
/// What the names of the companions end in.
pub(super) const ENDINGS: [&str; 3] = [MAPS, ROW_MASK, PIXEL_MASK];

/// The path that is `stem` followed by `ending`.
pub(super) fn with_ending(stem: &Path, ending: &str) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The maps and the masks that lie beside `stem`.
pub(super) fn companions(stem: &Path) -> Vec<PathBuf> {
    ENDINGS.iter().map(|ending| with_ending(stem, ending)).filter(|path| path.exists()).collect()
}

/// What `file` and its companions hold, if it has OpenCLIPER's header.
pub(super) fn read(file: &File) -> Result<Option<Stored>> {
    let Some((stem, lengths)) = io::bare_header(file.path()) else { return Ok(None) };
    let coils = lengths[lengths.len() - 3];
    let kind = if coils == 0 { DataKind::Images } else { DataKind::Unknown };
    let shape: Vec<usize> = lengths[..lengths.len() - 1].iter().map(|&len| len.max(1)).collect();
    with_companions(file.sole_variable()?.with_shape(&shape)?, &stem, kind).map(Some)
}

/// Joins `data` of width × height × [depth] × coils × frames with the companions of `stem`. Images have none.
pub(super) fn with_companions(data: Variable, stem: &Path, kind: DataKind) -> Result<Stored> {
    let dims = Dims::of_raw_data(data.shape());
    let mut mask = None;
    let mut maps = None;
    if kind != DataKind::Images {
        mask = read_mask(stem, &dims)?;
        maps = open_companion(stem, MAPS, DType::C32, dims.shape_without(&[Axis::Time]))?;
    }
    let axes = dims.axes()?;
    let data = data.with_shape(&dims.shape_without(&[]))?;
    Ok(Stored { data, axes, kind, maps, mask, has_trajectories: false })
}

/// Reads the mask of rows or of pixels beside `stem`, if there is one.
fn read_mask(stem: &Path, dims: &Dims) -> Result<Option<NDArray<u32>>> {
    let rows = open_companion(stem, ROW_MASK, DType::U32, dims.shape_without(&[Axis::X, Axis::Coil]))?;
    let pixels = open_companion(stem, PIXEL_MASK, DType::U8, dims.shape_without(&[Axis::Coil]))?;
    if rows.is_some() && pixels.is_some() {
        return Err(Error::invalid(format!("both {ROW_MASK} and {PIXEL_MASK} lie beside it; remove one")));
    }
    let Some(mask) = rows.or(pixels) else { return Ok(None) };
    mask.read::<u32>()?.not_equal(0).eval().map(Some)
}

/// Opens the companion with `ending`, if there is one. It has no header, so its type and its shape are given.
fn open_companion(stem: &Path, ending: &str, dtype: DType, shape: Vec<usize>) -> Result<Option<Variable>> {
    let path = with_ending(stem, ending);
    if !path.exists() {
        return Ok(None);
    }
    Raw::new(dtype, (shape, Order::ColumnMajor)).open(&path)?.sole_variable().map(Some)
}

/// Drafts a pair and its companions.
pub(super) fn write(path: &Path, output: &Output) -> Result<Drafts> {
    let stem = path.with_extension("");
    let shape = output.shape;
    let mut writer = io::Writer::with_format(&with_ending(&stem, ".cfl"), io::Format::Raw);
    let mut data = writer.write_blocks::<Complex32>("", shape, &width_fastest())?;
    for block in output.frames()? {
        let frames = (output.read)(&block)?;
        data.write(&block.start, &frames)?;
    }
    data.finish()?;

    let mut drafts = Drafts::default();
    writer.finish_into(&mut drafts)?;
    draft_companions(&mut drafts, &stem, output)?;
    let lengths: Vec<String> =
        output.size().iter().chain(&[shape[COIL], shape[TIME], 1]).map(usize::to_string).collect();
    drafts.bytes(with_ending(&stem, ".hdr"), format!("{}\n", lengths.join(" ")).as_bytes())?;
    Ok(drafts)
}

/// Adds the maps and the mask of `output` to `drafts`, and refuses to leave an earlier scan's beside them.
pub(super) fn draft_companions(drafts: &mut Drafts, stem: &Path, output: &Output) -> Result<()> {
    let companions = [
        (MAPS, output.maps.is_some()),
        (ROW_MASK, matches!(output.mask, Some(Mask::Rows(_)))),
        (PIXEL_MASK, matches!(output.mask, Some(Mask::Pixels(_)))),
    ];
    for (ending, is_written) in companions {
        let path = with_ending(stem, ending);
        if !is_written && path.exists() {
            return Err(Error::file(
                &path,
                "it would be taken to belong to the new files; remove it, or use another name",
            ));
        }
    }

    if let Some(maps) = &output.maps {
        draft_raw(drafts, &with_ending(stem, MAPS), maps)?;
    }
    match &output.mask {
        Some(Mask::Rows(rows)) => draft_raw(drafts, &with_ending(stem, ROW_MASK), rows),
        Some(Mask::Pixels(pixels)) => draft_raw(drafts, &with_ending(stem, PIXEL_MASK), pixels),
        None => Ok(()),
    }
}

/// Adds to `drafts` a file of `array` without a header, and with the width fastest.
pub(super) fn draft_raw<T: Element>(drafts: &mut Drafts, path: &Path, array: &ArrayRef<T>) -> Result<()> {
    let mut writer = io::Writer::with_format(path, io::Format::Raw);
    writer.write_with("", array, &width_fastest())?;
    writer.finish_into(drafts)
}

/// The options that store an array with its first axis, which is the width, running fastest.
fn width_fastest() -> io::SaveOptions {
    io::SaveOptions::default().order(Order::ColumnMajor)
}
