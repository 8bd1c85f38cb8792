//! Finding the spokes in a trajectory, or refusing one that is not radial.
//!
//! Positions here are in samples, so that a spoke's step has a length of about 1 whatever the trajectory's units and oversampling.
//!
//! A sample is *parked* if it has no place in the image's band. It is then put in the band's corner, and is left out of the data.

use std::f64::consts::PI;
use std::ops::Range;

use crate::mri::{Axis, Scan};
use crate::{Error, NDArray, Result};

/// A position or a step in the plane of x and y.
pub(super) type Vector = [f64; 2];

/// How many steps a sample may stray from its spoke's even line, as in a measured trajectory.
const MOST_STRAY: f64 = 0.25;
/// By how many steps a spoke may miss the centre of k-space, as when the trajectory has some delays in it already.
const MOST_MISS: f64 = 4.0;
/// Fewer samples do not show whether a shot is straight.
const FEWEST_SAMPLES: usize = 4;
/// Steps whose directions vary less than this, by the determinant of the fit, do not tell the scales of x and y apart.
const LEAST_VARIETY: f64 = 1e-3;

/// The spokes of a radial trajectory.
pub(crate) struct Spokes {
    /// In row-major order of `shape`. A shot of which all samples are parked has `None`.
    all: Vec<Option<Spoke>>,
    /// The trajectory's shape without its coordinates, and with length 1 for the samples.
    pub(super) shape: Vec<usize>,
    /// What one sample is along x and along y, in the trajectory's units.
    pub(super) sample_size: Vector,
    /// The share of the readout's field of view that the image has, which is a half under twofold oversampling.
    pub(super) image_share: f64,
    /// The image's lengths in x, y and z.
    pub(super) size: [usize; 3],
}

/// One straight line of evenly spaced samples.
#[derive(Clone)]
pub(super) struct Spoke {
    /// Its point that is nearest to the centre of k-space.
    pub nearest: Vector,
    /// The number of the sample that is there, which need not be whole.
    pub middle: f64,
    pub step: Vector,
    /// The third coordinate, which tells the planes of a stack of stars apart.
    pub z: f32,
    /// The samples that are not parked.
    pub samples: Range<usize>,
}

impl Spoke {
    /// The angle of its line from the x axis, from 0 to π.
    pub fn angle(&self) -> f64 {
        self.step[1].atan2(self.step[0]).rem_euclid(PI)
    }
}

impl Spokes {
    /// The spokes of `scan`, whose image has `size`.
    ///
    /// # Errors
    /// If the scan is Cartesian, or any shot is not a spoke in the plane of x and y.
    pub fn of<Values, Mask>(scan: &Scan<Values, Mask>, size: [usize; 3]) -> Result<Self> {
        let Some(trajectory) = &scan.trajectory else { return Err(not_radial("this one is Cartesian")) };
        let sample_axis = scan.axes.position(Axis::Sample).expect("a scan with a trajectory has samples");
        let mut shape = trajectory.shape().to_vec();
        let coordinates = shape.pop().expect("a trajectory has coordinates");
        if coordinates < 2 {
            return Err(not_radial("this trajectory has only one coordinate"));
        }

        let mut all = spokes_in(trajectory, sample_axis, scan.parking_place(size))?;
        let sample_size = sample_size(&all);
        for (shot, spoke) in all.iter_mut().enumerate() {
            let Some(spoke) = spoke else { continue };
            spoke.step = [0, 1].map(|axis| spoke.step[axis] / sample_size[axis]);
            spoke.nearest = [0, 1].map(|axis| spoke.nearest[axis] / sample_size[axis]);
            find_middle(spoke, shot)?;
        }
        shape[sample_axis] = 1;
        let cycles = [0, 1].map(|axis| sample_size[axis] * scan.units.scale(size[axis]));
        let image_share = cycles[0].max(cycles[1]).min(1.0);
        Ok(Self { all, shape, sample_size, image_share, size })
    }

    /// The spoke of the sample at `index` of the k-space.
    pub(super) fn at(&self, index: &[usize]) -> Option<&Spoke> {
        let mut number = 0;
        for (&len, &place) in self.shape.iter().zip(index) {
            // An axis of length 1 stands for all of its indices.
            number = number * len + place % len;
        }
        self.all[number].as_ref()
    }
}

/// The scalar product of two vectors.
fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

