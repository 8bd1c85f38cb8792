//! The memory that working on one piece of a scan takes, worked out from its sizes before any of it is read.
//!
//! Each step is counted by the arrays that it has at its peak, and a piece takes what its largest step does.

mod segments;
mod steps;
mod subspace;

use self::steps::Piece;
use crate::linop::SegmentCounts;
use crate::mri::calibrate::espirit::Sides;
use crate::mri::{
    Acquisition, Axis, AxisNames, Basis, Espirit, ImageLayout, Method, Reconstruction, Scope, StoredScan,
};
use crate::ops::{Accuracy, NufftSizes};
use crate::{Device, Result};

/// A user's correction is taken to hold a piece's k-space twice: as it gets it, and as it makes it.
const CORRECTION_COPIES: f64 = 2.0;
/// A user's algorithm has a copy of its piece, and the encoding operator keeps two more between its factors.
const OWN_ALGORITHM_COPIES: f64 = 3.0;
/// A replica has its own k-space, twice while its coils are mixed, and a copy of the maps.
const REPLICA_COPIES: f64 = 3.0;

/// The memory that one slice, echo or other independent piece of a scan takes while it is worked on.
///
/// That is besides the scan's own arrays and the result. It is an estimate from above, which a job plans its blocks with, as a
/// [`Pipeline::workspace`](crate::stream::Pipeline::workspace).
#[derive(Clone, Debug)]
pub(crate) struct WorkingMemory {
    size: [usize; 3],
    coils: usize,
    sets: usize,
    /// How many curves the basis has, if there is one.
    coefficients: Option<usize>,
    samples: Option<Samples>,
    /// The time segments of a field map.
    segments: Option<SegmentCounts>,
    /// The sizes that ESPIRiT works with, if maps are estimated.
    sides: Option<Sides>,
    is_surveyed: bool,
    /// Whether the side of k-space that partial Fourier leaves out is filled.
    fills_missing_side: bool,
    work: Work,
    /// How many copies of a piece's k-space the user's own steps hold.
    copies_of_data: f64,
}

/// What is done with a piece.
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
    /// The NUFFT of the data, and those that find the density weights and the Toeplitz kernel.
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
    basis: Option<&'a Basis>,
    segments: Option<SegmentCounts>,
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
            basis: scan.internal.basis.as_ref(),
            segments: scan.internal.off_resonance.as_ref().map(|map| map.segments),
            layout,
        }
    }

    fn of_acquisition(scan: &'a Acquisition, layout: &'a ImageLayout) -> Self {
        Self {
            axes: &scan.axes,
            kspace: scan.kspace.shape(),
            trajectory: scan.trajectory.as_ref().map(|points| points.shape()),
            maps: scan.maps.as_ref().map(|maps| maps.shape()),
            basis: scan.internal.basis.as_ref(),
            segments: scan.internal.off_resonance.as_ref().map(|map| map.segments),
            layout,
        }
    }

    /// The sizes of its samples, or `None` for Cartesian data.
    fn samples(&self) -> Result<Option<Samples>> {
        let Some(trajectory) = self.trajectory else { return Ok(None) };
        let per_frame = self.axes.len_of(Axis::Sample, self.kspace) * self.axes.len_of(Axis::Shot, self.kspace);
        let size = self.layout.size();
        Ok(Some(Samples {
            per_frame: per_frame as f64,
            has_own_trajectories: self.axes.len_of(Axis::Time, trajectory) > 1,
            nufft: NufftSizes::new(&size, per_frame, Accuracy::default())?,
            for_density: NufftSizes::for_density(&size, per_frame)?,
            for_toeplitz: NufftSizes::for_toeplitz(&size, per_frame)?,
        }))
    }
}

/// How many pieces of a checked `scan`, whose coil images have `layout`, there is memory to work on at once. While the method is left to
/// the data, that goes by the most demanding one that they could lead to.
pub(super) fn affordable_pieces(scan: &Acquisition, layout: &ImageLayout, settings: &Reconstruction) -> Result<usize> {
    if scan.piece_count() == 1 && !settings.has_replicas {
        return Ok(1);
    }
    let mut settings = settings.clone();
    if settings.chosen_algorithm().is_none() {
        settings = settings.method(Method::CompressedSensing);
    }
    let mut memory = WorkingMemory::reconstructing(&Outline::of_acquisition(scan, layout), &settings)?;
    memory.is_surveyed = true;

    let device = scan.working_device();
    let bytes = memory.bytes(scan.len_of(Axis::Time), &device);
    let free = crate::stream::default_memory(&device).saturating_sub(device.memory().used_bytes);
    Ok(usize::try_from(free / bytes.max(1)).unwrap_or(usize::MAX).max(1))
}

