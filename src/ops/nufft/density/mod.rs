//! Density compensation: the area of k-space that each sample stands for.
//!
//! Pipe and Menon's method (`pipe_menon`) finds it where samples are at most a cycle per field of view apart. It sees no
//! farther than its window, so sparser samples get too little, and an image is blurred. `gaps` gives them the rest.

mod gaps;
mod lattice;
mod pipe_menon;
mod region;

pub(super) use self::pipe_menon::DENSITY_ACCURACY;
use self::pipe_menon::{PipeMenon, Steps};
use super::Nufft;
use crate::{Device, NDArray, Result};

impl Nufft {
    /// Weights with the trajectory's shape, under which the adjoint after the forward transform is close to the
    /// identity.
    ///
    /// Each is the area that its sample stands for, in Cartesian samples. Those of spokes thus rise as a ramp, however
    /// few the spokes are. They come from `iterations` of Pipe and Menon's method (Magnetic Resonance in Medicine, 1999) on
    /// `device`, of which 9 to 20 do. The host then shares out the gaps that are too wide for that method.
    ///
    /// # Errors
    /// If `iterations` is 0, or the device fails or runs out of memory.
    pub fn density_compensation(&self, iterations: usize, device: &Device) -> Result<NDArray<f32>> {
        let method = PipeMenon::new(self.size(), iterations, Steps::OverRelaxed, device)?;
        let mut all = Vec::with_capacity(self.0.griddings.len() * self.samples_per_frame());
        for cycles in self.cycles_of_frames() {
            all.extend(self.areas(&method, cycles)?);
        }
        Ok(NDArray::from_vec(self.trajectory_shape(), all)?.on(device))
    }

    /// The weights of [`Self::density_compensation`] for one `frame` of the trajectory, as if it had only the samples
    /// for which `is_taken` is not 0. The others get 0.
    pub(crate) fn density_of_taken(
        &self,
        frame: usize,
        is_taken: &[u32],
        iterations: usize,
        device: &Device,
    ) -> Result<Vec<f32>> {
        let method = PipeMenon::new(self.size(), iterations, Steps::OverRelaxed, device)?;
        let cycles = self.cycles_of_frames().nth(frame).expect("the trajectory has that frame");
        let mut taken_cycles = Vec::new();
        for (point, &flag) in cycles.chunks(self.size().len()).zip(is_taken) {
            if flag != 0 {
                taken_cycles.extend_from_slice(point);
            }
        }

        let mut weights = vec![0.0; is_taken.len()];
        if !taken_cycles.is_empty() {
            let taken = (0..is_taken.len()).filter(|&sample| is_taken[sample] != 0);
            for (sample, area) in taken.zip(self.areas(&method, &taken_cycles)?) {
                weights[sample] = area;
            }
        }
        Ok(weights)
    }

    /// Pipe and Menon's weights alone, with the trajectory's shape. They are the ones for a least-squares fit: they keep
    /// the eigenvalues of its normal operator near 1, which the greater weights of sparse samples would not.
    pub(crate) fn pipe_menon_weights(&self, iterations: usize, device: &Device) -> Result<NDArray<f32>> {
        let method = PipeMenon::new(self.size(), iterations, Steps::Plain, device)?;
        let mut all = NDArray::zeros([self.0.griddings.len(), self.samples_per_frame(), 1])?.on(device);
        for (frame, cycles) in self.cycles_of_frames().enumerate() {
            all.view_mut().index_axis(0, frame)?.assign(&method.weights(cycles)?)?;
        }
        all.reshape(self.trajectory_shape())
    }

    /// The area of each sample of one frame, whose coordinates are `cycles` per pixel.
    fn areas(&self, method: &PipeMenon, cycles: &[f64]) -> Result<Vec<f32>> {
        let mut weights = method.weights(cycles)?.to_vec()?;
        let shortfall = method.shortfall_on_cartesian_axes(cycles)?;
        for weight in &mut weights {
            *weight /= shortfall;
        }
        gaps::share_out(cycles, self.size(), &mut weights);
        Ok(weights)
    }

    /// The coordinates of each frame, in cycles per pixel.
    fn cycles_of_frames(&self) -> std::slice::Chunks<'_, f64> {
        self.0.cycles.chunks(self.samples_per_frame() * self.size().len())
    }

    fn trajectory_shape(&self) -> Vec<usize> {
        [&self.0.frames[..], &self.0.samples].concat()
    }
}
