//! The memory that a reconstruction needs, and the blocks that it is therefore streamed in.

use larmor::mri::{Axis, Method, StoredScan};
use larmor::stream::Pipeline;
use larmor::{Complex32, Error, Result};

use crate::arrangement::Arrangement;
use crate::scan::Scan;

/// The images that a solver holds, at most.
const WORKING_IMAGES: f64 = 14.0;
/// What the estimation of one piece's maps takes besides, whatever their size.
const ESPIRIT_BYTES: f64 = (16 << 20) as f64;
/// The library works on no more at once.
const MOST_AT_ONCE: usize = 64;

/// A piece is a slice, an echo or the like, or for a direct method also a frame.
pub struct Needs<'a> {
    stored: &'a StoredScan,
    /// The axes that pieces lie along.
    apart: Vec<usize>,
    /// Those of one piece's k-space.
    piece_bytes: f64,
    /// What each piece of a block takes, and its image alone, in multiples of its k-space.
    working: f64,
    image: f64,
    /// The bytes that a piece takes on top while it is being solved.
    solving_bytes: f64,
    estimates_maps: bool,
}

fn element_count(shape: &[usize]) -> f64 {
    shape.iter().map(|&len| len as f64).product()
}

impl<'a> Needs<'a> {
    /// Until the `method` is known, it is taken to be direct.
    pub fn of(scan: &'a Scan, method: Option<Method>) -> Self {
        let stored = &scan.stored;
        let axes = &stored.axes;
        let shape = stored.kspace.shape();
        let is_iterative = method.is_some_and(Method::is_iterative);
        let joins_frames = is_iterative || method == Some(Method::Combine) && stored.maps.is_none();
        let mut apart = axes.independent();
        apart.extend(axes.position(Axis::Time).filter(|_| !joins_frames));
        let pieces: f64 = apart.iter().map(|&axis| shape[axis] as f64).product();
        let piece_bytes = size_of::<Complex32>() as f64 * element_count(shape) / pieces;

        // In multiples of the k-space.
        let coil_images = element_count(&scan.image_shape) / element_count(shape);
        let image = coil_images / axes.len_of(Axis::Coil, shape) as f64;
        let maps = match method {
            Some(Method::Rss) => 0.0,
            _ if joins_frames => coil_images / axes.len_of(Axis::Time, shape) as f64,
            _ => coil_images,
        };
        let grids = if axes.is_cartesian() { 0.0 } else { 6.0 * coil_images };
        // Readouts are assembled with their oversampling, and whitened into a copy.
        let copies = if scan.dialect.is_some() { 3.0 } else { 1.0 };
        let mut working = copies + 2.0 * image + if stored.maps.is_some() { maps } else { 0.0 };
        let mut solving = 0.0;
        if joins_frames {
            solving = grids + 1.0 + 2.0 * maps + WORKING_IMAGES * image;
        } else {
            // The library grids all the frames of a block together.
            working += grids;
        }
        let estimates_maps = joins_frames && stored.maps.is_none();
        Self { stored, apart, piece_bytes, working, image, solving_bytes: piece_bytes * solving, estimates_maps }
    }

    fn least_bytes(&self) -> u64 {
        (self.solving_bytes + self.piece_bytes * self.working).ceil() as u64
    }

    /// Whether one piece can be done within `limit`.
    pub fn fit_in(&self, limit: u64) -> bool {
        self.least_bytes() <= limit
    }

    /// How many pieces to solve at once within `limit`.
    pub fn pieces_at_once(&self, limit: u64) -> usize {
        let shape = self.stored.kspace.shape();
        let pieces: usize = self.stored.axes.independent().into_iter().map(|axis| shape[axis]).product();
        // One block is read and another written while a third is computed.
        let streamed_bytes = 3.0 * self.piece_bytes * self.working;
        let bytes_each = self.solving_bytes + streamed_bytes + if self.estimates_maps { ESPIRIT_BYTES } else { 0.0 };
        ((limit as f64 / bytes_each) as usize).min(pieces).clamp(1, MOST_AT_ONCE)
    }

    /// The blocks within `limit`.
    pub fn pipeline(&self, arrangement: &Arrangement, limit: u64) -> Result<Pipeline> {
        let shape = self.stored.kspace.shape();
        let is_apart = |axis: &usize| self.apart.contains(axis);
        if !self.fit_in(limit) {
            let needed = self.least_bytes();
            let piece: Vec<usize> =
                (0..shape.len()).map(|axis| if is_apart(&axis) { 1 } else { shape[axis] }).collect();
            return Err(Error::invalid(format!(
                "the smallest independent piece, of shape {piece:?}, needs {needed} bytes ({} MiB), above the memory limit of {limit} bytes",
                needed.div_ceil(1 << 20)
            )));
        }

        let whole: Vec<usize> = (0..shape.len()).filter(|axis| !is_apart(axis)).collect();
        let origins = self.stored.origins();
        let result_axes: Vec<_> = arrangement.picks.iter().map(|&pick| origins[pick?].filter(is_apart)).collect();
        let at_once = self.pieces_at_once(limit) as f64;
        let for_others = if self.estimates_maps { (at_once - 1.0) * ESPIRIT_BYTES } else { 0.0 };
        Ok(Pipeline::new(&self.stored.kspace)
            .whole_axes(&whole)
            .result_axes(&result_axes)
            .footprint(self.working, self.image)
            .max_memory(limit - (at_once * self.solving_bytes + for_others) as u64))
    }
}
