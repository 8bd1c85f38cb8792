//! The memory that a reconstruction or its maps need, and the blocks that the scan is therefore streamed in.
//!
//! A block is the part of the scan that is in memory at one time. It has one or more pieces, which are slices, echoes or the like.

use super::input::OpenScan;
use crate::io::Variable;
use crate::mri::reconstruction::memory::WorkingMemory;
use crate::mri::write::arrangement::Arrangement;
use crate::mri::{Axis, Espirit, Reconstruction, Scope, StoredScan};
use crate::stream::Pipeline;
use crate::{Complex32, Device, Result};

/// A reconstruction works on no more pieces at once.
const MOST_AT_ONCE: usize = 64;

/// What the work on a scan needs of memory. A piece is here a slice, an echo or the like, or for a direct method also a frame.
pub(super) struct Needs<'a> {
    stored: &'a StoredScan,
    /// The axes that pieces lie along, and that blocks may therefore divide.
    divisible: Vec<usize>,
    /// What a block's arrays take, in multiples of its k-space.
    working: f64,
    /// What a block's result alone takes, in multiples of its k-space.
    result: f64,
    /// What each piece takes on top while it is worked on.
    memory: WorkingMemory,
    most_at_once: usize,
    /// Whether the replicas of a noise map are worked on side by side, as pieces are, however few pieces there are.
    has_replicas: bool,
}

fn element_count(shape: &[usize]) -> f64 {
    shape.iter().map(|&len| len as f64).product()
}

/// Whether any step of a reconstruction with `settings` needs all the frames of a piece of `scan` together.
fn joins_frames(scan: &StoredScan, settings: &Reconstruction) -> bool {
    // A replica has the calibration and the random numbers of a whole piece.
    let by_correction = settings.virtual_coils.is_some()
        || settings.has_replicas
        || settings.corrections.iter().any(|correction| correction.scope() != Scope::ManyFrames);
    let Some(algorithm) = settings.chosen_algorithm() else { return by_correction };
    // Maps are estimated from the average over time. A correction may take the scan's own away.
    let estimates_maps = algorithm.uses_maps() && (scan.maps.is_none() || !settings.corrections.is_empty());
    by_correction || algorithm.scope() != Scope::ManyFrames || estimates_maps
}

impl<'a> Needs<'a> {
    /// The needs of reconstructing `scan` with `settings`. Until the method is known, it is taken to be direct.
    pub fn of(scan: &'a OpenScan, settings: &Reconstruction) -> Result<Self> {
        let stored = &scan.stored;
        let shape = stored.kspace.shape();
        let joins_frames = joins_frames(stored, settings);
        let mut divisible = stored.axes.independent();
        if !joins_frames && let Some(time) = stored.axes.position(Axis::Time) {
            divisible.push(time);
        }

        let coil_images = element_count(&scan.coil_images.shape) / element_count(shape);
        let made = settings.with_coefficients(scan.coil_images.clone(), stored.series_axis());
        let image = element_count(&made.shape) / element_count(shape) / stored.axes.len_of(Axis::Coil, shape) as f64;
        let may_use_maps = settings.chosen_algorithm().is_none_or(|algorithm| algorithm.uses_maps());
        let mut maps = 0.0;
        if may_use_maps && let Some(given) = &stored.maps {
            let frames_of_maps = stored.image_axes().len_of(Axis::Time, given.shape()) as f64;
            let frames = stored.axes.len_of(Axis::Time, shape) as f64;
            maps = if joins_frames { coil_images * frames_of_maps / frames } else { coil_images };
        }
        let mut working = input_copies(scan) + 2.0 * image + maps;
        if settings.replaces_maps() {
            // The maps of a whole block may be written too.
            working += coil_images / stored.axes.len_of(Axis::Time, shape) as f64;
        }
        if !settings.corrections.is_empty() || settings.virtual_coils.is_some() {
            // Corrected pieces are joined in a new scan, and data that are all in memory are surveyed in a copy.
            working += 2.0 + maps;
        }
        if settings.has_replicas {
            // The block is copied, and a piece is held both as it was measured and as it is solved, with its maps and its spreads.
            working += 3.5 + 2.0 * coil_images.max(maps) + 8.0 * image;
        }
        let memory = WorkingMemory::of_reconstruction(stored, settings)?;
        Ok(Self {
            stored,
            divisible,
            working,
            result: image,
            memory,
            most_at_once: MOST_AT_ONCE,
            has_replicas: settings.has_replicas,
        })
    }

    /// The needs of estimating the maps of `scan`, whose coil images have their shape.
    pub fn of_maps(scan: &'a OpenScan, espirit: &Espirit) -> Result<Self> {
        let stored = &scan.stored;
        let maps = element_count(&scan.coil_images.shape) / element_count(stored.kspace.shape());
        Ok(Self {
            stored,
            divisible: stored.axes.independent(),
            working: input_copies(scan) + maps,
            result: maps,
            memory: WorkingMemory::of_maps(stored, espirit)?,
            most_at_once: 1,
            has_replicas: false,
        })
    }

    /// The shape of one piece's k-space.
    fn piece_shape(&self) -> Vec<usize> {
        let mut shape = self.stored.kspace.shape().to_vec();
        for &axis in &self.divisible {
            shape[axis] = 1;
        }
        shape
    }

