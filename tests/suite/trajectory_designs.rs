//! The usual trajectories, beside their formulas.

use std::f64::consts::{PI, TAU};

use larmor::ops::{Trajectory, TrajectoryDesign, Units};

use crate::support::*;

/// Fails unless each sample of `trajectory` is at `expected`, which gets its index.
#[track_caller]
fn assert_lies_at<const N: usize>(trajectory: &Trajectory, shape: &[usize], expected: impl Fn(&[usize]) -> [f64; N]) {
    let points = trajectory.points().unwrap();
    assert_eq!(points.shape(), [shape, &[N]].concat());
    let last = shape.len();
    let wanted = larmor::NDArray::from_fn(points.shape(), |index| expected(&index[..last])[index[last]]).unwrap();
    for (found, wanted) in points.to_vec().unwrap().into_iter().zip(wanted.to_vec().unwrap()) {
        assert!((f64::from(found) - wanted).abs() < 1e-5, "{found} is not {wanted}");
    }
}

fn at(radius: f64, degrees: f64) -> [f64; 2] {
    [radius * degrees.to_radians().cos(), radius * degrees.to_radians().sin()]
}

#[test]
fn spokes_turn_as_their_design_says() {
    let radius = |sample: usize| sample as f64 / 2.0 - 4.0;
    let radial = TrajectoryDesign::radial([8, 8]).shots(3);
    assert_lies_at(&radial.build().unwrap(), &[3, 16], |i| at(radius(i[1]), 60.0 * i[0] as f64));
    assert_lies_at(&radial.full_circle(true).frames(4).build().unwrap(), &[4, 3, 16], |i| {
        at(radius(i[2]), 120.0 * i[1] as f64 + 30.0 * i[0] as f64)
    });

    let golden = TrajectoryDesign::golden_angle([8, 8]).shots(5).frames(2);
    let spoke = |i: &[usize]| (5 * i[0] + i[1]) as f64;
    assert_lies_at(&golden.build().unwrap(), &[2, 5, 16], |i| at(radius(i[2]), 111.246_118 * spoke(i)));
    assert_lies_at(&golden.tiny_golden_angle(7).full_circle(false).build().unwrap(), &[2, 5, 16], |i| {
        at(radius(i[2]), 23.628_143 * spoke(i) % 180.0)
    });
}

#[test]
fn a_stack_has_one_partition_after_another_in_the_units_that_are_asked_for() {
    let design = TrajectoryDesign::radial([8, 12]).shots(2).samples(5).partitions(3).units(Units::Radians);
    assert_lies_at(&design.build().unwrap(), &[6, 5], |i| {
        let [x, y] = at(TAU * (i[1] as f64 - 2.0) / 5.0, 90.0 * (i[0] % 2) as f64);
        [x, y, TAU * ((i[0] / 2) as f64 - 1.0) / 3.0]
    });
}

#[test]
fn the_phantoms_trajectories_are_as_they_were_released() {
    let stretched = |[x, y]: [f64; 2]| [4.0 * x, 6.0 * y];
    let radius = |sample: usize| 2.0 * (sample as f64 - 3.0) / 7.0;
    assert_lies_at(&Trajectory::radial([8, 12], 5, 7), &[5, 7], |i| stretched(at(radius(i[1]), 36.0 * i[0] as f64)));
    assert_lies_at(&Trajectory::golden_angle([8, 12], 1, 5, 7), &[1, 5, 7], |i| {
        stretched(at(radius(i[2]), 111.246_118 * i[1] as f64))
    });
    assert_lies_at(&Trajectory::spiral([8, 12], 2, 9, 1.5), &[2, 9], |i| {
        let radius = (i[1] as f64).sqrt() / 3.0;
        stretched(at(radius, 720.0 * radius + 180.0 * i[0] as f64))
    });
}

#[test]
fn a_spiral_has_an_even_speed_and_turns_as_far_apart_as_its_acceleration() {
    for edge in [1.5, 4.0] {
        let design = TrajectoryDesign::spiral([64, 64]).shots(2).acceleration(1.5).edge_acceleration(edge);
        let points = design.oversampling(20.0).build().unwrap().points().unwrap();
        let first = points.view().index_axis(0, 0).unwrap().to_vec().unwrap();
        let path: Vec<_> = first.chunks(2).map(|k| larmor::Complex64::new(k[0].into(), k[1].into())).collect();
        assert_eq!(path[0].norm(), 0.0);
        assert!((path[path.len() - 1].norm() - 32.0).abs() < 0.01);

        for pair in path[1..].windows(2) {
            assert!(((pair[1] - pair[0]).norm() / 0.05 - 1.0).abs() < 0.01);
            // The other interleaf is half a turn on.
            let gap = (pair[1].norm() - pair[0].norm()) / (pair[1] / pair[0]).arg() * PI;
            assert!((gap / (1.5 + (edge - 1.5) * pair[0].norm() / 32.0) - 1.0).abs() < 0.02, "{gap}");
        }
    }
}

#[test]
fn a_design_that_makes_no_sense_is_refused() {
    let radial = TrajectoryDesign::radial([8, 8]);
    let spiral = TrajectoryDesign::spiral([8, 8]);
    for (design, part) in [
        (radial.frames(0), "number of frames"),
        (TrajectoryDesign::radial([8, 0]), "size"),
        (spiral.acceleration(f64::NAN), "NaN"),
        (radial.oversampling(0.01), "no samples"),
        (radial.samples(8).oversampling(2.0), "only one"),
        (radial.shots(8).acceleration(2.0), "only one"),
        (radial.edge_acceleration(2.0), "only spirals"),
        (radial.tiny_golden_angle(3), "golden-angle spokes"),
        (spiral.full_circle(true), "only for spokes"),
        (spiral.bart_conventions(), "no spirals"),
        (TrajectoryDesign::radial([8, 12]).bart_conventions(), "square"),
        (radial.shots(usize::MAX).partitions(2), "samples"),
        (spiral.acceleration(1e-30), "samples"),
    ] {
        assert_refused(design.build(), &[part]);
    }
}
