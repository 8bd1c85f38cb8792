//! Simulated multi-coil scans, with their true image and maps.
//!
//! The head is multiplied by each coil's sensitivity, and Fourier-transformed onto a grid or along a trajectory. Noise is added, and a
//! Cartesian scan then loses the phase encodes that its sampling pattern skips.

use super::object;
use crate::mri::{Acquisition, Axis, AxisNames, Relaxation, Sampling};
use crate::ops::{Accuracy, Axes, Fft, Nufft, Random, Trajectory};
use crate::{ArrayRef, Complex32, Complex64, Device, Error, NDArray, Order, Result};

/// The axes before that of the series.
const CARTESIAN_AXES: [Axis; 4] = [Axis::X, Axis::Y, Axis::Z, Axis::Coil];
/// Non-Cartesian data have an `x` of length 1, as BART's do.
const NON_CARTESIAN_AXES: [Axis; 4] = [Axis::X, Axis::Sample, Axis::Shot, Axis::Coil];
// Where the coils and the frames are in both.
const COILS: usize = 3;
const FRAMES: usize = 4;
/// The relative error of simulated non-Cartesian samples.
const NUFFT_TOLERANCE: f64 = 1e-5;

/// The settings of a simulated scan of a head made of ellipsoids.
#[derive(Clone, Debug)]
#[must_use]
pub struct Phantom {
    pub(super) size: [usize; 3],
    coils: usize,
    pub(super) frames: usize,
    pub(super) relaxation: Option<Relaxation>,
    /// What the axis of the series is called.
    pub(super) series_axis: Axis,
    sampling: Sampling,
    acs_lines: Option<usize>,
    trajectory: Option<Trajectory>,
    noise: f32,
    seed: u64,
    pub(super) device: Device,
}

/// A simulated scan. The maps, the truth and Cartesian data are column-major, with the axes `x,y,z,coil,time`. Non-Cartesian
/// data have `sample,shot` in place of `y,z`. Axes of length 1 stay, so one image of 4 coils has k-space of `[x, y, 1, 4, 1]`.
/// A head that [relaxes](Phantom::relaxation) has `echo` in place of `time`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// The centred, unitary transform of the coil images, with noise, and zero where it is not sampled. It has no maps.
    pub acquisition: Acquisition,
    /// Smooth maps whose root sum of squares is 1, with one frame.
    pub maps: NDArray<Complex32>,
    /// The true image, with a peak near 1 and one coil.
    pub truth: NDArray<Complex32>,
    /// The true T2 or T1 of a head that [relaxes](Phantom::relaxation), in milliseconds, with one coil and one echo. It is 0 outside the head.
    pub true_times: Option<NDArray<f32>>,
}

impl Phantom {
    /// A fully sampled image or volume of `size` (x, y and perhaps z), with 8 coils, one frame and no noise.
    ///
    /// # Errors
    /// If `size` is not two or three lengths above 0.
    pub fn new(size: &[usize]) -> Result<Self> {
        if !(2..=3).contains(&size.len()) || size.contains(&0) {
            return Err(Error::invalid(format!("a phantom's size is two or three lengths above 0, not {size:?}")));
        }
        let size = [size[0], size[1], size.get(2).copied().unwrap_or(1)];
        Ok(Self {
            size,
            coils: 8,
            frames: 1,
            relaxation: None,
            series_axis: Axis::Time,
            sampling: Sampling::Full,
            acs_lines: None,
            trajectory: None,
            noise: 0.0,
            seed: 0,
            device: Device::cpu(),
        })
    }

    /// Sets the number of coils.
    pub fn coils(self, coils: usize) -> Self {
        Self { coils, ..self }
    }

    /// Sets the number of frames, over which parts of the head pulse once.
    pub fn frames(self, frames: usize) -> Self {
        Self { frames, ..self }
    }

    /// Sets which phase encodes are acquired.
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// Sets how many lines at the centre of k-space an accelerated pattern acquires, along each axis that it skips lines on. By default
    /// they are up to 24. A pattern of variable density has no more of them than its acceleration allows.
    pub fn acs_lines(self, count: usize) -> Self {
        Self { acs_lines: Some(count), ..self }
    }

