//! The raw series: a file `<prefix><W>x<H>[x<D>]_coil00_frame00.raw` for each coil and frame. Images have no coil in their names.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::output::{COIL, Output, TIME};
use super::pair;
use super::stored::{DataKind, Stored};
use crate::io::{Drafts, Raw, Variable};
use crate::layout::Block;
use crate::{Complex32, DType, Error, NDArray, Order, Result};

/// What the names of a series' files have in common.
struct Series {
    /// The path that they all start with, which ends in the size.
    stem: PathBuf,
    has_coils: bool,
}

/// Which file of a series is meant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    frame: usize,
    coil: usize,
}

/// What the name of one of its files says of a series.
struct ParsedName {
    series: Series,
    /// The digits before the first `x`. They end in the width, and may start with the last of the prefix.
    width_digits: String,
    /// The height, and the depth of a volume.
    other_lengths: Vec<usize>,
}

impl Series {
    fn path_of(&self, Member { frame, coil }: Member) -> PathBuf {
        let coil = if self.has_coils { format!("_coil{coil:02}") } else { String::new() };
        pair::with_ending(&self.stem, &format!("{coil}_frame{frame:02}.raw"))
    }

    /// Which member has a file whose name is the stem followed by `ending`, if any has.
    fn member_with(&self, ending: &str) -> Option<Member> {
        let (coil, frame) = ending.strip_suffix(".raw")?.split_once("_frame")?;
        let frame: u16 = frame.parse().ok()?;
        let coil: u16 = if self.has_coils {
            coil.strip_prefix("_coil")?.parse().ok()?
        } else if coil.is_empty() {
            0
        } else {
            return None;
        };
        Some(Member { frame: frame.into(), coil: coil.into() })
    }

    /// The files of the series that are in its folder.
    fn files(&self) -> Result<BTreeMap<Member, PathBuf>> {
        let folder = self.stem.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let start = self.stem.file_name().unwrap_or_default().to_string_lossy();
        let mut files = BTreeMap::new();
        for entry in folder.read_dir().map_err(|cause| Error::io(folder, cause))? {
            let name = entry.map_err(|cause| Error::io(folder, cause))?.file_name();
            if let Some(ending) = name.to_str().and_then(|name| name.strip_prefix(&*start))
                && let Some(member) = self.member_with(ending)
            {
                files.insert(member, self.stem.with_file_name(&name));
            }
        }
        Ok(files)
    }
}

impl ParsedName {
    /// Parses the name in `path`, if it is that of a series' file.
    fn new(path: &Path) -> Option<Self> {
        const PATTERN: &str = concat!(
            r"^(?<stem>.*?(?<width>[0-9]+)x(?<height>[0-9]{1,6})(?:x(?<depth>[0-9]{1,6}))?)",
            r"(?<coil>_coil[0-9]+)?_frame[0-9]+\.raw$"
        );
        let name = path.file_name()?.to_str().filter(|name| name.ends_with(".raw"))?;
        let parts = Regex::new(PATTERN).expect("the pattern is valid").captures(name)?;
        let length = |part: &str| parts.name(part)?.as_str().parse().ok();
        Some(Self {
            series: Series { stem: path.with_file_name(&parts["stem"]), has_coils: parts.name("coil").is_some() },
            width_digits: parts["width"].to_owned(),
            other_lengths: ["height", "depth"].into_iter().filter_map(length).collect(),
        })
    }

    /// The width, the height and any depth. A prefix may end in digits, so the `bytes` in a file tell where the width starts.
    fn size(&self, bytes: u64) -> Vec<usize> {
        let elements = bytes as usize / size_of::<Complex32>();
        let width = match elements.checked_div(self.other_lengths.iter().product()) {
            Some(width) if width > 0 && self.width_digits.ends_with(&width.to_string()) => width,
            _ => self.width_digits.parse().unwrap_or(0),
        };
        [&[width][..], &self.other_lengths].concat()
    }
}

