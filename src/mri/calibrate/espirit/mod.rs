//! Coil maps by ESPIRiT (Uecker and others, Magnetic Resonance in Medicine, 2014).

mod calibration;
mod diagnosis;
mod eigenmaps;
mod enlarge;

use rayon::prelude::*;

use self::calibration::Calibration;
use self::diagnosis::Diagnosis;
use self::eigenmaps::Eigenmaps;
pub(crate) use self::eigenmaps::SLAB_ELEMENTS;
use self::enlarge::{align_phases, enlarge};
use crate::mri::calibrate::centre::Centre;
use crate::mri::pieces::batch::{Batch, SPACE};
use crate::mri::pieces::division::Division;
use crate::mri::{Acquisition, Axis};
use crate::ops::{Axes, stack};
use crate::{Complex32, Device, Error, NDArray, Result, View};

/// The sides of what ESPIRiT works on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sides {
    pub calibration: usize,
    pub kernel: usize,
    /// The grid that the eigenproblems are solved on. Maps are smooth, so they are interpolated from there.
    pub coarse: usize,
    /// The grid on which the eigenvalues are checked against the image.
    diagnosis: usize,
}

const FOR_IMAGES: Sides = Sides { calibration: 24, kernel: 6, coarse: 64, diagnosis: 24 };
/// Long readouts gather phase, which moves the echo of some parts of the object out of a smaller region.
const FOR_NON_CARTESIAN_IMAGES: Sides = Sides { calibration: 32, ..FOR_IMAGES };
const FOR_VOLUMES: Sides = Sides { calibration: 20, kernel: 5, coarse: 40, diagnosis: 16 };
const LEAST_CALIBRATION: usize = 6;
const USUAL_CROP: f32 = 0.8;
/// As the eigenvalue falls through this range, the blurred images take over from the eigenvector. What is too faint for the
/// calibration's subspace has only its bright neighbours' leakage there.
const FADING_EIGENVALUES: std::ops::Range<f32> = 0.25..0.45;
/// In arrays of pieces × sets × coils × space.
const COIL_AXIS: usize = 2;
const FIRST_SPATIAL_AXIS: usize = 3;

/// The settings of ESPIRiT.
///
/// The calibration region is the fully sampled centre of k-space: of its average over time for a series, and after gridding for
/// non-Cartesian data. Maps have a root sum of squares of 1, or are 0 where they are [cropped](Self::crop). Their phase is
/// relative to the coils' first principal component.
///
/// ```
/// use larmor::mri::{Espirit, Phantom};
/// let scan = Phantom::new(&[48, 48])?.coils(4).simulate()?;
/// let maps = Espirit::default().maps(&scan.acquisition)?;
/// assert!((maps.rss(&[3]).max(..).item()? - 1.0).abs() < 1e-3);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Espirit {
    pub(crate) sets: usize,
    calibration: Option<usize>,
    threshold: f32,
    crop: Option<f32>,
}

/// Coil maps, with what their estimation showed of the scan.
#[derive(Debug)]
#[non_exhaustive]
pub struct EstimatedMaps {
    /// What [`Espirit::maps`] gives.
    pub values: NDArray<Complex32>,
    /// The slices, echoes or the like that seem to need [another set](Espirit::sets), numbered in row-major order from 0.
    pub folded_pieces: Vec<usize>,
}

/// The coil maps of a batch.
pub(crate) struct BatchMaps<'a> {
    pub values: View<'a, Complex32>,
    /// For each piece.
    pub needs_another_set: Vec<bool>,
}

impl Default for Espirit {
    fn default() -> Self {
        Self { sets: 1, calibration: None, threshold: 1e-3, crop: None }
    }
}

impl Espirit {
    /// The number of sets. A second one helps where the object is larger than the field of view.
    pub fn sets(self, sets: usize) -> Self {
        Self { sets, ..self }
    }

    /// The longest side of the calibration region: by default 24, or 32 for a non-Cartesian image and 20 for a volume.
    pub fn calibration_size(self, side: usize) -> Self {
        Self { calibration: Some(side), ..self }
    }

    /// The share of the greatest squared singular value, of the calibration matrix, that signal is above: 0.001 by default.
    pub fn threshold(self, threshold: f32) -> Self {
        Self { threshold, ..self }
    }

    /// The eigenvalue below which a map is 0.
    ///
    /// By default it is 0.8, unless that would cut off signal: if the calibration region's blurred image is above 1% of its peak
    /// in any such pixel, that slice's first set is not cropped at all.
    pub fn crop(self, crop: f32) -> Self {
        Self { crop: Some(crop), ..self }
    }

    /// Maps with the scan's [image axes](Acquisition::image_axes), and one frame. Several sets need a `map` axis.
    pub fn maps(&self, scan: &Acquisition) -> Result<NDArray<Complex32>> {
        Ok(self.estimate(scan)?.values)
    }

