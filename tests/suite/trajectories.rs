use std::f64::consts::{PI, TAU};

use larmor::mri::{Acquisition, Method, Reconstruction};
use larmor::ops::{Trajectory, Units};
use larmor::{Complex32, NDArray};

use crate::support::*;

/// Spokes × samples × 2 over half a turn from the angle `first`, for an image of `size`.
fn spokes(size: [usize; 2], count: usize, first: f64) -> NDArray<f32> {
    let samples = 2 * size[0];
    let coordinate = |index: &[usize]| {
        let angle = first + PI * index[0] as f64 / count as f64;
        let radius = (index[1] as f64 + 0.5) / samples as f64 - 0.5;
        (radius * size[index[2]] as f64 * [angle.cos(), angle.sin()][index[2]]) as f32
    };
    NDArray::from_fn([count, samples, 2], coordinate).unwrap()
}

fn scaled(points: &NDArray<f32>, factors: [f64; 2]) -> NDArray<f32> {
    (points * &NDArray::from_vec(2, factors.map(|factor| factor as f32).to_vec()).unwrap()).eval().unwrap()
}

fn size_of(points: &NDArray<f32>) -> Vec<usize> {
    Units::FieldOfView.image_size(points).unwrap()
}

#[test]
fn spokes_and_spirals_give_a_square_image_wherever_they_end() {
    for count in [2, 3, 5, 9, 21, 100] {
        for first in [0.0, 0.1, 0.7] {
            assert_eq!(size_of(&spokes([128, 128], count, first)), [128, 128], "{count} spokes from {first}");
        }
    }
    let golden = Trajectory::golden_angle([96, 96], 2, 4, 192).points().unwrap();
    assert_eq!(size_of(&golden), [96, 96]);
    for (arms, acceleration) in [(1, 1.0), (1, 7.0), (3, 2.0), (8, 1.3)] {
        let spiral = Trajectory::spiral([128, 128], arms, 2000, acceleration).points().unwrap();
        assert_eq!(size_of(&spiral), [128, 128], "{arms} arms at {acceleration}");
    }
}

#[test]
fn a_radial_volume_is_a_cube_and_a_stack_keeps_its_depth() {
    let coordinate = |index: &[usize]| {
        let z = (index[0] as f64 + 0.5) / 15.0;
        let angle = 2.4 * index[0] as f64;
        let direction = [(1.0 - z * z).sqrt() * angle.cos(), (1.0 - z * z).sqrt() * angle.sin(), z];
        ((index[1] as f64 - 32.0) * direction[index[2]]) as f32
    };
    assert_eq!(size_of(&NDArray::from_fn([15, 64, 3], coordinate).unwrap()), [64, 64, 64]);

    let plane = spokes([64, 64], 5, 0.2).to_vec().unwrap();
    let coordinate =
        |index: &[usize]| if index[2] == 2 { index[0] as f32 - 6.0 } else { plane[2 * index[1] + index[2]] };
    assert_eq!(size_of(&NDArray::from_fn([12, plane.len() / 2, 3], coordinate).unwrap()), [64, 64, 12]);
}

#[test]
fn an_ellipse_or_a_grid_keeps_its_proportions() {
    assert_eq!(size_of(&spokes([64, 56], 100, 0.0)), [64, 56]);
    for size in [[32, 32], [32, 30], [48, 20]] {
        let coordinate = |index: &[usize]| index[index[2]] as f32 - (size[index[2]] / 2) as f32;
        assert_eq!(size_of(&NDArray::from_fn([size[0], size[1], 2], coordinate).unwrap()), size);
    }
}

#[test]
fn a_trajectory_in_other_units_is_told_by_its_reach() {
    let size = [48, 48];
    let points = spokes(size, 7, 0.3);
    let all = [(Units::Cycles, 1.0), (Units::Nyquist, 2.0), (Units::Radians, TAU), (Units::FieldOfView, 48.0)];
    for (place, (units, band)) in all.into_iter().enumerate() {
        let own = scaled(&points, [band / 48.0; 2]);
        assert_eq!(units.check_reach(&own, &size).unwrap(), None, "{units}");
        for (wider, _) in &all[place + 1..] {
            let said = match wider.check_reach(&own, &size) {
                Ok(warning) => warning.unwrap_or_default(),
                Err(error) => error.to_string(),
            };
            assert!(said.contains(&format!("likely '{units}'")), "{units} as {wider}: {said}");
        }
    }
    assert_refused(Units::Cycles.check_reach(&points, &size), &["outside", "likely 'fov'"]);
    let to_one = scaled(&points, [2.0 / 48.0; 2]);
    assert_refused(Units::Radians.check_reach(&to_one, &size), &["likely 'nyquist'"]);
    assert_refused(Units::FieldOfView.image_size(&to_one), &["likely 'nyquist'"]);

    let one_scale = scaled(&spokes(size, 60, 0.0), [1.0 / 48.0, 0.5 / 48.0]);
    assert!(Units::Cycles.check_reach(&one_scale, &size).unwrap().unwrap().contains("along axis 1"));
    assert_eq!(Units::FieldOfView.check_reach(&points, &[96, 96]).unwrap(), None);
}

#[test]
fn a_reconstruction_guesses_the_square_and_refuses_other_units() {
    let scan_at = |points: NDArray<f32>, size: Option<Vec<usize>>| {
        let kspace = NDArray::full([5, 64], Complex32::ONE).unwrap();
        let mut scan = Acquisition::new(kspace, "shot,sample".parse().unwrap()).unwrap();
        scan.trajectory = Some(points);
        scan.size = size;
        Reconstruction::default().method(Method::Rss).run(scan)
    };
    assert_eq!(scan_at(spokes([32, 32], 5, 0.15), None).unwrap().values.shape(), [32, 32]);
    for size in [None, Some(vec![32, 32])] {
        assert_refused(scan_at(scaled(&spokes([32, 32], 5, 0.0), [1.0 / 32.0; 2]), size), &["likely 'cycles'"]);
    }
}
