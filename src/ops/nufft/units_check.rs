//! What the reach of a trajectory says of its units, and of the size of its image.
//!
//! The *reach* is how far the samples go from the centre of k-space. The *band* is the range of frequencies that an
//! image can hold, up to Nyquist's. The *filling* is the fraction of the band that the reach covers.

use super::reach::{Ball, Reach, even_size};
use super::units::Units;
use crate::{ArrayRef, Error, Result};

/// How far, in cycles per field of view, a measured trajectory may overshoot the band's edge.
const OVERSHOOT: f64 = 0.5;
/// No scan's trajectory stays within this many cycles per field of view, and any in units per pixel does.
const LEAST_CYCLES: f64 = 4.0;
/// The filling of a trajectory that was scaled to the band's edge.
const FULL_BAND: std::ops::Range<f64> = 0.9..1.06;
/// A trajectory in units per pixel that fills less of the band than this probably has another scale.
const LEAST_FILLING: f64 = 0.75;
/// The least filling in cycles per field of view, where a size of twice the reach or more is the usual way to
/// interpolate.
const LEAST_FILLING_IN_FOV: f64 = 0.2;
/// Below this filling, a trajectory that ends at the edge of other units' band is surely in those. ±1 taken for radians
/// fills 0.32.
const SURELY_TOO_LITTLE: f64 = 0.36;
/// How far, in cycles per field of view, gradient delays may move a spoke's end beyond the edge.
const DELAY_ALLOWANCE: f64 = 0.25;

impl Units {
    /// The size of the image that a trajectory in these units was made for. `points` is as for
    /// [`Trajectory::new`](super::Trajectory::new).
    ///
    /// The size is twice the reach along each axis, or 1 where all samples are at 0. Spokes or spirals that reach
    /// equally far in each of their directions give a square or a cube, even if none of them ends on an axis.
    ///
    /// # Errors
    /// If the units are not cycles per field of view, the trajectory reaches fewer than 4 of them, or
    /// [`Trajectory::new`](super::Trajectory::new) would refuse `points`.
    ///
    /// ```
    /// use larmor::ops::{Trajectory, Units};
    /// let five_spokes = Trajectory::radial([128, 128], 5, 256);
    /// assert_eq!(five_spokes.least_size()?, [128, 122]);
    /// assert_eq!(Units::FieldOfView.image_size(&five_spokes.points()?)?, [128, 128]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn image_size(self, points: &ArrayRef<f32>) -> Result<Vec<usize>> {
        self.require_field_of_view()?;
        let reach = Reach::of(points)?;
        if reach.farthest() < LEAST_CYCLES {
            return Err(Error::invalid(format!(
                "the trajectory reaches only {:.3} cycles per field of view, too little to tell the image's size; {}, with --size",
                reach.farthest(),
                self.advice(reach.farthest())
            )));
        }

