//! From the positions and directions of slices, which are in DICOM's coordinates, to NIfTI's affine.

use crate::io::Geometry;
use crate::mri::scan::frame_log::{DICOM_TO_NIFTI, NO_STACK, Placement};

/// The share of a step, or of a unit vector, by which slices may be off their places.
const SLACK: f64 = 0.02;
/// The index of the direction that is normal to a slice.
const NORMAL: usize = 2;

type Vector = [f64; 3];

/// Where a slice lies, in millimetres towards the subject's left, back and head.
#[derive(Clone, Copy)]
pub(crate) struct SlicePlane {
    pub centre: [f32; 3],
    /// The unit vectors along the readout, the phase encoding and the slice's normal, or zeros if they are not known.
    pub directions: [[f32; 3]; 3],
}

impl SlicePlane {
    fn centre(&self) -> Vector {
        self.centre.map(f64::from)
    }

    fn direction(&self, axis: usize) -> Vector {
        self.directions[axis].map(f64::from)
    }

    /// How far `other` is above this plane.
    pub(super) fn height_of(&self, other: &Self) -> f64 {
        dot(difference(other.centre(), self.centre()), self.direction(NORMAL))
    }

    /// How far its centre is from the `isocentre` along the readout, or 0 if that is not stated.
    pub(super) fn offset_along_readout(&self, isocentre: [f32; 3]) -> f64 {
        let offset = dot(difference(self.centre(), isocentre.map(f64::from)), self.direction(0));
        if offset.is_finite() { offset } else { 0.0 }
    }

    /// Whether `other` lies in another plane, for slices of `thickness`. A turn within the plane does not count.
    pub(super) fn is_apart_from(&self, other: &Self, thickness: f64) -> bool {
        let is_tilted = dot(self.direction(NORMAL), other.direction(NORMAL)).abs() < 1.0 - SLACK;
        let is_shifted = self.height_of(other).abs() > thickness / 2.0;
        (is_tilted || is_shifted) && self.is_stated() && other.is_stated()
    }

    /// This plane, with its first `count` directions running the other way.
    pub(super) fn reversed(mut self, count: usize) -> Self {
        for direction in &mut self.directions[..count] {
            *direction = direction.map(|part| -part);
        }
        self
    }

    /// Where an image with `voxel_size` lies that has this plane's centre at the index `middle`.
    fn placement(&self, voxel_size: [f64; 3], middle: [usize; 3]) -> Placement {
        let steps = [0, 1, 2].map(|axis| scaled(self.direction(axis), voxel_size[axis]));
        let mut first_voxel = self.centre();
        for axis in 0..3 {
            first_voxel = difference(first_voxel, scaled(steps[axis], middle[axis] as f64));
        }
        Placement { first_voxel, steps }
    }

    /// Whether the directions are orthonormal and the centre is finite. Simulators leave the directions at 0.
    fn is_stated(&self) -> bool {
        let is_right = |a: usize, b: usize| {
            let expected = if a == b { 1.0 } else { 0.0 };
            (dot(self.direction(a), self.direction(b)) - expected).abs() < SLACK
        };
        (0..3).all(|a| (0..3).all(|b| is_right(a, b))) && length(self.centre()).is_finite()
    }
}

/// An image's geometry, as far as its slices' planes tell it.
pub(crate) struct Oriented {
    pub geometry: Geometry,
    /// Why the geometry has no orientation, though the planes state one.
    pub remark: Option<String>,
    /// Where each slice lies by itself, if the planes state that. They need not be a stack.
    pub placements: Vec<Placement>,
}

/// The geometry of images that lie in `planes`, and have the planes' centres at the index `middle`. Flat images follow one another
/// along z.
pub(crate) fn orient(mut voxel_size: [f64; 3], middle: [usize; 3], planes: &[SlicePlane]) -> Oriented {
    if planes.is_empty() || !planes.iter().all(SlicePlane::is_stated) {
        return Oriented { geometry: Geometry::new(&voxel_size), remark: None, placements: Vec::new() };
    }
    let placements: Vec<Placement> = planes.iter().map(|plane| plane.placement(voxel_size, middle)).collect();
    let first = planes[0];
    // The columns of the affine lead from a voxel to its neighbours.
    let mut columns = placements[0].steps;

    if planes.len() > 1 {
        let are_flat = middle[2] == 0;
        let step = mean_step(planes);
        if !are_flat || !are_one_stack(planes, step) {
            return Oriented { geometry: Geometry::new(&voxel_size), remark: Some(NO_STACK.into()), placements };
        }
        if dot(step, first.direction(NORMAL)).abs() > SLACK * voxel_size[2] {
            columns[2] = step;
            voxel_size[2] = length(step);
        }
    }

    let origin = placements[0].first_voxel;
    let row =
        |axis: usize| [columns[0], columns[1], columns[2], origin].map(|vector| vector[axis] * DICOM_TO_NIFTI[axis]);
    Oriented { geometry: Geometry::new(&voxel_size).with_affine([0, 1, 2].map(row)), remark: None, placements }
}

/// The mean vector from one of several `planes` to the next.
fn mean_step(planes: &[SlicePlane]) -> Vector {
    let steps = planes.len() - 1;
    difference(planes[steps].centre(), planes[0].centre()).map(|part| part / steps as f64)
}

/// Whether all `planes` have the first one's directions, and each lies `step` beyond the one before.
fn are_one_stack(planes: &[SlicePlane], step: Vector) -> bool {
    let first = planes[0];
    planes.iter().enumerate().all(|(number, plane)| {
        let is_turned = (0..3).any(|axis| length(difference(plane.direction(axis), first.direction(axis))) > SLACK);
        let displacement = difference(difference(plane.centre(), first.centre()), scaled(step, number as f64));
        !is_turned && length(displacement) <= SLACK * length(step)
    })
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn difference(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

fn scaled(a: Vector, factor: f64) -> Vector {
    a.map(|part| part * factor)
}

fn length(a: Vector) -> f64 {
    dot(a, a).sqrt()
}
