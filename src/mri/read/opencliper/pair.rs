//! The `.cfl` pair, whose header is the bare line `width height [depth] coils frames 1`, and the files beside it.

use std::path::{Path, PathBuf};

use super::{COIL, Contents, Mask, Stored, TIME};
use crate::io::{self, Drafts, File, Raw, Variable};
use crate::mri::{Axis, AxisNames};
use crate::{ArrayRef, Complex32, DType, Element, Error, Order, Result};

const MAPS: &str = "_SensitivityMaps.cfl";
const ROW_MASK: &str = "_SamplingMasks.u32";
const PIXEL_MASK: &str = "_SamplingMasks.u8";
pub(super) const ENDINGS: [&str; 3] = [MAPS, ROW_MASK, PIXEL_MASK];

fn beside(stem: &Path, ending: &str) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The maps and the masks that lie beside `stem`.
pub(super) fn companions(stem: &Path) -> Vec<PathBuf> {
    ENDINGS.iter().map(|ending| beside(stem, ending)).filter(|path| path.exists()).collect()
}

pub(super) fn read(file: &File) -> Result<Option<Stored>> {
    let Some((stem, lengths)) = io::bare_header(file.path()) else { return Ok(None) };
    let (coils, lengths) = (lengths[lengths.len() - 3], lengths.iter().map(|&len| len.max(1)).collect::<Vec<_>>());
    let data = file.sole_variable()?.with_shape(&lengths[..lengths.len() - 1])?;
    with_companions(data, &stem, (coils == 0).then_some(true)).map(Some)
}

/// For `data` of width × height × [depth] × coils × frames, with what lies beside `stem`. Unless there are several, the
/// coils and the frames get no axis.
pub(super) fn with_companions(data: Variable, stem: &Path, has_images: Option<bool>) -> Result<Stored> {
    let (&[.., coils, frames], space) = (data.shape(), data.shape().len() - 2) else {
        unreachable!("the caller gave it these axes")
    };
    let further = [(Axis::Coil, coils), (Axis::Time, frames)].into_iter().filter(|&(_, len)| len > 1);
    let sides: Vec<(Axis, usize)> =
        [Axis::X, Axis::Y, Axis::Z].into_iter().zip(data.shape()[..space].iter().copied()).chain(further).collect();
    let shape = |without: &[Axis]| -> Vec<usize> {
        sides.iter().map(|&(axis, len)| if without.contains(&axis) { 1 } else { len }).collect()
    };
    let open = |ending: &str, dtype: DType, without: &[Axis]| {
        let (path, raw) = (beside(stem, ending), Raw::new(dtype, (shape(without), Order::ColumnMajor)));
        (has_images != Some(true) && path.exists()).then(|| raw.open(&path)?.sole_variable()).transpose()
    };
    let mask = match (open(ROW_MASK, DType::U32, &[Axis::X, Axis::Coil])?, open(PIXEL_MASK, DType::U8, &[Axis::Coil])?)
    {
        (Some(_), Some(_)) => {
            return Err(Error::invalid(format!("both {ROW_MASK} and {PIXEL_MASK} lie beside it; remove one")));
        }
        (rows, pixels) => rows.or(pixels).map(|mask| mask.read::<u32>()?.not_equal(0).eval()).transpose()?,
    };
    Ok(Stored {
        maps: open(MAPS, DType::C32, &[Axis::Time])?,
        mask,
        axes: AxisNames::new(&sides.iter().map(|side| side.0).collect::<Vec<_>>())?,
        data: data.with_shape(&shape(&[]))?,
        has_images,
        has_trajectories: false,
    })
}

pub(super) fn write(path: &Path, contents: &Contents) -> Result<Drafts> {
    let stem = path.with_extension("");
    let shape = contents.shape;
    let mut writer = io::Writer::with_format(&beside(&stem, ".cfl"), io::Format::Raw);
    let mut data = writer.write_blocks::<Complex32>("", shape, &width_fastest())?;
    for block in contents.frames()? {
        let frames = (contents.read)(&block)?;
        data.write(&block.start, &frames)?;
    }
    data.finish()?;

    let mut drafts = Drafts::default();
    writer.finish_into(&mut drafts)?;
    draft_companions(&mut drafts, &stem, contents)?;
    let lengths: Vec<String> =
        contents.size().iter().chain(&[shape[COIL], shape[TIME], 1]).map(usize::to_string).collect();
    drafts.bytes(beside(&stem, ".hdr"), format!("{}\n", lengths.join(" ")).as_bytes())?;
    Ok(drafts)
}

pub(super) fn draft_companions(drafts: &mut Drafts, stem: &Path, contents: &Contents) -> Result<()> {
    let written = [
        (MAPS, contents.maps.is_some()),
        (ROW_MASK, matches!(contents.mask, Some(Mask::Rows(_)))),
        (PIXEL_MASK, matches!(contents.mask, Some(Mask::Pixels(_)))),
    ];
    if let Some((ending, _)) =
        written.into_iter().find(|&(ending, is_written)| !is_written && beside(stem, ending).exists())
    {
        return Err(Error::file(
            &beside(stem, ending),
            "it would be taken to belong to the new files; remove it, or use another name",
        ));
    }
    contents.maps.iter().try_for_each(|maps| draft(drafts, &beside(stem, MAPS), maps))?;
    match &contents.mask {
        Some(Mask::Rows(rows)) => draft(drafts, &beside(stem, ROW_MASK), rows),
        Some(Mask::Pixels(pixels)) => draft(drafts, &beside(stem, PIXEL_MASK), pixels),
        None => Ok(()),
    }
}

/// Without a header, and with the width fastest.
pub(super) fn draft<T: Element>(drafts: &mut Drafts, path: &Path, array: &ArrayRef<T>) -> Result<()> {
    let mut writer = io::Writer::with_format(path, io::Format::Raw);
    writer.write_with("", array, &width_fastest())?;
    writer.finish_into(drafts)
}

fn width_fastest() -> io::SaveOptions {
    io::SaveOptions::default().order(Order::ColumnMajor)
}
