//! A scan's field map: how far each pixel is off resonance.
//!
//! The whole map stays with each part of a scan, such as a block or a slice, which looks up its own part there.

mod checks;
pub(crate) mod fitting;
mod gaps;

use std::sync::Arc;

pub(crate) use self::checks::cartesian_refusal;
use crate::linop::{Band, Linop, SegmentCounts};
use crate::mri::{Acquisition, Axis, ImageLayout, Readout, Scan};
use crate::ops::Nufft;
use crate::{ArrayRef, Error, NDArray, Result, View};

/// The error of the phase factors, unless the user sets one. It is the NUFFT's own.
const USUAL_TOLERANCE: f64 = 1e-4;

/// How far each pixel is off resonance, with the timing of the samples. [`Acquisition::with_field_map`] gives it to a scan.
///
/// A pixel that is `f` hertz off has the phase `exp(−2πi f n dwell)` in sample `n` of each shot, counted from 0.
///
/// ```no_run
/// use larmor::mri::{Acquisition, FieldMap, Reconstruction};
/// let map = FieldMap::new(larmor::io::load("hertz.npy")?).dwell(4e-6);
/// let image = Reconstruction::default().run(Acquisition::load("spiral.h5")?.with_field_map(map)?)?;
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct FieldMap {
    hertz: NDArray<f32>,
    dwell: Option<f64>,
    tolerance: f64,
}

impl FieldMap {
    /// A map in `hertz`, with the axes of the scan's image, of which only those of space are needed. It may have the image's size before
    /// or after [cropping](Scan::crop). A pixel that is not finite counts as unmeasured, and is filled in from the nearest ones.
    pub fn new(hertz: NDArray<f32>) -> Self {
        Self { hertz, dwell: None, tolerance: USUAL_TOLERANCE }
    }

    /// Sets the `seconds` from one sample to the next. By default they are what the scan's [readouts](Acquisition::readouts) state.
    pub fn dwell(self, seconds: f64) -> Self {
        Self { dwell: Some(seconds), ..self }
    }

    /// Sets the error that is allowed in the phase factors, from 1e-5 to 1e-3, and so the number of time segments. By default it is 1e-4.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }
}

/// A field map that has been fitted to its scan.
#[derive(Debug)]
pub(crate) struct OffResonance {
    /// It has all the image's axes, the size before cropping, and no gaps.
    pub hertz: NDArray<f32>,
    pub dwell: f64,
    band: Band,
    pub segments: SegmentCounts,
    /// Where the scan that it was given to starts in a larger one, on each axis of the k-space.
    start: Vec<usize>,
}

impl OffResonance {
    /// The transform of coil images of `shape` through `nufft`, for `hertz` that come from this map. `samples` has the number within
    /// its shot of each sample on the NUFFT's last axis.
    pub fn transform<'a>(
        &self,
        shape: &[usize],
        nufft: &Nufft,
        hertz: &ArrayRef<f32>,
        samples: impl Iterator<Item = usize>,
    ) -> Result<Linop<'a>> {
        Linop::off_resonant_in_band(shape, nufft, hertz, &times_of(samples, self.dwell), self.band)
    }
}

/// The seconds at which the `samples` with these numbers are taken.
fn times_of(samples: impl Iterator<Item = usize>, dwell: f64) -> Vec<f64> {
    samples.map(|sample| sample as f64 * dwell).collect()
}

impl Acquisition {
    /// Gives a non-Cartesian scan a field map, so that off-resonance is corrected: by every method, in its [encoding
    /// operator](Self::encoding), and where coil maps are estimated. The scan's remarks say how many time segments that takes.
    ///
    /// Unless a method is chosen, it is then compressed sensing however the scan is sampled. `rss` and `combine` correct by conjugate
    /// phase, which is less exact.
    ///
    /// The image's size must be final, so any [maps](Self::with_maps) come first.
    ///
    /// # Errors
    /// If the scan is Cartesian, or its readouts are parts of longer ones. If the map does not fit the image, or there is no dwell time.
    /// If the frequencies or the dwell time plainly have other units than hertz and seconds.
    pub fn with_field_map(mut self, map: FieldMap) -> Result<Self> {
        let layout = self.check()?;
        let kspace_shape = self.kspace.shape().to_vec();
        let readouts = self.readouts();
        self.set_field_map(map, &Setting { layout: &layout, kspace_shape: &kspace_shape, readouts })?;
        self.settle_size(&layout);
        Ok(self)
    }

