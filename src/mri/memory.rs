//! The memory that working on one piece of a scan takes, worked out from its sizes before any of it is read.
//!
//! Each step is counted by the arrays that it has at its peak, and a piece takes what its largest step does.

use crate::mri::calibrate::espirit::{SLAB_ELEMENTS, Sides};
use crate::mri::{Acquisition, Axis, AxisNames, Espirit, ImageLayout, Method, Reconstruction, Regulariser, StoredScan};
use crate::ops::{Accuracy, ConvolutionSizes, Fft, NufftSizes};
use crate::solve::Solver;
use crate::{Complex32, Device, Result};

const COMPLEX: f64 = size_of::<Complex32>() as f64;
const REAL: f64 = size_of::<f32>() as f64;
/// The images of any solver, such as its iterate, its target and its snapshot. These counts are from measured peaks.
const SOLVER_IMAGES: f64 = 6.0;
/// What each component of a penalty adds, with ADMM and with the other solvers.
const ADMM_PENALTY_IMAGES: f64 = 5.5;
const PENALTY_IMAGES: f64 = 2.5;
/// The fields, the warped series and the second penalty of motion compensation.
const MOTION_IMAGES: f64 = 10.0;
/// The side of the centre of k-space that a survey looks at.
const SURVEYED_SIDE: usize = 24;

/// The memory that one slice, echo or other independent piece of a scan takes while it is worked on.
///
/// That is besides the scan's own arrays and the result. It is an estimate from above, which the program plans its blocks with, as
/// a [`Pipeline::workspace`](crate::stream::Pipeline::workspace).
///
/// ```
/// use larmor::mri::{Espirit, StoredScan, WorkingMemory};
/// use larmor::{Complex32, Device, NDArray, io};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("scan.npy");
/// # io::save(&path, &NDArray::<Complex32>::zeros([128, 32, 32])?)?;
/// let scan = StoredScan::new(io::open(&path)?.sole_variable()?, "coil,y,x".parse()?)?;
/// let bytes = WorkingMemory::of_maps(&scan, &Espirit::default())?.bytes(1, &Device::cpu());
/// assert!(bytes > 100 << 20); // for 1 MB of data, since it grows with the square of the number of coils
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WorkingMemory {
    size: [usize; 3],
    coils: usize,
    sets: usize,
    samples: Option<Samples>,
    /// ESPIRiT's, if maps are estimated.
    sides: Option<Sides>,
    is_surveyed: bool,
    work: Work,
}

#[derive(Clone, Copy, Debug)]
enum Work {
    Maps,
    Direct,
    /// The solver holds this many images.
    Iterative(f64),
}

/// The sizes of non-Cartesian data and of their NUFFTs.
#[derive(Clone, Debug)]
struct Samples {
    per_frame: f64,
    /// Whether frames differ in where they are, or in which of them are taken.
    has_own_trajectories: bool,
    nufft: NufftSizes,
    for_density: NufftSizes,
    for_toeplitz: Option<NufftSizes>,
}

/// What counts of a scan, whether it is in memory or not.
struct Outline<'a> {
    axes: &'a AxisNames,
    kspace: &'a [usize],
    trajectory: Option<&'a [usize]>,
    maps: Option<&'a [usize]>,
    /// The axes and the shape of the coil images.
    layout: &'a ImageLayout,
}

impl<'a> Outline<'a> {
    fn of_stored(scan: &'a StoredScan, layout: &'a ImageLayout) -> Self {
        Self {
            axes: &scan.axes,
            kspace: scan.kspace.shape(),
            trajectory: scan.trajectory.as_ref().map(|points| points.shape()),
            maps: scan.maps.as_ref().map(|maps| maps.shape()),
            layout,
        }
    }

    fn size(&self) -> [usize; 3] {
        [Axis::X, Axis::Y, Axis::Z].map(|axis| self.layout.axes.len_of(axis, &self.layout.shape))
    }

