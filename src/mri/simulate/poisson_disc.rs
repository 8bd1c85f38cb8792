//! Variable-density Poisson-disc sampling, by dart throwing.
//!
//! The encodes are tried in a random sequence. Each is acquired unless one that is acquired already lies within its disc, whose radius
//! grows towards the edge of k-space. The scale of the discs is found by bisection, so that about as many stay as are wanted.

use std::ops::Range;

use super::plane::Plane;

const BISECTIONS: usize = 14;

/// One encode that may be acquired.
struct Dart {
    encode: usize,
    /// A factor near 1 for the radius of its disc. Distances on a grid come in steps, which this blurs so that any count can be met.
    jitter: f64,
}

/// Whether each encode of `plane` is acquired. About `wanted` are, and among them all that are within `acs_radius` of the centre.
pub(super) fn pattern(plane: Plane, wanted: usize, acs_lines: usize, random: &mut fastrand::Rng) -> Vec<bool> {
    let acs: Vec<bool> = (0..plane.len()).map(|encode| plane.is_in_acs(encode, acs_lines)).collect();
    let mut encodes: Vec<usize> = (0..plane.len()).filter(|&encode| !acs[encode]).collect();
    random.shuffle(&mut encodes);
    let darts: Vec<Dart> =
        encodes.into_iter().map(|encode| Dart { encode, jitter: 0.85 + 0.3 * random.f64() }).collect();

    let mut dense_scale = 0.0;
    let mut sparse_scale = plane.len() as f64 / wanted as f64;
    for _ in 0..BISECTIONS {
        let scale = (dense_scale + sparse_scale) / 2.0;
        let count = throw_darts(plane, &acs, &darts, scale).into_iter().filter(|&is_acquired| is_acquired).count();
        if count >= wanted {
            dense_scale = scale;
        } else {
            sparse_scale = scale;
        }
    }
    throw_darts(plane, &acs, &darts, dense_scale)
}

/// Adds to the encodes of the `acs` region each of `darts` that finds room. At the centre of k-space a disc's radius is about `scale`.
fn throw_darts(plane: Plane, acs: &[bool], darts: &[Dart], scale: f64) -> Vec<bool> {
    let mut acquired = acs.to_vec();
    for dart in darts {
        let radius = scale * dart.jitter * (1.0 + 2.0 * relative_distance(plane, dart.encode));
        acquired[dart.encode] = !has_neighbour(plane, &acquired, dart.encode, radius);
    }
    acquired
}

/// How far `encode` is from the centre of k-space, where 1 is the end of an axis.
fn relative_distance(plane: Plane, encode: usize) -> f64 {
    let along = |index: usize, len: usize| 2.0 * (index as f64 - (len / 2) as f64) / len as f64;
    let [y, z] = plane.indices(encode);
    along(y, plane.ny).hypot(along(z, plane.nz))
}

/// Whether any `acquired` encode is less than `radius` from `encode`.
fn has_neighbour(plane: Plane, acquired: &[bool], encode: usize, radius: f64) -> bool {
    let [y, z] = plane.indices(encode);
    for other_z in indices_within(z, radius, plane.nz) {
        for other_y in indices_within(y, radius, plane.ny) {
            if !acquired[other_z * plane.ny + other_y] {
                continue;
            }
            let distance_sq = y.abs_diff(other_y).pow(2) + z.abs_diff(other_z).pow(2);
            if (distance_sq as f64) < radius * radius {
                return true;
            }
        }
    }
    false
}

/// The indices of an axis of length `len` that are at most `radius` from `index`.
fn indices_within(index: usize, radius: f64, len: usize) -> Range<usize> {
    let reach = radius as usize;
    index.saturating_sub(reach)..len.min(index + reach + 1)
}
