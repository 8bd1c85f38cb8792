//! Geometric coil compression of a volume (Zhang, Pauly, Vasanawala and Lustig, Magnetic Resonance in Medicine, 2013).
//!
//! The readout is fully sampled, so an inverse FFT along it parts the volume into planes. Few coils see any one plane, and each plane
//! gets a compression matrix of its own. Neighbouring matrices are aligned, so that the virtual coils' sensitivities stay smooth.

use crate::linalg::{Mode, Svd, svd};
use crate::mri::calibrate::dense::{inverse_permutation, times_adjoint};
use crate::mri::{Acquisition, Axis, CoilMatrix};
use crate::ops::{Axes, Fft, stack};
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

/// The matrices are found from so many central lines along each phase encoding, which hold nearly all of the signal.
const CENTRAL_LINES: usize = 32;
/// A plane's matrix also goes by the planes within one part in so many of the field of view. That steadies it where there is little
/// signal, and the coils hardly change over such a distance.
const NEARBY_PARTS: usize = 100;
/// A readout with this share of its samples has them all, since a scanner's integers are now and then exactly 0 by chance.
const FULLY_SAMPLED: f64 = 0.95;

/// Where the readout's axis and the coils' are in an array.
#[derive(Clone, Copy)]
struct PlaneAxes {
    readout: usize,
    coil: usize,
}

/// The axis of a Cartesian volume along which no line skips a sample. It is `None` if there is none, or the scan is of another kind.
pub(super) fn readout_axis(scan: &Acquisition) -> Result<Option<usize>> {
    let space = [Axis::X, Axis::Y, Axis::Z];
    if !scan.axes.is_cartesian() || space.iter().any(|&axis| scan.len_of(axis) == 1) {
        return Ok(None);
    }
    let coil_axis = scan.axes.position(Axis::Coil);
    let is_sampled = scan.kspace.not_equal(Complex32::ZERO).max(Axes::keep(coil_axis.as_slice())).eval()?;
    let samples = f64::from(is_sampled.cast::<f32>().sum(..).item()?);

    for axis in space.into_iter().filter_map(|name| scan.axes.position(name)) {
        let others: Vec<usize> = (0..is_sampled.rank()).filter(|&other| other != axis).collect();
        let profile = is_sampled.max(&others[..]).eval()?.to_vec()?;
        let Some(first) = profile.iter().position(|&sampled| sampled != 0) else { return Ok(None) };
        let last = profile.iter().rposition(|&sampled| sampled != 0).unwrap_or(first);
        let lines = f64::from(is_sampled.max(axis).eval()?.cast::<f32>().sum(..).item()?);
        if samples >= FULLY_SAMPLED * lines * (last - first + 1) as f64 {
            return Ok(Some(axis));
        }
    }
    Ok(None)
}

/// The compression matrix of each plane of a volume.
pub(super) struct PlaneMatrices {
    matrices: NDArray<Complex32>,
    axes: PlaneAxes,
}

impl PlaneMatrices {
    /// The matrices for `count` virtual coils of a volume, which has its `readout` and its `coil` along these axes.
    pub fn of(scan: &Acquisition, readout: usize, coil: usize, count: usize) -> Result<Self> {
        let axes = PlaneAxes { readout, coil };
        Ok(Self { matrices: aligned_matrices(&covariances(scan, axes)?, count)?, axes })
    }

    pub fn readout_axis(&self) -> usize {
        self.axes.readout
    }

    /// Compresses the k-space, the calibration data and the maps of a volume.
    pub fn apply(&self, mut scan: Acquisition) -> Result<Acquisition> {
        let Self { ref matrices, axes } = *self;
        scan.kspace = mix_kspace(matrices, &scan.kspace, axes)?;
        if let Some(calibration) = &mut scan.calibration {
            *calibration = mix_kspace(matrices, calibration, axes)?;
        }
        if let Some(maps) = &mut scan.maps {
            let mixed = matrices.matmul(&axes.gather_planes(maps)?)?;
            *maps = axes.scatter_planes(mixed, maps)?;
        }
        scan.fit_mask_to_coils(axes.coil)?;
        Ok(scan)
    }
}