/// The spoke of each shot of `trajectory`, in its units. Samples at `parking_place` do not count.
fn spokes_in(trajectory: &NDArray<f32>, sample_axis: usize, parking_place: [f32; 3]) -> Result<Vec<Option<Spoke>>> {
    let last = trajectory.rank() - 1;
    let samples = trajectory.shape()[sample_axis];
    let coordinates = trajectory.shape()[last];
    let mut order: Vec<usize> = (0..last).filter(|&axis| axis != sample_axis).collect();
    order.extend([sample_axis, last]);
    let by_shot = trajectory.view().permute(&order)?;
    let host = by_shot.host()?;

    let mut numbers = host.iter();
    let mut points = vec![[0.0; 3]; samples];
    let mut spokes = Vec::new();
    for shot in 0..trajectory.len() / (samples * coordinates) {
        for point in &mut points {
            for coordinate in &mut point[..coordinates] {
                *coordinate = numbers.next().expect("they have been counted");
            }
        }
        let is_placed = |point: &[f32; 3]| point[..coordinates] != parking_place[..coordinates];
        match (points.iter().position(is_placed), points.iter().rposition(is_placed)) {
            (Some(first), Some(last)) => spokes.push(Some(line_through(&points, first..last + 1, shot)?)),
            _ => spokes.push(None),
        }
    }
    Ok(spokes)
}

/// The line through the `samples` among the `points` of a `shot`. Its middle is for now the first of those.
fn line_through(points: &[[f32; 3]], samples: Range<usize>, shot: usize) -> Result<Spoke> {
    if samples.len() < FEWEST_SAMPLES {
        return Err(not_radial(&format!("shot {shot} has fewer than {FEWEST_SAMPLES} samples")));
    }
    let first = points[samples.start].map(f64::from);
    let last = points[samples.end - 1].map(f64::from);
    let step = [0, 1, 2].map(|axis| (last[axis] - first[axis]) / (samples.len() - 1) as f64);
    let most_stray = MOST_STRAY * step[0].hypot(step[1]).hypot(step[2]);

    for (count, point) in points[samples.clone()].iter().enumerate() {
        // Written so that NaN strays, as does a shot that stands still.
        let is_in_line =
            |axis: usize| (f64::from(point[axis]) - first[axis] - count as f64 * step[axis]).abs() < most_stray;
        if !(0..3).all(is_in_line) {
            return Err(not_radial(&format!("shot {shot} is not a straight line of evenly spaced samples")));
        }
    }
    if (last[2] - first[2]).abs() > most_stray {
        return Err(not_radial(&format!("shot {shot} leaves the plane of x and y, which would take six numbers")));
    }
    Ok(Spoke {
        nearest: [first[0], first[1]],
        middle: samples.start as f64,
        step: [step[0], step[1]],
        z: first[2] as f32,
        samples,
    })
}

/// Moves the middle of the `spoke` of a `shot` to where that is nearest to the centre of k-space.
fn find_middle(spoke: &mut Spoke, shot: usize) -> Result<()> {
    let step_length_sq = dot(spoke.step, spoke.step);
    let steps = -dot(spoke.nearest, spoke.step) / step_length_sq;
    spoke.middle += steps;
    spoke.nearest = [0, 1].map(|axis| spoke.nearest[axis] + steps * spoke.step[axis]);

    let sideways = (dot(spoke.nearest, spoke.nearest) / step_length_sq).sqrt();
    let short = (spoke.samples.start as f64 - spoke.middle).max(spoke.middle - (spoke.samples.end - 1) as f64);
    if sideways.max(short) > MOST_MISS {
        return Err(not_radial(&format!("shot {shot} misses the centre of k-space")));
    }
    Ok(())
}

/// What one sample is along x and along y, in the units of `spokes`.
///
/// A scanner's step is equally long in every direction. Where the sides of the field of view differ, the trajectory's steps `(u, v)` lie
/// on an ellipse `a u² + b v² = 1` instead, whose half axes are fitted here.
fn sample_size(spokes: &[Option<Spoke>]) -> Vector {
    let mut squares = Vec::new();
    for spoke in spokes.iter().flatten() {
        squares.push(spoke.step.map(|along| along * along));
    }
    let mean = |term: fn(&Vector) -> f64| squares.iter().map(term).sum::<f64>() / squares.len() as f64;
    let uu = mean(|square| square[0] * square[0]);
    let uv = mean(|square| square[0] * square[1]);
    let vv = mean(|square| square[1] * square[1]);
    let u = mean(|square| square[0]);
    let v = mean(|square| square[1]);

    let determinant = uu * vv - uv * uv;
    let a = (u * vv - v * uv) / determinant;
    let b = (v * uu - u * uv) / determinant;
    if determinant > LEAST_VARIETY * (u + v).powi(4) && a > 0.0 && b > 0.0 {
        [a.sqrt().recip(), b.sqrt().recip()]
    } else {
        [(u + v).sqrt(); 2]
    }
}

/// The refusal of a scan that has a `fault`.
fn not_radial(fault: &str) -> Error {
    Error::invalid(format!("gradient delays are corrected in radial scans and stacks of stars, and {fault}"))
}
