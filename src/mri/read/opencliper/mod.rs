//! OpenCLIPER's files: its MAT container, its `.cfl` pair and its series of raw files. [`ScanFile`](crate::mri::ScanFile) reads
//! them.
//!
//! Their k-space has its origin at index 0, and their inverse FFT divides by N. It is converted on the way in and out, so that
//! the image is the same.

mod container;
mod origin;
mod pair;
mod save;
mod series;

use std::path::{Path, PathBuf};

pub use self::save::{image_writer, save_image, save_scan, save_stored_scan};
pub(super) use self::series::recognise as recognise_series;
use super::{Choices, Dialect, Source, Summary};
use crate::io::{File, Format, ReadBlock, Variable};
use crate::layout::Blocks;
use crate::mri::{AxisNames, Image, StoredScan};
use crate::{Complex32, Error, NDArray, Order, Result, View};

/// What any of the three forms holds. The maps and the mask have the data's axes.
struct Stored {
    data: Variable,
    axes: AxisNames,
    /// `None` if the form does not tell.
    has_images: Option<bool>,
    maps: Option<Variable>,
    mask: Option<NDArray<u32>>,
    has_trajectories: bool,
}

/// What is to be written, with the axes `x,y,z,coil,time` and then any further ones of time.
struct Contents<'a> {
    shape: &'a [usize],
    /// Is asked only for whole frames.
    read: ReadBlock<'a>,
    has_images: bool,
    maps: Option<View<'a, Complex32>>,
    mask: Option<Mask>,
}

enum Mask {
    /// 1 for each sampled row, with one column.
    Rows(NDArray<u32>),
    /// 255 for each sampled pixel.
    Pixels(NDArray<u8>),
}

const COIL: usize = 3;
const TIME: usize = 4;
/// Small frames are written together, up to this many elements.
const BLOCK_ELEMENTS: usize = 1 << 17;

pub(super) fn recognise(file: &File) -> Result<Option<Box<dyn Source>>> {
    let stored = match file.format() {
        Format::Mat => container::read(file)?,
        Format::Cfl => pair::read(file)?,
        _ => None,
    };
    Ok(stored.map(|stored| Box::new(stored) as _))
}

impl Source for Stored {
    fn data(&self) -> Result<Variable> {
        Ok(self.data.clone())
    }

    fn summary(&self) -> Summary {
        let mut summary =
            Summary::of_array(Dialect::OpenCliper, self.has_images == Some(true), &self.axes, self.data.shape());
        let share =
            |mask: &NDArray<u32>| Some(format!("{:.0}% sampled", 100.0 * mask.cast::<f32>().mean(..).item().ok()?));
        summary.sampling.extend(self.has_trajectories.then(|| "non-Cartesian".to_owned()));
        summary.sampling.extend(self.mask.as_ref().and_then(share));
        summary.sampling.extend(self.maps.as_ref().map(|_| "with coil maps".to_owned()));
        summary
    }

    fn scan(&self, _: Choices) -> Result<StoredScan> {
        if self.has_images == Some(true) {
            return Err(Error::invalid("it holds images, not k-space"));
        }
        if self.has_trajectories {
            return Err(Error::invalid(
                "its Trajectories are not read, as their layout and units are not published; name KData, and give its axes and its trajectory",
            ));
        }
        let (data, space, path) = (self.data.clone(), self.axes.spatial(), self.data.file().path());
        let mask = self.mask.as_ref().map(|mask| mask.copy()).transpose()?;
        let kspace =
            Variable::computed(path, (data.shape(), data.entry().order).into(), &self.axes.spatial(), move |block| {
                origin::to_centre(&data.clone().block(block)?.read_cast()?, &space)
            });
        let mut scan = StoredScan::new(kspace, self.axes.clone())?;
        scan.maps = self.maps.clone();
        scan.mask = mask.map(|mask| Variable::holding(path, mask));
        scan.internal.alternates = origin::is_in_middle(&self.data, &self.axes)?;
        scan.internal.has_unshifted_mask = true;
        Ok(scan)
    }

    fn image(&self, _: Choices) -> Result<Image> {
        if self.has_images == Some(false) {
            return Err(Error::invalid("it holds k-space, not images"));
        }
        Image::new(self.data.read_cast()?, self.axes.clone())
    }
}

/// Whether the name of `path` is that of a file that is read along with another: the maps or the mask beside a pair, or any file of a
/// raw series but its first.
pub fn is_companion(path: impl AsRef<Path>) -> bool {
    let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
    let is_in_series = name.ends_with(".raw") && name.contains("_coil") && name.contains("_frame");
    pair::ENDINGS.iter().any(|ending| name.ends_with(ending)) || is_in_series && !name.ends_with("_coil00_frame00.raw")
}

/// The files that are read along with `path` if it is one of a pair or of a raw series: the maps, the mask and the whole series.
pub fn companions(path: impl AsRef<Path>) -> Vec<PathBuf> {
    let path = path.as_ref();
    match crate::io::bare_header(path) {
        Some((stem, _)) => pair::companions(&stem),
        None => series::files(path),
    }
}

impl Contents<'_> {
    /// The width, the height, and the depth of a volume.
    fn size(&self) -> &[usize] {
        &self.shape[..if self.shape[2] > 1 { 3 } else { 2 }]
    }

    /// Blocks of whole frames, in the sequence that all three forms store them in.
    fn frames(&self) -> Result<Blocks> {
        let whole: Vec<usize> = (0..TIME).collect();
        Blocks::keeping((self.shape, Order::ColumnMajor), &vec![1; self.shape.len()], &whole, BLOCK_ELEMENTS)
    }
}
