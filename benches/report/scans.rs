//! The iterative reconstructions that are measured.

use larmor::mri::{Acquisition, Phantom, Reconstruction, Sampling};
use larmor::ops::{Trajectory, stack};
use larmor::{Device, Result};

/// A simulated scan, and how it is reconstructed.
pub struct Workload {
    pub name: &'static str,
    phantom: Phantom,
    /// How many copies of the phantom the scan has.
    pub slices: usize,
    /// The penalty and its weight, as `NAME:WEIGHT`.
    regulariser: &'static str,
}

pub fn workloads() -> Result<Vec<Workload>> {
    let lines = Phantom::new(&[320, 320])?.coils(16).sampling(Sampling::VariableDensity(4.0));
    let series = Phantom::new(&[160, 160])?.frames(20).sampling(Sampling::VariableDensity(8.0));
    let spokes = Phantom::new(&[256, 256])?.trajectory(Trajectory::radial([256, 256], 128, 512));
    Ok(vec![
        Workload { name: "SENSE", phantom: lines.clone(), slices: 1, regulariser: "l2:0.001" },
        Workload { name: "wavelet", phantom: lines.clone(), slices: 1, regulariser: "wavelet:0.002" },
        Workload { name: "cine", phantom: series, slices: 1, regulariser: "tv-time:0.005" },
        Workload { name: "radial", phantom: spokes, slices: 1, regulariser: "l2:0.001" },
        Workload { name: "SENSE 16 slices", phantom: lines.clone(), slices: 16, regulariser: "l2:0.001" },
        Workload { name: "wavelet 16 slices", phantom: lines, slices: 16, regulariser: "wavelet:0.002" },
    ])
}

impl Workload {
    /// Simulates the scan on `device`, and gives it its true coil maps.
    pub fn scan(&self, device: &Device) -> Result<Acquisition> {
        let simulation = self.phantom.clone().noise(0.002).on(device).simulate()?;
        let scan = simulation.acquisition;
        if self.slices == 1 {
            return scan.with_maps(simulation.maps);
        }

        let kspace = stack(&vec![&scan.kspace; self.slices], 0)?;
        let maps = stack(&vec![&simulation.maps; self.slices], 0)?;
        let axes = format!("slice,{}", scan.axes).parse()?;
        Acquisition::new(kspace, axes)?.with_maps(maps)
    }

    /// Returns a reconstruction that runs exactly `iterations`, and spends no time on finding the data's scale.
    pub fn reconstruction(&self, iterations: usize) -> Result<Reconstruction> {
        Ok(Reconstruction::default().regulariser(self.regulariser.parse()?).iterations(iterations).scale(1.0))
    }
}
