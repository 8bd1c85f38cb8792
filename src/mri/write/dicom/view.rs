//! Which way up a flat image is stored.
//!
//! Viewers show pixels as they are stored, whatever the orientation says. So an image is transposed and flipped, never resampled, to
//! come closest to what radiologists expect. Vectors are in DICOM's coordinates: towards the subject's left, back and head.

use crate::mri::scan::frame_log::Placement;

pub(super) type Vector = [f64; 3];

const LEFT: Vector = [1.0, 0.0, 0.0];
const BACK: Vector = [0.0, 1.0, 0.0];
const HEAD: Vector = [0.0, 0.0, 1.0];
const FEET: Vector = [0.0, 0.0, -1.0];

/// The directions across and down the screen in the usual view of one kind of slice, and the normal of that kind.
struct UsualView {
    normal: Vector,
    across: Vector,
    down: Vector,
}

const SAGITTAL: UsualView = UsualView { normal: LEFT, across: BACK, down: FEET };
const CORONAL: UsualView = UsualView { normal: BACK, across: LEFT, down: FEET };
const TRANSVERSE: UsualView = UsualView { normal: HEAD, across: LEFT, down: BACK };

/// One of a frame's axes x, y and z, as a stored image runs along it.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// 0 for x, 1 for y and 2 for z.
    pub axis: usize,
    /// Whether the image starts at the axis' last index.
    pub is_reversed: bool,
}

/// How the stored images of a frame run through its voxels.
#[derive(Clone, Copy)]
pub(super) struct View {
    /// The axis along a row of pixels.
    pub across: Run,
    /// The axis along a column of pixels.
    pub down: Run,
    /// The axis that has one image at each index.
    pub through: usize,
}

impl View {
    /// The view with x across and y down, for frames of `size`. If x or y has length 1 and z has not, z takes its part.
    pub fn plain(size: [usize; 3]) -> Self {
        let [across, down, through] = match size {
            [1, _, depth] if depth > 1 => [1, 2, 0],
            [_, 1, depth] if depth > 1 => [0, 2, 1],
            _ => [0, 1, 2],
        };
        Self { across: Run { axis: across, is_reversed: false }, down: Run { axis: down, is_reversed: false }, through }
    }

    /// The view of the same planes that is nearest to the usual one, for a frame at `placement`.
    pub fn upright(self, placement: &Placement) -> Self {
        let direction = |axis: usize| unit(placement.steps[axis]);
        let normal = cross(direction(self.across.axis), direction(self.down.axis));
        let mut usual = TRANSVERSE;
        for other in [CORONAL, SAGITTAL] {
            if dot(normal, other.normal).abs() > dot(normal, usual.normal).abs() {
                usual = other;
            }
        }

        let agreement = |[across, down]: [usize; 2]| {
            dot(direction(across), usual.across).abs() + dot(direction(down), usual.down).abs()
        };
        let as_it_is = [self.across.axis, self.down.axis];
        let transposed = [self.down.axis, self.across.axis];
        let [across, down] = if agreement(transposed) > agreement(as_it_is) { transposed } else { as_it_is };
        let run = |axis: usize, wanted: Vector| Run { axis, is_reversed: dot(direction(axis), wanted) < 0.0 };
        Self { across: run(across, usual.across), down: run(down, usual.down), through: self.through }
    }

    /// The placement at which this view of a frame of `size`, with voxels of `voxel_size`, is a transverse one. The frames of one
    /// `slice` and the next follow one another towards the head.
    pub fn as_transverse(self, size: [usize; 3], voxel_size: [f64; 3], slice: usize) -> Placement {
        let mut steps = [[0.0; 3]; 3];
        for (axis, direction) in [(self.across.axis, LEFT), (self.down.axis, BACK), (self.through, HEAD)] {
            steps[axis] = moved([0.0; 3], direction, voxel_size[axis]);
        }
        let half = |axis: usize| (size[axis] / 2) as f64 * voxel_size[axis];
        let height = (slice * size[self.through]) as f64 * voxel_size[self.through];
        Placement { first_voxel: [-half(self.across.axis), -half(self.down.axis), height], steps }
    }
}

impl Run {
    /// The index on the axis, which has length `len`, of the pixel with the index `pixel`.
    pub fn index(self, pixel: usize, len: usize) -> usize {
        if self.is_reversed { len - 1 - pixel } else { pixel }
    }

    /// The vector from a pixel to the next, in a frame at `placement`.
    pub fn step(self, placement: &Placement) -> Vector {
        placement.steps[self.axis].map(|part| if self.is_reversed { -part } else { part })
    }
}

pub(super) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(super) fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub(super) fn length(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

pub(super) fn unit(a: Vector) -> Vector {
    a.map(|part| part / length(a))
}

/// The point that is `count` times `step` beyond `start`.
pub(super) fn moved(start: Vector, step: Vector, count: f64) -> Vector {
    [0, 1, 2].map(|axis| start[axis] + count * step[axis])
}
