//! The normal form of an off-resonant NUFFT, as a sum of Toeplitz convolutions (Fessler and others, IEEE Transactions on Signal
//! Processing, 2005).
//!
//! Two pixels are coupled through the difference of their frequencies. With time segments for those differences, the normal form is
//! `Σ Pᴴ T P`. There `P` is each pixel's phase at a segment's time, and `T` the NUFFT's own normal form with that segment's weights on
//! the samples. The segments lie along a new axis before those of space, so that one convolution takes them all, with one set of maps.

use std::sync::Arc;

use super::OffResonantNufft;
use super::segments::Segments;
use crate::array::Spares;
use crate::device::Kept;
use crate::layout::{Layout, broadcast_shapes};
use crate::linop::convolution::{CoilMaps, device_of_toeplitz};
use crate::linop::{Array, Linop, Operator};
use crate::ops::Convolution;
use crate::{Complex32, Complex64, Device, NDArray, Order, Result, View};

/// Where the spectra of all the segments would have more points than this, they would take gigabytes for each coil.
const MOST_POINTS: usize = 1 << 27;

/// Whether so many `segments` of a normal form, for images of `size`, are better convolved than gridded there and back.
pub(crate) fn suits_toeplitz(size: &[usize], segments: usize) -> bool {
    let padded_points: usize = size.iter().map(|&len| 2 * len - 1).product();
    segments * padded_points <= MOST_POINTS
}

impl OffResonantNufft {
    /// Whether the normal form for images of `shape`, with weights of the shape `weights` on the samples, is best a convolution.
    pub fn suits_convolution(&self, shape: &[usize], weights: &[usize]) -> bool {
        let segments = self.band.segments_of_normal(&self.times.distinct);
        self.nufft.suits_normal(shape, weights) && suits_toeplitz(self.nufft.size(), segments.times.len())
    }

    /// `Sᴴ Aᴴ W A S`, where `A` is this operator on images of `shape`, `W` the `weights` and `S` the `maps`.
    pub(in crate::linop) fn convolution<'a>(
        self: &Arc<Self>,
        shape: &[usize],
        weights: Option<NDArray<f32>>,
        maps: Option<CoilMaps<'a>>,
    ) -> Linop<'a> {
        Linop::built_in(SegmentedToeplitz {
            transform: self.clone(),
            coil_images_shape: shape.to_vec(),
            weights,
            maps,
            plans: Kept::default(),
            spares: Spares::default(),
        })
    }
}

/// The normal form, which is its own adjoint.
struct SegmentedToeplitz<'a> {
    transform: Arc<OffResonantNufft>,
    coil_images_shape: Vec<usize>,
    weights: Option<NDArray<f32>>,
    maps: Option<CoilMaps<'a>>,
    /// One for each device.
    plans: Kept<Arc<Plan>>,
    spares: Spares,
}

/// What is computed once on a device. Its arrays have the axis of the segments.
struct Plan {
    /// Each pixel's phase factor in each segment.
    phases: NDArray<Complex32>,
    convolution: Convolution<'static>,
}

impl SegmentedToeplitz<'_> {
    /// Where the axis of the segments is.
    fn segment_axis(&self) -> usize {
        self.coil_images_shape.len() - self.transform.nufft.size().len()
    }

    /// `shape`, which broadcasts against the coil images, with all of their axes and with one of `len` for the segments.
    fn with_segments(&self, shape: &[usize], len: usize) -> Vec<usize> {
        let mut full = vec![1; self.coil_images_shape.len() - shape.len()];
        full.extend_from_slice(shape);
        full.insert(self.segment_axis(), len);
        full
    }

    /// Computes the phases and the spectra on `device`, and puts the maps around those.
    fn plan(&self, device: &Device) -> Result<Plan> {
        let transform = &self.transform;
        let segments = transform.band.segments_of_normal(&transform.times.distinct);
        let count = segments.times.len();
        let axis = self.segment_axis();

        let mut phases = NDArray::zeros(self.with_segments(transform.offsets.shape(), count))?.on(device);
        for (segment, &time) in segments.times.iter().enumerate() {
            phases.view_mut().index_axis(axis, segment)?.assign(transform.phases_at(time))?;
        }

        let shape = self.with_segments(&self.coil_images_shape, count);
        let space: Vec<usize> = (axis + 1..shape.len()).collect();
        let mut convolution = Convolution::new(&shape, &space, self.spectra(&segments, device)?)?;
        if let Some(maps) = &self.maps {
            let image_shape = broadcast_shapes(&self.with_segments(&maps.image_shape, 1), phases.shape())?;
            let set_axis = maps.set_axis.map(|sets| if sets < axis { sets } else { sets + 1 });
            let values: View<Complex32> = maps.values.clone().reshape(self.with_segments(maps.values.shape(), 1))?;
            // SAFETY: the convolution is applied only through `self`, which borrows the maps.
            convolution = convolution.between(&image_shape, unsafe { values.without_lifetime() }, set_axis)?;
        }
        Ok(Plan { phases, convolution })
    }

    /// The spectrum of each of the `segments`, for each frame that has its own trajectory.
    fn spectra(&self, segments: &Segments, device: &Device) -> Result<NDArray<f32>> {
        let OffResonantNufft { nufft, times, .. } = &*self.transform;
        let axis = self.segment_axis();
        let mut shape = nufft.data_shape(&self.with_segments(&self.coil_images_shape, segments.times.len()))?;
        shape[usize::from(nufft.is_per_frame())..axis].fill(1);

        let table = times.table(&segments.weights, &vec![Complex64::ONE; times.distinct.len()])?;
        let mut all_weights = NDArray::<Complex32>::zeros(&shape)?.on(device);
        for segment in 0..segments.times.len() {
            let own = table.view().index_axis(0, segment)?;
            let mut slot = all_weights.view_mut().index_axis(axis, segment)?;
            match &self.weights {
                Some(weights) => slot.assign(&own * weights)?,
                None => slot.assign(&own)?,
            }
        }
        nufft.toeplitz_spectra(&all_weights)
    }
}

impl Operator for SegmentedToeplitz<'_> {
    fn input_shape(&self) -> &[usize] {
        match &self.maps {
            Some(maps) => &maps.image_shape,
            None => &self.coil_images_shape,
        }
    }

    fn output_shape(&self) -> &[usize] {
        self.input_shape()
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        let device = device_of_toeplitz(input, output, self.maps.as_ref(), self.weights.as_ref())?;
        let plan = self.plans.get_or_build(&device, |_| true, || self.plan(&device).map(Arc::new))?;

        let one_segment = self.with_segments(input.shape(), 1);
        let all_segments = plan.convolution.shape();
        let spread_axes: Vec<usize> =
            (0..all_segments.len()).filter(|&axis| one_segment[axis] != all_segments[axis]).collect();
        let input = input.view().reshape(&one_segment)?;
        let mut output = output.view_mut().reshape(&one_segment)?;

        let layout = Layout::packed(all_segments, Order::RowMajor)?;
        self.spares.with(layout.clone(), &device, |turned: &mut NDArray<Complex32>| {
            turned.assign(&input * &plan.phases)?;
            self.spares.with(layout, &device, |convolved: &mut NDArray<Complex32>| {
                plan.convolution.apply_into(turned, convolved)?;
                output.assign((&*convolved * plan.phases.conj()).sum_over(&spread_axes))
            })
        })
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.forward(input, output)
    }

    fn name(&self) -> &str {
        "segmented convolution"
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}