    /// Samples along `trajectory` rather than on a Cartesian grid. Its shape is `[frames,] shots, samples`.
    pub fn trajectory(self, trajectory: Trajectory) -> Self {
        Self { trajectory: Some(trajectory), ..self }
    }

    /// Adds complex Gaussian noise whose root mean square is `sigma`.
    pub fn noise(self, sigma: f32) -> Self {
        Self { noise: sigma, ..self }
    }

    /// Seeds the noise and the sampling.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Computes on `device` rather than the CPU, and places the results there.
    pub fn on(self, device: &Device) -> Self {
        Self { device: device.clone(), ..self }
    }

    /// Runs the simulation.
    ///
    /// # Errors
    /// If there is no coil or no frame, the noise is negative or not finite, or the acceleration is below 1. Also if the trajectory
    /// does not fit the size and the frames, or there is no memory for the coil images. A head that relaxes must have a frame for each
    /// time, and a series lies along `echo` or `time`.
    pub fn simulate(&self) -> Result<Simulation> {
        self.check()?;
        let mut truth = self.true_image()?;
        let mut true_times = None;
        if let Some(relaxation) = &self.relaxation {
            true_times = Some(self.relax(&mut truth, relaxation)?);
        }
        let maps = self.coil_maps()?;
        let shape = crate::shape![self.size, self.coils, self.frames].with_order(Order::ColumnMajor);
        let mut coil_images = NDArray::zeros(shape)?.on(&self.device);
        coil_images.assign(&truth * &maps)?;

        let mut scan = match &self.trajectory {
            Some(trajectory) => self.non_cartesian_scan(&coil_images, trajectory)?,
            None => cartesian_scan(coil_images, self.axis_names(CARTESIAN_AXES)?)?,
        };
        if self.noise > 0.0 {
            self.add_noise(&mut scan.kspace)?;
        }
        if self.trajectory.is_none() {
            self.undersample(&mut scan.kspace)?;
        }
        Ok(Simulation { acquisition: scan, maps, truth, true_times })
    }

    /// Checks the settings, and that the coil images fit in memory.
    fn check(&self) -> Result<()> {
        if self.coils == 0 || self.frames == 0 {
            return Err(Error::invalid("a phantom needs at least one coil and one frame"));
        }
        if !(0.0..f32::INFINITY).contains(&self.noise) {
            return Err(Error::invalid(format!("a phantom needs a noise level of 0 or more, not {}", self.noise)));
        }
        self.check_series()?;
        // Asking for the memory here refuses an absurd size before any work is done.
        NDArray::<Complex32>::zeros(crate::shape![self.size, self.coils, self.frames])?.host()?;
        Ok(())
    }

    /// The head in each frame, with one coil, before any relaxation.
    fn true_image(&self) -> Result<NDArray<Complex32>> {
        let pulses = if self.relaxation.is_some() { 0.0 } else { 1.0 };
        let head_in = |frame: usize| object::head(pulses * frame as f64 / self.frames as f64);
        let heads: Vec<_> = (0..self.frames).map(head_in).collect();
        self.array_of(1, self.frames, |index| heads[index[FRAMES]](self.position(index)))
    }

    /// The coils' sensitivities with a root sum of squares of 1, in one frame.
    fn coil_maps(&self) -> Result<NDArray<Complex32>> {
        let is_volume = self.size[2] > 1;
        let sensitivity =
            |index: &[usize]| object::sensitivity(index[COILS], self.coils, is_volume, self.position(index));
        let mut maps = self.array_of(self.coils, 1, sensitivity)?;
        maps.update(|maps| maps / maps.rss(Axes::keep(COILS)))?;
        Ok(maps)
    }

    /// A column-major array of x × y × z × `coils` × `frames` on the phantom's device, with `value` of each index.
    fn array_of(
        &self,
        coils: usize,
        frames: usize,
        value: impl Fn(&[usize]) -> Complex64,
    ) -> Result<NDArray<Complex32>> {
        let shape = crate::shape![self.size, coils, frames].with_order(Order::ColumnMajor);
        let array = NDArray::from_fn(shape, |index| {
            let Complex64 { re, im } = value(index);
            Complex32::new(re as f32, im as f32)
        })?;
        Ok(array.on(&self.device))
    }

