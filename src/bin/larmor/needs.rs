//! The memory that a reconstruction or its maps need, and the blocks that the scan is therefore streamed in.

use larmor::io::Variable;
use larmor::mri::{Axis, Espirit, Method, Reconstruction, StoredScan, WorkingMemory};
use larmor::stream::Pipeline;
use larmor::{Complex32, Device, Result};

use crate::arrangement::Arrangement;
use crate::scan::Scan;

/// The library works on no more at once.
const MOST_AT_ONCE: usize = 64;

/// A piece is a slice, an echo or the like, or for a direct method also a frame.
pub struct Needs<'a> {
    stored: &'a StoredScan,
    /// The axes that pieces lie along.
    apart: Vec<usize>,
    /// What a block's arrays take, and its result alone, in multiples of its k-space.
    working: f64,
    result: f64,
    /// What each piece takes on top while it is worked on.
    memory: WorkingMemory,
    most_at_once: usize,
}

fn element_count(shape: &[usize]) -> f64 {
    shape.iter().map(|&len| len as f64).product()
}

impl<'a> Needs<'a> {
    /// Until the method is known, it is taken to be direct.
    pub fn of(scan: &'a Scan, reconstruction: &Reconstruction) -> Result<Self> {
        let stored = &scan.stored;
        let axes = &stored.axes;
        let shape = stored.kspace.shape();
        let method = reconstruction.chosen_method();
        let joins_frames =
            method.is_some_and(Method::is_iterative) || method == Some(Method::Combine) && stored.maps.is_none();
        let mut apart = axes.independent();
        apart.extend(axes.position(Axis::Time).filter(|_| !joins_frames));

        let coil_images = element_count(&scan.image_shape) / element_count(shape);
        let image = coil_images / axes.len_of(Axis::Coil, shape) as f64;
        let maps = match &stored.maps {
            Some(_) if method == Some(Method::Rss) => 0.0,
            Some(maps) if joins_frames => {
                coil_images * scan.image_axes.len_of(Axis::Time, maps.shape()) as f64
                    / axes.len_of(Axis::Time, shape) as f64
            }
            Some(_) => coil_images,
            None => 0.0,
        };
        Ok(Self {
            stored,
            apart,
            working: input_copies(scan) + 2.0 * image + maps,
            result: image,
            memory: WorkingMemory::of_reconstruction(stored, reconstruction)?,
            most_at_once: MOST_AT_ONCE,
        })
    }

    /// For maps of the scan's `image_shape`.
    pub fn of_maps(scan: &'a Scan, espirit: &Espirit) -> Result<Self> {
        let stored = &scan.stored;
        let maps = element_count(&scan.image_shape) / element_count(stored.kspace.shape());
        Ok(Self {
            stored,
            apart: stored.axes.independent(),
            working: input_copies(scan) + maps,
            result: maps,
            memory: WorkingMemory::of_maps(stored, espirit)?,
            most_at_once: 1,
        })
    }

    fn piece_shape(&self) -> Vec<usize> {
        let mut shape = self.stored.kspace.shape().to_vec();
        for &axis in &self.apart {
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
            most: self.most_at_once.min(pieces),
        }
    }

    /// The blocks within `limit`, whose results are arranged by `arrangement`.
    pub fn pipeline(&self, arrangement: &Arrangement, limit: u64) -> Pipeline {
        let origins = self.stored.origins();
        let origin_apart = |&pick: &Option<usize>| origins[pick?].filter(|axis| self.apart.contains(axis));
        let result_axes: Vec<_> = arrangement.picks.iter().map(origin_apart).collect();
        self.blocks(limit).result_axes(&result_axes)
    }

    fn blocks(&self, limit: u64) -> Pipeline {
        let stored = self.stored;
        let axes = stored.axes.clone();
        let at_once = self.at_once(limit);
        let held = held_bytes(stored);
        let trajectory = stored.trajectory.as_ref().map(|points| points.shape().to_vec());
        let workspace = move |block: &[usize], device: &Device| {
            let pieces: usize = axes.independent().into_iter().map(|axis| block[axis]).product();
            let each = at_once.memory.bytes(axes.len_of(Axis::Time, block), device);
            let own_trajectory = trajectory.as_ref().map_or(0, |whole| trajectory_bytes(whole, block));
            each.saturating_mul(pieces.min(at_once.on(device)) as u64).saturating_add(held + own_trajectory)
        };

        let whole: Vec<usize> = (0..stored.kspace.shape().len()).filter(|axis| !self.apart.contains(axis)).collect();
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
    streamed_bytes: f64,
    limit: u64,
    most: usize,
}

impl AtOnce {
    fn on(&self, device: &Device) -> usize {
        let most = if device.adapter().is_some() { self.most } else { self.most.min(rayon::current_num_threads()) };
        let bytes_each = self.memory.bytes(self.frames, device) as f64 + self.streamed_bytes;
        ((self.limit as f64 / bytes_each) as usize).min(most).max(1)
    }
}

/// What is read for a block, in multiples of its k-space.
fn input_copies(scan: &Scan) -> f64 {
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
    kspace + 1.5 * stored.mask.as_ref().map_or(0.0, share) + 2.0 * stored.calibration.as_ref().map_or(0.0, share)
}

/// What stays in memory from the first block to the last.
fn held_bytes(stored: &StoredScan) -> u64 {
    stored.trajectory.as_ref().map_or(0, |points| (points.len() * size_of::<f32>()) as u64)
}

/// The copy that a `block` gets of a trajectory of shape `whole`.
fn trajectory_bytes(whole: &[usize], block: &[usize]) -> u64 {
    let own = whole.iter().enumerate().map(|(axis, &len)| len.min(block.get(axis).copied().unwrap_or(len)));
    (own.product::<usize>() * size_of::<f32>()) as u64
}