        let mut size: Vec<usize> = reach.along.iter().map(|&reach| even_size(reach)).collect();
        if let Some(ball) = Ball::filled_by(points, &reach)? {
            let side =
                ball.axes.iter().map(|&axis| size[axis]).fold(even_size(ball.radius - DELAY_ALLOWANCE), usize::max);
            for axis in ball.axes {
                size[axis] = side;
            }
        }
        Ok(size)
    }

    /// Checks that a trajectory in these units fills the band of an image of `size`, and returns a warning if that is
    /// in doubt. `points` is as for [`Trajectory::new`](super::Trajectory::new).
    ///
    /// A [`Nufft`](super::Nufft) refuses samples outside the band, but takes any that are inside, however small a part
    /// they fill.
    ///
    /// # Errors
    /// If the trajectory fills so little, or so much more than all, that these are surely not its units. The error
    /// names the likely ones. Also if [`Trajectory::new`](super::Trajectory::new) would refuse `points`.
    ///
    /// ```
    /// use larmor::ops::{Trajectory, Units};
    /// let cycles_per_pixel = (&Trajectory::radial([64, 64], 101, 128).points()? / 64.0).eval()?;
    /// assert_eq!(Units::Cycles.check_reach(&cycles_per_pixel, &[64, 64])?, None);
    /// assert!(Units::FieldOfView.check_reach(&cycles_per_pixel, &[64, 64]).is_err());
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn check_reach(self, points: &ArrayRef<f32>, size: &[usize]) -> Result<Option<String>> {
        let reach = Reach::of(points)?;
        // In cycles per field of view a small size is only a low resolution, which is enough for coil maps.
        if self != Self::FieldOfView {
            self.check_within_band(&reach.along, size)?;
        }
        let axes: Vec<usize> = (0..size.len().min(reach.along.len())).filter(|&axis| size[axis] > 1).collect();
        let fillings = axes.iter().map(|&axis| self.filling(reach.along[axis], size[axis]));
        let Some(fullest) = fillings.reduce(f64::max) else { return Ok(None) };

        if let Some(warning) = self.check_filling(fullest, reach.farthest(), size)? {
            return Ok(Some(warning));
        }
        if axes.len() > 1 && !reach.has_negative {
            return Ok(Some(
                "warning: the trajectory is nowhere below 0, and the centre of k-space is taken to be at 0".into(),
            ));
        }
        if self == Self::FieldOfView {
            return Ok(None);
        }
        self.warn_of_short_axis(points, reach, &axes, size)
    }

    /// The only units that a trajectory can be in, by how far it reaches, if there are such. `points` is as for
    /// [`Trajectory::new`](super::Trajectory::new).
    pub(crate) fn told_by(points: &ArrayRef<f32>) -> Result<Self> {
        let farthest = Reach::of(points)?.farthest();
        if farthest >= LEAST_CYCLES {
            return Ok(Self::FieldOfView);
        }
        Self::FieldOfView.other_filled_by(farthest).ok_or_else(|| {
            Error::invalid(format!(
                "the trajectory reaches {farthest:.3}, which is the edge of no units' band; state them, as with --traj-units"
            ))
        })
    }

    /// The fraction of the band that `reach` covers, on an axis of `len` pixels.
    fn filling(self, reach: f64, len: usize) -> f64 {
        // Samples on whole cycles end half a cycle short of the edge where the size is odd.
        (2.0 * reach * self.scale(len) + 1.0) / len as f64
    }

    /// Gives a warning if even the `fullest` axis is filled too little, or an error if the units are then surely wrong.
    fn check_filling(self, fullest: f64, farthest: f64, size: &[usize]) -> Result<Option<String>> {
        let is_in_fov = self == Self::FieldOfView;
        let has_other_units = self.other_filled_by(farthest).is_some();
        let least = if is_in_fov && !has_other_units { LEAST_FILLING_IN_FOV } else { LEAST_FILLING };
        if fullest >= least {
            return Ok(None);
        }

        let doubt = format!(
            "in the units '{self}' the trajectory reaches only {farthest:.3}, a small part of the band of size {size:?}; {}",
            self.advice(farthest)
        );
        let is_sure = (has_other_units && fullest < SURELY_TOO_LITTLE) || (is_in_fov && farthest < LEAST_CYCLES);
        if is_sure { Err(Error::invalid(doubt)) } else { Ok(Some(format!("warning: {doubt}"))) }
    }

    /// Gives a warning if a trajectory in units per pixel fills one of `axes` too little, as if they all shared one
    /// scale.
    fn warn_of_short_axis(
        self,
        points: &ArrayRef<f32>,
        mut reach: Reach,
        axes: &[usize],
        size: &[usize],
    ) -> Result<Option<String>> {
        let filling = |reach: &Reach, axis: usize| self.filling(reach.along[axis], size[axis]);
        let short_axis = |reach: &Reach| {
            axes.iter().copied().find(|&axis| reach.along[axis] > 0.0 && filling(reach, axis) < LEAST_FILLING)
        };
        if short_axis(&reach).is_none() {
            return Ok(None);
        }
        // A few spokes may fill a disc without any of them ending on that axis.
        if let Some(ball) = Ball::filled_by(points, &reach)? {
            for axis in ball.axes {
                reach.along[axis] = ball.radius;
            }
        }
        Ok(short_axis(&reach).map(|axis| {
            format!(
                "warning: in the units '{self}' the trajectory fills only {:.0}% of the band along axis {axis}; if its axes share one \
                 scale and the voxel's sides differ, the image is stretched, and each axis must be scaled by its own side",
                100.0 * filling(&reach, axis)
            )
        }))
    }

    /// Refuses a trajectory whose `reaches` along the axes leave the band of an image of `size`.
    pub(super) fn check_within_band(self, reaches: &[f64], size: &[usize]) -> Result<()> {
        let axis_outside = |units: Self| {
            reaches.iter().zip(size).position(|(reach, &len)| reach * units.scale(len) > len as f64 / 2.0 + OVERSHOOT)
        };
        let Some(axis) = axis_outside(self) else { return Ok(()) };

        let fitting =
            Self::PER_PIXEL.into_iter().chain([Self::FieldOfView]).find(|&units| axis_outside(units).is_none());
        let advice = match fitting {
            Some(units) => format!("its units are likely '{units}'"),
            None => format!(
                "in 'fov' it needs a size of {}, and in 1/m it must be multiplied by the field of view",
                2.0 * reaches[axis].ceil()
            ),
        };
        let edge = size[axis] as f64 / 2.0 / self.scale(size[axis]);
        Err(Error::invalid(format!(
            "the trajectory reaches {:.4} on axis {axis}, outside the band of ±{edge:.4} for size {} in '{self}'; {advice}",
            reaches[axis], size[axis]
        )))
    }

    /// The other units per pixel whose band ends where a trajectory that reaches `farthest` does.
    fn other_filled_by(self, farthest: f64) -> Option<Self> {
        Self::PER_PIXEL
            .into_iter()
            .find(|&units| units != self && FULL_BAND.contains(&(2.0 * farthest * units.scale(1))))
    }

    /// What to do about a trajectory that reaches only `farthest`.
    fn advice(self, farthest: f64) -> String {
        match self.other_filled_by(farthest) {
            Some(units) => format!("its units are likely '{units}', as in --traj-units {units}"),
            None => {
                "state its units, as with --traj-units, or if they are per length, multiply by the field of view".into()
            }
        }
    }
}
