//! The raw series: a file `<prefix><W>x<H>[x<D>]_coil00_frame00.raw` for each coil and frame. Images have no coil in their names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};

use super::{COIL, Contents, TIME, pair};
use crate::io::{Drafts, Raw, Variable};
use crate::mri::read::Source;
use crate::{Complex32, DType, Error, NDArray, Order, Result};

/// The files of the series that `stem` starts the names of, by frame and coil.
fn members(stem: &Path, has_coils: bool) -> Result<BTreeMap<[usize; 2], PathBuf>> {
    let folder = stem.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (start, mut found) = (stem.file_name().unwrap_or_default().to_string_lossy(), BTreeMap::new());
    for entry in folder.read_dir().map_err(|cause| Error::io(folder, cause))? {
        let name = entry.map_err(|cause| Error::io(folder, cause))?.file_name();
        let place = name.to_str().and_then(|name| {
            let (coil, frame) = name.strip_prefix(&*start)?.strip_suffix(".raw")?.split_once("_frame")?;
            let coil = if has_coils {
                coil.strip_prefix("_coil")?.parse::<u16>().ok()?
            } else {
                coil.is_empty().then_some(0)?
            };
            Some([frame.parse::<u16>().ok()?, coil].map(usize::from))
        });
        found.extend(place.map(|place| (place, stem.with_file_name(name))));
    }
    Ok(found)
}

/// The stem, the width, the height, the depth and the coil in the name of a series' file.
fn name_parts(path: &Path) -> Option<Captures<'_>> {
    let name = path.file_name()?.to_str().filter(|name| name.ends_with(".raw"))?;
    let pattern = Regex::new(r"^(.*?([0-9]+)x([0-9]{1,6})(?:x([0-9]{1,6}))?)(_coil[0-9]+)?_frame[0-9]+\.raw$")
        .expect("the pattern is valid");
    pattern.captures(name)
}

/// All files of the series that `path` is in, if it is in one.
pub(super) fn files(path: &Path) -> Vec<PathBuf> {
    let Some(parts) = name_parts(path) else { return Vec::new() };
    let stem = path.with_file_name(&parts[1]);
    let members = members(&stem, parts.get(5).is_some()).unwrap_or_default();
    members.into_values().chain(pair::companions(&stem)).collect()
}

pub(in crate::mri::read) fn recognise(path: &Path) -> Result<Option<Box<dyn Source>>> {
    let Some(parts) = name_parts(path) else { return Ok(None) };
    let (stem, has_coils) = (path.with_file_name(&parts[1]), parts.get(5).is_some());
    let rest: Vec<usize> = [3, 4].into_iter().filter_map(|group| parts.get(group)?.as_str().parse().ok()).collect();
    // A prefix may end in digits, so the file's length tells where the width starts.
    let elements = path.metadata().map_err(|cause| Error::io(path, cause))?.len() as usize / size_of::<Complex32>();
    let by_length = elements
        .checked_div(rest.iter().product())
        .filter(|&width| width > 0 && parts[2].ends_with(&width.to_string()));
    let size = [&[by_length.or(parts[2].parse().ok()).unwrap_or(0)][..], &rest].concat();

    let (files, raw) = (members(&stem, has_coils)?, Raw::new(DType::C32, (&size, Order::ColumnMajor)));
    let [frames, coils] = [0, 1].map(|axis| files.keys().map(|place| place[axis] + 1).max().unwrap_or(1));
    if let Some([frame, coil]) =
        (0..frames * coils).map(|number| [number / coils, number % coils]).find(|place| !files.contains_key(place))
    {
        return Err(Error::invalid(format!(
            "its series lacks the file {}",
            member(&stem, has_coils.then_some(coil), frame).display()
        )));
    }
    files.values().try_for_each(|file| raw.open(file).map(drop))?;
    let (shape, space) = (crate::shape![&size, coils, frames].with_order(Order::ColumnMajor), size.len());
    let data = Variable::computed(path, shape, &Vec::from_iter(0..space), move |block| {
        let mut all = NDArray::<Complex32>::zeros((&block.shape, Order::ColumnMajor))?;
        for (&[frame, coil], file) in files
            .iter()
            .filter(|([frame, coil], _)| block.range(space).contains(coil) && block.range(space + 1).contains(frame))
        {
            let mut slot = all
                .view_mut()
                .index_axis(space + 1, frame - block.start[space + 1])?
                .index_axis(space, coil - block.start[space])?;
            slot.assign(&raw.open(file)?.read::<Complex32>("")?)?;
        }
        Ok(all)
    });
    Ok(Some(Box::new(pair::with_companions(data, &stem, Some(!has_coils))?)))
}

fn member(stem: &Path, coil: Option<usize>, frame: usize) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.push(format!("{}_frame{frame:02}.raw", coil.map_or(String::new(), |coil| format!("_coil{coil:02}"))));
    name.into()
}

pub(super) fn write(path: &Path, contents: &Contents) -> Result<Drafts> {
    let (mut stem, mut drafts) = (path.with_extension("").into_os_string(), Drafts::default());
    stem.push(contents.size().iter().map(usize::to_string).collect::<Vec<_>>().join("x"));
    let (stem, has_coils, [coils, frames]) =
        (PathBuf::from(stem), !contents.has_images, [COIL, TIME].map(|axis| contents.shape[axis]));
    if let Some((_, earlier)) =
        members(&stem, has_coils)?.into_iter().find(|&([frame, coil], _)| frame >= frames || coil >= coils)
    {
        return Err(Error::file(
            &earlier,
            "it would be taken to belong to the new series; remove it, or use another name",
        ));
    }
    for block in contents.frames()? {
        let part = (contents.read)(&block)?;
        for (place, frame) in block.range(TIME).enumerate() {
            for coil in 0..coils {
                let image = part.view().index_axis(TIME, place)?.index_axis(COIL, coil)?;
                pair::draft(&mut drafts, &member(&stem, has_coils.then_some(coil), frame), &image)?;
                drafts.close()?;
            }
        }
    }
    pair::draft_companions(&mut drafts, &stem, contents)?;
    Ok(drafts)
}
