//! Partial Fourier: estimating the side of k-space that was not measured from the side that was.
//!
//! An image whose phase is smooth is real once that phase is taken out, and a real image has conjugate values at opposite points of
//! k-space. The band is the part of k-space that is measured on both sides of the echo, and it gives the phase.
//!
//! An image here is one frame of one slice, echo or the like, with all of its coils. Each is filled by itself, so that streaming changes
//! nothing. `extent.rs` finds what an image lacks, and `homodyne.rs` and `pocs.rs` fill that.

mod extent;
mod homodyne;
mod pocs;
mod profiles;

use std::fmt;
use std::str::FromStr;

use self::extent::Extent;
use self::profiles::Profiles;
use crate::layout::{Block, Blocks};
use crate::mri::pieces::batch::{Batch, COILS, IMAGE_AXES, SETS, SPACE, TIME, narrowed};
use crate::mri::{Axis, AxisNames};
use crate::ops::{Axes, Fft};
use crate::{ArrayRef, Complex32, Element, Error, NDArray, Result, View};

/// How the side of k-space that partial Fourier or a partial echo leaves out is filled. It parses from `zero`, `homodyne` and `pocs`.
///
/// [`Reconstruction::partial_fourier`](crate::mri::Reconstruction::partial_fourier) takes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PartialFourier {
    /// It is left at zero, which blurs the image along that axis.
    Zero,
    /// The samples without an opposite count twice, and the real part is taken. A complex image has only the smooth part of its phase.
    Homodyne,
    /// Projection onto convex sets. The measured samples stay as they are, and the others are estimated where they exceed the noise.
    Pocs,
}

impl PartialFourier {
    const ALL: [Self; 3] = [Self::Zero, Self::Homodyne, Self::Pocs];

    /// What users call it.
    fn name(self) -> &'static str {
        match self {
            Self::Zero => "zero",
            Self::Homodyne => "homodyne",
            Self::Pocs => "pocs",
        }
    }
}

impl FromStr for PartialFourier {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|way| way.name() == name);
        known.ok_or_else(|| Error::invalid(format!("'{}' is not one of zero, homodyne and pocs", name.escape_debug())))
    }
}

impl fmt::Display for PartialFourier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a solver has put on the side of k-space that was not measured.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SolversSide {
    /// What a sparse penalty makes likely, which is better than zeros.
    Estimate,
    /// Amplified noise, since the coils alone say next to nothing of that side.
    Noise,
}

/// The step that fills a missing side of Cartesian k-space. Its functions add what there is to tell the user to their `remarks`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Filling {
    /// Homodyne or POCS.
    pub way: PartialFourier,
    /// Whether the user has named it, and so is told if there is nothing to fill.
    pub is_asked_for: bool,
}

impl Filling {
    /// Turns `kspace`, which is centred and is 0 where it was not sampled, into its coil images. Each frame has its own extent.
    pub fn transform_in_place(
        self,
        kspace: &mut ArrayRef<Complex32>,
        axes: &AxisNames,
        remarks: &mut Vec<String>,
    ) -> Result<()> {
        let profiles = Profiles::of(kspace.abs(), axes, axes.position(Axis::Coil).as_slice())?;
        for block in each_image(kspace.shape(), axes)? {
            let extent = profiles.extent(&block, axes, kspace.shape())?;
            self.remark_on(&extent, remarks);
            self.transform_image(&mut kspace.view_mut().block(&block)?, &extent)?;
        }
        Ok(())
    }

    /// The coil images of a Cartesian `batch`.
    pub fn coil_images(self, batch: &Batch, remarks: &mut Vec<String>) -> Result<NDArray<Complex32>> {
        let mut images = batch.kspace.masked(batch.sampled()?).eval()?;
        self.transform_in_place(&mut images, &AxisNames::new(&IMAGE_AXES)?, remarks)?;
        batch.unrolled(images)
    }

