//! What the reach of a trajectory says of its units, and of the size of its image.

use super::Units;
use super::trajectory::{coordinate_count, even_size};
use crate::{ArrayRef, Error, Result};

/// How far, in cycles per field of view, a measured trajectory may overshoot the band's edge.
const OVERSHOOT: f64 = 0.5;
/// No scan's trajectory stays within this many cycles per field of view, and any in units per pixel does.
const LEAST_CYCLES: f64 = 4.0;
/// The shares of the band that a trajectory fills when it was scaled to the band's edge.
const FULL_BAND: std::ops::Range<f64> = 0.9..1.06;
/// A trajectory in units per pixel that fills less of the band than this probably has another scale.
const LEAST_FILLING: f64 = 0.75;
/// The same in cycles per field of view, where a size of twice the reach or more is the usual way to interpolate.
const LEAST_FILLING_IN_FOV: f64 = 0.2;
/// Below this share, a trajectory that ends at the edge of other units' band is surely in those. ±1 taken for radians fills 0.32.
const SURELY_TOO_LITTLE: f64 = 0.36;
/// Directions are told apart by this many steps of each of their cosines.
const COSINE_STEPS: usize = 16;
/// The shares of its radius by which a trajectory that fills a disc may fall short in some directions.
const LEAST_SLACK: f64 = 0.025;
const MOST_SLACK: f64 = 0.1;

