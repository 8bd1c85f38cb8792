//! The samples near the centre of k-space that NLINV fits, and the operator that takes coarse coil images to them.
//!
//! The frames of a series count as one image, as they do for ESPIRiT. A piece is a slice, an echo or the like, and a batch is several
//! pieces in one set of arrays.

use crate::linop::Linop;
use crate::mri::calibrate::centre::coverage;
use crate::mri::calibrate::centre::gridded::{central_samples, gather_in_phase};
use crate::mri::pieces::batch::Batch;
use crate::ops::{Nufft, Trajectory, Units};
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// The longest sides of the coarse grid, for an image and for a volume.
const IMAGE_GRID_SIDE: usize = 48;
const VOLUME_GRID_SIDE: usize = 32;
/// Cartesian samples fill this share of the grid's side. The sensitivities spread what lies beyond into them, so it must be free.
const FILLED_SHARE: f32 = 5.0 / 6.0;
const DENSITY_ITERATIONS: usize = 10;

/// The central samples of one piece.
pub(super) struct CentralData {
    /// The samples times the roots of their weights, with the coils first. They are on the host.
    pub samples: NDArray<Complex32>,
    pub norm: f32,
    /// The sum of one coil's weights, which for Cartesian data is the number of its samples.
    pub total_weight: f32,
    /// The operator from coil images, as coils × the coarse grid, to the samples.
    pub encoding: Linop<'static>,
    /// Whether each point of the coarse grid's k-space was sampled, or has a sample nearby.
    pub is_sampled: NDArray<u32>,
}

/// The size of the grid on which NLINV fits an image of `size`.
pub(crate) fn coarse_grid(size: [usize; 3]) -> [usize; 3] {
    size.map(|len| len.min(grid_side(size)))
}

/// The longest side of the block of Cartesian samples that is fitted, for an image of `size`.
pub(super) fn filled_side(size: [usize; 3]) -> usize {
    (grid_side(size) as f32 * FILLED_SHARE) as usize
}

/// The longest side of the coarse grid, for an image of `size`.
fn grid_side(size: [usize; 3]) -> usize {
    if size.contains(&1) { IMAGE_GRID_SIDE } else { VOLUME_GRID_SIDE }
}

impl CentralData {
    /// The central samples of each piece of `batch`: those of its calibration scan if it has one, and otherwise its own.
    pub fn of(batch: &Batch) -> Result<Vec<Self>> {
        match &batch.points {
            Some(trajectory) if batch.calibration.is_none() && batch.basis.is_none() => {
                Self::along_trajectory(batch, trajectory)
            }
            _ => Self::on_grid(batch),
        }
    }

    /// The centres of Cartesian data. A series with a basis has such a centre on any trajectory, with one contrast throughout.
    fn on_grid(batch: &Batch) -> Result<Vec<Self>> {
        let side = filled_side(batch.size);
        let shape = crate::shape![batch.coils(), coarse_grid(batch.size)];
        let shape = shape.lengths();

        let mut pieces = Vec::new();
        for centre in batch.centres(side, batch.calibration.as_ref())? {
            let is_sampled = centre.mask()?.pad_or_crop(&shape[1..])?;
            let samples = centre.data.pad_or_crop(shape)?.masked(&is_sampled).eval()?;
            pieces.push(Self {
                norm: samples.norm().item()?,
                total_weight: is_sampled.sum(..).item()? as f32,
                encoding: (Linop::mask(shape, &is_sampled)? * Linop::fft_centered(shape, &[1, 2, 3])?)?,
                samples,
                is_sampled,
            });
        }
        Ok(pieces)
    }

    /// The central samples of all frames, where they lie on the `trajectory`. With a field map, each piece has an encoding of its own.
    fn along_trajectory(batch: &Batch, trajectory: &ArrayRef<f32>) -> Result<Vec<Self>> {
        let grid = coarse_grid(batch.size);
        let central = central_samples(batch, trajectory, grid)?;
        if central.positions.is_empty() {
            return (0..batch.len()).map(|_| Self::without_samples()).collect();
        }
        let is_covered = coverage(central.positions.iter().copied(), grid);
        let is_sampled = NDArray::from_vec(grid, is_covered.into_iter().map(u32::from).collect())?;
        let all_samples = gather_in_phase(batch, &central)?;

        // With density weights the normal form is nearly a mask, so one schedule of Newton steps suits all trajectories.
        let positions = NDArray::from_vec([central.positions.len(), 3], central.positions.into_flattened())?;
        let nufft = Nufft::new(&Trajectory::new(&positions, Units::FieldOfView)?, &grid)?;
        let weights = nufft.pipe_menon_weights(DENSITY_ITERATIONS, &batch.device)?;
        let total_weight = weights.sum(..).item()?;
        let roots = weights.sqrt().eval()?;
        let encoding_of = |piece: usize| {
            let transform = batch.coarse_transform_of_piece(piece, &nufft, &central.numbers)?;
            Linop::weights(transform.output_shape(), roots.copy()?)? * transform
        };
        let shared_encoding = if batch.off_resonance.is_none() { Some(encoding_of(0)?) } else { None };

        let mut pieces = Vec::new();
        for (piece, of_piece) in all_samples.unstack(0)?.into_iter().enumerate() {
            let encoding = match &shared_encoding {
                Some(encoding) => encoding.clone(),
                None => encoding_of(piece)?,
            };
            let samples = (&of_piece * &roots).eval()?.on(&Device::cpu());
            let norm = samples.norm().item()?;
            pieces.push(Self { samples, norm, total_weight, encoding, is_sampled: is_sampled.copy()? });
        }
        Ok(pieces)
    }

    /// The centre of a piece whose trajectory comes nowhere near it.
    fn without_samples() -> Result<Self> {
        Ok(Self {
            samples: NDArray::zeros([0])?,
            norm: 0.0,
            total_weight: 0.0,
            encoding: Linop::identity(&[0]),
            is_sampled: NDArray::zeros([1, 1, 1])?,
        })
    }
}
