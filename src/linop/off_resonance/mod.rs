//! The NUFFT of an object whose pixels precess at their own frequencies while it is read out.
//!
//! A pixel's phase `exp(−2πi f t)` depends on both the pixel and the sample, so no one NUFFT has it. Time segmentation writes it as a
//! sum of a few products, each of a factor for the pixel and a factor for the sample. Each such *segment* takes one NUFFT.

mod band;
mod segments;
mod toeplitz;

use std::f64::consts::TAU;
use std::sync::Arc;

pub(crate) use self::band::{Band, SegmentCounts};
pub(crate) use self::toeplitz::suits_toeplitz;
use super::{Array, Kind, Linop};
use crate::array::{Placement, Spares};
use crate::layout::{Layout, broadcast_shapes};
use crate::ops::{Expr, Nufft};
use crate::{ArrayRef, Complex32, Complex64, Device, Error, NDArray, Order, Result};

impl Linop<'_> {
    /// Takes images of `shape` to their samples through `nufft`, with off-resonance: a pixel whose frequency is `f` in `hertz` has the
    /// further phase `exp(−2πi f t)` in a sample at time `t`.
    ///
    /// `hertz` broadcasts to `shape`. `times` has the seconds for each index on the last axis of the samples. The operator takes one
    /// NUFFT for each time segment, and there are as few as keep the error of that phase factor within `tolerance`, as a root mean
    /// square over the range of frequencies. 1e-4 is usual. The adjoint is conjugate-phase gridding, without density compensation, and
    /// the [normal form](Self::normal) is a Toeplitz convolution for each segment.
    ///
    /// ```
    /// use larmor::ops::{Nufft, Trajectory};
    /// use larmor::{NDArray, linop::Linop};
    /// let nufft = Nufft::new(&Trajectory::spiral([32, 32], 4, 500, 1.0), &[32, 32])?;
    /// let hertz = NDArray::from_fn([32, 32], |pixel| 4.0 * pixel[0] as f32)?;
    /// let times: Vec<f64> = (0..500).map(|sample| 20e-6 * f64::from(sample)).collect();
    /// let model = Linop::off_resonant_nufft(&[32, 32], &nufft, &hertz, &times, 1e-4)?;
    /// assert_eq!(model.output_shape(), [4, 500]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `shape` does not suit the NUFFT, `hertz` or `times` do not fit or are not finite, or the tolerance is not from 1e-5 to 1e-3.
    /// Also if the range of frequencies times that of the times is above 64 cycles, as it is with wrong units.
    pub fn off_resonant_nufft(
        shape: &[usize],
        nufft: &Nufft,
        hertz: &ArrayRef<f32>,
        times: &[f64],
        tolerance: f64,
    ) -> Result<Self> {
        let band = Band::new(&hertz.to_vec()?, times, tolerance)?;
        Self::off_resonant_in_band(shape, nufft, hertz, times, band)
    }

    /// An [off-resonant NUFFT](Self::off_resonant_nufft) whose segments serve all of `band`, in which `hertz` lie. The parts of one
    /// field map thus get the same segments, however it is divided.
    pub(crate) fn off_resonant_in_band(
        shape: &[usize],
        nufft: &Nufft,
        hertz: &ArrayRef<f32>,
        times: &[f64],
        band: Band,
    ) -> Result<Self> {
        let data_shape = nufft.data_shape(shape)?;
        if hertz.is_empty() || !broadcast_shapes(hertz.shape(), shape).is_ok_and(|joint| joint == shape) {
            return Err(Error::shape_mismatch("a field map and its images", hertz.shape(), shape));
        }
        if data_shape.last() != Some(&times.len()) {
            return Err(Error::shape_mismatch("the samples and their times", &data_shape, &[times.len()]));
        }

        let offsets = hertz.to_vec()?.into_iter().map(|value| (f64::from(value) - band.centre()) as f32).collect();
        let leading_ones = vec![1; shape.len() - hertz.rank()];
        let times = SampleTimes::new(times);
        let segments = band.segments(&times.distinct);
        let centre_phases: Vec<Complex64> =
            times.distinct.iter().map(|time| Complex64::cis(-TAU * band.centre() * time)).collect();
        let transform = OffResonantNufft {
            nufft: nufft.clone(),
            offsets: NDArray::from_vec([&leading_ones, hertz.shape()].concat(), offsets)?,
            sample_factors: times.table(&segments.weights, &centre_phases)?,
            segment_times: segments.times,
            times,
            band,
            spares: Spares::default(),
        };
        Ok(Self::of_kind(shape, &data_shape, Kind::OffResonantNufft(Arc::new(transform))))
    }
}