    /// The [maps](Self::maps) of `scan`, and which of its pieces need more sets of them than they have.
    ///
    /// # Errors
    /// If the centre of k-space is not fully sampled, or the settings do not suit the scan.
    pub fn estimate(&self, scan: &Acquisition) -> Result<EstimatedMaps> {
        let layout = scan.check()?;
        self.check(scan)?;
        let shape = layout.clone().with_len(Axis::Time, 1).with_len(Axis::Map, self.sets).shape;

        let mut folded_pieces = Vec::new();
        let values = Division::new(scan, &layout, 1)?.join(&shape, &mut |batches| {
            let mut maps = Vec::new();
            for batch in batches {
                let (values, is_folded) = self.of_batch(batch)?;
                folded_pieces
                    .extend((0..batch.len()).filter(|&piece| is_folded[piece]).map(|piece| batch.numbers[piece]));
                maps.push(values);
            }
            Ok(maps)
        })?;
        folded_pieces.sort_unstable();
        Ok(EstimatedMaps { values, folded_pieces })
    }

    pub(crate) fn check(&self, scan: &Acquisition) -> Result<()> {
        let crop = self.crop.unwrap_or(USUAL_CROP);
        let fault = match self.sets {
            0 => "at least one set of maps".to_owned(),
            sets if sets > scan.len_of(Axis::Coil) => format!("at least as many coils as its {sets} sets"),
            2.. if scan.axes.position(Axis::Map).is_none() => {
                format!("a 'map' axis for its sets, and the axes are {}", scan.axes)
            }
            _ if !(0.0..1.0).contains(&crop) || !(1e-6..1.0).contains(&self.threshold) => {
                format!("a crop from 0 and a threshold from 1e-6, both under 1, not {} and {}", crop, self.threshold)
            }
            _ if self.calibration.is_some_and(|side| !(LEAST_CALIBRATION..=64).contains(&side)) => {
                format!("a calibration size from {LEAST_CALIBRATION} to 64")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("ESPIRiT needs {fault}")))
    }

    /// For an image of `size`.
    pub(crate) fn sides(&self, size: [usize; 3], is_cartesian: bool) -> Sides {
        let usual = match size.contains(&1) {
            true if is_cartesian => FOR_IMAGES,
            true => FOR_NON_CARTESIAN_IMAGES,
            false => FOR_VOLUMES,
        };
        Sides { calibration: self.calibration.unwrap_or(usual.calibration), ..usual }
    }

