//! OpenCLIPER's files: its MAT container, its `.cfl` pair and its series of raw files. [`ScanFile`](crate::mri::ScanFile) reads
//! them.
//!
//! Their k-space has its origin at index 0, and their inverse FFT divides by N. It is converted on the way in and out, so that
//! the image is the same.

mod container;
mod origin;
mod pair;
mod series;

use std::path::Path;

pub(super) use self::series::recognise as recognise_series;
use super::{Choices, Dialect, Source, Summary};
use crate::io::{File, Format, Variable};
use crate::mri::{Acquisition, Axis, AxisNames, Image, StoredScan};
use crate::{Complex32, Error, NDArray, Result, View};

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
    data: View<'a, Complex32>,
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
        Ok(StoredScan {
            alternates: origin::is_in_middle(&self.data, &self.axes)?,
            has_unshifted_mask: true,
            maps: self.maps.clone(),
            mask: mask.map(|mask| Variable::holding(path, mask)),
            ..StoredScan::new(kspace, self.axes.clone())?
        })
    }

    fn image(&self, _: Choices) -> Result<Image> {
        if self.has_images == Some(false) {
            return Err(Error::invalid("it holds k-space, not images"));
        }
        Image::new(self.data.read_cast()?, self.axes.clone())
    }
}

/// Saves a Cartesian `scan` with its maps and its mask: as a container to a `.mat`, as a pair to a `.cfl`, or as a series of
/// files that start with the stem of a `.raw`. A mask with length 1 in `x` is one of rows, and any other one of pixels.
pub fn save_scan(path: impl AsRef<Path>, scan: &Acquisition) -> Result<()> {
    scan.check()?;
    let wanted = written_axes(&scan.axes);
    let kspace = origin::to_start(&scan.axes.arrange(scan.kspace.view(), &wanted)?, &[0, 1, 2])?;
    let mask = |mask: &NDArray<u32>| {
        let (mask, mut shape) = (scan.axes.arrange(mask.view(), &wanted)?, kspace.shape().to_vec());
        if mask.shape()[COIL] > 1 {
            return Err(Error::invalid("OpenCLIPER's files have one mask for all coils"));
        }
        (shape[0], shape[COIL]) = (mask.shape()[0], 1);
        let sampled = mask.broadcast(&shape)?.ifftshift(&[0, 1, 2])?.not_equal(0).eval()?;
        Ok(if shape[0] == 1 { Mask::Rows(sampled) } else { Mask::Pixels((&sampled * 255).cast().eval()?) })
    };
    let maps = scan.maps.as_ref().map(|maps| scan.axes.arrange(maps.view(), &wanted[..TIME])).transpose()?;
    save(
        path.as_ref(),
        &Contents { data: kspace.view(), has_images: false, maps, mask: scan.mask.as_ref().map(mask).transpose()? },
    )
}

/// Saves `image` in the same way.
pub fn save_image(path: impl AsRef<Path>, image: &Image) -> Result<()> {
    let data = image.axes.arrange(image.values.view(), &written_axes(&image.axes))?;
    if data.shape()[COIL] > 1 {
        return Err(Error::invalid(format!(
            "OpenCLIPER's images have no coils, and these have {}",
            data.shape()[COIL]
        )));
    }
    save(path.as_ref(), &Contents { data, has_images: true, maps: None, mask: None })
}

/// Whether the name of `path` is that of a file that is read along with another: the maps or the mask beside a pair, or any file of a
/// raw series but its first.
pub fn is_companion(path: impl AsRef<Path>) -> bool {
    let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
    let is_in_series = name.ends_with(".raw") && name.contains("_coil") && name.contains("_frame");
    pair::ENDINGS.iter().any(|ending| name.ends_with(ending)) || is_in_series && !name.ends_with("_coil00_frame00.raw")
}

/// Any `_` is a further axis of time.
fn written_axes(axes: &AxisNames) -> Vec<Axis> {
    let others = axes.as_slice().iter().copied().filter(|&axis| axis == Axis::Other);
    [Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Time].into_iter().chain(others).collect()
}

fn save(path: &Path, contents: &Contents) -> Result<()> {
    match Format::for_output(path)? {
        Format::Mat => container::write(path, contents),
        _ if contents.data.shape()[TIME + 1..].iter().any(|&len| len > 1) => {
            Err(Error::file(path, "only OpenCLIPER's .mat has several axes of time"))
        }
        Format::Cfl => pair::write(path, contents),
        Format::Raw => series::write(path, contents),
        other => Err(Error::file(path, format!("OpenCLIPER's files are .mat, .cfl or .raw, not {other}"))),
    }
}

impl Contents<'_> {
    /// The width, the height, and the depth of a volume.
    fn size(&self) -> &[usize] {
        &self.data.shape()[..if self.data.shape()[2] > 1 { 3 } else { 2 }]
    }
}
