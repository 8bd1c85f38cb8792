//! The bytes that each step of a reconstruction takes for one piece. Each count follows the arrays that the step's code holds at its peak.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames. A survey is a first pass over the data, which finds their
//! peak and how fully they are sampled.

use super::{Work, WorkingMemory};
use crate::mri::calibrate::espirit::{SLAB_ELEMENTS, Sides};
use crate::mri::calibrate::nlinv::coarse_grid;
use crate::ops::{ConvolutionSizes, Fft};
use crate::{Complex32, Device};

/// The bytes of a complex and of a real number.
pub(super) const COMPLEX: f64 = size_of::<Complex32>() as f64;
pub(super) const REAL: f64 = size_of::<f32>() as f64;
/// The side of the centre of k-space that a survey looks at.
pub(super) const SURVEYED_SIDE: usize = 24;
/// The images that are fitted to the centre of non-Cartesian data are this much larger than that centre.
pub(super) const FITTING_MARGIN: usize = 12;
/// How many sets of coil images on its coarse grid NLINV holds: its samples, its operators' arrays and their products.
const NLINV_COIL_IMAGES: f64 = 14.0;
/// glibc's allocator gives a freed block back to the system at once only if it has more bytes than this.
const KEPT_BY_ALLOCATOR: f64 = 32e6;

/// A piece of so many `frames`, which is worked on by `device`. Its methods give bytes, unless they say otherwise.
pub(super) struct Piece<'a> {
    pub sizes: &'a WorkingMemory,
    pub frames: usize,
    pub device: &'a Device,
}