impl WorkingMemory {
    /// The memory for estimating the maps of `scan`.
    pub fn of_maps(scan: &StoredScan, espirit: &Espirit) -> Result<Self> {
        let layout = scan.coil_image_layout()?;
        Self::estimating_maps(&Outline::of_stored(scan, &layout), espirit)
    }

    /// The memory for reconstructing `scan`. While the method is left to the data, it is for the survey and the direct method.
    pub fn of_reconstruction(scan: &StoredScan, settings: &Reconstruction) -> Result<Self> {
        let layout = scan.coil_image_layout()?;
        let mut memory = Self::reconstructing(&Outline::of_stored(scan, &layout), settings)?;
        // Blocks that hold whole series are the ones that a scan is surveyed in, whichever method it then gets.
        memory.is_surveyed = settings.needs_survey(scan) || matches!(memory.work, Work::Iterative(_));
        Ok(memory)
    }

    /// The memory for estimating the maps of one piece of `scan` by `espirit`.
    fn estimating_maps(scan: &Outline, espirit: &Espirit) -> Result<Self> {
        let size = scan.layout.size();
        Ok(Self {
            size,
            coils: scan.axes.len_of(Axis::Coil, scan.kspace),
            sets: espirit.sets,
            coefficients: scan.basis.map(Basis::coefficients),
            samples: scan.samples()?,
            segments: scan.segments,
            sides: Some(espirit.sides(size, scan.trajectory.is_none())),
            is_surveyed: false,
            fills_missing_side: false,
            work: Work::Maps,
            copies_of_data: 0.0,
        })
    }

    /// The memory for reconstructing one piece of `scan` with `settings`, without a survey.
    fn reconstructing(scan: &Outline, settings: &Reconstruction) -> Result<Self> {
        let mut memory = Self::estimating_maps(scan, &settings.espirit)?;
        memory.work = Work::Direct;
        memory.fills_missing_side = settings.fills_missing_side() && scan.trajectory.is_none();
        if !settings.corrections.is_empty() {
            memory.copies_of_data = CORRECTION_COPIES;
        }
        memory.coils = memory.coils.min(settings.virtual_coils.unwrap_or(usize::MAX));
        let algorithm = settings.chosen_algorithm();
        let keeps_maps = scan.maps.is_some() && !settings.replaces_maps();
        if keeps_maps || !algorithm.as_ref().is_some_and(|algorithm| algorithm.uses_maps()) {
            memory.sides = None;
            memory.sets = scan.maps.map_or(1, |maps| scan.layout.axes.len_of(Axis::Map, maps));
        }
        let Some(algorithm) = algorithm else { return Ok(memory) };

        if settings.chosen_method().is_none() || algorithm.scope() == Scope::OnePiece {
            memory.copies_of_data = OWN_ALGORITHM_COPIES;
            // Partial Fourier comes last, when two of those copies are free for it.
            memory.fills_missing_side = false;
        }
        if settings.has_replicas {
            let coils_before_compression = scan.axes.len_of(Axis::Coil, scan.kspace);
            memory.copies_of_data += REPLICA_COPIES * coils_before_compression as f64 / memory.coils as f64;
        }
        let mut image = scan.layout.clone().with_len(Axis::Coil, 1).with_len(Axis::Map, memory.sets);
        for axis in image.axes.independent() {
            image.shape[axis] = 1;
        }
        if let Some(coefficients) = memory.coefficients {
            image = image.with_len(Axis::Time, coefficients);
        }
        let images = algorithm.working_images(&image, scan.trajectory.is_none());
        if images > 0.0 {
            memory.work = Work::Iterative(images);
        }
        Ok(memory)
    }

    /// The bytes for a piece with `frames` on `device`.
    pub fn bytes(&self, frames: usize, device: &Device) -> u64 {
        let piece = Piece { sizes: self, frames, device };
        let mut largest_step = match self.work {
            Work::Maps => piece.estimating_maps(),
            Work::Direct => piece.direct(),
            Work::Iterative(images) => piece.estimating_maps().max(piece.iterative(images)),
        };
        if self.fills_missing_side {
            largest_step = largest_step.max(piece.filling_missing_side());
        }
        if self.is_surveyed {
            largest_step = largest_step.max(piece.surveying());
        }
        (piece.held() + self.copies_of_data * piece.data() + largest_step + piece.time_segments()) as u64
    }
}
