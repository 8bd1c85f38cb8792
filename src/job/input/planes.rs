//! Dividing a volume that is too large for memory into planes, which are reconstructed one by one.
//!
//! The readout is fully sampled, so an inverse FFT along it leaves a 2-D scan in y and z at each x. That form is called hybrid space.
//! Each plane needs a part of every readout, so the scan is transformed once, into a temporary file.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::OpenScan;
use crate::io::{Spool, Variable};
use crate::job::Job;
use crate::layout::Block;
use crate::mri::finish::cropped;
use crate::mri::{Axis, AxisNames, Dialect};
use crate::ops::Fft;
use crate::stream::Pipeline;
use crate::{Complex32, DType, Device, NDArray, Order, Result};

/// A scan that is made of readouts has x, y, z and the coils as its first axes.
const X: usize = 0;
const Y: usize = 1;
const Z: usize = 2;
const COILS: usize = 3;
/// What transforming a block takes, in multiples of its bytes: itself, its cropped copy, and that in the temporary file's order.
const TRANSFORM_COPIES: f64 = 3.0;

impl OpenScan {
    /// Whether the scan is a Cartesian volume whose readout is known, and nothing in the `job` needs to see all of x at once.
    pub fn can_be_divided_into_planes(&self, job: &Job) -> bool {
        let stored = &self.stored;
        let is_volume =
            [Axis::X, Axis::Y, Axis::Z].iter().all(|&axis| stored.axes.len_of(axis, stored.kspace.shape()) > 1);
        let has_given_arrays = stored.maps.is_some() || stored.mask.is_some();
        is_volume
            && self.dialect.is_some_and(Dialect::is_made_of_readouts)
            && !has_given_arrays
            && job.further.is_empty()
            && !job.reconstruction.has_own_steps()
    }

    /// Makes x an independent axis without a name. Nothing is read yet, and then it is within `limit`, into a file in `folder`.
    pub fn divide_into_planes(&mut self, folder: &Path, limit: u64) -> Result<()> {
        let stored = &mut self.stored;
        let samples = stored.kspace.shape()[X];
        let planes = stored.crop.map_or(samples, |crop| crop[X]);
        stored.kspace = HybridSpace::variable(&stored.kspace, samples, planes, folder, limit);
        if let Some(calibration) = &mut stored.calibration {
            *calibration = HybridSpace::variable(calibration, samples, planes, folder, limit);
        }

        let mut names = stored.axes.as_slice().to_vec();
        names[X] = Axis::Other;
        stored.axes = AxisNames::new(&names)?;
        stored.internal.readout_log = None;
        stored.remarks.push(
            "the volume is too large for the memory limit, so each plane across the readout is reconstructed by itself"
                .into(),
        );
        if let Some(extent) = &mut stored.sampled_extent {
            if extent[X].len() + 1 < samples {
                stored.remarks.push("plane by plane, what the readouts lack of k-space stays at zero".into());
            }
            extent[X] = 0..1;
        }
        self.coil_images.shape[X] = planes;
        self.is_in_planes = true;
        Ok(())
    }
}

/// A k-space after the inverse FFT along x.
struct HybridSpace {
    kspace: Variable,
    /// The length of that FFT.
    samples: usize,
    /// The shape after cropping x to the image's length.
    shape: Vec<usize>,
    folder: PathBuf,
    limit: u64,
    /// All of it, from the first time that any is read. Its last axis is x, so that a plane lies in few runs of the file.
    spool: Mutex<Option<Spool>>,
}

impl HybridSpace {
    /// The hybrid space of `kspace`, whose readouts are padded to `samples` and give so many `planes`.
    fn variable(kspace: &Variable, samples: usize, planes: usize, folder: &Path, limit: u64) -> Variable {
        let mut shape = kspace.shape().to_vec();
        shape[X] = planes;
        let spool = Mutex::new(None);
        let hybrid = Self { kspace: kspace.clone(), samples, shape, folder: folder.to_owned(), limit, spool };
        let shape = crate::shape![&hybrid.shape[..]].with_order(Order::ColumnMajor);
        Variable::computed(kspace.file().path(), shape, &[Y, Z, COILS], move |block| hybrid.read(block))
    }

    /// Reads `block` from the temporary file, which is filled first if it has not been.
    fn read(&self, block: &Block) -> Result<NDArray<Complex32>> {
        let mut spool = self.spool.lock();
        let spool = match &mut *spool {
            Some(filled) => filled,
            empty => empty.insert(self.transform_all()?),
        };
        let planes = spool.gather(&with_x_last(block)).map_err(|fault| fault.at(&self.folder))?;
        let mut x_first: Vec<usize> = (0..block.shape.len()).collect();
        x_first.rotate_right(1);
        NDArray::<Complex32>::from_raw(planes).permute(&x_first)
    }

    /// Transforms the k-space, some partitions at a time, into a new temporary file.
    fn transform_all(&self) -> Result<Spool> {
        let mut x_last: Vec<usize> = (0..self.shape.len()).collect();
        x_last.rotate_left(1);
        let spooled_shape: Vec<usize> = x_last.iter().map(|&axis| self.shape[axis]).collect();
        let mut spool = Spool::new(&self.folder, DType::C32, &spooled_shape, Order::ColumnMajor)
            .map_err(|fault| fault.at(&self.folder))?;

        // The first planes are in memory by the time that the reference lines are transformed.
        let pipeline = Pipeline::new(&self.kspace).on(&Device::cpu()).whole_axes(&[X, Y, COILS]);
        pipeline.footprint(TRANSFORM_COPIES, 0.0).max_memory(self.limit / 2).for_each(|block, kspace| {
            let mut block = block.clone();
            let mut hybrid: NDArray<Complex32> = kspace;
            if block.shape[X] != self.samples {
                block.shape[X] = self.samples;
                hybrid = hybrid.pad_or_crop(&block.shape)?;
            }
            Fft::inverse(&[X]).centered().apply_in_place(&mut hybrid)?;
            if block.shape[X] != self.shape[X] {
                block.shape[X] = self.shape[X];
                hybrid = cropped(&hybrid, &block.shape)?;
            }
            spool.push(&with_x_last(&block), hybrid.permute(&x_last)?.raw()).map_err(|fault| fault.at(&self.folder))
        })?;
        Ok(spool)
    }
}

/// `block` with its first axis moved to the end.
fn with_x_last(block: &Block) -> Block {
    let mut moved = block.clone();
    moved.start.rotate_left(1);
    moved.shape.rotate_left(1);
    moved
}