/// All files of the series that `path` is in, with its companions, if it is in one.
pub(super) fn files(path: &Path) -> Vec<PathBuf> {
    let Some(ParsedName { series, .. }) = ParsedName::new(path) else { return Vec::new() };
    series.files().unwrap_or_default().into_values().chain(pair::companions(&series.stem)).collect()
}

/// What the series holds that `path` is in, if its name is that of a series' file.
pub(super) fn read(path: &Path) -> Result<Option<Stored>> {
    let Some(name) = ParsedName::new(path) else { return Ok(None) };
    let size = name.size(path.metadata().map_err(|cause| Error::io(path, cause))?.len());
    let series = name.series;

    let files = series.files()?;
    let frames = files.keys().map(|member| member.frame + 1).max().unwrap_or(1);
    let coils = files.keys().map(|member| member.coil + 1).max().unwrap_or(1);
    let mut members = (0..frames).flat_map(|frame| (0..coils).map(move |coil| Member { frame, coil }));
    if let Some(missing) = members.find(|member| !files.contains_key(member)) {
        return Err(Error::invalid(format!("its series lacks the file {}", series.path_of(missing).display())));
    }

    // Opening a file checks its length.
    let raw = Raw::new(DType::C32, (&size, Order::ColumnMajor));
    for file in files.values() {
        drop(raw.open(file)?);
    }

    let shape = crate::shape![&size, coils, frames].with_order(Order::ColumnMajor);
    let axes_of_space = Vec::from_iter(0..size.len());
    let data = Variable::computed(path, shape, &axes_of_space, move |block| read_block(&files, &raw, block));
    let kind = if series.has_coils { DataKind::Kspace } else { DataKind::Images };
    pair::with_companions(data, &series.stem, kind).map(Some)
}

/// Reads those of `files` that are in `block`, whose last two axes are the coils and the frames. Each file is laid out as `raw` says.
fn read_block(files: &BTreeMap<Member, PathBuf>, raw: &Raw, block: &Block) -> Result<NDArray<Complex32>> {
    let coil_axis = block.shape.len() - 2;
    let frame_axis = block.shape.len() - 1;
    let coils = block.range(coil_axis);
    let frames = block.range(frame_axis);

    let mut all = NDArray::<Complex32>::zeros((&block.shape, Order::ColumnMajor))?;
    for (member, file) in files {
        if coils.contains(&member.coil) && frames.contains(&member.frame) {
            let frame = all.view_mut().index_axis(frame_axis, member.frame - frames.start)?;
            let mut slot = frame.index_axis(coil_axis, member.coil - coils.start)?;
            slot.assign(&raw.open(file)?.read::<Complex32>("")?)?;
        }
    }
    Ok(all)
}

/// Drafts a series and its companions. Their names start with `path` without its extension.
pub(super) fn write(path: &Path, output: &Output) -> Result<Drafts> {
    let size: Vec<String> = output.size().iter().map(usize::to_string).collect();
    let stem = pair::with_ending(&path.with_extension(""), &size.join("x"));
    let series = Series { stem, has_coils: !output.has_images };
    let coils = output.shape[COIL];
    for (member, earlier) in series.files()? {
        if member.frame >= output.shape[TIME] || member.coil >= coils {
            return Err(Error::file(
                &earlier,
                "it would be taken to belong to the new series; remove it, or use another name",
            ));
        }
    }

    let mut drafts = Drafts::default();
    for block in output.frames()? {
        let part = (output.read)(&block)?;
        for (place, frame) in block.range(TIME).enumerate() {
            for coil in 0..coils {
                let image = part.view().index_axis(TIME, place)?.index_axis(COIL, coil)?;
                pair::draft_raw(&mut drafts, &series.path_of(Member { frame, coil }), &image)?;
                drafts.close()?;
            }
        }
    }
    pair::draft_companions(&mut drafts, &series.stem, output)?;
    Ok(drafts)
}