    fn samples(&self) -> Result<Option<Samples>> {
        let Some(trajectory) = self.trajectory else { return Ok(None) };
        let per_frame = self.axes.len_of(Axis::Sample, self.kspace) * self.axes.len_of(Axis::Shot, self.kspace);
        let size = self.size();
        Ok(Some(Samples {
            per_frame: per_frame as f64,
            has_own_trajectories: self.axes.len_of(Axis::Time, trajectory) > 1,
            nufft: NufftSizes::new(&size, per_frame, Accuracy::default())?,
            for_density: NufftSizes::for_density(&size, per_frame)?,
            for_toeplitz: NufftSizes::for_toeplitz(&size, per_frame)?,
        }))
    }
}

impl WorkingMemory {
    /// For estimating the maps of `scan`.
    ///
    /// # Errors
    /// If the scan's image has no size, or is too large for a NUFFT.
    pub fn of_maps(scan: &StoredScan, espirit: &Espirit) -> Result<Self> {
        let layout = scan.coil_image_layout()?;
        Self::estimating_maps(&Outline::of_stored(scan, &layout), espirit)
    }

    /// For reconstructing `scan`. While the method is left to the data, it is for the survey and the direct method.
    ///
    /// # Errors
    /// If the scan's image has no size, or is too large for a NUFFT.
    pub fn of_reconstruction(scan: &StoredScan, settings: &Reconstruction) -> Result<Self> {
        let layout = scan.coil_image_layout()?;
        let outline = Outline::of_stored(scan, &layout);
        let method = settings.chosen_method();
        // Blocks that hold whole series are the ones that a scan is surveyed in, whichever method it then gets.
        let is_surveyed = settings.needs_survey(scan) || method.is_some_and(Method::is_iterative);
        Self::reconstructing(&outline, settings, method, is_surveyed)
    }

    /// For a scan that is in memory, by the most demanding method that the data could lead to.
    pub(crate) fn of_acquisition(scan: &Acquisition, layout: &ImageLayout, settings: &Reconstruction) -> Result<Self> {
        let outline = Outline {
            axes: &scan.axes,
            kspace: scan.kspace.shape(),
            trajectory: scan.trajectory.as_ref().map(|points| points.shape()),
            maps: scan.maps.as_ref().map(|maps| maps.shape()),
            layout,
        };
        let method = settings.chosen_method().unwrap_or(Method::CompressedSensing);
        Self::reconstructing(&outline, settings, Some(method), true)
    }

    fn estimating_maps(scan: &Outline, espirit: &Espirit) -> Result<Self> {
        let size = scan.size();
        Ok(Self {
            size,
            coils: scan.axes.len_of(Axis::Coil, scan.kspace),
            sets: espirit.sets,
            samples: scan.samples()?,
            sides: Some(espirit.sides(size, scan.trajectory.is_none())),
            is_surveyed: false,
            work: Work::Maps,
        })
    }

    fn reconstructing(
        scan: &Outline,
        settings: &Reconstruction,
        method: Option<Method>,
        is_surveyed: bool,
    ) -> Result<Self> {
        let mut memory = Self { is_surveyed, work: Work::Direct, ..Self::estimating_maps(scan, &settings.espirit)? };
        if scan.maps.is_some() || matches!(method, None | Some(Method::Rss)) {
            memory.sides = None;
            memory.sets = scan.maps.map_or(1, |maps| scan.layout.axes.len_of(Axis::Map, maps));
        }
        if let Some(method) = method.filter(|method| method.is_iterative()) {
            memory.work = Work::Iterative(solver_images(scan, settings, method));
        }
        Ok(memory)
    }

    /// The bytes for a piece with `frames` on `device`.
    pub fn bytes(&self, frames: usize, device: &Device) -> u64 {
        let piece = Piece { of: self, frames, device };
        let mut largest_step = match self.work {
            Work::Maps => piece.estimating_maps(),
            Work::Direct => piece.direct(),
            Work::Iterative(images) => piece.estimating_maps().max(piece.iterative(images)),
        };
        if self.is_surveyed {
            largest_step = largest_step.max(piece.surveying());
        }
        (piece.held() + largest_step) as u64
    }
}

