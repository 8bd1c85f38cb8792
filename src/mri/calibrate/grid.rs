//! Walking through the points of a three-dimensional grid that is stored in row-major order, with its last index fastest.

/// Every point of a grid of `size`, in row-major order.
pub(super) fn grid_points(size: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    let [nx, ny, nz] = size;
    (0..nx).flat_map(move |x| (0..ny).flat_map(move |y| (0..nz).map(move |z| [x, y, z])))
}

/// How many points come before `point` in a grid of `size`.
pub(super) fn flat_index(point: [usize; 3], size: [usize; 3]) -> usize {
    (point[0] * size[1] + point[1]) * size[2] + point[2]
}
