//! What a trajectory's points tell of the image's size, and of their own units.

use std::f64::consts::{PI, TAU};

use larmor::mri::{Acquisition, Image, Method, Reconstruction};
use larmor::ops::{Trajectory, Units};
use larmor::{Complex32, NDArray};

use crate::support::*;

/// Spokes × samples × 2, over half a turn from `first_angle`, in cycles per field of view of an image of `size`.
fn spokes(size: [usize; 2], count: usize, first_angle: f64) -> NDArray<f32> {
    let samples = 2 * size[0];
    let coordinate = |spoke: usize, sample: usize, axis: usize| {
        let angle = first_angle + PI * spoke as f64 / count as f64;
        let radius = (sample as f64 + 0.5) / samples as f64 - 0.5;
        radius * size[axis] as f64 * [angle.cos(), angle.sin()][axis]
    };
    NDArray::from_fn([count, samples, 2], |i| coordinate(i[0], i[1], i[2]) as f32).unwrap()
}

/// Multiplies each of the two coordinates of `points` by its own factor.
fn scaled(points: &NDArray<f32>, factors: [f64; 2]) -> NDArray<f32> {
    let factors = NDArray::from_fn(2, |i| factors[i[0]] as f32).unwrap();
    (points * &factors).eval().unwrap()
}

/// The size of the image that the library infers from `points` in cycles per field of view.
fn image_size(points: &NDArray<f32>) -> Vec<usize> {
    Units::FieldOfView.image_size(points).unwrap()
}

#[test]
fn spokes_and_spirals_give_a_square_image_wherever_they_end() {
    for count in [2, 3, 5, 9, 21, 100] {
        for angle in [0.0, 0.1, 0.7] {
            assert_eq!(image_size(&spokes([128, 128], count, angle)), [128, 128], "{count} spokes from {angle}");
        }
    }

    let golden = Trajectory::golden_angle([96, 96], 2, 4, 192).points().unwrap();
    assert_eq!(image_size(&golden), [96, 96]);

    for (arms, acceleration) in [(1, 1.0), (1, 7.0), (3, 2.0), (8, 1.3)] {
        let spiral = Trajectory::spiral([128, 128], arms, 2000, acceleration).points().unwrap();
        assert_eq!(image_size(&spiral), [128, 128], "{arms} arms at {acceleration}");
    }
}

/// The direction of one of 15 spokes, whose ends wind over half a sphere.
fn direction_in_volume(spoke: usize) -> [f64; 3] {
    let z = (spoke as f64 + 0.5) / 15.0;
    let radius = (1.0 - z * z).sqrt();
    let angle = 2.4 * spoke as f64;
    [radius * angle.cos(), radius * angle.sin(), z]
}

#[test]
fn a_radial_volume_is_a_cube_and_a_stack_keeps_its_depth() {
    let volume = NDArray::from_fn([15, 64, 3], |i| ((i[1] as f64 - 32.0) * direction_in_volume(i[0])[i[2]]) as f32);
    assert_eq!(image_size(&volume.unwrap()), [64, 64, 64]);

    let plane = spokes([64, 64], 5, 0.2).to_vec().unwrap();
    let point = |partition: usize, sample: usize| [plane[2 * sample], plane[2 * sample + 1], partition as f32 - 6.0];
    let stack = NDArray::from_fn([12, plane.len() / 2, 3], |i| point(i[0], i[1])[i[2]]).unwrap();
    assert_eq!(image_size(&stack), [64, 64, 12]);
}

#[test]
fn an_ellipse_or_a_grid_keeps_its_proportions() {
    assert_eq!(image_size(&spokes([64, 56], 100, 0.0)), [64, 56]);

    for size in [[32, 32], [32, 30], [48, 20]] {
        let point = |x: usize, y: usize| [x as f32 - (size[0] / 2) as f32, y as f32 - (size[1] / 2) as f32];
        let grid = NDArray::from_fn([size[0], size[1], 2], |i| point(i[0], i[1])[i[2]]).unwrap();
        assert_eq!(image_size(&grid), size);
    }
}

#[test]
fn a_trajectory_in_other_units_is_told_by_its_reach() {
    let size = [48, 48];
    let points = spokes(size, 7, 0.3);
    // Each unit with the width of k-space in it, from the narrowest to the widest.
    let widths = [(Units::Cycles, 1.0), (Units::Nyquist, 2.0), (Units::Radians, TAU), (Units::FieldOfView, 48.0)];
    for (place, (units, width)) in widths.into_iter().enumerate() {
        let in_units = scaled(&points, [width / 48.0; 2]);
        assert_eq!(units.check_reach(&in_units, &size).unwrap(), None, "{units}");
        for (wider, _) in &widths[place + 1..] {
            let said = match wider.check_reach(&in_units, &size) {
                Ok(warning) => warning.unwrap_or_default(),
                Err(error) => error.to_string(),
            };
            assert!(said.contains(&format!("likely '{units}'")), "{units} as {wider}: {said}");
        }
    }

    assert_refused(Units::Cycles.check_reach(&points, &size), &["outside", "likely 'fov'"]);
    let reaching_one = scaled(&points, [2.0 / 48.0; 2]);
    assert_refused(Units::Radians.check_reach(&reaching_one, &size), &["likely 'nyquist'"]);
    assert_refused(Units::FieldOfView.image_size(&reaching_one), &["likely 'nyquist'"]);

    let short_along_y = scaled(&spokes(size, 60, 0.0), [1.0 / 48.0, 0.5 / 48.0]);
    let warning = Units::Cycles.check_reach(&short_along_y, &size).unwrap().unwrap();
    assert_mentions(&warning, &["along axis 1"]);
    assert_eq!(Units::FieldOfView.check_reach(&points, &[96, 96]).unwrap(), None);
}

/// Grids 5 shots of 64 ones that lie at `points`.
fn grid(points: NDArray<f32>, size: Option<Vec<usize>>) -> larmor::Result<Image> {
    let kspace = NDArray::full([5, 64], Complex32::ONE).unwrap();
    let mut scan = Acquisition::new(kspace, "shot,sample".parse().unwrap()).unwrap();
    scan.trajectory = Some(points);
    scan.size = size;
    Reconstruction::default().method(Method::Rss).run(scan)
}

#[test]
fn a_reconstruction_guesses_the_square_and_refuses_other_units() {
    assert_eq!(grid(spokes([32, 32], 5, 0.15), None).unwrap().values.shape(), [32, 32]);

    for size in [None, Some(vec![32, 32])] {
        let in_cycles_per_pixel = scaled(&spokes([32, 32], 5, 0.0), [1.0 / 32.0; 2]);
        assert_refused(grid(in_cycles_per_pixel, size), &["likely 'cycles'"]);
    }
}