    /// Whether one piece can be done within `limit`.
    pub fn fit_in(&self, limit: u64, device: &Device) -> bool {
        self.blocks(limit).on(device).block_shape::<Complex32>().is_ok()
    }

    /// How many pieces to solve at once within `limit`.
    pub fn pieces_at_once(&self, limit: u64, device: &Device) -> usize {
        self.at_once(limit).on(device)
    }

    /// What decides how many pieces are solved at once within `limit`, on whichever device.
    fn at_once(&self, limit: u64) -> AtOnce {
        let shape = self.stored.kspace.shape();
        let piece = self.piece_shape();
        let pieces: usize = self.stored.axes.independent().into_iter().map(|axis| shape[axis]).product();
        AtOnce {
            memory: self.memory.clone(),
            frames: self.stored.axes.len_of(Axis::Time, &piece),
            // One block is read and another written while a third is computed.
            streamed_bytes: 3.0 * self.working * size_of::<Complex32>() as f64 * element_count(&piece),
            limit: limit.saturating_sub(2 * held_bytes(self.stored)),
            most: if self.has_replicas { self.most_at_once } else { self.most_at_once.min(pieces) },
        }
    }

    /// The blocks within `limit`, whose results are arranged by `arrangement`.
    pub fn pipeline(&self, arrangement: &Arrangement, limit: u64) -> Pipeline {
        let origins = self.stored.origins();
        let divisible_origin = |&pick: &Option<usize>| origins[pick?].filter(|axis| self.divisible.contains(axis));
        let result_axes: Vec<_> = arrangement.picks.iter().map(divisible_origin).collect();
        self.blocks(limit).result_axes(&result_axes)
    }

    /// The pipeline that divides the scan within `limit`.
    fn blocks(&self, limit: u64) -> Pipeline {
        let stored = self.stored;
        let axes = stored.axes.clone();
        let at_once = self.at_once(limit);
        let held = held_bytes(stored);
        let trajectory = stored.trajectory.as_ref().map(|points| points.shape().to_vec());
        let has_replicas = self.has_replicas;
        let workspace = move |block: &[usize], device: &Device| {
            let pieces: usize = axes.independent().into_iter().map(|axis| block[axis]).product();
            let each = at_once.memory.bytes(axes.len_of(Axis::Time, block), device);
            let own_trajectory = trajectory.as_ref().map_or(0, |whole| trajectory_bytes(whole, block));
            let together = if has_replicas { at_once.on(device) } else { pieces.min(at_once.on(device)) };
            each.saturating_mul(together as u64).saturating_add(held + own_trajectory)
        };

        let whole: Vec<usize> =
            (0..stored.kspace.shape().len()).filter(|axis| !self.divisible.contains(axis)).collect();
        Pipeline::new(&stored.kspace)
            .whole_axes(&whole)
            .footprint(self.working, self.result)
            .workspace(workspace)
            .max_memory(limit)
    }
}

/// What decides how many pieces are solved at once.
struct AtOnce {
    memory: WorkingMemory,
    frames: usize,
    /// What each piece takes in the blocks that are in flight.
    streamed_bytes: f64,
    limit: u64,
    most: usize,
}

impl AtOnce {
    /// How many pieces fit on `device`.
    fn on(&self, device: &Device) -> usize {
        let most = if device.adapter().is_some() { self.most } else { self.most.min(rayon::current_num_threads()) };
        let bytes_each = self.memory.bytes(self.frames, device) as f64 + self.streamed_bytes;
        ((self.limit as f64 / bytes_each) as usize).min(most).max(1)
    }
}

/// What is read for a block, in multiples of its k-space.
fn input_copies(scan: &OpenScan) -> f64 {
    let stored = &scan.stored;
    let shape = stored.kspace.shape();
    // An array with length 1 on an independent axis is read again for each block.
    let share = |variable: &Variable| {
        let independent = stored.axes.independent();
        let own = (0..shape.len()).filter(|axis| !independent.contains(axis));
        own.map(|axis| variable.shape().get(axis).map_or(1.0, |&len| len as f64) / shape[axis] as f64).product::<f64>()
    };
    // Readouts are assembled with their oversampling, and whitened into a copy.
    let kspace = if scan.dialect.is_some() { 3.0 } else { 1.0 };
    // A multi-band slice's kernel works on two copies of it, and sums products into a third.
    let kspace = if stored.internal.bands.pending().is_some() { kspace + 3.0 } else { kspace };
    kspace + 1.5 * stored.mask.as_ref().map_or(0.0, share) + 2.0 * stored.calibration.as_ref().map_or(0.0, share)
}

/// What stays in memory from the first block to the last.
fn held_bytes(stored: &StoredScan) -> u64 {
    let numbers: usize = [&stored.trajectory, &stored.density].into_iter().flatten().map(|array| array.len()).sum();
    let kernels = stored.internal.bands.pending().map_or(0, |separation| separation.bytes());
    let field_map = stored.internal.off_resonance.as_ref().map_or(0, |map| map.hertz.len());
    ((numbers + field_map) * size_of::<f32>() + kernels) as u64
}

/// The copy that a `block` gets of a trajectory of shape `whole`.
fn trajectory_bytes(whole: &[usize], block: &[usize]) -> u64 {
    let own = whole.iter().enumerate().map(|(axis, &len)| len.min(block.get(axis).copied().unwrap_or(len)));
    (own.product::<usize>() * size_of::<f32>()) as u64
}