impl Piece<'_> {
    /// How many voxels a frame has.
    pub fn voxels(&self) -> f64 {
        self.sizes.size.iter().map(|&len| len as f64).product()
    }

    /// How many samples one coil has in all frames.
    pub fn positions(&self) -> f64 {
        self.frames as f64 * self.sizes.samples.as_ref().map_or(self.voxels(), |samples| samples.per_frame)
    }

    /// How many different trajectories the frames have.
    pub fn trajectories(&self) -> usize {
        if self.sizes.samples.as_ref().is_some_and(|samples| samples.has_own_trajectories) { self.frames } else { 1 }
    }

    /// The most images that a NUFFT grids together.
    fn images_gridded_together(&self) -> usize {
        if self.trajectories() > 1 { self.sizes.coils } else { self.sizes.coils.max(self.frames) }
    }

    /// The piece's k-space.
    pub fn data(&self) -> f64 {
        COMPLEX * self.positions() * self.sizes.coils as f64
    }

    /// The images of all the coils, in all frames.
    pub fn coil_images(&self) -> f64 {
        COMPLEX * self.voxels() * self.frames as f64 * self.sizes.coils as f64
    }

    /// The maps, if they are estimated. Given ones are the scan's.
    pub fn own_maps(&self) -> f64 {
        let maps = (self.sizes.coils * self.sizes.sets) as f64;
        if self.sizes.sides.is_some() { COMPLEX * self.voxels() * maps } else { 0.0 }
    }

    /// What there is in every step: the trajectory with three coordinates, or the FFT's tables.
    pub fn held(&self) -> f64 {
        if let Some(samples) = &self.sizes.samples {
            return 3.0 * REAL * samples.per_frame * self.trajectories() as f64;
        }
        let shape = crate::shape![self.sizes.coils * self.frames, self.sizes.size];
        Fft::inverse(&[1, 2, 3]).workspace_bytes::<f32>(shape, self.device) as f64
    }

    /// Where samples were taken, and the copy of that without its repeats.
    pub fn sampling_pattern(&self) -> f64 {
        2.0 * REAL * self.positions()
    }

    /// The survey, which takes the centre of k-space and then counts the samples.
    pub fn surveying(&self) -> f64 {
        self.finding_centre(SURVEYED_SIDE).max(self.sampling_pattern() + self.voxels())
    }

    /// Taking a centre of k-space that is `side` long from the data.
    fn finding_centre(&self, side: usize) -> f64 {
        let coils = self.sizes.coils as f64;
        let points_within = |side: usize| self.sizes.size.iter().map(|&len| len.min(side) as f64).product::<f64>();
        if self.sizes.samples.is_none() {
            return COMPLEX * coils * points_within(side) * (self.frames as f64 + 3.0)
                + self.fitting_coefficients(points_within(side), 0.0);
        }

        // Small coil images are fitted to the central samples, of which a spiral has fewer and a spoke with a ramp more.
        let fitted_side = side + FITTING_MARGIN;
        let longest = self.sizes.size.into_iter().max().unwrap_or(1);
        let central_samples = self.positions() * (1.5 * fitted_side as f64 / longest as f64).min(1.0);
        let listing = 10.0 * REAL * self.positions();
        let gathering = self.data() + (COMPLEX * coils + 5.0 * REAL) * central_samples;
        let small_images = COMPLEX * coils * points_within(fitted_side);
        let fitting = (COMPLEX * (3.0 * coils + coils.min(8.0)) + 120.0) * central_samples
            + 16.0 * small_images
            + self.fitting_coefficients(points_within(fitted_side), central_samples);
        REAL * self.positions() + listing.max(gathering).max(fitting)
    }

    /// ESPIRiT or NLINV, with the maps that it ends with. Only the data tell which it will be.
    pub fn estimating_maps(&self) -> f64 {
        match self.sizes.sides {
            Some(sides) if self.sizes.coils > 1 => self.espirit(sides).max(self.nlinv()),
            _ => self.own_maps(),
        }
    }

    /// NLINV, which fits small coil images to the centre of k-space, and then enlarges the maps.
    fn nlinv(&self) -> f64 {
        let grid = coarse_grid(self.sizes.size);
        let coil_images = COMPLEX * (grid.iter().product::<usize>() * self.sizes.coils) as f64;
        let side = grid.into_iter().max().unwrap_or(1).saturating_sub(FITTING_MARGIN);
        self.finding_centre(side).max(2.0 * self.own_maps()) + NLINV_COIL_IMAGES * coil_images
    }

    /// The largest step of ESPIRiT for several coils, with the `sides` of its region, its kernel and its coarse grid.
    fn espirit(&self, sides: Sides) -> f64 {
        // These count complex numbers. The calibration matrix is `patches` × `patch`, and `lags` is its kernels' correlation.
        let coils = self.sizes.coils as f64;
        let mut patch = coils;
        let mut patches = 1.0;
        let mut lags = coils * coils;
        for region in self.sizes.size.map(|len| len.min(sides.calibration)) {
            let kernel = sides.kernel.min(region.div_ceil(2));
            patch *= kernel as f64;
            patches *= (region - kernel + 1) as f64;
            lags *= (2 * kernel - 1) as f64;
        }

        // Noise can make all of the smaller Gram matrix count as signal.
        let rank = patch.min(patches);
        let decomposing = patch * patches + 7.0 * rank * rank;
        let projecting = patch * (patches + rank + patch).max(2.0 * patch + rank) + lags;

        // The eigenproblems are solved on a coarse grid, a slab of at least one plane at a time.
        let mut coarse = self.sizes.size.map(|len| len.min(sides.coarse) as f64);
        coarse.sort_by(f64::total_cmp);
        let coarse_voxels: f64 = coarse.iter().product();
        let plane = if self.sizes.size.contains(&1) { coarse[2] } else { coarse[1] * coarse[2] };
        let slab = (coarse_voxels * coils * coils).min(SLAB_ELEMENTS as f64).max(plane * coils * coils);
        let coarse_maps = coarse_voxels * coils * (self.sizes.sets + 1) as f64;
        let solving = 2.0 * lags + 2.0 * slab + coarse_maps;
        let enlarging = lags + coarse_maps + 3.0 * self.voxels() * self.sizes.sets as f64;

        let on_host = COMPLEX * decomposing.max(projecting).max(solving);
        self.finding_centre(sides.calibration).max(on_host).max(COMPLEX * enlarging + 2.0 * self.own_maps())
    }

    /// An inverse FFT or gridding, and the sum over the coils.
    pub fn direct(&self) -> f64 {
        let Some(samples) = &self.sizes.samples else {
            // The k-space is transformed in place, unless the maps are still to come from it.
            let has_copy = self.sizes.sides.is_some();
            return if has_copy { self.coil_images() + self.estimating_maps() } else { 0.0 };
        };
        let trajectories = self.trajectories();
        let plan = samples.nufft.plan_bytes(trajectories, self.device);
        // Each frame may have taken other samples. The weights are found for one at a time, from a copy of its coordinates.
        let density = REAL * self.positions() + self.sampling_pattern();
        let compensating = samples.for_density.plan_bytes(1, self.device)
            + samples.for_density.buffer_bytes(1, self.device)
            + (COMPLEX + 2.0 * REAL) * samples.per_frame;
        let grids = samples.nufft.buffer_bytes(self.images_gridded_together(), self.device);
        let gridding = self.data() + grids + self.coil_images();
        (plan + density + compensating.max(gridding)).max(self.coil_images() + self.estimating_maps())
    }

    /// Partial Fourier, which takes one frame at a time: two sets of its coil images, and a few single images.
    pub fn filling_missing_side(&self) -> f64 {
        let image = COMPLEX * self.voxels();
        let of_frame = image * self.sizes.coils as f64;
        let filling = 2.0 * of_frame + 5.0 * image + REAL * self.positions();
        match self.sizes.work {
            Work::Iterative(_) => {
                let solution = image * (self.frames * self.sizes.sets) as f64;
                self.own_maps() + self.sampling_pattern() + solution + of_frame + filling
            }
            _ if self.sizes.sides.is_some() => self.coil_images() + self.sampling_pattern() + filling,
            _ => filling,
        }
    }

    /// A solver that holds so many `images`, with its operator.
    pub fn iterative(&self, images: f64) -> f64 {
        // With a field map, the model of a subspace goes through all the frames.
        if let (Some(coefficients), None) = (self.sizes.coefficients, self.sizes.segments) {
            return self.iterative_in_subspace(images, coefficients);
        }
        let images = images * COMPLEX * self.voxels() * (self.frames * self.sizes.sets) as f64;
        let mut held = self.own_maps() + self.sampling_pattern();
        let Some(samples) = &self.sizes.samples else {
            return held + self.coil_images().max(self.normal_operator(self.voxels()) + images);
        };

        let trajectories = self.trajectories();
        held += samples.nufft.plan_bytes(trajectories, self.device)
            + samples.nufft.buffer_bytes(self.images_gridded_together(), self.device);
        // Earlier steps have freed their lists of the samples, which the grids are too large to reuse.
        held += (10.0 * REAL * self.positions()).min(KEPT_BY_ALLOCATOR);
        let Some(toeplitz) = &samples.for_toeplitz else {
            // The model is applied factor by factor, there and back.
            return held + 2.0 * (self.coil_images() + self.data()) + images;
        };
        let back_projecting = self.data() + self.coil_images();
        let finding_spectrum = toeplitz.table_bytes(trajectories, self.device)
            + toeplitz.buffer_bytes(self.frames / trajectories, self.device)
            + COMPLEX * (self.positions() + toeplitz.voxels * self.frames as f64);
        held + back_projecting.max(images + finding_spectrum.max(self.normal_operator(toeplitz.voxels)))
    }

    /// The convolution that applies `Aᴴ A`, on a grid of `padded` voxels.
    fn normal_operator(&self, padded: f64) -> f64 {
        let sizes = ConvolutionSizes {
            voxels: self.voxels(),
            padded,
            images: self.frames,
            spectra: self.frames,
            coils: self.sizes.coils,
            sets: self.sizes.sets,
        };
        sizes.bytes(self.device)
    }
}