    /// The batch's own maps, or else estimated ones.
    pub(crate) fn unless_given<'a>(&self, batch: &Batch<'a>) -> Result<BatchMaps<'a>> {
        if let Some(maps) = &batch.maps {
            return Ok(BatchMaps { values: maps.clone(), needs_another_set: vec![false; batch.len()] });
        }
        let (values, needs_another_set) = self.of_batch(batch)?;
        Ok(BatchMaps { values: values.into(), needs_another_set })
    }

    /// Its maps, and whether each piece needs another set.
    fn of_batch(&self, batch: &Batch) -> Result<(NDArray<Complex32>, Vec<bool>)> {
        if batch.coils() == 1 {
            let shape = crate::shape![1, batch.len(), self.sets, 1, batch.size];
            return Ok((NDArray::full(shape, Complex32::ONE)?.on(&batch.device), vec![false; batch.len()]));
        }
        // From here on space is in the data's memory order, which the maps then have too.
        let mut sequence = [0, 1, 2];
        if batch.points.is_none() {
            sequence.sort_by_key(|&axis| {
                std::cmp::Reverse(batch.kspace.strides()[SPACE[axis]].unsigned_abs().wrapping_sub(1))
            });
        }
        let size = sequence.map(|axis| batch.size[axis]);
        let sides = self.sides(size, batch.points.is_none());

        let centres = batch.centres(sides.calibration, batch.calibration.as_ref())?;
        let calibrate = |(piece, centre)| self.calibrate(batch, piece, centre, sequence, sides.kernel);
        let calibrations: Vec<Calibration> = centres.par_iter().enumerate().map(calibrate).collect::<Result<_>>()?;
        let components = self.components(&calibrations)?;
        let diagnose =
            |calibration| Diagnosis::of(calibration, size.map(|len| len.min(sides.diagnosis)), self.sets, USUAL_CROP);
        let (coarse, diagnoses) = rayon::join(
            || self.coarse_maps(&calibrations, &components, size.map(|len| len.min(sides.coarse)), &batch.device),
            || calibrations.par_iter().map(diagnose).collect::<Result<Vec<_>>>(),
        );
        let diagnoses = diagnoses?;

        let maps = full_maps(coarse?, size, &components, &self.crops(&diagnoses)?)?;
        let back = [0, 1, 2].map(|axis| 3 + sequence.iter().position(|&own| own == axis).unwrap_or(0));
        let maps = maps.permute(&[0, 1, 2, back[0], back[1], back[2]])?.insert_axis(0)?;
        Ok((maps, diagnoses.iter().map(|diagnosis| diagnosis.needs_another_set).collect()))
    }

    /// For one `piece`, with its axes of space in `sequence` and a kernel of at most `side`.
    fn calibrate(
        &self,
        batch: &Batch,
        piece: usize,
        centre: &Centre,
        sequence: [usize; 3],
        side: usize,
    ) -> Result<Calibration> {
        let components = batch.coils().min(self.sets + 2);
        let region = match centre.calibration_region(LEAST_CALIBRATION) {
            // Such as a slice that an interrupted scan never came to. Its maps will be 0.
            Err(_) if batch.norm_of(piece)? == 0.0 => return Calibration::empty(batch.coils(), components),
            region => region?,
        };
        let region = region.permute(&[0, sequence[0] + 1, sequence[1] + 1, sequence[2] + 1])?;
        Calibration::new(&region, side, self.threshold, components)
    }

    /// The principal component of the coils for each set, as pieces × sets × coils × 1 × 1 × 1.
    fn components(&self, calibrations: &[Calibration]) -> Result<NDArray<Complex32>> {
        let mut each = Vec::new();
        for calibration in calibrations {
            each.push(calibration.components.view().slice(0, ..self.sets)?);
        }
        let components = stack(&each, 0)?.to_order(crate::Order::RowMajor)?;
        let shape = crate::shape![components.shape(), 1, 1, 1];
        components.reshape(shape)
    }

    fn coarse_maps(
        &self,
        calibrations: &[Calibration],
        components: &NDArray<Complex32>,
        grid: [usize; 3],
        device: &Device,
    ) -> Result<Eigenmaps> {
        if self.sets > 1 {
            let starts = components.view().broadcast(crate::shape![components.shape()[..3], grid].lengths())?;
            return Eigenmaps::new(calibrations, &starts, device);
        }

        // Where two eigenvalues are nearly 1, as at the edges of a tight field of view, this start picks the one with the signal.
        let images: Vec<_> = calibrations.par_iter().map(|each| each.blurred_images(grid)).collect::<Result<_>>()?;
        let mut starts = stack(&images, 0)?.insert_axis(1)?;
        starts.update(|images| images / images.rss(Axes::keep(&[COIL_AXIS])).maximum(1e-20))?;
        let mut coarse = Eigenmaps::new(calibrations, &starts, device)?;

        let fading = FADING_EIGENVALUES;
        let trust = ((&coarse.values - fading.start) / (fading.end - fading.start)).clamp(0.0, 1.0);
        coarse.vectors.update(|vectors| &starts + (vectors - &starts) * trust)?;
        Ok(coarse)
    }

    /// The eigenvalue that each map must be above, as pieces × sets × 1 × 1 × 1 × 1.
    fn crops(&self, diagnoses: &[Diagnosis]) -> Result<NDArray<f32>> {
        NDArray::from_fn([diagnoses.len(), self.sets, 1, 1, 1, 1], |index| match self.crop {
            Some(crop) => crop,
            None if index[1] == 0 && diagnoses[index[0]].crop_cuts_signal => f32::MIN,
            None => USUAL_CROP,
        })
    }
}

/// Maps of `size` and of length 1, in phase with `components`, and 0 where their eigenvalue is not above `crops`.
fn full_maps(
    coarse: Eigenmaps,
    size: [usize; 3],
    components: &NDArray<Complex32>,
    crops: &NDArray<f32>,
) -> Result<NDArray<Complex32>> {
    let Eigenmaps { mut values, vectors: mut maps } = coarse;
    let overlaps_of = |maps: &NDArray<Complex32>| (components * maps.conj()).sum(Axes::keep(&[COIL_AXIS])).eval();
    let mut overlaps = None;
    for (place, &len) in size.iter().enumerate().rev() {
        let axis = FIRST_SPATIAL_AXIS + place;
        if maps.shape()[axis] < len {
            align_phases(&mut maps, COIL_AXIS, axis)?;
            // Enlarging is linear, so this spares a pass over the full maps.
            overlaps = Some(enlarge(&overlaps_of(&maps)?, axis, len)?);
            maps = enlarge(&maps, axis, len)?;
            values = enlarge(&values, axis, len)?;
        }
    }

    let lengths = maps.rss(Axes::keep(&[COIL_AXIS])).maximum(1e-6);
    let overlaps = overlaps.map_or_else(|| overlaps_of(&maps), Ok)?;
    // Where the component vanishes, any phase will do.
    let sizes = overlaps.abs().eval()?;
    let turns = sizes.greater(0.0).select(&overlaps / &sizes, Complex32::ONE);
    let gains = (turns * (values.greater(crops).cast::<f32>() / lengths)).eval()?;
    maps.update(|maps| maps * &gains)?;
    Ok(maps)
}