/// The times of the samples. Many may share one, so segments are found for the distinct times alone.
struct SampleTimes {
    /// In ascending order.
    distinct: Vec<f64>,
    /// Which of those each sample has.
    places: Vec<usize>,
}

impl SampleTimes {
    fn new(times: &[f64]) -> Self {
        let mut distinct = times.to_vec();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let places = times.iter().map(|time| distinct.partition_point(|other| other < time)).collect();
        Self { distinct, places }
    }

    /// The segments' `weights` times `factors`, both of which are given at the distinct times, as segments × samples.
    fn table(&self, weights: &[Vec<f64>], factors: &[Complex64]) -> Result<NDArray<Complex32>> {
        NDArray::from_fn([weights.len(), self.places.len()], |index| {
            let place = self.places[index[1]];
            let value = weights[index[0]][place] * factors[place];
            Complex32::new(value.re as f32, value.im as f32)
        })
    }
}

/// The operator of [`Linop::off_resonant_nufft`].
pub(super) struct OffResonantNufft {
    nufft: Nufft,
    /// Each pixel's frequency from the centre of the band, with as many axes as the images have.
    offsets: NDArray<f32>,
    segment_times: Vec<f64>,
    /// Segments × samples: the weights, with the phase of the band's centre.
    sample_factors: NDArray<Complex32>,
    times: SampleTimes,
    band: Band,
    spares: Spares,
}

/// The arrays that one segment at a time goes through.
struct Workspace<'a> {
    phases: &'a mut Array,
    images: &'a mut Array,
    data: &'a mut Array,
}

impl OffResonantNufft {
    /// Overwrites `data` with the samples of `images`.
    pub fn forward(&self, images: &Array, data: &mut Array) -> Result<()> {
        let data_shape = data.shape().to_vec();
        let device = Placement::of([images.raw(), data.raw()])?.device();
        self.with_workspace(images.shape(), &data_shape, &device, &mut |spare| {
            data.assign(Complex32::ZERO)?;
            for (segment, &time) in self.segment_times.iter().enumerate() {
                spare.phases.assign(self.phases_at(time))?;
                spare.images.assign(images * &*spare.phases)?;
                self.nufft.forward_into(spare.images, spare.data)?;
                let factors = self.sample_factors.view().index_axis(0, segment)?;
                data.update(|sum| sum + &*spare.data * &factors)?;
            }
            Ok(())
        })
    }

    /// Overwrites `images` with the adjoint applied to `data`.
    pub fn adjoint(&self, data: &Array, images: &mut Array) -> Result<()> {
        let image_shape = images.shape().to_vec();
        let device = Placement::of([images.raw(), data.raw()])?.device();
        self.with_workspace(&image_shape, data.shape(), &device, &mut |spare| {
            images.assign(Complex32::ZERO)?;
            for (segment, &time) in self.segment_times.iter().enumerate() {
                let factors = self.sample_factors.view().index_axis(0, segment)?;
                spare.data.assign(data * factors.conj())?;
                self.nufft.adjoint_into(spare.data, spare.images)?;
                spare.phases.assign(self.phases_at(-time))?;
                images.update(|sum| sum + &*spare.images * &*spare.phases)?;
            }
            Ok(())
        })
    }

    /// Each pixel's phase factor at `time`, without that of the band's centre.
    fn phases_at(&self, time: f64) -> Expr<'_, Complex32> {
        (&self.offsets * Complex32::new(0.0, (-TAU * time) as f32)).exp()
    }

    /// Lends `work` the arrays for one segment.
    fn with_workspace(
        &self,
        image_shape: &[usize],
        data_shape: &[usize],
        device: &Device,
        work: &mut dyn FnMut(Workspace) -> Result<()>,
    ) -> Result<()> {
        let packed = |shape: &[usize]| Layout::packed(shape, Order::RowMajor);
        self.spares.with(packed(self.offsets.shape())?, device, |phases: &mut NDArray<Complex32>| {
            self.spares.with(packed(image_shape)?, device, |images: &mut NDArray<Complex32>| {
                self.spares.with(packed(data_shape)?, device, |data: &mut NDArray<Complex32>| {
                    work(Workspace { phases, images, data })
                })
            })
        })
    }
}