    /// Where the voxel at `index` is, from -1 to 1 on each axis.
    pub(super) fn position(&self, index: &[usize]) -> [f64; 3] {
        [0, 1, 2].map(|axis| 2.0 * (index[axis] as f64 - (self.size[axis] / 2) as f64) / self.size[axis] as f64)
    }

    /// The scan that samples the k-space of `coil_images` along `trajectory`.
    fn non_cartesian_scan(&self, coil_images: &ArrayRef<Complex32>, trajectory: &Trajectory) -> Result<Acquisition> {
        let points = trajectory.points()?;
        let missing_axes = vec![1; 4usize.saturating_sub(points.rank())];
        let points_shape = crate::shape![missing_axes, points.shape()];
        let &[trajectory_frames, shots, samples, coordinates] = points_shape.lengths() else {
            return Err(Error::invalid(format!(
                "a phantom's trajectory is [frames,] shots, samples, not {:?}",
                trajectory.shape()
            )));
        };

        // The NUFFT takes the image without the last axes of length 1 that the trajectory has no coordinate for.
        let image_rank = self.size.iter().rposition(|&len| len > 1).map_or(0, |last| last + 1);
        let size = &self.size[..coordinates.max(image_rank)];
        let images = coil_images.view().permute(&[FRAMES, COILS, 0, 1, 2])?;
        let images = images.reshape(crate::shape![self.frames, self.coils, size])?;
        let accuracy = Accuracy::default().tolerance(NUFFT_TOLERANCE);
        let kspace = Nufft::with_accuracy(trajectory, size, accuracy)?.forward(&images)?;

        // The scan has the NUFFT's axes in reverse. The coordinates stay last.
        let kspace = kspace.reshape([self.frames, self.coils, shots, samples, 1])?.permute(&[4, 3, 2, 1, 0])?;
        let points = points.reshape([trajectory_frames, 1, shots, samples, 1, coordinates])?;
        let mut scan = Acquisition::new(kspace, self.axis_names(NON_CARTESIAN_AXES)?)?;
        scan.trajectory = Some(points.permute(&[4, 3, 2, 1, 0, 5])?);
        scan.units = trajectory.units();
        scan.size = Some(self.size.to_vec());
        Ok(scan)
    }

    fn add_noise(&self, kspace: &mut NDArray<Complex32>) -> Result<()> {
        let mut random = Random::new(self.seed).on(&self.device);
        let noise = random.normal::<Complex32>((kspace.shape(), Order::ColumnMajor))?;
        kspace.update(|kspace| kspace + &noise * self.noise)
    }

    /// Sets Cartesian `kspace` to 0 at the phase encodes that the sampling pattern skips.
    fn undersample(&self, kspace: &mut NDArray<Complex32>) -> Result<()> {
        let [nx, ny, nz] = self.size;
        // A Poisson disc needs two axes, so on one slice it lies over x and y.
        let is_over_x_and_y = nz == 1 && nx > 1 && matches!(self.sampling, Sampling::PoissonDisc(_));
        let plane = if is_over_x_and_y { [nx, ny] } else { [ny, nz] };
        let mask_size = if is_over_x_and_y { [nx, ny, 1] } else { [1, ny, nz] };

        let mask = self.sampling.mask_with_acs(plane, self.frames, self.seed, self.acs_lines)?;
        let mask = mask.reshape(crate::shape![mask_size, 1, self.frames].with_order(Order::ColumnMajor))?;
        kspace.update(|kspace| kspace.masked(&mask))
    }
}

/// The fully sampled Cartesian scan of `coil_images`, whose memory it takes over.
fn cartesian_scan(mut coil_images: NDArray<Complex32>, axes: AxisNames) -> Result<Acquisition> {
    Fft::forward(&[0, 1, 2]).centered().apply_in_place(&mut coil_images)?;
    Acquisition::new(coil_images, axes)
}
