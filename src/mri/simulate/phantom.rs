//! Simulated multi-coil scans, with their true image and maps.

use super::object;
use crate::mri::{Acquisition, Axis, AxisNames, Sampling};
use crate::ops::{Accuracy, Axes, Fft, Nufft, Random, Trajectory};
use crate::{ArrayRef, Complex32, Complex64, Device, Error, NDArray, Order, Result};

/// The settings of a simulated scan of a head made of ellipsoids.
#[derive(Clone, Debug)]
#[must_use]
pub struct Phantom {
    size: [usize; 3],
    coils: usize,
    frames: usize,
    sampling: Sampling,
    trajectory: Option<Trajectory>,
    noise: f32,
    seed: u64,
    device: Device,
}

/// A simulated scan. The maps, the truth and Cartesian data are column-major, with the axes `x,y,z,coil,time`. Non-Cartesian
/// data have `sample,shot` in place of `y,z`. Axes of length 1 stay, so one image of 4 coils has k-space of `[x, y, 1, 4, 1]`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// The centred, unitary transform of the coil images, with noise, and zero where it is not sampled. It has no maps.
    pub acquisition: Acquisition,
    /// Smooth maps whose root sum of squares is 1, with one frame.
    pub maps: NDArray<Complex32>,
    /// The true image, with a peak near 1 and one coil.
    pub truth: NDArray<Complex32>,
}

impl Phantom {
    /// A fully sampled image or volume of `size` (x, y and perhaps z), with 8 coils, one frame and no noise.
    pub fn new(size: &[usize]) -> Result<Self> {
        let size = match *size {
            [x, y] if !size.contains(&0) => [x, y, 1],
            [x, y, z] if !size.contains(&0) => [x, y, z],
            _ => return Err(Error::invalid(format!("a phantom's size is two or three lengths above 0, not {size:?}"))),
        };
        Ok(Self {
            size,
            coils: 8,
            frames: 1,
            sampling: Sampling::Full,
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

    /// Samples along `trajectory` instead, whose shape is `[frames,] shots, samples`.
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
    pub fn simulate(&self) -> Result<Simulation> {
        self.check()?;
        let [nx, ny, nz] = self.size;
        let heads: Vec<_> = (0..self.frames).map(|frame| object::head(frame as f64 / self.frames as f64)).collect();
        let truth = self.field([1, self.frames], |[_, frame], position| heads[frame](position))?;
        let mut maps =
            self.field([self.coils, 1], |[coil, _], at| object::sensitivity(coil, self.coils, nz > 1, at))?;
        maps.update(|maps| maps / maps.rss(Axes::keep(&[3])))?;

        let mut images = NDArray::zeros(([nx, ny, nz, self.coils, self.frames], Order::ColumnMajor))?.on(&self.device);
        images.assign(&truth * &maps)?;
        let mut scan = match &self.trajectory {
            Some(trajectory) => self.along(trajectory, &images)?,
            None => {
                Fft::forward(&[0, 1, 2]).centered().apply_in_place(&mut images)?;
                Acquisition::new(images, AxisNames::new(&[Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Time])?)?
            }
        };
        if self.noise > 0.0 {
            let noise = Random::new(self.seed)
                .on(&self.device)
                .normal::<Complex32>((scan.kspace.shape(), Order::ColumnMajor))?;
            scan.kspace.update(|kspace| kspace + &noise * self.noise)?;
        }
        if self.trajectory.is_none() {
            let lengths =
                if nz == 1 && matches!(self.sampling, Sampling::PoissonDisc(_)) { [nx, ny, 1] } else { [1, ny, nz] };
            let plane = if lengths[0] > 1 { [nx, ny] } else { [ny, nz] };
            let mask = self
                .sampling
                .mask(plane, self.frames, self.seed)?
                .reshape(crate::shape![lengths, 1, self.frames].with_order(Order::ColumnMajor))?;
            scan.kspace.update(|kspace| kspace.masked(&mask))?;
        }
        Ok(Simulation { acquisition: scan, maps, truth })
    }

    fn along(&self, trajectory: &Trajectory, images: &ArrayRef<Complex32>) -> Result<Acquisition> {
        let points = trajectory.points()?;
        let &[frames, shots, samples, axes] =
            crate::shape![vec![1; 4usize.saturating_sub(points.rank())], points.shape()].lengths()
        else {
            return Err(Error::invalid(format!(
                "a phantom's trajectory is [frames,] shots, samples, not {:?}",
                trajectory.shape()
            )));
        };
        let size = &self.size[..axes.max(self.size.iter().rposition(|&len| len > 1).map_or(0, |last| last + 1))];
        let images = images.view().permute(&[4, 3, 0, 1, 2])?.reshape(crate::shape![self.frames, self.coils, size])?;
        let kspace = Nufft::with_accuracy(trajectory, size, Accuracy::default().tolerance(1e-5))?.forward(&images)?;
        let kspace = kspace.reshape([self.frames, self.coils, shots, samples, 1])?.permute(&[4, 3, 2, 1, 0])?;
        let mut scan =
            Acquisition::new(kspace, AxisNames::new(&[Axis::X, Axis::Sample, Axis::Shot, Axis::Coil, Axis::Time])?)?;
        scan.trajectory = Some(points.reshape([frames, 1, shots, samples, 1, axes])?.permute(&[4, 3, 2, 1, 0, 5])?);
        (scan.units, scan.size) = (trajectory.units(), Some(self.size.to_vec()));
        Ok(scan)
    }

    fn check(&self) -> Result<()> {
        let fault = match () {
            () if self.coils == 0 || self.frames == 0 => "at least one coil and one frame".to_owned(),
            () if !(0.0..f32::INFINITY).contains(&self.noise) => {
                format!("a noise level of 0 or more, not {}", self.noise)
            }
            // Memory is asked for now, so that an absurd size is refused before any work is done.
            () => {
                return NDArray::<Complex32>::zeros(crate::shape![self.size, self.coils, self.frames])?
                    .host()
                    .map(drop);
            }
        };
        Err(Error::invalid(format!("a phantom needs {fault}")))
    }

    /// An array of `value` at each coil, frame and position.
    fn field(
        &self,
        counts: [usize; 2],
        value: impl Fn([usize; 2], [f64; 3]) -> Complex64,
    ) -> Result<NDArray<Complex32>> {
        let array = NDArray::from_fn(crate::shape![self.size, counts].with_order(Order::ColumnMajor), |index| {
            let position = [0, 1, 2]
                .map(|axis| 2.0 * (index[axis] as f64 - (self.size[axis] / 2) as f64) / self.size[axis] as f64);
            let Complex64 { re, im } = value([index[3], index[4]], position);
            Complex32::new(re as f32, im as f32)
        });
        Ok(array?.on(&self.device))
    }
}