    /// This scan's own part of its field map, with the image's axes, if it has one.
    pub(crate) fn own_hertz(&self) -> Result<Option<View<'_, f32>>> {
        let Some(map) = &self.internal.off_resonance else { return Ok(None) };
        let start = self.start_in_whole(self.kspace.rank());
        let mut hertz = map.hertz.view();
        for (axis, origin) in self.origins().into_iter().enumerate() {
            if let Some(origin) = origin
                && hertz.shape().get(axis).is_some_and(|&len| len > 1)
            {
                let first = start[origin] - map.start[origin];
                hertz = hertz.slice(axis, first..first + self.kspace.shape()[origin])?;
            }
        }
        // The replicas of a noise map lie along a further last axis.
        if hertz.rank() < self.image_axes().as_slice().len() {
            let rank = hertz.rank();
            hertz = hertz.insert_axis(rank)?;
        }
        Ok(Some(hertz))
    }
}

/// What a field map needs to know of a scan, whether that is in memory or not.
pub(crate) struct Setting<'a> {
    /// The layout of its coil images, before cropping.
    pub layout: &'a ImageLayout,
    pub kspace_shape: &'a [usize],
    pub readouts: Vec<Readout>,
}

impl<Values, Mask> Scan<Values, Mask> {
    /// Fits `map` to the scan, and keeps it.
    pub(crate) fn set_field_map(&mut self, map: FieldMap, setting: &Setting) -> Result<()> {
        let Some(trajectory) = &self.trajectory else { return Err(cartesian_refusal()) };
        let mut remarks = Vec::new();
        checks::check_shots(trajectory, &self.axes, !setting.readouts.is_empty(), &mut remarks)?;
        let samples = self.axes.len_of(Axis::Sample, setting.kspace_shape);
        let dwell = checks::dwell_time(map.dwell, &setting.readouts, samples, &mut remarks)?;

        let sequence: Vec<usize> = (0..setting.layout.shape.len()).collect();
        let hertz = fitting::on_image_grid(map.hertz, &sequence, setting.layout, self.crop)?;
        let slices = setting.layout.len_of(Axis::Slice);
        if setting.layout.axes.len_of(Axis::Slice, hertz.shape()) < slices {
            remarks.push(format!("warning: the field map has one slice, which is used for all {slices}"));
        }
        if hertz.is_finite().max(..).item()? == 0 {
            return Err(Error::invalid("the field map has no finite value"));
        }
        let hertz = gaps::filled(&hertz, &setting.layout.axes)?;

        let times = times_of(0..samples, dwell);
        let band = Band::new(&hertz.to_vec()?, &times, map.tolerance)?;
        checks::check_frequencies(&band, dwell, samples, &mut remarks)?;
        let segments = band.counts(&times);
        self.remarks.push(format!(
            "off-resonance from {:.0} to {:.0} Hz in a readout of {:.1} ms takes {} time segment{}",
            band.lowest,
            band.highest,
            1e3 * dwell * samples as f64,
            segments.transform,
            if segments.transform == 1 { "" } else { "s" }
        ));
        self.remarks.extend(remarks);

        let start = self.start_in_whole(setting.kspace_shape.len());
        self.internal.off_resonance = Some(Arc::new(OffResonance { hertz, dwell, band, segments, start }));
        Ok(())
    }

    /// Its first index on each of the k-space's `rank` axes, in the whole scan that it is a part of.
    fn start_in_whole(&self, rank: usize) -> Vec<usize> {
        match &self.internal.part_of {
            Some(part) => part.start.clone(),
            None => vec![0; rank],
        }
    }
}