/// The images that the solver of `method` holds.
fn solver_images(scan: &Outline, settings: &Reconstruction, method: Method) -> f64 {
    let dimensions = scan.size().into_iter().filter(|&len| len > 1).count();
    let is_series = scan.axes.len_of(Axis::Time, scan.kspace) > 1;
    let components_of = |regulariser: &Regulariser| match regulariser {
        Regulariser::L2(_) => 0,
        Regulariser::TotalVariation(_) => dimensions,
        _ => 1,
    };
    let components = match &settings.regularisers[..] {
        [] if method == Method::Sense => 0,
        [] if is_series => Regulariser::USUAL_FOR_SERIES.iter().map(components_of).sum(),
        [] => 1,
        given => given.iter().map(components_of).sum(),
    };
    let is_admm = settings.solver.map_or(scan.trajectory.is_some(), |solver| solver == Solver::Admm);
    let per_component = if is_admm { ADMM_PENALTY_IMAGES } else { PENALTY_IMAGES };
    let mut images = SOLVER_IMAGES + per_component * components as f64;
    if method == Method::MotionCompensated {
        images += MOTION_IMAGES;
    }
    images
}

/// The bytes of each step on one piece.
struct Piece<'a> {
    of: &'a WorkingMemory,
    frames: usize,
    device: &'a Device,
}

