//! Moving the spokes of a trajectory by gradient delays, and with them what belongs to their positions.
//!
//! A sample is *parked* if it has no place in the image's band. It is then put in the band's corner, and is left out of the data.

use super::Delays;
use super::spokes::Spokes;
use crate::mri::{Acquisition, Axis, Scan};
use crate::ops::Axes;
use crate::{NDArray, Result};

/// How far beyond the band's edge a sample may lie, in cycles per field of view. A NUFFT takes up to half a cycle.
const OVERSHOOT: f64 = 0.499;

impl<Values, Mask> Scan<Values, Mask> {
    /// Moves the trajectory, whose `spokes` these are, and any density weights by `delays`. The image's size must have been settled.
    pub(crate) fn move_spokes(&mut self, spokes: &Spokes, delays: Delays) -> Result<()> {
        delays.check()?;
        if delays == Delays::default() {
            return Ok(());
        }
        self.move_trajectory(spokes, delays)?;
        if let Some(density) = &self.density {
            let sample_axis = self.axes.position(Axis::Sample).expect("spokes have samples");
            self.density = Some(moved_weights(density, sample_axis, delays)?);
            self.remarks.push("the density weights are moved along the spokes, to suit the gradient delays".into());
        }
        Ok(())
    }

    /// Where samples are parked in the band of an image of `size`, in the trajectory's units. Readers park them there too.
    pub(super) fn parking_place(&self, size: [usize; 3]) -> [f32; 3] {
        size.map(|len| ((len / 2) as f64 / self.units.scale(len)) as f32)
    }

    /// Moves the trajectory, and parks the samples that thereby leave the band.
    fn move_trajectory(&mut self, spokes: &Spokes, delays: Delays) -> Result<()> {
        let nominal = self.trajectory.take().expect("spokes are of a trajectory");
        let last = nominal.rank() - 1;
        let coordinates = nominal.shape()[last];
        let shifts = NDArray::from_fn(crate::shape![spokes.shape, coordinates], |index| {
            let axis = index[last];
            match spokes.at(index) {
                Some(spoke) if axis < 2 => (delays.shift(spoke.step)[axis] * spokes.sample_size[axis]) as f32,
                _ => 0.0,
            }
        })?;

        let edge = spokes.size.map(|len| ((len as f64 / 2.0 + OVERSHOOT) / self.units.scale(len)) as f32);
        let edge = NDArray::from_vec(coordinates, edge[..coordinates].to_vec())?;
        let corner = NDArray::from_vec(coordinates, self.parking_place(spokes.size)[..coordinates].to_vec())?;
        let was_parked = nominal.equal(&corner).min(Axes::keep(last)).eval()?;
        let is_outside = (&nominal + &shifts).abs().greater(&edge).max(Axes::keep(last)).eval()?;
        // A trajectory that did not fit the band before is still to be refused for that.
        let fitted = nominal.abs().less_equal(&edge * 1.0001).min(..).item()?;
        let is_parked = (is_outside * fitted).maximum(&was_parked).eval()?;

        let mut moved = nominal;
        moved.update(|nominal| is_parked.select(&corner, nominal + &shifts))?;
        self.trajectory = Some(moved);

        let newly_parked = is_parked.not_equal(&was_parked).sum(..).item()?;
        if newly_parked > 0 {
            self.internal.has_parked_samples = true;
            self.remarks.push(format!(
                "the gradient delays move {newly_parked} of the {} positions beyond the image's band, so those are left out",
                is_parked.len()
            ));
        }
        Ok(())
    }
}

impl Acquisition {
    /// Sets the k-space and the mask to 0 at the samples that gradient delays have parked.
    pub(crate) fn leave_out_parked_samples(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.internal.has_parked_samples) {
            return Ok(());
        }
        let parking_place = self.parking_place(self.check()?.size());
        let trajectory = self.trajectory.as_ref().expect("samples are parked in a trajectory");
        let last = trajectory.rank() - 1;
        let coordinates = trajectory.shape()[last];
        let corner = NDArray::from_vec(coordinates, parking_place[..coordinates].to_vec())?;
        let is_placed = trajectory.not_equal(&corner).max(last).eval()?;

        self.make_writable()?;
        self.kspace.update(|kspace| kspace.masked(&is_placed))?;
        if let Some(mask) = &self.mask {
            self.mask = Some((mask * &is_placed).eval()?);
        }
        Ok(())
    }
}

/// The `density` weights of the nominal positions, moved along `sample_axis` to suit `delays`.
///
/// A sample's area grows with its distance from the centre, which is reached later or sooner by the mean delay of all directions.
/// Spokes whose delays differ miss the centre, and no weights along them make up for that.
fn moved_weights(density: &NDArray<f32>, sample_axis: usize, delays: Delays) -> Result<NDArray<f32>> {
    let mean_delay = (delays.x + delays.y) / 2.0;
    let samples = density.shape()[sample_axis];
    let moved_by = |steps: f64| {
        let source = |index: &[usize]| (index[0] as f64 + steps).clamp(0.0, (samples - 1) as f64) as u32;
        density.gather(sample_axis, &NDArray::from_fn(samples, source)?)
    };
    let before = moved_by(mean_delay.floor())?;
    let after = moved_by(mean_delay.ceil())?;
    (&before + (&after - &before) * (mean_delay - mean_delay.floor()) as f32).eval()
}