    /// Fills the missing side of the `solution` that a solver has found for a Cartesian `batch`, whose coil maps are `maps`.
    ///
    /// The solver has filled the lines that were skipped. So the solution's coil images are those of a scan with partial Fourier alone,
    /// and are treated as such. The frames share one extent, as a solver fills each from the others.
    pub fn complete(
        self,
        solution: &mut ArrayRef<Complex32>,
        batch: &Batch,
        maps: &ArrayRef<Complex32>,
        side: SolversSide,
        remarks: &mut Vec<String>,
    ) -> Result<()> {
        let axes = AxisNames::new(&IMAGE_AXES)?;
        let profiles = Profiles::of(batch.kspace.masked(batch.sampled()?).abs(), &axes, &[TIME, COILS])?;
        for block in each_image(solution.shape(), &axes)? {
            let extent = profiles.extent(&block, &axes, solution.shape())?;
            self.remark_on(&extent, remarks);
            if extent.is_partial() {
                let maps = of_image(maps.view(), &block, &axes)?;
                self.complete_image(&mut solution.view_mut().block(&block)?, &maps, side, &extent)?;
            }
        }
        Ok(())
    }

    /// Adds to one `image` what filling changes in its coil images, which are the image times its `maps`.
    fn complete_image(
        self,
        image: &mut ArrayRef<Complex32>,
        maps: &ArrayRef<Complex32>,
        side: SolversSide,
        extent: &Extent,
    ) -> Result<()> {
        let mut change = (&*image * maps).sum(Axes::keep(SETS)).eval()?;
        Fft::forward(&SPACE).centered().apply_in_place(&mut change)?;
        if side == SolversSide::Noise {
            let kept = extent.without_missing_side()?;
            change.update(|kspace| kspace * kept)?;
        }
        self.transform_image(&mut change, extent)?;
        let before = (&*image * maps).sum(Axes::keep(SETS)).eval()?;
        change.update(|after| after - &before)?;

        // Given maps may have any strength, and estimated ones are 0 outside the object.
        let strength = maps.rss(Axes::keep(COILS)).maximum(f32::MIN_POSITIVE).eval()?;
        let combined = (&change * (maps.conj() / &strength)).sum(Axes::keep(COILS)).eval()?;
        image.update(|image| image + &combined / &strength)
    }

    /// Turns the `kspace` of one image into its coil images.
    fn transform_image(self, kspace: &mut ArrayRef<Complex32>, extent: &Extent) -> Result<()> {
        if extent.is_partial() {
            if self.way == PartialFourier::Homodyne {
                return homodyne::transform_in_place(kspace, extent);
            }
            pocs::fill(kspace, extent)?;
        }
        extent.inverse_fft().apply_in_place(kspace)
    }

    /// Says what is done to an image that has `extent`. Images that are alike give the same sentences, which are told once.
    fn remark_on(self, extent: &Extent, remarks: &mut Vec<String>) {
        let mut sentences = Vec::new();
        let partial = extent.names_of_partial_axes();
        if !partial.is_empty() {
            sentences.push(format!("partial Fourier along {partial}: the missing side is filled by {}", self.way));
        }
        let too_narrow = extent.names_of_too_narrow_axes();
        if !too_narrow.is_empty() {
            sentences.push(format!(
                "warning: along {too_narrow}, k-space ends too near to its echo for partial Fourier, so that side stays zero-filled"
            ));
        }
        if sentences.is_empty() && self.is_asked_for {
            sentences.push(format!("{} finds no side of k-space to fill, in some or all of the images", self.way));
        }

        for sentence in sentences {
            if !remarks.contains(&sentence) {
                remarks.push(sentence);
            }
        }
    }
}

/// Whether `axis` lies within one image, rather than telling one from another.
fn is_within_image(axis: Axis) -> bool {
    axis.is_spatial() || matches!(axis, Axis::Coil | Axis::Map)
}

/// A block for each image of an array that has `shape` and `axes`.
fn each_image(shape: &[usize], axes: &AxisNames) -> Result<Blocks> {
    let whole: Vec<usize> = (0..shape.len()).filter(|&axis| is_within_image(axes.as_slice()[axis])).collect();
    Blocks::keeping(shape, &vec![1; shape.len()], &whole, 0)
}

/// The part of `array` that belongs to the image in `block`. An axis of length 1 stands for all of its indices.
fn of_image<'a, T: Element>(mut array: View<'a, T>, block: &Block, axes: &AxisNames) -> Result<View<'a, T>> {
    for (position, &axis) in axes.as_slice().iter().enumerate() {
        if !is_within_image(axis) {
            array = narrowed(array, position, block.range(position))?;
        }
    }
    Ok(array)
}