impl Piece<'_> {
    fn voxels(&self) -> f64 {
        self.of.size.iter().map(|&len| len as f64).product()
    }

    /// The samples of one coil in all frames.
    fn positions(&self) -> f64 {
        self.frames as f64 * self.of.samples.as_ref().map_or(self.voxels(), |samples| samples.per_frame)
    }

    fn trajectories(&self) -> usize {
        if self.of.samples.as_ref().is_some_and(|samples| samples.has_own_trajectories) { self.frames } else { 1 }
    }

    /// The most images that a NUFFT grids together.
    fn batch(&self) -> usize {
        if self.trajectories() > 1 { self.of.coils } else { self.of.coils.max(self.frames) }
    }

    fn data(&self) -> f64 {
        COMPLEX * self.positions() * self.of.coils as f64
    }

    fn coil_images(&self) -> f64 {
        COMPLEX * self.voxels() * self.frames as f64 * self.of.coils as f64
    }

    /// The bytes of maps that are estimated, since given ones are the scan's.
    fn own_maps(&self) -> f64 {
        if self.of.sides.is_some() { COMPLEX * self.voxels() * (self.of.coils * self.of.sets) as f64 } else { 0.0 }
    }

    /// What there is in every step: the trajectory with three coordinates, or the FFT's tables.
    fn held(&self) -> f64 {
        match &self.of.samples {
            Some(samples) => 3.0 * REAL * samples.per_frame * self.trajectories() as f64,
            None => {
                let shape = crate::shape![self.of.coils * self.frames, self.of.size];
                Fft::inverse(&[1, 2, 3]).workspace_bytes::<f32>(shape, self.device) as f64
            }
        }
    }

    /// Where samples were taken, and the copy of that without its repeats.
    fn sampling_pattern(&self) -> f64 {
        2.0 * REAL * self.positions()
    }

    fn surveying(&self) -> f64 {
        self.finding_centre(SURVEYED_SIDE).max(self.sampling_pattern() + self.voxels())
    }

    /// For a centre of k-space with `side`.
    fn finding_centre(&self, side: usize) -> f64 {
        let coils = self.of.coils as f64;
        let points_within = |side: usize| self.of.size.iter().map(|&len| len.min(side) as f64).product::<f64>();
        if self.of.samples.is_none() {
            return COMPLEX * coils * points_within(side) * (self.frames as f64 + 3.0);
        }

        // Small coil images are fitted to the central samples, of which a spiral has fewer and a spoke with a ramp more.
        let longest = self.of.size.into_iter().max().unwrap_or(1);
        let central = self.positions() * (1.5 * (side + 12) as f64 / longest as f64).min(1.0);
        let listing = 10.0 * REAL * self.positions();
        let gathering = self.data() + (COMPLEX * coils + 5.0 * REAL) * central;
        let small_images = COMPLEX * coils * points_within(side + 12);
        let fitting = (COMPLEX * (3.0 * coils + coils.min(8.0)) + 120.0) * central + 16.0 * small_images;
        REAL * self.positions() + listing.max(gathering).max(fitting)
    }

    /// With the maps that it ends with.
    fn estimating_maps(&self) -> f64 {
        let Some(sides) = self.of.sides.filter(|_| self.of.coils > 1) else { return self.own_maps() };
        let coils = self.of.coils as f64;
        let mut patch = coils;
        let mut patches = 1.0;
        let mut lags = coils * coils;
        for region in self.of.size.map(|len| len.min(sides.calibration)) {
            let kernel = sides.kernel.min(region.div_ceil(2));
            patch *= kernel as f64;
            patches *= (region - kernel + 1) as f64;
            lags *= (2 * kernel - 1) as f64;
        }

        // Noise can make all of the smaller Gram matrix count as signal.
        let rank = patch.min(patches);
        let decomposing = patch * patches + 7.0 * rank * rank;
        let projecting = patch * (patches + rank + patch).max(2.0 * patch + rank) + lags;
        let mut coarse = self.of.size.map(|len| len.min(sides.coarse) as f64);
        coarse.sort_by(f64::total_cmp);
        let plane = if self.of.size.contains(&1) { coarse[2] } else { coarse[1] * coarse[2] };
        let slab =
            (coarse.iter().product::<f64>() * coils * coils).min(SLAB_ELEMENTS as f64).max(plane * coils * coils);
        let coarse_maps = coarse.iter().product::<f64>() * coils * (self.of.sets + 1) as f64;
        let solving = 2.0 * lags + 2.0 * slab + coarse_maps;
        let enlarging = lags + coarse_maps + 3.0 * self.voxels() * self.of.sets as f64;

        let on_host = COMPLEX * decomposing.max(projecting).max(solving);
        self.finding_centre(sides.calibration).max(on_host).max(COMPLEX * enlarging + 2.0 * self.own_maps())
    }

    fn direct(&self) -> f64 {
        let Some(samples) = &self.of.samples else {
            // The k-space is transformed in place, unless the maps are still to come from it.
            let has_copy = self.of.sides.is_some();
            return if has_copy { self.coil_images() + self.estimating_maps() } else { 0.0 };
        };
        let trajectories = self.trajectories();
        let plan = samples.nufft.plan_bytes(trajectories, self.device);
        let density = REAL * samples.per_frame * trajectories as f64;
        let compensating = samples.for_density.table_bytes(trajectories, self.device)
            + samples.for_density.buffer_bytes(1, self.device)
            + COMPLEX * samples.per_frame;
        let gridding = self.data() + samples.nufft.buffer_bytes(self.batch(), self.device) + self.coil_images();
        (plan + density + compensating.max(gridding)).max(self.coil_images() + self.estimating_maps())
    }

    /// For a solver that holds so many `images`.
    fn iterative(&self, images: f64) -> f64 {
        let images = images * COMPLEX * self.voxels() * (self.frames * self.of.sets) as f64;
        let convolution = |padded: f64| {
            let (coils, sets) = (self.of.coils, self.of.sets);
            let sizes = ConvolutionSizes {
                voxels: self.voxels(),
                padded,
                images: self.frames,
                spectra: self.frames,
                coils,
                sets,
            };
            sizes.bytes(self.device)
        };
        let mut held = self.own_maps() + self.sampling_pattern();
        let Some(samples) = &self.of.samples else {
            return held + self.coil_images().max(convolution(self.voxels()) + images);
        };

        let trajectories = self.trajectories();
        held +=
            samples.nufft.plan_bytes(trajectories, self.device) + samples.nufft.buffer_bytes(self.batch(), self.device);
        let Some(toeplitz) = &samples.for_toeplitz else {
            // The model is applied factor by factor, there and back.
            return held + 2.0 * (self.coil_images() + self.data()) + images;
        };
        let back_projecting = self.data() + self.coil_images();
        let finding_spectrum = toeplitz.table_bytes(trajectories, self.device)
            + toeplitz.buffer_bytes(self.frames / trajectories, self.device)
            + COMPLEX * (self.positions() + toeplitz.voxels * self.frames as f64);
        held + back_projecting.max(images + finding_spectrum.max(convolution(toeplitz.voxels)))
    }
}