/// The coils' covariance in each plane, as planes × coils × coils on the host. It is that of the reference lines, if there are any.
fn covariances(scan: &Acquisition, axes: PlaneAxes) -> Result<NDArray<Complex32>> {
    let data = scan.calibration.as_ref().unwrap_or(&scan.kspace);
    let mut shape = data.shape().to_vec();
    for axis in scan.axes.spatial() {
        shape[axis] = shape[axis].min(CENTRAL_LINES);
    }
    shape[axes.readout] = scan.kspace.shape()[axes.readout];

    let mut planes = axes.gather_planes(&data.pad_or_crop(&shape)?)?;
    // The squares must not overflow.
    let largest = planes.norm_max().item()?.max(f32::MIN_POSITIVE);
    planes.update(|planes| planes / largest)?;
    Fft::inverse(&[0]).centered().apply_in_place(&mut planes)?;
    Ok(times_adjoint(&planes, &planes)?.on(&Device::cpu()))
}

/// The compression matrix of each plane, as planes × `count` × coils, with each as near to the one before as it can be.
fn aligned_matrices(covariances: &ArrayRef<Complex32>, count: usize) -> Result<NDArray<Complex32>> {
    let planes = covariances.shape()[0];
    let neighbours = planes / NEARBY_PARTS;
    let mut matrices: Vec<NDArray<Complex32>> = Vec::new();
    for plane in 0..planes {
        let nearby = plane.saturating_sub(neighbours)..planes.min(plane + neighbours + 1);
        let covariance = covariances.view().slice(0, nearby)?.sum(0).eval()?;
        let unaligned = CoilMatrix::leading_eigenvectors(&covariance, count)?;
        let aligned = match matrices.last() {
            Some(previous) => nearest_rotation(unaligned.matrix(), previous)?,
            None => unaligned.matrix().copy()?,
        };
        matrices.push(aligned);
    }
    let each: Vec<&ArrayRef<Complex32>> = matrices.iter().map(|matrix| &**matrix).collect();
    stack(&each, 0)
}

/// `matrix` with its virtual coils mixed by the unitary matrix that brings it nearest to `wanted`. They hold the same signal as before.
fn nearest_rotation(matrix: &ArrayRef<Complex32>, wanted: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let Svd { u, vh, .. } = svd(&times_adjoint(wanted, matrix)?, Mode::Reduced)?;
    u.matmul(&vh)?.matmul(matrix)
}

/// Applies each plane's matrix to centred `kspace`, which may be shorter along the readout than there are planes.
fn mix_kspace(
    matrices: &ArrayRef<Complex32>,
    kspace: &ArrayRef<Complex32>,
    axes: PlaneAxes,
) -> Result<NDArray<Complex32>> {
    let plane_count = matrices.shape()[0];
    let mut planes = with_length(axes.gather_planes(kspace)?, plane_count)?;
    Fft::inverse(&[0]).centered().apply_in_place(&mut planes)?;
    planes = matrices.matmul(&planes)?;
    Fft::forward(&[0]).centered().apply_in_place(&mut planes)?;
    let mut mixed = axes.scatter_planes(with_length(planes, kspace.shape()[axes.readout])?, kspace)?;

    // Matrices that change along the readout spread a little of a partial echo into what was not measured.
    let is_sampled = kspace.not_equal(Complex32::ZERO).max(Axes::keep(axes.coil)).eval()?;
    mixed.update(|mixed| mixed.masked(&is_sampled))?;
    Ok(mixed)
}

/// `planes` padded or cropped to `len` along their first axis.
fn with_length(planes: NDArray<Complex32>, len: usize) -> Result<NDArray<Complex32>> {
    if planes.shape()[0] == len { Ok(planes) } else { planes.pad_or_crop(&[len, planes.shape()[1], planes.shape()[2]]) }
}

impl PlaneAxes {
    /// The readout's axis, the coils', and then the other axes of an array of `rank`.
    fn sequence(self, rank: usize) -> Vec<usize> {
        let mut sequence = vec![self.readout, self.coil];
        sequence.extend((0..rank).rev().filter(|&axis| axis != self.readout && axis != self.coil));
        sequence
    }

    /// A copy of `array` as readout × coils × all the rest.
    fn gather_planes(self, array: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let len = array.shape()[self.readout];
        let coils = array.shape()[self.coil];
        let sorted = array.view().permute(&self.sequence(array.rank()))?.to_order(Order::RowMajor)?;
        sorted.reshape([len, coils, array.len() / (len * coils)])
    }

    /// Gives `planes` the axes and the memory order of the `original` that they were gathered from, with their own number of coils.
    fn scatter_planes(self, planes: NDArray<Complex32>, original: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let sequence = self.sequence(original.rank());
        let mut shape: Vec<usize> = sequence.iter().map(|&axis| original.shape()[axis]).collect();
        shape[1] = planes.shape()[1];
        let order = if original.is_packed(Order::RowMajor) { Order::RowMajor } else { Order::ColumnMajor };
        planes.reshape(shape)?.permute(&inverse_permutation(&sequence))?.to_order(order)
    }
}