impl Units {
    /// The size of the image that a trajectory in these units was made for. `points` is as for
    /// [`Trajectory::new`](super::Trajectory::new).
    ///
    /// It is twice the reach along each axis, or 1 where all samples are at 0. Spokes or spirals that reach equally far in each of
    /// their directions give a square or a cube, even if none of them ends on an axis.
    ///
    /// # Errors
    /// Unless the units are cycles per field of view, and the trajectory reaches at least 4 of them.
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
            // Gradient delays move a spoke's end a little beyond the edge.
            let side = ball.axes.iter().map(|&axis| size[axis]).fold(even_size(ball.radius - 0.25), usize::max);
            for axis in ball.axes {
                size[axis] = side;
            }
        }
        Ok(size)
    }

    /// Checks that a trajectory in these units fills the band of an image of `size`, and returns a warning if that is in doubt.
    /// `points` is as for [`Trajectory::new`](super::Trajectory::new).
    ///
    /// A [`Nufft`](super::Nufft) refuses samples outside the band, but takes any that are inside, however small a part they fill.
    ///
    /// # Errors
    /// If the trajectory fills so little, or so much more than all, that these are surely not its units. The error names the likely ones.
    ///
    /// ```
    /// use larmor::ops::{Trajectory, Units};
    /// let cycles_per_pixel = (&Trajectory::radial([64, 64], 101, 128).points()? / 64.0).eval()?;
    /// assert_eq!(Units::Cycles.check_reach(&cycles_per_pixel, &[64, 64])?, None);
    /// assert!(Units::FieldOfView.check_reach(&cycles_per_pixel, &[64, 64]).is_err());
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn check_reach(self, points: &ArrayRef<f32>, size: &[usize]) -> Result<Option<String>> {
        let mut reach = Reach::of(points)?;
        // In cycles per field of view a small size is only a low resolution, which is enough for coil maps.
        if self != Self::FieldOfView {
            self.check_within_band(&reach.along, size)?;
        }
        let farthest = reach.farthest();
        let axes: Vec<usize> = (0..size.len().min(reach.along.len())).filter(|&axis| size[axis] > 1).collect();
        // Samples on whole cycles end half a cycle short of the edge where the size is odd.
        let filling =
            |reach: &Reach, axis: usize| (2.0 * reach.along[axis] * self.scale(size[axis]) + 1.0) / size[axis] as f64;
        let Some(fullest) = axes.iter().map(|&axis| filling(&reach, axis)).reduce(f64::max) else { return Ok(None) };

        let least = if self == Self::FieldOfView { LEAST_FILLING_IN_FOV } else { LEAST_FILLING };
        let has_other_units = self.other_filled_by(farthest).is_some();
        if fullest < least || has_other_units && fullest < LEAST_FILLING {
            let doubt = format!(
                "in the units '{self}' the trajectory reaches only {farthest:.3}, a small part of the band of size {size:?}; {}",
                self.advice(farthest)
            );
            let is_sure =
                has_other_units && fullest < SURELY_TOO_LITTLE || self == Self::FieldOfView && farthest < LEAST_CYCLES;
            return if is_sure { Err(Error::invalid(doubt)) } else { Ok(Some(format!("warning: {doubt}"))) };
        }
        if axes.len() > 1 && !reach.has_negative {
            return Ok(Some(
                "warning: the trajectory is nowhere below 0, and the centre of k-space is taken to be at 0".into(),
            ));
        }

        let short_axis =
            |reach: &Reach| axes.iter().copied().find(|&axis| reach.along[axis] > 0.0 && filling(reach, axis) < least);
        if self == Self::FieldOfView || short_axis(&reach).is_none() {
            return Ok(None);
        }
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

/// Calls `visit` with each of `points`, whose coordinates that are left out are 0.
fn for_each_point(points: &ArrayRef<f32>, mut visit: impl FnMut([f64; 3])) -> Result<()> {
    let count = coordinate_count(points.shape())?;
    let mut point = [0.0; 3];
    let mut axis = 0;
    for coordinate in points.host()?.iter() {
        point[axis] = f64::from(coordinate);
        axis += 1;
        if axis == count {
            visit(point);
            axis = 0;
        }
    }
    Ok(())
}

/// How far a trajectory goes from the centre.
struct Reach {
    /// For each of its coordinates.
    along: Vec<f64>,
    has_negative: bool,
    /// For each coordinate, the share by which it reaches less far to one side than to the other.
    lopsidedness: Vec<f64>,
}

impl Reach {
    fn of(points: &ArrayRef<f32>) -> Result<Self> {
        let mut below = [0.0f64; 3];
        let mut above = [0.0f64; 3];
        let mut is_finite = true;
        for_each_point(points, |point| {
            for (axis, coordinate) in point.into_iter().enumerate() {
                below[axis] = below[axis].max(-coordinate);
                above[axis] = above[axis].max(coordinate);
                is_finite &= coordinate.is_finite();
            }
        })?;
        if !is_finite {
            return Err(Error::invalid("the trajectory holds NaN or infinity"));
        }

        let has_negative = below.iter().any(|&reach| reach > 0.0);
        let mut reach = Self { along: Vec::new(), has_negative, lopsidedness: Vec::new() };
        for axis in 0..coordinate_count(points.shape())? {
            let farther = below[axis].max(above[axis]);
            reach.along.push(farther);
            reach.lopsidedness.push((below[axis] - above[axis]).abs() / farther.max(f64::MIN_POSITIVE));
        }
        Ok(reach)
    }

    fn farthest(&self) -> f64 {
        self.along.iter().copied().fold(0.0, f64::max)
    }
}

/// A ball, or with two axes a disc, to whose edge a trajectory goes in each direction that it takes.
struct Ball {
    axes: Vec<usize>,
    radius: f64,
}

impl Ball {
    /// The ball of a radial volume, or the disc of a plane or of a stack of planes. A grid or an ellipse has none.
    fn filled_by(points: &ArrayRef<f32>, reach: &Reach) -> Result<Option<Self>> {
        for axes in [&[0, 1, 2][..], &[0, 1], &[0, 2], &[1, 2]] {
            if !axes.iter().all(|&axis| reach.along.get(axis).is_some_and(|&along| along > 0.0)) {
                continue;
            }
            // A spiral ends in only a few directions. It is short in the others by no more than it is lopsided, or else by little.
            let lopsidedness = axes.iter().map(|&axis| reach.lopsidedness[axis]).fold(0.0, f64::max);
            let slack = if lopsidedness < MOST_SLACK { lopsidedness.max(LEAST_SLACK) } else { LEAST_SLACK };
            if let Some(radius) = Directions::of(points, reach, axes)?.common_radius(slack) {
                return Ok(Some(Self { axes: axes.to_vec(), radius }));
            }
        }
        Ok(None)
    }
}

/// The greatest radius in each direction that a trajectory takes, by the steps of its cosines. Signs are ignored, so that an
/// asymmetric echo counts with its longer side.
struct Directions(Vec<([usize; 3], f64)>);

impl Directions {
    fn of(points: &ArrayRef<f32>, reach: &Reach, axes: &[usize]) -> Result<Self> {
        const SIDE: usize = COSINE_STEPS + 1;
        let mut radii = vec![0.0f64; SIDE.pow(3)];
        for_each_point(points, |point| {
            // Near the centre, a gradient delay is enough to turn a sample away from its spoke.
            if axes.iter().all(|&axis| point[axis].abs() < reach.along[axis] / 2.0) {
                return;
            }
            let radius = axes.iter().map(|&axis| point[axis].powi(2)).sum::<f64>().sqrt();
            let step = |axis: usize| (point[axis].abs() / radius * COSINE_STEPS as f64) as usize;
            let cell = axes.iter().fold(0, |cell, &axis| cell * SIDE + step(axis));
            radii[cell] = radii[cell].max(radius);
        })?;
        let steps = |cell: usize| [cell / SIDE / SIDE, cell / SIDE % SIDE, cell % SIDE];
        let taken = radii.into_iter().enumerate().filter(|&(_, radius)| radius > 0.0);
        Ok(Self(taken.map(|(cell, radius)| (steps(cell), radius)).collect()))
    }

    /// The radius that they all have, if none is short by more than the share `slack`.
    fn common_radius(&self, slack: f64) -> Option<f64> {
        let greatest = self.0.iter().map(|&(_, radius)| radius).fold(0.0, f64::max);
        let least = (1.0 - slack) * greatest;
        // A spoke on the border of two steps has samples in both.
        let is_near = |a: [usize; 3], b: [usize; 3]| (0..3).all(|axis| a[axis].abs_diff(b[axis]) <= 1);
        let goes_to_edge =
            |own: [usize; 3]| self.0.iter().any(|&(other, radius)| radius >= least && is_near(own, other));
        self.0.iter().all(|&(steps, _)| goes_to_edge(steps)).then_some(greatest)
    }
}
